import base64
import hashlib
import io
import random
import tarfile
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from tests.data.surveys import snapshot
from trapline.cli import main
from trapline.commands.check import check
from trapline.commands.split import split
from trapline.data.download import Archive, fetch_archive
from trapline.errors import TraplineError

PHOTO = random.Random(0).randbytes(300_000)
ARCHIVE = Archive("photos.tar.gz", "photos")


def tar(name="photos/1.jpg", kind=tarfile.REGTYPE):
    buffer, member = io.BytesIO(), tarfile.TarInfo(name)
    member.type, member.size = kind, len(PHOTO) if kind == tarfile.REGTYPE else 0
    with tarfile.open(fileobj=buffer, mode="w:gz") as archive:
        archive.addfile(member, io.BytesIO(PHOTO))
    return buffer.getvalue()


class Mirror(BaseHTTPRequestHandler):
    def do_GET(self):
        server = self.server
        data = server.files.get(self.path[1:])
        if data is None:
            return self.send_error(404)
        start = int(self.headers.get("Range", "bytes=0-")[6:-1]) if server.ranges else 0
        server.starts.append(start)
        self.send_response(206 if start else 200)
        self.send_header("Content-Length", str(len(data) - start))
        self.send_header("x-goog-hash", "md5=" + base64.b64encode(server.md5 or hashlib.md5(data).digest()).decode())
        self.end_headers()
        self.wfile.write(data[start : server.cut_at])

    def log_message(self, *_):
        pass


@pytest.fixture
def mirror():
    with HTTPServer(("127.0.0.1", 0), Mirror) as server:
        server.files, server.starts, server.ranges, server.cut_at, server.md5 = {}, [], True, None, None
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


@pytest.mark.parametrize("ranges", [True, False])
def test_a_broken_download_goes_on_and_a_finished_one_is_not_repeated(mirror, tmp_path, ranges):
    mirror.files[ARCHIVE.name], mirror.cut_at, mirror.ranges = tar(), 200_000, ranges
    with pytest.raises(TraplineError, match="could not be downloaded"):
        fetch_archive(ARCHIVE, mirror.url, tmp_path)
    mirror.cut_at = None
    for _ in range(2):
        fetch_archive(ARCHIVE, mirror.url, tmp_path)
    assert snapshot(tmp_path) == {"photos/1.jpg": PHOTO}
    assert [start > 100_000 for start in mirror.starts] == [False, ranges]


@pytest.mark.parametrize(
    ("data", "sha256", "md5"),
    [
        (tar(), "0" * 64, None),
        (tar(), None, bytes(16)),
        (tar()[:150_000] + b"damage" + tar()[150_006:], None, None),
        (b"<html>Log in</html>", None, None),
        (tar("photos/../../escaped.jpg"), None, None),
        (tar("elsewhere/1.jpg"), None, None),
        (tar(kind=tarfile.SYMTYPE), None, None),
    ],
    ids=["sha256", "md5", "crc", "html", "parent", "other folder", "link"],
)
def test_a_wrong_or_unsafe_archive_leaves_nothing(mirror, tmp_path, data, sha256, md5):
    mirror.files[ARCHIVE.name], mirror.md5 = data, md5
    with pytest.raises(TraplineError, match="not the archive it should be"):
        fetch_archive(Archive(ARCHIVE.name, ARCHIVE.folder, sha256), mirror.url, tmp_path / "out")
    assert snapshot(tmp_path) == {}


def test_fetched_cct20_has_the_official_counts_and_its_leak_is_reported(mirror, real_data, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    mirror.files = {
        "eccv_18_annotations.tar.gz": (real_data / "cct20-annotations/eccv_18_annotations.tar.gz").read_bytes(),
        "eccv_18_all_images_sm.tar.gz": tar("eccv_18_all_images_sm/5858c235-23d2-11e8-a6a3-ec086b02610b.jpg"),
    }
    assert main(["fetch", "cct20", "--mirror", mirror.url]) == 0
    report = check("cct20", labels_only=True)
    problems = {problem["check"]: problem for problem in report["problems"]}
    assert (report["images"], report["usable_images"], report["locations"]) == (57_864, 57_864, 20)
    assert (problems["sequence_leak"]["count"], problems["unboxed"]["count"]) == (224, 7_824)
    assert "(cis_val and train)" in problems["sequence_leak"]["message"]
    boxed = split("cct20", settings={"split.boxed_only": True}, labels_only=True)
    assert boxed["split"].value_counts().to_dict() == {
        "train": 12_099,
        "cis_val": 1_665,
        "cis_test": 12_696,
        "trans_val": 1_533,
        "trans_test": 18_033,
    }
    assert boxed["file"].str.startswith("eccv_18_all_images_sm/").sum() == 1
