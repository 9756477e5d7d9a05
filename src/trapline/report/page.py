"""Self-contained HTML pages: escaped text, one style, and pictures inside the file. Imports only Jinja."""

import base64
from typing import Any

import jinja2

from trapline.report import charts, wording


def render(template: str, package: str | None = None, **values: Any) -> str:
    """A template of this package, or one that lies at the top of `package` and extends `base.html`."""
    loaders = [jinja2.PackageLoader("trapline.report"), *([jinja2.PackageLoader(package, ".")] if package else [])]
    environment = jinja2.Environment(
        loader=jinja2.ChoiceLoader(loaders), autoescape=True, trim_blocks=True, lstrip_blocks=True
    )
    environment.globals |= {"words": wording, "charts": charts}
    environment.tests["measured"] = wording.measured
    return environment.get_template(template).render(**values)


def jpeg_uri(jpeg: bytes) -> str:
    return f"data:image/jpeg;base64,{base64.b64encode(jpeg).decode()}"
