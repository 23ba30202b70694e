"""`offeval doctor`. Its findings on GPUs are tested with the rest of the GPU's code."""

import shutil

import pytest

from offeval.doctor import examinations


def problems(report):
    assert report.code == (2 if "PROBLEM" in report.out else 0)
    return [line for line in report.out.splitlines() if "PROBLEM" in line]


def test_a_sound_installation_has_no_problem_and_nothing_is_written(offeval):
    report = offeval("doctor", OPENAI_API_KEY="sk-unused")
    assert problems(report) == []
    assert "embedder: all-MiniLM-L6-v2" in report.out
    assert "A run contacts no other machine" in report.out
    assert list(offeval.folder.iterdir()) == []


def test_each_problem_comes_with_its_fix(offeval):
    offeval.with_only("smollm2-135m").write("models/mine/manifest.json", "{")
    offeval.write("offeval.yaml", {"judge": "smollm2-135m", "embedder": "all-mpnet-base-v2"})
    offeval.write("cache", "a file")
    found = "\n".join(problems(offeval("doctor")))
    for fix in ("pull all-mpnet-base-v2", "Set `judge`", "--name mine --force", "set OFFEVAL_CACHE"):
        assert fix in found


def test_bad_settings_do_not_hide_the_rest_or_promise_silence(offeval):
    report = offeval.with_only()("doctor", "--config", offeval.write("ci.yaml", {"ofline": True}))
    found = problems(report)
    assert "ci.yaml" in found[0]
    assert len(found) == 4
    assert all("offeval models import" in line for line in found[1:])
    assert "contacts no other machine" not in report.out


def test_servers_are_named_and_not_contacted(offeval, server):
    settings = {
        "openai": {"baseUrl": server.url, "judgeModel": "big"},
        "judge": "big",
        "providers": {"openai": {"baseUrl": "http://gpu-box.invalid/v1", "apiKeyEnv": "UNSET_BOX_KEY"}},
        "command": "touch ran",
    }
    offeval.write("offeval.yaml", settings)
    report = offeval("doctor")
    (problem,) = problems(report)
    assert "UNSET_BOX_KEY" in problem
    assert "send prompts to gpu-box.invalid, unencrypted" in report.out
    assert "Your own code (`command`)" in report.out
    assert "contacts no other machine" not in report.out

    offeval.write("offeval.yaml", settings | {"offline": True})
    report = offeval("doctor")
    assert problems(report) == []
    assert "gpu-box.invalid, which `offline` forbids" in report.out
    assert server.requests == []
    assert not (offeval.folder / "ran").exists()


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ("import os, signal; os.kill(os.getpid(), signal.SIGILL)", "compiled for another processor"),
        ("raise OSError('libgomp.so.1: cannot open shared object file')", "libgomp.so.1"),
    ],
)
def test_a_llama_build_that_does_not_run_here_is_found(offeval, fault, cause):
    offeval.write("site/llama_cpp.py", fault)
    (problem,) = problems(offeval("doctor", PYTHONPATH=str(offeval.folder / "site")))
    assert cause in problem
    assert "--no-cache-dir" in problem


def test_a_full_disk_is_a_problem_where_runs_write(in_process, tmp_path, monkeypatch):
    usage = shutil.disk_usage(tmp_path)._replace(free=1_000_000)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    assert [finding.level for finding in examinations.examine_disk()] == ["note", "problem", "problem"]
