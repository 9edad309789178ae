"""The back end of `torch.compile(model, backend="ingot")`, which an entry point registers."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from torch._dynamo.backends.common import aot_autograd
from torch._functorch.aot_autograd import make_boxed_func
from torch._functorch.partitioners import min_cut_rematerialization_partition

from ingot._library import IngotError
from ingot._torch import decompositions, partition

__all__ = ["backend"]


def backend(
    module: Any, example_inputs: Sequence[Any], *, options: Mapping[str, Any] | None = None, mode: str | None = None
) -> Callable[..., Any]:
    """The one option is `fast_math`. Inductor's modes are accepted, and change nothing."""
    if unknown := set(options or {}) - {"fast_math"}:
        raise IngotError(f"the option {unknown.pop()!r} is unknown; there is only 'fast_math'")

    def compile_graph(graph: Any, inputs: Sequence[Any]) -> Any:
        return make_boxed_func(partition.partitioned(graph, **(options or {})))

    compiler = aot_autograd(
        fw_compiler=compile_graph,
        decompositions=decompositions.table(),
        partition_fn=min_cut_rematerialization_partition,
    )
    compiled: Callable[..., Any] = compiler(module, example_inputs)
    return compiled
