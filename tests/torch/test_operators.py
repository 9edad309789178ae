"""PyTorch's own samples, in several types and with gradients. Whatever Ingot takes on must come out as in eager code.

INGOT_TORCH_EVERY=N takes every Nth operator, starting at INGOT_TORCH_FIRST.
"""

import itertools
import os
import unittest
import warnings

import torch
from ingot.torch import backend
from torch.testing._internal.common_methods_invocations import op_db
from torch.utils import _pytree

EVERY, FIRST = int(os.environ.get("INGOT_TORCH_EVERY", 10)), int(os.environ.get("INGOT_TORCH_FIRST", 0))
TOLERANCES = {torch.bfloat16: 5e-2, torch.float32: 1e-3, torch.float64: 1e-6, torch.complex64: 1e-3, torch.int64: 1e-4}
# The order of ties is unspecified, and eager addbmm rounds after each matrix.
UNCOMPARABLE = {
    ("sort", torch.bfloat16),
    ("argsort", torch.bfloat16),
    ("topk", torch.int64),
    ("addbmm", torch.bfloat16),
}


def evaluate(op, sample, compiler):
    """The results, and the gradients of a weighted sum of them."""
    torch.compiler.reset()
    function = (
        op.op if compiler is None else torch.compile(lambda *a, **k: op.op(*a, **k), backend=compiler, fullgraph=True)
    )
    given = sample.input, sample.args, sample.kwargs
    first, rest, keywords = _pytree.tree_map_only(
        torch.Tensor, lambda x: x.detach().requires_grad_(x.requires_grad), given
    )
    results = function(first, *rest, **keywords)
    leaves = [x for x in _pytree.tree_leaves((first, rest, keywords)) if getattr(x, "requires_grad", False)]
    outputs = [y for y in _pytree.tree_leaves(results) if getattr(y, "requires_grad", False)]
    weights = [torch.linspace(1, 2, y.numel()).reshape(y.shape).to(y.dtype) for y in outputs]
    return results, torch.autograd.grad(outputs, leaves, weights, materialize_grads=True) if outputs else ()


class OperatorsTest(unittest.TestCase):
    def compare(self, op, sample, tolerance):
        def check(found, wanted):
            torch.testing.assert_close(found, wanted, rtol=tolerance, atol=tolerance, equal_nan=True)

        try:
            state = torch.get_rng_state()
            wanted = evaluate(op, sample, None)
            check(evaluate(op, sample, "aot_eager_decomp_partition"), wanted)
        except Exception:
            return 0  # PyTorch cannot trace it, or its own decompositions differ
        if not torch.equal(state, torch.get_rng_state()):
            return 0
        with self.subTest(f"{op.full_name} {sample.summary()}"):
            check(evaluate(op, sample, backend), wanted)
        return 1

    def test_samples_agree_with_eager_code(self):
        warnings.simplefilter("ignore")
        warnings.filterwarnings("error", "Ingot leaves a part")
        compared = 0
        for op, (dtype, tolerance) in itertools.product(op_db[FIRST::EVERY], TOLERANCES.items()):
            is_random = "wrapper_set_seed" in getattr(getattr(op.op, "__code__", None), "co_names", ())
            if (
                is_random
                or "empty" in op.name
                or (op.name, dtype) in UNCOMPARABLE
                or not op.supports_dtype(dtype, "cpu")
            ):
                continue
            has_gradient = dtype == torch.float64 and op.supports_autograd
            samples = list(itertools.islice(op.sample_inputs("cpu", dtype, requires_grad=has_gradient), 40))
            # Each type takes other samples.
            chosen = samples[list(TOLERANCES).index(dtype) :: max(len(samples) // 2, 1)][:2] or samples[-1:]
            compared += sum(self.compare(op, sample, tolerance) for sample in chosen)
        self.assertGreater(compared, len(op_db) // EVERY)
