"""Python functions that compiled programs call, through a custom call whose configuration says which."""

import atexit
import ctypes
import functools
import itertools
import math
import threading
import traceback
import uuid
import weakref
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ingot import _ffi, _interrupts, _library

TARGET = "ingot.python"

_callbacks: weakref.WeakValueDictionary[str, "Callback"] = weakref.WeakValueDictionary()
# Once for each compiled program that calls it. JAX forgets a lowering, and what that keeps alive, before the program.
_held: dict[str, list["Callback"]] = {}
# Each thread's last. Python forgets a native thread's threading.local as soon as the call returns.
_errors: dict[int, Any] = {}


def _view(address: int | None, shape: Sequence[int], dtype: Any) -> Any:
    """Of a running program's memory, which lasts only as long as the call."""
    size = math.prod(shape) * dtype.itemsize
    memory = (ctypes.c_char * size).from_address(address) if address and size else bytearray()
    return np.frombuffer(memory, dtype).reshape(shape)


class Callback:
    """Programs can call it while it lives. Each of `arguments` and `results` has a shape and a dtype."""

    def __init__(self, function: Callable[..., Any], arguments: Sequence[Any], results: Sequence[Any]) -> None:
        self.function, self.arguments, self.results = function, arguments, results
        self.key = uuid.uuid4().hex  # so that a program saved by another process cannot reach the wrong function
        _callbacks[self.key] = self

    def call(self, operands: list[Any], results: list[Any]) -> None:
        values = self.function(*(view.copy() for view in operands))
        if len(values) != len(results):
            raise RuntimeError(f"Mismatched number of outputs: expected {len(results)}, found {len(values)}")
        for i, (value, result) in enumerate(zip(values, results, strict=True)):
            for what in ("shape", "dtype"):
                if (found := getattr(value, what)) != (expected := getattr(result, what)):
                    raise RuntimeError(f"Incorrect output {what} for result {i}: expected {expected}, found {found}")
            result[...] = value


class InPlaceCallback(Callback):
    """Its function takes the program's own memory: a list of the operands, and one of the results to fill."""

    def call(self, operands: list[Any], results: list[Any]) -> None:
        for view in operands:
            view.flags.writeable = False
        self.function(operands, results)


def _dispatch(config: str, operands: Any, dims: Any, results: Any) -> None:
    callback = _callbacks.get(config)
    if not callback:
        raise LookupError("the program calls a Python function of the process that compiled it")
    sizes = map(dims.__getitem__, itertools.count())
    callback.call(
        [_view(operands[i], [next(sizes) for _ in x.shape], x.dtype) for i, x in enumerate(callback.arguments)],
        [_view(results[i], x.shape, x.dtype) for i, x in enumerate(callback.results)],
    )


def _handle(config: bytes, operands: Any, dims: Any, results: Any) -> int | None:
    try:
        _dispatch(config.decode(), operands, dims, results)
        return None
    except BaseException:  # nothing may pass through the native frames
        message = "a callback failed:\n" + traceback.format_exc()
        error = _errors[threading.get_ident()] = ctypes.create_string_buffer(message.encode(errors="replace"))
        return ctypes.addressof(error)


def _hold(config: bytes, change: int) -> None:
    key = config.decode(errors="replace")
    if change > 0 and (callback := _callbacks.get(key)):
        _held.setdefault(key, []).append(callback)
    elif change < 0 and (holders := _held.get(key)):
        holders.pop()
        if not holders:
            del _held[key]


@functools.cache
def install() -> _library.Hooks:
    interrupts = _library.Question(_interrupts.raises), _library.Action(_interrupts.after_this_statement)
    ffi = _library.FindHandlers(_ffi.find_handlers), _library.FindDeleter(_ffi.find_deleter)
    hooks = _library.Hooks(_library.Call(_handle), _library.Hold(_hold), *interrupts, *ffi)
    _library.load().ingot_set_python_hooks(hooks)
    atexit.register(_library.load().ingot_python_is_exiting)
    return hooks
