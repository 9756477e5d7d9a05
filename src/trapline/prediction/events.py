"""Events: what each sequence shows."""

import pandas as pd

from trapline.data.detections import score
from trapline.data.labels import category
from trapline.prediction.results import Part


def events(part: Part) -> pd.DataFrame:
    """A row for each sequence and species, or one for a sequence with none.

    `count` is the most of that species in any one frame, since an animal that moves is seen in several.
    """
    files, boxes = part.files, part.boxes()
    length = pd.to_timedelta((files["last_frame"] / files["frame_rate"]).fillna(0).round(), unit="s")
    sequences = (
        files.assign(end=files["taken"] + length)
        .groupby("sequence", sort=False)
        .agg(
            camera=("camera", "first"),
            start=("taken", "min"),
            end=("end", "max"),
            first_file=("file", "first"),
            files=("file", "size"),
            failed=("failure", "count"),
        )
    )
    sequences["marked"] = boxes.groupby("sequence")["mark"].count().reindex(sequences.index, fill_value=0)
    counted = boxes[boxes["counted"]].rename(columns={"label": "species"}).assign(score=score)
    in_frame = counted.groupby(["sequence", "species", "file", "frame"], dropna=False)["score"].agg(["size", "max"])
    species = in_frame.groupby(["sequence", "species"]).max().set_axis(["count", "score"], axis=1).reset_index()
    table = sequences.reset_index().merge(species, on="sequence", how="left")
    return table.assign(
        category=categories(table["species"], table["failed"] > 0),
        count=table["count"]
        .fillna(0)
        .astype(int)
        .astype("Int64")
        .mask(table["species"].isna() & (table["failed"] > 0)),
    )


def categories(species: pd.Series, failed: pd.Series) -> list[str]:
    """Animal, person or vehicle; with no species, `empty` or `unreadable`."""
    return [
        category(name) if pd.notna(name) else "unreadable" if lost else "empty"
        for name, lost in zip(species.tolist(), failed.tolist(), strict=True)
    ]
