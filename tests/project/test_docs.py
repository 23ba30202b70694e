"""The examples in the docs are run, and what the docs say of the code is held to it."""

import re
import runpy
import shlex
import shutil
import tomllib

import pytest
from doc_examples import ROOT, blocks
from tunable import tunable_verifier

from offeval.inputs.settings.file import read_settings

DOCS = ROOT / "docs"


def prose(path):
    return re.sub(r"^```.*?^```", "", path.read_text("utf-8"), flags=re.DOTALL | re.MULTILINE)


def follow(page, offeval, under=()):
    """Writes its files and runs its commands, in order. A command exits 0 unless its comment says otherwise."""
    text, shown = (DOCS / page).read_text("utf-8"), ""
    for language, name, block in re.findall(r'^```(\w+)(?: title="(.*?)")?\n(.*?)^```', text, re.DOTALL | re.MULTILINE):
        if name:
            offeval.write(name, block)
        elif language == "text":
            assert set(block.splitlines()) <= set(shown.splitlines()), shown
        elif language == "json":
            assert any(block in path.read_text("utf-8") for path in DOCS.glob("examples/*")), block
        else:
            for line in block.splitlines():
                program, *arguments = shlex.split(line, comments=True)
                finished, code = offeval(*arguments, under=under), re.search(r"# exits (\d)", line)
                assert (program, finished.code) == ("offeval", int(code[1]) if code else 0), (line, finished)
                shown = finished.out
    return shown


def test_the_generated_reference_is_up_to_date():
    regenerated = runpy.run_path(str(DOCS / "generate.py"))["regenerated"]
    for path in DOCS.glob("reference/*.md"):
        text = path.read_text("utf-8")
        assert text == regenerated(text), f"{path.name} is stale: run `make docs`"


def test_every_link_leads_to_a_file_and_a_heading():
    def anchors(path):
        headings = re.findall(r"^#+ (.*)", prose(path), re.MULTILINE)
        return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}

    broken = []
    for page in (*ROOT.glob("*.md"), *DOCS.rglob("*.md")):
        for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose(page)):
            target = page.parent / file if file else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {file}#{anchor}")
    assert broken == []


def test_the_readme_lists_every_page():
    pages = {page.relative_to(ROOT).as_posix() for page in DOCS.rglob("*.md")}
    assert pages - set(re.findall(r"docs/[\w/-]+\.md", prose(ROOT / "README.md"))) == set()


def test_the_development_page_has_the_real_layers_and_files():
    text = prose(DOCS / "development.md")
    rows = re.findall(r"^\| (`.*?) \|", re.search(r"\| In `offeval/`.*?\n\n", text, re.DOTALL)[0], re.MULTILINE)
    layers = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["importlinter"]["contracts"][0]["layers"]
    assert [set(re.findall(r"`(\w+)", row)) for row in rows] == [set(re.findall(r"\w+", layer)) for layer in layers]
    paths = re.findall(r"`([\w/]+(?:/|\.py|\.toml))`", text)
    assert [path for path in paths if not any((base / path).exists() for base in (ROOT, ROOT / "offeval"))] == []


def test_the_scenario_examples(offeval):
    pages = ["reference/scenarios", "reference/model-checks", "reference/rule-checks"]
    pages += ["how-to/custom-check", "how-to/redact"]
    for number, block in enumerate(each for page in pages for each in blocks(f"docs/{page}.md", "(?:yaml|python)")):
        named = re.match(r"# (\S+)\n", block)
        offeval.write(named[1] if named else f"suite/{number}.yaml", block)
    assert offeval("validate", "suite").code == 0
    run = offeval.run("suite")
    assert len(run.results) >= 12
    assert run.statuses == {name: "fail" if name.startswith("fails-") else "pass" for name in run.statuses}


@pytest.mark.parametrize(
    "page", ["reference/settings", "reference/network", "how-to/test-your-application", "how-to/hosted-judge"]
)
def test_the_settings_examples(page, tmp_path):
    (block,) = blocks(f"docs/{page}.md", "yaml")
    (tmp_path / "offeval.yaml").write_text(block)
    settings = read_settings(tmp_path / "offeval.yaml")
    assert any([settings.judge.default, settings.providers, settings.openai])


def test_the_quick_start(offeval):
    follow("quickstart.md", offeval)
    assert '"sauna","fail"' in (offeval.folder / "results.csv").read_text("utf-8-sig")


def test_the_case_in_concepts(offeval):
    assert "Wrong value" in follow("concepts.md", offeval)


def test_how_to_calibrate(offeval):
    follow("how-to/calibrate.md", offeval)
    assert "# calibrated" in (offeval.folder / "offeval.yaml").read_text()


def test_how_to_gate_a_build(offeval):
    follow("how-to/gate-ci.md", offeval)
    assert "<failure" in (offeval.folder / "junit.xml").read_text()


@pytest.mark.parametrize("page", ["from-other-tools", "correct", "flaky-cases"])
def test_the_short_guides(offeval, page):
    follow(f"how-to/{page}.md", offeval)


def test_how_to_teach_your_standard(offeval, tiny_deberta):
    """A verifier in miniature stands in for the real one, which takes minutes to tune."""
    shutil.copytree(DOCS / "examples", offeval.folder, dirs_exist_ok=True)
    offeval.with_only().write(
        "offeval.yaml", {"verifier": str(tunable_verifier(tiny_deberta, offeval.folder / "tiny", -2.1))}
    )
    calls = offeval.folder / "calls.log"
    calls.touch()
    strace = ("strace", "-f", "--seccomp-bpf", "--trace=connect,sendto,sendmsg,sendmmsg", "-A", "-o", calls)
    follow("how-to/teach-your-standard.md", offeval, under=strace if shutil.which("strace") else ())
    assert "AF_INET" not in calls.read_text()
    assert (offeval.folder / "report.html").exists()

    answer = "A day's hire costs $25."
    log = (DOCS / "examples/chats.jsonl").read_text("utf-8")
    offeval.write("chats.jsonl", log.replace(answer, f"{answer} You could have looked that up yourself."))
    gated = offeval.run("chats.jsonl", "--baseline")
    assert (gated.code, gated.statuses["day-hire-1"]) == (1, "fail")
    assert "1 worse" in gated.out


def test_the_shipped_examples(offeval):
    assert offeval.run(ROOT / "scenarios/bike-hire.yaml").code == 0
    mistakes = offeval.run(ROOT / "scenarios/bike-hire-mistakes.yaml")
    assert set(mistakes.statuses.values()) == {"fail"}
    (shown,) = blocks("README.md", "text")
    # Votes can vary with the machine; the verdicts do not.
    for line in re.findall(r"^(?:FAIL.*|  reference.*|  response.*|  adherence +\w+)", shown, re.MULTILINE):
        assert line in mistakes.out
    assert list(offeval.run(ROOT / "scenarios/bike-hire.csv").statuses.values()) == ["pass", "pass", "fail"]
