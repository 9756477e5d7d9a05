"""Where things lie in a project folder."""

from dataclasses import dataclass
from pathlib import Path

from trapline.registry.local import PRIVATE
from trapline.stages.graph import ARM_OUTPUTS, ArmFolders

METRICS = "out/metrics.json"
_SOURCES = {"data": "data", "cameras_csv": "cameras.csv", "arms": "out/arms"}


def place(name: str, arm: str | None = None) -> str:
    """The path of a stage's input or output, from the top of the project."""
    if name in ARM_OUTPUTS:
        return f"out/arms/{arm}/{name}"
    return _SOURCES.get(name, f"out/{name}")


@dataclass(frozen=True)
class Project:
    root: Path

    def path(self, name: str, arm: str | None = None) -> Path:
        return self.root / place(name, arm)

    def arm_folders(self, arm: str) -> ArmFolders:
        return ArmFolders(*(self.path(output, arm) for output in ARM_OUTPUTS))

    @property
    def params_file(self) -> Path:
        return self.root / "params.yaml"

    @property
    def metrics_file(self) -> Path:
        return self.root / METRICS

    @property
    def private(self) -> Path:
        """What belongs to this machine alone, and is in neither git nor DVC."""
        return self.root / PRIVATE

    @property
    def half_mirrored(self) -> Path:
        """Has a file for each data set that is being brought up to date, which names its source."""
        return self.private / "half-mirrored"

    @property
    def locks(self) -> Path:
        return self.private / "locks"

    @property
    def timings_file(self) -> Path:
        return self.private / "timings.json"
