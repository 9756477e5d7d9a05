"""What a prediction came to, in a few numbers."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from trapline.prediction.results import Results

_LISTED = 5


@dataclass(frozen=True)
class Summary:
    model: str
    threshold: float
    files: int
    reused: int
    """Files whose result came from an earlier run."""
    empty: int
    species: dict[str, int]
    """Files that show each species, the commonest first."""
    marked: dict[str, int]
    """Boxes that don't count, by their mark."""
    failures: dict[str, str]
    outputs: list[Path]

    def __str__(self) -> str:
        shown = self.files - self.empty - len(self.failures)
        lines = [
            f"{self.files:,} files by {self.model}: {shown:,} with something at confidence {self.threshold:.2f} or "
            f"more, {self.empty:,} empty, {len(self.failures):,} unreadable."
        ]
        if self.species:
            lines.append("Files by species: " + ", ".join(f"{name} {count:,}" for name, count in self.species.items()))
        if self.marked:
            marks = ", ".join(f"{count:,} {mark}" for mark, count in self.marked.items())
            lines.append(f"Boxes marked and not counted: {marks}.")
        if self.reused:
            lines.append(f"{self.reused:,} results were reused.")
        lines += [f"{file}: {cause}" for file, cause in list(self.failures.items())[:_LISTED]]
        if len(self.failures) > _LISTED:
            lines.append(f"{len(self.failures) - _LISTED:,} more failures are in {self.outputs[0]}.")
        return "\n".join([*lines, f"Wrote {', '.join(map(str, self.outputs))}"])


def summarise(results: Results, outputs: list[Path]) -> Summary:
    species: Counter[str] = Counter()
    marked: Counter[str] = Counter()
    shown = 0
    for part in results.parts(with_weak=False):
        boxes = part.boxes()
        counted = boxes[boxes["counted"]].drop_duplicates(["file", "label"])
        species.update(counted["label"].tolist())
        marked.update(boxes["mark"].dropna().tolist())
        shown += counted["file"].nunique()
    files = results.files
    failures = files.set_index("file")["failure"].dropna().to_dict()
    return Summary(
        model=results.model_name,
        threshold=results.threshold,
        files=len(files),
        reused=int(files["reused"].sum()),
        empty=len(files) - shown - len(failures),
        species=dict(species.most_common()),
        marked=dict(marked),
        failures=failures,
        outputs=outputs,
    )
