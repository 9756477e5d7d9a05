"""Cards on a real S3 server."""

import pytest

from tests.prediction.cards import GREEN, MIDDLE, RED, photo, scene, species, video
from tests.servers import BUCKET, s3_client
from trapline import TraplineError


@pytest.fixture
def client(s3, monkeypatch):
    for name, value in s3.env.items():
        monkeypatch.setenv(name, value)
    return s3_client(s3)


def test_a_prefix_gives_what_its_folder_does_and_a_changed_object_is_noticed(client, card, out, predict):
    photo(card / "a/IMG_0001.JPG", scene((RED, MIDDLE)), 0)
    photo(card / "a/._IMG_0001.JPG", scene())
    deer = photo(card / "b ü/IMG_0001.JPG", scene((GREEN, MIDDLE)), 0)
    video(card / "v.mp4", [scene((RED, MIDDLE))] * 6)
    (card / "zero.jpg").touch()
    for path in card.rglob("*.*"):
        client.upload_file(str(path), BUCKET, f"season/card/{path.relative_to(card).as_posix()}")
    client.upload_file(str(deer), BUCKET, "season/card2/other.jpg")
    url = f"s3://{BUCKET}/season/card"

    predict(folder=url, sort_into=out.with_name("sorted"))
    predict(out=out.with_name("local.json"))
    assert out.read_bytes() == out.with_name("local.json").read_bytes()
    assert species(out)["b ü/IMG_0001.JPG"] == ["deer"]
    assert (out.with_name("sorted") / "deer/b ü/IMG_0001.JPG").read_bytes() == deer.read_bytes()
    assert predict(folder=url).reused == 3

    client.upload_file(str(deer), BUCKET, "season/card/a/IMG_0001.JPG")
    with pytest.raises(TraplineError, match="describes other files"):
        predict(folder=url)


def test_a_wrong_bucket_or_prefix_gives_one_message(client, predict):
    with pytest.raises(TraplineError, match="s3://no-such-bucket/x can't be read"):
        predict(folder="s3://no-such-bucket/x")
    with pytest.raises(TraplineError, match="holds no JPEG"):
        predict(folder=f"s3://{BUCKET}/nothing-here")
