import socket
import subprocess
import sys
import threading
import time

import pytest
import urllib3
from examples import REFERENCE, asks, case
from mock_server import MockServer, Reply, chat

from offeval.core.cases import Target
from offeval.core.errors import SetupError
from offeval.core.settings import Connection, HostedModels, Settings
from offeval.targets.server import ServerProvider

APPLICATION = """
import asyncio, time
calls = []
def shout(prompt):
    calls.append(prompt)
    if prompt == "crash" or (prompt == "flaky" and calls.count(prompt) == 1): raise ValueError("broken")
    if prompt == "slow": time.sleep(30)
    return None if prompt == "nothing" else prompt.upper()
async def roles(messages):
    await asyncio.sleep(30 if messages[-1]["content"] == "slow" else 0)
    return " ".join(message["role"] for message in messages)
"""


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def test_a_gguf_model_answers_and_its_output_can_be_scored_again(offeval):
    cases = [asks("paris", "What is the capital of France?", "Paris"), asks("long", "word " * 9000)]
    run = offeval.run_cases(
        cases, "--provider", "gguf", "--model", "smollm2-135m", provider="openai", model="m", maxTokens=12
    )
    assert run.statuses == {"paris": "pass", "long": "error"}
    assert run.by_id["paris"]["origin"]["model"] == "smollm2-135m"
    (offeval.folder / "out.jsonl").rename(offeval.folder / "first.jsonl")
    again = offeval.with_only().run("suite.yaml", "--responses", "first.jsonl")
    assert again.statuses == run.statuses
    assert again.by_id["paris"]["response"] == run.by_id["paris"]["response"]


def test_the_model_under_test_is_never_the_default_judge(offeval):
    run = offeval.run_cases([case("a", None, prompt="Hi")], "--provider", "gguf", "--model", "flan-t5-base")
    assert run.code == 2
    assert "never its own judge" in run.err


def test_a_function(offeval):
    offeval.write("app.py", APPLICATION)
    cases = [asks("ok", "hi", "HI"), asks("crash", "crash"), asks("nothing", "nothing")]
    run = offeval.run_cases(
        [*cases, asks("slow", "slow", timeout=200), asks("flaky", "flaky", retries=1)], "--function", "app:shout"
    )
    assert list(run.statuses.values()) == ["pass", "error", "error", "error", "pass"]
    assert "ValueError: broken" in run.by_id["crash"]["reason"]
    assert "timed out" in run.by_id["slow"]["reason"]


def test_an_async_function_that_takes_messages(offeval):
    offeval.write("lib/app.py", APPLICATION)
    offeval.write("offeval.yaml", {"function": "lib/app.py:roles", "timeout": 500})
    run = offeval.run_cases([asks("ok", "hi", "system user"), asks("slow", "slow")], setup={"systemPrompt": "Be kind."})
    assert run.statuses == {"ok": "pass", "slow": "error"}


def test_a_command_gets_the_prompt_as_text(offeval):
    offeval.write(
        "app.py", "import sys, time\nt = input()\ntime.sleep(30 * (t == 'slow'))\nprint(t)\nsys.exit(t == 'bad')"
    )
    cases = [asks("ok", "$(touch hacked); `x`"), asks("bad", "bad"), asks("slow", "slow", timeout=500)]
    run = offeval.run_cases(cases, "--command", f"{sys.executable} app.py")
    assert list(run.statuses.values()) == ["pass", "error", "error"]
    assert run.results[0]["response"] == "$(touch hacked); `x`"
    assert not (offeval.folder / "hacked").exists()


def test_a_scenario_cannot_name_code(offeval):
    offeval.write("app.py", "open('ran', 'w')")
    head = {"provider": "python", "model": "app:f", "function": "app:f", "providerConfig": {"function": "app:f"}}
    assert offeval.run_cases([asks("a", "hi")], **head).code == 2
    assert not (offeval.folder / "ran").exists()


def test_a_request_has_the_scenarios_settings_and_the_flags_model(offeval, server):
    head = {"model": "theirs", "temperature": 0.2, "maxTokens": 9, "seed": 4, "setup": {"systemPrompt": "Be kind."}}
    server.answer = lambda request: chat("fine", finish="length")
    run = offeval.run_cases(
        [asks("a", "Hi", "fine")], "--model", "mine", providerConfig={"baseUrl": server.url}, **head
    )
    assert run.results[0]["origin"] == {"provider": "openai", "model": "mine", "complete": False}
    messages = [{"role": "system", "content": "Be kind."}, {"role": "user", "content": "Hi"}]
    assert server.requests[0].body == {
        "model": "mine",
        "messages": messages,
        "temperature": 0.2,
        "max_tokens": 9,
        "seed": 4,
    }


def test_one_failing_request_costs_one_case(offeval, server):
    def answer(request):
        is_first = sum(each.prompt == request.prompt for each in server.requests) == 1
        return {
            "401": Reply({"error": {"message": "Bad key sk-very-secret"}}, 401),
            "429": Reply(status=429, headers={"Retry-After": "1.5"}) if is_first else chat("fine"),
            "500": Reply({"error": {"message": "Crashed on sk-very-secret"}}, 500),
            "slow": Reply(delay=3),
            "null": chat(None),
            "none": chat(),
            "html": Reply(b"<html>"),
            "moved": Reply(status=307, headers={"Location": f"{server.root}/elsewhere"}),
            "unfinished": chat("", finish="length"),
            "blank": chat(""),
        }.get(request.prompt, chat("fine"))

    server.answer = answer
    offeval.env["MY_KEY"] = "sk-very-secret"
    names = ["401", "500", "slow", "null", "none", "html", "moved", "unfinished", "blank", "429", "ok"]
    cases = [asks(name, name, "fine", timeout=500) for name in names]
    run = offeval.run_cases(cases, "--base-url", server.url, "--api-key-env", "MY_KEY", "--model", "m")
    assert list(run.statuses.values()) == ["error"] * 8 + ["fail", "pass", "pass"]
    times = {name: [request.time for request in server.requests if request.prompt == name] for name in names}
    assert [len(times[name]) for name in ("401", "500", "slow", "moved", "429")] == [1, 3, 1, 1, 2]
    assert times["429"][1] - times["429"][0] >= 2
    assert server.requests[0].headers["authorization"] == "Bearer sk-very-secret"
    assert "sk-very-secret" not in offeval.everything_written() + run.out + run.err


def test_requests_overlap(offeval, server):
    meeting = threading.Barrier(3, timeout=20)
    server.answer = lambda request: chat(f"{meeting.wait() * 0}{request.prompt}")
    cases = [asks(str(n), f"p{n}", f"p{n}") for n in range(6)]
    assert offeval.run_cases(cases, "--base-url", server.url, "--concurrency", "3", model="m").code == 0


def test_a_server_that_is_not_there_ends_the_run(offeval):
    run = offeval.run_cases([asks("a", "Hi")], "--base-url", f"http://127.0.0.1:{free_port()}/v1", model="m")
    assert run.code == 2
    assert "cannot be reached" in run.err
    assert "--responses" in run.err


def test_a_key_goes_only_to_its_own_server_and_no_proxy_is_used(offeval, server):
    with MockServer() as other:
        offeval.write("offeval.yaml", {"providers": {"openai": {"baseUrl": other.url, "apiKeyEnv": "MY_KEY"}}})
        offeval.env |= {
            "MY_KEY": "one",
            "OPENAI_API_KEY": "two",
            "OPENAI_BASE_URL": other.url,
            "http_proxy": other.root,
        }
        assert offeval.run_cases([asks("a", "Hi")], model="m", providerConfig={"baseUrl": server.url}).code == 0
        assert other.requests == []
    assert "authorization" not in server.requests[0].headers


def test_azure_has_its_own_routes(offeval, server):
    connection = {"baseUrl": server.root, "deploymentName": "prod", "apiVersion": "2024-02-01", "apiKey": "k"}
    assert offeval.run_cases([asks("a", "Hi")], provider="azure-openai", providerConfig=connection).code == 0
    assert server.requests[0].path == "/openai/deployments/prod/chat/completions?api-version=2024-02-01"
    assert server.requests[0].headers["api-key"] == "k"


@pytest.mark.parametrize(
    ("connection", "settings", "message"),
    [
        ({"base_url": "https://models.invalid/v1"}, Settings(), "only offeval.yaml or a flag"),
        ({"base_url": "http://localhost.invalid/v1"}, Settings(), "only offeval.yaml or a flag"),
        ({"base_url": "http://localhost@models.invalid/v1"}, Settings(), "should look like"),
        ({"base_url": "${UNSET}"}, Settings(), "not set"),
        ({}, Settings(base_url="https://models.invalid/v1", offline=True), "--offline forbids"),
        ({}, Settings(openai=HostedModels(Connection("http://localhost:1/v1"))), "not configured"),
    ],
)
def test_a_server_that_is_not_permitted_is_refused_before_any_request(connection, settings, message):
    with pytest.raises(SetupError, match=message):
        ServerProvider("openai", "m", Target(connection=connection), settings, print)


def test_a_real_llama_cpp_server_answers_and_judges(offeval, installed):
    port = free_port()
    url = f"http://127.0.0.1:{port}/v1"
    model = ["--model", installed("smollm2-135m").path, "--n_ctx", "300", "--n_threads", "2", "--n_threads_batch", "2"]
    command = [sys.executable, "-m", "llama_cpp.server", "--host", "127.0.0.1", "--port", str(port), *model]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            for _ in range(120):
                try:
                    urllib3.request("GET", f"{url}/models", retries=False)
                    break
                except urllib3.exceptions.HTTPError:
                    time.sleep(0.5)
            cases = [asks("paris", "What is the capital of France?", "Paris"), asks("sum", "Say hello.")]
            run = offeval.run_cases(cases, "--base-url", url, "--model", "smol", temperature=0, maxTokens=12)
            assert run.statuses == {"paris": "pass", "sum": "pass"}

            # Whether so small a model ends on a verdict varies with the processor. If not, no vote is invented.
            offeval.write("offeval.yaml", {"judge": "smol", "openai": {"baseUrl": url, "judgeModel": "smol"}})
            (judged,) = offeval.run_cases([case("a", REFERENCE, votes=1)]).results
            check = judged["checks"][0]
            assert check["model"] == "smol"
            verdicts = [vote["verdict"] for vote in check["votes"]]
            assert verdicts == {"pass": [True], "fail": [False], "error": []}[check["status"]]
            assert ("votes ended in a verdict" in check["reason"]) == (check["status"] == "error")
        finally:
            process.kill()
