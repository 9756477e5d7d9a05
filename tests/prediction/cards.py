"""Cards of drawn pictures, and an ONNX model that really finds what is drawn: a red, a green and a blue patch."""

import json
from datetime import datetime, timedelta

import av
import numpy as np
import onnx
from PIL import ExifTags, Image

from trapline.models.manifest import Inputs, Manifest

RED, GREEN, BLUE = (255, 0, 0), (0, 255, 0), (0, 0, 255)
CLASSES = ("fox", "deer", "person")
MIDDLE = (0.25, 0.25, 0.5, 0.75)
START = datetime(2024, 5, 1, 6)

# Candidate k is the extent of colour k. Its confidence is how pure that colour is.
_GRAPH = """
<ir_version: 8, opset_import: ["" : 17]>
frame (float[1, 96, 128, 3] pixels) => (float[1, 3, 4] boxes, float[1, 3, C] scores) {
    mix = Constant <value = float[3, 3] {1, -0.5, -0.5, -0.5, 1, -0.5, -0.5, -0.5, 1}> ()
    least = Constant <value = float {70}> ()
    past = Constant <value = float[4] {0, 0, 1, 1}> ()
    sides = Constant <value = float[4] {128, 96, 128, 96}> ()
    purity = MatMul (pixels, mix)
    pure = Greater (purity, least)
    mask = Cast <to = 1> (pure)
    columns = ReduceMax <axes = [1], keepdims = 0> (mask)
    rows = ReduceMax <axes = [2], keepdims = 0> (mask)
    left = ArgMax <axis = 1> (columns)
    top = ArgMax <axis = 1> (rows)
    right = ArgMax <axis = 1, select_last_index = 1> (columns)
    bottom = ArgMax <axis = 1, select_last_index = 1> (rows)
    cells = Concat <axis = 1> (left, top, right, bottom)
    by_colour = Transpose <perm = [0, 2, 1]> (cells)
    corners = Cast <to = 1> (by_colour)
    edges = Add (corners, past)
    boxes = Div (edges, sides)
    kept = Mul (purity, mask)
    strength = ReduceMax <axes = [1, 2], keepdims = 0> (kept)
    one = Constant <value = int64[1] {2}> ()
    column = Unsqueeze (strength, one)
    scores = Mul (column, votes)
}
"""


def write_model(folder, classes=CLASSES, sequence_weight=0.0, votes=None):
    """`votes` shares each colour among the classes; by default each has its own."""
    folder.mkdir(parents=True, exist_ok=True)
    model, votes = onnx.parser.parse_model(_GRAPH), np.eye(3) if votes is None else np.array(votes)
    model.graph.initializer.append(onnx.numpy_helper.from_array((votes * 0.0036).astype(np.float32), "votes"))
    onnx.save(model, folder / "frame.onnx")
    inputs = Inputs(frame_hw=(96, 128), nms_iou=0.5, sequence_weight=sequence_weight)
    facts = {
        "arm": "colours",
        "recipe": {},
        "max_side": 512,
        "data_hash": "",
        "cameras": [],
        "weights_hash": "c0104125",
    }
    Manifest(classes=list(classes), inputs=inputs, runtime="onnx", **facts).save(folder)
    return folder


def scene(*patches, size=(256, 192), grey=120):
    """A grey picture with `(colour, xyxy_norm)` patches."""
    picture = np.full((size[1], size[0], 3), grey, np.uint8)
    for colour, box in patches:
        left, top, right, bottom = (np.array(box) * [*size, *size]).round().astype(int)
        picture[top:bottom, left:right] = colour
    return picture


def photo(path, picture, seconds=None, orientation=None):
    """Save a picture as if taken `seconds` after `START`."""
    exif = Image.Exif()
    if seconds is not None:
        taken = (START + timedelta(seconds=seconds)).strftime("%Y:%m:%d %H:%M:%S")
        exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.DateTimeOriginal] = taken
    if orientation:
        exif[ExifTags.Base.Orientation] = orientation
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(picture).save(path, exif=exif.tobytes(), quality=95, subsampling=0)
    return path


def video(path, pictures, rate=10, taken=None):
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(str(path), "w") as container:
        if taken:
            container.metadata["creation_time"] = taken
        stream = container.add_stream("mpeg4", rate=rate, width=pictures[0].shape[1], height=pictures[0].shape[0])
        for picture in pictures:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(picture, format="rgb24")))
        container.mux(stream.encode())
    return path


def images(path):
    """A results file's images by name, each box with its likeliest `species` and its corners as `xyxy`."""
    results = json.loads(path.read_bytes())
    for image in results["images"]:
        for box in image["detections"] or []:
            x, y, width, height = box["bbox"]
            box["species"] = results["classification_categories"][box["classifications"][0][0]]
            box["xyxy"] = (x, y, x + width, y + height)
    by_name = {image["file"]: image for image in results["images"]}
    assert len(by_name) == len(results["images"])
    return by_name


def species(path):
    """Each file's species; None for a failure."""
    return {
        file: None if image["detections"] is None else [box["species"] for box in image["detections"]]
        for file, image in images(path).items()
    }
