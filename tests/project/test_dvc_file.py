"""Letting DVC watch what `locate.source` names."""

import pytest

from trapline.errors import TraplineError
from trapline.project.dvc_file import render_dvc_file, watch_source
from trapline.stages.params import read_yaml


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
