"""Hold cameras and sequences out."""

from pathlib import Path

from trapline.data.cameras import read_pins
from trapline.data.catalog import Catalog
from trapline.data.params import SplitParams
from trapline.data.splitting import assign_splits, describe_splits
from trapline.files import write_json
from trapline.progress import say


def split(params: SplitParams, seed: int, validation: Path, cameras_csv: Path, out: Path) -> None:
    """Assign every image to train, or to a cis or trans hold-out."""
    catalog, summary = assign_splits(Catalog.load(validation), read_pins(cameras_csv), params, seed)
    say(describe_splits(summary))
    catalog.save(out)
    write_json(out / "splits.json", summary)
