import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from trapline.data.boxes import XYXY, iou
from trapline.prediction.tracking import InstanceCounts, fleeting, match_instances, track


def box(x, y=0.0, side=0.2):
    return [x, y, x + side, y + side]


def tracks_of(*sightings):
    frames, labels, boxes = map(np.array, zip(*sightings, strict=True))
    return track(frames, labels, boxes).tolist()


def test_a_track_waits_45_frames_and_no_longer():
    assert tracks_of((0, "fox", box(0)), (45, "fox", box(0)), (91, "fox", box(0))) == [0, 0, 1]


def test_a_track_needs_the_same_class_and_an_iou_of_a_tenth():
    # Squares of 0.2 have an IoU of 0.111 when 0.16 apart, and of 0.081 when 0.17 apart.
    assert tracks_of((0, "fox", box(0)), (1, "fox", box(0.16)), (2, "fox", box(0.33))) == [0, 0, 1]
    assert tracks_of((0, "fox", box(0)), (1, "deer", box(0))) == [0, 1]


def test_the_best_overlap_takes_the_track_and_no_track_has_two_boxes_in_a_frame():
    assert tracks_of((0, "fox", box(0)), (1, "fox", box(0.1)), (1, "fox", box(0.01))) == [0, 1, 0]


@given(st.lists(st.tuples(st.integers(0, 120), st.sampled_from("ab"), st.floats(0, 0.8).map(box)), min_size=1))
def test_every_step_of_every_track_obeys_the_rules(sightings):
    tracks = tracks_of(*sightings)
    for number in set(tracks):
        steps = sorted(each for each, owner in zip(sightings, tracks, strict=True) if owner == number)
        for before, after in zip(steps, steps[1:], strict=False):  # noqa: RUF007
            assert 0 < after[0] - before[0] <= 45
            assert after[1] == before[1]
            assert iou(np.array(before[2]), np.array(after[2])) >= 0.1


def test_only_a_lone_box_among_three_or_more_frames_is_fleeting():
    assert fleeting(np.array([0, 1, 0]), 3).tolist() == [False, True, False]
    assert fleeting(np.array([0]), 2).tolist() == [False]


def instance(first, last, frames=(0, 100), label="fox", number=0):
    return pd.DataFrame([first, last], columns=XYXY).assign(frame=frames, label=label, track=number)


WALKING, RESTING = instance(box(0), box(0.6)), instance(box(0.3), box(0.3))


@pytest.mark.parametrize(
    ("labelled", "predicted", "matched"),
    [
        (WALKING, instance(box(0.02), box(0.58), frames=(44, 144)), True),
        (WALKING, instance(box(0), box(0.6), label="deer"), False),
        (WALKING, instance(box(0), box(0.6), frames=(45, 100)), False),
        (WALKING, instance(box(0), box(0.6), frames=(0, 145)), False),
        (WALKING, instance(box(0.17), box(0.6)), False),
        (WALKING, instance(box(0), box(0.77)), False),
        # A cosine distance of 0.01 is an angle of 8.1°, or 0.0855 sideways in 0.6.
        (WALKING, instance(box(0), box(0.6, 0.08)), True),
        (WALKING, instance(box(0), box(0.6, 0.09)), False),
        (RESTING, RESTING, True),
        (instance(box(0.3), box(0.31)), instance(box(0.31), box(0.3)), True),
        (RESTING, instance(box(0.2), box(0.4)), False),
        (instance(box(0.3), box(0.37)), instance(box(0.3), box(0.38)), True),
    ],
)
def test_each_criterion_decides_a_match(labelled, predicted, matched):
    assert match_instances(labelled, predicted) == (InstanceCounts(1, 0, 0) if matched else InstanceCounts(0, 1, 1))


def test_an_instance_is_matched_once_and_nothing_matches_nothing():
    assert match_instances(WALKING, pd.concat([WALKING, WALKING.assign(track=1)])) == InstanceCounts(1, 1, 0)
    assert match_instances(WALKING, WALKING[:0]) == InstanceCounts(0, 0, 1)
    assert match_instances(WALKING[:0], WALKING) == InstanceCounts(0, 1, 0)
