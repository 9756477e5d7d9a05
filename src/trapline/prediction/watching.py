"""`trapline predict --watch`: following a folder into a detection log."""

import time
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, field
from datetime import datetime, timezone
from functools import lru_cache
from pathlib import Path
from typing import NoReturn

from filelock import FileLock, Timeout

from trapline.data.boxes import XYXY, xyxy_to_xywh
from trapline.data.labels import category
from trapline.errors import TraplineError
from trapline.prediction.arrivals import Arrivals
from trapline.prediction.file_table import file_table
from trapline.prediction.journal import scratch_journal
from trapline.prediction.log import Entry, Log
from trapline.prediction.looking import Looker, Row
from trapline.prediction.results import Results
from trapline.prediction.service import Service
from trapline.prediction.sources import Folder
from trapline.progress import say

POLL_S = 0.5
BATCH = 32
"""Files between two writes to the disk."""
_REST = 10
"""From one listing of the folder to the next, in times its length, so that a large one does not keep a core busy."""


def watch_folder(
    root: Path, out: Path, model: str | Path | None, threshold: float | None, video_fps: float, consistency: str
) -> NoReturn:
    if not root.is_dir():
        raise TraplineError(f"{root} is not a folder on this machine. Name the folder that the pictures arrive in.")
    (home := out.with_name(f".{out.name}.watch")).mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(home / "lock", timeout=0).acquire()
    except Timeout as error:
        raise TraplineError(f"Another trapline is writing to {out}. Stop it, or name another log.") from error
    with lock:
        watch = Watch(root, Log(out), model, home, threshold, video_fps, consistency)
        say(f"Watching {root}, and appending to {out}. Ctrl-C stops it.")
        while True:
            time.sleep(watch.step())


@dataclass
class Watch:
    root: Path
    log: Log
    model: str | Path | None
    home: Path
    threshold: float | None = None
    video_fps: float = 2.0
    consistency: str = "video"
    service: Service = field(init=False)

    def __post_init__(self) -> None:
        self._tell_once = lru_cache(maxsize=100)(say)
        self.service, self._arrivals = Service(self.model, self.home, self._tell_once), Arrivals(self.log)

    def step(self) -> float:
        """Log the files that are ready, and say how many seconds to rest."""
        self.service.refresh()
        if not self.root.is_dir():
            self._tell_once(f"{self.root} is gone. Waiting for it to come back.")
            return POLL_S
        started = time.perf_counter()
        folder = Folder(self.root, self._tell_once)
        due = self._arrivals.due(folder)
        next_listing = started + max(POLL_S, _REST * (time.perf_counter() - started))
        for start in range(0, len(due), BATCH):
            if start:
                self.service.refresh()
            ready = [file for file in due[start : start + BATCH] if self._arrivals.is_ready(folder, file)]
            if ready and (entries := list(self._entries(folder.only(ready)))):
                self.log.append(entries)
                shown = sum(bool(entry["detections"]) for entry in entries)
                say(f"Logged {len(entries)}, up to {entries[-1]['file']}: {shown} with something.")
        return max(0, next_listing - time.perf_counter())

    def _entries(self, folder: Folder) -> Iterator[Entry]:
        model, name = self.service.model, self.service.name
        threshold = model.manifest.threshold if self.threshold is None else self.threshold
        with scratch_journal() as journal:
            with closing(Looker(model, folder, journal, self.video_fps).rows()) as looked:
                rows = {row["file"]: row for row in looked}
            # With no times there are no bursts, so a result never depends on which files came together.
            files = file_table((row | {"taken": None} for row in rows.values()), folder.name)
            found = _detections(Results(files, folder, journal, model.manifest, name, threshold, self.consistency))
        for file in folder.files:
            row, stamp = rows[file], self._arrivals.stamp(file)
            if folder.stamp(file) != stamp or ("failure" in row and self._is_held_back(row)):
                continue
            yield {
                "file": file,
                "detections": None if "failure" in row else found.get(file, []),
                **{key: row.get(key) for key in ("failure", "taken", "width", "height")},
                "model": name,
                "weights_hash": model.manifest.weights_hash,
                "precision": model.manifest.precision,
                "runtime": model.runtime,
                "threshold": threshold,
                "logged": datetime.now(timezone.utc).isoformat(timespec="seconds"),
                "fingerprint": row.get("fingerprint"),
                "bytes": stamp[0],
                "mtime_ns": stamp[1],
            }

    def _is_held_back(self, row: Row) -> bool:
        """A failure waits for its writer. A locked file is tried for as long as it is there, and logged once."""
        file = row["file"]
        return self._arrivals.wait_longer(file) or self.log.has_content(
            file, row.get("fingerprint"), self._arrivals.stamp(file)
        )


def _detections(results: Results) -> dict[str, list[Entry]]:
    """Each file's boxes from the threshold up."""
    found: dict[str, list[Entry]] = {}
    for part in results.parts(with_weak=False):
        boxes = part.boxes()
        boxes = boxes[boxes["confidence"] >= results.threshold]
        places = xyxy_to_xywh(boxes[XYXY].to_numpy()).round(5).tolist()
        for box, place in zip(boxes.astype(object).where(boxes.notna(), None).to_dict("records"), places, strict=True):
            entry = {"category": category(box["label"]), "species": box["label"], "bbox": place}
            entry |= {key: round(box[key], 5) for key in ("confidence", "probability")}
            if box["frame"] is not None:
                entry |= {key: box[key] for key in ("frame", "track", "mark")}
            found.setdefault(box["file"], []).append(entry)
    return found
