"""Opening each image file once, to learn what it is and to prepare it for packing."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from datetime import datetime
from pathlib import Path
from typing import NamedTuple, TypeVar

import numpy as np
from PIL import Image

from trapline.data.decoding import UnreadableImageError, decode, encode_jpeg, open_image
from trapline.data.exif import Exif, read_exif
from trapline.files import digest
from trapline.hardware import cores

MISSING = "the file is missing"
_GLANCE_SIDE = 96
_GREY_SPREAD, _DARK = 4, 30
T = TypeVar("T")
R = TypeVar("R")


class Facts(NamedTuple):
    failure: str | None = None
    hash: str | None = None
    width: int = 0
    height: int = 0
    night: bool = False
    orientation: int = 1
    exif_time: datetime | None = None
    serial: str | None = None


def inspect_image(path: Path, max_side: int | None = None) -> tuple[Facts, bytes | None]:
    """With `max_side`, also the picture to pack: the file's own bytes, unless it must be turned or shrunk."""
    try:
        data = path.read_bytes()
    except OSError as error:
        return Facts(f"it can't be opened ({error.strerror})"), None
    try:
        image = open_image(data)
        exif = read_exif(image)
        as_it_is = max_side is None or (
            image.format == "JPEG" and exif.orientation == 1 and max(image.size) <= max_side
        )
        picture = decode(data, _GLANCE_SIDE if as_it_is else max_side)
    except UnreadableImageError as error:
        return Facts(str(error), digest(data)), None
    facts = _header_facts(image, exif)._replace(hash=digest(data), night=is_night(picture))
    return facts, None if max_side is None else data if as_it_is else encode_jpeg(picture)


def inspect_header(path: Path) -> Facts:
    """What the start of the file tells, at the cost of one short read."""
    try:
        with Image.open(path, formats=["JPEG", "PNG"]) as image:
            return _header_facts(image, read_exif(image))
    except (OSError, ValueError, Image.DecompressionBombError):
        return inspect_image(path)[0]


def _header_facts(image: Image.Image, exif: Exif) -> Facts:
    width, height = image.size[::-1] if exif.orientation > 4 else image.size
    return Facts(width=width, height=height, orientation=exif.orientation, exif_time=exif.taken, serial=exif.serial)


def is_night(picture: np.ndarray) -> bool:
    """Infrared frames have no colour. The top and bottom are left out, as a banner there may."""
    height, step = len(picture), max(1, max(picture.shape[:2]) // _GLANCE_SIDE)
    scene = picture[height // 6 : height - height // 6 : step, ::step]
    return bool(np.percentile(np.ptp(scene, axis=2), 90) <= _GREY_SPREAD or scene.mean() < _DARK)


def in_threads(work: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
    """`map`, on every core, and never far ahead of the reader, so that memory stays flat."""
    workers = min(cores() + 1, 16)
    with ThreadPoolExecutor(workers) as pool:
        pending: deque[Future[R]] = deque()
        for item in items:
            pending.append(pool.submit(work, item))
            if len(pending) > 4 * workers:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
