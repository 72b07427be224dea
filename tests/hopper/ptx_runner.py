"""Runs a small PTX program through a CUDA driver, the real one or the stand-in."""

import ctypes
from ctypes import byref, c_char_p, c_uint, c_uint64, c_void_p
from dataclasses import dataclass

SHARED_BYTES = 32768

# A body starts with the addresses of the input, the output, the tensor map and shared memory in registers.
_FRAME = """.version 8.1
.target sm_90a
.address_size 64
.extern .shared .align 1024 .b8 memory[];
.visible .entry main(.param .align 64 .b8 map[128], .param .u64 input, .param .u64 output) {
.reg .pred %p<4>, %P;
.reg .b16 %h<4>, %H;
.reg .b32 %r<8>, %d<32>, %R, %thread, %block, %shared;
.reg .b64 %x<8>, %X, %in, %out, %map;
ld.param.u64 %in, [input];
ld.param.u64 %out, [output];
mov.b64 %map, map;
cvta.param.u64 %map, %map;
mov.b32 %shared, memory;
mov.b32 %thread, %tid.x;
mov.b32 %block, %ctaid.x;
BODY
ret;
}
"""


@dataclass
class TensorMap:
    """Of the input or the output. `element` and `swizzle` are CUDA's numbers."""

    element: int
    sizes: tuple
    strides: tuple
    box: tuple
    swizzle: int = 0
    of_output: bool = False


@dataclass
class Program:
    """Its blocks have 128 threads. The output starts as a copy of the input."""

    body: str
    data: bytes = bytes(1024)
    blocks: int = 1
    cluster: int = 1
    tensor_map: TensorMap | None = None

    @property
    def text(self):
        return _FRAME.replace("BODY", self.body)


class _Config(ctypes.Structure):
    _fields_ = [("sizes", c_uint * 7), ("stream", c_void_p), ("attributes", c_void_p), ("count", c_uint)]


class DriverError(Exception):
    pass


def run(driver, program):
    """Returns the output's bytes."""

    def call(name, *arguments):
        if result := getattr(driver, name)(*arguments):
            text = c_char_p()
            driver.cuGetErrorString(result, byref(text))
            raise DriverError(f"{name}: {text.value.decode()}")

    context, library, kernel = c_void_p(), c_void_p(), c_void_p()
    source, result, size = c_uint64(), c_uint64(), c_uint64(len(program.data))
    call("cuInit", 0)
    call("cuDevicePrimaryCtxRetain", byref(context), 0)
    call("cuCtxPushCurrent_v2", context)
    try:
        call("cuLibraryLoadData", byref(library), program.text.encode(), None, None, 0, None, None, 0)
        call("cuLibraryGetKernel", byref(kernel), library, b"main")
        for address in (source, result):
            call("cuMemAlloc_v2", byref(address), size)
            call("cuMemcpyHtoD_v2", address, program.data, size)
        room = ctypes.create_string_buffer(256)
        opaque = c_void_p(-(-ctypes.addressof(room) // 128) * 128)
        if described := program.tensor_map:
            words, halves = c_uint64 * 5, c_uint * 5
            call(
                "cuTensorMapEncodeTiled",
                *(opaque, described.element, len(described.sizes), result if described.of_output else source),
                *(
                    words(*described.sizes),
                    words(*described.strides),
                    halves(*described.box),
                    halves(*[1] * 5),
                ),
                *(0, described.swizzle, 0, 0),
            )
        cluster = (c_uint * 18)(4, 0, program.cluster, 1, 1)
        config = _Config((program.blocks, 1, 1, 128, 1, 1, SHARED_BYTES), None, ctypes.addressof(cluster), 1)
        parameters = (c_void_p * 3)(opaque, ctypes.addressof(source), ctypes.addressof(result))
        call("cuLaunchKernelEx", byref(config), kernel, parameters, None)
        call("cuStreamSynchronize", None)
        output = ctypes.create_string_buffer(size.value)
        call("cuMemcpyDtoH_v2", output, result, size)
        return output.raw
    finally:
        driver.cuMemFree_v2(source)
        driver.cuMemFree_v2(result)
        driver.cuCtxPopCurrent_v2(byref(context))
