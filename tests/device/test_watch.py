"""`trapline predict --watch`. Most tests take its steps one by one, on a clock of their own."""

import json
import os
import shutil
import subprocess
import sys
import time
from types import SimpleNamespace

import pytest

import trapline
from tests.device.exports import FOX, change_manifest, write_bundle, write_export
from tests.prediction.cards import GREEN, MIDDLE, photo, scene, video
from trapline.data.decoding import encode_jpeg
from trapline.files import write_json
from trapline.models.manifest import Manifest
from trapline.prediction import arrivals, service
from trapline.prediction.log import Log
from trapline.prediction.sources import Folder
from trapline.prediction.watching import Watch

DEER = scene((GREEN, MIDDLE))


class Site:
    def __init__(self, root, clock):
        self.card, self.log, self.export, self.clock = root / "card", root / "log.jsonl", root / "export", clock
        self.card.mkdir()
        write_export(self.export)

    def start(self, **options):
        home = self.log.with_name(".home")
        home.mkdir(exist_ok=True)
        self.watch = Watch(self.card, Log(self.log), self.export, home, **options)

    def wait(self, seconds=3):
        self.watch.step()
        self.clock.now += seconds
        self.watch.step()

    @property
    def entries(self):
        return [json.loads(line) for line in self.log.read_bytes().splitlines()]

    @property
    def seen(self):
        return [(e["file"], e["detections"] and [box["species"] for box in e["detections"]]) for e in self.entries]

    def next_entry(self):
        photo(self.card / f"{len(self.entries)}.jpg", FOX)
        self.wait()
        return self.entries[-1]


@pytest.fixture
def site(tmp_path, monkeypatch):
    clock = SimpleNamespace(now=0.0, monotonic=lambda: clock.now)
    for module in (arrivals, service):
        monkeypatch.setattr(module, "time", clock)
    site = Site(tmp_path, clock)
    site.start()
    return site


def test_each_new_file_in_any_subfolder_gets_one_line(site):
    photo(site.card / "étang" / "DCIM" / "IMG_0001.JPG", FOX, seconds=0)
    site.wait()
    photo(site.card / "ridge" / "IMG_0001.JPG", scene())
    site.wait()
    site.wait(100)
    assert site.seen == [("étang/DCIM/IMG_0001.JPG", ["fox"]), ("ridge/IMG_0001.JPG", [])]
    entry = site.entries[0]
    assert (entry["model"], entry["taken"], entry["width"]) == ("colours c0104125", "2024-05-01T06:00:00", 256)
    assert entry["detections"][0]["bbox"] == pytest.approx([0.25, 0.25, 0.25, 0.5], abs=0.02)


def test_a_video_is_logged_with_its_frames(site):
    video(site.card / "clip.mp4", [FOX] * 11)
    site.wait(11)
    boxes = site.entries[0]["detections"]
    assert [(box["frame"], box["track"], box["mark"]) for box in boxes] == [(0, 0, None), (5, 0, None), (10, 0, None)]


@pytest.mark.parametrize("filled", [False, True])
def test_a_file_that_is_still_being_written_waits_for_its_end(site, filled):
    data, path = encode_jpeg(FOX), site.card / "slow.jpg"
    for length in (0, 700, len(data) - 300):
        path.write_bytes(data[:length].ljust(len(data) * filled, b"\0"))
        os.utime(path, (length, length))
        site.wait(30)
    assert site.seen == []
    path.write_bytes(data)
    site.wait()
    assert site.seen == [("slow.jpg", ["fox"])]


def test_a_file_that_stays_broken_is_logged_once_as_a_failure(site):
    (site.card / "cut.jpg").write_bytes(encode_jpeg(FOX)[:700])
    for _ in range(4):
        site.wait(61)
        site.wait(61)
        site.start()
    assert site.seen == [("cut.jpg", None)]
    assert "cut short" in site.entries[0]["failure"]


def test_a_locked_file_is_looked_at_when_it_can_be(site, monkeypatch):
    def locked(*_):
        raise PermissionError(13, "Permission denied")

    photo(site.card / "a.jpg", FOX)
    with monkeypatch.context() as patch:
        patch.setattr(Folder, "fingerprint", locked)
        for _ in range(4):
            site.wait(61)
    site.wait(61)
    assert site.seen == [("a.jpg", None), ("a.jpg", ["fox"])]


def test_after_a_restart_only_new_content_is_logged(site):
    for name in "abc":
        photo(site.card / f"{name}.jpg", FOX)
    site.wait()
    os.utime(site.card / "a.jpg", (1, 1))
    photo(site.card / "b.jpg", DEER)
    site.start()
    site.wait()
    assert site.seen[3:] == [("b.jpg", ["deer"])]


def test_a_folder_that_goes_away_is_waited_for(site):
    site.card.rmdir()
    site.wait()
    assert site.next_entry()["file"] == "0.jpg"


@pytest.mark.parametrize("cut", ["one byte", "half", "no newline", "zeros", "a hole"])
def test_what_a_power_cut_tore_is_logged_again_and_nothing_else(site, cut):
    for name in "abc":
        photo(site.card / f"{name}.jpg", FOX)
    site.wait()
    first, second, third = site.log.read_bytes().splitlines(keepends=True)
    ends = {"one byte": third[:1], "half": third[:90], "no newline": third[:-1], "zeros": bytes(500)}
    site.log.write_bytes(first + (second + ends[cut] if cut in ends else second[:40] + bytes(9) + second[49:] + third))
    site.start()
    site.wait()
    assert sorted(site.seen) == [(f"{name}.jpg", ["fox"]) for name in "abc"]
    assert site.log.read_bytes().startswith(first + (second if cut in ends else third))


@pytest.mark.parametrize("text", [b"my notes", b'{"file": "a.jpg"}\n', b"[1]\n"])
def test_another_programs_file_is_left_alone(tmp_path, text):
    (tmp_path / "log.jsonl").write_bytes(text)
    with pytest.raises(trapline.TraplineError, match="Line 1 of"):
        trapline.predict(tmp_path, tmp_path / "log.jsonl", write_export(tmp_path / "export"), watch=True)
    assert (tmp_path / "log.jsonl").read_bytes() == text


@pytest.mark.parametrize("options", [{"out": "a.json"}, {"events": "e.csv"}, {"folder": "missing"}, {"watch": False}])
def test_options_that_do_not_fit_are_refused(tmp_path, monkeypatch, options):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(trapline.TraplineError, match=r"jsonl|not a folder"):
        trapline.predict(**{"folder": ".", "out": "a.jsonl", "watch": True} | options)
    assert list(tmp_path.iterdir()) == []


def spoil(export, fault):
    if fault == "letterbox":
        change_manifest(export, inputs=Manifest.load(export).inputs.model_copy(update={"frame_hw": (128, 128)}))
    elif fault == "classes":
        change_manifest(export, classes=["person", "fox", "deer"])
    elif fault == "half copied":
        change_manifest(export, weights_hash="newer")
    elif fault == "graph":
        (export / "frame.onnx").write_bytes(b"junk")
    else:
        shutil.rmtree(export / fault)


@pytest.mark.parametrize("fault", ["letterbox", "classes", "half copied", "graph", "references", "."])
def test_a_new_export_serves_only_once_it_has_passed(site, capsys, fault):
    spoil(write_export(site.export, weights="bad"), fault)
    assert site.next_entry()["weights_hash"] == "c0104125"
    assert capsys.readouterr().err.count("Keeping colours c0104125") == 1
    site.start()
    assert site.next_entry()["weights_hash"] == "c0104125"
    write_export(site.export, weights="better", classes=["vixen", "deer", "person"])
    entry = site.next_entry()
    assert (entry["model"], entry["detections"][0]["species"]) == ("colours better", "vixen")
    assert len(list(site.watch.home.glob("model-*"))) == 1


def test_a_projects_copy_is_named_by_its_version(site):
    shutil.rmtree(site.export)
    write_bundle(site.export, weights="seventh")
    write_json(site.export / "version.json", {"model": "trapline", "version": "6", "weights": "sixth"})
    assert site.next_entry()["model"] == "colours seventh"
    write_json(site.export / "version.json", {"model": "trapline", "version": "7", "weights": "seventh"})
    assert site.next_entry()["model"] == "trapline version 7"


def test_a_bundle_that_mixes_two_versions_is_refused(site, capsys):
    """Or a cut INT8 would give way to the next version's FP32, which would be logged under this one's number."""
    shutil.rmtree(site.export)
    write_bundle(site.export, weights="sixth")
    write_json(site.export / "version.json", {"model": "trapline", "version": "6", "weights": "sixth"})
    site.wait()
    write_export(site.export / "fp32", weights="seventh")
    (site.export / "int8" / "frame.cpu.onnx").write_bytes(b"")
    entry = site.next_entry()
    assert (entry["model"], entry["weights_hash"]) == ("trapline version 6", "sixth")
    assert "mixes two models" in capsys.readouterr().err


@pytest.mark.parametrize("slow", ["find_model", "_verified"])
def test_a_registry_or_a_build_that_takes_long_to_fail_leaves_time_for_the_files(site, monkeypatch, slow):
    calls = []

    def fail(*_, **__):
        site.clock.now += 1000
        calls.append(site.clock.now)
        raise trapline.TraplineError("It timed out.")

    write_export(site.export, weights="next")
    site.watch.service._is_remote = slow == "find_model"
    site.clock.now += 100
    monkeypatch.setattr(service, slow, fail)
    assert (site.next_entry()["weights_hash"], len(calls)) == ("c0104125", 1)
    site.wait(601)
    assert len(calls) == 2


def test_on_tensorrt_a_new_export_gets_its_engine_before_it_serves(site, plug_in):
    device = plug_in()
    trapline.engine(site.export)
    assert site.next_entry()["runtime"] == "TensorRT"
    shutil.rmtree(site.export)
    write_export(site.export, "fp16", weights="better")
    site.start()
    entry = site.next_entry()
    assert (entry["runtime"], entry["weights_hash"], device.builds) == ("TensorRT", "better", 2)


_HASTY = """
import sys
from trapline.cli import main
from trapline.prediction import arrivals, watching
arrivals.SETTLE_S, watching.POLL_S, watching.BATCH = 0, 0.05, 3
sys.exit(main())
"""


def test_killing_it_loses_no_file_and_logs_none_twice(tmp_path):
    files, log = [f"{number % 3}/{number}.jpg" for number in range(40)], tmp_path / "log.jsonl"
    for file in files[:30]:
        photo(tmp_path / "card" / file, FOX)
    options = tmp_path / "card", "--watch", "--out", log, "--model", write_export(tmp_path / "export")
    log.touch()
    for lines in (4, 14, 40):
        with subprocess.Popen([sys.executable, "-c", _HASTY, "predict", *options]) as process:
            try:
                deadline = time.monotonic() + 120
                while (count := log.read_bytes().count(b"\n")) < lines:
                    assert (process.poll(), time.monotonic() < deadline) == (None, True)
                    if lines == 40 and count >= 30 and not (tmp_path / "card" / files[-1]).exists():
                        for file in files[30:]:
                            photo(tmp_path / "card" / file, FOX)
                    time.sleep(0.01)
                with pytest.raises(trapline.TraplineError, match="Another trapline"):
                    trapline.predict(tmp_path / "card", log, watch=True)
            finally:
                process.kill()
    assert sorted(json.loads(line)["file"] for line in log.read_bytes().splitlines()) == sorted(files)
