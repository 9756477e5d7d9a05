"""Pictures packed into a few large shards, so that DVC and pods handle ten files and not 50,000."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pandas as pd

from trapline.data.decoding import decode

_FOLDER = "pictures"


class Pictures:
    """Reads by `file` from the shards of one or more stage outputs. Safe across threads and workers."""

    def __init__(self, *outputs: Path) -> None:
        self._places: dict[str, tuple[Path, int, int]] = {}
        for output in outputs:
            index = pd.read_parquet(output / _FOLDER / "index.parquet")
            shards = {name: output / _FOLDER / name for name in index["shard"].unique()}
            for file, shard, offset, length in index.itertuples(index=False):
                self._places[file] = shards[shard], offset, length

    def read(self, file: str, max_side: int | None = None) -> np.ndarray:
        return decode(self.encoded(file), max_side)

    def encoded(self, file: str) -> bytes:
        shard, offset, length = self._places[file]
        with shard.open("rb") as stream:
            stream.seek(offset)
            return stream.read(length)


def pack_pictures(pictures: Iterable[tuple[str, bytes]], out: Path) -> None:
    """Write `(file, encoded picture)` pairs where `Pictures(out)` finds them."""
    (out / _FOLDER).mkdir(parents=True)
    rows = []
    with (out / _FOLDER / "0.bin").open("wb") as stream:
        for file, data in pictures:
            rows.append((file, "0.bin", stream.tell(), len(data)))
            stream.write(data)
    pd.DataFrame(rows, columns=["file", "shard", "offset", "length"]).to_parquet(out / _FOLDER / "index.parquet")
