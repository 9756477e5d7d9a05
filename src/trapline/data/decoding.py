"""The one image decoder. A picture is an upright RGB array of uint8, height × width × 3."""

import io

import cv2
import numpy as np
from PIL import Image, ImageOps

from trapline.errors import TraplineError

MAX_PIXELS = 80_000_000


class UnreadableImageError(TraplineError):
    """One file can't be decoded. The message is the cause; the caller knows the file."""


def open_image(data: bytes) -> Image.Image:
    """Read the header alone: size, mode and EXIF."""
    if not data:
        raise UnreadableImageError("the file is empty")
    try:
        image = Image.open(io.BytesIO(data), formats=["JPEG", "PNG"])
    except Image.DecompressionBombError as error:
        raise UnreadableImageError(f"it has more than {MAX_PIXELS:,} pixels") from error
    except (OSError, ValueError) as error:
        raise UnreadableImageError("it is not a JPEG or PNG image") from error
    if image.width * image.height > MAX_PIXELS:
        raise UnreadableImageError(f"it has more than {MAX_PIXELS:,} pixels")
    return image


def decode(data: bytes, max_side: int | None = None) -> np.ndarray:
    """The picture, shrunk so that its longer side is at most `max_side`."""
    return decode_opened(open_image(data), max_side)


def decode_opened(image: Image.Image, max_side: int | None = None) -> np.ndarray:
    """As `decode`, for a header from `open_image`. It turns `image` and may shrink it, so read its size first."""
    try:
        if max_side is not None and max(image.size) > max_side:
            scale = max_side / max(image.size)
            image.draft("RGB", (max(1, round(image.width * scale)), max(1, round(image.height * scale))))
        ImageOps.exif_transpose(image, in_place=True)
        if image.mode.startswith("I"):  # Pillow's own conversion clips 16-bit grey rather than scaling it.
            image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
        picture = np.asarray(image if image.mode == "RGB" else image.convert("RGB"))
    except (OSError, ValueError, SyntaxError) as error:
        raise UnreadableImageError(f"it is damaged or cut short ({error})") from error
    if max_side is not None and max(picture.shape[:2]) > max_side:
        picture = rescale(picture, max_side / max(picture.shape[:2]))
    return picture


def rescale(picture: np.ndarray, scale: float) -> np.ndarray:
    height, width = picture.shape[:2]
    return resize(picture, max(1, round(height * scale)), max(1, round(width * scale)))


def resize(picture: np.ndarray, height: int, width: int) -> np.ndarray:
    # Down to half size, bilinear sampling skips no pixel, at a fraction of the cost of averaging areas.
    scale = width / picture.shape[1]
    method = cv2.INTER_CUBIC if scale >= 1 else cv2.INTER_LINEAR if scale > 0.5 else cv2.INTER_AREA
    return cv2.resize(picture, (width, height), interpolation=method)


def encode_jpeg(picture: np.ndarray, quality: int = 92) -> bytes:
    """A JPEG with no metadata."""
    buffer = io.BytesIO()
    Image.fromarray(picture).save(buffer, "JPEG", quality=quality)
    return buffer.getvalue()
