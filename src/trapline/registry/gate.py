"""The rules that a challenger must meet. They read scores and nothing else."""

from collections.abc import Mapping
from dataclasses import dataclass

from trapline.data.meaning import label_key
from trapline.evaluation.scores import MIN_BOXES, AveragePrecision
from trapline.registry.params import PromoteParams

NOTICEABLE = 0.1
"""A class that loses less AP50 than this has not collapsed, however little it had."""


@dataclass(frozen=True)
class Finding:
    passed: bool
    reason: str


def headline(scores: AveragePrecision) -> tuple[str, float]:
    """The figure that decides. Plain mAP50 stands in where no class has ten boxes."""
    if scores.map50_supported is not None:
        return "map50_supported", scores.map50_supported
    return "map50", scores.map50 or 0.0


def check_stage(stage: str, status: str, reasons: list[str]) -> Finding:
    """An audit's or an export's own result. Only a failure blocks."""
    outcome = "is not supported for this model" if status == "unsupported" else status
    return Finding(status != "failed", " ".join([f"Its {stage} {outcome}.", *(reasons if status == "failed" else [])]))


def check_floor(challenger: AveragePrecision, params: PromoteParams, where: str) -> Finding:
    metric, score = headline(challenger)
    passed = score >= params.floor
    return Finding(
        passed,
        f"It scores {metric} {score:.3f} on {where}, {'which meets' if passed else 'below'} "
        f"the floor of {params.floor:g} for a first champion (promote.floor).",
    )


def check_score(
    challenger: AveragePrecision, champion: AveragePrecision, news: str | None, params: PromoteParams, where: str
) -> Finding:
    """`news` is what the challenger has learnt from that the champion has not, if anything."""
    (metric, ours), (_, theirs) = headline(challenger), headline(champion)
    gain = round(ours - theirs, 9)
    scores = f"It scores {metric} {ours:.3f} against the champion's {theirs:.3f} on {where}."
    if news:
        passed = gain >= -params.margin
        rule = (
            f"With {news} it may lose up to {params.margin:g} (promote.margin){'' if passed else ', and loses more'}."
        )
    else:
        passed = gain > params.min_gain
        rule = (
            f"With no new data or species it must gain more than {params.min_gain:g} (promote.min_gain), "
            f"and {'does' if passed else 'does not'}."
        )
    return Finding(passed, f"{scores} {rule}")


def check_classes(challenger: AveragePrecision, champion: AveragePrecision, params: PromoteParams) -> list[Finding]:
    findings = []
    for label, boxes in champion.boxes_by_class.items():
        if boxes >= MIN_BOXES:
            before, after = champion.ap50_by_class[label], challenger.ap50_by_class[label]
            if before - after > max(params.max_class_loss * before, NOTICEABLE):
                reason = f"'{label}' collapses from AP50 {before:.2f} to {after:.2f}, on {boxes} boxes"
                findings.append(Finding(False, f"{reason} (promote.max_class_loss)."))
    return findings


def check_names(challenger: list[str], champion: list[str], labelled: list[str]) -> list[Finding]:
    """A class that was renamed without a word would be left out of the comparison, and could collapse unseen."""
    gone, new = sorted(set(champion) - set(labelled)), sorted(set(challenger) - set(champion))
    if not (gone and new):
        return []
    reason = (
        f"The labels no longer have {', '.join(gone)}, and now have {', '.join(new)}. If that is a renaming, say so "
        "in ingest.rename; if not, use `trapline promote`."
    )
    return [Finding(False, reason)]


def present_names(classes: list[str], then: Mapping[str, str], now: Mapping[str, str]) -> dict[str, str]:
    """What each class of a model trained under the renaming `then` is called under the renaming `now`."""
    names, now = {}, {label_key(old): new for old, new in now.items()}
    for name in classes:
        sources = [label_key(old) for old, new in then.items() if new == name and label_key(old) in now]
        # A class made by a rule that still stands follows that rule, so that no rule is applied twice.
        targets = {now[source] for source in sources} or {now.get(label_key(name), name)}
        names[name] = name if name in targets else min(targets)
    return names
