"""Dates as cameras and people write them, to the camera's local time."""

import warnings
from pathlib import Path

import pandas as pd

from trapline.errors import TraplineError

_NUMERIC_DATE = r"^(\d{1,2})[/.\-](\d{1,2})[/.\-](\d{4}|\d{2})\b"
_SPREADSHEET_EPOCH = pd.Timestamp("1899-12-30")


def parse_times(text: pd.Series, source: Path, date_order: str | None = None) -> pd.Series:
    """NaT where the text is no date. A UTC offset is dropped, since day and night go by the local clock."""
    text = text.astype("str").str.strip()
    text = text.str.replace(r"(:\d\d(?:\.\d+)?)\s*(?:Z|UTC|[+-]\d\d(?::?\d\d)?)$", r"\1", regex=True)
    text = text.str.replace(r"^(\d{4})[:/.](\d\d?)[:/.](\d\d?)", r"\1-\2-\3", regex=True)
    times = pd.to_datetime(text, format="ISO8601", errors="coerce").astype("datetime64[us]")
    rest = text[times.isna() & text.notna()]
    if rest.empty:
        return times
    days = pd.to_numeric(rest[rest.str.fullmatch(r"\d{5}([.,]\d+)?")].str.replace(",", "."))
    times.loc[days.index] = (_SPREADSHEET_EPOCH + pd.to_timedelta(days, unit="D")).dt.round("s")
    rest = _year_first(rest.drop(days.index), source, date_order)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        parsed = pd.to_datetime(rest, format="mixed", errors="coerce", utc=True).dt.tz_localize(None)
    times.loc[rest.index] = parsed.where(parsed.dt.year > 1900).astype("datetime64[us]")
    return times


def _year_first(text: pd.Series, source: Path, date_order: str | None) -> pd.Series:
    """Whether the day or the month comes first is settled once for the whole column."""
    parts = text.str.extract(_NUMERIC_DATE).dropna().astype(int)
    if date_order is None:
        day_first, month_first = (parts[0] > 12).any(), (parts[1] > 12).any()
        unclear = parts.index[parts[0] != parts[1]]
        if day_first == month_first and len(unclear):
            raise TraplineError(
                f"{source}: in '{text[unclear[0]]}' either the day or the month could come first. "
                "Say which with --set ingest.date_order=dmy or mdy."
            )
        date_order = "dmy" if day_first else "mdy"
    text = text.str.replace(_NUMERIC_DATE, r"\3-\2-\1" if date_order == "dmy" else r"\3-\1-\2", regex=True)
    return text.str.replace(r"^(\d\d-\d\d?-\d\d?\b)", r"20\1", regex=True)
