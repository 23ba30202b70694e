// Finds the words that set two texts apart. A place in a text is a range: [start, end].

// A word or number with its inner marks (don't, 1,000.50), a character of a script without spaces, or a symbol.
// Plain punctuation is not compared. A minus sign is. A citation such as [1] is matched only to be passed over.
const UNSPACED = String.raw`[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Thai}]`;
const LETTERS = String.raw`(?:(?!${UNSPACED})[\p{L}\p{M}\p{N}])+`;
const TENS = "twenty thirty forty fifty sixty seventy eighty ninety".split(" ");
const UNITS = `zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen
  seventeen eighteen nineteen`.split(/\s+/);
const WORD = new RegExp(
  String.raw`(?<citation>(?<=[\s\]])\[\d{1,2}\])|(?:${TENS.join("|")})[- ](?:${UNITS.slice(1, 10).join("|")})\b|${UNSPACED}\p{M}*|` +
    String.raw`(?:(?<![\p{L}\p{N}])-(?=\d))?${LETTERS}(?:(?:['’]|(?<=\d)[.,:](?=\d))${LETTERS})*|(?![|\x60])[\p{S}%#&@]`,
  "giu",
);
const NEGATION = /^(?:no|not|never|none|nor|neither|cannot|without)$|n't$/;
const MAX_WORD_PAIRS = 25e6;
// Where more than this differs, the text was reworded, and most of the differences mean nothing.
const NEAR_COPY = { words: 2, share: 0.2 };

/** Each has a `form`, which is the same for 1,000 and 1000, five and 5, or Cat and cat. */
function wordsOf(text) {
  const found = [...text.matchAll(WORD)].filter((match) => !match.groups.citation);
  return found.map(({ 0: word, index }) => ({ word, form: formOf(word), range: [index, index + word.length] }));
}

function formOf(word) {
  const lower = word.toLowerCase().replaceAll("’", "'");
  if (/^-?(?:\d{1,3}(?:,\d{3})+|\d+)(?:\.\d+)?$/.test(lower)) return lower.replaceAll(",", "").replace(/\.0+$|(\.\d*[1-9])0+$/, "$1");
  const values = lower.split(/[- ]/).map((part) => (TENS.includes(part) ? 10 * TENS.indexOf(part) + 20 : UNITS.indexOf(part)));
  return values.includes(-1) ? lower : String(values.reduce((sum, value) => sum + value));
}

/** For each text, the ranges worth marking: all that differs in a near copy, and otherwise values and negations. */
function differences(left, right) {
  const words = [left, right].map(wordsOf);
  const align = (key) => sharedWords(...words.map((some) => some.map(key)));
  let shared = align(({ form }) => form);
  // Case is ignored unless nothing else differs.
  if (left.toLowerCase() === right.toLowerCase()) shared = align(({ word }) => word);
  const unshared = words.map((some, side) => some.filter((_, n) => !shared[side][n]));
  const isNearCopy = unshared.every((some, side) => some.length <= Math.max(NEAR_COPY.words, NEAR_COPY.share * words[side].length));
  return (isNearCopy ? unshared : tellingWords(...words)).map((some, side) => runs(words[side], withSigns(words[side], new Set(some))));
}

/** A number's currency or percent sign is marked with it. */
function withSigns(words, chosen) {
  const touches = (a, b) => a?.range[1] === b?.range[0];
  const isSign = (word, n) =>
    /^[\p{Sc}%]$/u.test(word.word) &&
    ((chosen.has(words[n - 1]) && touches(words[n - 1], word)) || (chosen.has(words[n + 1]) && touches(word, words[n + 1])));
  return new Set([...chosen, ...words.filter(isSign)]);
}

/** A value that the right text merely adds, or a negation that both have, tells nothing. */
function tellingWords(left, right) {
  const valuesLacking = (some, others) => {
    const forms = new Set(others.map(({ form }) => form));
    return some.filter(({ word, form }) => /\d/.test(form) && !forms.has(form) && word.toLowerCase() !== "one");
  };
  const lost = valuesLacking(left, right);
  if (lost.length) return [lost, valuesLacking(right, left)];
  const negations = [left, right].map((some) => some.filter(({ form }) => NEGATION.test(form)));
  return negations.every((some) => some.length) ? [[], []] : negations;
}

/** Neighbouring words that are chosen make one range. */
function runs(words, chosen) {
  const ranges = [];
  words.forEach((word, n) => {
    if (!chosen.has(word)) return;
    if (chosen.has(words[n - 1])) ranges.at(-1)[1] = word.range[1];
    else ranges.push([...word.range]);
  });
  return ranges;
}

/** Where `text` has those `parts` of `quote`. They are matched by words, since only one may have kept its Markdown. */
function located(text, quote, parts) {
  const words = wordsOf(text);
  const chosen = new Set();
  for (const line of quote.matchAll(/.+/g)) {
    const wanted = wordsOf(line[0]);
    const isChosen = wanted.map(({ range }) => parts.some(([start, end]) => start <= line.index + range[0] && line.index + range[1] <= end));
    words.forEach((_, start) => {
      if (!wanted.every(({ form }, n) => words[start + n]?.form === form)) return;
      wanted.forEach((_, n) => isChosen[n] && chosen.add(words[start + n]));
    });
  }
  return runs(words, chosen);
}

/** For each word of each list, whether it is in their longest common subsequence. */
function sharedWords(left, right) {
  if (left.length * right.length > MAX_WORD_PAIRS) {
    const [inLeft, inRight] = [new Set(left), new Set(right)]; // too long to align, so order is ignored
    return [left.map((word) => inRight.has(word)), right.map((word) => inLeft.has(word))];
  }
  const width = right.length + 1;
  const longest = new Uint16Array((left.length + 1) * width);
  for (let i = left.length - 1; i >= 0; i--) {
    for (let j = right.length - 1; j >= 0; j--) {
      const at = i * width + j;
      longest[at] = left[i] === right[j] ? longest[at + width + 1] + 1 : Math.max(longest[at + width], longest[at + 1]);
    }
  }
  const shared = [left.map(() => false), right.map(() => false)];
  for (let i = 0, j = 0; i < left.length && j < right.length; ) {
    if (left[i] === right[j]) shared[0][i++] = shared[1][j++] = true;
    else if (longest[(i + 1) * width + j] >= longest[i * width + j + 1]) i++;
    else j++;
  }
  return shared;
}
