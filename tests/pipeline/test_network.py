"""A run attempts no connection. strace sees native libraries too, which a patched `socket` would not."""

import shutil

import pytest
from examples import REFERENCE, RIGHT, WRONG, asks, case

pytestmark = pytest.mark.skipif(not shutil.which("strace"), reason="strace is not installed")


def traced(offeval, *arguments):
    """The run, and its calls that involve an internet address."""
    log = offeval.folder / "calls.log"
    strace = ("strace", "--follow-forks", "--seccomp-bpf", "--trace=connect,sendto,sendmsg,sendmmsg", "--output", log)
    run = offeval.run(*arguments, under=strace, OPENAI_API_KEY="sk-unused", OPENAI_BASE_URL="http://127.0.0.1:9/v1")
    return run, [line for line in log.read_text().splitlines() if "AF_INET" in line]


def test_no_model_runtime_attempts_a_connection(offeval, installed):
    cases = [
        case("onnx", WRONG["negated"], "similarity", embeddingModel="text-embedding-3-large"),
        case("torch", RIGHT["reworded"], "similarity", embeddingModel=str(installed("all-MiniLM-L6-v2").path)),
        case("judge", REFERENCE, model="gpt-4o", votes=1),
        asks("generated", "Say hello.", provider="gguf", model="smollm2-135m"),
    ]
    run, calls = traced(offeval, offeval.write("suite.yaml", {"maxTokens": 4, "cases": cases}))
    assert run.statuses == {"onnx": "fail", "torch": "pass", "judge": "pass", "generated": "pass"}
    assert calls == []


def test_a_scenario_and_a_key_are_not_enough(offeval):
    run, calls = traced(
        offeval, offeval.write("suite.yaml", {"provider": "openai", "model": "m", "cases": [asks("a", "Hi")]})
    )
    assert run.code == 2
    assert calls == []


def test_the_trace_does_see_a_connection(offeval, server):
    suite = offeval.write("suite.yaml", {"model": "m", "cases": [asks("a", "Hi")]})
    run, calls = traced(offeval, suite, "--base-url", server.url)
    assert run.code == 0
    assert calls
    assert all("127.0.0.1" in call for call in calls)
