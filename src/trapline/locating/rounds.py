"""Running finders in turn, each on the tagged images that still have no box."""

from dataclasses import replace
from typing import Any

import pandas as pd

from trapline.data.catalog import Catalog, among
from trapline.data.privacy import files_with_people, with_people
from trapline.data.splitting import capped
from trapline.errors import TraplineError
from trapline.locating import plan
from trapline.locating.choosing import DOUBT, NOT_SEARCHED, NOTHING, OTHER, candidates, categories, choose, open_tags
from trapline.locating.finders import Finder, Finders
from trapline.locating.scenery import without_scenery

_BOXED_TO_AN_EMPTY = 4


class Rounds:
    """`train` is the catalog to train on: an image that gets boxes becomes `boxed`, and the rest stay as they are.

    `people` are the files, of any split, that the labels or a finder say may show a person.
    """

    def __init__(self, everything: Catalog, finders: Finders) -> None:
        self._everything, self._finders, self._params = everything, finders, finders.params
        train = everything.in_splits("train")
        # A burst of a published split may show its person only in a frame outside train.
        self.people = files_with_people(everything)
        boxes = train.boxes.assign(machine=False, confidence=1.0)
        self.train = with_people(replace(train, boxes=boxes), self.people)
        self._tags, self._tagged = train.tags, int(train.images["status"].eq("tagged").sum())
        self._open, reasons = open_tags(train)
        self._left_out = reasons.to_dict() | dict.fromkeys(self._open["file"].tolist(), NOT_SEARCHED)
        self._boxed_by: dict[str, int] = {}

    def run(self) -> None:
        source, finder = self._params.source, self._params.finder
        if self._open.empty or finder == "none":
            return
        if source:
            self._round(self._finders.named(source, self._everything.images["file"].tolist()), self._open)
        elif finder == "detr":
            self._round(self._finders.detr(), self._open)
        elif finder == "own":
            if self._boxed().images.empty:
                raise TraplineError("params.yaml: locate.finder is own, but no train image has boxes. Set it to auto.")
            self._learn()
        else:
            if self._worthwhile() and len(untaught := self._untaught()):
                self._round(self._finders.detr(), untaught)
            if self._worthwhile() and len(self._boxed().images) >= plan.FEWEST_TO_LEARN_FROM:
                self._learn()

    def _boxed(self) -> Catalog:
        return self.train.where(self.train.images["status"].eq("boxed"))

    def _worthwhile(self) -> bool:
        boxed = self._boxed()
        new_species = set(self._open["label"].unique()) - set(boxed.classes)
        return bool(new_species) or not plan.is_negligible(len(self._open), len(boxed.images))

    def _untaught(self) -> pd.DataFrame:
        """A spread of the tags of each category that has too few boxed images to learn a finder from."""
        boxes = self._boxed().boxes
        taught = boxes["file"].groupby(categories(boxes["label"])).nunique()
        tags = self._open[~self._open["category"].isin(taught.index[taught >= plan.ENOUGH_BOXES])]
        spread = self._spread(self.train.where(among(self.train.images["file"], tags["file"])))
        return tags[among(tags["file"], spread.images["file"])]

    def _spread(self, catalog: Catalog) -> Catalog:
        return capped(catalog, self._params.lesson_images, self._finders.seed)

    def _learn(self) -> None:
        boxed, empty = self._spread(self._boxed()), self.train.where(self.train.images["status"].eq("empty"))
        empty = capped(empty, len(boxed.images) // _BOXED_TO_AN_EMPTY, self._finders.seed)
        self._round(self._finders.learnt(Catalog.concat(boxed, empty)), self._open)

    def _round(self, finder: Finder, tags: pd.DataFrame) -> None:
        bars = finder.bars
        if least := self._params.min_confidence:
            bars = replace(bars, sure=least, best=least)
        detections, searched = finder.search(tags["file"].tolist())
        found = candidates(detections, tags)
        found = found[found["confidence"] >= min(bars.best, bars.doubt)]
        found = without_scenery(found, self.train.images, self._finders.pictures)
        boxes, doubtful = choose(found, bars)

        images, done = self.train.images, boxes["file"].drop_duplicates()
        self.people |= files_with_people(self._everything, detections)
        train = Catalog(
            images.assign(status=images["status"].mask(among(images["file"], done), "boxed")),
            pd.concat([self.train.boxes, boxes], ignore_index=True),
            self.train.tags[~among(self.train.tags["file"], done)].reset_index(drop=True),
        )
        self.train = with_people(train, self.people)
        # A later finder may know no person or car, and would pass these images with theirs as background.
        other = found.loc[(found["confidence"] - found["fit"] >= bars.doubt) & ~among(found["file"], done), "file"]
        closed = pd.concat([done, other])
        self._open = self._open[~among(self._open["file"], closed)]
        # A sequence's promise is kept once one of its frames has a box, and may be by one that is closed.
        kept = tags.loc[among(tags["file"], closed), "scope"].dropna()
        self._open = self._open.assign(scope=self._open["scope"].mask(among(self._open["scope"], kept)))
        self._left_out |= dict.fromkeys(searched, NOTHING) | dict.fromkeys(doubtful, DOUBT)
        self._left_out |= dict.fromkeys(other.tolist(), OTHER)
        for file in done.tolist():
            del self._left_out[file]
        self._boxed_by[finder.name] = len(done)

    def summary(self) -> dict[str, Any]:
        """What `located.json` holds."""
        made = self.train.boxes[self.train.boxes["machine"]]
        boxed = made.drop_duplicates("file")["label"].value_counts()
        left_out = pd.Series(list(self._left_out.values())).value_counts().to_dict()
        sentences = []
        if self._tagged:
            by = ", ".join(f"{count:,} by {name}" for name, count in self._boxed_by.items())
            sentences.append(
                f"{boxed.sum():,} of {self._tagged:,} tagged train images have model-labelled boxes{by and f': {by}'}."
            )
        if left_out:
            sentences.append(f"Left out: {', '.join(f'{count:,} ({why})' for why, count in left_out.items())}.")
        if lost := sorted(set(self._tags["label"].unique()) - set(self._boxed().classes)):
            sentences.append(f"These species have no box, so they can't be learnt: {', '.join(lost)}.")
        return {
            "finder": " and ".join(self._boxed_by) or None,
            "tagged": self._tagged,
            "boxed": int(boxed.sum()),
            "boxes": len(made),
            "left_out": left_out,
            "species": {
                label: {"tagged": count, "boxed": int(boxed.get(label, 0))}
                for label, count in self._tags["label"].value_counts().sort_index().items()
            },
            "summary": " ".join(sentences),
        }
