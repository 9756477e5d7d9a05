"""The error that users are meant to read."""


class TraplineError(Exception):
    """Bad input or a refusal. The message names the file, the cause and the way out."""
