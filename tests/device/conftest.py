import ctypes
import sys

import pytest

from tests.device.standin import Device
from trapline.inference.cuda import open_gpu

DRIVERS = ("libcuda.so.1", "nvcuda.dll")


@pytest.fixture
def plug_in(monkeypatch):
    """Gives this process a GPU and a TensorRT, or swaps them for others."""
    load = ctypes.CDLL

    def plug(**details):
        device = Device(**details)
        driver = device.driver()
        monkeypatch.setattr(ctypes, "CDLL", lambda name, **rest: driver if name in DRIVERS else load(name, **rest))
        monkeypatch.setitem(sys.modules, "tensorrt", device.tensorrt())
        open_gpu.cache_clear()
        return device

    yield plug
    open_gpu.cache_clear()
