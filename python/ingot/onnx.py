"""Runs ONNX models, with ONNX Runtime's interface: `import ingot.onnx as ort`."""

import ctypes
import dataclasses
import enum
import functools
import json
import os
import types
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ingot import _library, _program, _sizes
from ingot._library import IngotError

__all__ = [
    "ExecutionMode",
    "GraphOptimizationLevel",
    "InferenceSession",
    "NodeArg",
    "RunOptions",
    "SessionOptions",
    "get_available_providers",
]

_TENSOR, _PADDED, _SEQUENCE, _ABSENT = range(4)  # OutputForm::Kind in src/formats/onnx/reader.h
_Answers = tuple[tuple[str, bytes], ...]


class GraphOptimizationLevel(enum.IntEnum):
    ORT_DISABLE_ALL = 0
    ORT_ENABLE_BASIC = 1
    ORT_ENABLE_EXTENDED = 2
    ORT_ENABLE_LAYOUT = 3
    ORT_ENABLE_ALL = 99


class ExecutionMode(enum.IntEnum):
    ORT_SEQUENTIAL = 0
    ORT_PARALLEL = 1


class SessionOptions:
    """`intra_op_num_threads` and `fast_math` count. ONNX Runtime's other settings may be set, and change nothing."""

    intra_op_num_threads = 0
    fast_math = False

    def add_session_config_entry(self, key: str, value: str) -> None:
        pass


class RunOptions:
    """ONNX Runtime's settings may be set, and change nothing."""


@dataclasses.dataclass(frozen=True)
class NodeArg:
    """An input or an output. A symbolic axis is its name, or None."""

    name: str
    type: str
    shape: list[int | str | None]


def get_available_providers() -> list[str]:
    return ["CPUExecutionProvider"]


class _Model:
    """A model's weights, and the programs that it makes."""

    def __init__(self, source: Any, options: SessionOptions) -> None:
        description = ctypes.c_char_p()
        given = (source, len(source), b"<bytes>") if isinstance(source, bytes) else (None, 0, os.fsencode(source))
        self._handle = _library.Handle("ingot_onnx_open", "ingot_onnx_free", given, (description,))
        self.description = json.loads(description.value or b"")
        self._settings = options.intra_op_num_threads, bool(options.fast_math)
        self._is_plain = True  # while it has run in one segment, and given only tensors
        self._compilers: dict[Any, _sizes.Compiler] = {}  # by the types and ranks of the inputs that are given

    def _read(self, inputs: Sequence[Any], answers: _Answers = ()) -> tuple[_library.Handle, Any]:
        texts = [given and _program.shape_text(*given).encode() for given in inputs]
        texts += [shape.encode() for shape, _ in answers]
        shapes = (ctypes.c_char_p * len(texts))(*texts)
        values = (ctypes.c_char_p * len(answers))(*(value for _, value in answers))
        forms = ctypes.c_char_p()
        graph = _library.Handle(
            "ingot_onnx_read", "ingot_free_graph", (self._handle, shapes, values, len(answers)), (forms,)
        )
        return graph, json.loads(forms.value or b"")

    def compile(self, inputs: tuple[Any, ...], answers: _Answers) -> tuple[_program.Program, Any]:
        """The program, and the forms of its outputs. Without those it computes the next value that a shape needs."""

        def read(sizes: _sizes.Sizes) -> _library.Handle:
            left = iter(sizes)
            return self._read([given and (given[0], [next(left) for _ in given[1]]) for given in inputs])[0]

        kinds = tuple(given and (given[0], len(given[1])) for given in inputs)
        sizes = tuple(size for given in inputs if given for size in given[1])
        is_monotone = self.description["is_monotone"]
        compiler = self._compilers.setdefault(kinds, _sizes.Compiler(*self._settings, is_monotone))
        if self._is_plain and (program := compiler.known(sizes, read)):
            return program, [(_TENSOR, 0)] * len(program.results)
        graph, forms = self._read(inputs, answers)
        if forms is None or any(kind != _TENSOR for kind, _ in forms):
            self._is_plain = False
        return _program.from_graph(graph, *self._settings) if answers else compiler.program(graph, sizes, read), forms


def _outputs(arrays: list[Any], forms: list[tuple[int, int]]) -> list[Any]:
    left = iter(arrays)
    outputs: list[Any] = []
    for kind, number in forms:
        if kind == _PADDED:
            outputs.append(next(left).take(np.arange(next(left)), number))
        elif kind == _SEQUENCE:
            outputs.append([next(left) for _ in range(number)])
        else:
            outputs.append(None if kind == _ABSENT else next(left))
    return outputs


class InferenceSession:
    """A model, from its path or its bytes. Its inputs may change their sizes. Threads may share it."""

    def __init__(
        self,
        path_or_bytes: str | bytes | os.PathLike[str],
        sess_options: SessionOptions | None = None,
        providers: Sequence[Any] | None = None,
        provider_options: Sequence[Any] | None = None,
        **ignored: Any,
    ) -> None:
        self._options = sess_options or SessionOptions()
        model = _Model(path_or_bytes, self._options)
        self._description = model.description
        self._program_for = functools.lru_cache(_sizes.KEPT_PROGRAMS)(model.compile)
        self._types = {
            port["name"]: _program.dtype_of(port["element"]) if port["element"] else None
            for port in self._description["inputs"]
        }
        self._required = {port.name for port in self.get_inputs() if not port.type.startswith("optional")}
        self._output_numbers = {port.name: number for number, port in enumerate(self.get_outputs())}

    def _ports(self, kind: str, has_default: bool | None = None) -> list[NodeArg]:
        ports = (port for port in self._description[kind] if has_default in (None, port["has_default"]))
        return [NodeArg(port["name"], port["type"], list(port["shape"])) for port in ports]

    def get_inputs(self) -> list[NodeArg]:
        return self._ports("inputs", has_default=False)

    def get_overridable_initializers(self) -> list[NodeArg]:
        return self._ports("inputs", has_default=True)

    def get_outputs(self) -> list[NodeArg]:
        return self._ports("outputs")

    def get_modelmeta(self) -> types.SimpleNamespace:
        return types.SimpleNamespace(**self._description["about"])

    def get_providers(self) -> list[str]:
        return get_available_providers()

    def get_session_options(self) -> SessionOptions:
        return self._options

    def run(
        self, output_names: Sequence[str] | None, input_feed: Mapping[str, Any], run_options: RunOptions | None = None
    ) -> list[Any]:
        """Gives the outputs with these names, or all of them, as new NumPy arrays."""
        for kind, names, known in ("input", input_feed, self._types), ("output", output_names, self._output_numbers):
            if unknown := [name for name in names or () if name not in known]:
                raise IngotError(f"the model has no {kind} named {unknown[0]!r}; it has {list(known)}")
        if missing := self._required - input_feed.keys():
            raise ValueError(f"the inputs {sorted(missing)} are missing")
        given = [self._array(name, input_feed.get(name)) for name in self._types]
        shapes = tuple(None if array is None else (array.dtype, array.shape) for array in given)
        inputs = [array for array in given if array is not None]
        answers: _Answers = ()
        while True:
            program, forms = self._program_for(shapes, answers)
            arrays = program._run_on_arrays(inputs)
            if forms is not None:
                break
            answers += ((_program.shape_text(arrays[0].dtype, arrays[0].shape), arrays[0].tobytes()),)
            inputs += arrays[1:]
        outputs = _outputs(arrays, forms)
        return [outputs[self._output_numbers[name]] for name in output_names] if output_names else outputs

    def _array(self, name: str, value: Any) -> Any:
        """Lists and Python's numbers take the input's type. Arrays must have it."""
        if value is None and name not in self._required:
            return None
        dtype = self._types[name]
        if dtype is None:
            raise IngotError(f"the input {name!r} is not a tensor of numbers, and only those are supported")
        array = _program.as_array(value, dtype, f"the input {name!r}")
        if array.dtype != dtype:
            raise IngotError(f"the input {name!r} is {array.dtype}, expected {dtype}")
        return array
