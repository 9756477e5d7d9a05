"""The rules that a challenger must meet. They read scores and nothing else."""

from collections.abc import Mapping
from dataclasses import dataclass

from trapline.data.meaning import label_key
from trapline.evaluation.scores import Scores
from trapline.registry.params import PromoteParams


@dataclass(frozen=True)
class Finding:
    passed: bool
    reason: str


def check_stage(stage: str, status: str, reasons: list[str]) -> Finding:
    """An audit's or an export's own result. Only a failure blocks."""
    outcome = "is not supported for this model" if status == "unsupported" else status
    return Finding(status != "failed", " ".join([f"Its {stage} {outcome}.", *(reasons if status == "failed" else [])]))


def headline(scores: Scores) -> tuple[str, float]:
    return scores.headline, scores.estimate(scores.headline).value or 0.0


def check_floor(challenger: Scores, params: PromoteParams, where: str, holder: str = "champion") -> Finding:
    """The floor is a share of the way from chance to 1: on tags, naming species at random scores well above 0."""
    metric, score = headline(challenger)
    chance = challenger.chance(metric)
    floor = chance + params.floor * (1 - chance)
    passed, above = round(score - floor, 9) >= 0, f", where chance scores {chance:.3f}" if chance else ""
    return Finding(
        passed,
        f"It scores {metric} {score:.3f} on {where}, {'which meets' if passed else 'below'} "
        f"the floor of {floor:.3g} for a first {holder} (promote.floor{above}).",
    )


def check_score(
    challenger: Scores, champion: Scores, news: str | None, params: PromoteParams, where: str, holder: str = "champion"
) -> Finding:
    """`news` is what the challenger has that the champion has not, if anything."""
    (metric, ours), (_, theirs) = headline(challenger), headline(champion)
    gain = round(ours - theirs, 9)
    scores = f"It scores {metric} {ours:.3f} against the {holder}'s {theirs:.3f} on {where}."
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


def check_classes(challenger: Scores, champion: Scores, params: PromoteParams) -> list[Finding]:
    findings = []
    for label, (before, after, count) in challenger.collapsed(champion, params.max_class_loss).items():
        reason = f"'{label}' collapses from {champion.AP} {before:.2f} to {after:.2f}, on {count} {champion.COUNTS}"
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
