"""Finding animals in a folder of photos and videos."""

from collections.abc import Callable, Sequence
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import TypeVar

import pandas as pd

from trapline.errors import TraplineError
from trapline.models.manifest import Manifest
from trapline.prediction.camtrap_dp import write_camtrap_dp
from trapline.prediction.deployments import read_survey
from trapline.prediction.file_table import camera_of, file_table
from trapline.prediction.journal import open_journal
from trapline.prediction.looking import Looker
from trapline.prediction.model import open_model
from trapline.prediction.outputs import Output, check_outputs
from trapline.prediction.results import TIME_CONSISTENCY, Results
from trapline.prediction.review import write_review
from trapline.prediction.sorting import write_sorted
from trapline.prediction.sources import open_source
from trapline.prediction.summary import Summary, summarise
from trapline.prediction.tables import write_boxes, write_events, write_megadetector
from trapline.registry.bundle import runnable
from trapline.registry.resolve import find_model

F = TypeVar("F", bound=Callable[..., Summary])


def _with_text_columns(function: F) -> F:
    """Python 3.10 stops at pandas 2.3, which has pandas 3's text columns only on request."""
    return pd.option_context("future.infer_string", True)(function) if pd.__version__.startswith("2.") else function


@_with_text_columns
def predict(
    folder: str | Path,
    out: str | Path,
    model: str | Path | None = None,
    *,
    watch: bool = False,
    threshold: float | None = None,
    video_fps: float = 2.0,
    time_consistency: str = "video",
    events: str | Path | None = None,
    preview: str | Path | None = None,
    sort_into: str | Path | None = None,
    review: int | None = None,
    camtrap_dp: str | Path | None = None,
    deployments: str | Path | None = None,
    sensitive: Sequence[str] = (),
    sampling_design: str = "opportunistic",
) -> Summary:
    """Run a model over every photo and video in `folder`. The options are those of `trapline predict`.

    With `watch`, it returns only by an exception, such as KeyboardInterrupt.
    """
    out = Path(out).expanduser()
    _check_options(threshold, video_fps, time_consistency, review)
    if watch:
        from trapline.prediction.watching import watch_folder

        others = events, preview, sort_into, review, camtrap_dp, deployments
        if out.suffix.lower() != ".jsonl" or any(others) or sensitive or time_consistency == "all":
            raise TraplineError(
                "--watch judges each file alone and writes one log. Give an --out that ends in .jsonl, and no other "
                "output; for those, run predict on the folder without --watch."
            )
        watch_folder(Path(folder).expanduser(), out, model, threshold, video_fps, time_consistency)
    if out.suffix.lower() not in (".json", ".csv"):
        raise TraplineError(f"{out}: --out must end in .json (MegaDetector's format) or .csv, or .jsonl with --watch.")
    source = open_source(folder)
    bundle, model_name = find_model(model, Path.cwd())
    manifest = Manifest.load(runnable(bundle))

    outputs = [Output(out, write_boxes if out.suffix.lower() == ".csv" else write_megadetector)]
    if events is not None:
        outputs.append(Output(Path(events), write_events))
    if preview is not None:
        from trapline.prediction.preview import write_preview

        outputs.append(Output(Path(preview), write_preview))
    if camtrap_dp is not None:
        cameras = {camera_of(file, source.name) for file in source.files}
        survey = read_survey(deployments, cameras, sensitive, manifest.classes, sampling_design)
        outputs.append(Output(Path(camtrap_dp), partial(write_camtrap_dp, survey=survey), is_folder=True))
    elif deployments is not None or sensitive:
        raise TraplineError("--deployments and --sensitive apply to a data package alone. Add --camtrap-dp DIR.")
    if review is not None:
        outputs.append(Output(out.with_name(f"{out.stem}-review"), partial(write_review, count=review), is_folder=True))
    if sort_into is not None:
        outputs.append(Output(Path(sort_into), write_sorted, is_folder=True))
    check_outputs(outputs, source)

    loaded = open_model(bundle, len(source.files))
    loaded.announce(model_name)
    with open_journal(out.parent) as journal:
        with closing(Looker(loaded, source, journal, video_fps).rows()) as rows:
            files = file_table(rows, source.name)
        threshold = loaded.manifest.threshold if threshold is None else threshold
        results = Results(files, source, journal, loaded.manifest, model_name, threshold, time_consistency)
        for output in outputs:
            output.write(results)
        return summarise(results, [output.path for output in outputs])


def _check_options(threshold: float | None, video_fps: float, consistency: str, review: int | None) -> None:
    if threshold is not None and not 0 <= threshold <= 1:
        raise TraplineError(f"--threshold is {threshold}. Give a confidence from 0 to 1.")
    if not video_fps >= 0.01:
        raise TraplineError(f"--video-fps is {video_fps}. Give the frames to look at in a second, 0.01 or more.")
    if consistency not in TIME_CONSISTENCY:
        raise TraplineError(f"--time-consistency is {consistency!r}. Give one of {', '.join(TIME_CONSISTENCY)}.")
    if review is not None and review < 1:
        raise TraplineError(f"--review is {review}. Give the number of photos to label, 1 or more.")
