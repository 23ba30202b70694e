// Finds the words in which two texts differ.

// A word or number with its inner marks (don't, 1,000.50), a character of a script without spaces, or a symbol.
// Plain punctuation is not compared. A minus sign is.
const UNSPACED = String.raw`[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Thai}]`;
const LETTERS = String.raw`(?:(?!${UNSPACED})[\p{L}\p{M}\p{N}])+`;
const WORD = new RegExp(
  String.raw`${UNSPACED}\p{M}*|(?:(?<![\p{L}\p{N}])-(?=\d))?${LETTERS}(?:(?:['’]|(?<=\d)[.,:](?=\d))${LETTERS})*|[\p{S}%#&@]`,
  "gu",
);
const MAX_WORD_PAIRS = 25e6;

/** For each text, its pieces in order: `{ text, differs }`. Case is ignored unless nothing else differs. */
function differences(left, right) {
  const words = [left, right].map((text) => [...text.matchAll(WORD)]);
  let shared = sharedWords(...words.map((some) => some.map(([word]) => word.toLowerCase().replaceAll("’", "'"))));
  if (shared.flat().every(Boolean)) shared = sharedWords(...words.map((some) => some.map(([word]) => word)));
  return [left, right].map((text, side) => pieces(text, words[side], shared[side]));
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

/** Neighbouring words that differ make one piece. */
function pieces(text, words, shared) {
  const found = [];
  let done = 0;
  let start = 0;
  words.forEach((word, n) => {
    if (shared[n]) return;
    if (shared[n - 1] ?? true) start = word.index;
    if (shared[n + 1] ?? true) {
      found.push({ text: text.slice(done, start), differs: false });
      done = word.index + word[0].length;
      found.push({ text: text.slice(start, done), differs: true });
    }
  });
  return [...found, { text: text.slice(done), differs: false }];
}
