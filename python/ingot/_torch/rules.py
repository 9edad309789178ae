"""The table of rules, and their application to a graph. A rule takes its operator's arguments, with arrays for tensors.

One that raises, for arguments that it does not handle, leaves that node to PyTorch.
"""

import contextvars
import operator
import re
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import torch
from torch.fx import Node
from torch.fx.node import map_arg

from ingot._torch import hlo
from ingot._torch.hlo import Array

Rule = TypeVar("Rule", bound=Callable[..., Any])
RULES: dict[Any, Callable[..., Any]] = {}
_node: contextvars.ContextVar[Any] = contextvars.ContextVar("node")


def overloads(names: str) -> list[Any]:
    """The overloads of "add", or the one of "add.Tensor". A name that this PyTorch lacks has none."""
    found = []
    for name in names.split():
        space, _, rest = name.rpartition("::")
        base, _, overload = rest.partition(".")
        packet: Any = getattr(getattr(torch.ops, space or "aten"), base, None)
        known = packet.overloads() if packet is not None else []
        found += [getattr(packet, each) for each in known if overload in ("", each)]
    return found


def lowers(names: str) -> Callable[[Rule], Rule]:
    def register(rule: Rule) -> Rule:
        RULES.update({op: rule for op in overloads(names) if not op._schema.is_mutable})
        return rule

    return register


def result_type(number: int = 0) -> Any:
    """Of the node whose rule is running."""
    value = _node.get().meta["val"]
    return (value[number] if isinstance(value, list | tuple) else value).dtype


def uses_only(*numbers: int) -> bool:
    """Whether the node's other results are unused."""
    return all(user.args[1] in numbers for user in _node.get().users)


def require(holds: bool) -> None:
    if not holds:
        raise NotImplementedError


def is_scalar_arithmetic(node: Node) -> bool:
    """On sizes, which are Python's numbers by the time that a program is written."""
    home = getattr(node.target, "__module__", "")
    is_number = isinstance(node.meta.get("val"), torch.SymInt | torch.SymFloat | torch.SymBool | int | float)
    return is_number and not isinstance(node.target, torch._ops.OpOverload) and home in ("_operator", "math", "torch")


def lower_node(node: Node, value_of: Callable[[Node], Any]) -> Any:
    """A result is converted to the type that PyTorch gives it."""
    arguments, keywords = map_arg((node.args, node.kwargs), value_of)
    if node.target is operator.getitem or is_scalar_arithmetic(node):
        return node.target(*arguments, **keywords)
    token = _node.set(node)
    try:
        result, wanted = RULES[node.target](*arguments, **keywords), node.meta.get("val")
    finally:
        _node.reset(token)
    if isinstance(result, list | tuple):
        return [None if x is None or meta is None else x.to(meta.dtype) for x, meta in zip(result, wanted, strict=True)]
    return result.to(wanted.dtype) if isinstance(result, Array) else result


def _metadata(node: Node) -> str:
    places = re.findall(r'File "([^"]*)", line (\d+)', node.meta.get("stack_trace") or "")
    return f", metadata={{source_file={hlo.quoted(places[-1][0])} source_line={places[-1][1]}}}" if places else ""


def lower_nodes(nodes: Sequence[Node], values: dict[Node, Any], module: hlo.Module) -> None:
    """Adds to `values`, which has those of the inputs."""
    for node in nodes:
        module.metadata = _metadata(node)
        values[node] = lower_node(node, values.__getitem__)
    module.metadata = ""
