"""Which of a watched folder's files are new, and have stopped growing."""

import time
from dataclasses import dataclass

from trapline.data.decoding import UnreadableImageError
from trapline.prediction.log import Log, Stamp
from trapline.prediction.sources import Folder, read_image
from trapline.prediction.video import is_video

SETTLE_S = 2.0
"""A photo must stay as it is for this long. FAT keeps times to two seconds."""
VIDEO_SETTLE_S = 10.0
PATIENCE_S = 60.0
"""A file that seems cut short may have a stalled writer. It is logged as it is only after this long."""


@dataclass
class _Waiting:
    stamp: Stamp
    due: float
    had_patience: bool = False


class Arrivals:
    def __init__(self, log: Log) -> None:
        self._log = log
        self._waiting: dict[str, _Waiting] = {}

    def due(self, folder: Folder) -> list[str]:
        """The files to look at now, the oldest first."""
        now, waiting = time.monotonic(), {}
        for file in folder.files:
            if (stamp := folder.stamp(file)) and not self._log.has_stamp(file, stamp):
                known = self._waiting.get(file)
                fresh = _Waiting(stamp, now + (VIDEO_SETTLE_S if is_video(file) else SETTLE_S))
                waiting[file] = known if known and known.stamp == stamp else fresh
        self._waiting = waiting
        return sorted((file for file in waiting if waiting[file].due <= now), key=lambda file: waiting[file].stamp[1])

    def is_ready(self, folder: Folder, file: str) -> bool:
        """Whether a file that is due is worth the model's time."""
        try:
            if self._log.has_name(file) and self._log.has_content(file, folder.fingerprint(file), self.stamp(file)):
                return False
            return is_video(file) or not _stops_short(read_image(folder, file)) or not self.wait_longer(file)
        except (OSError, UnreadableImageError):
            return True

    def stamp(self, file: str) -> Stamp:
        return self._waiting[file].stamp

    def wait_longer(self, file: str) -> bool:
        """Put it off. False if it has had its time already."""
        waiting = self._waiting[file]
        first, waiting.had_patience, waiting.due = not waiting.had_patience, True, time.monotonic() + PATIENCE_S
        return first


def _stops_short(data: bytes) -> bool:
    """A JPEG whose last scan has no end. It may decode all the same, if its writer filled the rest with zeros."""
    return data.startswith(b"\xff\xd8") and data.rfind(b"\xff\xd9") < data.rfind(b"\xff\xda")
