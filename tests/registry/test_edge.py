"""The alias `edge`. The one trained model poses as a teacher and as its pupil."""

import shutil

import pytest

import trapline
from tests.registry.lab import ARM
from trapline.files import digest, read_json, write_json
from trapline.inference.references import read_references, write_references
from trapline.models.manifest import Manifest
from trapline.prediction import service
from trapline.registry.local import LocalChampion
from trapline.registry.resolve import resolve_model

PUPIL = "pupil"


@pytest.fixture
def challenge(lab, staged):
    def run(seed, data="first", int8=None, fp32=None, exported=True):
        """`int8` and `fp32` are what those exports call the classes. The weights always have them right."""
        arms = lab.params.as_dict()["arms"]
        lab.settings |= {"active": [PUPIL, ARM], "arms": arms | {PUPIL: arms[ARM] | {"teacher": ARM}}}
        lab.pose(1)
        teacher, pupil = lab.project.arm_folders(ARM), lab.project.arm_folders(PUPIL)
        shutil.rmtree(pupil.model.parent, ignore_errors=True)
        shutil.copytree(teacher.model.parent, pupil.model.parent)
        manifest = Manifest.load(pupil.model)
        changes = {"recipe": manifest.recipe | {"teacher": ARM}, "weights_hash": digest(PUPIL, seed), "data_hash": data}
        (manifest := manifest.model_copy(update=changes)).save(pupil.model)
        precisions = {"fp32": fp32 or lab.classes, **({"int8": int8} if int8 else {})} if exported else {}
        for precision, classes in precisions.items():
            (folder := pupil.export / precision).mkdir()
            for graph in (staged.path("export", ARM) / "fp32").glob("*.onnx"):
                shutil.copyfile(graph, folder / f"{graph.stem}{'.cpu' * (precision == 'int8')}.onnx")
            manifest.model_copy(update={"runtime": "onnx", "precision": precision, "classes": classes}).save(folder)
            if classes == lab.classes:
                write_references(folder, *read_references(staged.path("export", ARM) / "fp32"))
        result = {"status": "passed" if exported else "unsupported", "reasons": []}
        write_json(pupil.export / "export.json", result | {"precisions": dict.fromkeys(precisions, result)})
        lab.run("register", "promote")
        promotion = read_json(lab.project.path("promotion") / "promotion.json")
        assert (promotion["alias"], promotion["version"], promotion["champion"]) == ("champion", "2", "2")
        return promotion["edge"]

    return run


def holders(lab):
    with lab.model() as model:
        aliases = {alias: str(number) for alias, number in model.required().aliases.items()}
    assert aliases == {alias: LocalChampion(lab.root, alias).record()["version"] for alias in aliases}
    return aliases


def test_the_pupil_holds_its_own_alias_and_is_judged_by_the_export_that_ships(lab, challenge, webhook, monkeypatch):
    wrong = list(lab.confused().values())
    first = challenge(1, int8=lab.classes, fp32=wrong)
    assert (first["verdict"], first["alias"], first["scores"]["precision"]) == (
        "promoted",
        "edge",
        {"challenger": "int8"},
    )
    assert holders(lab) == {"champion": "2", "edge": "1"}
    assert {(message["alias"], message["version"]) for message in webhook} == {("champion", "2"), ("edge", "1")}

    shutil.rmtree(LocalChampion(lab.root, "edge").folder)
    assert lab.is_stale()
    spoilt = challenge(2, "second", int8=wrong)
    assert (spoilt["verdict"], spoilt["champion"]) == ("refused", "1")
    assert spoilt["scores"]["champion"] == pytest.approx(first["scores"]["challenger"], abs=0.01)
    assert "against the edge champion's" in spoilt["reasons"][0]
    assert not lab.is_stale()

    exact = challenge(3, "third")
    assert (exact["verdict"], exact["scores"]["precision"]) == ("promoted", {"challenger": "fp32", "champion": "int8"})
    monkeypatch.chdir(lab.root)
    monkeypatch.setattr(service, "REGISTRY_POLL_S", 0)
    watched = service.Service("models:/trapline@edge", lab.root / "watch", print)
    assert watched.name == "trapline version 4"
    assert resolve_model(lab.root / ".trapline" / "edge", lab.root)[1] == "trapline version 4"

    assert str(trapline.rollback(project=lab.root, alias="edge")).endswith("The edge champion is version 1.")
    assert holders(lab) == {"champion": "2", "edge": "1"}
    watched.refresh()
    assert (watched.name, watched.model.manifest.weights_hash) == ("trapline version 1", digest(PUPIL, 1))
    with pytest.raises(trapline.TraplineError, match="no earlier champion"):
        trapline.rollback(project=lab.root)
    trapline.promote(3, project=lab.root)
    assert holders(lab) == {"champion": "2", "edge": "3"}
    trapline.promote(project=lab.root, alias="edge")
    assert holders(lab) == {"champion": "2", "edge": "4"}
    assert [change.version for change in lab.ledger().changes] == ["2"]


def test_a_pupil_with_no_export_is_refused(lab, challenge):
    refusal = challenge(1, exported=False)
    assert (refusal["verdict"], refusal["champion"]) == ("refused", None)
    assert "no export that passed" in refusal["reasons"][0]
    assert holders(lab) == {"champion": "2"}
    with pytest.raises(trapline.TraplineError, match="There is no alias 'egde'"):
        trapline.promote(project=lab.root, alias="egde")
