"""Loaded by every Python process of a run that has this folder on `PYTHONPATH`.

It notes each connection in the file `CONNECTIONS`, and refuses those that would leave the machine. `MISHAP` is
`WHAT FILE:FUNCTION N`: what befalls the run at the Nth file that the function, or any below it, writes or renames.
"""

import errno
import os
import signal
import sys
from pathlib import Path

ADDRESS_AT = {"socket.connect": 1, "socket.sendto": 1, "socket.getaddrinfo": 0, "socket.gethostbyname": 0}
what, where, countdown = os.environ.get("MISHAP", "none none 0").split()
countdown = int(countdown)


def connect(event, address):
    is_pipe = event == "socket.connect" and not isinstance(address, tuple)
    is_local = is_pipe or (address[0] if isinstance(address, tuple) else address) in ("127.0.0.1", "::1", "localhost")
    with Path(os.environ["CONNECTIONS"]).open("a") as log:
        print("local" if is_local else "outside", repr(address), file=log)
    if not is_local:
        raise OSError(errno.ENETUNREACH, "Refused by the test")


def is_within(frame):
    while frame and not f"{frame.f_code.co_filename}:{frame.f_code.co_name}".endswith(where):
        frame = frame.f_back
    return frame is not None


def befall(path, empties):
    if empties:
        Path(path).write_bytes(b"")
    if what == "full-disk":
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), path)
    leader = os.getpgrp()
    if what == "kill-parent":
        os.kill(leader, signal.SIGKILL)
        signal.pause()  # As a long stage would, it outlives the parent unless it is made to end.
    os.killpg(leader, {"kill-group": signal.SIGKILL, "ctrl-c": signal.SIGINT}[what])


def listen(event, arguments):
    global countdown
    if event in ADDRESS_AT:
        connect(event, arguments[ADDRESS_AT[event]])
    empties = event == "open" and arguments[2] & os.O_TRUNC and not isinstance(arguments[0], int)
    if countdown > 0 and (empties or event == "os.rename") and is_within(sys._getframe()):
        countdown -= 1
        if countdown == 0:
            befall(arguments[0], empties)


signal.signal(signal.SIGINT, signal.default_int_handler)  # A shell's background job starts with it ignored.
sys.addaudithook(listen)
