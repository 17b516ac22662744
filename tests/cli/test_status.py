"""Nothing but a finding ends with status 1. Each case is a real process."""

import os
import signal
import subprocess
import sys

import pytest

# `protovox inspect`, with a statement in place of its work.
PROGRAM = """
import sys, protovox
from protovox.cli.app import program
protovox.inspect = lambda statement, **_: exec(statement)
program()
"""
PIPES = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}


def inspect(statement):
    return [sys.executable, "-c", PROGRAM, "inspect", statement]


@pytest.mark.parametrize(
    "statement",
    [
        "import numpy; numpy.empty(2**60, 'u1')",
        "import torch; torch.empty(2**60, dtype=torch.uint8)",
        "import torch; raise torch.OutOfMemoryError('CUDA out of memory.')",
        "import mmap; mmap.mmap(-1, 2**60)",
    ],
)
def test_running_out_of_memory_gets_advice_and_status_3(statement):
    done = subprocess.run(inspect(statement), **PIPES)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (3, "", 1)
    assert "ran out of memory" in done.stderr and "try" in done.stderr


@pytest.mark.parametrize(
    ("statement", "named"),
    [
        ("raise RuntimeError('shapes differ')", "RuntimeError: shapes differ"),
        ("raise EOFError('cut short')", "EOFError: cut short"),  # which Typer takes for a refused prompt
        ("sys.exit(1)", "SystemExit: 1"),
    ],
)
def test_a_fault_keeps_its_traceback_and_gets_status_3(statement, named):
    done = subprocess.run(inspect(statement), **PIPES)
    assert done.returncode == 3 and "Traceback" in done.stderr and named in done.stderr
    assert "a fault in Protovox" in done.stderr.splitlines()[-1]


@pytest.mark.parametrize(
    ("statement", "status"),
    [("pass", 0), ("import typer; raise typer.Exit(1)", 1), ("raise protovox.InputError('No clips.')", 2)],
)
def test_the_expected_ends_keep_their_statuses(statement, status):
    done = subprocess.run(inspect(statement), **PIPES)
    assert (done.returncode, done.stderr) == (status, "Error: No clips.\n" * (status == 2))


def test_a_mistyped_option_is_bad_input():
    assert subprocess.run([*inspect("pass"), "--no-such"], **PIPES).returncode == 2


def test_ctrl_c_ends_quietly_with_status_130():
    # A test run in the background passes on an ignored SIGINT, so the usual handler is put back.
    usual = "import signal, time; signal.signal(signal.SIGINT, signal.default_int_handler)"
    with subprocess.Popen(
        inspect(f"{usual}; print('begun', flush=True); time.sleep(60)"), **PIPES
    ) as process:
        process.stdout.readline()
        process.send_signal(signal.SIGINT)
        assert (process.communicate()[1].strip(), process.returncode) == ("", 130)


@pytest.mark.parametrize(
    "command",
    [
        inspect("print('short')"),
        inspect("print('long' * 100_000)"),
        [sys.executable, "-m", "protovox", "--help"],
    ],
    ids=["buffered", "written at once", "written by Rich"],
)
def test_a_closed_pipe_ends_quietly_with_status_141(command):
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer) as closed:
        done = subprocess.run(command, **PIPES | {"stdout": closed})
    assert (done.returncode, done.stderr) == (141, "")
