from itertools import chain, repeat

import pytest
from hypothesis import given
from hypothesis import strategies as st

from offeval import evaluate
from offeval.checks.adherence import Adherence
from offeval.checks.rules.strings import Exact
from offeval.checks.similarity import Similarity
from offeval.core.cases import Case
from offeval.core.results import ModelUse
from offeval.core.settings import Settings
from offeval.pipeline import pacing
from offeval.pipeline.pacing import BATCH_SECONDS, Forecast, Pacer, long_run_notice

JUDGED, COSINE, RULE = (
    Case("a", "s", "s:1", (expectation,), response="text")
    for expectation in (Adherence(references=("a",)), Similarity(references=("a",), mode="embedding"), Exact(value="a"))
)


def simulated(cases, seconds_for, pacer=None):
    """Each batch's size and time. A case that takes no time came from the cache."""
    pacer, done = pacer or Pacer(), []
    for batch in pacer.batches(cases, 0):
        times = [seconds_for(position, case) for position, case in enumerate(batch.cases, batch.start)]
        pacer.learn(batch, sum(times), cached=0 in times)
        done.append((len(batch.cases), sum(times)))
    return done


@pytest.mark.parametrize(
    ("case", "seconds"), [(JUDGED, 6), (JUDGED, 1), (JUDGED, 0.1), (COSINE, 0.05), (COSINE, 0.002)]
)
def test_batches_settle_at_a_few_seconds(case, seconds):
    for _, taken in simulated(repeat(case, int(60 / seconds)), lambda *_: seconds)[3:-1]:
        assert BATCH_SECONDS - seconds <= taken <= BATCH_SECONDS + seconds + 1e-6


def test_neither_cached_nor_cheap_cases_lead_to_a_long_batch():
    cases = chain(repeat(RULE, 20_000), repeat(JUDGED, 1000))
    done = simulated(cases, lambda position, case: 1e-5 if case is RULE else 0 if position < 20_900 else 2)
    assert max(seconds for _, seconds in done) <= 6


def test_a_slow_server_is_still_kept_busy():
    pacer = Pacer()
    pacer.fewest = {"judge": 16}
    assert {size for size, _ in simulated(repeat(JUDGED, 160), lambda *_: 5, pacer)} == {16}


@given(st.lists(st.tuples(st.sampled_from([JUDGED, COSINE, RULE]), st.floats(0, 100))), st.integers(0, 9))
def test_every_case_is_in_one_batch_in_order(timed, start):
    pacer, seen = Pacer(), []
    for batch in pacer.batches((case for case, _ in timed), start):
        assert batch.start == start + len(seen)
        pacer.learn(batch, timed[len(seen)][1], cached=False)
        seen += batch.cases
    assert seen == [case for case, _ in timed]


def test_hours_are_forecast_once_from_the_pace_after_loading():
    long, short = Forecast(7216), Forecast(1000)
    moments = [(500, 2), (505, 7), (514, 16), (530, 32)]
    assert [long.hours_left(*moment) for moment in moments] == [None, None, 2, None]
    assert not any(short.hours_left(*moment) for moment in moments)


def test_the_notice_names_only_what_would_help():
    notice = long_run_notice(2.5, [ModelUse("j", "judge", "00", "cpu")], Settings())
    assert all(words in notice for words in ("2.5 hours", "--fast", "GPU build", "judge server"))
    notice = long_run_notice(30, [ModelUse("j", "judge", "00", "cuda")], Settings(fast=True))
    assert not any(words in notice for words in ("--fast", "GPU build", "judge server"))


def test_a_long_run_says_so(in_process, monkeypatch, caplog):
    monkeypatch.setattr(pacing, "_SECONDS_BEFORE_FORECAST", 1e-9)
    monkeypatch.setattr(pacing, "_LONG_RUN_SECONDS", 1e-9)
    evaluate([{"reference": "a", "response": "a"}] * 9000, metrics="similarity", mode="embedding")
    assert caplog.text.count("At this pace") == 1
