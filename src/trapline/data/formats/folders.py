"""Folders named by species."""

from trapline.data.formats.contract import Labels, split_in_folders
from trapline.data.layout import could_be_species
from trapline.data.listing import Listing, folder_of
from trapline.data.meaning import says_empty
from trapline.data.params import IngestParams


def read(listing: Listing, params: IngestParams) -> Labels | None:
    """The species is the deepest folder that is not named like a camera, a card, a date or a split."""
    folders = [folder_of(image) for image in listing.images]
    names = {folder: next(filter(could_be_species, folder.split("/")[::-1]), None) for folder in set(folders)}
    species = set(filter(None, names.values()))
    # Any folder has names. Unless the user says so, it takes an `empty` folder or a species in two places to show
    # that these are labels.
    repeated = len(species) < sum(name is not None for name in names.values())
    if not species or (params.format is None and (len(species) < 2 or not (repeated or any(map(says_empty, species))))):
        return None
    images = {"file": listing.images, "split": list(map(split_in_folders, folders))}
    marks = [{"file": f, "label": names[d]} for f, d in zip(listing.images, folders, strict=True) if names[d]]
    return Labels.of(images, marks)
