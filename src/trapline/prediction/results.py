"""The results of a prediction, read from the journal a few sequences at a time, so that memory stays flat."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from trapline.data.boxes import XYXY
from trapline.data.detections import Found, best_species, detections_table
from trapline.inference.detector import MIN_CONFIDENCE
from trapline.inference.sequences import pool_over_sequences
from trapline.models.manifest import Manifest
from trapline.prediction.journal import Journal
from trapline.prediction.looking import LOOKED_AT, box_record
from trapline.prediction.repeats import MIN_SEQUENCES, repeated
from trapline.prediction.sources import Source
from trapline.prediction.tracking import fleeting, track

TIME_CONSISTENCY = ("off", "video", "all")
PART_BOXES = 5000


class Part(NamedTuple):
    """Some whole sequences.

    `detections` is the detections table, with these columns besides:
        frame    in a video, the frame's number
        track    numbers the animals of a sequence, for boxes above the threshold
        mark     `repeated` for scenery, `fleeting` for a box that no other frame confirms
        counted  whether the box is above the threshold and unmarked
    """

    detections: pd.DataFrame
    files: pd.DataFrame

    def boxes(self) -> pd.DataFrame:
        """A row for each box, with its likeliest species and its file's camera, sequence and time."""
        return best_species(self.detections).merge(self.files[["file", "camera", "sequence", "taken"]], on="file")


@dataclass
class Results:
    files: pd.DataFrame
    """See `file_table`."""
    source: Source
    journal: Journal
    manifest: Manifest
    model_name: str
    threshold: float
    time_consistency: str
    _repeated: dict[str, list[int]] = field(init=False, default_factory=dict)

    def __post_init__(self) -> None:
        self._record = box_record(len(self.manifest.labels))
        for _, files in self.files.dropna(subset="key").groupby("camera"):
            if files.loc[files["taken"].notna(), "sequence"].nunique() >= MIN_SEQUENCES:
                self._find_repeats(files)

    def parts(self, with_weak: bool = True) -> Iterator[Part]:
        """Most boxes are under the threshold, and change nothing that is counted.

        The model gives every picture its best box, however weak, but an empty picture should read as empty.
        """
        floor = min(self.threshold, MIN_CONFIDENCE) if with_weak else min(self.threshold, self.manifest.threshold)
        sequences, start, count = self.files["sequence"].tolist(), 0, 0
        boxes, repeats = [], []
        for end, (file, key) in enumerate(zip(self.files["file"].tolist(), self.files["key"].tolist(), strict=True), 1):
            every = self.boxes_of(key)
            kept, repeats_here = every["confidence"] >= floor, np.zeros(len(every), bool)
            repeats_here[self._repeated.get(file, [])] = True
            boxes.append(every[kept])
            repeats.append(repeats_here[kept])
            count += len(boxes[-1]) + 1
            if end == len(sequences) or (count >= PART_BOXES and sequences[end] != sequences[end - 1]):
                yield self._part(self.files.iloc[start:end].reset_index(drop=True), boxes, np.concatenate(repeats))
                boxes, repeats, start, count = [], [], end, 0

    def boxes_of(self, key: Any) -> np.ndarray:
        """One file's boxes as the model gave them; see `box_record`."""
        return np.frombuffer(b"" if pd.isna(key) else self.journal.boxes(key), self._record)

    def _find_repeats(self, files: pd.DataFrame) -> None:
        owners, numbers, kept = [], [], []
        for owner, key in enumerate(files["key"].tolist()):
            boxes = self.boxes_of(key)
            sure = np.flatnonzero((boxes["confidence"] >= self.threshold) & (boxes["rank"] < LOOKED_AT))
            owners += [owner] * len(sure)
            numbers += sure.tolist()
            kept.append(boxes[sure].tobytes())
        boxes, files = np.frombuffer(b"".join(kept), self._record), files.iloc[owners]
        sequences, taken = pd.factorize(files["sequence"])[0], files["taken"].to_numpy()
        marks = repeated(boxes["xyxy_norm"], boxes["confidence"], boxes["look"], sequences, taken)
        for file, number in zip(files["file"][marks].tolist(), np.array(numbers)[marks].tolist(), strict=True):
            self._repeated.setdefault(file, []).append(number)

    def _part(self, files: pd.DataFrame, boxes_by_file: list[np.ndarray], repeats: np.ndarray) -> Part:
        counts = np.array([len(boxes) for boxes in boxes_by_file])
        starts, owner = np.cumsum(counts) - counts, np.repeat(np.arange(len(files)), counts)
        boxes = np.frombuffer(b"".join(boxes.tobytes() for boxes in boxes_by_file), self._record)
        sequence = pd.factorize(files["sequence"])[0][owner]
        detections = self._pooled(boxes, sequence)
        box = detections["box"].to_numpy()

        marks = np.full(len(boxes), None, object)
        marks[repeats] = "repeated"
        in_video = files["frame_rate"].notna().to_numpy()[owner]
        frame = np.where(in_video, boxes["frame"], files["position"].to_numpy()[owner])
        looked_at = files["pictures"].groupby(files["sequence"]).transform("sum").to_numpy()[owner]
        labels = pd.factorize(best_species(detections)["label"])[0]
        sure, tracks = np.flatnonzero((boxes["confidence"] >= self.threshold) & pd.isna(marks)), np.full(len(boxes), -1)
        for rows in np.split(sure, np.flatnonzero(np.diff(sequence[sure])) + 1) if len(sure) else []:
            tracks[rows] = track(frame[rows], labels[rows], boxes["xyxy_norm"][rows])
            if self.time_consistency == "all" or (self.time_consistency == "video" and in_video[rows[0]]):
                marks[rows[fleeting(tracks[rows], looked_at[rows[0]])]] = "fleeting"

        detections = detections.assign(
            file=files["file"].array.take(owner[box]),
            box=box - starts[owner[box]],
            frame=pd.arrays.IntegerArray(frame[box], ~in_video[box]),
            track=pd.arrays.IntegerArray(tracks[box], tracks[box] < 0),
            mark=marks[box],
            counted=((tracks >= 0) & pd.isna(marks))[box],
        )
        return Part(detections.astype(dict.fromkeys([*XYXY, "probability"], float)), files)

    def _pooled(self, boxes: np.ndarray, sequence: np.ndarray) -> pd.DataFrame:
        """The detections table with `box` as the row in `boxes`. Each frame of a video votes as a photo does."""
        found = Found(boxes["xyxy_norm"], boxes["confidence"], boxes["probabilities"], boxes["rank"])
        detections = detections_table([""], [found], self.manifest.labels)
        picture = np.cumsum(boxes["rank"] == 0)
        detections["file"] = picture[detections["box"].to_numpy()]
        return pool_over_sequences(detections, pd.Series(sequence).groupby(picture).first(), self.manifest)
