"""The error that users are meant to read."""


class TraplineError(Exception):
    """Bad input or a refusal. The message names the file, the cause and the way out."""


def describe(error: TraplineError | OSError) -> str:
    if isinstance(error, TraplineError):
        return str(error)
    where = f"{error.filename}: " if error.filename else ""
    return f"{where}{error.strerror or error}. Put that right and run it again."
