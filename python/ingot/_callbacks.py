"""Python functions that compiled programs call, through a custom call whose configuration says which."""

import atexit
import ctypes
import functools
import math
import threading
import traceback
import uuid
import weakref
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ingot import _interrupts, _library

TARGET = "ingot.python"

_callbacks: weakref.WeakValueDictionary[str, "Callback"] = weakref.WeakValueDictionary()
# Once for each compiled program that calls it. JAX forgets a lowering, and what that keeps alive, before the program.
_held: dict[str, list["Callback"]] = {}
# Each thread's last. Python forgets a native thread's threading.local as soon as the call returns.
_errors: dict[int, Any] = {}


def _view(address: int | None, like: Any) -> Any:
    size = math.prod(like.shape) * like.dtype.itemsize
    memory = (ctypes.c_char * size).from_address(address) if address and size else bytearray()
    return np.frombuffer(memory, like.dtype).reshape(like.shape)


def _views(addresses: Any, arrays: Sequence[Any]) -> list[Any]:
    """Of a running program's memory, which lasts only as long as the call. Each of `arrays` has a shape and a dtype."""
    return [_view(addresses[i], like) for i, like in enumerate(arrays)]


class Callback:
    """Programs can call it while it lives. Each of `arguments` and `results` has a shape and a dtype."""

    def __init__(self, function: Callable[..., Any], arguments: Sequence[Any], results: Sequence[Any]) -> None:
        self.function, self.arguments, self.results = function, arguments, results
        self.key = uuid.uuid4().hex  # so that a program saved by another process cannot reach the wrong function
        _callbacks[self.key] = self

    def call(self, operands: Any, results: Any) -> None:
        values = self.function(*(view.copy() for view in _views(operands, self.arguments)))
        if len(values) != len(self.results):
            raise RuntimeError(f"Mismatched number of outputs: expected {len(self.results)}, found {len(values)}")
        for i, (value, result) in enumerate(zip(values, _views(results, self.results), strict=True)):
            for what in ("shape", "dtype"):
                if (found := getattr(value, what)) != (expected := getattr(result, what)):
                    raise RuntimeError(f"Incorrect output {what} for result {i}: expected {expected}, found {found}")
            result[...] = value


def _dispatch(config: str, operands: Any, results: Any) -> None:
    if callback := _callbacks.get(config):
        callback.call(operands, results)
    else:
        raise LookupError("the program calls a Python function of the process that compiled it")


def _handle(config: bytes, operands: Any, results: Any) -> int | None:
    try:
        _dispatch(config.decode(), operands, results)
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
    hooks = _library.Hooks(_library.Call(_handle), _library.Hold(_hold), *interrupts)
    _library.load().ingot_set_python_hooks(hooks)
    atexit.register(_library.load().ingot_python_is_exiting)
    return hooks
