"""Ordinary five-field cron, in the form that Kubeflow reads."""

import re
from datetime import datetime, timezone

from croniter import CroniterError, croniter

from trapline.errors import TraplineError

_UNKNOWN = re.compile(r"\dw|\b[hrw](\b|\d)", re.IGNORECASE)
"""The nearest working day, and hashed or random times."""


def six_fields(cron: str) -> str:
    """Seconds first, and every field a list of numbers: Kubeflow's parser knows no day 7, `L` or `#`."""
    try:
        fields, nth_weekdays = croniter.expand(cron.strip())
        plain = all(value == "*" or isinstance(value, int) for field in fields for value in field)
        if len(fields) != 5 or nth_weekdays or not plain or _UNKNOWN.search(cron):
            raise CroniterError
        next_times(cron, 1)
    except CroniterError as error:
        raise TraplineError(
            f"'{cron}' is not a schedule that Kubeflow can keep. Give minute, hour, day, month and weekday "
            "as numbers, names, lists, ranges or steps: '0 2 * * mon' is Mondays at 02:00 UTC."
        ) from error
    return " ".join(["0", *(",".join(map(str, field)) for field in fields)])


def next_times(cron: str, count: int = 3, after: datetime | None = None) -> list[datetime]:
    times = croniter(cron.strip(), after or datetime.now(timezone.utc))
    return [times.get_next(datetime) for _ in range(count)]
