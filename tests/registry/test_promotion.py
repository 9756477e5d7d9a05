import shutil
from dataclasses import replace

import pytest

import trapline
from tests.registry.lab import ARM
from trapline.cli import main
from trapline.data.catalog import Catalog
from trapline.files import read_json, write_json
from trapline.models.manifest import Manifest
from trapline.registry import ledger as ledger_module
from trapline.registry.gate import Finding
from trapline.registry.promotion import challenge
from trapline.registry.resolve import resolve_model


def local_version(lab):
    return resolve_model(None, lab.root)[1]


def test_promotions_refusals_and_a_rollback_are_recorded_told_and_respected(lab, webhook, monkeypatch, capsys):
    assert lab.challenge(1)["verdict"] == "promoted"
    assert lab.challenge(1)["verdict"] == "unchanged"
    spoilt = lab.challenge(2, "second", lab.confused())
    assert (spoilt["verdict"], spoilt["champion"]) == ("refused", "1")
    assert spoilt["scores"]["challenger"] < spoilt["scores"]["champion"]
    assert lab.challenge(2, "second", lab.confused())["verdict"] == "refused"  # The webhook hears of it once.
    assert lab.challenge(3, "third")["verdict"] == "promoted"
    assert (local_version(lab), lab.is_stale()) == ("trapline version 3", False)

    monkeypatch.chdir(lab.root)
    assert main(["rollback", "--reason", "<!channel> misses badgers"]) == 0
    assert "The champion is version 1." in capsys.readouterr().out
    assert (local_version(lab), lab.is_stale()) == ("trapline version 1", True)
    again = lab.challenge(3, "third")
    assert (again["verdict"], again["champion"]) == ("refused", "1")
    assert "rolled back" in again["reasons"][0]

    # Training on a GPU gives other weights from the same data and settings.
    folder = lab.project.path("model", "dinov2")
    Manifest.load(folder).model_copy(update={"weights_hash": "other"}).save(folder)
    lab.run("register", "promote")
    assert Manifest.load(resolve_model("models:/trapline/4", lab.root)[0]).weights_hash == "other"
    assert [(change.action, change.previous, change.version) for change in lab.ledger().changes] == [
        ("gate", None, "1"),
        ("gate", "1", "3"),
        ("rollback", "3", "1"),
    ]
    with lab.model() as model:
        assert [version.tags["verdict"] for version in model.versions()] == ["refused"] * 3 + ["promoted"]
        assert model.version("2").tags["reasons"] == " ".join(spoilt["reasons"])
    events = [message["event"] for message in webhook]
    assert events == ["promoted", "refused", "promoted", "rolled back", "refused", "refused"]
    assert "&lt;!channel&gt;" in webhook[3]["text"]


@pytest.mark.parametrize(("failure", "reason"), [("audit", "banner"), ("export", "boxes differ")])
def test_a_failed_check_blocks_the_gate_and_a_promotion_by_hand_records_that(lab, failure, reason):
    refusal = lab.challenge(1, **{failure: "failed"})
    assert (refusal["verdict"], refusal["champion"]) == ("refused", None)
    with pytest.raises(trapline.TraplineError, match="has no champion"):
        local_version(lab)
    assert trapline.promote(reason="Checked by eye.", project=lab.root).champion == "1"
    (change,) = lab.ledger().changes
    assert all(words in change.reasons[0] for words in ("by hand", "Checked by eye.", reason))
    assert local_version(lab) == "trapline version 1"


def test_rollbacks_walk_back_through_the_champions_and_then_stop(lab):
    for seed in (1, 2, 3):
        lab.pose(seed)
        lab.run("register")
        trapline.promote(project=lab.root)
    assert [trapline.rollback(project=lab.root).champion for _ in range(2)] == ["2", "1"]
    with pytest.raises(trapline.TraplineError, match="no earlier champion"):
        trapline.rollback(project=lab.root)
    assert trapline.promote("v3", project=lab.root).champion == "3"
    assert trapline.rollback(project=lab.root).champion == "1"


def test_a_former_champion_does_not_come_back_as_new_data(lab):
    assert [lab.challenge(*each)["verdict"] for each in ((1, "may"), (2, "june"))] == ["promoted"] * 2
    assert "must gain" in lab.challenge(1, "may")["reasons"][0]


def test_the_pipeline_does_not_undo_a_choice_made_by_hand(lab):
    lab.pose(1, names=lab.confused())
    lab.run("register")
    lab.challenge(2)
    trapline.promote(1, project=lab.root)
    assert "replaced by hand" in lab.challenge(2)["reasons"][0]


def test_a_renamed_class_is_compared_through_the_renaming(lab):
    first, names = lab.challenge(1), {name: f"wild {name}" for name in lab.classes}
    splits = Catalog.load(lab.project.path("splits"))
    replace(splits, boxes=splits.boxes.replace({"label": names})).save(lab.project.path("splits"))
    lab.settings["ingest"] = {"rename": {old.upper(): new for old, new in names.items()}}
    scores = lab.challenge(2, "second", names)["scores"]
    assert scores["champion"] == pytest.approx(first["scores"]["challenger"], abs=0.01)


def test_a_challenger_faces_the_champion_that_came_while_it_was_being_scored(lab):
    for seed in (1, 2):
        lab.pose(seed)
        lab.run("register")
    faced = []

    def judge(champion):
        faced.append(champion and champion.number)
        if champion is None:
            trapline.promote(1, project=lab.root)
        return [Finding(champion is None, "Good only as a first model.")], None

    with lab.model() as model:
        outcome = challenge(model, model.version("2"), judge)
    assert (faced, outcome.verdict, outcome.champion) == ([None, "1"], "refused", "1")


def test_a_promotion_cut_off_before_the_alias_moved_is_completed_by_the_next(lab, monkeypatch):
    lab.pose(1)
    lab.run("register")
    with lab.model() as model, monkeypatch.context() as patch:
        ledger = lab.ledger()
        patch.setattr(ledger_module, "_apply", lambda *_: None)
        assert ledger.crown(model.version("1"), "gate", ["First."])
        assert model.aliased() is None
    assert lab.ledger().champion.tags["verdict"] == "promoted"


def test_an_alias_moved_in_mlflows_own_pages_is_respected(lab):
    lab.challenge(1)
    lab.challenge(2)
    with lab.model() as model:
        model.connection.client.set_registered_model_alias("trapline", "champion", "2")
    assert lab.ledger().champion.number == "2"
    assert trapline.rollback(project=lab.root).champion == "1"


def test_a_quick_run_registers_and_does_not_promote(lab):
    lab.settings["promote"] = {"enabled": False}
    assert (lab.challenge(1)["verdict"], lab.ledger().champion, lab.is_stale()) == ("skipped", None, False)


def test_a_dead_webhook_fails_nothing_and_its_address_is_not_shown(lab, monkeypatch, capsys):
    monkeypatch.setenv("TRAPLINE_WEBHOOK_URL", "hook-secret")
    assert lab.challenge(1)["verdict"] == "promoted"
    said = capsys.readouterr().err
    assert "webhook was not told" in said
    assert "hook-secret" not in said


def test_bad_commands_get_one_message_and_change_nothing(lab, tmp_path, monkeypatch, capsys):
    lab.challenge(1)
    lab.challenge(2)
    shutil.rmtree(lab.root / "mlruns")
    for folder, command, message in [
        (lab.root, ["promote", "9"], "no version 9. Its newest are: 2, 1"),
        (lab.root, ["promote", "best"], "not a version"),
        (lab.root, ["promote", "2"], "are gone"),
        (lab.root, ["rollback"], "no earlier champion"),
        (tmp_path, ["promote"], "has no mlflow.db"),
        (tmp_path, ["ui"], "has no mlflow.db"),
    ]:
        monkeypatch.chdir(folder)
        assert main(command) == 2
        assert message in capsys.readouterr().err
    assert lab.ledger().champion.number == "1"
    assert not (tmp_path / "mlflow.db").exists()


def test_another_export_of_the_champions_weights_is_a_new_version_and_reaches_service(lab):
    def exported(graph, status="passed"):
        lab.pose(1)
        folder = lab.project.path("export", ARM)
        shutil.copytree(lab.project.path("model", ARM), folder / "fp32", dirs_exist_ok=True)
        (folder / "fp32" / "frame.onnx").write_bytes(graph)
        result = {"status": status, "reasons": []}
        write_json(folder / "export.json", result | {"precisions": {"fp32": result}})
        lab.run("register", "promote")
        promotion = read_json(lab.project.path("promotion") / "promotion.json")
        return promotion["verdict"], promotion["champion"]

    assert exported(b"first") == ("promoted", "1")
    assert exported(b"first") == ("unchanged", "1")
    assert exported(b"second") == ("promoted", "2")
    assert exported(b"none", "unsupported") == ("refused", "2")
    assert (resolve_model(None, lab.root)[0] / "frame.onnx").read_bytes() == b"second"
