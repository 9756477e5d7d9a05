"""The shipped pipeline under `kfp.local`: the same tasks, as processes on this machine."""

import os
import warnings
from pathlib import Path
from unittest.mock import patch

from trapline.cluster.sources import local_address
from trapline.cluster.spec import PIPELINE_YAML, check_repository
from trapline.errors import TraplineError
from trapline.files import write_text


def run_locally(repository: str | Path = ".", branch: str = "", folder: str | Path = ".trapline/cluster") -> Path:
    """Run what is committed in `repository`, and return the report's folder.

    `folder` keeps the tasks' outputs and cache, and also the store and MLflow's database, unless
    `TRAPLINE_STORE` and `MLFLOW_TRACKING_URI` name others.
    """
    from kfp import components, local

    check_repository(str(repository))
    address = local_address(Path(repository)) if Path(repository).is_dir() else str(repository)
    folder = Path(folder).resolve()
    if not folder.exists():
        write_text(folder / ".gitignore", "*\n")
    store = os.environ.get("TRAPLINE_STORE") or str(folder / "store")
    env = {"TRAPLINE_STORE": store if "://" in store else str(Path(store).resolve())}
    earlier = set(folder.glob("runs/*/report/out"))
    pipeline = components.load_component_from_file(str(PIPELINE_YAML))
    for component in pipeline.component_spec.implementation.graph.components.values():
        for task in component.dag.tasks.values():
            task.retry_policy.ClearField("backoff_duration")
    local.init(local.SubprocessRunner(use_venv=False), pipeline_root=str(folder / "runs"), enable_caching=True)
    with patch.dict(os.environ, env), warnings.catch_warnings():
        warnings.filterwarnings("ignore", module=r"kfp\.")  # That images and resources mean nothing here.
        before = Path.cwd()
        os.chdir(folder)  # Or the tasks would take the user's project for their own.
        try:
            pipeline(repository=address, branch=branch)
        except RuntimeError as error:
            raise TraplineError(f"{error} The task's own message is above.") from error
        finally:
            os.chdir(before)
    (report,) = set(folder.glob("runs/*/report/out")) - earlier
    return report
