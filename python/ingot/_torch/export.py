"""Modules and exported programs as programs to export."""

import operator
from collections.abc import Sequence
from typing import Any

import torch
from torch.export.graph_signature import InputKind, OutputKind
from torch.utils import _pytree

from ingot._library import IngotError
from ingot._torch import decompositions, hlo, partition, rules

_CHECKS = {*rules.overloads("_assert_scalar sym_constrain_range_for_size")}


def _bytes_of(tensor: Any) -> Any:
    return tensor.detach().cpu().resolve_conj().contiguous().reshape(-1).view(torch.uint8).numpy()


def _check_operators(nodes: Sequence[Any]) -> None:
    plain = [node for node in nodes if node.target is not operator.getitem and not rules.is_scalar_arithmetic(node)]
    if lacking := sorted({str(node.target) for node in plain if not partition.can_lower(node)}):
        raise IngotError(f"an object file cannot leave operators to PyTorch, and Ingot lacks {', '.join(lacking)}")


def program(function: Any, examples: Sequence[Any]) -> tuple[bytes, list[Any]]:
    """The text, and the values of its first parameters. A buffer that changes is an argument, updated in place."""
    if not isinstance(function, torch.export.ExportedProgram):
        with torch.no_grad():
            function = torch.export.export(function, tuple(examples))
    composites = {op: rule for op, rule in torch.export.default_decompositions().items() if op not in rules.RULES}
    exported = function.run_decompositions(composites | decompositions.table())
    signature, stored = exported.graph_signature, {**exported.state_dict, **exported.constants}
    by_name = {node.name: node for node in exported.graph.nodes}
    nodes = [node for node in exported.graph.nodes if node.op == "call_function" and node.target not in _CHECKS]
    _check_operators(nodes)
    changed = {
        spec.target: number for number, spec in enumerate(signature.output_specs) if spec.kind != OutputKind.USER_OUTPUT
    }
    given = iter(_pytree.tree_leaves(examples))
    values: dict[Any, Any] = {}
    frozen, aliases = [], []
    with hlo.writing(hlo.Module()) as module:
        for spec in signature.input_specs:
            node, is_own = by_name[spec.arg.name], spec.kind != InputKind.USER_INPUT
            value = stored[spec.target] if is_own else next(given, node.meta["val"])
            if not isinstance(value, torch.Tensor):
                values[node] = partition.hint(value)
                continue
            name = spec.target if is_own else spec.arg.name
            if name in changed:
                aliases.append(f"{{{changed[name]}}}: ({module.parameter_count}, {{}}, may-alias)")
            values[node] = hlo.parameter(list(map(partition.hint, value.shape)), node.meta["val"].dtype, name)
            frozen.append(_bytes_of(value) if is_own and name not in changed else None)
        rules.lower_nodes(nodes, values, module)
        results = [
            values[node] for node in exported.graph.output_node().args[0] if isinstance(values.get(node), hlo.Array)
        ]
    header = f", input_output_alias={{ {', '.join(aliases)} }}" if aliases else ""
    return module.text(results, header).encode(), frozen
