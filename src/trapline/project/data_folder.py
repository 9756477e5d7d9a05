"""A project's `data/`: whether it is trapline's, its data sets, and the sample that stands in for them."""

import shutil

from trapline.files import atomic_folder, write_text
from trapline.project.layout import Project

SAMPLE = "sample"
_MARKER = ".trapline-data"
_SAMPLE_CAMERAS = 6
"""The fewest that leave a camera for each trans split and several to train on."""


def data_sets(project: Project) -> list[str]:
    return sorted(path.name for path in project.path("data").glob("[!.]*") if path.is_dir())


def mark_as_ours(project: Project) -> None:
    if not (marker := project.path("data") / _MARKER).exists():
        write_text(marker, "`trapline run --data DIR` keeps a mirror of each DIR here.\n")


def is_trapline_data(project: Project) -> bool:
    """Whether `data/` is absent, empty, or one that trapline made."""
    data = project.path("data")
    return not data.exists() or (data / _MARKER).exists() or (data.is_dir() and not any(data.iterdir()))


def install_sample(project: Project) -> None:
    from trapline.data.sample import write_sample

    mark_as_ours(project)
    with atomic_folder(project.path("data") / SAMPLE) as partial:
        write_sample(partial, cameras=_SAMPLE_CAMERAS)


def remove_sample(project: Project) -> None:
    from trapline.data.cameras import unpin_cameras
    from trapline.data.sample import SAMPLE_CAMERA_PREFIX

    unpin_cameras(project.path("cameras_csv"), SAMPLE_CAMERA_PREFIX)
    shutil.rmtree(project.path("data") / SAMPLE)


def holds_only_sample(project: Project) -> bool:
    return data_sets(project) == [SAMPLE]
