"""Showing each file to the model once: every core reads, decodes and detects files of its own."""

import threading
from collections.abc import Generator, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from typing import Any

import cv2
import numpy as np

from trapline.data.decoding import UnreadableImageError, decode_opened, open_image
from trapline.data.detections import Found
from trapline.data.exif import read_exif
from trapline.files import digest
from trapline.prediction.journal import Journal
from trapline.prediction.model import Model
from trapline.prediction.repeats import LOOK_SIDE, look
from trapline.prediction.sources import Source, read_image
from trapline.prediction.tracking import MEMORY_FRAMES
from trapline.prediction.video import is_video, open_video
from trapline.progress import progress

Row = dict[str, Any]
LOOKED_AT = 20
"""Of a picture's boxes, this many keep their look, and so can be found to repeat."""


def box_record(classes: int) -> np.dtype:
    """A box in the journal."""
    return np.dtype(
        [
            ("frame", "<i4"),
            ("rank", "<i4"),
            ("xyxy_norm", "<f4", (4,)),
            ("confidence", "<f8"),
            ("probabilities", "<f4", (classes,)),
            ("look", "u1", (LOOK_SIDE**2,)),
        ]
    )


class Looker:
    def __init__(self, model: Model, source: Source, journal: Journal, video_fps: float) -> None:
        self._model, self._source, self._journal, self._video_fps = model, source, journal, video_fps
        self._record = box_record(len(model.manifest.labels))
        self._stopping, self._video_frames = threading.Event(), 0

    def rows(self) -> Generator[Row, None, None]:
        """A row for each file, with its `failure` or with the `key` of its boxes in the journal."""
        files, step = self._source.files, self._model.batch_size
        workers = self._model.streams * self._source.readers_per_stream
        batches = (files[start : start + step] for start in range(0, len(files), step))
        opencv_threads = cv2.getNumThreads()
        cv2.setNumThreads(0)  # Every core has files of its own, so OpenCV's threads would only wait for one.
        try:
            with ThreadPoolExecutor(workers) as pool, progress(None, "Predicting", len(files), "file") as bar:
                try:
                    for done in self._finished(pool, batches, 2 * workers):
                        yield from done
                        if self._video_frames:  # A video takes as long as dozens of photos.
                            bar.set_postfix_str(f"{self._video_frames:,} video frames", refresh=False)
                        bar.update(len(done))
                finally:
                    self._stopping.set()
        finally:
            cv2.setNumThreads(opencv_threads)
            self._journal.flush()

    def _finished(self, pool: ThreadPoolExecutor, batches: Iterator[list[str]], ahead: int) -> Iterator[list[Row]]:
        running: set[Future[list[Row]]] = set()
        while True:
            while len(running) < ahead and (batch := next(batches, None)):
                running.add(pool.submit(self._look_at, batch))
            if not running:
                return
            done, running = wait(running, timeout=1, return_when=FIRST_COMPLETED)
            yield [row for future in done for row in future.result()]

    def _look_at(self, files: list[str]) -> list[Row]:
        rows, photos = [], []
        for file in files:
            if self._stopping.is_set():
                return []
            row: Row = {"file": file}
            rows.append(row)
            try:
                row["fingerprint"] = fingerprint = self._source.fingerprint(file)
                key = digest(self._model.key, fingerprint, self._video_fps if is_video(file) else None)
                if facts := self._journal.facts(key):
                    row["reused"] = True
                elif is_video(file):
                    facts = self._look_at_video(file, key)
                else:
                    facts, picture = self._read_photo(file)
                    photos.append((key, facts, picture))
                row.update(facts, key=key)
            except UnreadableImageError as error:
                row["failure"] = str(error)
            except OSError as error:
                row["failure"] = f"it can't be read ({error.strerror})"
        if photos and not self._stopping.is_set():
            found = self._model.detect([picture for *_, picture in photos])
            for (key, facts, picture), each in zip(photos, found, strict=True):
                self._journal.add(key, facts, self._boxes(each, picture, 0))
        return rows

    def _read_photo(self, file: str) -> tuple[Row, np.ndarray]:
        header = open_image(read_image(self._source, file))
        exif = read_exif(header)
        width, height = header.size[::-1] if exif.orientation > 4 else header.size
        taken = exif.taken and exif.taken.isoformat()
        facts = {"width": width, "height": height, "taken": taken, "serial": exif.serial}
        return facts, decode_opened(header, self._model.max_side)

    def _look_at_video(self, file: str, key: str) -> Row:
        frames, boxes = [], []
        with self._source.local(file) as path, open_video(path) as video:
            step = int(np.clip(round(video.frame_rate / self._video_fps), 1, MEMORY_FRAMES))
            for frame, picture in video.pictures(step, self._model.max_side):
                if self._stopping.is_set():
                    return {}
                frames.append(frame)
                self._video_frames += 1
                boxes.append(self._boxes(self._model.detect([picture])[0], picture, frame))
            taken = video.taken
        facts: Row = {"width": video.width, "height": video.height, "taken": taken and taken.isoformat()}
        facts |= {"frame_rate": video.frame_rate, "frames": frames}
        self._journal.add(key, facts, b"".join(boxes))
        return facts

    def _boxes(self, found: Found, picture: np.ndarray, frame: int) -> bytes:
        boxes = np.zeros(len(found.confidence), self._record)
        boxes["frame"], boxes["rank"] = frame, np.arange(len(boxes))
        for name in ("xyxy_norm", "confidence", "probabilities"):
            boxes[name] = getattr(found, name)
        for row, xyxy_norm in enumerate(found.xyxy_norm[:LOOKED_AT]):
            boxes["look"][row] = look(picture, xyxy_norm)
        return boxes.tobytes()
