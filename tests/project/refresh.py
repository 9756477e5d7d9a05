"""Rewrite the checkout's `dvc.yaml` and `params.yaml` after a change to the stage graph or to a default."""

from tests.conftest import ROOT
from trapline.project.dvc_file import render_dvc_file
from trapline.project.params_file import ParamsFile

if __name__ == "__main__":
    (ROOT / "dvc.yaml").write_text(render_dvc_file(source="src/trapline"))
    (ROOT / "params.yaml").unlink(missing_ok=True)
    ParamsFile(ROOT / "params.yaml").save()
