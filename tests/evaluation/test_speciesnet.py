"""SpeciesNet's and MegaDetector's output, scored against a table of tags."""

import json

import pytest

import trapline
from trapline.cli import main
from trapline.data.detections import UNKNOWN
from trapline.evaluation.naming import our_names
from trapline.evaluation.speciesnet import Taxon

RACCOON = "1;mammalia;carnivora;procyonidae;procyon;lotor;northern raccoon"
DEER = "2;mammalia;cetartiodactyla;cervidae;odocoileus;hemionus;mule deer"
PUMA = "3;mammalia;carnivora;felidae;puma;concolor;puma"
CATS = "4;mammalia;carnivora;felidae;;;cat family"
JAY = "5;aves;passeriformes;corvidae;cyanocitta;stelleri;steller's jay"
BLANK = "f1856211-cfb7-4a5b-9158-c0f72fd09ee6;;;;;;blank"
HUMAN = "990ae9dd-7a59-4344-afcb-1b7b21368000;mammalia;primates;hominidae;homo;sapiens;human"
SEEN = {
    "a.jpg": ("Raccoon", RACCOON),
    "b.jpg": ("Odocoileus hemionus", DEER),
    "c.jpg": ("cougar", PUMA),
    "d.jpg": ("cougar", CATS),
    "e.jpg": ("empty", BLANK),
    "f.jpg": ("Raccoon", None),
}
BOX = {"category": "1", "label": "animal", "conf": 0.9, "bbox": [0.1, 0.1, 0.3, 0.3]}
RAW = {"classes": [JAY], "scores": [0.6]}
EXPECTED = {"image_recall": 2 / 5, "image_precision": 2 / 3, "empties_flagged": 0, "animals_missed": 1 / 5, "images": 6}


@pytest.fixture
def truth(tmp_path):
    (folder := tmp_path / "survey").mkdir()
    rows = [f"{file},{label},north" for file, (label, _) in SEEN.items()]
    (folder / "tags.csv").write_text("\n".join(["file,species,camera", *rows, "broken.jpg,cougar,north"]))
    return folder


def predictions(path, layout):
    def record(taxon):
        if taxon is None:
            return {"detections": []} | ({"prediction": BLANK, "prediction_score": 0.99} if layout == "image" else {})
        named = {"raw_classifications": RAW, "processed_classification": {"class": taxon, "score": 0.8}}
        whole = {"category": "0", "label": "whole_image_classification", "conf": 1.0, "bbox": [0, 0, 1, 1]}
        return {
            "box": {"detections": [BOX | named, BOX | {"conf": 0.02}]},
            "whole": {"detections": [whole | named, BOX]},
            "image": {"detections": [BOX], "classifications": RAW, "prediction": taxon, "prediction_score": 0.8},
        }[layout]

    records = [{"filepath": f"C:\\survey\\{file}", **record(taxon)} for file, (_, taxon) in SEEN.items()]
    records.append({"filepath": "C:\\survey\\broken.jpg", "failures": ["DETECTOR"]})
    path.write_text(json.dumps({"info": {"format_version": "20261015"}, "predictions": records}))
    return path


def figures_of(path, truth, **options):
    figures = trapline.evaluate(path, truth, **options).metrics["all"]
    return {name: figures[name] for name in EXPECTED}


@pytest.mark.parametrize("layout", ["box", "whole", "image"])
def test_each_layout_gives_the_figures_counted_by_hand(tmp_path, truth, layout):
    assert figures_of(predictions(tmp_path / "p.json", layout), truth) == pytest.approx(EXPECTED)


def test_the_same_predictions_in_megadetectors_format_score_the_same(tmp_path, truth):
    taxa = {str(number): taxon for number, (_, taxon) in enumerate(SEEN.values()) if taxon}
    images = [
        {"file": file, "detections": [BOX | {"classifications": [[str(number), 0.8]]}] * (str(number) in taxa)}
        for number, file in enumerate(SEEN)
    ]
    converted = {
        "detection_categories": {"1": "animal"},
        "classification_categories": {number: taxon.rpartition(";")[2] for number, taxon in taxa.items()},
        "classification_category_descriptions": taxa,
        "images": images,
    }
    (tmp_path / "md.json").write_text(json.dumps(converted))
    assert figures_of(tmp_path / "md.json", truth) == pytest.approx(EXPECTED)


def test_it_says_how_names_were_matched_and_takes_corrections(tmp_path, truth, capsys):
    command = ["evaluate", str(predictions(tmp_path / "p.json", "box")), "--truth", str(truth)]
    assert main(command) == 0
    printed = capsys.readouterr().out
    assert "northern raccoon as Raccoon" in printed
    assert "--rename says otherwise: puma." in printed
    assert "mAP50" not in printed
    assert main([*command, "--rename", "Puma=cougar", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["all"]["image_precision"] == 1
    assert main([*command, "--rename", "puma=couger"]) == 2
    assert "no image is labelled 'couger'" in capsys.readouterr().err


def test_a_taxon_counts_as_a_wider_label_but_never_as_a_narrower_one():
    taxa = {taxon.common: taxon for taxon in map(Taxon.parse, (JAY, CATS, HUMAN, PUMA))}
    names = our_names([*taxa, "animal"], ["bird", "hiker", "puma", "cat"], taxa, {})
    assert names == {
        "steller's jay": "bird",
        "cat family": UNKNOWN,
        "human": "hiker",
        "puma": "puma",
        "animal": UNKNOWN,
    }


def test_megadetector_alone_is_compared_with_speciesnet_on_animal_or_empty(tmp_path, truth, capsys):
    images = [{"file": file, "detections": [BOX]} for file in SEEN]
    (plain := tmp_path / "md.json").write_text(json.dumps({"detection_categories": {"1": "animal"}, "images": images}))
    figures = trapline.evaluate(plain, truth).metrics["all"]
    assert (figures["agnostic_image_precision"], figures["agnostic_event_recall"]) == (pytest.approx(5 / 6), 1)
    assert figures["image_precision"] is figures["species_accuracy"] is None
    other, page = predictions(tmp_path / "p.json", "box"), tmp_path / "page.html"
    assert main(["compare", str(plain), str(other), "--truth", str(truth), "--out", str(page)]) == 0
    assert "AP, animal or empty less" in capsys.readouterr().out
    assert "Recall by event, any species" in page.read_text(encoding="utf-8")


@pytest.mark.parametrize(
    "record", ["a.jpg", {"filepath": "a.jpg"}, {"filepath": "a.jpg", "prediction": "fox", "prediction_score": 1}]
)
def test_a_damaged_prediction_gets_one_message(tmp_path, truth, record):
    (tmp_path / "p.json").write_text(json.dumps({"predictions": [record]}))
    with pytest.raises(trapline.TraplineError, match="prediction 1 is not in SpeciesNet's format"):
        trapline.evaluate(tmp_path / "p.json", truth)
