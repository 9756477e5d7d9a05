"""A small drawn survey, for trying the pipeline with no data."""

from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from trapline.data.decoding import encode_jpeg
from trapline.files import write_json

SAMPLE_CAMERA_PREFIX = "sample-"
_CAMERAS = ("brook", "copse", "fen", "glade", "heath", "marsh", "pond", "ridge")
_HEIGHT, _WIDTH = 192, 256
_BURSTS = (("fox", 2), ("boar", 2), ("heron", 2), ("fox", 2), ("boar", 1), ("heron", 1), ("empty", 1))
_NIGHT_BURSTS = (1, 3)
_FOX_GROUP = 3
"""Foxes come in threes, so that even one held-out camera has the ten boxes that a gate asks of a class."""

Colour = tuple[int, int, int]
_ANIMALS: dict[str, list[tuple[Colour, list[tuple[int, int]]]]] = {
    "fox": [
        ((235, 110, 25), [(0, 25), (25, 35), (68, 30), (72, 0), (82, 18), (100, 38), (76, 55), (72, 100), (60, 100),
                          (58, 70), (42, 70), (40, 100), (28, 100), (25, 58), (5, 55)]),
        ((255, 250, 240), [(0, 25), (12, 30), (14, 56), (5, 55)]),
    ],
    "boar": [
        ((35, 25, 25), [(0, 40), (12, 10), (45, 0), (75, 15), (100, 55), (96, 72), (76, 76), (74, 100), (60, 100),
                        (58, 82), (28, 82), (26, 100), (10, 100), (4, 70)]),
        ((250, 240, 200), [(82, 64), (86, 36), (92, 64)]),
    ],
    "heron": [
        ((215, 235, 255), [(0, 62), (22, 36), (50, 34), (52, 0), (76, 0), (76, 50), (56, 70), (20, 70)]),
        ((255, 215, 0), [(76, 2), (100, 10), (76, 16)]),
        ((255, 215, 0), [(32, 70), (48, 70), (48, 100), (32, 100)]),
    ],
}  # fmt: skip
"""Coloured polygons in a square of side 100, facing right."""
_SIZES_WH = {"fox": (62, 44), "boar": (96, 68), "heron": (56, 100)}


def write_sample(folder: Path, seed: int = 0, cameras: int = len(_CAMERAS)) -> None:
    """Write 11 pictures from each camera, labelled in the COCO Camera Traps format."""
    categories = ["empty", *_ANIMALS]
    images: list[dict[str, Any]] = []
    annotations: list[dict[str, Any]] = []
    for number, place in enumerate(_CAMERAS[:cameras]):
        camera, rng = SAMPLE_CAMERA_PREFIX + place, np.random.default_rng([seed, number])
        (folder / camera).mkdir(parents=True, exist_ok=True)
        background = _background(rng)
        for burst, (label, frames) in enumerate(_BURSTS):
            night = burst in _NIGHT_BURSTS
            for frame in range(1, frames + 1):
                picture, boxes = _photograph(background, label, night, rng)
                file = f"{camera}/IMG_{burst + 1:02}{frame:02}.jpg"
                (folder / file).write_bytes(encode_jpeg(picture))
                taken = datetime(2024, 5, 1 + burst, 23 if night else 11) + timedelta(minutes=number, seconds=frame)
                images.append(
                    {"id": file, "file_name": file, "width": _WIDTH, "height": _HEIGHT, "location": camera}
                    | {"seq_id": f"{camera}-{burst + 1}", "frame_num": frame, "datetime": str(taken)}
                )
                for bbox in [{"bbox": box} for box in boxes] or [{}]:
                    annotations.append(
                        {"id": len(annotations), "image_id": file, "category_id": categories.index(label), **bbox}
                    )
    write_json(
        folder / "annotations.json",
        {
            "info": {"description": "Drawn by trapline; no real animal is in it."},
            "categories": [{"id": number, "name": name} for number, name in enumerate(categories)],
            "images": images,
            "annotations": annotations,
        },
    )


def _background(rng: np.random.Generator) -> np.ndarray:
    ground = rng.uniform((70, 95, 45), (150, 160, 110))
    patches = cv2.resize(rng.normal(0, 14, (6, 8, 3)), (_WIDTH, _HEIGHT), interpolation=cv2.INTER_CUBIC)
    picture = np.clip(ground + patches, 0, 255).astype(np.uint8)
    picture[: rng.integers(10, 50)] = rng.integers((100, 130, 160), (150, 170, 200))
    for x in rng.integers(0, _WIDTH, rng.integers(2, 6)).tolist():
        foot = x + int(rng.integers(-12, 12)), int(rng.integers(60, 130))
        cv2.line(picture, (x, 0), foot, (ground * 0.7).tolist(), int(rng.integers(4, 11)))
    return picture


def _photograph(
    background: np.ndarray, label: str, night: bool, rng: np.random.Generator
) -> tuple[np.ndarray, list[list[int]]]:
    picture, boxes = background.copy(), []
    count = {"empty": 0, "fox": _FOX_GROUP}.get(label, 1)
    for lane in range(count):
        width, height = (round(side * scale) for scale in [rng.uniform(0.85, 1.2)] for side in _SIZES_WH[label])
        left = lane * _WIDTH // count + int(rng.integers(2, _WIDTH // count - width - 2))
        top = int(rng.integers(40, _HEIGHT - height - 4))
        faces_left = rng.random() < 0.5
        for colour, corners in _ANIMALS[label]:
            shares = np.array(corners) / 100
            if faces_left:
                shares[:, 0] = 1 - shares[:, 0]
            cv2.fillPoly(picture, [np.round(shares * (width - 1, height - 1) + (left, top)).astype(np.int32)], colour)
        boxes.append([left, top, width, height])
    if night:
        picture = np.repeat(picture.max(axis=2, keepdims=True), 3, axis=2) * 0.7
    grain = rng.normal(0, 3, (_HEIGHT, _WIDTH, 1))
    return np.clip(picture + grain, 0, 255).astype(np.uint8), boxes
