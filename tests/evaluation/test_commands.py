import json

import pytest
from PIL import Image

import trapline
from tests.data.surveys import write_image
from tests.evaluation.surveys import LEFT, catalog, coco_precision, survey
from trapline.cli import main
from trapline.data.boxes import XYXY, xyxy_to_xywh
from trapline.data.megadetector import write_results
from trapline.evaluation.comparison import comparison
from trapline.evaluation.entrants import Entrant, from_results


def write_truth(folder, truth):
    folder.mkdir()
    ids = {label: number for number, label in enumerate([*truth.classes, "empty"], 1)}
    images = [
        {"id": row.file, "file_name": row.file, "location": row.location, "width": 400, "height": 300}
        for row in truth.images.itertuples()
    ]
    pixels = xyxy_to_xywh(truth.boxes[XYXY].to_numpy() * [400, 300, 400, 300]).round(6).tolist()
    marks = [
        {"image_id": row.file, "category_id": ids[row.label], "bbox": box}
        for row, box in zip(truth.boxes.itertuples(), pixels, strict=True)
    ]
    marks += [{"image_id": file, "category_id": ids["empty"]} for file in truth.images.query("status == 'empty'").file]
    categories = [{"id": number, "name": label} for label, number in ids.items()]
    (folder / "labels.json").write_text(json.dumps({"images": images, "annotations": marks, "categories": categories}))
    return folder


def write(path, truth, detections):
    write_results(path, [(detections, truth.images[["file", "failure"]])], sorted(set(detections["label"])), {})
    return path


def megadetector(path, images):
    path.write_text(json.dumps({"detection_categories": {"1": "animal"}, "images": images}))
    return path


def entrant(seed, skill):
    truth, detections = survey(seed, 120, skill=skill)
    return Entrant(detections, frozenset(truth.images["file"]))


def test_evaluate_scores_a_results_file_as_pycocotools_does(tmp_path, capsys):
    truth, detections = survey(4, split="x")
    detections[XYXY] = (detections[XYXY] * 0.9973 + 0.0007).clip(0, 1).round(5)
    detections["confidence"] -= detections.groupby(["file", "box"]).ngroup() / 10_000
    results, folder = write(tmp_path / "r.json", truth, detections), write_truth(tmp_path / "truth", truth)
    assert main(["evaluate", str(results), "--truth", str(folder), "--json"]) == 0
    figures, theirs = json.loads(capsys.readouterr().out)["all"], coco_precision(truth, detections)
    assert [figures["map50"], figures["map50_95"]] == pytest.approx([theirs[0].mean(), theirs.mean()], abs=1e-6)
    assert main(["evaluate", str(results), "--truth", str(folder)]) == 0
    assert f"{theirs[0].mean():.3f} (" in capsys.readouterr().out


def test_output_with_no_species_is_scored_agnostically_and_a_failure_is_not_a_miss(tmp_path):
    truth = catalog([(name, "fox", LEFT) for name in ("a.jpg", "broken.jpg", "absent.jpg")])
    found = {"file": "D:\\card\\A.JPG", "detections": [{"category": "1", "conf": 0.9, "bbox": [0.1, 0.1, 0.3, 0.4]}]}
    results = megadetector(tmp_path / "md.json", [found, {"file": "broken.jpg", "failure": "Failure image access"}])
    scored = trapline.evaluate(results, write_truth(tmp_path / "truth", truth))
    figures = scored.metrics["all"]
    assert (figures["agnostic_ap50"], figures["map50"], figures["animals_missed"], figures["images"]) == (1, None, 0, 1)
    assert len(scored.details["notes"]) == 3


def test_truth_is_read_with_the_given_settings_and_its_events_come_from_exif(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    files = [f"cam1/{number}.jpg" for number in range(2)]
    for second, file in enumerate(files):
        exif = Image.Exif()
        exif[0x0132] = f"2024:03:01 10:00:0{second}"
        write_image(tmp_path / "truth" / file, exif=exif)
    (tmp_path / "truth/tags.csv").write_text("file,Art\n" + "".join(f"{file},fox\n" for file in files))
    seen = [{"category": "1", "conf": 0.9, "bbox": [0.1, 0.1, 0.3, 0.4]}]
    megadetector(tmp_path / "md.json", [{"file": files[0], "detections": seen}, {"file": files[1], "detections": []}])
    arguments = ["md.json", "--truth", "truth", "--json", "--set", "ingest.species_column=Art"]
    assert main(["evaluate", *arguments]) == 0
    figures = json.loads(capsys.readouterr().out)["all"]
    assert (figures["agnostic_image_recall"], figures["agnostic_event_recall"]) == (0.5, 1)
    assert main(["compare", *arguments]) == 0
    assert main(["compare", *arguments[3:]]) == 2
    assert "leave --set out" in capsys.readouterr().err


def test_a_file_name_that_fits_two_cameras_is_given_to_neither(tmp_path):
    truth = catalog(empty=["north/IMG_1.JPG", "south/IMG_1.JPG", "south/IMG_2.JPG"])
    results = megadetector(tmp_path / "md.json", [{"file": f"IMG_{n}.JPG", "detections": []} for n in (1, 2)])
    assert from_results(truth, results).files == {"south/IMG_2.JPG"}


def test_results_of_another_folder_get_one_message(real_data, capsys):
    results = real_data / "formats" / "megadetector-v5a-output.json"
    assert main(["evaluate", str(results), "--truth", str(real_data / "cct20-mini")]) == 2
    assert "shares no image with the labels" in capsys.readouterr().err


def test_compare_tells_a_better_file_from_a_like_one_and_writes_a_page(tmp_path, capsys):
    truth = survey(1, 120, split="x")[0]
    skills = (0.6, 0.601, 0.95)
    files = [
        str(write(tmp_path / f"{number}&.json", truth, survey(1, 120, skill=skill, split="x")[1]))
        for number, skill in enumerate(skills)
    ]
    page, folder = tmp_path / "page.html", write_truth(tmp_path / "truth", truth)
    assert main(["compare", *files, "--truth", str(folder), "--out", str(page)]) == 0
    lines = capsys.readouterr().out.splitlines()
    alike, better = (next(line for line in lines if line.startswith(file)) for file in files[1:])
    assert alike.endswith("no difference")
    assert better.endswith("better")
    assert "2&amp;.json" in page.read_text(encoding="utf-8")
    assert "published" not in page.read_text(encoding="utf-8")


def test_seeds_that_disagree_turn_a_win_into_no_difference():
    truth, base = survey(1, 120)[0], [entrant(1, 0.6)]
    models = {"base": base, "steady": [entrant(1, s) for s in (0.9, 0.91, 0.92)]}
    models["erratic"] = [entrant(1, s) for s in (0.55, 0.98, 0.99)]
    rows = comparison(truth, models, 0)["splits"]["trans_test"]["models"]
    assert rows["erratic"]["difference"]["value"] > 0.1
    assert (rows["steady"]["verdict"], rows["erratic"]["verdict"]) == ("better", "no difference")


def test_compare_outside_a_project_says_what_to_do(tmp_path):
    with pytest.raises(trapline.TraplineError, match="has no finished run"):
        trapline.compare(project=tmp_path)
