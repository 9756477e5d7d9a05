"""Keeping credentials out of messages, parameters and tags."""

import os
import re

WEBHOOK_VARIABLE = "TRAPLINE_WEBHOOK_URL"
_SECRET_VARIABLES = (
    WEBHOOK_VARIABLE,
    "AWS_SECRET_ACCESS_KEY",
    "AWS_SESSION_TOKEN",
    "HF_TOKEN",
    "MLFLOW_TRACKING_PASSWORD",
    "MLFLOW_TRACKING_TOKEN",
)
_LOGIN = re.compile(r"(?<=://)[^/\s]*@")
_QUERY = re.compile(r"(://[^?\s]*)\?[^\s\"']+")


def redact(text: str) -> str:
    """Without the logins and queries of URLs, or the values of the variables that hold secrets."""
    for name in _SECRET_VARIABLES:
        if secret := os.environ.get(name):
            text = text.replace(secret, "***")
    return without_login(text)


def without_login(text: str) -> str:
    return _QUERY.sub(r"\1", _LOGIN.sub("", text))
