import numpy as np
import pandas as pd
import pytest
from PIL import ExifTags, Image

from tests.data.surveys import BOX, HEIGHT, WIDTH, rows, snapshot, write_coco, write_image
from trapline.data.boxes import XYXY, to_px
from trapline.data.bursts import find_bursts
from trapline.data.params import IngestParams
from trapline.data.pictures import Pictures, pack_pictures
from trapline.data.reading import ingest_data, read_catalog


@pytest.mark.parametrize("orientation", [1, 5, 6, 7, 8])
def test_a_box_drawn_on_the_stored_pixels_follows_them_upright(tmp_path, orientation):
    write_coco(tmp_path / "data/s", [{"file": "1.jpg", "location": "a", "label": "deer", "bbox": [8, 4, 24, 16]}])
    pixels, exif = np.zeros((HEIGHT, WIDTH, 3), np.uint8), Image.Exif()
    pixels[4:20, 8:32], exif[ExifTags.Base.Orientation] = 255, orientation
    Image.fromarray(pixels).save(tmp_path / "data/s/1.jpg", exif=exif)
    catalog = ingest_data(tmp_path / "data", IngestParams(), tmp_path / "out")
    picture = Pictures(tmp_path / "out").read("s/1.jpg")
    ys, xs = np.nonzero(picture[..., 0] > 128)
    box = to_px(catalog.boxes[XYXY].to_numpy(), picture)
    np.testing.assert_allclose(box, [[xs.min(), ys.min(), xs.max() + 1, ys.max() + 1]], atol=0.01)


def test_only_pictures_that_are_too_large_are_encoded_again(tmp_path):
    folder = write_coco(tmp_path / "data/s", rows("a", 1))
    write_image(folder / "a/IMG_0001.JPG", size=(400, 200))
    with (folder / "a/IMG_0000.JPG").open("ab") as stream:
        stream.write(b"trailing bytes")
    catalog = ingest_data(tmp_path / "data", IngestParams(max_side=100), tmp_path / "out")
    pictures = Pictures(tmp_path / "out")
    assert pictures.encoded("s/a/IMG_0000.JPG") == (folder / "a/IMG_0000.JPG").read_bytes()
    assert pictures.read("s/a/IMG_0001.JPG").shape == (50, 100, 3)
    assert catalog.images["width"].tolist() == [80, 400]


def test_adding_images_leaves_the_other_shards_byte_for_byte(tmp_path):
    pictures = [(f"s/{number:04}.jpg", number.to_bytes(100, "big")) for number in range(2000)]
    pack_pictures(pictures[:900] + pictures[950:], tmp_path / "before", shard_bytes=10_000)
    pack_pictures([*pictures, ("t/1.jpg", b"x")], tmp_path / "after", shard_bytes=10_000)
    before, after = (snapshot(tmp_path / name / "pictures") for name in ("before", "after"))
    assert 10 < len(before) < 40
    assert len([name for name in before if name.endswith(".bin") and before[name] != after.get(name)]) <= 2
    packed = Pictures(tmp_path / "after")
    assert all(packed.encoded(file) == data for file, data in pictures)


def test_cameras_and_times_come_from_exif_when_nothing_else_gives_them(tmp_path):
    write_coco(tmp_path, [{"file": f"{number}.jpg", "label": "deer", "bbox": BOX} for number in range(3)])
    for number, serial in enumerate(["X1", "X1", "X2"]):
        exif = Image.Exif()
        exif.get_ifd(ExifTags.IFD.Exif).update(
            {ExifTags.Base.BodySerialNumber: serial, ExifTags.Base.DateTimeOriginal: f"2024:03:01 10:00:0{number}"}
        )
        write_image(tmp_path / f"{number}.jpg", exif=exif)
    images = read_catalog(tmp_path, IngestParams()).images
    assert images[["location", "frame"]].to_numpy().tolist() == [["X1", 1], ["X1", 2], ["X2", 1]]
    assert set(images["cameras_from"]) == {"EXIF serial numbers"}


def test_a_reset_clock_does_not_join_bursts_and_equal_times_keep_the_cameras_order():
    files = ["1/IMG_0002.JPG", "1/IMG_0001.JPG", "1/IMG_0750.JPG", "2/IMG_0001.JPG", "2/IMG_0002.JPG"]
    images = pd.DataFrame({"file": files, "location": "a", "taken": pd.Timestamp("2000-01-01")})
    assert find_bursts(images, 60).to_numpy().tolist() == [[1, 2], [1, 1], [2, 1], [3, 1], [3, 2]]


def test_the_samples_night_frames_are_found(sample):
    images = read_catalog(sample, IngestParams()).images
    assert images["night"].equals(images["taken"].dt.hour.eq(23))
