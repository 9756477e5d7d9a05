"""`trapline.compare`."""

import re
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from trapline.data.catalog import Catalog
from trapline.data.pictures import Pictures
from trapline.errors import TraplineError
from trapline.evaluation.comparison import comparison
from trapline.evaluation.entrants import Entrant, from_arm, from_results, read_truth
from trapline.evaluation.response import time_model
from trapline.evaluation.selection import reviewed
from trapline.files import write_text
from trapline.progress import say
from trapline.project.layout import Project
from trapline.project.params_file import params_here
from trapline.report import summary
from trapline.report.page import render
from trapline.stages.params import Params

_TIMED_IMAGES = 9
_RUN_FILES = ("evaluation", "model/manifest.json", "model/history.json", "export/export.json")


def compare(
    models: Sequence[str | Path] = (),
    *,
    truth: str | Path | None = None,
    out: str | Path | None = None,
    random_split: bool = False,
    project: str | Path = ".",
    rename: Mapping[str, str] | None = None,
    settings: Mapping[str, Any] | None = None,
) -> dict[str, Any]:
    """Score models on the held-out images that all can be scored on, each against the first, and write a page.

    A model is an arm, an arm's output folder, an MLflow run id or a results file; `A+B` averages seeds.
    With `truth`, results files are scored on that labelled folder, and no project is needed. `rename` takes their
    names for species to the labels', and `settings` say how to read that folder, as they do for `check`.
    """
    here, page = Project(Path(project)), None if out is None else Path(out)
    if page and page.suffix.lower() != ".html":
        raise TraplineError(f"{page} would hold a web page. Give it a name that ends in .html.")
    if truth is None:
        if settings:
            raise TraplineError("--set says how to read the labels of --truth. Give that folder, or leave --set out.")
        if not (here.path("splits") / "splits.json").is_file():
            raise TraplineError(
                f"{here.root.absolute()} has no finished run. Use `trapline run`, or give results files and --truth."
            )
        params, labels = Params.load(here.params_file), reviewed(Catalog.load(here.path("splits")))
        page = page or here.root / "out" / "comparison.html"
    elif random_split or not models or not all(Path(seed).is_file() for each in models for seed in _seeds(str(each))):
        raise TraplineError("--truth goes with results files alone. Check their paths, or leave --truth out.")
    else:
        params = params_here(settings, here.root)
        labels = read_truth(Path(truth), params.ingest)
    names = list(dict.fromkeys(map(str, models or params.active)))
    entrants = {name: [_entrant(seed, here, labels, rename) for seed in _seeds(name)] for name in names}
    result = comparison(labels, entrants, params.seed, params.evaluate.resamples)
    if not result["splits"]:
        raise TraplineError(
            f"There is no held-out image that {', '.join(names)} can all be scored on. Score them on the same data."
        )
    if truth is None and here.path("catalog").is_dir():
        _add_response_times(result, here, labels, params.seed)
    if random_split:
        from trapline.project.random_split import flattery

        result["random_split"] = flattery(here, params, names[0], entrants[names[0]][0])
    if page:
        write_text(page, render("compare.html", comparison=result, summary=summary, standalone=True))
        say(f"Wrote {page}")
    return result


def _add_response_times(result: dict[str, Any], project: Project, labels: Catalog, seed: int) -> None:
    """A model that can't be run here, as when its family is not installed, is still compared by what it found."""
    pictures = Pictures(project.path("catalog"))
    for name, facts in result["models"].items():
        if (folder := _arm_folder(_seeds(name)[0], project)) and facts["weights_bytes"]:
            try:
                facts["response_ms"] = time_model(folder / "model", labels, pictures, _TIMED_IMAGES, seed)
            except TraplineError as error:
                result["notes"].append(f"{name} was not timed: {error}")


def _seeds(model: str) -> list[str]:
    return [model] if Path(model).exists() else list(dict.fromkeys(model.split("+")))


def _arm_folder(source: str, project: Project) -> Path | None:
    folders = project.path("arms") / source, Path(source)
    return next((folder for folder in folders if (folder / "evaluation" / "images.parquet").is_file()), None)


def _entrant(source: str, project: Project, truth: Catalog, rename: Mapping[str, str] | None) -> Entrant:
    if folder := _arm_folder(source, project):
        return _from_folder(truth, folder)
    if Path(source).is_file():
        return from_results(truth, Path(source), rename)
    if re.fullmatch(r"[0-9a-f]{32}", source):
        return _from_run(truth, source, project)
    scored = ", ".join(sorted(path.parent.name for path in project.path("arms").glob("*/evaluation"))) or "none"
    raise TraplineError(
        f"'{source}' is no scored arm, results file or MLflow run id. The arms scored here are: {scored}. "
        "`trapline run --arm NAME` scores another."
    )


def _from_folder(truth: Catalog, folder: Path) -> Entrant:
    return from_arm(truth, folder / "model", folder / "evaluation", folder / "export")


def _from_run(truth: Catalog, run_id: str, project: Project) -> Entrant:
    from trapline.registry.connection import connect, ignoring, open_existing

    location = open_existing(project.root)
    with connect(project.root) as connection, tempfile.TemporaryDirectory() as folder:
        with ignoring("RESOURCE_DOES_NOT_EXIST"):
            if connection.client.list_artifacts(run_id, "evaluation"):
                for path in _RUN_FILES:
                    connection.client.download_artifacts(run_id, path, folder)
                return _from_folder(truth, Path(folder))
        raise TraplineError(f"{location} has no scored run {run_id}. Copy the id of an arm's run from `trapline ui`.")
