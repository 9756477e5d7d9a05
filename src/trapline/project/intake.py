"""Getting a project's data into place: the user's folder, what DVC holds, or the sample."""

from dataclasses import dataclass
from pathlib import Path

from trapline.data.listing import is_image
from trapline.data.reading import read_catalog
from trapline.errors import TraplineError
from trapline.progress import say
from trapline.project.engine import Engine
from trapline.project.estimate import estimate, refuse_what_wont_fit
from trapline.project.layout import Project
from trapline.project.mirror import MirrorPlan, holds_only_sample, install_sample, plan_mirror
from trapline.stages.params import Params

_SAMPLE_IMAGES, _SAMPLE_BYTES = 66, 1_000_000


@dataclass(frozen=True)
class Intake:
    project: Project
    mirror: MirrorPlan | None
    is_real: bool
    """Whether the project will hold more than the sample."""

    @classmethod
    def plan(cls, project: Project, source: Path | None, params: Params) -> "Intake":
        """Say what the run needs, or refuse. Writes nothing, except to fetch the data of a cloned project."""
        data = project.path("data")
        if not data.exists() and (project.root / "data.dvc").exists() and params.register_.project:
            Engine(project).pull_data()
        mirror = plan_mirror(project.root, source) if source else None
        if source and mirror and (mirror.added or mirror.changed or mirror.deleted):
            read_catalog(source, params.ingest, pictures=False)  # Labels that can't be read are refused here.
        has_own = (
            data.is_dir() and any(path.is_dir() for path in data.iterdir()) and not holds_only_sample(project.root)
        )
        if params.register_.project and not (has_own or mirror):
            raise TraplineError(f"{data} holds no data set, and the sample must not take its place. Pass --data DIR.")
        others = [path for path in data.iterdir() if not mirror or path != mirror.target] if has_own else []
        sizes = [file.stat().st_size for path in others for file in path.rglob("*") if is_image(file.name)]
        images, size = len(sizes), sum(sizes)
        if mirror:
            images, size = images + mirror.images, size + mirror.total_bytes
        needed = estimate(params, images or _SAMPLE_IMAGES, size or _SAMPLE_BYTES)
        refuse_what_wont_fit(project, needed)
        say(needed.describe())
        return cls(project, mirror, has_own or mirror is not None)

    def apply(self, engine: Engine) -> None:
        if self.mirror:
            say(self.mirror.describe())
            self.mirror.apply()
        elif not self.is_real:
            say("No data was given, so this run uses a small generated sample. Pass --data DIR to train on your own.")
            if not holds_only_sample(self.project.root):
                install_sample(self.project.root)
        if not (self.project.root / "data.dvc").exists():  # From then on, DVC's repro notices every change.
            engine.track_data()
