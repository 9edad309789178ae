"""Times an all-reduce of the example transformer's gradients, and of single arrays, over all devices.

It takes the options of examples/train_parallel.py that say where it runs.
"""

import sys
import time
from pathlib import Path
from typing import Any

import jax
import numpy as np
from jax.sharding import PartitionSpec as P

sys.path.append(str(Path(__file__).parents[1] / "examples"))
import train_parallel  # noqa: E402

REPEATS = 20


def seconds_for(arrays: Any, mesh: Any) -> float:
    """Of one all-reduce, from a compiled loop of them, so that no time in Python counts."""

    def repeat(arrays: Any) -> Any:
        return jax.lax.fori_loop(0, REPEATS, lambda _, state: jax.lax.pmean(state, "batch"), arrays)

    run = jax.jit(jax.shard_map(repeat, mesh=mesh, in_specs=P(), out_specs=P(), check_vma=False))
    arrays = jax.tree.map(lambda array: train_parallel.sharded(array, mesh, P()), arrays)
    times = []
    for _ in range(7):
        start = time.perf_counter()
        jax.block_until_ready(run(arrays))
        times.append(time.perf_counter() - start)
    return float(np.median(times)) / REPEATS


def main() -> None:
    options = train_parallel.parse_options()
    mesh = train_parallel.connect(options)
    cases: dict[str, Any] = {"one number": np.ones(1, np.float32), "one array": np.ones(4 << 20, np.float32)}
    for name, arrays in (cases | {"the gradients": train_parallel.initial_weights(options.width)}).items():
        seconds, size = seconds_for(arrays, mesh), sum(array.nbytes for array in jax.tree.leaves(arrays))
        if jax.process_index() == 0:
            print(f"{name}, {size} bytes: {seconds * 1e3:.3f} ms")


if __name__ == "__main__":
    main()
