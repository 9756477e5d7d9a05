"""The names of the box losses. Importing it loads no torch."""

from typing import Literal

BoxLossName = Literal[
    "iou",
    "giou",
    "diou",
    "ciou",
    "eiou",
    "focal-eiou",
    "siou",
    "alpha-iou",
    "alpha-ciou",
    "wiou-v1",
    "wiou-v2",
    "wiou-v3",
]
