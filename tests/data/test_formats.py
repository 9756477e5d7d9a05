import csv
import json

import numpy as np
import openpyxl
import pytest

from tests.data.surveys import BOX, BOX_XYXY, HEIGHT, WIDTH, rows, write_coco, write_image
from trapline.data.boxes import XYXY
from trapline.data.params import IngestParams
from trapline.data.reading import read_catalog, read_labels
from trapline.errors import TraplineError

ROWS = [
    row | ({"bbox": None} if row["label"] == "empty" else {})
    for row in rows(["cam1", "cam2"], sequences=3, labels=("roe deer", "Füchsin", "empty"))
]
CLASSES = ["roe deer", "Füchsin"]


def read(folder, **settings):
    return read_catalog(folder, IngestParams(**settings))


def write_csv(path, records, **dialect):
    with path.open("w", newline="", encoding="utf-8") as stream:
        writer = csv.DictWriter(stream, list(records[0]), **dialect)
        writer.writeheader()
        writer.writerows(records)


def camera_table(folder):
    records = [{"File": r["file"], "Station": r["location"], "DateTime": r["datetime"]} for r in ROWS]
    write_csv(folder / "cameras.csv", records, delimiter=";")


def coco_camera_traps(folder):
    write_coco(folder, ROWS, images=False)


def plain_coco(folder):
    write_coco(folder, [{"file": r["file"]} | ({"label": r["label"], "bbox": BOX} if r["bbox"] else {}) for r in ROWS])
    document = json.loads((folder / "labels.json").read_text())
    document["categories"] = [c for c in document["categories"] if c["name"] != "empty"]
    (folder / "labels.json").write_text(json.dumps(document))
    camera_table(folder)


def yolo(folder):
    (folder / "data.yaml").write_text(f"names: {CLASSES}", encoding="utf-8")
    for number, row in enumerate(ROWS):
        shape = "0.3 0.5 0.4 0.5" if number % 2 else "0.1 0.25 0.5 0.3 0.3 0.75"
        path = (folder / "labels" / row["file"]).with_suffix(".txt")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"{CLASSES.index(row['label'])} {shape}\n" if row["bbox"] else "")
    camera_table(folder)


def voc(folder):
    box = "<bndbox><xmin>8</xmin><ymin>10</ymin><xmax>40</xmax><ymax>30</ymax></bndbox>"
    for row in ROWS:
        animal = f"<object><name>{row['label']}</name>{box}</object>" if row["bbox"] else ""
        text = f"<annotation><filename>old.jpg</filename><size><width>0</width></size>{animal}</annotation>"
        (folder / row["file"]).with_suffix(".xml").write_text(text, encoding="utf-8")
    camera_table(folder)


def camtrap_dp(folder):
    resources = [{"name": name, "path": f"{name}.csv"} for name in ("deployments", "media", "observations")]
    (folder / "datapackage.json").write_text(json.dumps({"resources": resources}))
    write_csv(folder / "deployments.csv", [{"deploymentID": f"d-{c}", "locationID": c} for c in ("cam1", "cam2")])
    ids = [{"deploymentID": f"d-{row['location']}", "mediaID": number} for number, row in enumerate(ROWS)]
    pairs = list(zip(ids, ROWS, strict=True))
    media = [i | {"filePath": r["file"], "timestamp": r["datetime"].replace(" ", "T") + "+02:00"} for i, r in pairs]
    write_csv(folder / "media.csv", media)
    box = {"bboxX": 0.1, "bboxY": 0.25, "bboxWidth": 0.4, "bboxHeight": 0.5}
    animal = {"observationType": "animal", **box}
    write_csv(
        folder / "observations.csv",
        [
            i | (animal | {"scientificName": r["label"]} if r["bbox"] else {"observationType": "blank"})
            for i, r in pairs
        ],
    )


def timelapse(folder):
    write_csv(
        folder / "TimelapseData.csv",
        [
            {"RootFolder": "survey", "File": row["file"][5:], "RelativePath": row["location"] + "\\"}
            | {"DateTime": row["datetime"], "DeleteFlag": "false", "Empty": str(not row["bbox"]).lower()}
            | {"Species": row["label"] if row["bbox"] else ""}
            for row in ROWS
        ],
    )


def wildlife_insights(folder):
    write_csv(folder / "deployments.csv", [{"deployment_id": c, "placename": c} for c in ("cam1", "cam2")])
    write_csv(
        folder / "images_2001.csv",
        [
            {"deployment_id": row["location"], "filename": row["file"][5:], "location": f"gs://bucket/{number}.JPG"}
            | {"is_blank": int(not row["bbox"]), "identified_by": "A. Person", "genus": "G", "species": "s"}
            | {"common_name": row["label"] if row["bbox"] else "Blank", "timestamp": row["datetime"]}
            for number, row in enumerate(ROWS)
        ],
    )


def excel(folder):
    book = openpyxl.Workbook()
    sheet = book.create_sheet("Tags")
    for line in (["Spring survey"], [], ["File name", "Camera", "Date", "Time", "SPECIES"]):
        sheet.append(line)
    for row in ROWS:
        taken = np.datetime64(row["datetime"]).item()
        sheet.append([row["file"][5:].lower(), row["location"], taken.date(), taken.time(), row["label"]])
    book.save(folder / "tags.xlsx")


def table_of_boxes(folder):
    corners = dict(zip(("xmin", "ymin", "xmax", "ymax"), (8, 10, 40, 30), strict=True))
    records = [{"filename": r["file"], "timestamp": r["datetime"], "class": r["label"]} for r in ROWS]
    write_csv(folder / "_annotations.csv", [r | ({} if r["class"] == "empty" else corners) for r in records])


@pytest.fixture
def photos(tmp_path):
    for row in ROWS:
        write_image(tmp_path / row["file"], row["file"])
    return tmp_path


BOXED = [coco_camera_traps, plain_coco, yolo, voc, camtrap_dp, table_of_boxes]


@pytest.mark.parametrize("write", [*BOXED, timelapse, wildlife_insights, excel])
def test_one_survey_in_each_format_gives_the_same_catalog(photos, write):
    write(photos)
    catalog, animals = read(photos), [[row["file"], row["label"]] for row in ROWS if row["bbox"]]
    images = catalog.images
    assert images[["file", "location"]].to_numpy().tolist() == [[row["file"], row["location"]] for row in ROWS]
    assert images["taken"].astype(str).tolist() == [row["datetime"] for row in ROWS]
    assert images["sequence"].factorize()[0].tolist() == [number // 2 for number in range(len(ROWS))]
    assert images["frame"].tolist() == [1, 2] * 6
    status = "boxed" if write in BOXED else "tagged"
    assert images["status"].tolist() == [status if row["bbox"] else "empty" for row in ROWS]
    assert (catalog.boxes if write in BOXED else catalog.tags)[["file", "label"]].to_numpy().tolist() == animals
    np.testing.assert_allclose(catalog.boxes[XYXY], np.tile(BOX_XYXY, (8 * (write in BOXED), 1)))


def test_species_folders_give_tags_and_the_folders_above_give_cameras(tmp_path):
    for row in ROWS:
        write_image(tmp_path / row["location"] / row["label"] / row["file"][5:])
    catalog = read(tmp_path)
    assert catalog.images["location"].value_counts().to_dict() == {"cam1": 6, "cam2": 6}
    assert catalog.tags["label"].value_counts().to_dict() == {"roe deer": 4, "Füchsin": 4}


def test_the_camtrap_dp_example_reads(real_data):
    catalog = read(real_data / "formats/camtrap-dp")
    images = catalog.images
    assert (len(images), images["location"].nunique(), images["sequence"].nunique()) == (423, 4, 34)
    assert images["failure"].isna().sum() == 10
    assert not {"Aves", "Ardea"} & set(catalog.tags["label"])


def test_missouri_reads_with_its_cameras_bursts_and_empty_frames(real_data):
    images = read_labels(real_data / "missouri-bursts", pictures=False).images
    assert (len(images), images["location"].nunique(), images["sequence"].nunique()) == (400, 24, 35)
    assert images["status"].eq("empty").sum() == 103


@pytest.mark.parametrize(
    ("folders", "cameras"),
    [
        (["north/DCIM/100RECNX", "south/DCIM/101RECNX"], ["north", "south"]),
        (["spring 2024/A01", "autumn 2024/A02"], ["A02", "A01"]),
        (["site A/cam1/visit 1", "site B/cam1/visit 2"], ["site A/cam1", "site B/cam1"]),
        (["1.5-Deer/SEQ1", "1.6-Fox/SEQ2"], []),
        (["batch1/2024-01-02", "batch2/2024-02-03"], []),
        (["anna/oak", "ben/elm"], []),
    ],
)
def test_folders_are_cameras_only_where_the_layout_leaves_little_doubt(tmp_path, folders, cameras):
    records = [
        {"file": f"{f}/1.jpg", "label": label, "bbox": BOX} for f, label in zip(folders, ["deer", "fox"], strict=True)
    ]
    assert read(write_coco(tmp_path, records)).images["location"].dropna().tolist() == cameras


@pytest.mark.parametrize(("val_camera", "called"), [(None, "cis_val"), ("a", "cis_val"), ("b", "trans_val")])
def test_a_published_val_is_called_trans_only_if_its_cameras_are_known_and_new(tmp_path, val_camera, called):
    for part, camera in (("train", val_camera and "a"), ("valid", val_camera)):
        records = [{"file": "1.jpg", "label": "deer", "bbox": BOX, "location": camera}]
        write_coco(tmp_path / part, records, "_annotations.coco.json")
    assert read(tmp_path).images["split"].tolist() == ["train", called]


def test_what_tags_mean(photos):
    lines = ["deer", "", "Unknown", "animal", "Deer; fox", "BLANK", "doe", "unreviewed", "hiker", "carnivore"]
    write_csv(photos / "tags.csv", [{"file": r["file"], "Art": line} for r, line in zip(ROWS, lines, strict=False)])
    catalog = read(photos, species_column="art", rename={"Doe": "deer", "hiker": "empty"}, coarse=["carnivore"])
    statuses = "tagged unreviewed tagged tagged tagged empty tagged unreviewed empty tagged unreviewed unreviewed"
    assert catalog.images["status"].tolist() == statuses.split()
    assert catalog.tags["label"].tolist() == ["deer", "deer", "fox", "deer"]
    assert catalog.images.index[catalog.images["person"]].tolist() == [8]
    assert catalog.images.index[catalog.images["unnamed"]].tolist() == [2, 3, 9]


def test_a_sequences_tag_is_marked_as_such_and_makes_no_frame_a_background(tmp_path):
    catalog = read(write_coco(tmp_path, [r | {"bbox": None, "sequence_level_annotation": True} for r in rows("a", 1)]))
    assert catalog.tags["by_sequence"].tolist() == [True, True]
    assert catalog.fully_labelled().images.empty


@pytest.mark.parametrize("path", ["../secret.jpg", "cam1/../../secret.jpg", "..\\secret.jpg", "{}/secret.jpg"])
def test_a_path_that_leaves_the_folder_is_refused(tmp_path, path):
    write_image(tmp_path / "secret.jpg")
    folder = write_coco(tmp_path / "survey", [{"file": path.format(tmp_path), "label": "deer"}], images=False)
    with pytest.raises(TraplineError, match="outside"):
        read(folder)


def test_a_path_from_another_computer_is_found_and_an_unclear_name_is_not_guessed(photos):
    write_csv(photos / "tags.csv", [{"file": "D:\\survey\\cam2\\IMG_0001.JPG", "species": "fox"}])
    assert read(photos).tags["file"].tolist() == ["cam2/IMG_0001.JPG"]
    write_csv(photos / "tags.csv", [{"file": "IMG_0001.JPG", "species": "fox"}])
    with pytest.raises(TraplineError, match="could be cam1/IMG_0001"):
        read(photos)


def test_day_or_month_first_is_settled_by_the_column_or_the_user(photos):
    def taken(*dates, **settings):
        write_csv(
            photos / "t.csv", [{"file": ROWS[n]["file"], "species": "x", "datetime": d} for n, d in enumerate(dates)]
        )
        return str(read(photos, **settings).images["taken"][0])

    assert taken("01/02/2024 13:05", "13/02/2024 09:00") == "2024-02-01 13:05:00"
    assert taken("1/2/24 1:05 PM", date_order="mdy") == "2024-01-02 13:05:00"
    assert taken("01-Feb-2024 13:05:00") == taken("2024:02:01 13:05:00") == "2024-02-01 13:05:00"
    with pytest.raises(TraplineError, match="date_order"):
        taken("01/02/2024 13:05")


def test_boxes_are_in_the_pixels_of_the_stated_size(tmp_path):
    write_coco(tmp_path, rows("a", 1, 1))
    write_image(tmp_path / "a/IMG_0000.JPG", size=(WIDTH // 2, HEIGHT // 2))
    np.testing.assert_allclose(read(tmp_path).boxes[XYXY], [BOX_XYXY])


@pytest.mark.parametrize(
    "text",
    [
        "\ufeffSpring survey;;\r\n\r\nFILE;Camera;Species\r\n cam1\\img_0000.jpg ;007;fox\r\n;;\r\n",
        '"","file","location","species","kind"\n"1","cam1/IMG_0000.JPG","007","fox","image"\n',
        "file\tstation\tspecies\ncam1/IMG_0000.JPG\t007\tfox\nfile\tstation\tspecies\n",
    ],
)
def test_a_table_as_people_save_it_reads_like_a_clean_one(photos, text):
    (photos / "tags.csv").write_bytes(text.encode())
    catalog = read(photos)
    assert catalog.tags.merge(catalog.images)[["file", "location", "label"]].to_numpy().tolist() == [
        ["cam1/IMG_0000.JPG", "007", "fox"]
    ]


@pytest.mark.parametrize(("old", "new"), [(",animal,", ",animal.,"), (",0,", ",99,")])
def test_a_camtrap_dp_observation_that_fits_nothing_is_refused(photos, old, new):
    camtrap_dp(photos)
    path = photos / "observations.csv"
    path.write_bytes(path.read_bytes().replace(old.encode(), new.encode()))
    with pytest.raises(TraplineError, match=r"observations\.csv, row 2"):
        read(photos)
