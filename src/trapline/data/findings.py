"""What validation found, in words."""

from collections.abc import Collection
from typing import Any

from trapline.errors import TraplineError

_HEADINGS = {"stop": "Refused", "set_aside": "Set aside", "warning": "Note"}
_SHOWN = 3


def describe_validation(report: dict[str, Any], with_refusals: bool = True) -> str:
    lines = [
        f"{report['images']:,} images ({report['usable_images']:,} usable), {report['boxes']:,} boxes, "
        f"{report['locations']:,} cameras, {len(report['classes']):,} classes."
    ]
    for data_set in report["data_sets"]:
        cameras = f"cameras from {data_set['cameras_from']}" if data_set["cameras_from"] else "no cameras"
        lines.append(f"Read {data_set['name'] or 'it'} as {data_set['format']}, with {cameras}.")
    for problem in report["problems"]:
        if with_refusals or problem["severity"] != "stop":
            lines.append(f"{_HEADINGS[problem['severity']]}: {problem['message']}")
            if problem["severity"] == "set_aside":
                lines += [f"    {file}" for file in problem["files"][:_SHOWN]]
                lines += [f"    and {problem['count'] - _SHOWN:,} more"] * (problem["count"] > _SHOWN)
    return "\n".join(lines)


def refuse_if_stopped(report: dict[str, Any], source: str, ignoring: Collection[str] = ()) -> None:
    for problem in report["problems"]:
        if problem["severity"] == "stop" and problem["check"] not in ignoring:
            raise TraplineError(f"{source}: {problem['message']}")
