"""Python functions that compiled programs call.

A call is an outfeed of the arguments and then, if there are results, an infeed of them. Both carry the function's key.
"""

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

from ingot import _library

_callbacks: weakref.WeakValueDictionary[str, "Callback"] = weakref.WeakValueDictionary()
_this_thread = threading.local()


def _view(address: int | None, like: Any) -> Any:
    size = math.prod(like.shape) * like.dtype.itemsize
    memory = (ctypes.c_char * size).from_address(address) if address and size else bytearray()
    return np.frombuffer(memory, like.dtype).reshape(like.shape)


class Callback:
    """Programs can call it while it lives. Each of `arguments` and `results` has a shape and a dtype."""

    def __init__(self, function: Callable[..., Any], arguments: Sequence[Any], results: Sequence[Any]) -> None:
        self.function, self.arguments, self.results = function, arguments, results
        self.key = uuid.uuid4().hex  # so that a program saved by another process cannot reach the wrong function
        _callbacks[self.key] = self
        _installed_handler()

    def call(self, addresses: Any) -> list[Any]:
        returned = self.function(*(_view(addresses[i], like).copy() for i, like in enumerate(self.arguments)))
        values = [np.asarray(value) for value in returned]
        found, expected = ([f"{a.dtype}{list(a.shape)}" for a in arrays] for arrays in (values, self.results))
        if found != expected:
            raise ValueError(f"the callback returned {found}, expected {expected}")
        return values


def _handle(config: bytes, is_infeed: int, addresses: Any) -> int | None:
    try:
        callback = _callbacks.get(config.decode())
        if callback is None:
            raise LookupError("the program has an infeed or outfeed that is not a callback of this process")
        if is_infeed:
            for i, value in enumerate(_this_thread.__dict__.pop("results")):
                _view(addresses[i], value)[...] = value
        else:
            _this_thread.results = callback.call(addresses)
        return None
    except BaseException:  # nothing may pass through the native frames
        message = "a callback failed:\n" + traceback.format_exc()
        _this_thread.error = ctypes.create_string_buffer(message.encode(errors="replace"))
        return ctypes.addressof(_this_thread.error)


@functools.cache
def _installed_handler() -> Any:
    handler = _library.FeedHandler(_handle)
    _library.load().ingot_set_feed_handler(handler)
    return handler
