from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.evaluation.surveys import as_tags
from trapline.data.catalog import Catalog
from trapline.data.detections import UNKNOWN
from trapline.models.manifest import Inputs, Manifest, camera_hash
from trapline.registry.contest import Contest, Entrant
from trapline.registry.gate import present_names
from trapline.registry.params import PromoteParams
from trapline.registry.redaction import redact

BOX = {"x1": 0.1, "y1": 0.1, "x2": 0.5, "y2": 0.5}


def survey(counts, split="trans_val"):
    """One box an image, with each species spread over the cameras a and b."""
    labels = [label for label, count in counts.items() for _ in range(count)]
    files = [f"{number}.jpg" for number in range(len(labels))]
    cameras = np.resize(["a", "b"], len(files))
    images = {"file": files, "location": cameras, "camera_id": cameras, "sequence": files}
    boxes = pd.DataFrame({"file": files, "label": labels, **BOX})
    return Catalog(pd.DataFrame({**images, "status": "boxed", "split": split}), boxes, boxes[["file", "label"]][:0])


def entrant(truth, found, data="first", cameras=()):
    """Finds the first so many of each species and nothing else, so that its AP50 is that share to within 0.01."""
    boxes = truth.boxes[truth.boxes.groupby("label").cumcount() < truth.boxes["label"].map(found)]
    inputs, seen = Inputs(frame_hw=(32, 32), nms_iou=0.5), list(map(camera_hash, cameras))
    manifest = Manifest(arm="a", recipe={}, classes=[*found], inputs=inputs, max_side=64, data_hash=data, cameras=seen)
    return Entrant(manifest, boxes.assign(box=0, confidence=0.9, probability=1.0))


def judge(truth, challenger, champion, outdated=False):
    findings, scores = Contest(PromoteParams(), truth, None, {}, challenger).judge(champion, outdated)
    return " ".join(finding.reason for finding in findings if not finding.passed), scores


TRUTH = survey({"fox": 100, "deer": 100, "lynx": 4})
CHAMPION = {"fox": 80, "deer": 80, "lynx": 4}


@pytest.mark.parametrize(
    ("found", "data", "objection"),
    [
        ({"fox": 82}, "first", None),
        ({}, "first", "must gain"),
        ({"fox": 78}, "first", "must gain"),
        ({}, "second", None),
        ({"fox": 78}, "second", None),
        ({"fox": 74}, "second", "promote.margin"),
        ({"fox": 78, "otter": 0}, "first", None),
        ({"lynx": 0}, "second", None),
    ],
)
def test_new_data_or_species_may_lose_a_margin_and_any_other_model_must_gain(found, data, objection):
    objections, scores = judge(TRUTH, entrant(TRUTH, CHAMPION | found, data), entrant(TRUTH, CHAMPION))
    assert objection in objections if objection else not objections
    assert scores["champion"] == pytest.approx(0.8, abs=0.01)
    assert scores["difference"]["value"] == pytest.approx((found.get("fox", 80) - 80) / 200, abs=0.006)


def test_data_older_than_the_champion_earns_no_margin():
    older = entrant(TRUTH, CHAMPION | {"fox": 78}, "second")
    assert "must gain" in judge(TRUTH, older, entrant(TRUTH, CHAMPION), outdated=True)[0]


def test_another_deal_of_the_same_images_or_a_change_on_a_test_camera_is_not_new_data():
    truth = survey({"fox": 3})
    images = truth.images.assign(hash="", split=["train", "cis_val", "trans_test"])
    first = replace(truth, images=images)
    redealt = replace(truth, images=images.assign(split=["cis_test", "train", "trans_test"]))
    assert first.data_hash() == redealt.data_hash() == first.where(images["split"] != "trans_test").data_hash()
    assert first.data_hash() != replace(first, boxes=first.boxes.assign(label=["deer", "fox", "fox"])).data_hash()


@pytest.mark.parametrize("names", [{"fox": "vulpes"}, {"fox": "vulpes", "deer": "cervus", "lynx": "felis"}])
def test_classes_renamed_without_a_word_do_not_let_a_useless_model_through(names):
    truth = replace(TRUTH, boxes=TRUTH.boxes.replace({"label": names}))
    useless = entrant(truth, CHAMPION | dict.fromkeys(names.values(), 0), "second")
    assert "ingest.rename" in judge(truth, useless, entrant(TRUTH, CHAMPION))[0]


def test_a_better_mean_does_not_excuse_a_collapsed_class():
    objections, scores = judge(TRUTH, entrant(TRUTH, {"fox": 100, "deer": 15}), entrant(TRUTH, {"fox": 40, "deer": 40}))
    assert scores["challenger"] > scores["champion"]
    assert objections.startswith("'deer' collapses from AP50 0.41 to 0.16")


def test_a_new_species_does_not_hide_a_loss_on_the_old_ones():
    objections, _ = judge(TRUTH, entrant(TRUTH, {"fox": 60, "deer": 100}, "second"), entrant(TRUTH, {"fox": 80}))
    assert "promote.margin" in objections


@pytest.mark.parametrize(("found", "passes"), [(5, False), (15, True)])
def test_a_first_model_needs_the_floor(found, passes):
    objections, _ = judge(TRUTH, entrant(TRUTH, {"fox": found, "deer": found}), None)
    assert ("promote.floor" not in objections) == passes


def test_a_camera_that_either_model_was_trained_on_is_left_out():
    _, scores = judge(TRUTH, entrant(TRUTH, CHAMPION), entrant(TRUTH, CHAMPION, cameras="a"))
    assert (scores["cameras"], scores["boxes"]) == (1, 102)
    objections, scores = judge(TRUTH, entrant(TRUTH, CHAMPION, cameras="b"), entrant(TRUTH, CHAMPION, cameras="a"))
    assert scores is None
    assert "can't be judged" in objections


def test_the_test_splits_never_decide():
    truth = survey({"fox": 20}, "trans_test")
    assert "can't be judged" in judge(truth, entrant(truth, {"fox": 20}), None)[0]


def test_with_no_camera_held_out_a_few_cis_boxes_decide_and_the_reason_says_so():
    truth = survey({"fox": 6}, "cis_val")
    (finding,), scores = Contest(PromoteParams(), truth, None, {}, entrant(truth, {"fox": 6})).judge(None)
    assert (finding.passed, scores["metric"], scores["challenger"]) == (True, "map50", pytest.approx(1))
    assert "these cameras only" in finding.reason


def test_merged_classes_pool_their_probabilities():
    truth = survey({"fox": 1})
    old = entrant(truth, {"fox": 1, "Red_Fox": 0})
    rows = pd.concat([old.detections.assign(probability=0.5), old.detections.assign(label="Red_Fox", probability=0.3)])
    contest = Contest(PromoteParams(), truth, None, {"red fox": "fox"}, old)
    merged = contest.renamed(replace(old, detections=rows.reset_index(drop=True)), {}).detections
    assert merged[["label", "probability"]].to_numpy().tolist() == [["fox", pytest.approx(0.8)]]


@given(st.dictionaries(st.sampled_from("abcd"), st.sampled_from("abcd")))
def test_a_renaming_that_the_champion_was_trained_under_is_not_applied_again(rename):
    classes = sorted({rename.get(label, label) for label in "abcd"})
    assert present_names(classes, rename, rename) == {name: name for name in classes}


def test_a_class_follows_its_rule_when_the_rule_changes():
    assert present_names(["cougar"], {"puma": "cougar"}, {"puma": "mountain lion"}) == {"cougar": "mountain lion"}


def test_redaction_drops_logins_queries_and_secret_values(monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_TOKEN", "t0ken")
    assert redact("GET https://me:p@ss@lab/api?sig=1 with t0ken") == "GET https://lab/api with ***"


def test_with_tags_alone_the_same_rules_hold():
    tags, champion = as_tags(TRUTH), entrant(TRUTH, CHAMPION)
    objections, scores = judge(tags, entrant(TRUTH, CHAMPION | {"fox": 90}), champion)
    assert (objections, scores["metric"], scores["labels"]) == ("", "species_map_supported", 204)
    assert scores["rates"]["champion"]["event_recall"]["value"] == pytest.approx(164 / 204)
    assert "must gain" in judge(tags, entrant(TRUTH, CHAMPION | {"fox": 70}), champion)[0]
    assert "'deer' collapses from AP 0.80" in judge(tags, entrant(TRUTH, CHAMPION | {"deer": 10}), champion)[0]


def test_five_boxes_do_not_outvote_two_hundred_tags():
    tags, few = as_tags(TRUTH), TRUTH.images.index.to_series() < 5
    mixed = Catalog.concat(TRUTH.where(few), tags.where(~few))
    objections, scores = judge(mixed, entrant(TRUTH, {"fox": 5, "deer": 0}), None)
    assert ("promote.floor" in objections, scores["metric"]) == (True, "species_map_supported")


def test_a_first_model_that_guesses_stays_below_the_floor_though_guessing_scores_a_half():
    guesser, rng = entrant(TRUTH, {"fox": 100, "deer": 100, "lynx": 4}), np.random.default_rng(0)
    fox = rng.random(204)
    rows = pd.concat(guesser.detections.assign(label=n, probability=p) for n, p in (("fox", fox), ("deer", 1 - fox)))
    objections, scores = judge(as_tags(TRUTH), replace(guesser, detections=rows), None)
    assert scores["challenger"] > 0.4
    assert "where chance scores" in objections


def test_the_champions_unknown_boxes_stay_unknown_under_a_renaming():
    old = entrant(TRUTH, {"fox": 1})
    old = replace(old, detections=old.detections.assign(label=UNKNOWN))
    renamed = Contest(PromoteParams(), TRUTH, None, {"fox": "vulpes"}, old).renamed(old, {})
    assert list(renamed.detections["label"]) == [UNKNOWN]
