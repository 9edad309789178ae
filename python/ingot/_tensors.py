"""PyTorch's CUDA tensors, which programs read and write in place through DLPack."""

import ctypes
import sys
from typing import Any

from ingot import _library

_CUDA = 2  # DLPack's number for that kind of device
_ALIGNMENT = 64

_capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


class _Tensor(ctypes.Structure):
    """DLTensor."""

    _fields_ = [
        ("data", ctypes.c_size_t),
        ("device", ctypes.c_int32 * 2),
        ("rank", ctypes.c_int32),
        ("type", ctypes.c_uint32),
        ("shape", ctypes.c_void_p),
        ("strides", ctypes.c_void_p),
        ("byte_offset", ctypes.c_uint64),
    ]


def is_on_gpu(array: Any) -> bool:
    return hasattr(array, "new_empty") and array.__dlpack_device__()[0] == _CUDA


def address(tensor: Any, stream: int | None) -> int:
    """Work that is given to the stream from now on comes after all that PyTorch has queued for the tensor."""
    capsule = tensor.__dlpack__(stream=stream)
    exported = _Tensor.from_address(_capsule_pointer(capsule, b"dltensor"))
    return int(exported.data + exported.byte_offset)


def checked(number: int, tensor: Any, dtype: Any, shape: tuple[int, ...]) -> Any:
    """The tensor itself, or a copy if it is not dense and aligned."""
    if not is_on_gpu(tensor) or tensor.__dlpack_device__()[1] != 0:
        raise _library.IngotError(
            f"argument {number} is not a tensor on cuda:0; if one argument is on a GPU, all must be"
        )
    found, expected = f"{str(tensor.dtype).removeprefix('torch.')}{list(tensor.shape)}", f"{dtype}{list(shape)}"
    if found != expected:
        raise _library.IngotError(f"argument {number} is {found}, expected {expected}")
    dense = tensor.detach().resolve_conj().resolve_neg().contiguous()
    return dense if dense.data_ptr() % _ALIGNMENT == 0 else dense.clone()


def empty(like: Any, dtype: Any, shape: tuple[int, ...]) -> Any:
    own_type = getattr(sys.modules["torch"], dtype.name, None)
    if own_type is None:
        raise _library.IngotError(f"a result is {dtype}, which PyTorch lacks")
    return like.new_empty(shape, dtype=own_type)
