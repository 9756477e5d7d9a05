"""Winograd's convolution against torch's direct one."""

import copy

import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch import nn

from trapline.models.winograd import MIN_PLACES, WinogradConv2d, use_winograd


@settings(max_examples=15)
@given(st.integers(1, 13), st.integers(1, 13), st.booleans())
def test_outputs_and_gradients_equal_the_direct_convolutions_at_any_size(height, width, channels_last):
    count = MIN_PLACES // (height * width) + 1
    torch.manual_seed(0)
    layout = torch.channels_last if channels_last else torch.contiguous_format
    direct = nn.Sequential(nn.Conv2d(64, 72, 3, padding=1, bias=False), nn.ReLU(inplace=True)).to(memory_format=layout)
    fast = copy.deepcopy(direct)
    use_winograd(fast)
    features = torch.randn(count, 64, height, width).to(memory_format=layout).requires_grad_()
    # No gradient where rounding could tip the ReLU.
    gradient = torch.randn(count, 72, height, width) * (direct(features) > 1e-3)
    results = []
    for network in (fast, direct):
        output = network(features)
        results.append((output, *torch.autograd.grad(output, (features, network[0].weight), gradient)))
    assert "Winograd" in results[0][0].grad_fn.next_functions[0][0].name()
    for got, wanted in zip(*results, strict=True):
        assert (got - wanted).norm() < 2e-5 * wanted.norm()


def test_only_wide_plain_convolutions_are_replaced_and_prediction_is_unchanged():
    plain = {"in_channels": 64, "out_channels": 64, "kernel_size": 3, "padding": 1, "bias": False}
    others = [{"stride": 2}, {"groups": 2}, {"bias": True}, {"dilation": 2}, {"padding": 0}, {"out_channels": 32}]
    network = nn.Sequential(*(nn.Conv2d(**plain | change) for change in [{}, *others])).eval()
    features = torch.randn(1, 64, 32, 32)
    before = network(features)
    use_winograd(network)
    assert [isinstance(conv, WinogradConv2d) for conv in network] == [True] + [False] * len(others)
    assert torch.equal(network(features), before)
