// Draws an opened case. Text enters the page only as text nodes, never as markup.

const TONES = { pass: "good", fail: "bad", error: "warn" };

function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children.flat().filter(Boolean));
  return made;
}

const badge = (text, tone) => element("span", `badge ${tone}`, text);
const labelled = (label, ...content) => element("div", "", element("p", "label", label), ...content);

function side(label, text, marked = [{ text }]) {
  const content = marked.map((piece) => (piece.differs ? element("mark", "", piece.text) : piece.text));
  const absent = element("p", "soft", text == null ? "(none)" : "(empty)");
  return element("div", "side", element("p", "label", label), text?.trim() ? element("p", "text", content) : absent);
}

function pair(leftLabel, left, rightLabel, right) {
  const marked = left && right ? differences(left, right) : [];
  return element("div", "pair", side(leftLabel, left, marked[0]), side(rightLabel, right, marked[1]));
}

function drawCheck(check) {
  const votes = check.votes.map(([yes, explanation]) =>
    element("li", "vote", yes ? badge("yes", "good") : badge("no", "bad"), element("p", "text", explanation)),
  );
  const head = [badge(check.status, TONES[check.status]), element("b", "", check.type), element("span", "small", check.facts)];
  return element(
    "div",
    `check ${TONES[check.status]}`,
    element("p", "check-head", head),
    element("p", "text", check.reason),
    votes.length && element("ul", "", votes),
    check.checks.map(drawCheck),
  );
}

const drawChecks = (answer) => element("div", "checks", answer.checks.map(drawCheck));

function drawAnswer(answer) {
  if (!answer.checks.length) return []; // a baseline keeps no texts
  const pairs = answer.references.map((reference) => pair("Reference", reference, "Response", answer.response));
  return [...(pairs.length ? pairs : [element("div", "pair", side("Response", answer.response))]), drawChecks(answer)];
}

function drawChange(before, after) {
  const same = JSON.stringify(before.references) === JSON.stringify(after.references);
  const [earlier, later] = [before, after].map((answer) => answer.references.join("\n"));
  return [
    same ? later && labelled("Reference", element("p", "text", later)) : pair("Reference before", earlier, "Reference after", later),
    pair("Response before", before.response, "Response after", after.response),
    element("div", "pair", labelled("Checks before", drawChecks(before)), labelled("Checks after", drawChecks(after))),
  ];
}

function drawCase(row) {
  const facts = [["Case", row.id], ...row.facts].map(([name, value]) =>
    element("div", "", element("dt", "", name), element("dd", "text", value)),
  );
  return element(
    "div",
    "case",
    row.question && labelled("Question", element("p", "text", row.question)),
    row.before ? drawChange(row.before, row.answer) : drawAnswer(row.answer),
    element("dl", "asides", facts),
  );
}
