import pandas as pd
import pytest

from tests.data.surveys import rows, write_coco
from trapline.cli import main
from trapline.data.cameras import pin_cameras, read_pins
from trapline.data.catalog import SPLITS, Catalog
from trapline.data.params import IngestParams, SplitParams
from trapline.data.reading import ingest_data, read_catalog
from trapline.data.splitting import assign_splits
from trapline.errors import TraplineError


@pytest.fixture
def run(tmp_path):
    """Pin and split some records, as a run does. A record's `key` stands for its pixels."""

    def run(records, seed=0, pin=True, **settings):
        folder = write_coco(tmp_path / "survey", records, images=False)
        catalog, params = read_catalog(folder, IngestParams(), pictures=False), SplitParams(**settings)
        keys = catalog.images["file"].map({record["file"]: record.get("key", record["file"]) for record in records})
        hashes = pd.util.hash_pandas_object(keys, index=False).map("{:016x}".format)
        catalog = Catalog(catalog.images.assign(hash=hashes), catalog.boxes, catalog.tags)
        if pin:
            pin_cameras(catalog, tmp_path / "cameras.csv", params, seed)
        return assign_splits(catalog, read_pins(tmp_path / "cameras.csv"), params, seed)[0].images.set_index("file")

    return run


def roles(images):
    role = images["split"].where(images["split"].str.startswith("trans"), "cis")
    assert role.groupby(images["location"]).nunique().max() == 1
    return role.groupby(images["location"]).first().to_dict()


@pytest.mark.parametrize("seed", range(3))
def test_cameras_and_sequences_stay_whole_and_every_class_stays_in_train(run, seed):
    rare = [row for camera in "abcde" for row in rows(camera, 1, labels=[f"only at {camera}"], start=6)]
    images = run(rows("abcdefghij") + rare, seed)
    assert sorted(roles(images).values()) == ["cis"] * 6 + ["trans_test"] * 2 + ["trans_val"] * 2
    assert images.groupby("sequence")["split"].nunique().max() == 1
    assert set(images["split"]) == set(SPLITS)
    assert set(images.loc[[row["file"] for row in rare], "split"]) == {"train"}


def test_nothing_moves_as_data_grows(run):
    before = run(rows("abcdef", 20))
    after = run(rows("abcdefghijkl", 30, frames=2), seed=0)
    assert after.loc[before.index, "split"].equals(before["split"])
    assert sum(role != "cis" for role in roles(after).values()) == 4


def test_an_unlisted_cameras_role_depends_on_its_name_alone(run):
    few, many = roles(run(rows("abcdefgh", 1), 1, pin=False)), roles(run(rows("abcdefghijklmnop", 1), 2, pin=False))
    assert few.items() <= many.items()
    assert set(many.values()) == {"cis", "trans_val", "trans_test"}


@pytest.mark.parametrize("new_names", ["uvwxyz", "bcdefa"])
def test_renamed_cameras_keep_their_roles_and_ids(run, new_names):
    records, names = rows("abcdef"), dict(zip("abcdef", new_names, strict=True))
    before = run(records)
    moved = [r | {"location": names[r["location"]], "file": f"new/{r['file']}", "key": r["file"]} for r in records]
    for pin in (False, True):
        after = run(moved, seed=0, pin=pin)
        assert after[["split", "camera_id"]].to_numpy().tolist() == before[["split", "camera_id"]].to_numpy().tolist()


def test_a_users_rows_are_obeyed_and_left_as_they_are(run, tmp_path):
    theirs = ["Camera;Role;Why", "A;Trans test;by the road", "b;train;"]
    (tmp_path / "cameras.csv").write_bytes("\r\n".join(theirs).encode("utf-8-sig"))
    found = roles(run(rows(["a", "b", "c", "NA", "=1+1"])))
    assert (found["a"], found["b"]) == ("trans_test", "cis")
    text = (tmp_path / "cameras.csv").read_bytes().decode()
    assert text.split("\r\n")[1:3] == theirs[1:]
    assert "\n'=1+1;" in text
    renamed = [
        row | {"location": "z"} if row["location"] == "a" else row for row in rows(["a", "b", "c", "NA", "=1+1"])
    ]
    assert roles(run(renamed, pin=False))["z"] == "trans_test"
    run(rows(["a", "b", "c", "NA", "=1+1"]))
    assert (tmp_path / "cameras.csv").read_bytes().decode() == text


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("location,role\na,trans\n", "row 2: 'trans' is not a role"),
        ("location,role\na,cis\nA,trans_val\n", "another role"),
        ("location,role\na,\n", "has no role"),
        ("a,cis\n", "needs the columns"),
        ("location,role\na,trans_val\n", "No image is left for train"),
    ],
)
def test_a_mistake_in_the_cameras_file_is_named(run, tmp_path, text, words):
    (tmp_path / "cameras.csv").write_text(text)
    with pytest.raises(TraplineError, match=words):
        run(rows("a"))


def test_a_published_split_is_kept_beside_a_survey_that_has_none(tmp_path):
    write_coco(tmp_path / "data/paper", rows("ab", 2), "train.json")
    write_coco(tmp_path / "data/paper", rows("c", 2), "trans_test.json")
    write_coco(tmp_path / "data/ours", [row | {"key": "ours" + row["file"]} for row in rows("cdefg", 2)])
    catalog = ingest_data(tmp_path / "data", IngestParams(), tmp_path / "out")
    assert pin_cameras(catalog, tmp_path / "cameras.csv", SplitParams(), 0) == 7
    images = assign_splits(catalog, read_pins(tmp_path / "cameras.csv"), SplitParams(), 0)[0].images
    published = catalog.images["split"].dropna()
    assert images["split"][published.index].equals(published)
    found = roles(images)
    assert found["c"] == "trans_test"
    assert sorted(found[camera] for camera in "defg") == ["cis", "cis", "trans_test", "trans_val"]
    assert images.groupby("sequence")["data_set"].nunique().max() == 1


def test_odd_days_are_the_cis_test_under_the_odd_even_rule(run):
    cis = run(rows("abcd", 20, labels=["deer"]), method="odd_even").query("not split.str.startswith('trans')")
    assert cis["split"].eq("cis_test").equals(cis["taken"].dt.day % 2 == 1)


def test_a_random_split_tears_bursts_apart_and_leaves_the_trans_cameras_alone(run):
    honest, random = run(rows("abcd", 20, 4)), run(rows("abcd", 20, 4), method="random")
    assert random.groupby("sequence")["split"].nunique().max() > 1
    assert roles(random) == roles(honest)


def test_the_rcnn_papers_split_is_exact_and_holds_out_no_camera_only_if_asked(run, tmp_path):
    assert roles(run(rows("abcd", 25), method="random_70_15_15")) == roles(run(rows("abcd", 25)))
    (tmp_path / "cameras.csv").unlink()
    images = run(rows("abcd", 25), method="random_70_15_15", trans_val=0, trans_test=0)
    assert images["split"].value_counts().to_dict() == {"train": 140, "cis_val": 30, "cis_test": 30}


def test_a_cap_keeps_classes_and_cameras_varied(run):
    train = run(rows("abcdefgh", 20, labels=["deer"] * 9 + ["fox"]), max_images=8).query("split == 'train'")
    assert train["taken"].dt.day.isin([10, 20]).sum() == 4
    assert len(train) == 8
    assert train["location"].nunique() >= 4


def test_a_cap_cuts_no_sequence_that_was_tagged_as_one(run):
    tagged = [row | {"bbox": None, "sequence_level_annotation": True} for row in rows("ab", 12, frames=3)]
    images = run(tagged, max_images=7)
    assert set(images["sequence"].value_counts()) == {3}
    assert images["split"].eq("train").sum() == 9


@pytest.mark.parametrize("seed", range(3))
def test_a_few_boxes_do_not_hide_the_cameras_that_a_tagged_species_needs(run, seed):
    records = [row for camera in "abcde" for row in rows(camera, 1, labels=[f"only at {camera}"])] + rows("fgh", 1)
    held_out = roles(run([records[0], *(row | {"bbox": None} for row in records[1:])], seed, trans_val=0))
    assert [held_out[camera] for camera in "abcde"] == ["cis"] * 5


@pytest.mark.parametrize("pin", [False, True])
def test_the_sample_fills_every_split(sample, tmp_path, pin):
    catalog = read_catalog(sample, IngestParams())
    if pin:
        pin_cameras(catalog, tmp_path / "cameras.csv", SplitParams(), 0)
    splits = assign_splits(catalog, read_pins(tmp_path / "cameras.csv"), SplitParams(), 0)[1]["splits"]
    assert all(split["boxes"] for split in splits.values())
    assert max(splits["trans_val"]["classes"].values()) >= 10


def test_the_command_writes_its_table_and_overwrites_nothing_else(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_coco(tmp_path / "survey", rows("abcd", 2))
    assert main(["split", "survey", "--out", "splits.csv"]) == 0
    assert (tmp_path / "splits.csv").read_text().startswith("file,location,sequence,split\na/IMG_0000.JPG,a,a-0,")
    (tmp_path / "mine.csv").write_text("notes\n")
    assert main(["split", "survey", "--out", "mine.csv"]) == main(["split", "survey", "--out", "survey/s.csv"]) == 2
    assert sorted(path.name for path in tmp_path.rglob("*.csv")) == ["mine.csv", "splits.csv"]
