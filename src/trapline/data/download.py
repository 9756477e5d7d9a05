"""Downloading an archive so that it can be resumed, and unpacking it so that it can do no harm."""

import base64
import gzip
import hashlib
import shutil
import tarfile
import zlib
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath

import requests

from trapline.errors import TraplineError
from trapline.files import PARTIAL, atomic_folder
from trapline.progress import progress

_CHUNK = 1 << 16
_TIMEOUT_S = 60


@dataclass(frozen=True)
class Archive:
    name: str
    folder: str
    """The one folder that it holds."""
    sha256: str | None = None


def fetch_archive(archive: Archive, base_url: str, destination: Path) -> None:
    """Make `destination / archive.folder`, which appears only once it is whole and verified."""
    if (destination / archive.folder).exists():
        return
    url, partial = f"{base_url.rstrip('/')}/{archive.name}", destination / f".{archive.name}{PARTIAL}"
    try:
        md5 = _download(url, partial)
    except requests.RequestException as error:
        raise TraplineError(
            f"{url} could not be downloaded: {error}. Run it again to go on from there, or name another --mirror."
        ) from error
    try:
        _verify(partial, "sha256", archive.sha256)
        _verify(partial, "md5", md5)
        with atomic_folder(destination / archive.folder) as unpacked:
            _unpack(partial, archive.folder, unpacked)
    except (tarfile.TarError, gzip.BadGzipFile, zlib.error, EOFError) as error:
        partial.unlink()
        raise TraplineError(
            f"{url} is not the archive it should be ({error}), and was discarded. Try again, or another --mirror."
        ) from error
    partial.unlink()


def _download(url: str, partial: Path) -> str | None:
    """Returns the MD5 of the whole file, if the server states it as Google Cloud Storage does."""
    done = partial.stat().st_size if partial.exists() else 0
    headers = {"Range": f"bytes={done}-"} if done else {}
    with requests.get(url, headers=headers, stream=True, timeout=_TIMEOUT_S) as response:
        if response.status_code == requests.codes.range_not_satisfiable:
            return None
        response.raise_for_status()
        done = done if response.status_code == requests.codes.partial_content else 0
        left = int(response.headers.get("Content-Length", 0))
        partial.parent.mkdir(parents=True, exist_ok=True)
        if (needed := done + 2 * left) > shutil.disk_usage(partial.parent).free:
            raise TraplineError(f"{url} needs {needed / 1e9:.1f} GB more in {partial.parent}. Choose a larger disk.")
        with (
            partial.open("ab" if done else "wb") as stream,
            progress(None, "Downloading", total=(done + left) // 10**6 or None, unit="MB") as bar,
        ):
            for chunk in response.iter_content(_CHUNK):
                stream.write(chunk)
                bar.update(stream.tell() // 10**6 - bar.n)
        hashes = dict(each.strip().partition("=")[::2] for each in response.headers.get("x-goog-hash", "").split(","))
    return base64.b64decode(hashes["md5"]).hex() if "md5" in hashes else None


def _verify(path: Path, algorithm: str, expected: str | None) -> None:
    if expected:
        total = hashlib.new(algorithm, usedforsecurity=False)
        with path.open("rb") as stream:
            while chunk := stream.read(_CHUNK):
                total.update(chunk)
        if total.hexdigest() != expected:
            raise tarfile.ReadError(f"its {algorithm} checksum is wrong")


def _unpack(path: Path, folder: str, out: Path) -> None:
    """Plain files under `folder` only: no links, devices, permissions or paths that lead elsewhere."""
    with gzip.open(path) as stream:
        with tarfile.open(fileobj=stream, mode="r|") as archive:
            for member in progress(archive, "Unpacking", unit="file"):
                parts = PureWindowsPath(member.name).parts  # This splits at either slash.
                if member.isdir():
                    continue
                content = archive.extractfile(member) if member.isfile() else None
                if content is None or parts[:1] != (folder,) or ".." in parts or ":" in member.name:
                    raise tarfile.ExtractError(f"it holds '{member.name}', which is not a plain file in {folder}/")
                target = out.joinpath(*parts[1:])
                target.parent.mkdir(parents=True, exist_ok=True)
                with target.open("wb") as copy:
                    shutil.copyfileobj(content, copy)
        while stream.read(_CHUNK):  # gzip checks its checksum only at its very end, where tar has stopped reading.
            pass
