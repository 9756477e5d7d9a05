import os
import shutil

import pytest

from tests.data.surveys import rows, snapshot, write_coco, write_image
from trapline.errors import TraplineError
from trapline.project import mirror
from trapline.project.data_folder import holds_only_sample, install_sample, is_trapline_data
from trapline.project.layout import Project
from trapline.project.mirror import plan_mirror


@pytest.fixture
def root(tmp_path):
    (tmp_path / "project").mkdir()
    return tmp_path / "project"


@pytest.fixture
def survey(tmp_path):
    return write_coco(tmp_path / "survey", rows("ab", sequences=2))


def test_planning_writes_nothing_and_applying_makes_real_copies(root, survey):
    before = snapshot(survey)
    for path in survey.rglob("*.*"):
        path.chmod(0o444)
    plan = plan_mirror(root, survey)
    assert (len(plan.added), plan.images, plan.total_bytes) == (9, 8, sum(map(len, before.values())))
    assert not any(root.iterdir())
    plan.apply()
    assert snapshot(root / "data/survey") == before
    copy = root / "data/survey/labels.json"
    assert copy.stat().st_mode & 0o200
    copy.write_text("edited")
    assert snapshot(survey) == before
    assert is_trapline_data(Project(root))


def test_the_same_folder_again_brings_edits_and_deletions_but_keeps_what_the_user_added(root, survey):
    plan_mirror(root, survey).apply()
    (root / "data/survey/notes.txt").write_text("mine")
    (survey / "a/IMG_0000.JPG").unlink()
    write_image(survey / "c/IMG_0000.JPG")
    labels = survey / "labels.json"
    stat = labels.stat()
    labels.write_text(labels.read_text().replace("fox", "dog"))
    os.utime(labels, ns=(stat.st_atime_ns, stat.st_mtime_ns + 1))
    plan = plan_mirror(root, survey)
    assert "1 added, 1 changed, 1 deleted, 7 unchanged" in plan.describe()
    plan.apply()
    assert snapshot(root / "data/survey") == snapshot(survey) | {"notes.txt": b"mine"}


def test_an_unchanged_folder_is_planned_without_reading_a_file(root, survey, monkeypatch):
    plan_mirror(root, survey).apply()
    monkeypatch.setattr(mirror.filecmp, "cmp", None)
    assert plan_mirror(root, survey).unchanged == 9


@pytest.mark.parametrize(("refill", "why"), [("", "no JPEG or PNG"), ("xy", "mostly different"), ("ab", "mostly diff")])
def test_an_emptied_or_reused_card_is_refused(root, survey, refill, why):
    plan_mirror(root, survey).apply()
    shutil.rmtree(survey)
    write_coco(survey, [row | {"key": "other" + row["file"]} for row in rows(refill, sequences=2)])
    with pytest.raises(TraplineError, match=why):
        plan_mirror(root, survey)


def test_renaming_every_camera_folder_is_not_mostly_different(root, survey):
    plan_mirror(root, survey).apply()
    for name in "ab":
        (survey / name).rename(survey / f"camera-{name}")
    plan_mirror(root, survey).apply()
    assert sorted(p.name for p in (root / "data/survey").iterdir()) == ["camera-a", "camera-b", "labels.json"]


def test_another_folder_of_the_same_name_is_added_beside(root, survey, tmp_path):
    other = write_coco(tmp_path / "2025/survey", [row | {"key": "x" + row["file"]} for row in rows("ab", 2)])
    plan_mirror(root, survey).apply()
    first = snapshot(survey)
    shutil.rmtree(survey)
    plan_mirror(root, other).apply()
    assert snapshot(root / "data/survey") == first
    assert snapshot(root / "data/survey-2") == snapshot(other)


def test_a_moved_folder_and_a_fresh_clone_find_their_mirror(root, survey, tmp_path):
    plan_mirror(root, survey).apply()
    moved = survey.rename(tmp_path / "elsewhere")
    assert (plan_mirror(root, moved).name, plan_mirror(root, moved).unchanged) == ("survey", 9)
    shutil.rmtree(root / ".trapline")
    assert plan_mirror(root, moved).name == "survey"


def test_a_stopped_copy_shows_no_half_data_set_and_goes_on(root, survey, monkeypatch):
    copy, copied = mirror._copy, []

    def stop_at_the_fourth(original, target):
        if len(copied) == 3:
            raise KeyboardInterrupt
        copied.append(copy(original, target))

    with monkeypatch.context() as patch:
        patch.setattr(mirror, "_copy", stop_at_the_fourth)
        with pytest.raises(KeyboardInterrupt):
            plan_mirror(root, survey).apply()
    assert not (root / "data/survey").exists()
    plan = plan_mirror(root, survey)
    assert plan.unchanged == 3
    plan.apply()
    assert snapshot(root / "data/survey") == snapshot(survey)


def test_real_data_replaces_the_sample_and_its_cameras_even_when_called_sample(root, survey):
    install_sample(Project(root))
    assert holds_only_sample(Project(root))
    (root / "cameras.csv").write_text("location,role\nsample-fen,cis\nmine,trans_test\n")
    plan = plan_mirror(root, survey.rename(survey.with_name("sample")))
    assert plan.replaces_sample
    plan.apply()
    assert [p.name for p in (root / "data").glob("[!.]*")] == ["sample-2"]
    assert (root / "cameras.csv").read_text() == "location,role\nmine,trans_test\n"


def test_a_project_inside_the_folder_or_a_linked_mirror_is_refused(root, survey):
    with pytest.raises(TraplineError, match="is inside"):
        plan_mirror(survey / "a", survey)
    (root / "data").mkdir()
    (root / "data/survey").symlink_to(survey)
    with pytest.raises(TraplineError, match="is a link"):
        plan_mirror(root, survey)
    assert not is_trapline_data(Project(root))


def test_an_edit_made_in_the_mirror_is_not_overwritten(root, survey):
    plan = plan_mirror(root, survey)
    plan.apply()
    next(plan.target.rglob("*.json")).write_text("{}")
    with pytest.raises(TraplineError, match="edited in the project"):
        plan_mirror(root, survey)
