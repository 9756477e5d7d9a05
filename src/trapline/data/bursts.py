"""Sequences, where the labels give none: runs of frames that one camera took close together."""

import pandas as pd

_COUNTER = r"(?:^|/)[^/\d]*(\d{3,5})\.\w+$"
_COUNTER_JUMP = 100


def find_bursts(images: pd.DataFrame, gap_s: float) -> pd.DataFrame:
    """From `file`, `location` and `taken`: a `burst` number and a `frame` from 1, on the same index.

    A clock that was reset gives unrelated frames the same time. They are told apart by the camera's file counter,
    which either jumps or, on a second card, repeats. A frame with no time is a burst of its own.
    """
    rows = images[["file", "location", "taken"]].sort_values(["location", "taken", "file"])
    close = rows["taken"].diff() <= pd.Timedelta(seconds=gap_s)
    camera = rows["location"].fillna("")
    rows["run"] = (~(close & camera.eq(camera.shift()))).cumsum()

    counter = rows["file"].str.extract(_COUNTER)[0].astype(float)
    rows["counter"] = counter.where(counter.notna().groupby(rows["run"]).transform("all"))
    rows["name"] = rows["file"].str.replace(r"^.*/", "", regex=True)
    two_cards = rows.duplicated(["run", "name"]).groupby(rows["run"]).transform("any")
    rows["card"] = rows["file"].str.replace(r"[^/]*$", "", regex=True).where(two_cards, "")

    rows = rows.sort_values(["run", "card", "counter"], kind="stable")
    jump = rows["counter"].diff() > _COUNTER_JUMP
    rolled_over = (rows["counter"].shift() < _COUNTER_JUMP) & (rows["counter"] >= 10_000 - _COUNTER_JUMP)
    starts = rows["run"].diff().ne(0) | rows["card"].ne(rows["card"].shift()) | (jump & ~rolled_over)
    rows["burst"] = starts.cumsum()
    rows["frame"] = frame_numbers(rows, "burst")
    return rows[["burst", "frame"]].reindex(images.index)


def frame_numbers(images: pd.DataFrame, burst: str) -> pd.Series:
    """By time, and by name where times are equal; a shorter name first, so that 9 comes before 10."""
    rows = images[[burst, "taken", "file"]].assign(length=images["file"].str.len())
    return rows.sort_values(["taken", "length", "file"]).groupby(burst).cumcount().reindex(images.index) + 1
