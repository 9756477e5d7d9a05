"""Cutting a folder down to a sample, where the whole won't fit the disk or the user's budget."""

from bisect import bisect_left
from collections.abc import Callable
from dataclasses import replace

import pandas as pd

from trapline.data.catalog import Catalog, among
from trapline.data.listing import is_image, may_hold_labels, read_left_out
from trapline.data.params import BudgetParams
from trapline.data.reading import read_catalog, with_exif
from trapline.data.subset import describe_subset, rank_sequences
from trapline.errors import TraplineError
from trapline.files import digest
from trapline.project.estimate import Estimate, Load, budget_passed, refuse_what_wont_fit, room
from trapline.project.mirror import MirrorPlan
from trapline.stages.params import Params

_DISK_SHARE = 0.8
"""A sample leaves the rest for the estimate's error, and for the next card."""


Cost = Callable[[Load], Estimate]
"""What the run needs with so much of the folder, beside the project's other data."""


def within_budget(whole: MirrorPlan, params: Params, cost: Cost) -> MirrorPlan:
    """The plan for all of the folder if it fits, and else for a sample. Writes nothing.

    Its `choice` has the `load` that it takes in and, for a sample, a `summary`. Free space and measured speed differ
    from run to run. So that the sample doesn't, it is chosen again only when the folder or the settings change, and
    gets smaller only when the budget does.
    """
    budget, earlier, left_out = params.budget.model_dump(), whole.choice, read_left_out(whole.working_folder)
    stamps = {file: stamp[:2] for file, stamp in whole.stamps.items()}
    inputs = digest(stamps, budget, params.ingest.model_dump(), params.seed)
    # The record is this machine's, and outlasts a mirror that was deleted or checked out at another commit.
    if (earlier.get("inputs"), earlier.get("left_out")) == (inputs, digest(sorted(left_out))):
        return whole.without(left_out)

    catalog = read_catalog(whole.source, params.ingest, pictures=False)  # Labels that can't be read are refused here.
    statuses = catalog.images["status"].value_counts()
    load = Load(whole.images, whole.total_bytes, int(statuses.get("tagged", 0)), int(statuses.get("boxed", 0)))
    choice = {"inputs": inputs, "budget": budget, "load": load, "left_out": digest([])}
    same_budget = budget == earlier.get("budget", budget if left_out else BudgetParams().model_dump())
    at_least = whole.images_mirrored if same_budget else 0
    needed = cost(load)
    limit = budget_passed(params.budget, needed)
    if at_least >= whole.images or not (limit or needed.disk_bytes > room(whole.project, needed.disk_bytes)):
        return replace(whole, choice=choice)

    catalog = with_exif(catalog, whole.source, params.ingest)
    catalog = catalog.where(among(catalog.images["file"], pd.Series(list(filter(is_image, whole.stamps)))))
    shared = set(filter(may_hold_labels, whole.stamps)).difference(catalog.images["label_file"].dropna().tolist())
    taken, load = _choose(catalog, whole, shared, params, cost, at_least)
    summary = f"All of {whole.source.name} won't fit {limit or 'the disk'}. {describe_subset(catalog, taken)}"
    files = shared.union(*(taken.images[column].dropna().tolist() for column in ("file", "label_file")))
    left_out = sorted(whole.stamps.keys() - files)
    choice |= {"load": load, "summary": summary, "left_out": digest(left_out)}
    return replace(whole, choice=choice).without(left_out)


def _choose(
    catalog: Catalog, whole: MirrorPlan, shared: set[str], params: Params, cost: Cost, at_least: int
) -> tuple[Catalog, Load]:
    """As many sequences as fit. `shared` are the label files that go with any of them."""
    images, ranked = catalog.images, rank_sequences(catalog, params.budget, params.seed)
    if ranked.empty:
        raise TraplineError(f"{whole.source} has no image labelled with a species or as empty. See `trapline check`.")
    sizes, status = [whole.stamps[file][0] for file in images["file"].tolist()], images["status"]
    each = pd.DataFrame({"images": 1, "size": sizes, "tagged": status.eq("tagged"), "boxed": status.eq("boxed")})
    totals = each.groupby(images["sequence"]).sum().reindex(ranked.index).cumsum()
    totals["size"] += sum(whole.stamps[file][0] for file in shared)

    def load(sequences: int) -> Load:
        return Load(*totals.iloc[sequences - 1].tolist())

    required, kept = int(ranked["required"].sum()), int((totals["images"] <= at_least).sum())
    if required > kept:
        least = cost(load(required))
        refuse_what_wont_fit(whole.project, least)
        if passed := budget_passed(params.budget, least):
            raise TraplineError(
                f"{whole.source} won't fit {passed}. The smallest sample, with every camera and all of each rare "
                f"species, has {load(required).images:,} images. {least.describe()} Raise the budget, or lower "
                "budget.rare_sequences."
            )
    disk = _DISK_SHARE * room(whole.project)

    def is_too_much(sequences: int) -> bool:
        needed = cost(load(sequences))
        return needed.disk_bytes > disk or budget_passed(params.budget, needed) is not None

    count = max(required, kept, bisect_left(range(1, len(ranked) + 1), True, key=is_too_much))
    return catalog.where(among(images["sequence"], ranked.index[:count].to_series())), load(count)
