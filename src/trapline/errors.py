"""The error that users are meant to read."""

import errno

_FULL_DISK = ("No space left on device", "not enough space on the disk", "disk is full", "Disk quota exceeded")
"""As Linux and macOS, Windows and SQLite put it. Native libraries pass on the words, in errors of their own."""


class TraplineError(Exception):
    """Bad input or a refusal. The message names the file, the cause and the way out."""


def is_full_disk(error: BaseException | None) -> bool:
    """Whether that is behind the error, or behind one that led to it."""
    if error is None:
        return False
    is_it = getattr(error, "errno", None) == errno.ENOSPC or any(words in str(error) for words in _FULL_DISK)
    return is_it or is_full_disk(error.__cause__ or error.__context__)


def describe(error: BaseException) -> str:
    if isinstance(error, TraplineError):
        return str(error)
    where = f"{name}: " if (name := getattr(error, "filename", None)) else ""
    if is_full_disk(error):
        return f"{where}The disk is full. Free some space and run it again; finished work is kept."
    return f"{where}{getattr(error, 'strerror', None) or error}. Put that right and run it again."
