"""Pictures packed into a few large shards, so that DVC and pods handle ten files and not 50,000."""

from collections.abc import Iterable
from itertools import chain, groupby
from pathlib import Path

import numpy as np
import pandas as pd

from trapline.data.chance import draw
from trapline.data.decoding import decode
from trapline.files import digest

SHARD_BYTES = 512 * 2**20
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


def pack_pictures(pictures: Iterable[tuple[str, bytes]], out: Path, shard_bytes: int = SHARD_BYTES) -> None:
    """Write `(file, encoded picture)` pairs where `Pictures(out)` finds them.

    A shard ends with its data set, or at a picture that its name's hash picks, once in `shard_bytes` on average.
    Where it ends doesn't depend on what came before, so adding images leaves the other shards as they were.
    """
    folder = out / _FOLDER
    folder.mkdir(parents=True)
    rows = []
    for _, data_set in groupby(pictures, lambda picture: picture[0].partition("/")[0] if "/" in picture[0] else ""):
        for first in data_set:
            shard = f"{digest(first[0])[:16]}.bin"
            with (folder / shard).open("wb") as stream:
                for file, data in chain([first], data_set):
                    rows.append((file, shard, stream.tell(), len(data)))
                    stream.write(data)
                    if draw("shard", file) < len(data) / shard_bytes or stream.tell() > 3 * shard_bytes:
                        break
    pd.DataFrame(rows, columns=["file", "shard", "offset", "length"]).to_parquet(folder / "index.parquet")
