"""Timelapse, Wildlife Insights and tables of tags, in the forms that their real exports take."""

import json

import pytest

from tests.data.surveys import BOX, rows, write_coco, write_image
from tests.data.test_formats import camtrap_dp, read, timelapse, voc, wildlife_insights, write_csv
from trapline.data.cameras import read_pins
from trapline.data.tables import as_text
from trapline.errors import TraplineError

FILES = [f"{camera}/visit 1/IMG_000{number}.JPG" for camera in ("north", "south") for number in (1, 2, 3)]


@pytest.fixture
def folder(tmp_path):
    for file in FILES:
        write_image(tmp_path / file)
    return tmp_path


def export(folder, name="TimelapseData.csv", **columns):
    """With the space before the date that keeps Excel from changing it."""
    records = [
        {"RootFolder": "survey", "File": file[-12:], "RelativePath": file[:-13].replace("/", "\\")}
        | {"DateTime": f" 2024-03-01 10:00:0{number}"}
        | {column: values[number] for column, values in columns.items()}
        for number, file in enumerate(FILES)
    ]
    (folder / name).parent.mkdir(exist_ok=True)
    write_csv(folder / name, records)


def tags_of(catalog):
    return [sorted(catalog.tags.loc[catalog.tags["file"].eq(file), "label"]) for file in catalog.images["file"]]


@pytest.mark.parametrize(
    ("values", "sequences", "frames"),
    [
        ("1:1|2 1:2|2 2:1|1 1:1|3 1:2|3 1:3|3".split(), [0, 0, 1, 2, 2, 2], [1, 2, 1, 1, 2, 3]),
        ("1|3 2|3 3|3".split() * 2, [0, 0, 0, 1, 1, 1], [1, 2, 3] * 2),
        (["1 of 3", "2 of 3", "3 of 3"] * 2, [0, 0, 0, 1, 1, 1], [1, 2, 3] * 2),
    ],
)
def test_an_episode_gives_the_sequence_and_a_frames_position_does_not(folder, values, sequences, frames):
    export(folder, Species=["fox"] * 6, Sequence=values)
    images = read(folder).images
    assert (images["sequence"].factorize()[0].tolist(), images["frame"].tolist()) == (sequences, frames)


def test_timelapses_backups_and_the_blank_column_of_its_top_folder_are_passed_over(folder):
    export(folder, "Backups/TimelapseData.2024-03-02.10-00-00.csv", Species=["cat"] * 6)
    export(folder, Location=[""] * 6, Station=list("aaabbb"), Species=["fox"] * 6)
    catalog = read(folder)
    assert (tags_of(catalog), catalog.images["location"].tolist()) == ([["fox"]] * 6, list("aaabbb"))


def test_a_cell_holds_several_species_only_where_that_is_plain(folder):
    export(
        folder, Species=["deer,elk", "Squirrel, grey", "deer, fox", "fox and deer", "fox", "black and white colobus"]
    )
    both = ["deer", "fox"]
    assert tags_of(read(folder)) == [
        ["deer", "elk"],
        ["Squirrel, grey"],
        both,
        both,
        ["fox"],
        ["black and white colobus"],
    ]


def test_counters_and_flags_are_species_only_when_named(folder):
    yes, no = "true", "false"
    flags = {"Animal": [yes, yes, no, no, no, no], "Empty": [no, no, yes, no, no, no], "Person": [no] * 5 + [yes]}
    export(folder, Deer=[2, 1, 0, 0, "", 0], Elk=[no, yes, no, no, no, no], **flags)
    with pytest.raises(TraplineError, match="count_columns"):
        read(folder)
    catalog = read(folder, count_columns=["Deer", "Elk"])
    assert tags_of(catalog) == [["Deer"], ["Deer", "Elk"], [], [], [], ["person"]]
    assert catalog.images["status"].tolist() == "tagged tagged empty unreviewed unreviewed tagged".split()
    with pytest.raises(TraplineError, match="no column 'Elks'"):
        read(folder, count_columns=["Deer", "Elks"])


def test_a_tag_on_one_frame_can_be_its_sequences(folder):
    export(folder, Species=["", "fox", "empty", "empty", "", ""])
    assert read(folder).images["status"].tolist() == "unreviewed tagged empty empty unreviewed unreviewed".split()
    catalog = read(folder, sequence_tags=True)
    assert catalog.images["status"].tolist() == ["tagged"] * 2 + ["empty"] * 4
    assert catalog.tags[["label", "by_sequence"]].to_numpy().tolist() == [["fox", True]] * 2


def test_a_few_boxed_images_and_a_table_of_tags_for_all_are_read_together(folder):
    export(folder, Species=["deer"] * 6)
    write_coco(folder, [{"file": FILES[0], "label": "fox", "bbox": BOX}], images=False)
    catalog = read(folder)
    assert catalog.images["status"].tolist() == ["boxed"] + ["tagged"] * 5
    assert (catalog.boxes["label"].tolist(), catalog.images["sequence"].nunique()) == (["fox"], 2)


def test_the_row_of_a_deleted_file_does_not_label_another_cameras(folder):
    (folder / FILES[0]).unlink()
    write_csv(folder / "t.csv", [{"file": "IMG_0001.JPG", "camera": c, "species": c} for c in ("north", "south")])
    catalog = read(folder)
    found = catalog.tags.merge(catalog.images).query("failure.isna()")
    assert found[["file", "location", "label"]].to_numpy().tolist() == [[FILES[3], "south", "south"]]


def identified(name, species="s", by="A. Person"):
    return {"is_blank": 0, "identified_by": by, "genus": "G", "species": species, "common_name": name}


def download(folder, images):
    places = [{"deployment_id": f"{place}-2024", "placename": place} for place in ("north", "south")]
    write_csv(folder / "deployments.csv", places)
    records = [
        {"project_id": 1, "deployment_id": f"{file[:5]}-2024", "filename": file[-12:]}
        | {"location": f"https://app.example.org/download/1/project/1/data-files/{number:036}"}
        | image
        for number, (file, image) in enumerate(zip(FILES, images, strict=True))
    ]
    write_csv(folder / "images_1.csv", records)


def test_a_download_with_both_an_image_and_a_sequence_project(folder):
    download(folder, [identified("Red Fox") | {"sequence_id": s} for s in ("", "", "", "7", "7", "8")])
    write_csv(folder / "sequences.csv", [{"sequence_id": 7} | identified(name) for name in ("Elk", "Coyote")])
    write_csv(folder / "sequences_2.csv", [{"sequence_id": 8} | identified("Elk", by="Computer vision")])
    catalog = read(folder)
    assert tags_of(catalog) == [["Red Fox"]] * 3 + [["Coyote", "Elk"]] * 2 + [[]]
    assert catalog.tags["by_sequence"].tolist() == [False] * 3 + [True] * 4
    assert catalog.images["location"].tolist() == ["north"] * 3 + ["south"] * 3


def test_what_is_above_species_is_no_class_until_it_is_renamed(folder):
    names = ["Peromyscus Species", "Small Mammal", "Blank", "Misfire", "No CV Result"]
    download(folder, [identified("Red Fox"), *(identified(name, "NA") for name in names)])
    for number, file in enumerate(FILES):
        (folder / file).rename(folder / f"{number:036}.jpg")
    catalog = read(folder)
    assert catalog.images["status"].tolist() == "tagged tagged tagged empty empty unreviewed".split()
    assert (catalog.tags["label"].tolist(), catalog.images["unnamed"].sum()) == (["Red Fox"], 2)
    assert read(folder, rename={"Peromyscus Species": "mouse"}).tags["label"].tolist() == ["Red Fox", "mouse"]


@pytest.mark.parametrize(
    ("write", "name", "old", "new"),
    [
        (timelapse, "TimelapseData.csv", "cam1\\", "..\\other"),
        (wildlife_insights, "images_2001.csv", "IMG_0000.JPG", "../other/IMG_0000.JPG"),
        (camtrap_dp, "media.csv", "cam1/", "../other/"),
        (camtrap_dp, "datapackage.json", json.dumps("media.csv"), json.dumps("../other/media.csv")),
        (voc, "cam1/IMG_0000.xml", "old.jpg", "../../other/IMG_0000.JPG"),
    ],
)
def test_no_format_leads_out_of_the_folder(tmp_path, write, name, old, new):
    write_image(tmp_path / "other/IMG_0000.JPG")
    survey = tmp_path / "survey"
    for row in rows(["cam1", "cam2"], sequences=3)[1:]:
        write_image(survey / row["file"])
    write(survey)
    (survey / name).write_bytes((survey / name).read_bytes().replace(old.encode(), new.encode()))
    with pytest.raises(TraplineError, match="outside"):
        read(survey)


def test_a_table_from_a_spreadsheet_or_pandas_names_the_same_files_and_cameras(folder):
    lines = ["file,camera,species", "north/visit 1/IMG_0001,7,fox", f"{FILES[1]},7.0,fox", f"{FILES[2]},\uff17,fox"]
    (folder / "t.csv").write_text("\n".join([*lines, "Total,21,"]), encoding="utf-8")
    images = read(folder).images.dropna(subset="location")
    assert images[["file", "location"]].to_numpy().tolist() == [[file, "7"] for file in FILES[:3]]
    (folder / "t.csv").write_text(f"{lines[0]}\n{FILES[0]},7,#REF!")
    with pytest.raises(TraplineError, match="row 2: '#REF!'"):
        read(folder)


def test_a_pinned_camera_is_known_by_its_id_in_any_case_and_by_a_name_like_a_number(tmp_path):
    path = tmp_path / "cameras.csv"
    path.write_text(f"location,role,id\nNorth,trans_test,\nridge,,NORTH\n{as_text('1.0')},cis,\n")
    assert [(pin.location, pin.id) for pin in read_pins(path)] == [
        ("North", "North"),
        ("ridge", "North"),
        ("1.0", "1.0"),
    ]


def test_a_deployment_that_camtrap_dp_does_not_place_is_not_taken_for_a_camera(tmp_path):
    camtrap_dp(tmp_path)
    write_csv(tmp_path / "deployments.csv", [{"deploymentID": "d-cam1", "locationID": "cam1"}])
    with pytest.raises(TraplineError, match="'d-cam2' is not a deploymentID"):
        read(tmp_path)
