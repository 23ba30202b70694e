import os
import re
import secrets
import shutil
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from crashes import SIMILARITY, assert_same, read_lines, started, wait_for

from offeval.cli.run import with_ray_address
from offeval.core.errors import SetupError
from offeval.core.results import ModelUse
from offeval.corrections.store import Corrections
from offeval.inputs.loading import from_rows, load
from offeval.pipeline.ray.streaming import _plan
from offeval.pipeline.ray.worker import Assignment, Worker

TOPICS = ["Helmets are included.", "The shop opens at nine.", "Parking is free on Sundays."]
ROWS = [{"id": f"r{n}", "question": str(n), "reference": TOPICS[n % 3]} for n in range(200)]
# Midway, the second node's worker stops until it is killed, and the first one waits for that to happen.
APP = f"""
import os, time

def answer(prompt):
    n = int(prompt)
    while n >= 8 and not os.path.exists("held"):
        if os.environ.get("SECOND_NODE"):
            open("held", "w").close()
            time.sleep(3600)
        time.sleep(0.05)
    return {TOPICS}[(n + (n % 7 == 0)) % 3]
"""


@pytest.fixture
def cluster():
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:  # Ray's sockets need a short path
        env = {"RAY_TMPDIR": folder, "RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": secrets.token_hex(32)}
        command, pipe = [sys.executable, Path(__file__).parents[1] / "support" / "two_nodes.py"], subprocess.PIPE
        with subprocess.Popen(command, env=os.environ | env, stdin=pipe, stdout=pipe, text=True) as nodes:
            yield nodes, nodes.stdout.readline().strip(), env


def test_two_nodes_give_one_process_s_results_although_one_is_killed(offeval, cluster):
    nodes, address, env = cluster
    assert address.startswith("127.0.0.1:")
    offeval.write("app.py", APP)
    arguments = (offeval.write("rows.jsonl", ROWS), *SIMILARITY, "--function", "app:answer", "--no-cache")
    with started(offeval, "--ray", address, *arguments, "--output", "ray.jsonl", **env) as run:
        wait_for(offeval.folder / "held", run)
        print("kill", file=nodes.stdin, flush=True)
        _, err = run.communicate(timeout=300)
    assert run.returncode == 1, err
    assert "2 Ray workers" in err
    assert "worker was lost" in err
    assert "Traceback" not in err
    assert [(model["role"], model["device"]) for model in offeval.last_run()["models"]] == [("embedder", "cpu")]
    results = read_lines(offeval.folder / "ray.jsonl")
    assert results[7]["checks"][0]["details"]["kind"] == "another case's answer"
    assert_same(results, offeval.run(*arguments).results)


@pytest.mark.skipif(not shutil.which("strace"), reason="strace is not installed")
def test_a_local_cluster_resumes_a_run_and_keeps_to_loopback(offeval):
    cases = [{"id": f"c{n}", "response": str(n), "expected": {"type": "contains", "values": ["1"]}} for n in range(30)]
    whole = offeval.run_cases(cases)
    (folder,) = offeval.folder.glob(".offeval/runs/*/")
    (folder / "results.jsonl").write_bytes((folder / "results.jsonl").read_bytes()[:3000])
    (folder / "run.json").write_text((folder / "run.json").read_text().replace('"finished"', '"unfinished"'))

    log = offeval.folder / "calls.log"
    strace = ("strace", "--follow-forks", "--seccomp-bpf", "--trace=bind,connect,sendto,sendmmsg", "--output", log)
    run = offeval.run("--resume", "--ray", "suite.yaml", under=strace, RAY_ADDRESS="127.0.0.1:1")
    assert run.results == whole.results
    assert [line.split()[0] for line in run.err.splitlines() if not line.startswith("Scored")] == [
        "Resuming",
        "Scoring",
        "Saved",
    ]
    addresses = set(re.findall(r'(?:inet_addr\(|AF_INET6, )"([^"]+)"', log.read_text()))
    assert addresses
    assert addresses <= {"127.0.0.1", "::1", "::ffff:127.0.0.1"}


@pytest.mark.parametrize(
    ("given", "meant"),
    [
        ("--ray", "--ray=local"),
        ("a.csv --ray", "a.csv --ray=local"),
        ("--ray a.csv", "--ray=local a.csv"),
        ("--ray suites", "--ray=local suites"),
        ("--ray 2024", "--ray=local 2024"),
        ("--ray -", "--ray=local -"),
        ("--ray --resume a.csv", "--ray=local --resume a.csv"),
        ("--ray head:6379 a.csv", None),
        ("a.csv --ray [::1]:6379", None),
        ("--ray auto a.csv", None),
        ("--ray=auto a.csv", None),
        ("-- --ray", None),
    ],
)
def test_the_address_may_be_left_out(given, meant, in_process):
    Path("2024").mkdir()
    assert with_ray_address(given.split()) == (meant or given).split()


def test_an_address_that_cannot_be_used_is_refused_before_anything_is_saved(offeval):
    rows = offeval.write("rows.jsonl", [{"reference": "a", "response": "a"}])
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        for flags, message in [
            ((f"127.0.0.1:{closed.getsockname()[1]}",), "No Ray cluster answers"),
            (("ray://127.0.0.1:10001",), "HOST:PORT"),
            (("auto", "--offline"), "--offline forbids"),
        ]:
            run = offeval.run(rows, "--ray", *flags)
            assert (run.code, message in run.err) == (2, True), run.err
    assert not (offeval.folder / ".offeval").exists()


def assignment(models, **options):
    rows = [{"reference": "a", "response": "a"}] * 100
    return Assignment.of(*load(from_rows(rows), {"metrics": "similarity", **options}, print), models, Corrections())


def test_there_is_a_worker_for_each_gpu_or_group_of_cores(in_process):
    models = [ModelUse("m", "embedder", "00", "cache")]
    nodes = [
        {"Alive": alive, "Resources": resources}
        for alive, resources in [(True, {"CPU": 16, "GPU": 2}), (True, {"CPU": 6}), (True, {}), (False, {"GPU": 8})]
    ]
    assert _plan(nodes, assignment(models)) == (2, {"num_gpus": 1, "num_cpus": 8})
    assert _plan(nodes, assignment(models, device="cpu")) == (5, {"num_cpus": 4})


def test_a_worker_with_other_models_scores_nothing(in_process, monkeypatch):
    other = assignment([ModelUse("all-MiniLM-L6-v2", "embedder", "00", "cache")], mode="embedding")
    monkeypatch.setenv("OFFEVAL_MODELS", other.folders["OFFEVAL_MODELS"])
    with pytest.raises(SetupError, match=r"models differ.*all-MiniLM-L6-v2"):
        Worker(other)._set_up()
