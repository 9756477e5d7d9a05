"""Sampling the frames of a video."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from trapline.data.decoding import MAX_PIXELS, UnreadableImageError

if TYPE_CHECKING:
    from av.container import InputContainer

MEDIA_TYPES = {
    ".asf": "video/x-ms-asf",
    ".avi": "video/x-msvideo",
    ".mkv": "video/x-matroska",
    ".mov": "video/quicktime",
    ".mp4": "video/mp4",
}
# FFmpeg goes by a file's content, and would follow a playlist to other files.
_CONTAINERS = "asf,avi,matroska,mov,mp4"


def is_video(file: str) -> bool:
    return file[file.rfind(".") :].lower() in MEDIA_TYPES


class Video:
    def __init__(self, container: "InputContainer") -> None:
        if not container.streams.video or container.streams.video[0].codec_context is None:
            raise UnreadableImageError("it has no video stream that can be decoded")
        self._container, self._stream = container, container.streams.video[0]
        self.width, self.height = self._stream.codec_context.width, self._stream.codec_context.height
        if self.width * self.height > MAX_PIXELS:
            raise UnreadableImageError(f"it has more than {MAX_PIXELS:,} pixels")
        self.frame_rate = float(self._stream.average_rate or self._stream.guessed_rate or 0)
        if self.frame_rate <= 0:
            raise UnreadableImageError("it has no frame rate")

    @property
    def taken(self) -> datetime | None:
        """The camera's clock. Cameras know no time zone, and write it as if it were UTC."""
        try:
            taken = datetime.fromisoformat(self._container.metadata.get("creation_time", "")[:19])
        except ValueError:
            return None
        return taken if 1970 < taken.year < 2200 else None

    def pictures(self, step: int, max_side: int) -> Iterator[tuple[int, np.ndarray]]:
        """Every `step`th frame, upright, with its number."""
        reached = 0.0
        for number, frame in enumerate(self._container.decode(self._stream)):
            reached = max(number, (frame.time or 0) * self.frame_rate) + 1
            if number % step == 0:
                scale = min(1, max_side / max(frame.width, frame.height))
                width, height = (max(1, round(side * scale)) for side in (frame.width, frame.height))
                picture = frame.to_ndarray(width=width, height=height, format="rgb24", interpolation="AREA")
                turns = round(frame.rotation / 90)
                self.width, self.height = (frame.height, frame.width) if turns % 2 else (frame.width, frame.height)
                yield number, np.ascontiguousarray(np.rot90(picture, turns))
        if not reached or reached < 0.9 * self._stream.frames - 1:
            raise UnreadableImageError(f"it is cut short, at frame {reached:.0f} of {self._stream.frames}")


@contextmanager
def open_video(path: Path) -> Iterator[Video]:
    import av

    if not path.stat().st_size:
        raise UnreadableImageError("the file is empty")
    try:
        with av.open(str(path.absolute()), container_options={"format_whitelist": _CONTAINERS}) as container:
            yield Video(container)
    except av.FFmpegError as error:
        raise UnreadableImageError(f"it is damaged, cut short or not a video ({error.strerror})") from error
