"""SpeciesNet's `predictions.json`, in MegaDetector's format, with the meaning that MegaDetector's converter gives it.

Files from format 20261015 on classify each box; earlier ones give the image one `prediction`.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from trapline.data.megadetector import CATEGORY_IDS
from trapline.errors import TraplineError

_WHOLE_IMAGE = "0"
_Record = dict[str, Any]


@dataclass(frozen=True)
class Taxon:
    common: str
    above: tuple[str, ...]
    """Genus, family, order and class, as far as they are given."""
    species: str

    @classmethod
    def parse(cls, text: Any) -> "Taxon | None":
        """From `id;class;order;family;genus;species;common name`."""
        if not isinstance(text, str) or text.count(";") != 6:
            return None
        _, *ranks, species, common = (part.strip() for part in text.casefold().split(";"))
        above = tuple(filter(None, reversed(ranks)))
        return cls(common or " ".join([*above[:1], species]).strip() or "unknown", above, species)

    @property
    def binomial(self) -> str:
        return " ".join([*self.above[:1], self.species]) if self.species else ""


def is_speciesnet(results: Any) -> bool:
    return isinstance(results, dict) and "images" not in results and isinstance(results.get("predictions"), list)


def as_megadetector(results: _Record, path: Path) -> _Record:
    images, taxa = [], dict[str, Taxon]()
    for number, record in enumerate(results["predictions"], 1):
        try:
            failure = record.get("failures")
            boxes = None if failure else _boxes(record, taxa)
            images.append({"file": record["filepath"], "failure": failure, "detections": boxes})
        except (AttributeError, IndexError, KeyError, TypeError, ValueError) as error:
            cause = f"{error} is missing" if isinstance(error, KeyError) else error
            raise TraplineError(
                f"{path}: prediction {number} is not in SpeciesNet's format ({cause}). Mend it or run SpeciesNet again."
            ) from error
    return {
        "images": images,
        "detection_categories": {number: name for name, number in CATEGORY_IDS.items()},
        "classification_categories": {text: taxon.common for text, taxon in taxa.items()},
        "classification_category_descriptions": {text: text for text in taxa},
    }


def described_taxa(results: _Record) -> dict[str, Taxon]:
    """By label, where a MegaDetector-format file gives SpeciesNet's taxonomy."""
    names, texts = (results.get(f"classification_categor{end}") for end in ("ies", "y_descriptions"))
    if not isinstance(names, dict) or not isinstance(texts, dict):
        return {}
    return {str(name): taxon for key, name in names.items() if (taxon := Taxon.parse(texts.get(key)))}


def _boxes(record: _Record, taxa: dict[str, Taxon]) -> list[_Record]:
    found = record.get("detections", [])
    whole = next((_class_of(box) for box in found if str(box["category"]) == _WHOLE_IMAGE), None)
    if "prediction" in record:
        whole = record["prediction"], record["prediction_score"]
    whole = whole or _likeliest(record.get("classifications"))
    if not whole and "detections" not in record:
        raise KeyError("detections")
    found = [box for box in found if str(box["category"]) != _WHOLE_IMAGE]
    if whole and not found:
        found = [{"category": CATEGORY_IDS["animal"], "conf": whole[1], "bbox": [0, 0, 1, 1]}]
    boxes = []
    for box in found:
        named = whole or _class_of(box)
        if named and named[0] not in taxa:
            if (taxon := Taxon.parse(named[0])) is None:
                raise ValueError(f"the class '{named[0]}' does not have seven parts")
            taxa[named[0]] = taxon
        boxes.append({key: box[key] for key in ("category", "conf", "bbox")} | {"classifications": named and [named]})
    return boxes


def _class_of(box: _Record) -> tuple[str, float] | None:
    """The ensemble's answer, after its geofence and roll-up, or else the classifier's own."""
    if final := box.get("processed_classification"):
        return final["class"], final["score"]
    return _likeliest(box.get("raw_classifications"))


def _likeliest(raw: _Record | None) -> tuple[str, float] | None:
    return (raw["classes"][0], raw["scores"][0]) if raw else None
