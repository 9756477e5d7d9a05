"""Small labelled folders, written independently of the readers."""

import json
import zlib

import numpy as np
from PIL import Image

WIDTH, HEIGHT = 80, 40
BOX = [8, 10, 32, 20]
BOX_XYXY = [0.1, 0.25, 0.5, 0.75]


def write_image(path, key=None, size=(WIDTH, HEIGHT), **save):
    """Its pixels depend on `key` alone."""
    path.parent.mkdir(parents=True, exist_ok=True)
    rng = np.random.default_rng(zlib.crc32(str(key or path).encode()))
    Image.fromarray(rng.integers(0, 255, (size[1], size[0], 3), np.uint8)).save(path, "JPEG", **save)


def rows(cameras, sequences=6, frames=2, labels=("deer", "fox"), start=0):
    return [
        {
            "file": f"{camera}/IMG_{sequence * frames + frame:04}.JPG",
            "location": camera,
            "seq_id": f"{camera}-{sequence}",
            "datetime": f"2024-03-{1 + sequence % 28:02} 10:{sequence // 28:02}:{frame:02}",
            "label": labels[sequence % len(labels)],
            "bbox": BOX,
        }
        for camera in cameras
        for sequence in range(start, start + sequences)
        for frame in range(frames)
    ]


def write_coco(folder, records, name="labels.json", images=True):
    """A record with no label has no annotation; `key` chooses its pixels."""
    names = sorted({record["label"] for record in records if record.get("label")} | {"empty"})
    document = {"images": [], "annotations": [], "categories": [{"id": n, "name": c} for n, c in enumerate(names)]}
    for number, record in enumerate(records):
        if images:
            write_image(folder / record["file"], record.get("key", record["file"]))
        image = {"id": number, "file_name": record["file"], "width": WIDTH, "height": HEIGHT}
        document["images"].append(image | {k: record[k] for k in ("location", "seq_id", "datetime") if k in record})
        if record.get("label"):
            annotation = {"id": number, "image_id": number, "category_id": names.index(record["label"])}
            extras = {k: record[k] for k in ("bbox", "category_id", "sequence_level_annotation") if k in record}
            document["annotations"].append(annotation | extras)
    (folder / name).parent.mkdir(parents=True, exist_ok=True)
    (folder / name).write_text(json.dumps(document))
    return folder


def snapshot(folder):
    return {p.relative_to(folder).as_posix(): p.read_bytes() for p in folder.rglob("*") if p.is_file()}
