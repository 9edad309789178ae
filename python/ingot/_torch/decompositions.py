"""Which of PyTorch's own decompositions run before Ingot's rules."""

import functools
from typing import Any

import torch
from torch._decomp import core_aten_decompositions, get_decompositions

from ingot._torch.rules import RULES, overloads

_BEYOND_THE_CORE = """
    _batch_norm_no_update _batch_norm_with_update _batch_norm_with_update_functional _native_batch_norm_legit
    _native_batch_norm_legit_functional _native_batch_norm_legit_no_training native_batch_norm
    native_batch_norm_backward batch_norm_backward native_group_norm native_group_norm_backward adaptive_max_pool2d
    adaptive_max_pool3d dist grid_sampler_2d upsample_bicubic2d upsample_bilinear2d upsample_trilinear3d
    upsample_linear1d upsample_nearest1d upsample_nearest2d upsample_nearest3d upsample_nearest2d_backward
    _upsample_nearest_exact1d _upsample_nearest_exact2d _upsample_nearest_exact3d clamp_min clamp_max
    reflection_pad1d_backward reflection_pad2d_backward reflection_pad3d_backward special_spherical_bessel_j0
"""


def _dropout(x: Any, p: float, train: bool | None) -> Any:
    """PyTorch draws the mask, so that a seed gives what it gives in eager code. That need not wait for `x`."""
    if train is False or p >= 1:
        return NotImplemented
    order = x.dim_order()  # in which eager code draws
    drawn = torch.ops.aten.bernoulli.p(x.new_empty([x.shape[d] for d in order], dtype=torch.bool), 1 - p)
    mask = drawn.permute([order.index(d) for d in range(x.ndim)])
    return x * mask * (1 / (1 - p)), mask


@functools.cache
def table() -> dict[Any, Any]:
    known = {**core_aten_decompositions(), **get_decompositions(overloads(_BEYOND_THE_CORE))}
    kept = {op: rule for op, rule in known.items() if op not in RULES and not is_random(op)}
    return kept | {torch.ops.aten.native_dropout.default: _dropout}


def is_random(op: Any) -> bool:
    return torch.Tag.nondeterministic_seeded in getattr(op, "tags", ()) and op not in RULES
