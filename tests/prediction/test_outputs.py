"""Each output, against its own standard's validator where there is one."""

import importlib.util
import json
import re
import shutil

import frictionless
import jsonschema
import pandas as pd
import pytest

from tests.conftest import skip_unless
from tests.prediction.cards import BLUE, GREEN, MIDDLE, RED, images, photo, scene, video, write_model
from trapline import TraplineError
from trapline.data.boxes import XYXY
from trapline.data.detections import UNKNOWN
from trapline.data.params import IngestParams
from trapline.data.reading import read_catalog
from trapline.models.manifest import Manifest
from trapline.prediction.deployments import read_survey
from trapline.prediction.sorting import folder_names

FOX, DEER, PERSON = (scene((colour, MIDDLE)) for colour in (RED, GREEN, BLUE))
PLACES = "camera,latitude,longitude,utc_offset\nnorth,51.23456,4.56789,+02:00\nsouth,-33.98765,18.43219,-3.5\n"


@pytest.fixture
def survey(card):
    photo(card / "north/1.jpg", FOX, 0)
    photo(card / "north/2.jpg", scene((RED, MIDDLE), (GREEN, (0.75, 0, 1, 0.25))), 1)
    photo(card / "north/3..jpg", scene(), 7200)
    photo(card / "south/1.jpg", DEER, 30)
    photo(card / "south/untimed.png", PERSON)
    video(card / "south/v.mp4", [DEER] * 11, taken="2024-05-02T23:30:00Z")
    (card / "south/zero.avi").touch()
    (card / "south/zero.jpg").touch()
    (card.parent / "places.csv").write_text(PLACES)
    return card.parent / "places.csv"


def test_the_json_passes_megadetectors_own_validator(survey, card, out, predict):
    skip_unless(importlib.util.find_spec("megadetector"), "the megadetector package is not installed")
    from megadetector.postprocessing import validate_batch_results as validator

    predict()
    options = validator.ValidateBatchResultsOptions()
    options.check_image_existence, options.relative_path_base = True, str(card)
    verdict = validator.validate_batch_results(str(out), options)["validation_results"]
    assert (verdict["errors"], verdict["warnings"]) == ([], [])
    assert verdict["detection_category_id_to_count"] == {"1": 7, "2": 1}


def test_people_and_vehicles_get_megadetectors_categories_and_a_box_its_five_likeliest(card, out, predict, tmp_path):
    votes = [[0.3, 0, 0, 0.25, 0.2, 0.15, 0.07, 0.03], [0, 1, *[0] * 6], [0, 0, 1, *[0] * 5]]
    for name, picture in {"a.png": FOX, "b.png": DEER, "c.png": PERSON}.items():
        photo(card / name, picture)
    predict(model=write_model(tmp_path / "many", ["fox", "Car", "human", *"abcde"], votes=votes))
    boxes = [image["detections"][0] for image in images(out).values()]
    names = json.loads(out.read_text())["detection_categories"]
    assert [names[box["category"]] for box in boxes] == ["animal", "vehicle", "person"]
    assert boxes[0]["classifications"] == [["0", 0.3], ["3", 0.25], ["4", 0.2], ["5", 0.15], ["6", 0.07]]


def test_the_csv_says_what_the_json_does(survey, out, predict):
    predict()
    predict(out=out.with_suffix(".csv"))
    table, found = pd.read_csv(out.with_suffix(".csv")), images(out)
    assert set(table["file"]) == set(found)
    assert set(table.dropna(subset="failure")["file"]) == {"south/zero.avi", "south/zero.jpg"}
    rows = table.dropna(subset="species")
    boxes = [(file, box) for file, image in found.items() for box in image["detections"] or []]
    assert list(zip(rows["file"], rows["species"], strict=True)) == [(file, box["species"]) for file, box in boxes]
    for numbers, (_, box) in zip(rows[["confidence", "x", "y", "w", "h"]].to_numpy(), boxes, strict=True):
        assert numbers == pytest.approx([box["conf"], *box["bbox"]], abs=2e-5)


def test_the_data_package_passes_frictionless_and_the_camtrap_profile(real_data, survey, out, predict):
    folder, schemas = out.with_name("package"), real_data / "formats" / "camtrap-dp" / "schemas"
    predict(camtrap_dp=folder, deployments=survey, sensitive=["fox"])
    package = json.loads((folder / "datapackage.json").read_text())
    profile = json.loads((schemas / "camtrap-dp-profile.json").read_text())
    # The two schemas that it cites by address are Data Package's, which frictionless checks, and GeoJSON's.
    del profile["allOf"][0], profile["allOf"][0]["properties"]["spatial"]["$ref"], package["profile"]
    jsonschema.validate(package | {"profile": "https://example.org"}, profile)
    for resource in package["resources"]:
        resource["schema"] = resource["schema"].rpartition("/")[2]
        shutil.copy(schemas / resource["schema"], folder)
    report = frictionless.Package(package, basepath=str(folder)).validate()
    assert report.flatten(["type", "message"]) == []
    assert [task.stats["rows"] for task in report.tasks] == [2, 8, 19]


def test_the_data_package_has_local_times_and_hides_only_the_sensitive_place(survey, out, predict):
    folder = out.with_name("package")
    predict(camtrap_dp=folder, deployments=survey, sensitive=["Fox"])
    deployments, observations = (pd.read_csv(folder / f"{name}.csv") for name in ("deployments", "observations"))
    assert deployments[["latitude", "longitude"]].to_numpy().tolist() == [[51.2, 4.6], [-33.98765, 18.43219]]
    assert deployments["deploymentStart"].tolist() == ["2024-05-01T06:00:00+02:00", "2024-05-01T06:00:30-03:30"]
    assert deployments["timestampIssues"].tolist() == [False, True]
    assert not any("51.23" in path.read_text() or "4.567" in path.read_text() for path in folder.iterdir())
    kinds = observations[observations["observationLevel"] == "event"]["observationType"].value_counts().to_dict()
    assert kinds == {"animal": 4, "blank": 1, "human": 1, "unclassified": 2}
    assert observations["bboxWidth"].dropna().tolist() == pytest.approx([0.25] * 8, abs=0.02)


@pytest.mark.parametrize(
    "table",
    [
        "Survey 2024\n\nCamera;Lat;Lon;UTC offset\r\nNorth;51,5;-4,25;+05:30\r\n;;;\r\n",
        "\ufefflocationName,latitude,longitude,utc_offset\nnorth/,51.5,-4.25,UTC+5.5\nunused,,,\n",
        "camera\tlatitude\tlongitude\tutc_offset\nnorth\t0\t0\t0\nnorth\\card 1\t51.5\t-4.25\t+0530\n",
    ],
)
def test_deployments_are_read_as_people_save_them(tmp_path, table):
    (tmp_path / "places.csv").write_text(table, encoding="utf-8")
    row = read_survey(tmp_path / "places.csv", ["north/card 1"], [], [], "targeted").deployments.loc["north/card 1"]
    assert (row["latitude"], row["longitude"], row["utc_offset"]) == (51.5, -4.25, "+05:30")


@pytest.mark.parametrize(
    ("table", "sensitive", "message"),
    [
        (PLACES.replace("south", "west"), [], "no complete row for: south"),
        (PLACES.replace("south", "North"), [], "row 3: 'North' has a row already"),
        (PLACES.replace("51.23456", "5123456"), [], "row 2: '5123456' is no latitude"),
        (PLACES.replace("+02:00", "CEST"), [], "row 2: 'CEST' is not a UTC offset"),
        (PLACES.replace("+02:00", "5.30"), [], "row 2: '5.30' is not a UTC offset"),
        (PLACES.replace("utc_offset", "zone"), [], "needs the columns"),
        (PLACES, ["foxx"], "foxx, which the model doesn't know"),
    ],
)
def test_a_wrong_deployment_or_species_is_named_before_any_work(survey, out, predict, table, sensitive, message):
    survey.write_text(table)
    with pytest.raises(TraplineError, match=message):
        predict(camtrap_dp=out.with_name("package"), deployments=survey, sensitive=sensitive)
    assert not out.exists()


def test_a_deployments_own_dates_are_kept_and_its_last_day_is_whole(survey, out, predict):
    survey.write_text(PLACES.replace("offset", "offset,start,end").replace(":00", ":00,2024-04-20 09:00,2024-05-01"))
    predict(camtrap_dp=out.with_name("package"), deployments=survey)
    north = pd.read_csv(out.with_name("package") / "deployments.csv").iloc[0]
    assert north["deploymentStart"] == "2024-04-20T09:00:00+02:00"
    assert (north["deploymentEnd"], north["timestampIssues"]) == ("2024-05-01T23:59:59+02:00", False)


def test_copies_are_sorted_by_species_with_their_paths_and_bytes(survey, card, out, predict):
    folder = out.with_name("sorted")
    predict(sort_into=folder)
    copies = {path.relative_to(folder).as_posix(): path for path in folder.rglob("*") if path.is_file()}
    assert set(copies) == {
        *("fox/north/1.jpg", "fox/north/2.jpg", "deer/north/2.jpg", "deer/south/1.jpg", "deer/south/v.mp4"),
        *(
            "person/south/untimed.png",
            "_empty/north/3..jpg",
            "_unreadable/south/zero.avi",
            "_unreadable/south/zero.jpg",
        ),
    }
    assert all(path.read_bytes() == (card / name.partition("/")[2]).read_bytes() for name, path in copies.items())


def test_any_species_name_is_one_folder_of_its_own():
    labels = ["../up", "a/b", "a\\b", "Fox", "fox", "CON", "...", "_empty", "Füchse", "x" * 400]
    names = folder_names(labels)
    assert len({name.casefold() for name in names} - {"con", "_empty", ""}) == len(labels)
    assert not any(set(name) & set("/\\.:") or len(name) > 100 for name in names)
    assert "Füchse" in names


def test_names_that_look_like_code_stay_text(survey, card, out, predict, tmp_path):
    photo(card / "north/@SUM(1)<b>.jpg", FOX, 9000)
    model, there = write_model(tmp_path / "odd", ["<script>", "=1+1", "jay"]), out.parent
    more = {"events": there / "e.csv", "preview": there / "p.html", "camtrap_dp": there / "dp", "deployments": survey}
    predict(model=model, out=there / "r.csv", **more)
    for name in ("r.csv", "e.csv", "dp/observations.csv", "dp/media.csv"):
        cells = pd.read_csv(there / name, dtype=str).stack().dropna()
        assert not cells.str.match("[=+@]").any()
        assert cells.isin(["'=1+1", "'@SUM(1)<b>.jpg"]).any()
    page = (there / "p.html").read_text(encoding="utf-8")
    assert "&lt;script&gt;" in page
    assert "<script>" not in page
    assert "(1)<b>" not in page


def test_the_preview_counts_sequences_and_shows_no_sequence_with_a_person(survey, card, out, predict):
    photo(card / "south/before-the-hiker.jpg", FOX, 40_000)
    photo(card / "south/hiker.jpg", PERSON, 40_001)
    predict(preview=out.with_name("page.html"))
    page = out.with_name("page.html").read_text(encoding="utf-8")
    assert set(re.findall('<img alt="(.*?)"', page)) - {"north/1.jpg"} == {"north/2.jpg", "south/1.jpg", "south/v.mp4"}
    table = [re.findall("<t[dh][^>]*>(.*?)</t[dh]>", row) for row in re.findall("<tr>(.*?)</tr>", page, re.DOTALL)]
    counts = pd.DataFrame(table[1:], columns=table[0]).set_index("Camera")[["deer", "fox", "person", "Empty"]]
    assert counts.to_numpy().tolist() == [["1", "1", "", "1"], ["2", "1", "2", ""]]
    deer_by_hour = re.search('aria-label="deer by hour">(.*?)</svg>', page, re.DOTALL)[1]
    assert re.findall(r"<title>(\d+):00: ([1-9])", deer_by_hour) == [("6", "2"), ("23", "1")]
    assert not re.search(r"https?://", page)


def test_the_data_package_of_an_empty_card_is_written(survey, card, out, predict):
    predict(folder=(card / "north/3..jpg"), camtrap_dp=out.with_name("package"), deployments=survey)
    assert pd.read_csv(out.with_name("package") / "observations.csv")["observationType"].tolist() == ["blank"] * 2


def test_the_review_picks_doubtful_photos_across_cameras_and_ingest_reads_it_back(card, out, predict):
    doubtful = (140, 0, 0)
    for number in range(4):
        photo(card / f"north/burst{number}.jpg", scene((doubtful, MIDDLE)), number)
        photo(card / f"north/sure{number}.jpg", scene((RED, (0, 0, 0.25, 0.25))), 1000 * (number + 1))
    photo(card / "south/burst0.jpg", scene(((0, 190, 0), (0.5, 0.5, 1, 1))), 0)
    photo(card / "south/empty.jpg", scene(), 1000)
    predict(review=2)
    catalog = read_catalog(out.with_name("found-review"), IngestParams())
    chosen = catalog.images.merge(catalog.boxes, on="file").sort_values("file")
    assert chosen[["location", "label"]].to_numpy().tolist() == [["north", "fox"], ["south", "deer"]]
    assert chosen[XYXY].to_numpy().ravel() == pytest.approx([*MIDDLE, 0.5, 0.5, 1, 1], abs=0.011)


def test_an_unknown_animal_is_an_animal_in_every_output(survey, out, predict, tmp_path, monkeypatch):
    monkeypatch.setattr(Manifest, "labels", property(lambda manifest: [*manifest.classes, UNKNOWN]))
    events, copies, page, package = (out.with_name(name) for name in ("events.csv", "sorted", "page.html", "package"))
    more = {"events": events, "sort_into": copies, "preview": page, "camtrap_dp": package, "deployments": survey}
    summary = predict(model=write_model(tmp_path / "two", ["fox", "deer"]), review=8, **more)
    (box,) = images(out)["south/untimed.png"]["detections"]
    assert (box["category"], box["species"], summary.species[UNKNOWN]) == ("1", UNKNOWN, 1)
    assert pd.read_csv(events).set_index("species").loc[UNKNOWN, "category"] == "animal"
    assert (copies / UNKNOWN / "south/untimed.png").is_file()
    assert UNKNOWN in page.read_text()
    names = {"Animalia", "deer", "fox"}
    assert set(pd.read_csv(package / "observations.csv")["scientificName"].dropna()) == names
    taxa = json.loads((package / "datapackage.json").read_text())["taxonomic"]
    assert {taxon["scientificName"] for taxon in taxa} == names


def test_a_pictures_best_box_is_left_out_where_it_is_next_to_nothing(card, out, predict, tmp_path):
    photo(card / "faint.png", FOX)
    model = write_model(tmp_path / "timid", votes=[[0.005, 0, 0], [0, 1, 0], [0, 0, 1]])
    predict(model=model)
    assert images(out)["faint.png"]["detections"] == []
    assert predict(model=model, threshold=0.001).species == {"fox": 1}
