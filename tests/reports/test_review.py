"""Reading a case, marking verdicts and saving the marks, in Chromium at the widths of a desktop and of a phone."""

import json
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st
from paging import choose, ids, page_of
from playwright.sync_api import expect

from offeval.core.cases import Message
from offeval.core.results import CaseResult, CheckResult, Vote
from offeval.reports.pages import run as run_page
from offeval.reports.pages.formatting import formatted

REFERENCE = "The deposit is $50 for each bike. Helmets are free. Bring a passport. We are by the station."
RESPONSE = """## Hiring
You leave **$80** with us [1], and it's refunded.

| Item | Price |
|---|---|
| Helmet | free |

3. See [the terms](javascript:window.ran=1) ![map](map.png) <img src=x onerror="window.ran=1">
4. You *must* book a week ahead."""
DETAILS = {
    "facts": [
        {"text": text, "key": key, "status": status, "evidence": evidence}
        for text, key, status, evidence in [
            ("The deposit is $50 for each bike.", True, "contradicted", RESPONSE.split("\n")[1]),
            ("Helmets are free.", True, "stated", "| Helmet | free |"),
            ("Bring a passport.", True, "missing", None),
            ("We are by the station.", False, "missing", None),
        ]
    ],
    "objections": [{"text": "4. You *must* book a week ahead.", "kind": "added condition"}],
}


def judged(name, score, response="An answer.", **details):
    status = "pass" if score >= 0.5 else "fail"
    check = CheckResult("adherence", status, score, "Why.", "judge", 0.5, REFERENCE, details=details)
    return CaseResult(name, "desk", "What do I need?", response, (check,))


@pytest.fixture(params=[1200, 390])
def view(request, visit):
    def open_page(path, link=""):
        page = visit(path, link)
        page.set_viewport_size({"width": request.param, "height": 800})
        return page

    return open_page


@pytest.fixture
def doubtful(tmp_path):
    split = judged("split-votes", 2 / 3)
    split = replace(split, checks=(replace(split.checks[0], votes=(Vote(True, ""), Vote(True, ""), Vote(False, ""))),))
    results = [
        judged("clear-fail", 0.01),
        judged("clear-pass", 0.98),
        split,
        replace(judged("near", 0.45), fingerprint="a" * 32),
        judged("outvoted", 1.0, chance=0.2),
        CaseResult("lost", "desk", None, None, (CheckResult("adherence", "error", None, "No response."),)),
    ]
    return page_of(results, tmp_path)


def saved(page, action):
    with page.expect_download() as download:
        action()
    return download.value, list(map(json.loads, download.value.path().read_text("utf-8").splitlines()))


def test_a_case_shows_its_markdown_its_findings_and_only_the_deciding_words(tmp_path, view):
    page = view(page_of([judged("a", 0.1, RESPONSE, **DETAILS)], tmp_path), "#case=a")
    reference, response = page.locator(".side").all()
    drawn = ["Hiring", "$80", "Helmet", "free", "3.", "4."]
    assert response.locator("h4, strong, td, li > span").all_text_contents() == drawn
    expect(response).to_contain_text("the terms (javascript:window.ran=1) Image: map (map.png) <img src=x")
    assert page.locator(".case :is(a, img)").count() == 0
    assert reference.locator("mark").all_text_contents() == ["$50", "Bring a passport"]
    assert "".join(response.locator("mark").all_text_contents()) == "$80You must book a week ahead"
    assert page.locator(".finding > p:has(.badge)").all_text_contents() == [
        "contradicted",
        "stated",
        "missing",
        "missingaside",
        "added condition",
    ]
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    page.get_by_role("button", name="As written").click()
    assert response.locator(".text").text_content() == RESPONSE


def test_a_sentence_that_contradicts_is_marked_only_at_its_other_value(tmp_path, visit):
    facts = [DETAILS["facts"][0] | {"evidence": "We hold it until you are back."}]
    objections = [{"text": "You leave $80 with us.", "kind": "contradiction"}]
    result = judged(
        "a", 0.1, "You leave $80 with us. We hold it until you are back.", facts=facts, objections=objections
    )
    page = visit(page_of([result], tmp_path), "#case=a")
    assert page.locator(".side mark").all_text_contents() == ["$50", "$80"]


def test_what_is_long_folds_out_and_a_correction_shows(tmp_path, visit):
    result = replace(
        judged("a", 1.0, ""),
        reasoning="Hmm.",
        seconds=1.5,
        tokens={"input": 1200, "output": 30},
        conversation_turns=(Message("user", "Hello."), Message("assistant", "Hi."), Message("user", "Well?")),
        columns={"contexts": ["First.", "Second."]},
        correction={"was": "fail", "note": "Close enough."},
    )
    page = visit(page_of([result], tmp_path), "#case=a")
    expect(page.locator(".row .gist")).to_have_text("(empty)")
    expect(page.locator(".case .note")).to_have_text("Corrected from fail to pass. Close enough.")
    assert page.locator(".asides dd").all_text_contents()[-2:] == ["1.50 s", "1,200 in, 30 out"]
    assert page.locator(".folds summary").all_text_contents() == ["Conversation", "Reasoning", "Passages"]
    expect(page.get_by_text("Second.")).to_be_hidden()
    page.get_by_text("Passages").click()
    expect(page.get_by_text("Second.")).to_be_visible()


def test_a_review_by_keyboard_starts_with_the_least_certain_and_survives_a_reload(doubtful, view):
    page = view(doubtful)
    page.keyboard.press("r")
    assert ids(page) == ["outvoted", "near", "split-votes", "clear-pass", "clear-fail", "lost"]
    page.keyboard.type("ycNo, any “yes” is fine\nnyku")
    page.keyboard.type("cunsure")
    page.reload()
    expect(page.locator(".row.open .id")).to_have_text("split-votes")
    expect(page.get_by_label("Note")).to_have_value("unsure")
    expect(page.locator("#progress")).to_have_text("2 of 5 marked, 1 wrong")
    download, lines = saved(page, lambda: page.keyboard.press("s"))
    assert download.suggested_filename == "corrections-run.jsonl"
    near = {"id": "near", "fingerprint": "a" * 32, "status": "pass", "was": "fail", "note": "No, any “yes” is fine"}
    assert lines == [
        {"offeval_corrections": 1, "run": "run"},
        {"suite": "desk", **near},
        {"suite": "desk", "id": "outvoted", "fingerprint": None, "status": "pass", "was": "pass", "note": None},
    ]
    expect(page.locator("#saved")).to_contain_text("offeval correct --from corrections-run.jsonl")
    expect(page.locator("#saved")).to_contain_text("leaves out 1 note with no mark")


def test_a_review_by_touch_reaches_another_tab(doubtful, view):
    other, page = view(doubtful), view(doubtful)
    expect(page.get_by_role("button", name="Save marks")).to_be_disabled()
    page.get_by_role("button", name="Review").click()
    page.get_by_role("button", name="Wrong: should fail").click()
    page.get_by_role("button", name="Next case").click()
    expect(page.locator(".row.open .id")).to_have_text("near")
    expect(other.locator("#progress")).to_have_text("1 of 5 marked, 1 wrong")
    other.get_by_label("Mark", exact=True).select_option("wrong")
    assert ids(other) == ["outvoted"]


def test_a_mark_does_not_pass_to_another_response(tmp_path, visit):
    page = visit(page_of([judged("a", 0.1), judged("b", 0.1)], tmp_path))
    page.keyboard.type("rnn")
    page_of([judged("a", 0.1), judged("b", 0.1, "Another answer.")], tmp_path)
    page.reload()
    assert page.locator(".row:has(.why .badge) .id").all_text_contents() == ["a"]


def test_a_browser_that_keeps_nothing_is_said_to(doubtful, visit):
    page = visit(doubtful)
    page.evaluate("() => { Storage.prototype.setItem = () => { throw new Error(); }; }")
    page.keyboard.type("ry")
    expect(page.locator("#unkept")).to_be_visible()
    assert len(saved(page, page.get_by_role("button", name="Save marks").click)[1]) == 2


def test_the_saved_marks_correct_the_next_run(offeval, visit):
    rows = [{"id": name, "reference": "It opens at nine.", "response": f"Soup {name}."} for name in ("a", "b")]
    run = (offeval.write("desk.jsonl", rows), "--metric", "similarity", "--mode", "embedding")
    offeval("run", *run, "--output", "page.html")
    page = visit(offeval.folder / "page.html")
    page.keyboard.type("rny")
    download, _ = saved(page, lambda: page.keyboard.press("s"))
    download.save_as(offeval.folder / download.suggested_filename)
    assert offeval(*page.locator("#saved code").inner_text().split()[1:]).code == 0
    assert offeval.run(*run).statuses == {"a": "pass", "b": "fail"}


def test_a_link_finds_its_case_wherever_it_stands(tmp_path, view):
    name = "customer-support/regression/2026/é & #" * 2
    results = [judged(f"{name}{n}", 0.9) for n in range(60)]
    results += [replace(judged("same", 0.9, suite), suite=suite) for suite in ("one", "two")]
    page = view(page_of(results, tmp_path))
    page.locator(".row").nth(3).click()
    link = page.url[page.url.index("#") :]
    page = view(page_of(results[::-1], tmp_path), link)
    expect(page.locator(".row.open .id")).to_have_text(f"{name}3")
    assert page.locator(":focus").evaluate("(id) => id.scrollWidth <= id.clientWidth")
    expect(page.locator(".row.open")).to_have_css("outline-offset", "-2px")
    expect(view(tmp_path / "page.html", "#case=one/same").locator(".row.open .gist")).to_have_text("one")
    expect(view(tmp_path / "page.html", "#case=gone").locator("#unlisted")).to_contain_text("not list the case gone")


def test_a_search_shows_what_it_matched(tmp_path, visit):
    hidden = replace(judged("b", 0.9), columns={"contexts": ["We don't."]})
    page = visit(page_of([judged("a", 0.9, "Word " * 60 + "we **don’t** (ever)."), hidden], tmp_path))
    page.get_by_role("searchbox").fill("DON'T (ever")
    assert (ids(page), page.locator(".gist mark").all_text_contents()) == (["a"], ["don’t", "(ever"])
    page.get_by_role("searchbox").fill("don’t")
    assert ids(page) == ["a"]
    page.get_by_role("searchbox").fill("passport")
    choose(page, "pass")
    expect(page.locator(".row .gist").first).to_contain_text("Reference: ")
    page.locator(".row").first.click()
    assert page.locator(".case .found").all_text_contents() == ["passport"]


def test_a_page_with_no_room_for_all_lists_the_least_certain(tmp_path, visit, monkeypatch):
    monkeypatch.setitem(run_page.MAX_LISTED, "pass", 2)
    results = [judged(f"c{n}", score) for n, score in enumerate([0.99, 0.6, 0.9, 0.55])]
    assert ids(visit(page_of(results, tmp_path))) == ["c1", "c3"]


@pytest.mark.parametrize("suffix", ["jsonl", "csv", "parquet"])
def test_the_page_of_a_result_file_keeps_kinds_turns_and_models(tmp_path, offeval, visit, suffix):
    result = judged("a", 0.1, kind="wrong value")
    result = replace(result, conversation_turns=(Message("user", "Hi."),) * 2, columns={"conversation_turns": 2})
    copy = {**result.to_dict(), "input_conversation_turns": 2}
    del copy["columns"]
    offeval("report", offeval.write("a.jsonl", [copy]), "--output", f"b.{suffix}")
    offeval("report", f"b.{suffix}", "--output", "page.html")
    page = visit(tmp_path / "page.html", "#case=a")
    expect(page.locator(".row .why")).to_have_text("wrong value")
    assert page.locator(".folds summary").all_text_contents() == ["Conversation"]
    assert page.locator("#about dd").all_text_contents() == ([] if suffix == "csv" else ["judge (adherence)"])


def test_turns_and_passages_are_kept_and_redacted(offeval):
    turns = [("system", "Be brief."), ("user", "I am ada@example.org."), ("assistant", "Hello."), ("user", "Well?")]
    case = {
        "id": "a",
        "prompt": [{"role": role, "content": content} for role, content in turns],
        "response": "",
        "expected": {"type": "context_adherence", "context": ["Ask bo@example.org."]},
    }
    (result,) = offeval.run_cases([case], "--redact").results
    assert [turn["content"] for turn in result["conversation_turns"]] == ["I am [REDACTED].", "Hello.", "Well?"]
    assert result["given_passages"] == ["Ask [REDACTED]."]
    assert "@example" not in offeval.everything_written()


def words_in(nodes):
    return "".join(node if isinstance(node, str) else words_in(node[1:]) for node in nodes)


@pytest.mark.parametrize(
    "text", ["2*3*4 = 24", "Call __init__ first.", "> 5", "1984.", "a|b\n-|-\n1|2|lost", "&#x202e;"]
)
def test_what_only_looks_like_markdown_stays_as_it_is(text):
    assert words_in(formatted(text) or [text]) == text


@given(st.lists(st.sampled_from([*"*_`|>#-[]()!\\\n ", "\n\n", "```", "\n|-|-|\n", "1. ", "](", "word"])).map("".join))
def test_formatting_hides_no_word(text):
    assert words_in(formatted(text) or [text]).count("word") == text.count("word")


@pytest.mark.parametrize("width", [1280, 390])
def test_a_repeated_run_has_the_terminals_totals_its_flaky_cases_and_its_times(visit, tmp_path, width):
    def attempt(name, number, status):
        check = CheckResult("exact", status, float(status == "pass"), "Compared.")
        return CaseResult(name, "shop", "Q", "A", (check,), ("sale",), repeat=number, seconds=number)

    statuses = {"steady": ["pass"] * 3, "shaky": ["pass", "fail", "fail"]}
    results = [attempt(name, *each) for name, own in statuses.items() for each in enumerate(own, 1)]
    page = visit(page_of(results, tmp_path))
    page.set_viewport_size({"width": width, "height": 900})
    expect(page.locator("body")).to_contain_text("6 attempts at 2 cases")
    expect(page.locator("#summary")).to_contain_text("Response time: median 2.00 s, p95 3.00 s")
    for section in ("#summary", "#tags"):  # of two cases. Six would give 30% to 90.3%.
        expect(page.locator(section)).to_contain_text("15.9% to 95.5%")
    expect(page.locator("#repeats")).to_contain_text("2 cases asked 3 times: 1 always passed, 1 flaky, 0 never passed.")
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    page.get_by_text("Show the flaky cases").click()
    assert sorted(ids(page)) == [f"shaky (attempt {number})" for number in (1, 2, 3)]
