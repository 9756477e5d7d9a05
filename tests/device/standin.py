"""A strict stand-in for TensorRT and NVIDIA's driver, which computes with ONNX Runtime.

Its names, arguments and enums are those of the Python bindings of 8.6.1, 10.3.0 and 11.4.0, and of `cuda.h`.
It refuses what the real ones refuse: a missing flag, another device's engine, a thread with no context, a copy past
an allocation's end. Outputs appear only once the stream has been waited for, and not in the graph's order.
"""

import ctypes
import json
import threading
from ctypes import CFUNCTYPE, POINTER, c_int, c_size_t, c_uint, c_uint64, c_void_p
from enum import IntEnum
from importlib.machinery import ModuleSpec
from types import ModuleType, SimpleNamespace

import numpy as np
import onnx
import onnxruntime
from google.protobuf.message import DecodeError

_CONTEXT, _STREAM, _BASE = 0x7F00_0000_1000, 0x7F00_0000_2000, 0x7F10_0000_0000
_INVALID_VALUE, _OUT_OF_MEMORY, _INVALID_CONTEXT = 1, 2, 201
_ERRORS = {
    _INVALID_VALUE: ctypes.create_string_buffer(b"CUDA_ERROR_INVALID_VALUE"),
    _OUT_OF_MEMORY: ctypes.create_string_buffer(b"CUDA_ERROR_OUT_OF_MEMORY"),
    _INVALID_CONTEXT: ctypes.create_string_buffer(b"CUDA_ERROR_INVALID_CONTEXT"),
}


class Device:
    def __init__(self, name="Orin", version="10.3.0"):
        self.name, self.version = name, version
        self.memory, self.queue, self.builds, self.runs, self.is_full = {}, [], 0, 0, False
        self.has_old_driver = False
        self.spoil = lambda precision, outputs: outputs
        self._thread, self._next = threading.local(), _BASE

    @property
    def has_context(self):
        return getattr(self._thread, "context", None) == _CONTEXT

    def driver(self):
        """C function pointers, so that arguments cross as they would into the real library."""

        def put(place, value):
            place[0] = value
            return 0

        def allocate(place, size):
            if self.is_full:
                return _OUT_OF_MEMORY
            self._next += 1 << 32
            self.memory[self._next] = bytearray(b"\xff" * size)
            return put(place, self._next)

        def upload(address, source, size):
            if len(self.memory.get(address, b"")) < size:
                return _INVALID_VALUE
            self.memory[address][:size] = ctypes.string_at(source, size)
            return 0

        def download(target, address, size):
            if len(self.memory.get(address, b"")) < size:
                return _INVALID_VALUE
            ctypes.memmove(target, bytes(self.memory[address]), size)
            return 0

        def wait(stream):
            while stream == _STREAM and self.queue:
                self.queue.pop(0)()
            return 0 if stream == _STREAM else _INVALID_VALUE

        def name(target, _, device):
            ctypes.memmove(target, self.name.encode() + b"\0", len(self.name) + 1)
            return 0

        def function(body, *types, needs_context=False):
            def call(*arguments):
                return _INVALID_CONTEXT if needs_context and not self.has_context else body(*arguments)

            return CFUNCTYPE(c_int, *types)(call)

        handle, number, inside = POINTER(c_void_p), POINTER(c_int), {"needs_context": True}
        return SimpleNamespace(
            cuInit=function(lambda flags: flags, c_uint),
            cuGetErrorName=function(lambda code, place: put(place, ctypes.addressof(_ERRORS[code])), c_int, handle),
            cuDeviceGet=function(put, number, c_int),
            cuDeviceGetName=function(name, c_void_p, c_int, c_int),
            cuDeviceGetAttribute=function(lambda place, key, _: put(place, {75: 8, 76: 7}[key]), number, c_int, c_int),
            cuDevicePrimaryCtxRetain=function(lambda place, _: put(place, _CONTEXT), handle, c_int),
            cuCtxSetCurrent=function(lambda context: setattr(self._thread, "context", context) or 0, c_void_p),
            cuStreamCreate=function(lambda place, _: put(place, _STREAM), handle, c_uint, **inside),
            cuStreamSynchronize=function(wait, c_void_p, **inside),
            cuMemAlloc_v2=function(allocate, POINTER(c_uint64), c_size_t, **inside),
            cuMemFree_v2=function(lambda address: 0 if self.memory.pop(address) else 1, c_uint64, **inside),
            cuMemcpyHtoD_v2=function(upload, c_uint64, c_void_p, c_size_t, **inside),
            cuMemcpyDtoH_v2=function(download, c_void_p, c_uint64, c_size_t, **inside),
        )

    def tensorrt(self):
        device, major, trt = self, int(self.version.split(".")[0]), ModuleType("tensorrt")
        creation = {8: ["EXPLICIT_BATCH", "EXPLICIT_PRECISION"], 10: ["EXPLICIT_BATCH", "STRONGLY_TYPED"]}
        flags = creation.get(major, ["STRONGLY_TYPED", "PREFER_JIT_PYTHON_PLUGINS"])
        trt.NetworkDefinitionCreationFlag = IntEnum("NetworkDefinitionCreationFlag", flags, start=0)
        trt.BuilderFlag = IntEnum("BuilderFlag", ["TF32"] if major > 10 else ["FP16", "INT8", "TF32"], start=0)
        trt.__version__, trt.__spec__, trt.float32 = self.version, ModuleSpec("tensorrt", None), object()

        class Logger:
            ERROR = object()

            def __init__(self, min_severity):
                assert min_severity is Logger.ERROR

        def start(logger):
            assert isinstance(logger, Logger)
            if device.has_old_driver:
                raise TypeError("pybind11::init(): factory function returned nullptr")

        plugins = []
        trt.init_libnvinfer_plugins = lambda logger, namespace: plugins.append(namespace) or True

        class Network:
            def __init__(self, flags):
                self.flags, self.model = flags, None

            @property
            def num_outputs(self):
                return len(self.model.graph.output)

            def get_output(self, index):
                return SimpleNamespace(name=self.model.graph.output[index].name)

        class OnnxParser:
            def __init__(self, network, logger):
                assert isinstance(logger, Logger)
                self._network, self._errors = network, []

            def parse(self, model):
                try:
                    self._network.model = onnx.load_from_string(model)
                except DecodeError:
                    self._errors.append("Failed to parse the ONNX model")
                    return False
                if major < 10 and not self._network.flags & 1:
                    self._errors.append("This parser only supports an explicit batch dimension")
                if any(each.data_type == onnx.TensorProto.UINT8 for each in self._network.model.graph.initializer):
                    self._errors.append("Found unsupported input type of UINT8")
                return not self._errors

            @property
            def num_errors(self):
                return len(self._errors)

            def get_error(self, index):
                return self._errors[index]

        class Config:
            def __init__(self):
                self.flags = set()

            def set_flag(self, flag):
                assert isinstance(flag, trt.BuilderFlag)
                self.flags.add(flag.name)

        class Builder:
            def __init__(self, logger):
                start(logger)

            def create_network(self, flags=0):
                return Network(flags)

            def create_builder_config(self):
                return Config()

            def build_serialized_network(self, network, config):
                types = {tensor.data_type for tensor in network.model.graph.initializer}
                needed = {"FP16": onnx.TensorProto.FLOAT16, "INT8": onnx.TensorProto.INT8}
                needed = {flag for flag, data_type in needed.items() if data_type in types}
                if major < 11 and needed != config.flags:
                    return None
                device.builds += 1
                head = json.dumps([device.name, device.version, min(needed, default="FP32")]).encode()
                return memoryview(head + b"\n" + network.model.SerializeToString())

        class Runtime:
            def __init__(self, logger):
                start(logger)

            def deserialize_cuda_engine(self, serialized_engine):
                assert plugins == [""], "an engine with a RoiAlign would not load"
                head, _, model = serialized_engine.partition(b"\n")
                *made_for, precision = json.loads(head)
                return _Engine(device, trt, model, precision) if made_for == [device.name, device.version] else None

        trt.Logger, trt.OnnxParser, trt.Builder, trt.Runtime = Logger, OnnxParser, Builder, Runtime
        return trt


class _Engine:
    def __init__(self, device, trt, model, precision):
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.intra_op_num_threads = 1
        self._device, self._trt, self._precision = device, trt, precision
        self._session = onnxruntime.InferenceSession(model, options)
        (pixels,) = self._session.get_inputs()
        self._outputs = sorted((output.name for output in self._session.get_outputs()), reverse=True)
        zeros = {pixels.name: np.zeros(pixels.shape, np.float32)}
        self._tensors = zeros | dict(zip(self._outputs, self._session.run(self._outputs, zeros), strict=True))

    def get_tensor_shape(self, name):
        return iter(self._tensors[name].shape)

    def get_tensor_dtype(self, name):
        return self._trt.float32 if self._tensors[name].dtype == np.float32 else None

    def create_execution_context(self):
        device, addresses = self._device, {}

        def set_tensor_address(name, memory):
            assert len(device.memory[memory]) >= self._tensors[name].nbytes
            addresses[name] = memory
            return True

        def compute():
            pixels = np.frombuffer(bytes(device.memory[addresses["pixels"]]), np.float32)
            values = self._session.run(self._outputs, {"pixels": pixels.reshape(self._tensors["pixels"].shape)})
            for name, value in device.spoil(self._precision, dict(zip(self._outputs, values, strict=True))).items():
                device.memory[addresses[name]][:] = value.tobytes()
            device.runs += 1

        def execute_async_v3(stream_handle):
            if ready := stream_handle == _STREAM and device.has_context and addresses.keys() == self._tensors.keys():
                device.queue.append(compute)
            return ready

        return SimpleNamespace(set_tensor_address=set_tensor_address, execute_async_v3=execute_async_v3)
