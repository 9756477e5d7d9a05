"""From users' folders to a catalog."""

from collections.abc import Collection, Iterator, Mapping
from pathlib import Path

import numpy as np
import pandas as pd

from trapline.data.boxes import XYXY
from trapline.data.bursts import find_bursts, frame_numbers
from trapline.data.catalog import Catalog, among
from trapline.data.data_set import DataSet, read_data_set, settle_cameras, settle_split
from trapline.data.inspection import MISSING, Facts, in_threads, inspect_header, inspect_image
from trapline.data.joining import one_name_each
from trapline.data.masks import MASK, masks_of, turned_upright
from trapline.data.meaning import interpret, one_spelling
from trapline.data.mending import measure_boxes, mend_boxes, unsound
from trapline.data.params import IngestParams
from trapline.data.pictures import pack_pictures
from trapline.errors import TraplineError
from trapline.progress import progress

UNLISTED = "no label file mentions it"
_COLUMNS = (
    "file hash width height location sequence frame taken night status split failure "
    "data_set format cameras_from sequence_name person unnamed in_two_splits opened label_file not_taken"
).split()
_FACT_TYPES = {"failure": "str", "hash": "str", "exif_time": "datetime64[us]", "serial": "str", "night": "bool"}


def read_catalog(folder: Path, params: IngestParams, pictures: bool = True, exif_of: Collection[str] = ()) -> Catalog:
    """One data set as it is, faults included, with paths from `folder`.

    Without `pictures`, an image's hash is that of its path, and no more than its header is read: if its boxes need its
    size, or it is in `exif_of`.
    """
    data_set = read_data_set(folder, params)
    facts = {file: found for file, found, _ in _inspect(data_set, pictures, exif_of=exif_of)}
    return _assemble({"": (data_set, facts)}, params, pictures)


def with_exif(catalog: Catalog, folder: Path, params: IngestParams) -> Catalog:
    """A catalog that was read without pictures, with the times and cameras that only the files' headers can give."""
    images = catalog.images
    unplaced = images["taken"].isna() & ~images["sequence"].duplicated(keep=False)
    unplaced |= params.cameras in ("auto", "serial") and images["cameras_from"].isna().all()
    files = images.loc[unplaced & images["failure"].isna(), "file"].tolist()
    return read_catalog(folder, params, pictures=False, exif_of=files) if files else catalog


def read_labels(folder: Path, params: IngestParams | None = None, pictures: bool = True) -> Catalog:
    """One data set as truth to score against: boxes mended as for training; an image with a bad one is unreviewed."""
    params = params or IngestParams()
    catalog = read_catalog(folder, params, pictures)
    catalog = catalog if pictures else with_exif(catalog, folder, params)
    boxes, tags = measure_boxes(catalog.boxes), catalog.tags
    bad = pd.concat([boxes.loc[unsound(boxes), "file"], tags.loc[tags["label"].isna(), "file"]])
    images = catalog.images.assign(status=catalog.images["status"].mask(catalog.images["file"].isin(bad), "unreviewed"))
    return Catalog(images, mend_boxes(boxes[~boxes["file"].isin(bad)]), tags[~tags["file"].isin(bad)])


def ingest_data(data: Path, params: IngestParams, out: Path) -> Catalog:
    """Every subfolder of `data` as a data set, with its pictures packed into `out`."""
    folders = sorted(path for path in data.glob("*") if path.is_dir() and not path.name.startswith("."))
    if not folders:
        raise TraplineError(f"{data} holds no data set. Add one with `trapline run --data DIR`, or `dvc pull` it.")
    data_sets: dict[str, tuple[DataSet, dict[str, Facts]]] = {
        folder.name: (read_data_set(folder, params, masks=True), {}) for folder in folders
    }

    def pictures() -> Iterator[tuple[str, bytes]]:
        for name, (data_set, facts) in data_sets.items():
            for file, facts[file], picture in _inspect(data_set, True, params.max_side):
                if picture is not None:
                    yield f"{name}/{file}", picture

    pack_pictures(pictures(), out)
    return _assemble(data_sets, params, pictures=True)


def _inspect(
    data_set: DataSet, every: bool, max_side: int | None = None, exif_of: Collection[str] = ()
) -> Iterator[tuple[str, Facts, bytes | None]]:
    """By camera and time, so that new cards fall into few shards."""
    images, listing = data_set.images.query("listed and not left_out"), data_set.listing
    if not every:
        unsized = ~(images[["stated_width", "stated_height"]] > 0).all(axis=1)
        unsized &= among(images["file"], data_set.marks.query("boxed and in_pixels")["file"])
        images = images[unsized | among(images["file"], pd.Series(list(exif_of)))]

    def inspect(file: str) -> tuple[str, Facts, bytes | None]:
        if file not in listing:
            return file, Facts(MISSING), None
        path = listing.root / file
        return file, *(inspect_image(path, max_side) if every else (inspect_header(path), None))

    files = images.sort_values(["location", "taken", "file"])["file"].tolist()
    yield from progress(in_threads(inspect, files), f"Reading {listing.root.name}", total=len(files))


def _assemble(
    data_sets: Mapping[str, tuple[DataSet, dict[str, Facts]]], params: IngestParams, pictures: bool
) -> Catalog:
    parts = [_join(name, data_set, facts, params) for name, (data_set, facts) in data_sets.items()]
    images, marks = (pd.concat(tables, ignore_index=True) for tables in zip(*parts, strict=True))
    images = images.sort_values("file", ignore_index=True)
    images["location"] = one_spelling(images["location"])
    if not pictures:
        images["hash"] = pd.util.hash_pandas_object(images["file"], index=False).map("{:016x}".format).astype("str")
    images = _with_sequences(images, params.sequence_gap_s)
    meant, boxes, tags = interpret(images, marks, params)
    boxes, tags = (table.sort_values("file", kind="stable", ignore_index=True) for table in (boxes, tags))
    images["not_taken"] = images["left_out"].groupby(images["data_set"]).transform("sum")
    catalog = Catalog(images.join(meant)[_COLUMNS], boxes, tags)
    # Only now, so that a sample has the cameras and classes that the whole archive would.
    return catalog.where(~images["left_out"]) if images["left_out"].any() else catalog


def _join(name: str, data_set: DataSet, facts: dict[str, Facts], params: IngestParams) -> tuple[pd.DataFrame, ...]:
    """The labels' account of each image, joined with the file's own."""
    seen = pd.DataFrame(list(facts.values()), pd.Index(list(facts), dtype="str"), Facts._fields).astype(_FACT_TYPES)
    images = data_set.images.join(seen, on="file")
    images["night"], images["opened"] = images["night"].eq(True), images["hash"].notna()
    images["taken"] = images["taken"].fillna(images["exif_time"])
    images["failure"] = images["failure"].where(images["listed"], UNLISTED)
    for side in ("width", "height"):
        measured = images[side].astype(float)
        images[side] = measured.where(measured > 0, images[f"stated_{side}"].clip(0, 2**31)).fillna(0).astype("int64")
    marks = _as_shares(data_set.marks, images)
    images = settle_cameras(images, marks["label"], params)
    prefix = f"{name}/" if name else ""
    images = images.assign(split=settle_split(images, params), data_set=name, file=prefix + images["file"])
    return images, marks.assign(file=prefix + marks["file"])


def _as_shares(marks: pd.DataFrame, images: pd.DataFrame) -> pd.DataFrame:
    """Pixels are those of the size that the labels state, which may be neither the file's nor upright."""
    of = images[["file", "width", "height", "stated_width", "stated_height", "orientation"]]
    of = of.set_index("file").reindex(marks["file"])
    upright, stated = of[["width", "height"]].to_numpy(float), of[["stated_width", "stated_height"]].to_numpy(float)
    size = np.where((stated > 0).all(axis=1, keepdims=True), stated, np.where(upright > 0, upright, np.nan))
    xyxy = marks[XYXY].to_numpy() / np.where(marks[["in_pixels"]].to_numpy(), np.tile(size, 2), 1)

    orientation = of["orientation"].to_numpy(float)
    sideways = (orientation > 4) & (np.diff(size)[:, 0] * np.diff(upright)[:, 0] < 0)
    xyxy[sideways] = xyxy[sideways][:, [1, 0, 3, 2]]
    mirrors = [sideways & np.isin(orientation, mirrored) for mirrored in ((6, 7), (7, 8))]
    for axis, rows in enumerate(mirrors):
        xyxy[rows, axis], xyxy[rows, axis + 2] = 1 - xyxy[rows, axis + 2], 1 - xyxy[rows, axis]
    if MASK in marks:
        turns = zip(masks_of(marks), sideways, *mirrors, strict=True)
        masks = [turned_upright(mask, x, y) if mask and turned else mask for mask, turned, x, y in turns]
        marks = marks.assign(**{MASK: pd.array(masks, dtype="str")})
    return marks.assign(**dict(zip(XYXY, xyxy.T, strict=True)))


def _with_sequences(images: pd.DataFrame, gap_s: float) -> pd.DataFrame:
    """`sequence_name` holds nothing that renaming a folder changes; `sequence` adds what it takes to be unique."""
    camera = images["data_set"] + "/" + images["location"].fillna("")
    name = images["sequence"]
    if name.isna().any():
        # Where only a burst's boxed frames have a sequence, its tagged ones join them.
        rest = images[name.isna() | images["joined"]]
        bursts = find_bursts(rest.assign(location=camera), gap_s)
        own = (rest["taken"].dt.strftime("%Y%m%dT%H%M%S-").fillna("") + rest["hash"].str[:12]).fillna(rest["file"])
        found = own.loc[bursts.sort_values("frame").index].groupby(bursts["burst"]).transform("first")
        name = one_name_each(name, found.reindex(images.index), camera, camera)
    shared = camera.groupby(name).transform("nunique") > 1
    images = images.assign(sequence_name=name, sequence=name.mask(shared, camera.str.lstrip("/") + "/" + name))
    frame = images["frame"].where(images["frame"].abs() < 2**31).fillna(frame_numbers(images, "sequence"))
    return images.assign(frame=frame.astype("int64"))
