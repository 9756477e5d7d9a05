"""An archive that won't fit is sampled, and the sample stays put."""

import shutil
from collections import namedtuple
from datetime import datetime, timedelta

import pytest
from PIL import Image

from tests.data.surveys import snapshot, write_image
from tests.data.test_formats import write_csv
from trapline.data import inspection
from trapline.data.params import IngestParams, ValidateParams
from trapline.data.reading import read_catalog
from trapline.data.validation import validate_catalog
from trapline.errors import TraplineError
from trapline.project.budget import within_budget
from trapline.project.estimate import Estimate
from trapline.project.intake import Intake
from trapline.project.layout import Project
from trapline.project.mirror import plan_mirror
from trapline.report.page import render
from trapline.stages.params import Params

SEQUENCES = 32


def photos(camera):
    """Bursts of two: three quarters empty, and one lynx."""
    for number in range(2 * SEQUENCES):
        burst = number // 2
        label = "lynx" if burst == 1 else "empty" if burst % 4 else "fox" if burst % 16 == 0 else "deer"
        taken = datetime(2024, 3, 1) + timedelta(days=ord(camera[-1]), hours=burst, seconds=number % 2)
        yield f"IMG_{number:04}.JPG", label, taken


def write_archive(folder, cameras=("cam1", "cam2", "cam3")):
    """Bare names, which every camera repeats."""
    records = []
    for camera in cameras:
        for name, label, taken in photos(camera):
            if not (path := folder / camera / name).exists():
                write_image(path, size=(16, 16))
            records.append({"file": name, "camera": camera, "datetime": taken, "species": label})
    write_csv(folder / "tags.csv", records)
    return folder


@pytest.fixture
def archive(tmp_path):
    return write_archive(tmp_path / "archive")


@pytest.fixture
def take(tmp_path, monkeypatch):
    (tmp_path / "project").mkdir()

    def take(folder, images=None, speed=1.0):
        """An image costs an hour. None is decoded or hashed to choose."""
        budget = {"hours": images, "rare_sequences": 4}
        params = Params.parse({"budget": budget}, "test")
        whole = plan_mirror(tmp_path / "project", folder)
        with monkeypatch.context() as patch:
            for costly in ("decode", "digest"):
                patch.setattr(inspection, costly, None)
            plan = within_budget(whole, params, lambda load: Estimate(load.images * 3600 / speed, 0))
        plan.apply()
        return plan, read_catalog(plan.target, params.ingest)

    return take


def test_a_sample_has_whole_sequences_of_every_camera_and_species_and_all_of_a_rare_one(archive, take):
    before, whole = snapshot(archive), read_catalog(archive, IngestParams())
    plan, catalog = take(archive, 40)
    images, labelled = catalog.images, catalog.tags.merge(catalog.images)
    assert images["failure"].isna().all()
    assert images["sequence"].value_counts().tolist() == [2] * 20
    assert images["status"].eq("empty").sum() == 10
    assert labelled["label"].value_counts().to_dict() == {"deer": 12, "fox": 12, "lynx": 6}
    assert set(labelled.query("label == 'deer'")["location"].value_counts()) == {4}
    same = whole.where(whole.images["file"].isin(images["file"]))
    assert catalog.content_hash() == same.content_hash()
    assert snapshot(archive) == before
    for line in ("40 of 192 images, in 20 of 96 sequences, from 3 of 3", "deer: 6 of 18", "sequence of: fox, lynx"):
        assert line in plan.choice["summary"]


@pytest.mark.parametrize("speed", [0.5, 2])
def test_the_same_folder_gives_the_same_sample_on_a_busier_or_quieter_machine(archive, take, speed):
    first = snapshot(take(archive, 40)[0].target)
    plan, _ = take(archive, 40, speed)
    assert (snapshot(plan.target), plan.added, plan.displaced) == (first, [], [])
    assert "40 of 192" in plan.choice["summary"]


def test_a_deleted_mirror_comes_back_as_the_same_sample(archive, take):
    target = take(archive, 40)[0].target
    first = snapshot(target)
    shutil.rmtree(target)
    assert snapshot(take(archive, 40)[0].target) == first


def test_the_report_says_that_its_data_is_a_sample(archive, take):
    validation = validate_catalog(take(archive, 40)[1], ValidateParams())[1]
    page = render("data.html", validation=validation, splits={"splits": {}}, located={}, sheets={})
    assert "is a sample of an archive: 152 images were left out" in page


def test_a_new_camera_gets_its_share_and_displaces_no_more(archive, take):
    first = set(take(archive, 60)[1].images["file"])
    write_archive(archive, ("cam1", "cam2", "cam3", "cam4"))
    plan, catalog = take(archive, 60, speed=0.5)
    assert len(catalog.images) == 60
    assert all(file.startswith("cam4") for file in set(catalog.images["file"]) - first)
    assert 12 <= len(plan.displaced) <= 20
    assert catalog.tags["label"].eq("lynx").sum() == 8


def test_a_smaller_budget_takes_a_part_of_a_larger_ones_and_none_takes_all(archive, take):
    sizes = [set(take(archive, images)[1].images["file"]) for images in (None, 60, 20)]
    assert sizes[0] > sizes[1] > sizes[2]
    assert snapshot(take(archive)[0].target) == snapshot(archive)


def test_a_file_that_the_archive_lacks_is_still_missing(archive, take):
    (archive / "cam1/IMG_0002.JPG").unlink()
    images = take(archive, 40)[1].images
    assert images.loc[images["failure"].notna(), "file"].tolist() == ["cam1/IMG_0002.JPG"]


def test_a_budget_too_small_for_the_rare_species_is_refused(archive, take, tmp_path):
    with pytest.raises(TraplineError, match=r"budget\.hours=5\. The smallest sample"):
        take(archive, 5)
    assert not any((tmp_path / "project").iterdir())


def test_exif_gives_the_cameras_and_sequences_that_labels_lack_and_label_files_go_with_their_images(tmp_path, take):
    folder = tmp_path / "yolo"
    for camera in ("cam1", "cam2"):
        for name, label, taken in photos(camera):
            exif, path = Image.Exif(), folder / f"{camera[-1]}{name}"
            exif.update({0x0132: f"{taken:%Y:%m:%d %H:%M:%S}", 0xA431: camera})
            write_image(path, size=(16, 16), exif=exif)
            path.with_suffix(".txt").write_text("" if label == "empty" else "0 0.5 0.5 0.2 0.2")
    (folder / "classes.txt").write_text("deer")
    plan, catalog = take(folder, 16)
    assert catalog.images["sequence"].value_counts().tolist() == [2] * 8
    assert catalog.images["location"].value_counts().tolist() == [8, 8]
    assert len(list(plan.target.glob("*.txt"))) == 17


def test_a_run_samples_what_will_not_fit_the_disk_and_says_so(archive, tmp_path, monkeypatch, capsys):
    for path in archive.rglob("*.JPG"):
        with path.open("ab") as stream:
            stream.truncate(20_000_000)
    monkeypatch.setattr(shutil, "disk_usage", lambda path: namedtuple("Usage", "free")(6e9))
    (tmp_path / "project").mkdir()
    mirror = Intake.plan(Project(tmp_path / "project"), archive, Params()).mirror
    assert 54 < mirror.images < 6e9 / (2 * 20e6)
    assert "All of archive won't fit the disk. The sample has" in capsys.readouterr().err
