"""The pages, in headless Chromium."""

import json

import pytest
from browser import CHROMIUM
from desk_answers import desk_rows
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from paging import choose, ids, page_of
from playwright.sync_api import expect

from offeval.core.results import CaseResult, CheckResult, Vote
from offeval.reports.pages import run as run_page
from offeval.reports.pages.rendering import percent

pytestmark = pytest.mark.skipif(not CHROMIUM, reason="install chromium, on PATH, to test the pages")

COSINE = ("--metric", "similarity", "--mode", "embedding")
MARKUP = '</script><script>window.ran = 1</script><!--<script> "><img src=x.png onerror="window.ran = 1"> {{ 7 * 7 }}'


@pytest.fixture(scope="module")
def pages(shared_offeval):
    """At a threshold of 1, an answer passes only if it is the reference."""
    offeval, rows = shared_offeval, desk_rows()
    perfect = [row | {"response": row["reference"]} for row in rows]
    after = perfect[:1] + rows[1:] + [row | {"id": f"again-{n}"} for n, row in enumerate(perfect * 2)]
    after.append({"id": "no-reference", "reference": "", "response": "Yes."})
    before = rows[:1] + perfect[1:] + [perfect[0] | {"id": "gone", "question": "Why?"}]
    for label, cases in (("before", before), ("after", after)):
        offeval(
            "run", offeval.write("desk.jsonl", cases), *COSINE, "--threshold", "1", "--label", label, "-o", "run.html"
        )
    offeval("compare", "before", "after", "--output", "comparison.html")
    labelled = [
        row | {"id": f"{row['id']}-{right}", "label": right}
        for right in (True, False)
        for row in desk_rows(lambda _, right=right: not right)
    ]
    offeval(
        "calibrate",
        offeval.write("labelled.jsonl", labelled),
        *COSINE,
        "-o",
        "calibration.html",
        "-o",
        "calibration.json",
    )
    return offeval.folder


def test_the_figures_of_a_run(pages, visit):
    page = visit(pages / "run.html")
    for text in ("67.2%", "95% interval 54.7% to 77.7%", "41 passed", "19 failed", "1 could not be", "threshold 1"):
        expect(page.locator("#summary")).to_contain_text(text)
    bins = page.locator("#summary g title").all_text_contents()
    assert bins[-1].startswith("Score 0.95 to 1.00: 41 passed")
    assert sum(int(title.split()[-2]) for title in bins) == 19
    assert page.locator("#tags tbody tr").last.inner_text().split() == [
        "deposits",
        "73.3%",
        "48%",
        "to",
        "89.1%",
        "15",
        "4",
        "0",
    ]


def test_filters_and_search_combine(pages, visit):
    page = visit(pages / "run.html")
    choose(page, "error")
    assert ids(page) == ["no-reference"]
    choose(page, "fail")
    page.get_by_label("Tag", exact=True).select_option("hours")
    assert ids(page) == [f"hours-{n}" for n in range(1, 6)]
    page.get_by_role("searchbox").fill("CLOSED sundays")
    assert ids(page) == ["hours-2"]
    page.get_by_role("searchbox").fill("zebra")
    expect(page.get_by_text("No case to show.")).to_be_visible()
    page.get_by_role("button", name="Clear").click()
    expect(page.get_by_role("status")).to_have_text("1–50 of 61 cases")


def test_paging_and_sorting_reach_every_case(pages, visit):
    page = visit(pages / "run.html")
    page.get_by_role("button", name="Score ↕").click()
    scores = page.locator(".row .score").all_text_contents()
    assert scores == sorted(scores, key=float)
    seen = ids(page)
    page.get_by_role("button", name="Next").click()
    assert len({*seen, *ids(page)}) == 61
    assert ids(page)[-1] == "no-reference"
    expect(page.get_by_role("button", name="Next")).to_be_disabled()


def test_a_pattern_leads_to_its_cases(pages, visit):
    page = visit(pages / "run.html")
    page.locator("#topics").get_by_role("button", name="helmet").click()
    assert ids(page) == [f"helmets-{n}" for n in range(1, 6)]
    example = page.locator("#topics a", has_text="deposits-").first
    for _ in range(2):  # the second time, the address is already the link's
        choose(page, "pass")
        example.click()
        expect(page.locator(".row.open .id")).to_have_text(example.locator("b").inner_text())
    expect(visit(pages / "run.html", "#case=again-39").locator(".row.open .id")).to_have_text("again-39")


def test_a_case_opens_by_keyboard_with_its_differences_marked(pages, visit):
    page = visit(pages / "run.html")
    page.keyboard.type("/shop weekdays")
    for key in ("ArrowDown", "ArrowDown", "Enter"):
        page.keyboard.press(key)
    expect(page.locator(":focus")).to_have_attribute("aria-expanded", "true")
    reference, response = page.locator(".case .side").all()
    assert [side.locator("mark:not(.found)").all_text_contents() for side in (reference, response)] == [["6"], ["8"]]
    assert reference.bounding_box()["y"] == response.bounding_box()["y"]
    page.keyboard.press("Escape")
    expect(page.locator(".case")).to_have_count(0)


def test_every_vote_is_shown_and_markup_stays_text(tmp_path, visit):
    votes = (Vote(True, "They agree."), Vote(False, MARKUP), Vote(False, "Hidden\u202e \x1b \ud800"))
    judged = CheckResult("adherence", "fail", 1 / 3, MARKUP, MARKUP, 0.5, MARKUP, votes, {"kind": MARKUP})
    combined = CheckResult("combined", "fail", 1 / 3, "One must pass.", checks=(judged,))
    result = CaseResult(MARKUP, MARKUP, MARKUP, MARKUP + " too", (combined,), (MARKUP,), {MARKUP: [1]})
    page = visit(page_of([result], tmp_path))
    page.locator("#tags button").click()
    page.locator("#kinds button").click()
    page.locator(".row").click()
    assert page.locator("h1").text_content() == MARKUP
    assert page.locator(".side .text").all_text_contents() == [MARKUP, MARKUP + " too"]
    assert page.locator(".vote").all_text_contents() == ["yesThey agree.", f"no{MARKUP}", r"noHidden\u202e \x1b \ud800"]
    assert (page.locator("script").count(), page.locator("img").count()) == (2, 0)


def test_the_policy_stops_a_script_that_is_not_the_pages_own(pages, browser, tmp_path):
    changed = (pages / "run.html").read_text().replace("<main>", "<main><script>window.ran = 1</script>")
    (tmp_path / "changed.html").write_text(changed)
    with browser.new_page() as page:
        page.goto((tmp_path / "changed.html").as_uri())
        assert page.evaluate("window.ran") is None
        assert len(ids(page)) == 50


def test_a_redacted_run_leaks_nothing_into_its_page(offeval):
    rows = [row | {"response": "Write to ada@example.org."} for row in desk_rows()]
    offeval("run", offeval.write("desk.jsonl", rows), *COSINE, "--redact", "--output", "page.html")
    written = (offeval.folder / "page.html").read_text()
    assert 'id="topics"' in written
    assert "ada@" not in written + offeval.everything_written()
    assert not (offeval.folder / "cache").exists()


def test_a_large_run_counts_every_case_and_says_what_it_leaves_out(tmp_path, visit, monkeypatch):
    def result(number, status, response="Yes."):
        check = CheckResult("exact", status, float(status == "pass"), "", reference="Yes.")
        return CaseResult(f"case-{number}", "suite", None, response, (check,), (f"tag-{number % 250}",))

    monkeypatch.setattr(run_page, "MAX_LISTED", {"fail": 100, "error": 10, "pass": 40})
    results = [result(n, "pass") for n in range(998)] + [result(998, "fail", "word " * 6000), result(999, "fail", "")]
    page = visit(page_of(results, tmp_path))
    expect(page.locator("#summary")).to_contain_text("998 passed")
    expect(page.locator("#left-out")).to_contain_text("958 of 1,000 cases are left out")
    expect(page.locator("#left-out")).to_contain_text("fail, all 2; pass, 40 of 998.")
    expect(page.locator("#tags")).to_contain_text("The 50 tags that did best are left out")
    page.locator(".row").first.click()
    expect(page.locator(".case")).to_contain_text("[... 10,000 more characters ...]")
    # Long cases use up the room sooner.
    page = visit(page_of([result(n, "pass", "word " * 3000) for n in range(40)], tmp_path))
    expect(page.locator("#left-out")).to_contain_text("pass, 6 of 40.")


def test_a_run_with_no_results_yet(tmp_path, visit):
    expect(visit(page_of([], tmp_path)).get_by_role("status")).to_have_text("0 cases")


def test_a_comparison(pages, visit):
    page = visit(pages / "comparison.html")
    expect(page.locator(".verdict")).to_contain_text("Significant regression")
    expect(page.locator("#summary")).to_contain_text("−90.0 points, from 95% to 5%")
    for name, first in (
        ("1 fixed", "deposits-1"),
        ("41 new", "again-0"),
        ("1 removed", "gone"),
        ("19 regressed", "deposits-2"),
    ):
        page.get_by_role("button", name=name).click()
        assert ids(page)[0] == first
        page.locator(".row").first.click()
    assert page.locator(".case mark").all_text_contents() == ["5", "15"]
    assert page.locator(".check-head .badge").all_text_contents() == ["pass", "fail"]


def test_a_comparison_with_a_baseline_which_keeps_no_texts(pages, shared_offeval, visit):
    shared_offeval("baseline", "set", "before")
    shared_offeval("compare", "offeval-baselines/default.jsonl", "after", "--output", "baseline.html")
    page = visit(pages / "baseline.html")
    page.locator(".row").first.click()
    assert page.locator(".asides div", has_text="Before").locator("dd").inner_text() == "pass, score 1.00"
    assert page.locator(".case mark").all_text_contents() == ["5", "15"]
    choose(page, "removed")
    page.locator(".row").click()
    expect(page.locator(".case")).to_contain_text("A baseline keeps no texts.")


def test_a_comparison_lists_scores_that_fell_without_failing(offeval, visit):
    for name, score in (("a", 0.9), ("b", 0.8)):
        checks = [(CheckResult("similarity", "pass", score - n / 1000, "", threshold=0.5),) for n in range(9)]
        offeval.write(
            f"{name}.jsonl", [CaseResult(f"c{n}", "", None, "", each).to_dict() for n, each in enumerate(checks)]
        )
    offeval("compare", "a.jsonl", "b.jsonl", "--output", "page.html")
    page = visit(offeval.folder / "page.html")
    expect(page.locator(".verdict")).to_contain_text("the mean score fell")
    assert page.locator(".row .state").all_text_contents() == ["lower"] * 9


def test_a_calibration(pages, visit):
    page = visit(pages / "calibration.html")
    calibration = json.loads((pages / "calibration.json").read_text())
    (check,) = calibration["measures"]
    expect(page.locator(".verdict")).to_have_text(calibration["verdict"])
    expect(page.locator("#checks")).to_contain_text(percent(check["held_out"]["balanced_accuracy"]["value"]))
    assert len(page.locator("polyline").first.get_attribute("points").split()) == len(check["curve"])
    assert ids(page) == [case["id"] for case in check["disagreements"]]
    page.locator(".row").first.click()
    expect(page.locator(".case")).to_contain_text(check["disagreements"][0]["reference"])


@pytest.mark.parametrize("name", ["run", "comparison", "calibration"])
def test_the_address_holds_the_open_case_and_the_filters(pages, visit, name):
    page = visit(pages / f"{name}.html")
    page.get_by_role("searchbox").fill("e")
    page.locator(".states label").nth(1).click()
    found = ids(page)
    for line in (0, 1):
        page.locator(".row").nth(line).click()
    page.get_by_role("link", name="Cases", exact=True).click()
    assert page.url.endswith(f"&search=e&case={found[1]}")
    page.reload()
    assert (ids(page), page.get_by_role("searchbox").input_value()) == (found, "e")
    expect(page.locator(".row.open .id")).to_have_text(found[1])
    page.keyboard.press("Escape")
    assert "case=" not in page.url


def test_the_counts_of_a_filter_follow_the_others(pages, visit):
    page = visit(pages / "run.html")
    assert page.locator(".states .small").all_text_contents() == ["19", "1", "41"]
    page.get_by_label("Tag", exact=True).select_option("deposits")
    assert page.locator(".states .small").all_text_contents() == ["4", "0", "11"]


def test_combined_checks_are_counted_as_in_the_terminal(tmp_path, visit):
    exact = CheckResult("exact", "fail", 0.0, "No.")
    combined = CheckResult("combined", "pass", 1.0, "One passed.", checks=(exact, CheckResult("regex", "pass", 1, "")))
    page = visit(page_of([CaseResult("a", "s", None, "x", (exact, combined))], tmp_path))
    assert [row.split("\t")[:3] for row in page.locator("#checks tbody tr").all_inner_texts()] == [
        ["exact", "0", "1"],
        ["combined", "1", "0"],
        ["exact, inside combined", "0", "1"],
        ["regex, inside combined", "1", "0"],
    ]


CONTRAST = """(node) => {
  const light = (colour) => colour.match(/[\\d.]+/g).slice(0, 3).map((c) => ((c / 255 + 0.055) / 1.055) ** 2.4)
    .reduce((sum, c, n) => sum + c * [0.2126, 0.7152, 0.0722][n], 0.05);
  return light(getComputedStyle(node).color) / light(getComputedStyle(document.body).backgroundColor);
}"""


@pytest.mark.parametrize("name", ["run", "comparison", "calibration"])
def test_a_page_fits_a_phone_and_is_legible_in_light_and_dark(pages, visit, name):
    page = visit(pages / f"{name}.html")
    page.set_viewport_size({"width": 340, "height": 700})
    page.locator(".row").first.click()
    assert page.evaluate("document.documentElement.scrollWidth") == 340
    for selector in ("h1", "header .small", "nav a", ".row .badge"):
        page.emulate_media(color_scheme="light")
        assert page.locator(selector).first.evaluate(CONTRAST) < 1 / 4.5
        page.emulate_media(color_scheme="dark")
        assert page.locator(selector).first.evaluate(CONTRAST) > 4.5


def test_differences(pages, visit):
    page = visit(pages / "run.html")

    def marked(*texts):
        script = "(texts) => differences(...texts).map((some, n) => some.map((range) => texts[n].slice(...range)))"
        return page.evaluate(script, list(texts))

    assert marked("It is -5, or $1,000.50.", "it is 5 or €1,000.05") == [["-5", "$1,000.50"], ["5", "€1,000.05"]]
    reference = "Your deposit of $1,000 is refunded to the card within twenty-five days, less 5%."
    assert marked(reference, "We keep 8% [1], and pay the rest of the $1000.00 back in 25 days.") == [["5%"], ["8%"]]
    assert marked(reference, "We keep 5%, and pay the rest of the $1000 back in 25 days. Call 123.") == [[], []]
    assert marked("You are welcome to bring a dog.", "Sorry, we don't allow dogs inside.") == [[], ["don't"]]
    assert marked("Ann beat Bo", "Bo beat Ann") != [[], []]
    assert marked("押金是五十元", "押金是八十元") == [["五"], ["八"]]
    assert marked("OK then", "ok then") == [["OK"], ["ok"]]
    assert marked("word " * 6000 + "one", "word " * 6000 + "two") == [["one"], ["two"]]

    @settings(max_examples=40, suppress_health_check=list(HealthCheck))
    @given(*[st.text("ab 1.-'\n字😀")] * 2)
    def marking_loses_no_character(left, right):
        script = "([a, b]) => markWords(drawText({ text: a }), () => differences(a, b)[0]).textContent"
        assert page.evaluate(script, [left, right]) == left

    marking_loses_no_character()


def test_a_share_is_never_rounded_to_all_or_nothing():
    assert list(map(percent, (0, 0.00001, 2 / 3, 0.99999, 1))) == ["0%", "<0.1%", "66.7%", "99.9%", "100%"]
