import pandas as pd

from tests.conftest import small_params
from trapline.data.catalog import Catalog
from trapline.data.privacy import write_people
from trapline.files import read_json
from trapline.stages.graph import STAGES
from trapline.stages.runner import run_stage


def test_dinov2_is_audited_at_its_box_head_and_gives_the_same_files_twice(trained, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    params = small_params(audit={"max_images": 8, "covered": 2, "moved": 6, "pictures": 1, "label_pictures": 2})
    inputs = {name: trained.path(name, "dinov2") for name in STAGES["audit"].inputs}
    outs = tmp_path / "cold", tmp_path / "warm"
    for out in outs:
        run_stage("audit", params, inputs, out, "dinov2")
    cold, warm = ({path.relative_to(out): path.read_bytes() for path in out.rglob("*.*")} for out in outs)
    assert cold == warm
    findings = read_json(outs[0] / "audit.json")
    assert list(findings["layers_used"]) == ["frame_head.mix"]
    assert all(findings["sides"][side]["heat_over_chance"]["value"] > 1 for side in ("cis", "trans"))
    labels = pd.read_csv(outs[0] / "labels.csv").query("split == 'train' and problem == 'wrong label'")
    assert set(labels["evidence"]) == {"held-out classifiers"}


def test_no_picture_is_drawn_of_a_person_whom_locate_found(trained, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    params = small_params(audit={"max_images": 1, "covered": 0, "moved": 2, "pictures": 1, "label_images": 0})
    inputs = {name: trained.path(name, "dinov2") for name in STAGES["audit"].inputs}
    write_people(tmp_path, Catalog.load(inputs["splits"]).images["file"].tolist())
    run_stage("audit", params, inputs | {"located": tmp_path}, tmp_path / "out", "dinov2")
    assert read_json(tmp_path / "out/audit.json")["pictures"] == []
    assert not list(tmp_path.glob("out/*/*.jpg"))
