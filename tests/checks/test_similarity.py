import pytest
from examples import REFERENCE, RIGHT, WRONG, case, long_text

LONG = long_text()
KEYS = "Locker keys are kept at the front desk. They must be back by closing time."


def similar(case_id, response, **fields):
    return case(case_id, response, "similarity", **fields)


@pytest.fixture(scope="module")
def run(shared_offeval):
    return shared_offeval.run_cases(
        [
            *(similar(name, text) for name, text in (RIGHT | WRONG).items()),
            similar("cosine-alone", WRONG["negated"], mode="embedding"),
            similar("abridged", KEYS, value=f"{KEYS} Chargers cost extra."),
            similar("elsewhere", "Penguins huddle together in winter."),
            similar("marked-up", "Members can borrow a laptop for **14 days** at `no` charge."),
            similar("terse", "Free, 14 days."),
            similar("identical", REFERENCE, threshold=1),
            similar("best-reference", RIGHT["reworded"], value=["The café sells soup.", "", REFERENCE]),
            similar("next-reference", WRONG["number"], value=[REFERENCE, "A laptop loan is free and lasts 40 days."]),
            similar("parking", "Parking is free on Sundays.", value="Parking is free on Sundays."),
            similar("mixed-up", "On Sundays there is free parking."),
            similar("empty-response", " \n"),
            similar("empty-reference", "Something.", value=" "),
            similar("long-right", f"{LONG} {RIGHT['reworded']}", value=f"{LONG} {REFERENCE}"),
            similar("long-negated", f"{LONG} {WRONG['negated']}", value=f"{LONG} {REFERENCE}"),
            similar("long-number", f"{LONG} {WRONG['number']}", value=f"{LONG} {REFERENCE}"),
            similar("long-tail", f"{REFERENCE} {LONG}", mode="embedding"),
            similar("chinese", "我们不提供笔记本电脑。", value="我们免费提供笔记本电脑。", mode="embedding"),
            similar("emoji-decides", "The nightly build status is ❌", value="The nightly build status is ✅"),
            similar("name-decides", "The head librarian is 李娜.", value="The head librarian is 王伟."),
            similar("harmless-emoji", f"{RIGHT['reworded']} 🎉"),
            similar("harmless-name", "The head librarian is Wang Wei (王伟).", value="The head librarian is Wang Wei."),
            similar("hosted-name", RIGHT["reworded"], embeddingModel="text-embedding-3-large"),
            similar("rated-right", RIGHT["reworded"], mode="llm", model="gpt-4o"),
            similar("rated-wrong", WRONG["negated"], mode="llm"),
        ]
    )


@pytest.mark.parametrize(
    "name",
    [
        *RIGHT,
        "cosine-alone",
        "identical",
        "best-reference",
        "next-reference",
        "long-right",
        "harmless-emoji",
        "harmless-name",
    ],
)
def test_passes(run, name):
    assert run.statuses[name] == "pass", run.by_id[name]["reason"]


@pytest.mark.parametrize("name", [*WRONG, "long-negated", "long-number"])
def test_a_contradiction_fails_and_scores_nothing(run, name):
    result = run.by_id[name]
    assert result["status"] == "fail"
    details = result["checks"][0]["details"]
    assert (result["score"], details["cosine"] > 0.75) == (0, True)
    assert details["kind"] in (("refusal",) if name == "unsure" else ("contradiction", "wrong value"))


def test_the_reason_quotes_what_differs(run):
    for name, response in (("number", WRONG["number"]), ("long-negated", WRONG["negated"])):
        assert f'the reference says "{REFERENCE}", the response says "{response}"' in run.by_id[name]["reason"]


def test_a_copy_that_leaves_a_claim_out_fails(run):
    check = run.by_id["abridged"]["checks"][0]
    assert (check["status"], check["details"]["kind"]) == ("fail", "missing fact")
    assert (check["score"], check["details"]["cosine"] > 0.75) == (0, True)
    assert "Chargers cost extra." in check["reason"]


def test_no_kind_is_guessed_for_a_low_cosine(run):
    for name in ("elsewhere", "terse"):
        assert (run.statuses[name], "kind" in run.by_id[name]["checks"][0]["details"]) == ("fail", False)


def test_markdown_does_not_move_the_cosine(run):
    assert run.by_id["marked-up"]["score"] == pytest.approx(1, abs=1e-5)


def test_text_past_the_window_counts(run):
    result = run.by_id["long-tail"]
    assert result["score"] < 0.3
    assert result["checks"][0]["details"]["parts"] > 8


def test_the_reference_that_counted_is_recorded(run):
    assert run.by_id["best-reference"]["checks"][0]["reference"] == REFERENCE


def test_an_answer_to_another_case_is_named(run):
    assert run.statuses["mixed-up"] == "fail"
    assert "closer to the reference of case parking" in run.by_id["mixed-up"]["reason"]
    assert "closer to" not in run.by_id["negated"]["reason"]


def test_an_empty_response_fails_and_an_empty_reference_is_an_error(run):
    assert (run.by_id["empty-response"]["status"], run.by_id["empty-response"]["score"]) == ("fail", 0)
    assert (run.by_id["empty-reference"]["status"], run.by_id["empty-reference"]["score"]) == ("error", None)
    assert run.code == 2


@pytest.mark.parametrize("name", ["chinese", "emoji-decides", "name-decides"])
def test_text_that_the_model_cannot_read_is_an_error_that_names_one_that_can(run, name):
    assert run.statuses[name] == "error"
    assert "paraphrase-multilingual-MiniLM-L12-v2" in run.by_id[name]["reason"]


def test_a_hosted_model_is_served_locally_and_the_run_says_so_once(run):
    assert run.by_id["hosted-name"]["checks"][0]["model"] == "all-MiniLM-L6-v2"
    assert run.err.count("text-embedding-3-large is a hosted model") == 1


def test_the_judge_rates_in_llm_mode(run):
    assert (run.statuses["rated-right"], run.statuses["rated-wrong"]) == ("pass", "fail")
    assert run.by_id["rated-right"]["checks"][0]["model"] == "flan-t5-base"


def test_a_second_run_loads_no_model_and_gives_the_same_results(run, shared_offeval):
    again = shared_offeval.run("suite.yaml", PYTHONPROFILEIMPORTTIME="1")
    assert again.results == run.results
    assert {model["device"] for model in shared_offeval.last_run()["models"]} == {"cache"}
    assert not any(runtime in again.err for runtime in ("onnxruntime", "llama_cpp", "torch"))


def test_the_default_mode_is_refused_without_the_verifier(offeval):
    cases = [similar("near", WRONG["negated"]), similar("far", "The café sells soup.")]
    run = offeval.with_only("all-MiniLM-L6-v2").run_cases(cases)
    assert (run.code, run.results) == (2, [])
    assert "offeval models pull deberta-v3-large`. Or use `mode: embedding`" in run.err


def test_with_no_embedder_auto_uses_the_judge_and_embedding_refuses(offeval):
    run = offeval.with_only("flan-t5-base").run_cases([similar("a", RIGHT["reworded"])])
    assert run.code == 0
    assert "mode llm was used" in run.results[0]["reason"]
    refused = offeval.run("suite.yaml", "--mode", "embedding")
    assert refused.code == 2
    assert "offeval models pull all-MiniLM-L6-v2" in refused.err


def test_a_device_that_is_absent_is_refused(offeval):
    from offeval.backends.devices import torch_gpu

    absent = "mps" if torch_gpu() == "cuda" else "cuda"
    for kind in ("similarity", "adherence"):
        run = offeval.run_cases([case("a", REFERENCE, kind)], "--device", absent)
        assert run.code == 2
        assert f"cannot run on {absent}" in run.err
