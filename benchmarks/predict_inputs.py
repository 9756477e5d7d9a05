"""The cards and models that `predict_speed.py` reads. Each is made once, and found again by its name."""

import struct
from datetime import datetime, timedelta

from PIL import ExifTags, Image
from real_data import DATA

from trapline.data.catalog import VAL_SPLITS, Catalog
from trapline.data.decoding import decode, encode_jpeg
from trapline.data.pictures import Pictures
from trapline.files import atomic_folder
from trapline.models.manifest import Manifest


def made(folder, write):
    if not folder.exists():
        with atomic_folder(folder) as partial:
            write(partial)
    return folder


def originals(size):
    """The bytes of real JPEGs: `full-size` is 3 to 12 MP, `largest` 12 MP, `small` 0.8 MP and `tiny` a thumbnail."""
    if size in ("small", "tiny"):
        paths = [path for path in sorted((DATA / "cct20-mini" / "images").iterdir())[::5] if pixels(path) < 1e6]
    else:
        paths = [p for p in sorted((DATA / "sd-cards").rglob("*.JPG")) if p.stat().st_size and pixels(p) > 2.9e6]
    files = [path.read_bytes() for path in ([max(paths, key=pixels)] if size == "largest" else paths)]
    return [encode_jpeg(decode(data, 128)) for data in files] if size == "tiny" else files


def pixels(path):
    with Image.open(path) as image:
        return image.width * image.height


def card(work, size, count):
    """Bursts of three, five minutes apart. Each copy differs, or trapline would know it again and skip it."""

    def write(folder):
        files = originals(size)
        for number in range(count):
            exif, data = Image.Exif(), files[number % len(files)]
            taken = datetime(2024, 5, 1) + timedelta(minutes=5 * (number // 3), seconds=number % 3)
            exif[ExifTags.Base.DateTime] = f"{taken:%Y:%m:%d %H:%M:%S}"
            marker, block = (b"\xfe", b"%08d" % number) if b"Exif" in data[:100] else (b"\xe1", exif.tobytes())
            segment = b"\xff" + marker + struct.pack(">H", len(block) + 2) + block
            (folder / f"{number:05}.jpg").write_bytes(data[:2] + segment + data[2:])

    return made(work / f"{count}-{size}", write)


def project_card(work, project, splits=VAL_SPLITS):
    """A project's images as a card, and their labels under the card's names."""
    chosen = Catalog.load(project / "out" / "splits").in_splits(*splits).fully_labelled()
    names = {file: f"{number:05}.jpg" for number, file in enumerate(chosen.images["file"])}

    def write(folder):
        pictures = Pictures(project / "out" / "catalog")
        for file, name in names.items():
            (folder / name).write_bytes(pictures.encoded(file))

    tables = (
        table.assign(file=table["file"].map(names).astype("str"))
        for table in (chosen.images, chosen.boxes, chosen.tags)
    )
    return made(work / f"images-{chosen.content_hash()[:8]}", write), Catalog(*tables)


def write_yolo(folder, classes, image_size, weights=None):
    """A YOLOv8n model folder on a 4:3 frame, with random weights or those of an Ultralytics checkpoint."""
    import torch

    from trapline.models.folder import save_model
    from trapline.models.yolov8.arm import Yolov8Arm

    torch.manual_seed(0)
    arm = Yolov8Arm(scale="n", rectangular=True, image_size=image_size)
    network = arm.build(len(classes))
    if weights:
        network.load_pretrained(str(weights))
    facts = {"arm": "yolov8n", "recipe": arm.model_dump(mode="json"), "data_hash": "", "cameras": []}
    save_model(network, Manifest(classes=classes, inputs=network.inputs, max_side=1024, **facts), folder)
    return network


def write_tiny_export(folder):
    """Quick to run, and so sure of itself that every picture has boxes."""
    from trapline.export.graphs import write_graphs

    write_graphs(write_yolo(folder, [f"species {number}" for number in range(15)], 64), folder)
    Manifest.load(folder).model_copy(update={"runtime": "onnx", "calibration": (1.0, 4.0)}).save(folder)
