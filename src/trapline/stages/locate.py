"""Give model-labelled boxes to the tagged train images."""

from pathlib import Path

from trapline.data.catalog import Catalog
from trapline.data.contact_sheet import write_machine_boxes
from trapline.data.pictures import Pictures
from trapline.data.privacy import write_people
from trapline.errors import TraplineError
from trapline.files import write_json
from trapline.locating.finders import Finders
from trapline.locating.params import LocateParams
from trapline.locating.rounds import Rounds
from trapline.progress import say
from trapline.stages.graph import code_hash
from trapline.store import Store


def locate(params: LocateParams, seed: int, catalog: Path, splits: Path, store: Store, out: Path) -> None:
    """Write the catalog to train on. `splits` keeps only what people labelled, so no box made here is ever scored."""
    pictures = Pictures(catalog)
    rounds = Rounds(Catalog.load(splits), Finders(params, pictures, store, seed, code_hash("train"), scratch=out))
    rounds.run()
    train, summary = rounds.train, rounds.summary()
    if train.fully_labelled().boxes.empty:
        few = " If --quick or split.max_images left few to search, run without it." if summary["finder"] else ""
        raise TraplineError(
            f"No train image has a box. {summary['summary']}{few} Box some images, or name MegaDetector's results with "
            "--set locate.source=FILE; locate.finder must not be none."
        )
    if summary["summary"]:
        say(summary["summary"])
    train.save(out)
    write_json(out / "located.json", summary)
    write_people(out, rounds.people)
    if summary["boxes"]:
        write_machine_boxes(train, pictures, out / "contact-sheet.jpg")
