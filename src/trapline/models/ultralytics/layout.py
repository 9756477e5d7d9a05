"""What an Ultralytics YAML file says, checked so that it can only name layers. Importing it loads no torch.

Ultralytics' parser passes `activation` to `eval`, calls whatever global of its own a row names, and replaces a string
among a row's arguments by its local variable of that name. So all three come from fixed lists here.
"""

import difflib
import re
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field, PositiveFloat, PositiveInt, ValidationError, model_validator
from ruamel.yaml import YAML

from trapline.errors import TraplineError
from trapline.section import Section

HEADS = ("Detect", "v10Detect")
LAYERS = (
    "A2C2f AConv ADown Bottleneck BottleneckCSP C1 C2 C2PSA C2f C2fCIB C2fPSA C3 C3Ghost C3k2 C3x CBFuse CBLinear "
    "Concat Conv ConvTranspose DWConv ELAN1 Focus GhostBottleneck GhostConv HGBlock HGStem PSA RepC3 RepNCSPELAN4 "
    "ResNetLayer SCDown SPP SPPELAN SPPF nn.BatchNorm2d nn.ConvTranspose2d nn.Identity nn.MaxPool2d nn.Upsample "
    "nn.ZeroPad2d"
).split()
_WORDS = ("nc", "None", "nearest", "bilinear")
_ACTIVATIONS = ("SiLU()", "ReLU()", "ReLU6()", "LeakyReLU(0.1)")


def _argument(value: Any) -> Any:
    if isinstance(value, list):
        return [_argument(each) for each in value]
    if value is None or isinstance(value, int | float) or value in _WORDS:
        return value
    raise ValueError(f"the argument {value!r} is not a number, a list or one of {', '.join(_WORDS)}")


def _activation(text: str) -> str:
    name = re.sub(r"^(torch\.)?nn\.", "", text)
    if name not in _ACTIVATIONS:
        raise ValueError(f"{text!r} is not one of nn.{', nn.'.join(_ACTIVATIONS)}")
    return f"torch.nn.{name}"


Row = tuple[int | list[int], PositiveInt, str, Annotated[list[Any], AfterValidator(_argument)]]
"""The layers that it reads, its repeats, its kind and its arguments."""


class Layout(Section):
    nc: int = 80
    """Ignored: the classes are the data's."""
    ch: Literal[3] = 3
    scales: dict[str, tuple[PositiveFloat, PositiveFloat, PositiveInt]] = Field(default_factory=dict)
    depth_multiple: PositiveFloat = 1.0
    width_multiple: PositiveFloat = 1.0
    activation: Annotated[str, AfterValidator(_activation)] | None = None
    end2end: bool = False
    reg_max: PositiveInt = 16
    backbone: list[Row] = Field(min_length=1)
    head: list[Row] = Field(min_length=1)

    @model_validator(mode="after")
    def _is_a_detector(self) -> "Layout":
        *body, (levels, _, head, _) = self.rows
        if head not in HEADS or not isinstance(levels, list):
            raise ValueError(f"its last layer is {head}, not a {' or '.join(HEADS)} that reads a list of layers")
        for number, (_, _, kind, _) in enumerate(body):
            if kind not in LAYERS:
                raise ValueError(f"layer {number} is {kind}, which is not one of {', '.join(LAYERS)}")
        for number, (source, *_) in enumerate(self.rows):
            allowed = range(-number, number) if number else [-1]
            if not all(each in allowed for each in (source if isinstance(source, list) else [source])):
                raise ValueError(f"layer {number} reads {source}, but can only read earlier layers")
        return self

    @property
    def rows(self) -> list[Row]:
        return self.backbone + self.head


def parse_layout(values: Any, what: str) -> Layout:
    try:
        return Layout.model_validate(values)
    except ValidationError as error:
        problem = error.errors()[0]
        where = f"at '{'.'.join(map(str, problem['loc']))}', " if problem["loc"] else ""
        raise TraplineError(
            f"{what} is not a detector that trapline can train: {where}{problem['msg'].removeprefix('Value error, ')}. "
            "Set 'model' to a detector of boxes, such as yolo11n, or to @FILE.yaml for a file like its."
        ) from error


def named_layout(name: str) -> tuple[Layout, str | None]:
    """One of the files that come with Ultralytics, and the scale in its name, as in `yolo26n-p2`."""
    files = _packaged_files()
    scaled = re.fullmatch(r"(.*?\d+)([a-z])(-.+)?", name)
    stem, scale = (scaled[1] + (scaled[3] or ""), scaled[2]) if scaled and name not in files else (name, None)
    if stem not in files:
        close = difflib.get_close_matches(stem, files, n=1)
        raise TraplineError(
            f"params.yaml: Ultralytics has no model '{name}'{f' (the nearest is {close[0]})' if close else ''}. Set "
            "'model' to a name such as yolo11n, or read a file of your own with --set arms.NAME.model=@FILE.yaml."
        )
    return parse_layout(YAML(typ="safe").load(files[stem]), f"params.yaml: the model '{name}'"), scale


@cache
def _packaged_files() -> dict[str, Path]:
    folder = Path(find_spec("ultralytics").origin).parent  # type: ignore[arg-type, union-attr]
    return {path.stem: path for path in folder.glob("cfg/models/*/*.yaml")}
