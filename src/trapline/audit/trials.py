"""What is tried on each image, as tables with a row for each detection or moved animal."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from trapline.audit.alterations import box_mask, cover, move
from trapline.audit.banner import PICTURES_NEEDED, Banner, find_banner
from trapline.audit.heat import grad_cam
from trapline.audit.subject import Subject
from trapline.data.boxes import area, iou
from trapline.evaluation.sampling import shuffled, spread
from trapline.progress import progress

MOST_DETECTIONS = 5
SAME_BOX = 0.5
BANNER_HEAT = 0.1
"""A map is flagged if the banner has this share of it, and twice what the banner's area would get."""

HEAT_FIGURES = ["heat_in_box", "chance", "pointing", "banner_flagged", "survives_covering"]
_LARGEST_MOVED = 0.4
"""A larger box leaves too little of the host's frame to test."""


def find_banners(subject: Subject, cameras: pd.Series, seed: int) -> dict[str, Banner]:
    images = subject.catalog.images
    chosen = spread(images[images["location"].isin(cameras)], seed).groupby("location").head(PICTURES_NEEDED)
    return {
        str(camera): find_banner([subject.pictures.read(file, 512) for file in rows["file"]])
        for camera, rows in chosen.groupby("location")
    }


def measure_heat(
    subject: Subject, images: pd.DataFrame, layer: str | None, banners: Mapping[str, Banner], covered: int
) -> pd.DataFrame:
    """A row for each detection, false alarms too. `truth` is the row of the image's nearest true box.

    In each split, the first `covered` images with a found animal are run again with the animals covered.
    """
    rows = []
    covers_left = dict.fromkeys(images["split"], covered)
    for image in progress(images.itertuples(), "Auditing", total=len(images)):
        picture, (boxes, labels) = subject.read(image.file), subject.truth(image.file)
        found = subject.detect(picture)
        found = found.take(np.arange(len(found.confidence))[:MOST_DETECTIONS])
        if not len(found.confidence):
            continue
        overlaps = iou(found.xyxy_norm[:, None], boxes)
        nearest, hit = overlaps.argmax(axis=1), overlaps.max(axis=1) >= SAME_BOX
        survives = np.full(len(hit), np.nan)
        if hit.any() and covers_left[image.split]:
            covers_left[image.split] -= 1
            left = subject.detect(cover(picture, boxes))
            survives[hit] = (iou(found.xyxy_norm[hit, None], left.xyxy_norm) >= SAME_BOX).any(axis=1)
        species = subject.species(found)
        for index, heat in enumerate(grad_cam(subject.network, picture, found, layer)):
            row = {
                "file": image.file,
                "truth": nearest[index],
                "label": labels[nearest[index]],
                "species": species[index],
                "hit": hit[index],
                "survives_covering": survives[index],
            }
            if heat is not None:
                row |= {"layer": heat.layer, **heat_figures(heat.values, boxes, banners.get(image.location, Banner()))}
            rows.append(row)
    table = pd.DataFrame(rows, columns=["file", "truth", "label", "species", "hit", "layer", *HEAT_FIGURES])
    return table.astype({"hit": bool, **dict.fromkeys(HEAT_FIGURES, float)})


def heat_figures(heat: np.ndarray, xyxy_norm: np.ndarray, banner: Banner) -> dict[str, float]:
    inside = box_mask(xyxy_norm, heat.shape)
    printed = box_mask(banner.xyxy_norm, heat.shape) & ~inside
    on_banner = heat[printed].sum() / heat.sum()
    return {
        "heat_in_box": float(heat[inside].sum() / heat.sum()),
        "chance": float(inside.mean()),
        # The hottest point is often a plateau, of which no corner may decide.
        "pointing": float(inside[heat >= heat.max() * (1 - 1e-6)].mean() >= 0.5),
        "banner_flagged": float(on_banner >= max(BANNER_HEAT, 2 * printed.mean())) if printed.any() else np.nan,
    }


def move_animals(subject: Subject, detections: pd.DataFrame, count: int, seed: int) -> pd.DataFrame:
    """Put rightly named animals into training frames of another species, and see which of the two is named.

    Hosts come from train because that is where a shortcut was learnt, whether or not the other splits have it.
    """
    images = subject.catalog.images.set_index("file", drop=False)
    named = detections[detections["hit"] & (detections["species"] == detections["label"])].drop_duplicates("file")
    # Species take turns, or a shortcut to the rarer ones would go untried.
    named = named.set_index("file", drop=False).loc[shuffled(images.loc[named["file"]], seed)["file"]]
    named = named.iloc[np.argsort(named.groupby("label").cumcount().to_numpy(), kind="stable")]
    hosts = _hosts(subject, seed)
    rows: list[tuple[str, int, str, str, str, str | None]] = []
    with progress(None, "Moving animals", total=min(count, len(named))) as bar:
        for guest in named.itertuples(index=False):
            box = subject.truth(guest.file)[0][guest.truth]
            others = hosts[hosts["label"] != guest.label]
            if len(rows) == count or others.empty or area(box) > _LARGEST_MOVED:
                continue
            same_light = others[others["night"] == images["night"][guest.file]]
            others = same_light if len(same_light) else others
            host = others.iloc[len(rows) % len(others)]
            (found,) = subject.detector.detect([moved_picture(subject, guest.file, guest.truth, host["file"])])
            there = subject.species(found)[iou(box, found.xyxy_norm) >= SAME_BOX]
            rows.append((guest.file, guest.truth, guest.label, host["file"], host["label"], next(iter(there), None)))
            bar.update()
    table = pd.DataFrame(rows, columns=["file", "truth", "label", "host", "host_label", "species"])
    follows = (table["species"] == table["host_label"]).astype(float)
    return table.assign(follows_surroundings=follows.where(table["species"].notna()))


def moved_picture(subject: Subject, file: str, truth: int, host: str) -> np.ndarray:
    return move(subject.read(file), subject.truth(file)[0][truth], subject.read(host), subject.truth(host)[0])


def _hosts(subject: Subject, seed: int) -> pd.DataFrame:
    """Training images of a single species, with its `label`."""
    labels = subject.catalog.boxes[["file", "label"]].drop_duplicates().drop_duplicates("file", keep=False)
    return spread(subject.boxed_images("train").merge(labels, on="file"), seed)
