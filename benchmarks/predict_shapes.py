"""A YOLOv8n that finds something, and a project to score it on, in a few minutes and with no download.

It learns generated shapes on small pictures. The project's pictures are 640 × 480, with a few such ones set into them.
"""

import cv2
import numpy as np
import pandas as pd
import safetensors.torch
import torch
from yolo_train import SHAPES, draw, write_shapes

from trapline.data.boxes import XYXY
from trapline.data.catalog import Catalog
from trapline.data.decoding import encode_jpeg
from trapline.data.pictures import Pictures, pack_pictures
from trapline.files import digest
from trapline.models.network import TrainingSet
from trapline.models.yolov8.arm import Yolov8Arm
from trapline.training.examples import training_examples
from trapline.training.loop import fit

TILE, ACROSS = 128, 5
CHECKPOINT = "shapes.safetensors"


def write_shapes_project(folder):
    write_catalog(folder / "out")
    write_shapes(folder, TILE, {"train": 512})
    torch.manual_seed(0)
    network = Yolov8Arm(preset="cpu", image_size=TILE, epochs=12, close_mosaic=0, zoom=0.2).build(len(SHAPES))
    fit(network, TrainingSet(training_examples(Catalog.load(folder), SHAPES), Pictures(folder), 0), devices=1)
    weights = {name: tensor.contiguous().clone() for name, tensor in network.state_dict().items()}
    safetensors.torch.save_file(weights, folder / CHECKPOINT)


def write_catalog(out):
    rng, images, boxes, pictures = np.random.default_rng(1), [], [], []
    for number, split in enumerate(["train"] * 64 + ["cis_val"] * 100):
        file, size = f"{number}.jpg", (ACROSS * TILE, ACROSS * TILE * 3 // 4)
        picture = cv2.resize(rng.integers(0, 110, (6 * ACROSS, 8 * ACROSS, 3), np.uint8), size)
        for place in rng.permutation(ACROSS**2)[:4]:
            (tile, drawn), (row, column) = draw(TILE, rng), divmod(place, ACROSS)
            picture[row * len(tile) : (row + 1) * len(tile), column * TILE : (column + 1) * TILE] = tile
            boxes += [(file, label, *(np.add(corners, [column, row] * 2) / ACROSS)) for label, *corners in drawn]
        pictures.append((file, encode_jpeg(picture)))
        images.append({"file": file, "hash": digest(pictures[-1][1]), "sequence": file, "split": split})
    images = pd.DataFrame(images).assign(location="drawn", night=False, status="boxed")
    tags = pd.DataFrame(columns=["file", "label"])
    Catalog(images, pd.DataFrame(boxes, columns=["file", "label", *XYXY]), tags).save(out / "splits")
    pack_pictures(pictures, out / "catalog")
