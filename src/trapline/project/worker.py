"""One process for all the stages of a `trapline run`, so that torch and MLflow are imported once, not for each.

DVC decides what runs, and starts `trapline stage` as ever. That command finds `VARIABLE` set, hands its stage to the
worker and waits. The worker is a plain child process: one that `multiprocessing` spawned would run a user's script
again.
"""

import gc
import json
import os
import pkgutil
import secrets
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from multiprocessing import AuthenticationError
from multiprocessing.connection import Client, Connection, Listener
from tempfile import gettempdir
from typing import TextIO

from trapline.errors import TraplineError, describe, is_full_disk

VARIABLE = "TRAPLINE_WORKER"
"""The worker's password and address: a socket in a folder that only this user can enter or, on Windows, a pipe."""
_START = f"import sys; sys.path[:] = sys.argv[3:]; from {__name__} import serve; serve(sys.argv[1], int(sys.argv[2]))"
_INTERRUPTED = 130
_WATCH_S, _EXIT_S = 0.2, 60


@contextmanager
def worker(function: str) -> Iterator[dict[str, str]]:
    """The variables with which `hand_over` reaches a process that calls `function`, given as `module:name`.

    A call that fails ends that process, and its error takes the place of the block's own.
    """
    password = secrets.token_hex(16)
    command = [sys.executable, "-c", _START, function, str(os.getpid()), *sys.path]
    with subprocess.Popen(command, env=os.environ | {VARIABLE: password}, stdout=subprocess.PIPE) as process:
        assert process.stdout
        if not (address := os.fsdecode(process.stdout.readline().strip())):
            raise TraplineError(
                f"The stages' process could not start, for the reason above. Its socket goes in {gettempdir()}: "
                "if that path is too long, set TMPDIR to a shorter one."
            )
        variable = f"{password} {address}"
        try:
            yield {VARIABLE: variable}
        finally:
            # In a thread, as a worker whose stage goes on after its command was killed doesn't answer.
            threading.Thread(target=_call, args=[variable, None], daemon=True).start()
            try:
                message = process.communicate(timeout=_EXIT_S)[0].decode(errors="replace")
            except subprocess.TimeoutExpired:
                pass
            else:
                if process.returncode:
                    raise _failure(process.returncode, message)
            finally:
                process.kill()


def hand_over(*arguments: str | None) -> bool:
    """Whether the call succeeded. If not, the worker's owner says why."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches the worker too, which must tidy up first.
    return _call(os.environ[VARIABLE], arguments)


def serve(function: str, owner: int) -> None:
    """Standard output leads to the owner. What the stages print goes to standard error."""
    with os.fdopen(os.dup(1), "w", encoding="utf-8", errors="backslashreplace") as to_owner:
        os.dup2(2, 1)
        sys.stdout = sys.stderr  # Which, unlike a pipe on Windows, takes any character.
        try:
            with Listener(authkey=os.environ[VARIABLE].encode()) as listener:
                threading.Thread(target=_end_with, args=[owner], daemon=True).start()
                print(listener.address, file=to_owner, flush=True)
                _answer(listener, function, to_owner)
        except KeyboardInterrupt:
            raise SystemExit(_INTERRUPTED) from None
        finally:
            gc.freeze()  # Or Python takes seconds to collect torch before it exits.


def _answer(listener: Listener, function: str, to_owner: TextIO) -> None:
    while True:
        with _accept(listener) as connection:
            if (arguments := json.loads(connection.recv_bytes())) is None:
                return
            try:
                pkgutil.resolve_name(function)(*arguments)
            except Exception as error:
                if not (isinstance(error, TraplineError | OSError) or is_full_disk(error)):
                    raise
                to_owner.write(describe(error))
                raise SystemExit(2) from None
            connection.send_bytes(b"done")


def _accept(listener: Listener) -> Connection:
    while True:
        with suppress(AuthenticationError, EOFError, ConnectionError):
            return listener.accept()


def _call(variable: str, arguments: object) -> bool:
    password, _, address = variable.partition(" ")
    with suppress(OSError, EOFError), Client(address, authkey=password.encode()) as connection:
        connection.send_bytes(json.dumps(arguments).encode())
        return bool(connection.recv_bytes())
    return False


def _end_with(owner: int) -> None:
    """A killed run must not leave a stage behind, to write into the next one's outputs."""
    import psutil

    with suppress(psutil.NoSuchProcess):
        process = psutil.Process(owner)
        while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
            time.sleep(_WATCH_S)
    for child in psutil.Process().children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            child.kill()
    os._exit(1)


def _failure(code: int, message: str) -> BaseException:
    if code == _INTERRUPTED:
        return KeyboardInterrupt()
    if code == 1:
        message = "A stage stopped with the error above. The same command goes on from here."
    return TraplineError(
        message
        or f"A stage was killed (exit code {code}), as happens when memory runs out. Close other programs, or lower "
        "the arm's batch_size. The same command goes on from here."
    )
