"""The command on a model that the pipeline trained."""

import pandas as pd
import pytest

from trapline.data.boxes import XYXY
from trapline.data.megadetector import read_results


def test_a_model_folder_finds_on_the_card_what_evaluation_found_in_the_catalog(trained, sample, out, predict):
    evaluated = pd.read_parquet(trained.path("evaluation", "dinov2") / "detections.parquet").drop_duplicates("file")
    evaluated = evaluated.set_index(evaluated["file"].str.removeprefix(f"{sample.name}/"))
    predict(folder=sample, model=trained.path("model", "dinov2"))
    found = read_results(out)[0].drop_duplicates("file").set_index("file")
    sure = evaluated[evaluated["confidence"] > 0.1]
    assert len(sure) > 20
    columns = [*XYXY, "confidence"]
    assert found.loc[sure.index, columns].to_numpy() == pytest.approx(sure[columns].to_numpy(), abs=0.02)
