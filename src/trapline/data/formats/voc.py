"""Pascal VOC: an XML file for each image."""

from collections import defaultdict
from typing import Any
from xml.etree import ElementTree

from trapline.data.boxes import XYXY
from trapline.data.formats.contract import EMPTY, Labels, number, split_in_folders
from trapline.data.listing import Listing, folder_of, name_of, without_suffix
from trapline.data.params import IngestParams
from trapline.errors import TraplineError


def read(listing: Listing, params: IngestParams) -> Labels | None:
    files = listing.ending(".xml")
    if not files:
        return None
    by_stem, sets = defaultdict(list), _image_sets(listing)
    for image in listing.images:
        by_stem[_pairing_key(image)].append(image)
    images: list[dict[str, Any]] = []
    marks: list[dict[str, Any]] = []
    for file in files:
        try:
            root = ElementTree.parse(listing.root / file).getroot()
        except ElementTree.ParseError as error:
            raise TraplineError(f"{listing.root / file} is not valid XML: {error}. Mend it or remove it.") from error
        if root.tag != "annotation":
            continue
        # Files are often renamed after labelling, so the XML file's own name counts for more than the one inside it.
        paired, named = by_stem[_pairing_key(file)], root.findtext("filename") or f"{without_suffix(file)}.jpg"
        image = paired[0] if len(paired) == 1 else listing.locate([named], file, [root.findtext("folder") or ""])[0]
        images.append(
            {
                "file": image,
                "label_file": file,
                "split": sets.get(without_suffix(name_of(image))) or split_in_folders(folder_of(image)),
                "stated_width": number(root.findtext("size/width")),
                "stated_height": number(root.findtext("size/height")),
            }
        )
        boxes = [{"file": image, **_mark(each)} for each in root.findall("object")]
        marks += boxes or [{"file": image, "label": EMPTY, "inferred": True}]
    return Labels.of(images, marks) if images else None


def _pairing_key(file: str) -> tuple[str, ...]:
    parts = without_suffix(file).split("/")
    return tuple(part for part in parts if part.lower() not in ("annotations", "jpegimages", "images", "labels"))


def _mark(element: ElementTree.Element) -> dict[str, Any]:
    """VOC's own files count pixels from 1, and most tools from 0. Corners are taken as written."""
    xyxy = [number(element.findtext(f"bndbox/{corner}")) for corner in ("xmin", "ymin", "xmax", "ymax")]
    return {
        "label": (element.findtext("name") or "").strip() or None,
        "boxed": element.find("bndbox") is not None,
        "in_pixels": True,
        **dict(zip(XYXY, xyxy, strict=True)),
    }


def _image_sets(listing: Listing) -> dict[str, str]:
    return {
        name_of(stem): without_suffix(name_of(file)).lower()
        for file in listing.named("test.txt", "val.txt", "train.txt")
        if folder_of(file).lower().endswith("imagesets/main")
        for stem in (listing.root / file).read_text(encoding="utf-8-sig", errors="replace").split()
    }
