import numpy as np
import pytest
import torch
from torchvision.ops import nms

from trapline.inference.suppression import distinct_rows


@pytest.mark.parametrize(("count", "side"), [(0, 0.1), (1, 0.1), (3000, 0.05), (3000, 2.0)])
def test_it_keeps_the_boxes_that_torchvision_does(count, side):
    rng = np.random.default_rng(0)
    corners, confidence = rng.random((count, 2)), rng.random(count)
    xyxy = np.hstack([corners, corners + side * rng.uniform(0.7, 1, (count, 2))])
    expected = nms(torch.from_numpy(xyxy), torch.from_numpy(confidence), 0.45)[:100]
    assert distinct_rows(xyxy, confidence, 0.45, 100).tolist() == expected.tolist()
