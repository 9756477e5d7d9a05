"""The peers of `predict_speed.py`, each as a process of its own with every core.

python benchmarks/predict_peer.py export MODEL FOLDER PICTURES           a model folder as Ultralytics' own files
python benchmarks/predict_peer.py predict WEIGHTS CARD OUT.json SETTINGS   `YOLO.predict`, as MegaDetector JSON
python benchmarks/predict_peer.py megadetector OUT.json SIDE             the bare network of MegaDetector v5
"""

import importlib.util
import json
import os
import shutil
import sys
import time
from pathlib import Path

os.environ.update(YOLO_OFFLINE="true", YOLO_AUTOINSTALL="false", YOLO_VERBOSE="false")
sys.modules["openvino_telemetry"] = None  # OpenVINO and NNCF report to Intel unless this package is absent.

PEERS = {
    "YOLO.predict": "peer.pt",
    "its ONNX export": "peer.onnx",
    "its OpenVINO export": "peer_openvino_model",
    "its OpenVINO INT8 export": "peer_int8_openvino_model",
}


def export(model, folder, pictures):
    """The same weights on the same frame. INT8 is calibrated on 100 of `pictures`, and needs `nncf`."""
    import torch
    from stock_ultralytics import ultralytics_in

    from trapline.models.folder import load_network
    from trapline.models.manifest import Manifest

    model, folder, ultralytics = Path(model), Path(folder), ultralytics_in(Path(folder))
    from ultralytics.nn.tasks import DetectionModel

    manifest = Manifest.load(model)
    layout, classes = f"yolov8{manifest.recipe['scale']}.yaml", dict(enumerate(manifest.classes))
    peer = DetectionModel(layout, nc=len(classes), verbose=False)
    ours = load_network(model, manifest).state_dict()
    peer.load_state_dict({key: value if ".dfl." in key else ours[key] for key, value in peer.state_dict().items()})
    peer.names = classes
    torch.save({"model": peer, "train_args": {"task": "detect"}}, folder / "peer.pt")
    exports = [{"format": "onnx", "simplify": False}, {"format": "openvino"}]
    if importlib.util.find_spec("nncf"):
        (folder / "images").mkdir()
        for path in sorted(Path(pictures).iterdir())[:100]:
            shutil.copy(path, folder / "images")
        (folder / "data.yaml").write_text(json.dumps({"train": "images", "val": "images", "names": manifest.classes}))
        exports.append({"format": "openvino", "quantize": 8, "data": str(folder / "data.yaml")})
    for options in exports:
        ultralytics.YOLO(folder / "peer.pt").export(imgsz=manifest.inputs.frame_hw, device="cpu", **options)


def predict(weights, card, out, settings):
    import torch
    from ultralytics import YOLO

    model, images, times = YOLO(weights, task="detect"), [], []
    model.add_callback("on_predict_start", lambda _: torch.set_num_threads(int(os.environ["OMP_NUM_THREADS"])))
    for result in model.predict(card, stream=True, device="cpu", verbose=False, **json.loads(settings)):
        boxes = zip(result.boxes.xyxyn.tolist(), result.boxes.conf.tolist(), result.boxes.cls.tolist(), strict=True)
        found = [
            {"category": str(int(label)), "conf": confidence, "bbox": [x1, y1, x2 - x1, y2 - y1]}
            for (x1, y1, x2, y2), confidence, label in boxes
        ]
        images.append({"file": Path(result.path).name, "detections": found})
        times.append(time.perf_counter())
    info = {"seconds_an_image": (times[-1] - times[0]) / (len(times) - 1)}
    Path(out).write_text(json.dumps({"info": info, "detection_categories": result.names, "images": images}))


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


def megadetector(out, side):
    """The best of three passes on a 4:3 frame, with no start-up, decoding or suppression."""
    import torch

    from trapline.hardware import cores, keep_freed_memory

    keep_freed_memory()
    network, frame, seconds = megadetector_network(), torch.rand(1, 3, int(side) * 3 // 4, int(side)), []
    torch.set_num_threads(cores())
    with torch.inference_mode():
        for _ in range(3):
            started = time.perf_counter()
            network(frame)
            seconds.append(time.perf_counter() - started)
    parameters = sum(parameter.numel() for parameter in network.parameters())
    Path(out).write_text(json.dumps({"seconds": min(seconds), "parameters": parameters, "frame": frame.shape[2:]}))


if __name__ == "__main__":
    {job.__name__: job for job in (export, predict, megadetector)}[sys.argv[1]](*sys.argv[2:])
