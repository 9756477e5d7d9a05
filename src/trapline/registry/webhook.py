"""Telling the address in `TRAPLINE_WEBHOOK_URL` of promotions, refusals, rollbacks and failures."""

import html
import os
from typing import Any

import requests

from trapline.progress import say
from trapline.registry.redaction import WEBHOOK_VARIABLE, redact


def notify(event: str, model: str, version: str | None, reasons: list[str], **details: Any) -> None:
    """Post one JSON object. A webhook that fails never fails the run, and its address is never shown."""
    if not (url := os.environ.get(WEBHOOK_VARIABLE, "").strip()):
        return
    reasons = [redact(reason) for reason in reasons]
    subject = model if version is None else f"{model} version {version}"
    # Chat services show `text`, and would read a label such as <!channel> as a command.
    text = html.escape(f"{subject}: {event}. {' '.join(reasons)}", quote=False)
    message = {"text": text, "event": event, "model": model, "version": version, "reasons": reasons, **details}
    try:
        status = requests.post(url, json=message, timeout=10, allow_redirects=False).status_code
        problem = None if status < 300 else f"it answered {status}"
    except (requests.RequestException, ValueError) as error:
        problem = type(error).__name__
    if problem:
        say(f"The webhook was not told ({problem}). Check {WEBHOOK_VARIABLE}.")
