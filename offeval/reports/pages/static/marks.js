// A reviewer's marks: the status that each case should have, and a note. The browser keeps them until they are saved.

const FORMAT = 1;
const OTHER = { pass: "fail", fail: "pass" };

class Marks {
  #kept = new Map();
  isAtRisk = false;

  /** `changed` is called after every change, with the row if there is only one. */
  constructor(run, rows, changed) {
    Object.assign(this, { run, rows, changed });
    this.#load();
    window.addEventListener("storage", () => {
      this.#load(); // the same page is open in another tab
      changed();
    });
  }

  // Each mark has an entry of its own, so that two tabs cannot overwrite each other's.
  #key = (row) => `offeval ${FORMAT} ${row.digest} ${this.run}`;

  #load() {
    try {
      for (const row of this.rows) this.#kept.set(row.digest, JSON.parse(localStorage.getItem(this.#key(row))) ?? {});
    } catch {
      this.isAtRisk = true;
    }
  }

  of = (row) => this.#kept.get(row.digest) ?? {};

  /** Whether the reviewer found the run's verdict `right` or `wrong`, or `none`. */
  opinion(row) {
    const { status } = this.of(row);
    return !status ? "none" : status === row.state ? "right" : "wrong";
  }

  change(row, changes) {
    const mark = { ...this.of(row), ...changes };
    this.#kept.set(row.digest, mark);
    try {
      if (mark.status || mark.note) localStorage.setItem(this.#key(row), JSON.stringify(mark));
      else localStorage.removeItem(this.#key(row));
    } catch {
      this.isAtRisk = true;
    }
    this.changed(row);
  }

  get marked() {
    return this.rows.filter((row) => this.of(row).status);
  }

  /** Downloads the file that `offeval correct --from` reads, and gives its name. */
  save() {
    const lines = this.marked.map((row) => {
      const { status, note } = this.of(row);
      return { ...row.names, status, was: row.state, note: note?.trim() || null };
    });
    const text = [{ offeval_corrections: FORMAT, run: this.run }, ...lines].map((line) => `${JSON.stringify(line)}\n`);
    const link = element("a");
    link.href = URL.createObjectURL(new Blob(text, { type: "application/jsonl" }));
    link.download = `corrections-${this.run.split(/[\\/]/).at(-1).replace(/[^\p{L}\p{N}._-]+/gu, "-")}.jsonl`;
    link.click();
    return link.download;
  }
}

const shortcut = (key) => element("kbd", "wide-only", key);

/** The buttons that mark one case's verdict, its note, and the way on to the next case. */
function drawMarking(marks, row, goOn) {
  if (!OTHER[row.state]) return null; // an error has no verdict
  const choices = [["Right", row.state, "y", "good"], ["Wrong", OTHER[row.state], "n", "bad"]].map(([name, status, key, tone]) => {
    const button = element("button", `control ${tone}`, `${name}: should ${status}`, shortcut(key));
    button.value = status;
    button.setAttribute("aria-keyshortcuts", key);
    button.addEventListener("click", () => marks.change(row, { status: marks.of(row).status === status ? null : status }));
    return button;
  });
  const note = Object.assign(element("input", "control"), { placeholder: "Note (c)", ariaLabel: "Note" });
  note.addEventListener("input", () => marks.change(row, { note: note.value }));
  const onward = element("button", "control", "Next case", shortcut("j"));
  onward.addEventListener("click", goOn);
  return showMark(element("div", "marking", element("b", "", "Is this verdict right?"), choices, note, onward), marks.of(row));
}

function showMark(marking, { status, note = "" }) {
  for (const button of marking.querySelectorAll("button[value]")) button.setAttribute("aria-pressed", button.value === status);
  const input = marking.querySelector("input");
  if (input.value !== note) input.value = note;
  return marking;
}
