"""Long work shows how far it is on a terminal, and nowhere else."""

import io
import sys
import threading

import nki
import nki.language as nl
import pytest
from support import assert_same, normal, stored
from xdsl.parser import Parser

from neuron_mlir import progress
from neuron_mlir.passes.bir.insert_semaphores import InsertSemaphoresPass
from neuron_mlir.tools import opt

X = normal((8, 16))


class Stream(io.StringIO):
    def __init__(self, *, is_terminal):
        super().__init__()
        self.isatty, self.changed = lambda: is_terminal, threading.Condition()

    def write(self, text):
        with self.changed:
            self.changed.notify_all()
            return super().write(text)

    def shows(self, text, seconds=30):
        with self.changed:
            return self.changed.wait_for(lambda: text in self.getvalue(), seconds)


@pytest.fixture(autouse=True)
def no_quiet_time(monkeypatch):
    monkeypatch.setattr(progress, "_QUIET_SECONDS", 0)
    monkeypatch.setattr(progress, "_TICK_SECONDS", 0.001)
    monkeypatch.setenv("TERM", "xterm")


def test_a_terminal_sees_each_stage_and_a_piped_stdout_stays_the_scripts(monkeypatch):
    terminal, pipe, run = (
        Stream(is_terminal=True),
        Stream(is_terminal=False),
        InsertSemaphoresPass.run,
    )
    monkeypatch.setattr("sys.stderr", terminal)
    monkeypatch.setattr("sys.stdout", pipe)

    def slow(*arguments):
        assert terminal.shows("compiling: insert-semaphores")
        print("mine")
        run(*arguments)

    def kernel(x):
        loaded = nl.load(x)
        assert terminal.shows("tracing: 1 instructions")
        return stored(loaded)

    monkeypatch.setattr(InsertSemaphoresPass, "run", slow)
    assert_same(nki.jit(kernel)(X), X)
    assert pipe.getvalue() == "mine\n"
    assert terminal.getvalue().endswith("\x1b[K")  # the line is erased


def test_what_the_script_writes_meanwhile_arrives_unchanged(monkeypatch):
    monkeypatch.setattr("sys.stderr", terminal := Stream(is_terminal=True))
    monkeypatch.setattr("sys.stdout", terminal)
    text = "[/rank 0]\t" + "long " * 40
    with progress.stage("working"):
        assert terminal.shows("working")
        assert "write" not in vars(terminal) and sys.stdout is terminal
        print(text, end="", flush=True)
    assert text in terminal.getvalue()
    assert "\r" not in terminal.getvalue()  # which would lose an unfinished line


def test_neuron_opt_shows_its_reading_and_its_passes(monkeypatch, tmp_path):
    monkeypatch.setattr("sys.stderr", terminal := Stream(is_terminal=True))
    parse, seen = Parser.parse_module, []

    def slow(*arguments):
        seen.append(terminal.shows("0% reading IR"))
        return parse(*arguments)

    monkeypatch.setattr(Parser, "parse_module", slow)
    monkeypatch.setattr(
        InsertSemaphoresPass, "apply", lambda *_: seen.append(terminal.shows("sem"))
    )
    (file := tmp_path / "empty.mlir").write_text("builtin.module {}")
    assert opt.main([str(file), "-p", "insert-semaphores", "-o", f"{file}.out"]) == 0
    assert seen == [True, True]


@pytest.mark.parametrize(("is_terminal", "quiet"), [(False, 0), (True, 60)])
def test_a_pipe_sees_nothing_nor_a_terminal_of_quick_work(is_terminal, quiet, monkeypatch):
    monkeypatch.setattr("sys.stderr", stream := Stream(is_terminal=is_terminal))
    monkeypatch.setattr(progress, "_QUIET_SECONDS", quiet)
    with progress.stage("working"):
        assert not stream.shows("working", 0.3)
    assert stream.getvalue() == ""
