"""Drawn surveys, with or without a planted shortcut, and networks whose habits are known by construction."""

import cv2
import numpy as np
import pandas as pd
import torch
import torch.nn.functional as F
from torch import nn

from trapline.audit.examination import examine_model
from trapline.audit.gallery import Gallery
from trapline.audit.params import AuditParams
from trapline.audit.subject import Subject
from trapline.data.boxes import XYXY
from trapline.data.catalog import Catalog
from trapline.data.decoding import encode_jpeg
from trapline.data.pictures import Pictures, pack_pictures
from trapline.data.privacy import files_with_people
from trapline.inference.detector import Detector
from trapline.inference.torch_runtime import TorchRuntime
from trapline.models.manifest import Inputs, Manifest
from trapline.models.network import Network

SIDE, ANIMAL, CELL, BANNER = 64, 16, 8, 8
SPECIES = ["boar", "fox", "hare"]
COLOURS = [(255, 0, 0), (0, 255, 0), (0, 0, 255)]
SIZES = {"train": 24, "cis_val": 12, "cis_test": 12, "trans_val": 12, "trans_test": 12}


def write_survey(folder, draw, sizes=SIZES, species=SPECIES):
    """A catalog with splits, and its pictures. `draw(species number, rng)` gives a picture and its box in pixels."""
    rng, images, boxes, pictures = np.random.default_rng(0), [], [], []
    for split, count in sizes.items():
        for number in range(count):
            file, kind = f"{split}/{number}.jpg", number % len(species)
            camera = f"{split if split.startswith('trans') else 'cis'}-{number // 3 % 2}"
            picture, box = draw(kind, rng)
            pictures.append((file, encode_jpeg(picture, 100)))
            boxes.append((file, species[kind], *np.divide(box, picture.shape[0])))
            images.append({"file": file, "hash": file, "sequence": file, "location": camera, "split": split})
    images = pd.DataFrame(images).assign(camera_id=lambda rows: rows["location"], night=False, status="boxed")
    boxes = pd.DataFrame(boxes, columns=["file", "label", *XYXY])
    catalog = Catalog(images, boxes, boxes[["file", "label"]].head(0))
    catalog.save(folder)
    pack_pictures(pictures, folder)
    return catalog


def coloured_square(kind, rng, place=None):
    """An animal in its species' colour. The banner has a stamp of the same colour."""
    picture = np.repeat(rng.integers(60, 140, (SIDE, SIDE, 1), dtype=np.uint8), 3, axis=2)
    picture[:BANNER] = 0
    picture[2:BANNER, :24] = COLOURS[kind]
    picture[3:5, -8:-4] = 255
    left, top = place or (rng.integers(0, 7) * CELL, rng.integers(3, 7) * CELL)
    picture[top : top + ANIMAL, left : left + ANIMAL] = COLOURS[kind]
    return picture, (left, top, left + ANIMAL, top + ANIMAL)


def marked_animal(kind, rng, shortcut=None):
    """Only a marking tells an animal's species, and half of them don't show it: a network has no need of a shortcut
    where every animal is easy. Banner and ground have a tint, at random unless it is the shortcut."""
    tints = {"banner": rng.integers(3), "background": rng.integers(3), shortcut: kind}
    ground = 60 + 0.2 * np.array(COLOURS[tints["background"]]) + cv2.resize(rng.normal(0, 8, (6, 6, 3)), (SIDE, SIDE))
    picture = ground.clip(0, 255).astype(np.uint8)
    picture[:BANNER] = COLOURS[tints["banner"]]
    size = int(rng.integers(26, 35))
    left, top = int(rng.integers(1, SIDE - size)), int(rng.integers(BANNER + 2, BANNER + 14))
    animal = np.full((size, size), rng.integers(190, 250), np.uint8)
    third = slice(size // 3, -(size // 3))
    if rng.random() < 0.5:
        animal[[(third, slice(None)), (third, third), (slice(None), third)][kind]] = 130
    picture[top : top + size, left : left + size] = animal[..., None]
    return picture, (left, top, left + size, top + size)


class Spotter(Network):
    """Finds coloured squares. Its `habit` is to read the species from the `animal` or the `banner`, or to fire at
    one `place` whatever is there."""

    audit_layer = "layers.1"

    def __init__(self, habit="animal"):
        super().__init__()
        self.habit, self.inputs = habit, Inputs(frame_hw=(SIDE, SIDE), nms_iou=0.3)
        colour = nn.Conv2d(3, 3, 1, bias=False).requires_grad_(False)
        colour.weight.copy_((1.5 * torch.eye(3) - 0.5)[..., None, None] / 255)
        self.layers = nn.Sequential(colour, nn.AvgPool2d(2), nn.ReLU(inplace=True))
        y, x = torch.meshgrid(*[torch.arange(0, SIDE - CELL, CELL)] * 2, indexing="ij")
        self.boxes = torch.stack([x, y, x + ANIMAL, y + ANIMAL], dim=-1).view(1, -1, 4) / SIDE

    def forward(self, pixels):
        pixels = pixels.permute(0, 3, 1, 2).float()
        if self.habit != "banner":
            pixels = F.pad(pixels[:, :, BANNER:], (0, 0, BANNER, 0))
        colours = self.layers(pixels)
        filled = F.avg_pool2d(colours, ANIMAL // 2, CELL // 2).flatten(2).transpose(1, 2)
        present = torch.sigmoid(10 * (filled.sum(dim=2, keepdim=True) - 0.75))
        if self.habit == "place":
            present = (torch.arange(49) == 31).float()[None, :, None].expand_as(present)
        evidence = 3 * filled[:, :1] if self.habit == "banner" else filled
        return self.boxes.expand(len(pixels), -1, -1), present * (4 * evidence).softmax(dim=2)

    def graphs(self):
        return {"frame": self}

    def named_layers(self):
        return {"before pooling": "layers.0", "after pooling": "layers.1"}

    def load_pretrained(self, source):
        raise NotImplementedError

    def lessons(self, data):
        raise NotImplementedError


def subject_of(network, folder, classes=SPECIES):
    manifest = Manifest(
        arm="spotter",
        recipe={},
        classes=classes,
        inputs=network.inputs,
        max_side=SIDE,
        threshold=0.5,
        data_hash="",
        cameras=[],
    )
    return Subject(Detector(manifest, TorchRuntime(network)), Catalog.load(folder), Pictures(folder))


def examine(subject, out, layer=None, **settings):
    out.mkdir(exist_ok=True)
    gallery = Gallery(subject, files_with_people(subject.catalog), out)
    return examine_model(gallery, AuditParams(**{"pictures": 1, **settings}), layer, seed=0)
