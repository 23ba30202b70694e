// The table of cases: searching, filtering, sorting and paging. Only one page of rows is ever drawn.

const PAGE = 50;
const rows = JSON.parse(document.getElementById("rows").textContent);
const section = document.getElementById("cases");
const filters = section.querySelector("form");
const body = section.querySelector("tbody");
const sorter = section.querySelector("th.score");
const [previous, next, clear] = ["previous", "next", "clear"].map((id) => document.getElementById(id));
const count = (number) => number.toLocaleString("en");

let matching = rows;
let first = 0;

function searchable(row) {
  const ofCheck = (check) => [check.type, check.reason, ...check.votes.map((vote) => vote[1]), ...check.checks.flatMap(ofCheck)];
  const ofAnswer = (answer) => (answer ? [answer.response, ...answer.references, ...answer.checks.flatMap(ofCheck)] : []);
  const texts = () => [row.id, row.question, row.why, ...ofAnswer(row.answer), ...ofAnswer(row.before), ...row.facts.map((fact) => fact[1])];
  return (row.searchable ??= texts().join("\n").toLowerCase());
}

function refilter() {
  const { search, ...chosen } = Object.fromEntries(new FormData(filters));
  const terms = search.toLowerCase().split(/\s+/).filter(Boolean);
  const facets = Object.entries(chosen).filter(([, value]) => value);
  matching = rows.filter(
    (row) =>
      facets.every(([facet, value]) => row.facets[facet]?.includes(value)) &&
      terms.every((term) => searchable(row).includes(term)),
  );
  const direction = { ascending: 1, descending: -1 }[sorter.getAttribute("aria-sort")];
  // A case without a score comes last either way.
  if (direction) matching.sort((a, b) => (a.order === null) - (b.order === null) || direction * (a.order - b.order));
  for (const select of filters.querySelectorAll("select")) select.classList.toggle("set", select.value !== "");
  clear.hidden = !facets.length && !terms.length;
  show(0);
}

function show(start) {
  first = start;
  const page = matching.slice(first, first + PAGE);
  body.replaceChildren(...page.map(drawRow));
  const range = matching.length > PAGE ? `${count(first + 1)}–${count(first + page.length)} of ` : "";
  const noun = `${matching.length < rows.length ? "matching " : ""}case${matching.length === 1 ? "" : "s"}`;
  section.querySelector("[role=status]").textContent = `${range}${count(matching.length)} ${noun}`;
  section.querySelector(".empty").hidden = page.length > 0;
  previous.hidden = next.hidden = matching.length <= PAGE;
  previous.disabled = first === 0;
  next.disabled = first + PAGE >= matching.length;
}

function drawRow(row) {
  const opener = element("button", "", element("bdi", "", row.id));
  opener.setAttribute("aria-expanded", false);
  opener.title = row.id;
  const heading = element("th", "id", opener);
  heading.scope = "row";
  const line = element(
    "tr",
    "row",
    heading,
    element("td", "state", badge(row.state, row.tone)),
    element("td", "score number", row.score),
    element("td", "gist", element("bdi", "", (row.answer.response || row.question || "").slice(0, 200))),
    element("td", "why", row.why),
  );
  line.addEventListener("click", () => {
    const isOpen = line.classList.toggle("open");
    opener.setAttribute("aria-expanded", isOpen);
    if (!isOpen) return line.nextElementSibling.remove();
    const cell = element("td", "", drawCase(row));
    cell.colSpan = line.children.length;
    line.after(element("tr", "opened", cell));
  });
  return line;
}

/** Shows every case, or those that have one value of one facet. */
function showOnly(facet, value) {
  filters.reset();
  if (facet) filters.elements[facet].value = value;
  refilter();
}

function openCase(link) {
  const row = rows.find((each) => `#case-${each.key}` === link);
  if (!row) return;
  if (!matching.includes(row)) showOnly();
  const position = matching.indexOf(row);
  show(position - (position % PAGE));
  const opener = body.rows[position % PAGE].querySelector("button");
  opener.click();
  opener.focus({ preventScroll: true });
  opener.scrollIntoView();
}

function goToRows() {
  body.querySelector("button")?.focus({ preventScroll: true });
  section.scrollIntoView();
}

filters.addEventListener("input", refilter);
filters.addEventListener("submit", (event) => event.preventDefault());
clear.addEventListener("click", () => {
  showOnly();
  goToRows();
});
for (const [button, step] of [[previous, -PAGE], [next, PAGE]]) {
  button.addEventListener("click", () => {
    show(first + step);
    goToRows();
  });
}
sorter.addEventListener("click", () => {
  const after = { none: "ascending", ascending: "descending", descending: "none" };
  sorter.setAttribute("aria-sort", after[sorter.getAttribute("aria-sort")]);
  refilter();
});

document.addEventListener("click", (event) => {
  const filter = event.target.closest("button[data-facet]");
  if (filter) {
    showOnly(filter.dataset.facet, filter.dataset.value);
    goToRows();
  }
  // Following the same link again changes no hash.
  if (event.target.closest("a")?.hash === location.hash) openCase(location.hash);
});
window.addEventListener("hashchange", () => openCase(location.hash));

document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  const openers = [...body.querySelectorAll(".row button")];
  const at = openers.indexOf(event.target);
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (event.key === "/" && event.target !== filters.elements.search) filters.elements.search.focus();
  else if (step && openers[at + step] && at >= 0) openers[at + step].focus();
  else if (step === 1 && event.target === filters.elements.search) openers[0]?.focus();
  else if (event.key === "Escape" && at >= 0 && event.target.closest(".open")) event.target.click();
  else return;
  event.preventDefault();
});

refilter();
openCase(location.hash);
