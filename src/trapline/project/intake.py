"""Getting a project's data into place: the user's folder, what DVC holds, or the sample."""

from dataclasses import dataclass, replace
from pathlib import Path

from trapline.data.listing import is_image, walk_files
from trapline.errors import TraplineError
from trapline.progress import say
from trapline.project.data_folder import SAMPLE, data_sets, holds_only_sample, install_sample
from trapline.project.engine import Engine
from trapline.project.estimate import Estimate, Load, budget_passed, estimate, refuse_what_wont_fit
from trapline.project.layout import Project
from trapline.project.mirror import MirrorPlan, earlier_choice, plan_mirror
from trapline.project.recovery import refuse_half_mirrored
from trapline.stages.params import Params

_SAMPLE = Load(images=66, size=1_000_000, boxed=66)
_LONG_S = 4 * 3600
_TIME_NOISE = 1.5
"""A sample fills its budget, so a slightly slower moment must not count as passing it."""


@dataclass(frozen=True)
class Intake:
    project: Project
    mirror: MirrorPlan | None
    is_real: bool
    """Whether the project will hold more than the sample."""

    @classmethod
    def plan(cls, project: Project, source: Path | None, params: Params, quick: bool = False) -> "Intake":
        """Say what the run needs, or refuse. Writes nothing, except to fetch the data of a cloned project."""
        data = project.path("data")
        if not data.exists() and (project.root / "data.dvc").exists() and params.register_.project:
            Engine(project).pull_data()
        mirror = plan_mirror(project.root, source) if source else None
        refuse_half_mirrored(project, but=mirror.name if mirror else None)
        present = data_sets(project)
        has_own = present not in ([], [SAMPLE])
        if params.register_.project and not (has_own or mirror):
            raise TraplineError(f"{data} holds no data set, and the sample must not take its place. Pass --data DIR.")
        names = [name for name in present if not mirror or name != mirror.name] if has_own else []
        others = [_load_of(project, data / name) for name in names]

        def cost(load: Load, params: Params = params) -> Estimate:
            total = Load(*map(sum, zip(load, *others, strict=True)))
            total = total if total.images else _SAMPLE
            return estimate(params, total.images, total.size, tagged=total.tagged, boxed=total.boxed)

        if mirror:
            from trapline.project.budget import within_budget  # It imports pandas.

            # A trial takes in what the full run will, so that the full run finds its data in place.
            mirror = within_budget(mirror, params, cost)
        needed = cost(Load(*mirror.choice["load"]) if mirror else Load(), params.quick() if quick else params)
        refuse_what_wont_fit(project, needed)
        if mirror and "summary" in mirror.choice:
            say(mirror.choice["summary"])
        say(needed.describe())
        if passed := budget_passed(params.budget, replace(needed, seconds=needed.seconds / _TIME_NOISE)):
            say(f"That is over {passed}. To take in less, change the budget and give --data DIR again.")
        elif needed.seconds > _LONG_S and not params.budget.hours:
            say("To take in a sample instead, stop this and run it with --data DIR --set budget.hours=N.")
        return cls(project, mirror, has_own or mirror is not None)

    def apply(self, engine: Engine) -> None:
        if self.mirror:
            say(self.mirror.describe())
            self.mirror.apply()
        elif not self.is_real:
            say("No data was given, so this run uses a small generated sample. Pass --data DIR to train on your own.")
            if not holds_only_sample(self.project):
                install_sample(self.project)
        if not (self.project.root / "data.dvc").exists():  # From then on, DVC's repro notices every change.
            engine.track_data()


def _load_of(project: Project, folder: Path) -> Load:
    """Its labels are counted as they were when it was taken in."""
    sizes = [entry.stat().st_size for file, entry in walk_files(folder) if is_image(file)]
    earlier = Load(*earlier_choice(project, folder.name).get("load", Load(boxed=len(sizes))))
    return earlier._replace(images=len(sizes), size=sum(sizes))
