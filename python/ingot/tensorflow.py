"""TensorFlow functions compiled by Ingot."""

import functools
import threading
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from ingot import _program
from ingot._library import IngotError
from ingot._tensorflow_program import Traced

__all__ = ["function"]

Tensor = Any


def _specs(tensors: Sequence[Tensor]) -> list[Any]:
    return [tf.TensorSpec(tensor.shape, tensor.dtype) for tensor in tensors]


def _is_inexact(tensor: Tensor) -> bool:
    return bool(tensor.dtype.is_floating or tensor.dtype.is_complex)


class _Compiled:
    """A traced function as a differentiable operation on its arguments and on the values of what it captures."""

    def __init__(self, function: Callable[..., list[Tensor]], specs: Sequence[Any]) -> None:
        self._function, self._specs = function, specs
        self._traced = Traced(function, specs)
        self.captures = self._traced.captures
        self._programs: dict[Hashable, Callable[..., list[Any]]] = {}
        self._lock = threading.RLock()
        self._backward: _Compiled | None = None
        self._connected: list[bool] = []  # by input: whether the backward function gives it a gradient
        self._updated = self._traced.assigned()

    def call(self, arguments: Sequence[Tensor]) -> list[Tensor]:
        outputs, new_values = self._apply([*arguments, *(tf.convert_to_tensor(value) for value in self.captures)])
        for position, value in zip(self._updated, new_values, strict=True):
            self.captures[position].assign(value)
        return outputs

    def _apply(self, inputs: list[Tensor]) -> tuple[list[Tensor], list[Tensor]]:
        """Changes no variable. Gives the outputs, and the new values of those that the function assigns to."""
        count = len(self._traced.outputs)
        specs = self._traced.outputs + _specs([self.captures[position] for position in self._updated])

        def operation(*inputs: Tensor) -> tuple[list[Tensor], Callable[..., list[Tensor]]]:
            if tf.executing_eagerly():
                results = [tf.convert_to_tensor(result) for result in self._run(*map(np.asarray, inputs))]
            else:
                results = tf.numpy_function(self._run, inputs, [spec.dtype for spec in specs], name="ingot")
                results = [
                    tf.ensure_shape(r, spec.shape) for r, spec in zip(tf.nest.flatten(results), specs, strict=True)
                ]
            return results, lambda *gradients: self._gradients(inputs, gradients[:count])

        results = tf.nest.flatten(tf.custom_gradient(operation)(*inputs)) if specs else []
        return results[:count], results[count:]

    def _run(self, *inputs: Any) -> list[Any]:
        shapes = tuple(np.shape(array) for array in inputs[: len(self._specs)])
        with self._lock:
            if shapes not in self._programs:
                self._programs[shapes] = self._compile(shapes)
        return self._programs[shapes](inputs)

    def _compile(self, shapes: Sequence[Any]) -> Callable[..., list[Any]]:
        count = len(self._specs)
        lowered = self._traced.lower(
            [tf.TensorSpec(s, spec.dtype) for s, spec in zip(shapes, self._specs, strict=True)]
        )
        program = _program.from_source(lowered.text.encode(), "<tensorflow>")
        known = self._positions_of(lowered.captures)
        outputs = len(self._traced.outputs)
        if (len(program.parameters), len(program.results)) != (count + len(known), outputs + len(lowered.updated)):
            raise IngotError("TensorFlow gave a program whose parameters or results are not the function's")
        assigned = {known[capture]: outputs + i for i, capture in enumerate(lowered.updated)}
        if not assigned.keys() <= set(self._updated):
            raise IngotError("the function assigns to other variables with these shapes than when it was first traced")

        def run(inputs: Sequence[Any]) -> list[Any]:
            results = program(*inputs[:count], *(inputs[count + position] for position in known))
            results = results if isinstance(results, tuple) else (results,)
            new_values = [results[assigned[p]] if p in assigned else inputs[count + p] for p in self._updated]
            return [*results[:outputs], *new_values]

        return run

    def _positions_of(self, captures: Sequence[Any]) -> list[int]:
        positions = {id(capture): position for position, capture in enumerate(self.captures)}
        if any(id(capture) not in positions for capture in captures):
            raise IngotError("the function uses other variables or tensors than when it was first traced")
        return [positions[id(capture)] for capture in captures]

    def _vector_jacobian_product(self, *tensors: Tensor) -> list[Tensor]:
        arguments, cotangents = list(tensors[: len(self._specs)]), tensors[len(self._specs) :]
        sources = arguments + self.captures
        with tf.GradientTape(watch_accessed_variables=False) as tape:
            tape.watch([source for source in sources if _is_inexact(source)])
            outputs = [output for output in self._function(*arguments) if _is_inexact(output)]
        found = iter(tape.gradient(outputs, [s for s in sources if _is_inexact(s)], output_gradients=list(cotangents)))
        gradients = [next(found) if _is_inexact(source) else None for source in sources]
        self._connected = [gradient is not None for gradient in gradients]
        return [tf.convert_to_tensor(gradient) for gradient in gradients if gradient is not None]

    def _gradients(self, inputs: Sequence[Tensor], gradients: Sequence[Tensor]) -> list[Tensor]:
        """A second program computes the function again, from the values that the variables had at the call."""
        if self._traced.draws_random_numbers():
            raise IngotError(
                "a function with stateful random operations cannot be differentiated from outside, since it is "
                "computed again for that: use stateless ones, as Keras does, or take the gradient inside the function"
            )
        pairs = [pair for pair in zip(gradients, self._traced.outputs, strict=True) if _is_inexact(pair[1])]
        cotangents = [tf.convert_to_tensor(gradient) for gradient, _ in pairs]
        with self._lock:
            if self._backward is None:
                self._backward = _Compiled(self._vector_jacobian_product, [*self._specs, *(spec for _, spec in pairs)])
        count = len(self._specs)
        values = [inputs[count + position] for position in self._positions_of(self._backward.captures)]
        found = iter(self._backward._apply([*inputs[:count], *cotangents, *values])[0])
        return [next(found) if connected else None for connected in self._connected]


class _Identity:
    """A key for an argument that is neither a tensor nor a plain value. It keeps the object, and so its id, alive."""

    def __init__(self, value: Any) -> None:
        self.value = value

    def __hash__(self) -> int:
        return id(self.value)

    def __eq__(self, other: Any) -> bool:
        return isinstance(other, _Identity) and other.value is self.value


def _key_of(leaf: Any) -> Hashable:
    if isinstance(leaf, tf.Tensor):
        return leaf.dtype, None if leaf.shape.rank is None else tuple(leaf.shape)
    return (
        (type(leaf).__name__, repr(leaf))
        if isinstance(leaf, int | float | complex | str | bytes | None)
        else _Identity(leaf)
    )


class _Specialization:
    """The function for one structure of arguments, with all but the tensors among them fixed."""

    def __init__(self, function: Callable[..., Any], structure: Any, leaves: list[Any]) -> None:
        self._function, self._structure = function, structure
        self._fixed = {i: leaf for i, leaf in enumerate(leaves) if not isinstance(leaf, tf.Tensor)}
        self._leaf_count = len(leaves)
        self._compiled = _Compiled(self._flat, _specs([leaf for leaf in leaves if isinstance(leaf, tf.Tensor)]))

    def _flat(self, *tensors: Tensor) -> list[Tensor]:
        given = iter(tensors)
        leaves = [self._fixed[i] if i in self._fixed else next(given) for i in range(self._leaf_count)]
        arguments, keywords = tf.nest.pack_sequence_as(self._structure, leaves)
        returned = self._function(*arguments, **keywords)
        self._returned = tf.nest.map_structure(lambda leaf: leaf is not None, returned)
        return [tf.convert_to_tensor(leaf) for leaf in tf.nest.flatten(returned) if leaf is not None]

    def __call__(self, tensors: Sequence[Tensor]) -> Any:
        outputs = iter(self._compiled.call(tensors))
        return tf.nest.map_structure(lambda is_tensor: next(outputs) if is_tensor else None, self._returned)


def function(python_function: Callable[..., Any]) -> Callable[..., Any]:
    """Like tf.function(jit_compile=True), but Ingot compiles it: once for each set of input shapes.

    Arguments and results may be nested. Tensors and NumPy arrays are inputs; any other argument is fixed, and a new
    value of it compiles again. Variables are read at each call and may be assigned to. The result can be
    differentiated, and called inside a tf.function.
    """
    known: dict[Hashable, _Specialization] = {}
    lock = threading.RLock()

    def call(*arguments: Any, **keywords: Any) -> Any:
        leaves = tf.nest.flatten((arguments, keywords))
        leaves = [tf.convert_to_tensor(x) if isinstance(x, np.ndarray | np.generic) else x for x in leaves]
        structure = tf.nest.map_structure(lambda _: 0, (arguments, keywords))
        key = repr(structure), *map(_key_of, leaves)
        with lock:
            if key not in known:
                known[key] = _Specialization(python_function, structure, leaves)
        return known[key]([leaf for leaf in leaves if isinstance(leaf, tf.Tensor)])

    # A Keras model is callable too, and its attributes are not the wrapper's.
    functools.update_wrapper(call, python_function, updated=())
    wrapped: Callable[..., Any] = tf.autograph.experimental.do_not_convert(call)
    return wrapped
