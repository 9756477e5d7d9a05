"""A project as a pod reaches it: small files from git, and data from the DVC remote."""

import os
import re
import subprocess
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from trapline.errors import TraplineError
from trapline.files import write_text
from trapline.stages.params import read_yaml

_PROJECT_FILES = ("params.yaml", "data.dvc", "cameras.csv", ".dvc/config")
_PUBLIC_REMOTE_KEYS = ("url", "endpointurl", "region", "use_ssl")
"""Only these become a task's parameter. Credentials come from the environment."""
_TOKEN_HELPER = '!f() { echo username=oauth2; echo "password=$TRAPLINE_GIT_TOKEN"; }; f'


def clone(repository: str, branch: str, folder: Path) -> str:
    """Check the branch out, or the default one, and return its commit. The token is on no command line."""
    # The empty value drops the user's own helpers, which would be asked first and would save the token.
    helpers = ["-c", "credential.helper=", "-c", f"credential.helper={_TOKEN_HELPER}"]
    token = helpers if os.environ.get("TRAPLINE_GIT_TOKEN") else []
    choice = [f"--branch={branch}"] if branch else []
    try:
        _git(*token, "clone", "--quiet", "--depth=1", *choice, "--", repository, str(folder))
        return _git("-C", str(folder), "rev-parse", "HEAD")
    except subprocess.CalledProcessError as error:
        raise TraplineError(
            f"{repository} can't be cloned: {error.stderr.strip()}. Check it, the branch and TRAPLINE_GIT_TOKEN."
        ) from error


def _git(*arguments: str) -> str:
    env = os.environ | {"GIT_TERMINAL_PROMPT": "0"}
    try:
        done = subprocess.run(["git", *arguments], env=env, check=True, capture_output=True, encoding="utf-8")
    except FileNotFoundError as error:
        raise TraplineError("Retraining reads the project with git, which is not on PATH. Install it.") from error
    return done.stdout.strip()


def local_address(folder: Path) -> str:
    """The address of the repository that a folder lies in."""
    try:
        return (folder / _git("-C", str(folder), "rev-parse", "--git-dir")).resolve().as_uri()
    except subprocess.CalledProcessError as error:
        raise TraplineError(f"{folder.resolve()} is in no git repository. Run this in a project's folder.") from error


def find_project(checkout: Path, repository: str) -> Path:
    """The top of the checkout, or its one folder that is a project."""
    below = (
        [checkout] if (checkout / "data.dvc").exists() else [file.parent for file in checkout.rglob("trapline.lock")]
    )
    if len(below) > 1:
        raise TraplineError(f"{repository} holds {len(below)} projects. Give each a repository or a branch of its own.")
    project = below[0] if below else checkout
    if missing := [name for name in _PROJECT_FILES if not (project / name).is_file()]:
        raise TraplineError(
            f"{repository} has no {', '.join(missing)}. Run `trapline run --data DIR --prepare`, then commit and push."
        )
    return project


def data_source(project: Path) -> dict[str, Any]:
    """The data's hash and the remote that holds it."""
    from dvc.config import Config

    config = Config(str(project / ".dvc"), validate=False).read("repo")
    remote = config["remote"].get(config["core"].get("remote"))
    if not remote:
        raise TraplineError(
            ".dvc/config names no default remote. Run `dvc remote add -d storage s3://BUCKET/dvc` and "
            "`dvc push data.dvc`, then commit and push."
        )
    remote = {key: remote[key] for key in _PUBLIC_REMOTE_KEYS if key in remote}
    if not (remote["url"].startswith("s3://") or Path(remote["url"]).is_absolute()):
        raise TraplineError(".dvc/config: the default remote is not on S3. Give it an s3:// address.")
    if any(urlsplit(str(value)).username for value in remote.values()):
        raise TraplineError(".dvc/config: the remote's address holds credentials. Put them in the AWS_* variables.")
    try:
        (data,) = read_yaml(project / "data.dvc")["outs"]
        md5 = re.fullmatch(r"[0-9a-f]{32}\.dir", data["md5"])[0]  # type: ignore[index]
    except (KeyError, TypeError, ValueError) as error:
        raise TraplineError("data.dvc holds no hash of the data folder. Run `dvc add data` and commit it.") from error
    return {"md5": md5, "remote": remote}


def pull_data(source: dict[str, Any], folder: Path) -> Path:
    """Download that version of the data, by hard links where it can, so that it takes its room once."""
    from dvc.exceptions import DvcException
    from dvc.repo import Repo

    write_text(folder / "data.dvc", f"outs:\n- md5: {source['md5']}\n  hash: md5\n  path: data\n")
    (folder / ".dvc").mkdir()
    config = {
        "core": {"no_scm": True, "remote": "storage", "site_cache_dir": str(folder / ".dvc" / "site")},
        "cache": {"type": "hardlink,copy"},
        "remote": {"storage": source["remote"]},
    }
    try:
        with Repo(str(folder), config=config) as repo:
            repo.pull([str(folder / "data.dvc")])
    except (DvcException, OSError) as error:
        raise TraplineError(
            f"The data {source['md5']} can't be pulled from {source['remote']['url']} ({type(error).__name__}). "
            "Run `dvc push data.dvc` in the project, and check the AWS_* variables."
        ) from error
    return folder / "data"
