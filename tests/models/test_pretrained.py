"""One folder serves the weights of every arm, with no connection."""

import pytest

from trapline.errors import TraplineError
from trapline.models.pretrained import timm_weights
from trapline.models.yolo.checkpoints import checkpoint_file


def test_a_backbone_is_found_in_a_folder_by_its_name_before_a_file_with_none(tmp_path):
    with pytest.raises(TraplineError, match=r"resnet18\.a1_in1k\.safetensors does not exist.*/timm/resnet18\.a1_in1k/"):
        timm_weights("resnet18.a1_in1k", str(tmp_path))
    for name in ("model.safetensors", "resnet18.a1_in1k.safetensors", "resnet18.a1_in1k/model.safetensors"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
        assert timm_weights("resnet18.a1_in1k", str(tmp_path)) == tmp_path / name


def test_a_detector_is_found_in_a_folder_by_its_published_name(tmp_path):
    (tmp_path / "yolov8n.pt").touch()
    assert checkpoint_file(str(tmp_path), "release", "yolov8n.pt") == tmp_path / "yolov8n.pt"
    with pytest.raises(TraplineError, match=r"yolov5s\.pt does not exist\. Fetch release/yolov5s\.pt"):
        checkpoint_file(str(tmp_path), "release", "yolov5s.pt")
