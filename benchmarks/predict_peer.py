"""The peers of `predict_speed.py`, each as a process of its own with every core.

python benchmarks/predict_peer.py WEIGHTS FOLDER OUT.json SETTINGS     `YOLO.predict`, as MegaDetector JSON
"""

import json
import os
import sys
from pathlib import Path

os.environ.update(YOLO_OFFLINE="true", YOLO_AUTOINSTALL="false", YOLO_VERBOSE="false")
sys.modules["openvino_telemetry"] = None  # OpenVINO reports its own import unless this package is absent.


def write_peer_models(model, folder):
    """A YOLOv8 model folder's weights as Ultralytics' checkpoint and CPU exports, on the same 4:3 or square frame."""
    import importlib.util

    import torch
    from ultralytics import YOLO
    from ultralytics.nn.tasks import DetectionModel

    from trapline.models.folder import load_network
    from trapline.models.manifest import Manifest

    manifest = Manifest.load(model)
    peer = DetectionModel(f"yolov8{manifest.recipe['scale']}.yaml", nc=len(manifest.classes), verbose=False)
    ours = load_network(model, manifest).state_dict()
    peer.load_state_dict({key: value if ".dfl." in key else ours[key] for key, value in peer.state_dict().items()})
    peer.names = dict(enumerate(manifest.classes))
    models = {"YOLO.predict": folder / "peer.pt"}
    torch.save({"model": peer, "train_args": {"task": "detect"}}, folder / "peer.pt")
    for name, package, options in (("onnx", "onnxruntime", {"simplify": False}), ("openvino", "openvino", {})):
        if importlib.util.find_spec(package):
            exported = YOLO(folder / "peer.pt").export(format=name, imgsz=manifest.inputs.frame_hw, **options)
            models[f"its {name} export"] = Path(exported)
        else:
            print(f"{package} is not installed, so that export is left out")
    return models


def megadetector_network():
    """YOLOv5x6 with random weights. Ultralytics' has a heavier, anchor-free head, so the original's takes its place."""
    from torch import nn
    from ultralytics.nn.tasks import DetectionModel

    class AnchorHead(nn.Module):
        def __init__(self, head):
            super().__init__()
            self.f, self.i = head.f, head.i
            self.levels = nn.ModuleList(nn.Conv2d(level[0].conv.in_channels, 3 * (5 + 3), 1) for level in head.cv2)

        def forward(self, maps):
            return [level(each).sigmoid() for level, each in zip(self.levels, maps, strict=True)]

    network = DetectionModel("yolov5x6.yaml", nc=3, verbose=False).eval().fuse(verbose=False)
    network.model[-1] = AnchorHead(network.model[-1])
    return network


def main(weights, folder, out, settings):
    import torch
    from ultralytics import YOLO

    model, images = YOLO(weights, task="detect"), []
    model.add_callback("on_predict_start", lambda _: torch.set_num_threads(int(os.environ["OMP_NUM_THREADS"])))
    for result in model.predict(folder, stream=True, device="cpu", verbose=False, **json.loads(settings)):
        boxes = zip(result.boxes.xyxyn.tolist(), result.boxes.conf.tolist(), result.boxes.cls.tolist(), strict=True)
        found = [
            {"category": str(int(label)), "conf": confidence, "bbox": [x1, y1, x2 - x1, y2 - y1]}
            for (x1, y1, x2, y2), confidence, label in boxes
        ]
        images.append({"file": Path(result.path).name, "detections": found})
    Path(out).write_text(json.dumps({"detection_categories": result.names, "images": images}))


if __name__ == "__main__":
    main(*sys.argv[1:])
