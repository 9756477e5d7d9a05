"""What a camera wrote in a picture's EXIF."""

import struct
from dataclasses import dataclass
from datetime import datetime

from PIL import ExifTags, Image

_TAG = ExifTags.Base


@dataclass(frozen=True)
class Exif:
    taken: datetime | None = None
    serial: str | None = None
    orientation: int = 1


def read_exif(image: Image.Image) -> Exif:
    """Whatever is damaged or left at a placeholder is missing."""
    try:
        main = image.getexif()
        tags = {**main, **main.get_ifd(ExifTags.IFD.Exif)}
    except (OSError, ValueError, SyntaxError, TypeError, KeyError, struct.error):
        return Exif()
    serial = str(tags.get(_TAG.BodySerialNumber) or tags.get(_TAG.CameraSerialNumber) or "").strip("\0 ")
    orientation = tags.get(_TAG.Orientation)
    return Exif(
        _time(tags.get(_TAG.DateTimeOriginal)) or _time(tags.get(_TAG.DateTime)),
        serial if serial.strip("0") else None,
        orientation if isinstance(orientation, int) and 1 <= orientation <= 8 else 1,
    )


def _time(text: object) -> datetime | None:
    try:
        return datetime.strptime(str(text)[:19], "%Y:%m:%d %H:%M:%S")
    except ValueError:
        return None
