"""Shifted copies of the val images."""

import numpy as np
import pytest

from trapline.data.catalog import VAL_SPLITS, Catalog
from trapline.data.pictures import Pictures
from trapline.export.nudging import NudgedPictures, with_nudged_copies


@pytest.mark.parametrize(("room", "looks"), [(1.9, 1), (3.5, 3), (100, 4)])
def test_each_copy_is_its_picture_moved_by_a_pixel_more_with_its_own_labels(prepared, room, looks, monkeypatch):
    monkeypatch.setattr("trapline.export.nudging.MIN_BOXES", 1)
    val, pictures = Catalog.load(prepared.path("splits")).in_splits(*VAL_SPLITS), Pictures(prepared.path("catalog"))
    count = len(val.images)
    more = with_nudged_copies(val, int(room * count))
    assert more.images["file"].nunique() == looks * count
    assert more.images["sequence"].nunique() == looks * val.images["sequence"].nunique()
    assert len(more.boxes.merge(more.images, on="file")) == looks * len(val.boxes)
    first = pictures.read(val.images["file"][0])
    for look, file in enumerate(more.images["file"][::count]):
        moved = NudgedPictures(pictures).read(file)[look:, look:]
        np.testing.assert_array_equal(moved, first[: len(moved), : moved.shape[1]])


def test_copies_make_no_class_seem_well_sampled(prepared):
    train = Catalog.load(prepared.path("splits")).in_splits("train")
    train.boxes.loc[:3, "label"] = "lynx"
    before, after = (each.boxes["label"].value_counts() for each in (train, with_nudged_copies(train, 1000)))
    assert after["lynx"] == 4
    assert after.sum() > 2 * before.sum()
