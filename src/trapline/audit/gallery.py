"""The audit's pictures. None shows an image that is labelled or detected as a person."""

from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import pandas as pd

from trapline.audit.banner import Banner
from trapline.audit.heat import feature_maps, grad_cam
from trapline.audit.subject import Subject
from trapline.audit.trials import MOST_DETECTIONS, heat_figures, moved_picture
from trapline.data.boxes import XYXY, to_px
from trapline.data.decoding import encode_jpeg, rescale, resize
from trapline.data.detections import detections_table
from trapline.data.labels import category
from trapline.data.preprocessing import crop
from trapline.data.privacy import files_with_people
from trapline.files import digest

SIDE = 640
TRUE, DETECTED = (60, 255, 120), (255, 255, 255)
_MOVED_SHOWN = 4
_SMALL_BOX = 0.3
Entry = dict[str, Any]


@dataclass(frozen=True)
class Gallery:
    subject: Subject
    hidden: set[str]
    """Files known to show people. Evaluation covers only a part of train, so each picture is looked at again."""
    out: Path

    def heat(self, images: pd.DataFrame, layer: str | None, banners: dict[str, Banner]) -> list[Entry]:
        """Each image with the heat of its detections; where there is none, with that of the model's best guess."""
        entries = []
        for image in images.itertuples():
            picture, (boxes, labels) = self.subject.read(image.file), self.subject.truth(image.file)
            if not self._may_show(image.file, picture):
                continue
            (found,) = self.subject.detector.detect([picture])
            detected = int(np.sum(found.confidence >= self.subject.detector.manifest.threshold))
            found = found.take(np.arange(len(found.confidence))[: np.clip(detected, 1, MOST_DETECTIONS)])
            maps = [heat.values for heat in grad_cam(self.subject.network, picture, found, layer) if heat]
            named = ", ".join(
                f"{s} {c:.2f}" for s, c in zip(self.subject.species(found), found.confidence, strict=True)
            )
            caption = f"Labelled {', '.join(dict.fromkeys(labels))}; "
            caption += f"found {named}." if detected else f"not found (best guess: {named or 'none'})."
            if maps:
                heat = np.max(maps, axis=0)
                figures = heat_figures(heat, boxes, banners.get(image.location, Banner()))
                where = "in its own box" if self.subject.own_boxes else "on the animal"
                caption += f" {figures['heat_in_box']:.0%} of the heat is {where}; chance is {figures['chance']:.0%}."
                caption += " Heat on the banner." * (figures["banner_flagged"] == 1)
                picture = _overlay(picture, heat)
            entries.append(self._save("heat", image, caption, picture, boxes, found.xyxy_norm))
        return entries

    def features(self, images: pd.DataFrame) -> list[Entry]:
        entries = []
        for image in images.itertuples():
            picture, boxes = self.subject.read(image.file), self.subject.truth(image.file)[0]
            for caption, heat in feature_maps(self.subject.network, picture).items():
                drawn = _colours(heat.values, picture)
                entries.append(self._save("features", image, caption, drawn, boxes) | {"layer": heat.layer})
        return entries

    def moved(self, moved: pd.DataFrame) -> list[Entry]:
        """A few moved animals, those that changed species first."""
        rows = self._showable(moved.merge(self.subject.catalog.images[["file", "split"]]).dropna(subset="species"))
        rows = rows[~rows["host"].isin(self.hidden)].sort_values("follows_surroundings", ascending=False, kind="stable")
        entries = []
        for row in rows.head(_MOVED_SHOWN).itertuples():
            picture = moved_picture(self.subject, row.file, row.truth, row.host)
            if self._may_show(row.file, picture):
                caption = f"{row.label} moved into a frame of {row.host_label}: named {row.species}."
                box = self.subject.truth(row.file)[0][[row.truth]]
                entries.append(self._save("moved", row, caption, picture, box) | {"host": row.host})
        return entries

    def labels(self, suspects: pd.DataFrame, count: int) -> list[Entry]:
        pictures = ((row, self.subject.read(row.file)) for row in self._showable(suspects).itertuples())
        entries = []
        for row, picture in islice(((r, p) for r, p in pictures if self._may_show(r.file, p)), count):
            box = np.array([[getattr(row, corner) for corner in XYXY]])
            if row.problem == "missing box":
                caption, boxes = f"No box on this {row.likely_label}", (self.subject.truth(row.file)[0], box)
            elif row.problem == "wrong tag":
                caption, boxes = f"Tagged {row.given_label}, looks like {row.likely_label}", (box[:0], box)
            else:
                caption, boxes = f"Labelled {row.given_label}, looks like {row.likely_label}", (box, box[:0])
            caption = f"{row.rank}. {caption} (suspicion {row.suspicion:.2f})."
            entries.append(
                self._save("labels", row, caption, _with_close_up(picture, box[0]), *boxes) | {"rank": row.rank}
            )
        return entries

    def _showable(self, rows: pd.DataFrame) -> pd.DataFrame:
        return rows[~rows["file"].isin(self.hidden)]

    def _may_show(self, file: str, picture: np.ndarray) -> bool:
        if file in self.hidden:
            return False
        catalog, detector = self.subject.catalog, self.subject.detector
        if "person" not in map(category, detector.manifest.classes):
            return True
        detections = detections_table([file], detector.detect([picture]), detector.manifest.labels)
        return not files_with_people(catalog.where(catalog.images["file"] == file), detections)

    def _save(self, folder: str, image: Any, caption: str, picture: np.ndarray, *boxes: np.ndarray) -> Entry:
        """With true boxes in green, then any detected ones in white."""
        drawn = rescale(picture, SIDE / max(picture.shape[:2]))
        colours = DETECTED if self.subject.own_boxes else TRUE, DETECTED
        for xyxy_norm, colour, thickness in zip(boxes, colours, (2, 1), strict=False):
            for left, top, right, bottom in to_px(xyxy_norm, drawn).round().astype(int).tolist():
                cv2.rectangle(drawn, (left, top), (right, bottom), colour, thickness)
        path = f"{folder}/{digest(image.file, caption)[:12]}.jpg"
        (self.out / folder).mkdir(exist_ok=True)
        (self.out / path).write_bytes(encode_jpeg(drawn, 85))
        return {"path": path, "file": image.file, "split": image.split, "caption": caption}


def _with_close_up(picture: np.ndarray, xyxy_norm: np.ndarray) -> np.ndarray:
    """A small box, enlarged and at full contrast, in the corner farthest from it."""
    if max(xyxy_norm[2:] - xyxy_norm[:2]) > _SMALL_BOX:
        return picture
    side = min(picture.shape[:2]) // 2
    columns, rows = (
        slice(side) if past_middle else slice(-side, None) for past_middle in xyxy_norm[:2] + xyxy_norm[2:] > 1
    )
    shown = picture.copy()
    shown[rows, columns] = crop(picture, xyxy_norm, side, context=1.3).pixels
    return shown


def _colours(values: np.ndarray, picture: np.ndarray) -> np.ndarray:
    colours = cv2.applyColorMap((values * 255).astype(np.uint8), cv2.COLORMAP_INFERNO)
    return resize(cv2.cvtColor(colours, cv2.COLOR_BGR2RGB), *picture.shape[:2])


def _overlay(picture: np.ndarray, heat: np.ndarray) -> np.ndarray:
    """Heat on the picture in grey, clear where there is none, so that the scene stays visible."""
    opacity = 0.6 * np.sqrt(resize(heat, *picture.shape[:2]).clip(0, 1))[..., None]
    grey = cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY)[..., None]
    return (grey * (1 - opacity) + _colours(0.25 + 0.75 * heat, picture) * opacity).astype(np.uint8)
