"""Files as cards really hold them."""

import json
import os
import shutil
import struct
import subprocess
import sys
import zlib
from pathlib import Path

import av
import numpy as np
import pytest
from PIL import Image

from tests.prediction.cards import BLUE, GREEN, MIDDLE, RED, images, photo, scene, species, video, write_model
from trapline import TraplineError
from trapline.cli import main
from trapline.data.decoding import MAX_PIXELS, decode

FOX, DEER = scene((RED, MIDDLE)), scene((GREEN, MIDDLE))


def test_each_box_has_its_own_species_and_place(card, out, predict):
    photo(card / "none.jpg", scene())
    photo(card / "two.jpg", scene(((200, 0, 0), MIDDLE), (GREEN, (0.625, 0.5, 0.875, 1))))
    photo(card / "wide.png", scene((BLUE, MIDDLE), size=(1280, 480)))
    predict()
    found = images(out)
    assert species(out) == {"none.jpg": [], "two.jpg": ["deer", "fox"], "wide.png": ["person"]}
    assert found["two.jpg"]["detections"][0]["xyxy"] == pytest.approx((0.625, 0.5, 0.875, 1), abs=0.011)
    assert found["two.jpg"]["detections"][1]["xyxy"] == pytest.approx(MIDDLE, abs=0.011)
    assert found["wide.png"]["detections"][0]["xyxy"] == pytest.approx(MIDDLE, abs=0.011)


@pytest.mark.parametrize(("orientation", "turns"), [(3, 2), (6, 1), (8, 3)])
def test_boxes_are_on_the_upright_picture(card, out, predict, orientation, turns):
    photo(card / "a.jpg", np.ascontiguousarray(np.rot90(FOX, turns)), orientation=orientation)
    predict()
    image = images(out)["a.jpg"]
    assert image["detections"][0]["xyxy"] == pytest.approx(MIDDLE, abs=0.011)
    assert (image["width"], image["height"]) == (256, 192)


def test_bad_files_fail_alone_and_are_not_called_empty(card, out, predict):
    noise = np.random.default_rng(0).integers(0, 255, (192, 256, 3), np.uint8)
    whole = photo(card / "good.jpg", FOX).read_bytes()
    (card / "trailing.jpg").write_bytes(whole + bytes(999))
    for cut in (photo(card / "cut.jpg", noise), photo(card / "cut.png", noise), video(card / "cut.avi", [noise] * 30)):
        cut.write_bytes(cut.read_bytes()[: cut.stat().st_size // 2])
    for name, content in {"zero.jpg": b"", "zero.mp4": b"", "text.png": b"hello", "text.avi": b"hello"}.items():
        (card / name).write_bytes(content)
    (card / "gone.jpg").symlink_to(card / "nowhere")
    summary = predict()
    failed = {"cut.jpg", "cut.png", "cut.avi", "zero.jpg", "zero.mp4", "text.png", "text.avi", "gone.jpg"}
    assert species(out) == {"good.jpg": ["fox"], "trailing.jpg": ["fox"], **dict.fromkeys(failed)}
    assert (set(summary.failures), summary.empty) == (failed, 0)


def test_a_card_of_nothing_but_failures_still_gives_every_output(card, out, predict):
    (card / "zero.jpg").touch()
    there = out.parent
    predict(events=there / "e.csv", preview=there / "p.html", sort_into=there / "sorted", review=3)
    assert species(out) == {"zero.jpg": None}
    assert (there / "sorted/_unreadable/zero.jpg").exists()


def test_a_file_that_may_not_be_read_is_a_failure(card, out, predict, monkeypatch):
    photo(card / "locked.jpg", FOX)
    plain_open = Path.open

    def refusing(path, *args, **options):  # Permissions don't bind root, whom tests often run as.
        if path.name == "locked.jpg":
            raise PermissionError(13, "Permission denied")
        return plain_open(path, *args, **options)

    monkeypatch.setattr(Path, "open", refusing)
    assert "Permission denied" in predict().failures["locked.jpg"]


def test_a_read_only_card_is_left_byte_for_byte(card, out, predict):
    path = photo(card / "a.jpg", FOX)
    path.write_bytes(path.read_bytes() + b"trailing")
    before = path.read_bytes(), path.stat().st_mtime_ns, card.stat().st_mtime_ns
    path.chmod(0o444)
    card.chmod(0o555)
    predict(sort_into=out.parent / "sorted", preview=out.parent / "p.html", review=1)
    assert (path.read_bytes(), path.stat().st_mtime_ns, card.stat().st_mtime_ns) == before
    assert list(card.iterdir()) == [path]


def test_namesakes_stay_apart_and_clutter_is_passed_over(card, out, predict):
    wanted = {"a/IMG_0001.JPG": FOX, "a/IMG_0001.jpg": DEER, "b/c/IMG_0001.JPG": DEER, "Übersee/鹿.JPEG": FOX}
    for name, picture in wanted.items():
        photo(card / name, picture)
    for name in ("a/._IMG_0001.JPG", ".Trashes/IMG_0002.JPG", "__MACOSX/IMG_0001.JPG"):
        photo(card / name, FOX)
    (card / "notes.txt").write_text("windy")
    (card / "b/c/loop").symlink_to(card)
    (card / "self").symlink_to(card / "self")
    (card / "0-alias").symlink_to(card / "b")
    (card / "above").symlink_to(card.parent)
    photo(card.parent / "not-on-the-card.jpg", FOX)
    predict()
    assert species(out) == {name: ["fox" if picture is FOX else "deer"] for name, picture in wanted.items()}


def test_a_linked_card_is_followed(card, out, predict, tmp_path):
    photo(tmp_path / "drive" / "a.jpg", FOX)
    (card / "linked").symlink_to(tmp_path / "drive")
    predict()
    assert species(out) == {"linked/a.jpg": ["fox"]}


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
def test_a_name_in_another_encoding_and_a_pipe_do_not_stop_the_run(card, out, predict):
    photo(card / os.fsdecode(b"h\xe4se.jpg"), FOX)
    os.mkfifo(card / "pipe.jpg")
    predict()
    assert species(out) == {"h\\xe4se.jpg": ["fox"], "pipe.jpg": None}


def test_cmyk_grey_and_16_bit_pictures_decode_to_their_colours(card, out, predict):
    Image.fromarray(FOX).convert("CMYK").save(card / "cmyk.jpg", quality=95)
    Image.fromarray(FOX).convert("P").save(card / "palette.png")
    Image.fromarray(FOX).convert("RGBA").save(card / "alpha.png")
    Image.new("L", (64, 48), 100).save(card / "grey.jpg")
    Image.fromarray(np.full((48, 64), 100 * 257, np.uint16)).save(card / "deep.png")
    predict()
    assert species(out) == dict.fromkeys(["cmyk.jpg", "palette.png", "alpha.png"], ["fox"]) | {  # noqa: RUF024
        "grey.jpg": [],
        "deep.png": [],
    }
    for name in ("grey.jpg", "deep.png"):
        np.testing.assert_array_equal(decode((card / name).read_bytes()), np.full((48, 64, 3), 100))


@pytest.mark.parametrize("side", [9_000, 60_000])
def test_a_picture_past_the_pixel_limit_is_refused_from_its_header(card, predict, side):
    data = photo(card / "huge.png", FOX).read_bytes()
    header = b"IHDR" + struct.pack(">II", side, side) + data[24:29]
    (card / "huge.png").write_bytes(data[:12] + header + struct.pack(">I", zlib.crc32(header)) + data[33:])
    assert f"{MAX_PIXELS:,} pixels" in predict().failures["huge.png"]


def test_damaged_bytes_give_a_result_or_a_failure_for_every_file(card, out, predict):
    rng = np.random.default_rng(0)
    for name in ("a.jpg", "a.png", "a.avi", "a.mp4"):
        path = video(card / name, [FOX] * 3) if name[2:] in ("avi", "mp4") else photo(card / name, FOX, 0, 6)
        for number in range(25):
            data = np.frombuffer(path.read_bytes(), np.uint8).copy()
            data[rng.integers(0, min(len(data), 150 * (number + 1)), 4)] = rng.integers(0, 256, 4)
            (card / f"{number}{name}").write_bytes(data.tobytes())
    assert 0 < len(predict().failures) < len(images(out)) == 104


def test_a_video_is_sampled_at_the_asked_rate(card, out, predict):
    video(card / "a.mp4", [scene()] * 10 + [FOX] * 10, rate=10, taken="2024-05-01T06:00:00Z")
    predict(video_fps=2)
    image = images(out)["a.mp4"]
    assert (image["frame_rate"], image["frames_processed"]) == (10, [0, 5, 10, 15])
    assert [(box["frame_number"], box["track"]) for box in image["detections"]] == [(10, 0), (15, 0)]
    assert image["datetime"] == "2024:05:01 06:00:00"


def test_a_turned_video_is_seen_upright(card, out, predict):
    with av.open(str(card / "a.mp4"), "w") as container:
        stream = container.add_stream("mpeg4", rate=5, width=192, height=256)
        stream.set_display_rotation(90)
        container.mux(stream.encode(av.VideoFrame.from_ndarray(np.rot90(FOX, -1).copy(), format="rgb24")))
        container.mux(stream.encode())
    predict()
    assert images(out)["a.mp4"]["detections"][0]["xyxy"] == pytest.approx(MIDDLE, abs=0.02)


def test_a_playlist_named_as_a_video_is_not_followed(card, predict):
    video(card / "real.avi", [FOX] * 3)
    (card / "list.mp4").write_text("ffconcat version 1.0\nfile real.avi\n")
    assert list(predict().failures) == ["list.mp4"]


def test_real_cards_appear_whole(real_data, out, predict):
    summary = predict(folder=real_data / "sd-cards")
    assert (summary.files, set(summary.failures)) == (17, {"Southwest/error_img.JPG", "Southwest/error_vid.mp4"})
    assert images(out)["BUOW/RCNX1419.JPG"]["datetime"] == "2019:07:07 00:03:35"


def test_one_file_can_be_named(card, out, predict):
    photo(card / "other.jpg", DEER)
    predict(folder=photo(card / "a.jpg", FOX))
    assert species(out) == {"a.jpg": ["fox"]}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"folder": "nowhere"}, "nowhere does not exist"),
        ({"out": "results.txt"}, "must end in .json"),
        ({"out": "s3://bucket/results.json"}, "Name a local path"),
        ({"model": "nowhere"}, "has no manifest.json"),
        ({"model": None}, "has no champion"),
        ({"threshold": 50}, "from 0 to 1"),
        ({"video_fps": 0}, "--video-fps"),
        ({"review": 0}, "--review"),
        ({"sensitive": ["fox"]}, "Add --camtrap-dp"),
        ({"camtrap_dp": "package"}, "Add --deployments"),
        ({"sort_into": "card/sorted"}, "which is being read"),
        ({"sort_into": "results"}, "its own place"),
        ({"events": "card"}, "is not a file"),
        ({"preview": "card/a.jpg"}, "something else wrote"),
    ],
)
def test_a_wrong_option_is_refused_before_any_work(card, out, predict, monkeypatch, options, message):
    photo(card / "a.jpg", FOX)
    monkeypatch.chdir(card.parent)
    with pytest.raises(TraplineError, match=message):
        predict(**options)
    assert not out.parent.exists()
    assert [path.name for path in card.iterdir()] == ["a.jpg"]


def test_a_folder_with_no_pictures_and_a_damaged_model_each_give_one_message(card, out, colours, tmp_path, capsys):
    broken = shutil.copytree(colours, tmp_path / "broken")
    (broken / "frame.onnx").write_bytes(b"cut")
    command = ["predict", str(card), "--out", str(out), "--model", str(broken)]
    assert main(command) == 2
    assert "holds no JPEG" in capsys.readouterr().err
    photo(card / "a.jpg", FOX)
    assert main(command) == 2
    assert "frame.onnx can't be loaded" in capsys.readouterr().err


def test_it_names_the_model_and_says_when_it_never_learnt_people(card, out, predict, tmp_path, capsys):
    photo(card / "a.jpg", FOX)
    predict()
    assert "never learnt people" not in capsys.readouterr().err
    predict(model=write_model(tmp_path / "wild", ["fox", "deer", "jay"]))
    said, info = capsys.readouterr().err, json.loads(out.read_text())["info"]
    assert "never learnt people" in said
    assert "colours c0104125" in said
    assert "colours c0104125" in info["detector"]
    assert info["detector_metadata"]["knows_people"] is False


def test_an_export_predicts_without_the_training_libraries_and_in_any_locale(card, tmp_path):
    photo(card / "a.jpg", FOX)
    model = write_model(tmp_path / "model", ["Füchsin 狐", "deer", "jay"])
    heavy = "torch", "dvc", "mlflow", "ultralytics", "scipy", "matplotlib", "sklearn", "boto3", "av", "pyarrow"
    script = f"import sys; sys.modules.update(dict.fromkeys({heavy})); from trapline.cli import main; sys.exit(main())"
    command = ["predict", card, "--model", model, "--out", "r.csv", "--events", "e.csv", "--preview", "p.html"]
    ascii_only = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    subprocess.run([sys.executable, "-c", script, *command], cwd=tmp_path, env=ascii_only, check=True)
    for name in ("r.csv", "e.csv", "p.html"):
        assert "Füchsin 狐" in (tmp_path / name).read_text(encoding="utf-8")
