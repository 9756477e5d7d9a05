"""What `dvc.yaml` must be told of `params.yaml`: the file that `locate.source` names, and the teachers."""

import pytest
from dvc.repo import Repo

from trapline.errors import TraplineError
from trapline.files import write_json
from trapline.project.dvc_file import fan_out, render_dvc_file, watch_source
from trapline.stages.params import Params, read_yaml


def watching(root, source):
    (root / "params.yaml").write_text(f"locate: {{source: {source}}}\n")
    watch_source(root)
    return read_yaml(root / "dvc.yaml")["stages"]


def test_a_results_file_is_a_dependency_while_it_is_named(tmp_path):
    edited = render_dvc_file() + "  mine:\n    cmd: Rscript plot.R  # For the grant report\n"
    (tmp_path / "dvc.yaml").write_text(edited)
    for name in ("first.json", "second.json"):
        (tmp_path / name).touch()
        assert watching(tmp_path, name)["locate"]["deps"] == ["out/catalog", "out/splits", name]
    watching(tmp_path, "models:/trapline@champion")
    assert (tmp_path / "dvc.yaml").read_text() == edited


@pytest.mark.parametrize(("source", "words"), [("gone.json", "does not exist"), ("out/model", "this run replaces")])
def test_a_source_that_dvc_could_not_watch_is_refused(tmp_path, source, words):
    (tmp_path / "dvc.yaml").write_text(render_dvc_file())
    (tmp_path / "out/model").mkdir(parents=True)
    with pytest.raises(TraplineError, match=words):
        watching(tmp_path, source)
    assert (tmp_path / "dvc.yaml").read_text() == render_dvc_file()


def taught(*active):
    return Params.parse({"active": active, "arms": {"pupil": {"family": "yolov8", "teacher": "dinov2"}}}, "params.yaml")


def test_a_student_is_trained_from_its_teachers_model_for_as_long_as_it_is_active(tmp_path):
    (tmp_path / "dvc.yaml").write_text(render_dvc_file())
    params = taught("pupil", "dinov2", "yolov8n")
    write_json(tmp_path / "params.yaml", params.as_dict())
    assert [fan_out(tmp_path, params) for _ in range(2)] == [True, False]
    with Repo.init(tmp_path, no_scm=True) as repo:
        needs = {stage.name: {each.name for each in others} for stage, others in repo.index.graph.adjacency()}
    assert {name for name in needs if name.startswith(("train", "distil"))} == {
        "train@dinov2",
        "train@yolov8n",
        "distil@pupil",
    }
    assert needs["distil@pupil"] == needs["train@yolov8n"] | {"train@dinov2"}
    assert "distil@pupil" in needs["evaluate@pupil"]
    assert fan_out(tmp_path, taught("dinov2"))
    assert (tmp_path / "dvc.yaml").read_text() == render_dvc_file()


def test_a_teacher_that_is_not_active_is_refused(tmp_path):
    with pytest.raises(TraplineError, match="must be an active arm"):
        fan_out(tmp_path, taught("pupil"))
