"""The exit status. Status 1 always means a `--fail-on` finding, so every other way to end has its own."""

import errno
import os
import sys
import traceback
from collections.abc import Callable
from contextlib import suppress

import typer

from protovox.errors import InputError

FINDING, BAD_INPUT, FAILURE = 1, 2, 3
INTERRUPTED, CLOSED_PIPE = 130, 141  # as a shell reports SIGINT and SIGPIPE

# On the CPU, torch reports a failed allocation as a plain RuntimeError with one of these in its message.
_NO_MEMORY = ("DefaultCPUAllocator", "bad_alloc", os.strerror(errno.ENOMEM))
_MEMORY_ADVICE = (
    "Error: Protovox ran out of memory. Close other programs, or try fewer or shorter clips or a smaller "
    "encoder. On a GPU, try --device cpu."
)
_FAULT = (
    "This is a fault in Protovox, and no finding about your speech. Please report it with the lines above."
)


def exit_status(command: Callable[[], object]) -> int:
    """Runs a Typer application, explains on standard error any failure, and returns the exit status."""
    try:
        try:
            command()
        except SystemExit as end:
            if end.code in (0, None, BAD_INPUT, INTERRUPTED) or isinstance(end.__context__, typer.Exit):
                if sys.stdout:  # a closed pipe shows only now, if the output fitted the buffer
                    sys.stdout.flush()
                return int(end.code or 0)
            # Typer and Rich exit with 1 over errors that they catch, such as a closed pipe.
            return _explain(end.__context__ or end)
    except BaseException as error:
        return _explain(error)
    return 0


def _explain(error: BaseException) -> int:
    if isinstance(error, KeyboardInterrupt):
        return INTERRUPTED
    if isinstance(error, BrokenPipeError):
        return CLOSED_PIPE
    if isinstance(error, InputError):
        status, message = BAD_INPUT, f"Error: {error}"
    elif _out_of_memory(error):
        status, message = FAILURE, _MEMORY_ADVICE
    else:
        status, message = FAILURE, "".join(traceback.format_exception(error)) + _FAULT
    with suppress(OSError):  # standard error may be closed too
        print(message, file=sys.stderr)
    return status


def _out_of_memory(error: BaseException) -> bool:
    torch = sys.modules.get("torch")  # if it was never imported, it raised nothing
    if isinstance(error, (MemoryError, getattr(torch, "OutOfMemoryError", MemoryError))):
        return True
    return isinstance(error, RuntimeError | OSError) and any(words in str(error) for words in _NO_MEMORY)
