"""Divides a graph into regions that Ingot compiles, and the nodes between them that PyTorch runs.

A view costs nothing, so it is repeated wherever it is used. One that leaves the graph is thus a real view of its base.
"""

import collections
import operator
import warnings
from collections.abc import Callable, Iterable
from typing import Any

import torch
from torch import fx

from ingot._torch import hlo, rules
from ingot._torch.decompositions import is_random
from ingot._torch.region import Region, order_in_memory

_ANY_SIZE = 3  # stands for a size that depends on data
_QUIET = {
    *rules.overloads("_local_scalar_dense _assert_scalar sym_constrain_range_for_size sym_stride sym_storage_offset")
}
_BLANKS = {*rules.overloads("empty empty_strided empty_permuted")}
_named: set[Any] = set()


def hint(value: Any, fallback: Any = _ANY_SIZE) -> Any:
    if not isinstance(value, torch.SymInt | torch.SymFloat | torch.SymBool):
        return value
    return fallback if value.node.hint is None else value.node.hint


def _stand_in(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return [_stand_in(each) for each in value]
    if not isinstance(value, torch.Tensor):
        return hint(value)
    rules.require(value.is_cpu and value.layout == torch.strided and value.dtype in hlo.TYPES and not value.is_nested)
    return hlo.Array("", tuple(map(hint, value.shape)), value.dtype)


def _agrees(found: Any, wanted: Any, is_view: bool) -> bool:
    if isinstance(wanted, list | tuple):
        return all(_agrees(*pair, is_view) for pair in zip(found, wanted, strict=True))
    if not isinstance(wanted, torch.Tensor) or found is None:
        return True
    shape = _stand_in(wanted).shape
    has_gaps = not is_view and order_in_memory(shape, list(map(hint, wanted.stride()))) is None
    return not has_gaps and all(hint(size, own) == own for size, own in zip(wanted.shape, found.shape, strict=True))


def _is_view(node: fx.Node) -> bool:
    return bool(getattr(node.target, "is_view", False))


def can_lower(node: fx.Node) -> bool:
    """Tries the rule, and compares the shapes that it gives with PyTorch's."""
    if node.target not in rules.RULES:
        return False
    try:
        with hlo.writing(hlo.Module()):
            result = rules.lower_node(node, lambda each: _stand_in(each.meta["val"]))
        return _agrees(result, node.meta.get("val"), _is_view(node))
    except (NotImplementedError, LookupError, TypeError, ValueError):
        return False


def _name_once(node: fx.Node) -> None:
    is_operator = isinstance(node.target, torch._ops.OperatorBase) and node.target not in _QUIET | _BLANKS
    if is_operator and not _is_view(node) and not is_random(node.target) and node.target not in _named:
        _named.add(node.target)
        warnings.warn(f"Ingot leaves {node.target} to PyTorch, at least for these arguments", stacklevel=1)


class _Partition:
    """Step 0 is what PyTorch runs first. Each later one is a region, and then what PyTorch runs after that."""

    def __init__(self, graph: fx.Graph) -> None:
        self.step: dict[fx.Node, int] = {}
        self.ready: dict[fx.Node, int] = {}  # the first region that can use it
        self.repeated: set[fx.Node] = set()
        self.regions: dict[int, list[fx.Node]] = collections.defaultdict(list)
        self.eager: dict[int, list[fx.Node]] = collections.defaultdict(list)
        self.lowered: set[fx.Node] = set()
        for node in graph.nodes:
            self._place(node)

    def _place(self, node: fx.Node) -> None:
        inputs = node.all_input_nodes
        step = max((self.step[each] for each in inputs), default=0)
        ready = max((self.ready[each] for each in inputs), default=1)
        is_call = node.op == "call_function"
        is_part = node.target is operator.getitem
        is_blank = node.target in _BLANKS and all(is_random(user.target) for user in node.users)
        has_rule = is_call and not is_blank and can_lower(node)
        is_free = _is_view(node) or not isinstance(node.meta.get("val"), torch.Tensor | tuple | list | None)
        if (
            (has_rule and is_free)
            or (is_call and rules.is_scalar_arithmetic(node))
            or (is_part and inputs[0] in self.repeated)
        ):
            self.repeated.add(node)
        elif has_rule or (is_part and inputs[0] in self.lowered):
            step = ready
            self.lowered.add(node)
            self.regions[step].append(node)
        else:
            _name_once(node)
            if node.op == "output":
                step = max(self.step.values(), default=0)
            elif is_call and not is_part:
                step = max(step, *self.eager, 0)  # effects keep their order
            ready = step + 1
            self.eager[step].append(node)
        self.step[node], self.ready[node] = step, ready

    def sources(self, nodes: Iterable[fx.Node]) -> tuple[set[fx.Node], set[fx.Node]]:
        """What the nodes read, through views and sizes; and those views and sizes."""
        found: set[fx.Node] = set()
        left = [each for node in nodes for each in node.all_input_nodes]
        while left:
            node = left.pop()
            if node in self.repeated and node not in found:
                left += node.all_input_nodes
            found.add(node)
        return found - self.repeated, found & self.repeated


def partitioned(module: fx.GraphModule, **settings: Any) -> Callable[..., Any]:
    partition = _Partition(module.graph)
    position = {node: number for number, node in enumerate(module.graph.nodes)}
    reads = {step: partition.sources(nodes) for step, nodes in partition.regions.items()}
    inputs = {step: sources - {*partition.regions[step]} for step, (sources, _) in reads.items()}
    stored = partition.sources(node for nodes in partition.eager.values() for node in nodes)[0].union(*inputs.values())
    graph = fx.Graph()
    copies: dict[fx.Node, Any] = {}
    for step in sorted({*partition.regions, *partition.eager}):
        if step in reads:
            given = sorted(inputs[step], key=position.__getitem__)
            nodes = sorted({*partition.regions[step], *reads[step][1]}, key=position.__getitem__)
            results = [node for node in partition.regions[step] if node in stored and node.meta.get("val") is not None]
            copies |= dict.fromkeys(
                partition.regions[step]
            )  # some have no value, such as a gradient that is not wanted
            region = Region(given, nodes, results, hint, **settings)
            call = graph.call_function(region.as_function(), tuple(copies[node] for node in given))
            copies |= {node: graph.call_function(operator.getitem, (call, i)) for i, node in enumerate(results)}
        for node in partition.eager[step]:
            for each in [*sorted(partition.sources([node])[1] - copies.keys(), key=position.__getitem__), node]:
                copies[each] = graph.node_copy(each, copies.__getitem__)
    forward: Callable[..., Any] = fx.GraphModule(module, graph).forward
    return forward
