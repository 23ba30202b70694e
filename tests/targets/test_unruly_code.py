"""Whatever the user's function or command does costs its own case, and never the run."""

import os
import shlex
import signal
import subprocess
import sys

import pytest
from crashes import started, wait_for
from examples import asks

from offeval import evaluate
from offeval.targets import base
from offeval.targets.command import split_command

APP = """
import asyncio, concurrent.futures, os, threading, time
from pathlib import Path

class Abort(BaseException): pass

def answer(prompt):
    print("asked", prompt, flush=True)
    if prompt == "move": os.chdir("inner")
    if prompt == "move late": time.sleep(1); os.chdir("inner")
    if prompt == "abort": raise Abort("no " * 100_000)
    if prompt == "interrupt": raise KeyboardInterrupt
    if prompt == "pool":
        Path("stuck").touch()
        concurrent.futures.ThreadPoolExecutor().submit(threading.Event().wait).result()
    if prompt == "slow": time.sleep(0.8)
    return Path.cwd().name

async def answer_later(prompt):
    await asyncio.sleep(0.05)
    if prompt == "block": threading.Event().wait()
    if prompt == "abort": raise Abort
    await asyncio.sleep(0.05)
    return "fine"
"""
FUNCTION = ("--function", "app:answer")


@pytest.fixture
def app(offeval):
    offeval.write("app.py", APP)
    (offeval.folder / "inner").mkdir()
    return offeval


def cases(*prompts):
    return [asks(str(number), prompt) for number, prompt in enumerate(prompts)]


@pytest.mark.parametrize("at_import", [False, True])
def test_a_function_that_changes_folder_keeps_it_and_moves_no_file_of_the_run(app, at_import):
    app.write("app.py", APP + "os.chdir('inner')" * at_import)
    run = app.run_cases(cases("hi" if at_import else "move", *["hi"] * 5), *FUNCTION, "--output", "also.xml")
    assert [result["response"] for result in run.results] == ["inner"] * 6
    assert (app.last_run()["summary"]["total"], (app.folder / "also.xml").exists()) == (6, True)
    assert list((app.folder / "inner").iterdir()) == []


def test_a_call_that_has_timed_out_cannot_change_folder(app):
    run = app.run_cases([asks("late", "move late", timeout=500), *cases("slow", "hi")], *FUNCTION)
    assert [result["response"] for result in run.results] == [None, app.folder.name, app.folder.name]


@pytest.mark.parametrize("function", ["app:answer", "app:answer_later"])
def test_a_base_exception_is_one_short_error(app, function):
    run = app.run_cases(cases("abort", "hi"), "--function", function, "--concurrency", "2")
    assert list(run.statuses.values()) == ["error", "pass"]
    assert "Abort" in run.results[0]["reason"] and len(run.results[0]["reason"]) < 400


def test_an_interrupt_in_another_thread_stops_the_run(app):
    assert app.run_cases(cases("interrupt", "hi"), *FUNCTION, "--concurrency", "2").code == 130


def test_a_stuck_thread_pool_does_not_hold_up_the_exit(app):
    run = app.run_cases(cases("pool", "hi"), *FUNCTION, "--timeout", "1000")
    assert (run.code, list(run.statuses.values()), "1 passed" in run.out) == (2, ["error", "pass"], True)
    (app.folder / "stuck").unlink()
    with started(app, "suite.yaml", *FUNCTION) as process:
        wait_for(app.folder / "stuck", process)
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 130


@pytest.mark.parametrize("concurrency", ["1", "3"])
def test_a_call_that_blocks_the_event_loop_times_out_alone(app, concurrency):
    flags = ("--function", "app:answer_later", "--timeout", "1500", "--concurrency", concurrency)
    run = app.run_cases(cases("block", "a", "b", "c"), *flags)
    assert list(run.statuses.values()) == ["error", "pass", "pass", "pass"]


def test_a_long_wait_names_its_case(app, monkeypatch, caplog):
    monkeypatch.setattr(base, "_SECONDS_OF_SILENCE", 0.01)
    monkeypatch.setattr(sys, "path", sys.path.copy())
    caplog.set_level("INFO", "offeval")
    evaluate(app.write("suite.yaml", {"cases": cases("slow")}), function="app.py:answer")
    assert "suite.yaml:2: still waiting for app.py:answer" in caplog.text


def test_a_reader_that_has_gone_changes_nothing(app):
    app.write("suite.yaml", {"cases": cases("hi")})
    reader, writer = os.pipe()
    os.close(reader)
    command = [sys.executable, "-m", "offeval", "run", "suite.yaml", *FUNCTION, "--output", "out.xml"]
    done = subprocess.run(command, cwd=app.folder, stdout=writer, stderr=writer)
    os.close(writer)
    assert (done.returncode, (app.folder / "out.xml").exists()) == (0, True)


def test_a_command_that_never_stops_printing_is_stopped(offeval):
    endless = shlex.join([sys.executable, "-c", "while True: print('y' * 9999)"])
    (result,) = offeval.run_cases(cases("hi " * 100_000), "--command", endless).results
    assert (result["status"], "more than 20 MB" in result["reason"]) == ("error", True)


def test_a_command_on_windows_loses_its_quotes_and_keeps_its_backslashes():
    command = r'"C:\Program Files\app.exe" --in="D:\my data\a.txt" C:\b.py'
    assert split_command(command, windows=True) == [r"C:\Program Files\app.exe", r"--in=D:\my data\a.txt", r"C:\b.py"]
