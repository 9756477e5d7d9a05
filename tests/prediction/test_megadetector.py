import json

import pandas as pd
import pytest

from trapline import TraplineError
from trapline.data.boxes import XYXY
from trapline.data.megadetector import read_results, write_results

BOX = {"category": "1", "conf": 0.5, "bbox": [0.1, 0.2, 0.3, 0.4]}


def results(tmp_path, *images):
    names = {"detection_categories": {"1": "animal"}, "classification_categories": {"7": "fox", "8": "Reh 鹿"}}
    (tmp_path / "r.json").write_text(json.dumps({"images": images, **names}))
    return tmp_path / "r.json"


def test_real_output_reads_to_its_last_box(real_data):
    path = real_data / "formats" / "megadetector-v5a-output.json"
    detections, files = read_results(path)
    images = json.loads(path.read_text())["images"]
    assert (len(files), len(detections)) == (len(images), sum(len(image["detections"]) for image in images))
    assert detections.loc[0, [*XYXY, "confidence"]].tolist() == pytest.approx([0.3699, 0.3979, 0.567, 0.6089, 0.9402])


def test_species_failures_and_windows_paths_survive_reading_and_writing(tmp_path):
    named = BOX | {"conf": 0.9, "classifications": [["7", 0.25], ["8", 0.75]]}
    images = [
        {"file": "a\\1.jpg", "detections": [BOX, named, BOX | {"conf": -0.8}]},
        {"file": "a/2.jpg", "detections": []},
        {"file": "a/3.jpg", "failure": "cut short"},
    ]
    detections, files = read_results(results(tmp_path, *images))
    assert detections[["file", "box", "label", "probability"]].to_numpy().tolist() == [
        ["a/1.jpg", 0, "Reh 鹿", 0.75],
        ["a/1.jpg", 0, "fox", 0.25],
        ["a/1.jpg", 1, "animal", 1],
    ]
    assert files.dropna().to_numpy().tolist() == [["a/3.jpg", "cut short"]]
    write_results(tmp_path / "again.json", [(detections, files)], ["animal", "fox", "Reh 鹿"], {})
    for again, first in zip(read_results(tmp_path / "again.json"), (detections, files), strict=True):
        pd.testing.assert_frame_equal(again, first)


@pytest.mark.parametrize(
    "change",
    [{"bbox": [10, 20, 300, 400]}, {"bbox": [0.1]}, {"conf": 93}, {"conf": None}, {"category": "9"}, {"bbox": None}],
)
def test_a_malformed_box_is_refused_with_its_image(tmp_path, change):
    images = {"file": "a.jpg", "detections": []}, {"file": "b.jpg", "detections": [BOX | change]}
    with pytest.raises(TraplineError, match=r"r\.json: image 2 is not in MegaDetector's format"):
        read_results(results(tmp_path, *images))
