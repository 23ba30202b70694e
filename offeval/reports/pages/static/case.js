// Draws an opened case.

const TONES = { pass: "good", fail: "bad", error: "warn" };
const SOURCES = { reference: "Reference", passage: "Passage", response: "Response" };

const badge = (text, tone) => element("span", `badge ${tone}`, text);
const labelled = (label, ...content) => element("div", "", element("p", "label", label), ...content);
const allChecks = (checks) => checks.flatMap((check) => [check, ...allChecks(check.checks)]);

/** `find` gives the ranges to mark in the text as it is drawn. */
function side(label, written, find = () => []) {
  const heading = element("p", "heading", element("span", "label", label));
  if (!written.text?.trim()) return element("div", "side", heading, element("p", "soft", written.text == null ? "(none)" : "(empty)"));
  const made = element("div", "side", heading, markWords(drawText(written), find));
  if (written.nodes) {
    const toggle = heading.appendChild(element("button", "", "As written"));
    toggle.addEventListener("click", () => {
      const wasFormatted = made.lastChild.matches(".formatted");
      made.lastChild.replaceWith(markWords(drawText(wasFormatted ? { text: written.text } : written), find));
      toggle.textContent = wasFormatted ? "Formatted" : "As written";
    });
  }
  return made;
}

/** Two texts, with what sets them apart marked. */
function pair(leftLabel, left, rightLabel, right) {
  const [first, second] = [left, right].map((written) => readText(drawText(written)).text);
  const bothHaveText = first.trim() && second.trim();
  return element(
    "div",
    "pair",
    side(leftLabel, left, (text) => (bothHaveText ? differences(text, second)[0] : [])),
    side(rightLabel, right, (text) => (bothHaveText ? differences(first, text)[1] : [])),
  );
}

/** For each of a finding's quotes, the ranges that decided it: the words that differ, or else all of it. */
function decidingWords(finding, findings) {
  if (!finding.fault) return {};
  // A sentence that goes against the reference names no fact, but may hold the other value of one that is contradicted.
  const disputed = findings.filter(({ status }) => status === "contradicted").map(({ reference }) => reference).join("\n");
  const otherValues = ({ status, response }) => (status === "contradiction" && disputed && response ? differences(disputed, response)[1] : []);
  if (otherValues(finding).length) return { response: otherValues(finding) };
  const source = finding.passage ? "passage" : "reference";
  const quotes = [finding[source] ?? "", finding.response ?? ""];
  const [expected, given] = quotes.every(Boolean) ? differences(...quotes) : [[], []];
  const [allExpected, allGiven] = quotes.map((quote) => [[0, quote.length]]);
  const isPinpointed = given.length || (expected.length && findings.some((each) => otherValues(each).length));
  return { [source]: expected.length || given.length ? expected : allExpected, response: isPinpointed ? given : allGiven };
}

function drawFindings(findings) {
  const lines = findings.map((finding) => {
    const deciding = decidingWords(finding, findings);
    const quotes = Object.keys(SOURCES).filter((source) => finding[source]).map((source) => {
      const quote = element("p", `text ${source === "response" ? "given" : "expected"}`, finding[source]);
      quote.dataset.name = SOURCES[source];
      // Beside its finding, a quote needs no mark over all of it.
      return markWords(quote, (text) => (deciding[source] ?? []).filter(([start, end]) => end - start < text.length));
    });
    const tone = finding.fault ? "bad" : finding.status === "missing" ? "plain" : "good";
    return element("li", "finding", element("p", "", badge(finding.status, tone), element("span", "small", finding.note)), quotes);
  });
  const source = findings.some((finding) => finding.reference) ? "reference" : "passages";
  const headings = ["Finding", `In the ${source}`, "In the response"].map((name) => element("p", "label", name));
  return element("ul", "findings", element("li", "finding", headings), lines);
}

function drawFold(heading, content) {
  return element("details", "", element("summary", "", heading), content);
}

function drawCheck(check) {
  const votes = check.votes.map(([yes, explanation]) =>
    element("li", "vote", yes ? badge("yes", "good") : badge("no", "bad"), element("p", "text", explanation)),
  );
  const head = [badge(check.status, TONES[check.status]), element("b", "", check.type), element("span", "small", check.facts)];
  const reason = [element("p", "text", check.reason), votes.length && element("ul", "", votes)];
  const ayes = check.votes.filter(([yes]) => yes).length;
  // The reason would repeat the findings.
  const folded = () => drawFold(votes.length ? `Reason and votes (${ayes} of ${votes.length} said yes)` : "Reason", reason);
  const isExplained = check.findings.some((finding) => check.status === "pass" || finding.fault);
  return element(
    "div",
    `check ${TONES[check.status]}`,
    element("p", "check-head", head),
    check.findings.length && drawFindings(check.findings),
    isExplained ? folded() : reason,
    check.checks.map(drawCheck),
  );
}

const drawChecks = (answer) => element("div", "checks", answer.checks.map(drawCheck));

function drawAnswer({ response, references, checks }) {
  const findings = allChecks(checks).flatMap((check) => check.findings);
  const decided = (source) => (text) =>
    findings.flatMap((finding) => (finding.fault && finding[source] ? located(text, finding[source], decidingWords(finding, findings)[source]) : []));
  const pairs = references.map((reference) =>
    findings.length
      ? element("div", "pair", side("Reference", reference, decided("reference")), side("Response", response, decided("response")))
      : pair("Reference", reference, "Response", response),
  );
  return pairs.length ? pairs : element("div", "pair", side("Response", response, decided("response")));
}

function drawChange(before, after) {
  const [earlier, later] = [before, after].map((answer) => ({ text: answer.references.map(({ text }) => text).join("\n") }));
  return [
    earlier.text === later.text ? later.text && labelled("Reference", after.references.map(drawText)) : pair("Reference before", earlier, "Reference after", later),
    pair("Response before", before.response, "Response after", after.response),
    element("div", "pair", labelled("Checks before", drawChecks(before)), labelled("Checks after", drawChecks(after))),
  ];
}

/** `controls` are for marking its verdict. */
function drawCase(row, controls) {
  const facts = [["Case", row.id], ...row.facts].map(([name, value]) =>
    element("div", "", element("dt", "", name), element("dd", "text", value)),
  );
  const folds = row.folds.map(([heading, pieces]) => {
    const items = pieces.map(([label, text]) => element("li", "", element("span", "small", label), element("p", "text", text)));
    return drawFold(heading, element("ul", "pieces", items));
  });
  const isAlone = !row.before && row.answer.checks.length; // a baseline keeps no texts
  return element(
    "div",
    "case",
    row.correction && element("p", "note text", row.correction),
    row.question && labelled("Question", element("p", "text", row.question)),
    row.before ? drawChange(row.before, row.answer) : isAlone && drawAnswer(row.answer),
    isAlone && drawChecks(row.answer),
    folds.length && element("div", "folds", folds),
    controls,
    element("dl", "asides", facts),
  );
}
