"""The geometry of the page's plots, which the templates draw as SVG in a box 100 wide and 100 high."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

COLOURS = ("#0f766e", "#d55e00", "#0072b2", "#cc79a7", "#e69f00", "#56b4e9", "#6b4c9a", "#555555")


def points(xs: Sequence[float], ys: Sequence[float], x_top: float = 1, y_top: float = 1) -> str:
    return " ".join(f"{100 * x / x_top:.1f},{100 - 100 * y / y_top:.1f}" for x, y in zip(xs, ys, strict=True))


def curve_points(precisions: Sequence[float]) -> str:
    return points(range(len(precisions)), precisions, len(precisions) - 1)


def confusion_grid(cells: Sequence[dict[str, Any]]) -> dict[str, Any]:
    """Rows of true labels by columns of given names, each cell with its count and its share of the row."""
    counts = Counter({(cell["truth"], cell["predicted"]): cell["count"] for cell in cells})
    labels = [*sorted({label for pair in counts for label in pair if label is not None}), None]
    totals = {true: sum(counts[true, named] for named in labels) for true in labels}
    rows = {
        true: [(named, counts[true, named], counts[true, named] / total) for named in labels]
        for true, total in totals.items()
        if total
    }
    return {"labels": labels, "rows": rows}


def training_curves(models: dict[str, dict[str, Any]]) -> list[dict[str, Any]]:
    """One plot for each metric that training logged, with a line for each model that has it."""
    series: dict[str, dict[str, list[tuple[int, float]]]] = {}
    for name, model in models.items():
        for epoch in model["history"]:
            for metric, value in epoch["metrics"].items():
                series.setdefault(metric, {}).setdefault(name, []).append((epoch["step"], value))
    colours = {name: COLOURS[index % len(COLOURS)] for index, name in enumerate(models)}
    plots = []
    for metric, lines in series.items():
        steps, top = (max(point[axis] for line in lines.values() for point in line) or 1 for axis in (0, 1))
        drawn = [
            (name, colours[name], points([step for step, _ in line], [value for _, value in line], steps, top))
            for name, line in lines.items()
            if len(line) > 1
        ]
        if drawn:
            plots.append({"metric": metric, "steps": steps, "top": top, "lines": drawn})
    return plots
