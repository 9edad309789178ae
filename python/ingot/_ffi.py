"""The handlers and the types of state that libraries register with jax.ffi. src/pjrt/ffi.cc calls them."""

import ctypes
import itertools
from collections.abc import Callable
from typing import Any

_STAGES = ("instantiate", "prepare", "initialize", "execute")

# Each gives the handlers by name, as capsules or dictionaries of them by stage. The first that has a name wins.
sources: list[Callable[[], dict[str, Any]]] = []
_deleters: dict[int, int | None] = {}  # by the address of the type's id
_type_ids = itertools.count(1 << 32)  # above those that XLA hands out
_pointer_in = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)
_name_of = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(("PyCapsule_GetName", ctypes.pythonapi))


def _address(capsule: Any) -> int:
    return int(_pointer_in(capsule, _name_of(capsule)))


def register_type(name: str, registration: dict[str, Any]) -> None:
    type_id = ctypes.c_int64.from_address(_address(registration["type_id"]))
    type_id.value = type_id.value or next(_type_ids)
    if info := registration.get("type_info"):
        _deleters[ctypes.addressof(type_id)] = (ctypes.c_void_p * 3).from_address(_address(info))[2]


def find_deleter(type_id: int) -> int | None:
    return _deleters.get(type_id)


def find_handlers(name: bytes, handlers: Any) -> None:
    found: Any = next(filter(None, (source().get(name.decode(errors="replace")) for source in sources)), {})
    for stage, capsule in (found if isinstance(found, dict) else {"execute": found}).items():
        if stage in _STAGES:
            handlers[_STAGES.index(stage)] = _address(capsule)
