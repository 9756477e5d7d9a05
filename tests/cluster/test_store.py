import os
import pickle
import uuid

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.servers import BUCKET, s3_client
from trapline.errors import TraplineError
from trapline.files import digest
from trapline.store import Store, note_key, open_store


def size(folder):
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


@given(st.lists(st.tuples(st.integers(0, 20), st.integers(0, 1200)), max_size=40))
def test_the_cap_holds_after_every_put(tmp_path_factory, puts):
    store = Store(tmp_path_factory.mktemp("store"), 1000)
    for key, length in puts:
        store.put(digest(key), bytes(length))
        assert size(store.folder) <= 1000
        assert length > 1000 or store.get(digest(key)) == bytes(length)


def test_the_least_recently_read_goes_first(tmp_path):
    store = Store(tmp_path, 1000)
    for age, key in enumerate(map(digest, "abc")):
        store.put(key, bytes(300))
        os.utime(next(tmp_path.rglob(key)), (age, age))
    store.get(digest("a"))
    store.put(digest("d"), bytes(300))
    assert [store.get(digest(key)) is not None for key in "abcd"] == [True, False, True, True]


def test_trimming_leaves_files_that_are_not_the_stores(tmp_path):
    theirs = [tmp_path / "ab" / "about.txt", tmp_path / "ab" / ("ab" * 15), tmp_path / "photos" / digest(1)]
    for path in theirs:
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(bytes(100))
    Store(tmp_path, 1).trim()
    assert all(path.exists() for path in theirs)


@pytest.fixture
def pod(s3, monkeypatch, tmp_path_factory):
    """Opens one S3 store from a new, empty folder each time."""
    prefix = uuid.uuid4().hex
    for name, value in (s3.env | {"TRAPLINE_STORE": f"s3://{BUCKET}/{prefix}/"}).items():
        monkeypatch.setenv(name, value)

    def start(max_bytes=1000):
        monkeypatch.chdir(tmp_path_factory.mktemp("pod"))
        return open_store(max_bytes / 1e9)

    start.prefix = prefix
    return start


def test_a_fresh_pod_finds_what_another_stored(pod):
    pod().put("features", b"123")
    worker = pickle.loads(pickle.dumps(pod()))
    assert worker.get("features") == b"123"
    assert worker.get("other") is None
    worker.delete("features")
    assert (worker.get("features"), pod().get("features")) == (None, None)


def test_a_note_outlasts_a_full_store(pod):
    pod().put_note(note_key("job"), b"kept")
    store = pod(100)
    for number in range(5):
        store.put(str(number), bytes(60))
    assert pod().get(note_key("job")) == b"kept"


def test_the_bucket_and_the_folder_in_front_stay_under_the_cap(pod, s3):
    client = s3_client(s3)
    client.put_object(Bucket=BUCKET, Key=f"{pod.prefix}/notes.txt", Body=b"")
    store = pod()
    for key in range(12):
        store.put(digest(key), bytes(300))
        objects = client.list_objects_v2(Bucket=BUCKET, Prefix=pod.prefix)["Contents"]
        assert 0 < sum(item["Size"] for item in objects) <= 1000
        assert size(store.folder) <= 1000
    assert f"{pod.prefix}/notes.txt" in {item["Key"] for item in objects}


def test_a_wrong_key_is_an_error_and_not_an_empty_store(pod, monkeypatch):
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "mistyped")
    with pytest.raises(TraplineError, match="AWS_") as refusal:
        pod().get("features")
    assert "mistyped" not in str(refusal.value)


def test_another_kind_of_address_is_not_taken_for_a_folder(monkeypatch):
    monkeypatch.setenv("TRAPLINE_STORE", "gs://bucket/store")
    with pytest.raises(TraplineError, match="s3://"):
        open_store(1)
