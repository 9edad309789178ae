"""Programs for sizes that change, from a few compilations with bounded axes."""

import ctypes
import itertools
import math
import threading
import time
from collections.abc import Callable, Iterator
from typing import Any

from ingot import _library, _program
from ingot._library import Handle, IngotError

Sizes = tuple[int, ...]

KEPT_PROGRAMS = 1024  # of one model; the one that has waited longest for a use goes first
_KEPT_FAMILIES = 32
_LEAST_BOUND = 4
_MOST_SLACK = 8  # of a bound over its size; a small size may have more
_SMALL = 32
_MOST_AXES = 3  # whose corners are read
_PATIENCE = 6  # the failures in a row after which a program is taken to have no bounded form
# Code for one size gains little, so that size must first have run for several times what compiling takes.
_RUNS_BEFORE_COMPILING = 4
_COMPILE_TIMES_BEFORE_COMPILING = 8


def _round_up(size: int) -> int:
    return max(_LEAST_BOUND, 1 << (size - 1).bit_length())


def _serves(bounds: Sizes, sizes: Sizes) -> bool:
    return all(size <= bound <= _MOST_SLACK * max(size, _SMALL) for size, bound in zip(sizes, bounds, strict=True))


def _bind(family: Handle, graph: Handle | None, sizes: Sizes = ()) -> Handle:
    return Handle("ingot_bind", "ingot_free", (family, graph, (ctypes.c_int64 * len(sizes))(*sizes), len(sizes)))


def _serves_corners(family: Handle, bounds: Sizes, probe: Sizes, read: Callable[[Sizes], Handle]) -> bool:
    """Of the range from 2 to each bound."""
    pairs = list(zip(bounds, probe, strict=True))
    axes = sorted({pair for pair in pairs if pair[0] != pair[1]})
    corners = (dict(zip(axes, ends, strict=True)) for ends in itertools.product(*((2, bound) for bound, _ in axes)))
    try:
        return len(axes) <= _MOST_AXES and all(
            _bind(family, read(tuple(at.get(pair, pair[0]) for pair in pairs))) for at in corners
        )
    except IngotError:
        return False


class _Bounded(_program.Program):
    """One size of a family. If it recurs, it gets code of its own in the background."""

    def __init__(self, handle: Handle, read: Callable[[], Handle], compile_seconds: float) -> None:
        super().__init__(_handle=handle)
        self._read: Callable[[], Handle] | None = read
        self._runs_left, self._seconds_left = _RUNS_BEFORE_COMPILING, _COMPILE_TIMES_BEFORE_COMPILING * compile_seconds

    def _run(self, read: list[int], written: list[int], on_gpu: bool = False, openmp: Any = None) -> None:
        start = time.perf_counter()
        super()._run(read, written, on_gpu, openmp)
        self._runs_left -= 1
        self._seconds_left -= time.perf_counter() - start
        if self._runs_left <= 0 and self._seconds_left <= 0 and (again := self._read):
            self._read = None
            _library.check(_library.load().ingot_specialize(self._handle, again()))


class Compiler:
    """Compiles the first sizes that it is given exactly. Once others come, the ones that changed get bounds.

    If the program is monotone (src/formats/onnx/monotone.h), the sizes are its arguments' dimensions.
    """

    def __init__(self, threads: int = 0, fast_math: bool = False, is_monotone: bool = False) -> None:
        self._settings, self._is_monotone = (threads, fast_math), is_monotone
        self._certain: set[Sizes] = set()  # the bounds of the families that serve all sizes from 2 up to them
        self._lock = threading.Lock()
        self._last: Sizes = ()
        self._largest: Sizes = ()
        self._changing: set[int] = set()
        self._families: dict[Sizes, Handle | None] = {}
        self._failures = 0
        self._compile_seconds = 0.0

    def known(self, sizes: Sizes, read: Callable[[Sizes], Handle]) -> _program.Program | None:
        """A program that needs no reading at these sizes, if there is one."""
        with self._lock:
            for bounds in sorted(self._certain, key=math.prod):
                family = self._families[bounds]
                is_within = _serves(bounds, sizes) and all(
                    size >= min(bound, 2) for size, bound in zip(sizes, bounds, strict=True)
                )
                if family and is_within and (found := _bind(family, None, sizes)):
                    return _Bounded(found, lambda: read(sizes), self._compile_seconds)
        return None

    def program(self, graph: Handle, sizes: Sizes, read: Callable[[Sizes], Handle]) -> _program.Program:
        """For the graph, which was read at these sizes. `read` gives it at others, or raises IngotError."""
        with self._lock:
            last, self._last = self._last or sizes, sizes
            self._largest = tuple(map(max, self._largest or sizes, sizes))
            self._changing |= {axis for axis, size in enumerate(sizes) if size != last[axis]}
            found = self._bound(graph, sizes) or self._widened(graph, sizes, last, read)
        if not found:
            return _program.from_graph(graph, *self._settings)
        return _Bounded(found, lambda: read(sizes), self._compile_seconds)

    def _bound(self, graph: Handle, sizes: Sizes) -> Handle | None:
        for bounds in sorted(self._families, key=math.prod):
            family = self._families[bounds]
            if family and _serves(bounds, sizes) and (found := _bind(family, graph)):
                return found
        return None

    def _widened(self, graph: Handle, sizes: Sizes, last: Sizes, read: Callable[[Sizes], Handle]) -> Handle | None:
        for bounds, probe in self._candidates(sizes, last):
            if bounds == probe or bounds in self._families or self._failures >= _PATIENCE:
                continue
            if len(self._families) == _KEPT_FAMILIES:
                oldest = next(iter(self._families))
                del self._families[oldest]
                self._certain.discard(oldest)
            start = time.perf_counter()
            try:
                readings = read(bounds), graph if probe == sizes else read(probe)
                family = self._families[bounds] = Handle(
                    "ingot_compile_bounded", "ingot_free_family", (*readings, *self._settings)
                )
                self._compile_seconds = time.perf_counter() - start
                if self._is_monotone and _serves_corners(family, bounds, probe, read):
                    self._certain.add(bounds)
            except IngotError:  # the program's own errors show at its own sizes
                self._families[bounds] = None
            found = self._bound(graph, sizes)
            self._failures = 0 if found else self._failures + 1
            if found:
                return found
        return None

    def _candidates(self, sizes: Sizes, last: Sizes) -> Iterator[tuple[Sizes, Sizes]]:
        """Bounds, and smaller sizes that show which dimensions change. A size of 1 often changes the program itself."""
        axes = [axis for axis in self._changing if sizes[axis] > 1]

        def with_bounds(bound_of: Callable[[int], int]) -> tuple[Sizes, Sizes]:
            bounds = tuple(bound_of(axis) if axis in axes else size for axis, size in enumerate(sizes))
            lower = (size - 1 if axis in axes and size == bounds[axis] > 2 else size for axis, size in enumerate(sizes))
            return bounds, tuple(lower)

        def generous(axis: int) -> int:
            roomy = _round_up(self._largest[axis])
            return roomy if _serves((roomy,), (sizes[axis],)) else _round_up(sizes[axis])

        def in_step(axis: int) -> int:
            most = max(sizes[other] for other in axes if sizes[other] - last[other] == sizes[axis] - last[axis])
            return sizes[axis] + _round_up(most + 1) - most

        yield with_bounds(generous)
        # A mask may have to stay one longer than a cache, and a table of positions may end before a power of two.
        yield with_bounds(in_step)
        yield with_bounds(lambda axis: sizes[axis])
