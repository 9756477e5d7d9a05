"""Cross-validation over cameras."""

import pandas as pd
import pytest

from tests.conftest import small_params
from trapline import TraplineError
from trapline.data.catalog import VAL_SPLITS, Catalog
from trapline.files import read_json
from trapline.models.manifest import Manifest
from trapline.stages.runner import run_stage
from trapline.training.folds import deal_cameras
from trapline.training.recipe import Recipe


def test_each_train_and_val_image_is_scored_by_a_model_that_never_saw_its_camera(prepared, tmp_path, monkeypatch):
    trainings, train = [], Recipe.train

    def recorded(recipe, originals, copies, truth, **options):
        trainings.append((Catalog.concat(originals, copies).images, truth.images))
        return train(recipe, originals, copies, truth, **options)

    monkeypatch.setattr(Recipe, "train", recorded)
    monkeypatch.chdir(tmp_path)
    params = small_params(split={"folds": 2}, train={"epochs": 3})
    inputs = {name: prepared.path(name) for name in ("catalog", "splits", "located", "augmented")}
    run_stage("train", params, inputs, tmp_path / "model", "dinov2")
    scored = {"catalog": inputs["catalog"], "splits": inputs["splits"], "model": tmp_path / "model"}
    run_stage("evaluate", params, scored, tmp_path / "scores", "dinov2")

    everything, (final, *folds) = Catalog.load(inputs["splits"]), trainings
    expected = everything.in_splits("train", *VAL_SPLITS).images["file"]
    assert sorted(file for _, shown in folds for file in shown["file"]) == sorted(expected)
    assert set(pd.read_parquet(tmp_path / "model/folds.parquet")["file"]) == set(expected)
    for learnt, shown in folds:
        assert not set(learnt["camera_id"]) & set(shown["camera_id"])
        assert not learnt["split"].str.endswith("test").any()
    assert set(final[0]["split"]) == {"train"}
    assert len(Manifest.load(tmp_path / "model").cameras) == final[0]["camera_id"].nunique()
    assert 0 < read_json(tmp_path / "scores/metrics.json")["cross_val"]["map50"] <= 1


def test_more_folds_than_cameras_are_refused(prepared):
    with pytest.raises(TraplineError, match=r"split\.folds is 20, but train and val have \d cameras"):
        deal_cameras(Catalog.load(prepared.path("splits")).in_splits("train"), 20)
