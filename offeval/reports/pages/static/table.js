// The table of cases: searching, filtering, sorting and paging. Only one page of rows is ever drawn.
// The address holds the filters and the open case, so that a link or a reload shows the same.

const PAGE = 50;
const GIST = { length: 200, lead: 12 };
const rows = JSON.parse(document.getElementById("rows").textContent);
const section = document.getElementById("cases");
const filters = section.querySelector("form");
const body = section.querySelector("tbody");
const sorter = section.querySelector("th.score");
const [previous, next, clear, unlisted] = ["previous", "next", "clear", "unlisted"].map((id) => document.getElementById(id));
const [review, start, save, progress, saved, unkept] = ["review", "start", "save", "progress", "saved", "unkept"].map((id) => document.getElementById(id));
const count = (number) => number.toLocaleString("en");
const counted = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;
const marks = review && new Marks(JSON.parse(review.dataset.run), rows, showMarks);

// A case without the value comes last either way.
const by = (key, direction) => (a, b) => (a[key] === null) - (b[key] === null) || direction * (a[key] - b[key]);
const ORDERS = { ascending: by("order", 1), descending: by("order", -1), uncertain: by("certainty", 1) };

let matching = rows;
let first = 0;
let patterns = [];
let opened = null;
let hasUnsaved = false;

const lineOf = (row) => body.querySelectorAll(":scope > .row")[matching.indexOf(row) - first];
const wordsAlone = (node) => (typeof node === "string" ? node : node.slice(1).map(wordsAlone).join("") + (BLOCKS.split(", ").includes(node[0]) || node[0] === "span" ? " " : ""));
const plainText = ({ text, nodes }) => (nodes ? nodes.map(wordsAlone).join("") : (text ?? ""));

/** The texts that a search reads, each with its name. All of them show in the row or the opened case. */
function searchable(row) {
  const ofAnswer = (answer, when = "") => [
    [`Response${when}`, plainText(answer.response)],
    ...answer.references.map((reference) => [`Reference${when}`, plainText(reference)]),
    ...allChecks(answer.checks).flatMap((check) => [[`Reason${when}`, check.reason], ...check.votes.map((vote) => [`Vote${when}`, vote[1]])]),
  ];
  const [response, ...others] = ofAnswer(row.answer);
  const before = row.before ? ofAnswer(row.before, " before") : [];
  return [response, ["Case", row.id], ["Why", row.why], ["Question", row.question], ...others, ...before].filter(([, text]) => text);
}

function refilter() {
  const { search, order, state, ...chosen } = Object.fromEntries(new FormData(filters));
  patterns = search.split(/\s+/).filter(Boolean).map(searchPattern);
  const facets = Object.entries(chosen).filter(([, value]) => value);
  const ofAnyState = rows.filter(
    (row) =>
      facets.every(([facet, value]) => (facet === "mark" ? marks.opinion(row) === value : row.facets[facet]?.includes(value))) &&
      patterns.every((pattern) => (row.searchable ??= searchable(row)).some(([, text]) => text.search(pattern) >= 0)),
  );
  const isNarrowed = facets.length + patterns.length > 0;
  for (const total of filters.querySelectorAll("[data-total]")) {
    const { value } = total.parentElement.control;
    total.textContent = count(isNarrowed ? ofAnyState.filter((row) => row.state === value).length : Number(total.dataset.total));
  }
  matching = ofAnyState.filter((row) => !state || row.state === state);
  if (order) matching.sort(ORDERS[order]);
  sorter.setAttribute("aria-sort", order?.endsWith("scending") ? order : "none");
  for (const select of filters.querySelectorAll("select")) select.classList.toggle("set", select.value !== "");
  clear.hidden = !isNarrowed && !state;
  show(0);
}

function show(position) {
  first = position - (position % PAGE);
  const page = matching.slice(first, first + PAGE);
  opened = null;
  body.replaceChildren(...page.map(drawRow));
  const range = matching.length > PAGE ? `${count(first + 1)}–${count(first + page.length)} of ` : "";
  section.querySelector("[role=status]").textContent = range + counted(matching.length, matching.length < rows.length ? "matching case" : "case");
  section.querySelector(".empty").hidden = page.length > 0;
  previous.hidden = next.hidden = matching.length <= PAGE;
  previous.disabled = first === 0;
  next.disabled = first + PAGE >= matching.length;
}

/** The start of the response or, in a search, the text that matched. */
function drawGist(row) {
  const { response } = row.answer;
  const matchIn = (text) => patterns.map((pattern) => text.search(pattern)).find((at) => at >= 0) ?? -1;
  const [name, text] = (patterns.length && row.searchable.find(([, each]) => matchIn(each) >= 0)) || [];
  if (text && name !== "Case" && name !== "Why") {
    const from = matchIn(text) > 2 * GIST.lead ? matchIn(text) - GIST.lead : 0;
    const found = element("bdi", "", from && "…", text.slice(from, from + GIST.length));
    return [name !== "Response" && element("span", "soft", `${name}: `), markMatches(found, patterns)];
  }
  if (!response.text?.trim()) return element("span", "soft", response.text == null ? "(none)" : "(empty)");
  return element("bdi", "", plainText(response).slice(0, GIST.length));
}

function drawWhy(row) {
  const opinion = marks?.opinion(row) ?? "none";
  const mark = opinion !== "none" && badge(`marked ${opinion}`, opinion === "right" ? "plain" : "accent");
  return element("td", "why", mark, markMatches(element("span", "", row.why), patterns));
}

function drawRow(row) {
  const opener = element("button", "", markMatches(element("bdi", "", row.id), patterns));
  opener.setAttribute("aria-expanded", false);
  const heading = element("th", "id", opener);
  heading.scope = "row";
  const cells = [element("td", "state", badge(row.state, row.tone)), element("td", "score number", row.score), element("td", "gist", drawGist(row))];
  const line = element("tr", "row", heading, cells, drawWhy(row));
  line.addEventListener("click", () => {
    const { top } = line.getBoundingClientRect();
    setOpened(opened === row ? null : row);
    window.scrollBy(0, line.getBoundingClientRect().top - top); // a case above it may have closed
    opener.focus({ preventScroll: true });
    writeAddress();
  });
  return line;
}

/** One case is open at a time. It is on the page of rows that is drawn. */
function setOpened(row) {
  body.querySelector(".opened")?.remove();
  for (const each of [opened, row].filter(Boolean)) {
    lineOf(each).classList.toggle("open", each === row);
    lineOf(each).querySelector("button").setAttribute("aria-expanded", each === row);
  }
  opened = row;
  if (!row) return;
  const cell = element("td", "", drawCase(row, marks && drawMarking(marks, row, () => step(1))));
  cell.colSpan = lineOf(row).children.length;
  for (const text of cell.querySelectorAll(".text")) if (!text.closest(".folds, .asides")) markMatches(text, patterns);
  for (const fold of cell.querySelectorAll("details:has(.found)")) fold.open = true;
  lineOf(row).after(element("tr", "opened", cell));
}

function goToCase(row) {
  if (!lineOf(row)) show(matching.indexOf(row));
  setOpened(row);
  const opener = lineOf(row).querySelector("button");
  opener.focus({ preventScroll: true });
  opener.scrollIntoView();
  writeAddress();
}

function step(direction) {
  const row = matching[opened ? matching.indexOf(opened) + direction : first];
  if (row) goToCase(row);
}

/** Shows every case, or those that have one value of one facet, in the same order. */
function showOnly(facet, value) {
  const order = filters.elements.order.value;
  filters.reset();
  filters.elements.order.value = order;
  if (facet) filters.elements[facet].value = value;
  refilter();
}

function goToRows() {
  body.querySelector("button")?.focus({ preventScroll: true });
  section.scrollIntoView();
  writeAddress();
}

function writeAddress() {
  const state = new URLSearchParams([...new FormData(filters)].filter(([, value]) => value));
  if (opened) state.set("case", opened.key);
  else if (first) state.set("page", first / PAGE + 1);
  unlisted.hidden = true;
  try {
    history.replaceState(null, "", `#${state}`);
  } catch {
    // A page inside a sandboxed frame has no address of its own.
  }
}

function readAddress() {
  const state = new URLSearchParams(location.hash.slice(1));
  filters.reset();
  for (const [name, value] of state) {
    const field = filters.elements.namedItem(name);
    if (field) field.value = value;
    if (field?.selectedIndex < 0) field.value = "";
  }
  refilter();
  const page = Number(state.get("page"));
  if (Number.isInteger(page) && page > 1 && (page - 1) * PAGE < matching.length) show((page - 1) * PAGE);
  const key = state.get("case");
  const row = rows.find((each) => each.key === key) ?? rows.find((each) => each.id === key);
  unlisted.hidden = key === null || Boolean(row);
  unlisted.textContent = key === null ? "" : `This page does not list the case ${key}.`;
  if (row) {
    // A case that has just been marked has left the unmarked ones, and the review goes on with those.
    const isDone = state.get("mark") === "none" && marks?.of(row).status;
    if (!matching.includes(row) && !isDone) showOnly();
    if (matching.length) goToCase(matching.includes(row) ? row : matching[0]);
  } else if (location.hash.includes("=")) section.scrollIntoView();
}

const awaitsMark = (row) => OTHER[row.state] && !marks.of(row).status;

function startReview() {
  filters.elements.order.value = "uncertain";
  refilter();
  const row = matching.find(awaitsMark) ?? matching[0];
  if (row) goToCase(row);
}

function markAndGoOn(isRight) {
  if (!OTHER[opened?.state]) return;
  marks.change(opened, { status: isRight ? opened.state : OTHER[opened.state] });
  const row = matching.slice(matching.indexOf(opened)).find(awaitsMark);
  if (row) goToCase(row);
}

/** Of one row that has changed, or of all. */
function showMarks(changed) {
  const { marked } = marks;
  const wrong = marked.filter((row) => marks.opinion(row) === "wrong").length;
  const total = rows.filter((row) => OTHER[row.state]).length;
  progress.textContent = marked.length ? `${count(marked.length)} of ${count(total)} marked, ${count(wrong)}\u00a0wrong` : "Mark verdicts right or wrong, the least certain first.";
  save.disabled = !marked.length;
  unkept.hidden = !marks.isAtRisk;
  if (changed) [saved.hidden, hasUnsaved] = [true, true];
  for (const row of matching.slice(first, first + PAGE)) if (!changed || row.digest === changed.digest) lineOf(row).lastChild.replaceWith(drawWhy(row));
  const marking = body.querySelector(".marking");
  if (marking) showMark(marking, marks.of(opened));
}

function saveMarks() {
  if (save.disabled) return;
  const command = element("code", "", `offeval correct --from ${marks.save()}`);
  const notes = rows.filter((row) => marks.of(row).note?.trim() && awaitsMark(row)).length;
  const leftOut = notes > 0 && ` It leaves out ${counted(notes, "note")} with no mark.`;
  saved.replaceChildren(element("span", "", `Saved ${counted(marks.marked.length, "mark")} to your downloads. To apply the file, run `, command, leftOut));
  saved.hidden = hasUnsaved = false;
}

filters.addEventListener("input", () => {
  refilter();
  writeAddress();
});
filters.addEventListener("submit", (event) => event.preventDefault());
clear.addEventListener("click", () => {
  showOnly();
  goToRows();
});
for (const [button, distance] of [[previous, -PAGE], [next, PAGE]]) {
  button.addEventListener("click", () => {
    show(first + distance);
    goToRows();
  });
}
sorter.addEventListener("click", () => {
  filters.elements.order.value = { none: "ascending", ascending: "descending", descending: "" }[sorter.getAttribute("aria-sort")];
  refilter();
  writeAddress();
});

document.addEventListener("click", (event) => {
  const filter = event.target.closest("button[data-facet]");
  if (filter) {
    showOnly(filter.dataset.facet, filter.dataset.value);
    goToRows();
  }
  // A link to a section would take the place of the filters in the address.
  const heading = document.getElementById(event.target.closest("a")?.hash.slice(1));
  if (heading) {
    event.preventDefault();
    heading.tabIndex = -1;
    heading.focus({ preventScroll: true });
    heading.scrollIntoView();
  }
});
window.addEventListener("hashchange", readAddress);

const KEYS = {
  "/": () => filters.elements.search.focus(),
  j: () => step(1),
  k: () => step(-1),
  Escape: () => opened && lineOf(opened).click(),
  ...(marks && {
    r: startReview,
    y: () => markAndGoOn(true),
    n: () => markAndGoOn(false),
    u: () => opened && marks.change(opened, { status: null }),
    c: () => body.querySelector(".marking input")?.focus(),
    s: saveMarks,
  }),
};

document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
  const { key, target } = event;
  const openers = [...body.querySelectorAll(".row button")];
  const at = openers.indexOf(target);
  const direction = { ArrowDown: 1, ArrowUp: -1 }[key];
  if (direction && at >= 0 && openers[at + direction]) openers[at + direction].focus();
  else if (direction === 1 && target === filters.elements.search) openers[0]?.focus();
  else if (["Enter", "Escape"].includes(key) && target.matches(".marking input")) lineOf(opened).querySelector("button").focus({ preventScroll: true });
  // A key that is held down would mark cases that nobody has read.
  else if (KEYS[key] && !target.matches("input:not([type=radio]), select") && !(event.repeat && "yns".includes(key))) KEYS[key]();
  else return;
  event.preventDefault();
});

readAddress();
if (marks) {
  showMarks();
  start.addEventListener("click", startReview);
  save.addEventListener("click", saveMarks);
  window.addEventListener("beforeunload", (event) => marks.isAtRisk && hasUnsaved && event.preventDefault());
}
