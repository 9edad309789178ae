"""From a TensorFlow function to a StableHLO program."""

import re
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import tensorflow as tf

from ingot._library import IngotError

_STATEFUL_RANDOM = ("Random", "Multinomial", "TruncatedNormal", "ParameterizedTruncatedNormal")


@dataclass(frozen=True)
class Lowered:
    """The program takes the arguments and then the captures. It gives the outputs and then the new values."""

    text: str
    captures: list[Any]  # the variables and tensors that the function uses without being given them
    updated: list[int]  # the captures that it assigns to


class Traced:
    """A function from tensors to a list of tensors, traced for arguments that may have unknown dimensions."""

    def __init__(self, function: Callable[..., list[Any]], specs: Sequence[Any]) -> None:
        self._source, self._specs = function, list(specs)
        self._function = tf.function(function, jit_compile=True)
        concrete = self._function.get_concrete_function(*specs)
        self._graph = concrete.graph
        self.captures = _captures_of(concrete)
        self.outputs = [tf.TensorSpec(output.shape, output.dtype) for output in concrete.structured_outputs]

    def assigned(self) -> list[int]:
        """The captures that it may assign to."""
        handles = self._graph.internal_captures
        return [i for i, handle in enumerate(handles) if handle.dtype == tf.resource and _may_write(handle)]

    def draws_random_numbers(self) -> bool:
        """Whether it has operations whose random state is hidden."""
        definition = self._graph.as_graph_def()
        nodes = [*definition.node, *(node for function in definition.library.function for node in function.node_def)]
        return any(node.op.startswith(_STATEFUL_RANDOM) for node in nodes)

    def lower(self, specs: Sequence[Any]) -> Lowered:
        """For arguments with static shapes."""
        if list(specs) != self._specs:  # tf.function would answer with the trace for unknown dimensions
            return Traced(self._source, specs).lower(specs)
        captures = _captures_of(self._function.get_concrete_function(*specs))
        # The HLO stages leave long constants out. Without a device, TensorFlow runs a random operation to find one.
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "device_name is being deprecated")
            text = self._function.experimental_get_compiler_ir(*specs)(stage="stablehlo", device_name="/device:CPU:0")
        header = text[text.index("module @") :].partition("\n")[0]
        aliases = re.findall(r"parameter_number = (\d+) : i64\}, output_index = array<i64(?:: (\d+))?>", header)
        by_output = sorted((int(output or 0), int(parameter)) for parameter, output in aliases)
        return Lowered(text, captures, [parameter - len(specs) for _, parameter in by_output])


def _may_write(handle: Any) -> bool:
    """Calls and control flow list the inputs that they only read."""
    for user in handle.consumers():
        if user.type in ("ReadVariableOp", "ResourceGather", "ResourceGatherNd", "VariableShape"):
            continue
        listed = user.node_def.attr.get("_read_only_resource_inputs")
        read_only = listed.list.i if listed is not None else []
        if any(given is handle and i not in read_only for i, given in enumerate(user.inputs)):
            return True
    return False


def _captures_of(concrete: Any) -> list[Any]:
    variables = {id(variable.handle): variable for variable in concrete.variables}
    captures = [variables.get(id(tensor), tensor) for tensor in concrete.captured_inputs]
    for capture in captures:
        if tf.is_symbolic_tensor(capture):
            raise IngotError(f"the function uses {capture.name} of the graph around it: pass that as an argument")
        if capture.dtype in (tf.resource, tf.variant, tf.string):
            raise IngotError(f"the function uses a {capture.dtype.name} that is not a numeric variable")
    return captures
