"""The ways in which real servers differ, each played by the mock server."""

import re
import socket
import ssl
import subprocess
import threading
from contextlib import suppress
from pathlib import Path

import pytest
from examples import asks, long_text
from mock_server import MockServer, Reply, chat

from offeval.backends.endpoint import Endpoint, key_for
from offeval.backends.generation import ModelError
from offeval.core.cases import Message
from offeval.core.errors import RequestError, SetupError, TooLongError, UnreachableError
from offeval.core.settings import Connection
from offeval.inputs.settings.file import read_settings
from offeval.judges import chat as chat_prompts
from offeval.models.cache import Cache
from offeval.models.hosted import HostedEmbedder, HostedJudge

YES = "They agree.\nVerdict: yes"
HELLO = [Message("user", "Hello")]
INVOICES = "\n".join(f"INV-{70000 + n} | 2031-04-{n % 28 + 1:02} | {n * 37.31 + 1000:.2f}" for n in range(280))


def tokens(text):
    """As Qwen counts: a token for each digit."""
    return len(re.findall(r"[A-Za-z]+|\S|\s(?=\d)", text))


def ollama(context, kept, reply_tokens=20):
    """Drops the oldest turns, and then the start of the text, until the prompt fits."""

    def answer(request):
        turns = [tokens(message["content"]) for message in request.body["messages"]]
        while len(turns) > 2 and sum(turns) > context:
            del turns[1]
        request.was_cut = sum(turns) > context
        usage = {"prompt_tokens": kept if request.was_cut else sum(turns), "completion_tokens": reply_tokens}
        return Reply(chat(YES).body | {"usage": usage, "system_fingerprint": "fp_ollama"})

    return answer


def error(status, message):
    return Reply({"error": {"message": message}}, status)


def endpoint(url, **connection):
    return Endpoint(Connection(url, max_retries=0, **connection), None, offline=False)


@pytest.fixture
def hosted(offeval, server):
    def make(kind, **block):
        offeval.write("offeval.yaml", {"openai": {"baseUrl": server.url, **block}})
        return kind("served", read_settings(offeval.folder / "offeval.yaml"), Cache(None, print))

    return make


def job(text="Is it so?"):
    prompt = chat_prompts.Prompt(None, (Message("user", text),), (" yes", " no"), (1, 0))
    return chat_prompts.vote_job(prompt, (1,))


@pytest.mark.parametrize(("context", "kept"), [(4096, 4096), (4096, 2050), (2048, 2047)])
def test_a_table_is_judged_in_parts_that_the_server_reads_whole(offeval, server, context, kept):
    server.answer = ollama(context, kept)
    offeval.write("offeval.yaml", {"judge": "served", "openai": {"baseUrl": server.url, "judgeModel": "served"}})
    expected = {"type": "llm_grader", "rubric": "Lists invoices.", "votes": 1}
    run = offeval.with_only().run_cases([{"id": "a", "response": INVOICES, "expected": expected}])
    assert run.statuses == {"a": "pass"}
    read_whole = " ".join(request.prompt for request in server.requests if not request.was_cut)
    assert all(number in read_whole for number in re.findall(r"INV-\d+", INVOICES))


@pytest.mark.parametrize("kept", [1024, 1023, 514])
@pytest.mark.parametrize("turns", [[INVOICES], ["Be brief.", long_text(1000), "Noted.", "And so?"]])
def test_a_prompt_that_was_cut_gets_no_answer(server, kept, turns):
    server.answer = ollama(1024, kept)
    roles = ["system", "user", "assistant", "user"][-len(turns) :]
    with pytest.raises(TooLongError, match="OLLAMA_CONTEXT_LENGTH"):
        endpoint(server.url).chat("m", list(map(Message, roles, turns)))


def test_a_whole_prompt_of_a_round_length_is_answered(server):
    server.answer = ollama(4096, 4096)
    assert endpoint(server.url).chat("m", [Message("user", "oak " * 2048)])[0].text == YES


def test_the_judges_window_is_a_setting(hosted, server):
    server.answer = ollama(32768, 32768)
    (refused,) = hosted(HostedJudge).run([job(INVOICES)])
    assert (refused.too_long, "judgeWindow" in refused.reason, server.requests) == (True, True, [])
    assert hosted(HostedJudge, judgeWindow=32768).run([job(INVOICES)])[0][0].probabilities == (1, 0)


def test_a_vote_that_pushed_the_instructions_out_of_the_window_does_not_count(hosted, server):
    server.answer = ollama(4096, 4096, reply_tokens=1500)
    assert hosted(HostedJudge).run([job("oak " * 2900)])[0].too_long


@pytest.mark.parametrize("unfinished", [None, "Let me think"])
def test_a_reasoning_judge_is_given_the_tokens_that_it_needs(hosted, server, unfinished):
    server.answer = lambda request: (
        chat(YES) if request.body["max_tokens"] > 9000 else chat(unfinished, finish="length")
    )
    judge = hosted(HostedJudge)
    assert judge.run([job()])[0][0].probabilities == (1, 0)
    server.requests.clear()
    judge.run([job("And this?")])
    assert len(server.requests) == 1
    (failure,) = hosted(HostedJudge, judgeMaxTokens=2000).run([job()])
    assert ("judgeMaxTokens" in failure.reason, "--max-tokens" in failure.reason) == (True, False)


def test_a_refusal_is_quoted(hosted, server):
    server.answer = lambda request: Reply({"choices": [{"message": {"content": None, "refusal": "I cannot help."}}]})
    assert hosted(HostedJudge).run([job()])[0].reason.endswith("refused to answer: I cannot help.")


@pytest.mark.parametrize(
    "refusal",
    [
        Reply([{"error": {"message": 'Invalid JSON payload received. Unknown name "seed"'}}], 400),
        Reply({"object": "error", "message": {"detail": [{"type": "extra_forbidden", "loc": ["body", "seed"]}]}}, 422),
    ],
)
def test_a_judge_whose_server_knows_no_seed_is_asked_without(hosted, server, refusal):
    server.answer = lambda request: refusal if "seed" in request.body else chat(YES)
    judge = hosted(HostedJudge)
    assert [judge.run([job(text)])[0][0].probabilities for text in "ab"] == [(1, 0)] * 2
    assert len(server.requests) == 3


def test_a_model_with_a_fixed_temperature_is_asked_without_and_the_run_says_so(offeval, server):
    refusal = error(400, "Unsupported value: 'temperature' does not support 0 with this model.")
    server.answer = lambda request: refusal if "temperature" in request.body else chat("fine")
    run = offeval.run_cases([asks("a", "Hi", "fine")], "--base-url", server.url, model="gpt-5", temperature=0)
    assert (run.code, "`temperature`" in run.err) == (0, True)


def test_a_temperature_that_is_out_of_range_stays_an_error(server):
    server.answer = lambda request: (
        error(400, "temperature: at most 1.5") if "temperature" in request.body else chat("")
    )
    with pytest.raises(RequestError, match="at most"):
        endpoint(server.url).chat("m", HELLO, temperature=1.9)


def test_one_text_costs_a_hosted_embedder_no_others(hosted, server):
    embedded = []

    def answer(request):
        texts = request.body["input"]
        if any(len(text) > 300 for text in texts):
            return error(500, "input is too large to process. increase the physical batch size")
        if "bad" in texts:
            return error(400, "invalid input")
        embedded.extend(texts)
        return Reply({"data": [{"index": n, "embedding": [1, 2]} for n in range(len(texts))]})

    server.answer = answer
    answers = hosted(HostedEmbedder)._compute(["one", long_text(100), "bad", "two"])
    assert [isinstance(each, ModelError) for each in answers] == [False, False, True, False]
    assert " ".join(embedded) == f"one {long_text(100)} two"


@pytest.mark.parametrize("host", ["r.openai.azure.com", "r.cognitiveservices.azure.com", "r.services.ai.azure.com"])
def test_azures_key_is_for_each_of_its_hosts_and_no_other(monkeypatch, host):
    monkeypatch.setenv("AZURE_OPENAI_API_KEY", "k")
    assert [key_for(Connection(f"https://{name}")) for name in (host, f"{host}.invalid")] == ["k", None]


@pytest.mark.parametrize(
    ("ending", "path"),
    [
        ("/openai/v1/", "/openai/v1/chat/completions"),
        ("/openai", "/openai/deployments/o1/chat/completions?api-version=2025-04-01-preview"),
    ],
)
def test_azures_routes(offeval, server, ending, path):
    flags = ("--provider", "azure-openai", "--base-url", server.root + ending, "--model", "o1")
    assert offeval.run_cases([asks("a", "Hi")], *flags).code == 0
    assert (server.requests[0].path, server.requests[0].body["model"]) == (path, "o1")


def test_a_companys_certificate_is_trusted_once_it_is_named(monkeypatch):
    make = "openssl req -x509 -newkey rsa:2048 -nodes -keyout key.pem -out own.pem -subj /CN=own -addext"
    subprocess.run([*make.split(), "subjectAltName=IP:127.0.0.1"], check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain("own.pem", "key.pem")
    with MockServer(context) as server:
        with pytest.raises(UnreachableError, match="REQUESTS_CA_BUNDLE"):
            endpoint(server.url).chat("m", HELLO)
        monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(Path("own.pem").absolute()))
        assert endpoint(server.url).chat("m", HELLO)[0].text == "fine"
        monkeypatch.setenv("REQUESTS_CA_BUNDLE", "missing.pem")
        with pytest.raises(SetupError, match=r"missing\.pem.*REQUESTS_CA_BUNDLE"):
            endpoint(server.url)


def test_a_proxy_in_the_settings_is_used_and_its_login_is_not_saved(offeval, server):
    with MockServer() as proxy:
        block = {"baseUrl": server.url, "proxy": proxy.root, "proxyLoginEnv": "LOGIN"}
        offeval.write("offeval.yaml", {"providers": {"openai": block}})
        offeval.env["LOGIN"] = "kim:hunter2"
        assert offeval.run_cases([asks("a", "Hi")], provider="openai", model="m").code == 0
    assert (proxy.requests[0].path, server.requests) == (f"{server.url}/chat/completions", [])
    assert proxy.requests[0].headers["proxy-authorization"] == "Basic a2ltOmh1bnRlcjI="
    assert "hunter2" not in offeval.everything_written()


def test_offline_forbids_a_proxy_on_another_machine(server):
    with pytest.raises(SetupError, match="--offline forbids"):
        Endpoint(Connection(server.url, proxy="http://proxy.invalid"), None, offline=True)


def test_a_huge_error_is_quoted_briefly(server):
    server.answer = lambda request: error(400, "It broke. " * 500_000)
    with pytest.raises(RequestError, match="It broke") as raised:
        endpoint(server.url).chat("m", HELLO)
    assert len(str(raised.value)) < 400


def test_headers_that_trickle_do_not_outlast_the_time_limit():
    done = threading.Event()

    def trickle(listener):
        with listener.accept()[0] as client, suppress(OSError):
            client.sendall(b"HTTP/1.1 200 OK\r\nX-Slow: ")
            while not done.wait(0.05):
                client.sendall(b"a")

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=trickle, args=[listener], daemon=True).start()
        with pytest.raises(RequestError, match="timed out"):
            endpoint(f"http://127.0.0.1:{listener.getsockname()[1]}").chat("m", HELLO, timeout=0.5)
        done.set()
