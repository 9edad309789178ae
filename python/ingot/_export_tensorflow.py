"""TensorFlow functions and SavedModels as programs to export."""

import os
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from ingot._library import IngotError
from ingot._tensorflow_program import Traced


def _served(model: Any) -> tuple[Callable[..., Any], list[Any]]:
    """A SavedModel's signature, with its inputs in the order of their names."""
    names = list(model.signatures)
    if "serving_default" not in names and len(names) != 1:
        raise IngotError(f"the SavedModel has the signatures {names}: load it, and export the function that you want")
    name = "serving_default" if "serving_default" in names else names[0]
    inputs = dict(sorted(model.signatures[name].structured_input_signature[1].items()))
    # Going through the model keeps it, and so its variables, alive.
    return lambda *tensors: model.signatures[name](**dict(zip(inputs, tensors, strict=True))), list(inputs.values())


def _spec(example: Any) -> Any:
    tensor = example if isinstance(example, tf.TensorSpec) else tf.convert_to_tensor(example)
    if not tensor.shape.is_fully_defined():
        raise IngotError(f"an input has the shape {tensor.shape}: give example arguments, which have no unknown size")
    return tf.TensorSpec(tensor.shape, tensor.dtype)


def program(function: Any, examples: Sequence[Any]) -> tuple[bytes, list[Any]]:
    """The program, and the values of its parameters. Its arguments, and variables that it assigns to, have None."""
    if isinstance(function, str | os.PathLike):
        function = tf.saved_model.load(os.fspath(function))
    if hasattr(function, "signatures"):
        function, signature = _served(function)
    else:
        signature = getattr(function, "input_signature", None) or []
    structure = list(examples or signature)
    specs = [_spec(leaf) for leaf in tf.nest.flatten(structure)]

    def flat(*tensors: Any) -> list[Any]:
        returned = tf.nest.flatten(function(*tf.nest.pack_sequence_as(structure, tensors)))
        return [tf.convert_to_tensor(leaf) for leaf in returned if leaf is not None]

    lowered = Traced(flat, specs).lower(specs)
    values = [
        None if position in lowered.updated else np.ascontiguousarray(capture.numpy())
        for position, capture in enumerate(lowered.captures)
    ]
    return lowered.text.encode(), [None] * len(specs) + values
