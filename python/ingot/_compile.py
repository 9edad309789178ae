"""`ingot.compile`, for programs with static shapes and for JAX's shape-polymorphic exports."""

import functools
import itertools
import os
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ingot import _program, _sizes
from ingot._library import Handle, IngotError


class _Polymorphic(_program.Program):
    """Its `parameters` have None for the sizes that the arguments decide, and `results` is empty."""

    def __init__(self, source: _program.Source) -> None:
        self.parameters = [
            (dtype, tuple(None if size < 0 else size for size in shape)) for dtype, shape in source.open_parameters
        ]
        self.results = []
        self._program_for = functools.lru_cache(_sizes.KEPT_PROGRAMS)(_Specializer(source).program)

    def __call__(self, *arguments: Any) -> Any:
        if len(arguments) != len(self.parameters):
            raise IngotError(f"expected {len(self.parameters)} arguments, found {len(arguments)}")
        arrays = [_program.as_array(x, self.parameters[i][0], f"argument {i}") for i, x in enumerate(arguments)]
        return self._program_for(tuple((x.dtype, x.shape) for x in arrays))(*arrays)


class _Specializer:
    def __init__(self, source: _program.Source) -> None:
        self._source, self._reading, self._compiler = source, threading.Lock(), _sizes.Compiler()

    def program(self, arrays: Sequence[tuple[Any, tuple[int, ...]]]) -> _program.Program:
        def read(sizes: _sizes.Sizes) -> Handle:
            left = iter(sizes)
            with self._reading:
                return self._source.read(
                    [_program.shape_text(dtype, [next(left) for _ in shape]) for dtype, shape in arrays]
                )

        sizes = tuple(itertools.chain.from_iterable(shape for _, shape in arrays))
        return self._compiler.program(read(sizes), sizes, read)


def compile(program: Any, entry: str = "") -> _program.Program:
    """Compiles StableHLO (text or bytecode) or HLO, given itself, by its path, or as JAX's `Exported`.

    Text has a "{"; a path has none.
    """
    if hasattr(program, "mlir_module_serialized"):
        if len(program.module_kept_var_idx) != len(program.in_avals):
            raise IngotError(
                "JAX has dropped arguments that the function does not use; export it with keep_unused=True"
            )
        program = bytes(program.mlir_module_serialized)
    if isinstance(program, bytes):
        source = _program.Source(program, "<bytes>", entry)
    elif isinstance(program, str) and "{" in program:
        source = _program.Source(program.encode(), "<text>", entry)
    else:
        source = _program.Source(Path(program).read_bytes(), os.fspath(program), entry)
    return _Polymorphic(source) if source.open_parameters else _program.from_graph(source.read())
