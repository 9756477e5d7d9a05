"""Chance that depends on what is being drawn for, and on nothing around it."""

import hashlib


def draw(*keys: object) -> float:
    """A number from 0 up to 1, always the same for the same keys."""
    return int.from_bytes(hashlib.sha256("\0".join(map(str, keys)).encode()).digest()[:6], "big") / 2**48
