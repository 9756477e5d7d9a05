"""Fixtures that tests of every part share."""

import contextlib
import os
import shutil
from pathlib import Path

import pytest
from hypothesis import settings

os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
for name in ("MLFLOW_TRACKING_URI", "TRAPLINE_STORE"):
    os.environ.pop(name, None)
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")

pytest_plugins = ["tests.servers"]
ROOT = Path(__file__).parents[1]


def skip_unless(available, why):
    """Skip a test that lacks a server or real data. In CI that is a failure."""
    if not available:
        (pytest.fail if os.environ.get("TRAPLINE_NO_SKIP") else pytest.skip)(why)


@pytest.fixture(scope="session")
def real_data():
    folder = Path(os.environ.get("TRAPLINE_TEST_DATA", ROOT.parent / "shared" / "data"))
    skip_unless(folder.is_dir(), f"no real images at {folder}; set TRAPLINE_TEST_DATA")
    return folder.resolve()


@pytest.fixture(scope="session")
def sample(tmp_path_factory):
    """The generated sample, as a user's labelled folder."""
    from trapline.data.sample import write_sample

    folder = tmp_path_factory.mktemp("labelled") / "survey"
    write_sample(folder)
    return folder


def small_params(**changes):
    """Parameters whose one arm, `dinov2`, learns the sample in seconds and downloads nothing."""
    from trapline.stages.params import Params

    values = Params().as_dict()
    values["arms"]["dinov2"] = Params().arms["dinov2"].shrunk().model_dump(mode="json") | {"epochs": 8}
    return Params.parse(values | changes, "the test's parameters")


def run_stages(project, params, *names):
    """Run stages in this process, as DVC's commands would."""
    from trapline.commands.stage import run_in_project
    from trapline.stages.graph import STAGES

    with contextlib.chdir(project.root):
        for name in names:
            for arm in params.active if STAGES[name].per_arm else [None]:
                run_in_project(project, name, params, arm)


@pytest.fixture(scope="session")
def prepared(sample, tmp_path_factory):
    """A project of the sample with the outputs of the stages before `train`. Tests only read it."""
    from trapline.data.cameras import pin_cameras
    from trapline.data.catalog import Catalog
    from trapline.files import write_json
    from trapline.project.layout import Project

    project, params = Project(tmp_path_factory.mktemp("project")), small_params()
    shutil.copytree(sample, project.path("data") / sample.name)
    write_json(project.params_file, params.as_dict())
    run_stages(project, params, "ingest", "validate")
    pin_cameras(Catalog.load(project.path("validation")), project.path("cameras_csv"), params.split, params.seed)
    run_stages(project, params, "split", "locate", "augment")
    return project


@pytest.fixture(scope="session")
def trained(prepared):
    """The same, with the model and evaluation of `small_params`' arm."""
    run_stages(prepared, small_params(), "train", "evaluate")
    return prepared


@pytest.fixture(scope="session")
def staged(trained):
    """The same, with every stage's output."""
    run_stages(trained, small_params(), "audit", "export", "register", "promote", "report")
    return trained
