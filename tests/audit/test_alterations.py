import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from trapline.audit.alterations import box_mask, cover, move
from trapline.audit.banner import Banner, find_banner
from trapline.data.decoding import decode

SPANS = st.tuples(st.floats(0, 0.95), st.floats(0.02, 1)).map(lambda span: (span[0], min(1, sum(span))))
BOXES = st.tuples(SPANS, SPANS).map(lambda spans: np.array(spans).T.reshape(1, 4))


def with_animal(shape, ground, box):
    picture = np.full((*shape, 3), ground, np.uint8)
    picture[box_mask(box, shape)] = 255
    return picture


@given(BOXES, st.sampled_from([(48, 64), (300, 200)]))
def test_covering_leaves_no_trace_of_the_animal_and_the_rest_as_it_was(box, shape):
    picture = with_animal(shape, 90, box)
    covered = cover(picture, box)
    assert np.ptp(covered) < 30
    assert (covered == picture)[~box_mask(box, shape, 0.1)].all()


def test_a_moved_animal_keeps_its_pixels_and_has_nothing_but_the_hosts_ground_around_it():
    box, hosts = np.array([[0.1, 0.2, 0.4, 0.6]]), np.array([[0.6, 0.6, 0.8, 0.9]])
    moved = move(with_animal((60, 80), 30, box), box[0], with_animal((90, 100), 140, hosts), hosts)
    assert moved == pytest.approx(with_animal((60, 80), 140, box), abs=10)


@pytest.mark.parametrize(("camera", "top", "bottom"), [(88, 30 / 1494, 0), (115, 30 / 1494, 0), (0, 0, 0.03)])
def test_a_real_banner_is_found_and_none_once_it_is_cut_off(real_data, camera, top, bottom):
    folder = real_data / "cct20-mini"
    records = [each for path in sorted(folder.glob("annotations/*")) for each in json.loads(path.read_text())["images"]]
    files = [each["file_name"] for each in records if each["location"] == camera][:6]
    pictures = [decode((folder / "images" / file).read_bytes(), 512) for file in files]
    banner = find_banner(pictures)
    assert (banner.top, banner.bottom) == pytest.approx((top, bottom), abs=0.006)
    assert find_banner([picture[20:-20] for picture in pictures]) == Banner()


def test_a_plain_sky_is_no_banner_until_something_is_printed_on_it():
    picture = np.random.default_rng(0).integers(0, 120, (200, 300, 3), dtype=np.uint8)
    picture[:20] = 230
    assert find_banner([picture]) == Banner()
    picture[6:14, 10:80:4] = 0
    assert find_banner([picture]).top == pytest.approx(0.1, abs=0.006)
