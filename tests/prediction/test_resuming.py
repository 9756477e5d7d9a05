"""A run goes on where it stopped, and never mixes cards or models."""

import os
import subprocess
import sys

import pytest

from tests.prediction.cards import GREEN, MIDDLE, RED, images, photo, scene, species, video, write_model
from trapline import TraplineError
from trapline.prediction.journal import JOURNAL

FOX, DEER = scene((RED, MIDDLE)), scene((GREEN, MIDDLE))


def fill(card, count):
    for number in range(count):
        photo(card / f"IMG_{number:04d}.JPG", FOX, seconds=number * 20)


def run_after(preamble, *command):
    script = f"import sys\n{preamble}\nfrom trapline.cli import main\nsys.exit(main())"
    return subprocess.run([sys.executable, "-c", script, "predict", *command], capture_output=True, text=True)


def test_a_killed_run_goes_on_and_ends_as_an_unbroken_one(card, out, predict, colours, tmp_path):
    fill(card, 200)
    die_at_the_150th = """
import itertools, os
from trapline.prediction import journal, model
journal._SECONDS_AT_RISK, calls, detect = 0, itertools.count(1), model.Model.detect
model.Model.detect = lambda *args: os._exit(9) if next(calls) == 150 else detect(*args)
"""
    assert run_after(die_at_the_150th, card, "--out", out, "--model", colours).returncode == 9
    assert not out.exists()
    assert 0 < predict().reused < 150
    predict(out=tmp_path / "unbroken" / "found.json")
    assert out.read_bytes() == (tmp_path / "unbroken" / "found.json").read_bytes()


def test_only_new_files_are_looked_at(card, out, predict):
    fill(card, 3)
    predict()
    photo(card / "second/IMG_0000.JPG", DEER)
    assert predict().reused == 3
    assert species(out)["second/IMG_0000.JPG"] == ["deer"]
    assert predict(out=out.with_suffix(".csv"), threshold=0.5).reused == 4


def test_a_mended_file_is_tried_again(card, out, predict):
    (card / "a.jpg").touch()
    predict()
    photo(card / "a.jpg", FOX)
    predict()
    assert species(out) == {"a.jpg": ["fox"]}


def test_another_model_or_video_rate_reuses_nothing_of_the_last(card, out, predict, tmp_path):
    fill(card, 2)
    video(card / "a.avi", [FOX] * 10)
    predict()
    assert predict(video_fps=5).reused == 2
    assert images(out)["a.avi"]["frames_processed"] == [0, 2, 4, 6, 8]
    assert predict(model=write_model(tmp_path / "other", ["vixen", "doe", "jay"])).reused == 0
    assert {name for names in species(out).values() for name in names} == {"vixen"}


def test_the_next_card_with_the_same_names_sizes_and_times_is_not_the_last(card, out, predict):
    def write(picture):
        path = photo(card / "IMG_0001.JPG", picture)
        path.write_bytes(path.read_bytes().ljust(20_000, b"\0"))
        os.utime(path, (1e9, 1e9))

    write(FOX)
    predict()
    write(DEER)
    with pytest.raises(TraplineError, match=r"describes other files: its IMG_0001\.JPG"):
        predict()
    assert species(out) == {"IMG_0001.JPG": ["fox"]}
    assert predict(out=out.with_name("next.json")).reused == 0
    assert species(out.with_name("next.json")) == {"IMG_0001.JPG": ["deer"]}


@pytest.mark.parametrize("option", ["events", "preview", "sort_into"])
def test_no_output_is_replaced_once_its_files_are_gone(card, out, predict, option):
    fill(card, 2)
    predict(**{option: out.with_name("kept")})
    assert predict(**{option: out.with_name("kept")}).reused == 2
    (card / "IMG_0001.JPG").unlink()
    with pytest.raises(TraplineError, match="kept describes other files"):
        predict(out=out.with_name("new.json"), **{option: out.with_name("kept")})


def test_an_output_that_the_user_edited_is_kept(card, out, predict):
    fill(card, 1)
    predict(review=1)
    (label,) = out.with_name("found-review").glob("0001*.txt")
    label.write_text("1 0.5 0.5 0.2 0.2\n")
    with pytest.raises(TraplineError, match="found-review exists, and something else wrote or changed it"):
        predict(review=1)
    out.write_text(out.read_text().replace("fox", "vixen"))
    with pytest.raises(TraplineError, match="something else wrote or changed it"):
        predict()
    assert "vixen" in out.read_text()
    assert label.read_text().startswith("1 0.5")


def test_a_damaged_journal_is_named(card, out, predict):
    fill(card, 1)
    out.parent.mkdir()
    (out.parent / JOURNAL).write_text("not a database" * 99)
    with pytest.raises(TraplineError, match="is damaged"):
        predict()


@pytest.mark.skipif(sys.platform == "win32", reason="needs a limit on the size of files")
@pytest.mark.parametrize(("limit", "full"), [(1, JOURNAL), (200_000, "sorted")])
def test_a_full_disk_gives_one_message_and_loses_nothing(card, out, predict, colours, limit, full):
    fill(card, 2)
    predict()
    before = out.read_bytes()
    big = photo(card / "big.jpg", DEER)
    big.write_bytes(big.read_bytes().ljust(300_000, b"\0"))
    no_room = f"import resource; resource.setrlimit(resource.RLIMIT_FSIZE, ({limit}, {limit}))"
    done = run_after(no_room, card, "--out", out, "--model", colours, "--sort-into", out.with_name("sorted"))
    assert done.returncode == 2
    assert f"{full} can't be written" in done.stderr
    assert "Traceback" not in done.stderr
    assert out.read_bytes() == before or len(images(out)) == 3
    assert not list(out.parent.glob("*partial")) + list(out.parent.glob("sorted"))
    assert predict(sort_into=out.with_name("sorted")).reused >= 2
