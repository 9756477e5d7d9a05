"""The convolutions for training on a CPU, against torch's own."""

import copy

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch import nn

from trapline.models.fast_convolutions import MIN_PLACES, FastConv2d, use_fast_convolutions


@pytest.mark.parametrize(("stride", "method"), [(1, "Winograd"), (2, "Halving")])
@settings(max_examples=10)
@given(height=st.integers(1, 13), width=st.integers(1, 13), channels_last=st.booleans())
def test_outputs_and_gradients_equal_the_direct_convolutions_at_any_size(stride, method, height, width, channels_last):
    count = 5 * MIN_PLACES // (height * width) + 1
    torch.manual_seed(0)
    layout = torch.channels_last if channels_last else torch.contiguous_format
    direct = nn.Sequential(nn.Conv2d(64, 72, 3, stride, padding=1, bias=False), nn.ReLU(inplace=True)).to(
        memory_format=layout
    )
    fast = copy.deepcopy(direct)
    use_fast_convolutions(fast)
    features = torch.randn(count, 64, height, width).to(memory_format=layout).requires_grad_()
    # No gradient where rounding could tip the ReLU.
    gradient = torch.randn_like(plain := direct(features)) * (plain > 1e-3)
    results = []
    for network in (fast, direct):
        output = network(features)
        results.append((output, *torch.autograd.grad(output, (features, network[0].weight), gradient)))
    assert method in results[0][0].grad_fn.next_functions[0][0].name()
    for got, wanted in zip(*results, strict=True):
        assert (got - wanted).norm() < 2e-5 * wanted.norm()


def test_only_wide_plain_convolutions_are_replaced_and_prediction_is_unchanged():
    plain = {"in_channels": 64, "out_channels": 64, "kernel_size": 3, "padding": 1, "bias": False}
    others = [{"stride": 3}, {"groups": 2}, {"bias": True}, {"dilation": 2}, {"padding": 0}, {"out_channels": 32}]
    network = nn.Sequential(*(nn.Conv2d(**plain | change) for change in [{}, *others])).eval()
    features = torch.randn(1, 64, 32, 32)
    before = network(features)
    use_fast_convolutions(network)
    assert [isinstance(conv, FastConv2d) for conv in network] == [True] + [False] * len(others)
    assert torch.equal(network(features), before)
