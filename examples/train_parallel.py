"""Trains a small transformer, with each batch divided among devices and processes.

    export JAX_PLATFORMS=ingot,cpu
    INGOT_DEVICES=4 python examples/train_parallel.py       # four devices in one process
    python examples/train_parallel.py --processes 2         # starts two processes on this machine
    python examples/train_parallel.py --processes 8 --process-id $i --coordinator first-host:5000    # on each machine

Nothing here is specific to Ingot: with JAX_PLATFORMS=cpu it runs on XLA.
"""

import argparse
import os
import socket
import subprocess
import sys
import time
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import Mesh, NamedSharding
from jax.sharding import PartitionSpec as P

Array = Any
VOCABULARY, LENGTH, HEADS, LAYERS = 64, 64, 4, 2


def initial_weights(width: int) -> Any:
    random = np.random.default_rng(0)

    def matrix(rows: int, columns: int) -> Array:
        return random.normal(0, rows**-0.5, (rows, columns)).astype(np.float32)

    shapes = {"qkv": (width, 3 * width), "out": (width, width), "up": (width, 4 * width), "down": (4 * width, width)}
    layers = [{name: matrix(*shape) for name, shape in shapes.items()} for _ in range(LAYERS)]
    return {"tokens": matrix(VOCABULARY, width), "positions": matrix(LENGTH, width), "layers": layers}


def normalize(x: Array) -> Array:
    return x * jax.lax.rsqrt(jnp.mean(x * x, -1, keepdims=True) + 1e-6)


def loss_of(weights: Any, text: Array) -> Array:
    x = weights["tokens"][text[:, :-1]] + weights["positions"]
    for layer in weights["layers"]:
        q, k, v = (normalize(x) @ layer["qkv"]).reshape(len(x), LENGTH, 3, HEADS, -1).transpose(2, 0, 3, 1, 4)
        scores = jnp.where(jnp.tri(LENGTH, dtype=bool), q @ k.mT / q.shape[-1] ** 0.5, -jnp.inf)
        x += (jax.nn.softmax(scores) @ v).transpose(0, 2, 1, 3).reshape(x.shape) @ layer["out"]
        x += jax.nn.gelu(normalize(x) @ layer["up"]) @ layer["down"]
    logs = jax.nn.log_softmax(normalize(x) @ weights["tokens"].T)
    return -jnp.take_along_axis(logs, text[:, 1:, None], -1).mean()


def make_step(mesh: Any, method: str) -> Callable[..., Any]:
    """With "jit", the compiler divides the work as the batch is divided. With "shard_map", the program does."""

    def local_loss(weights: Any, text: Array) -> Array:
        return jax.lax.pmean(loss_of(weights, text), "batch")

    loss = (
        loss_of if method == "jit" else jax.shard_map(local_loss, mesh=mesh, in_specs=(P(), P("batch")), out_specs=P())
    )

    def step(weights: Any, text: Array) -> tuple[Any, Array]:
        value, gradients = jax.value_and_grad(loss)(weights, text)
        return jax.tree.map(lambda weight, gradient: weight - 0.1 * gradient, weights, gradients), value

    compiled: Callable[..., Any] = jax.jit(step, donate_argnums=0)
    return compiled


def sharded(array: Array, mesh: Any, spec: Any) -> Array:
    """Every process has the whole array here, and gives its own devices their parts."""
    return jax.make_array_from_callback(array.shape, NamedSharding(mesh, spec), lambda index: array[index])


def train(mesh: Any, options: argparse.Namespace) -> tuple[list[float], float]:
    """Gives the loss of each step, and the median time of one."""
    step = make_step(mesh, options.method)
    weights = jax.tree.map(lambda array: sharded(array, mesh, P()), initial_weights(options.width))
    random = np.random.default_rng(1)
    losses, seconds = [], []
    for _ in range(options.steps):
        start = time.perf_counter()
        first, stride = random.integers(VOCABULARY, size=(options.batch, 1)), random.integers(1, 4, (options.batch, 1))
        text = ((first + stride * np.arange(LENGTH + 1)) % VOCABULARY).astype(np.int32)  # counting, in ones to threes
        weights, loss = step(weights, sharded(text, mesh, P("batch")))
        losses.append(float(loss))
        seconds.append(time.perf_counter() - start)
    return losses, float(np.median(seconds))


def start_processes(count: int) -> int:
    """Runs this command again in each, on its own share of the cores."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        coordinator = f"127.0.0.1:{probe.getsockname()[1]}"
    cores = sorted(os.sched_getaffinity(0))
    children = []
    for number in range(count):
        os.sched_setaffinity(0, cores[number::count] or [cores[number % len(cores)]])  # which the child inherits
        command = [sys.executable, *sys.argv, f"--process-id={number}", f"--coordinator={coordinator}"]
        children.append(subprocess.Popen(command))
    return int(any([child.wait() for child in children]))


def parse_options(arguments: list[str] | None = None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description="Trains a small transformer on all devices.")
    parser.add_argument("--method", choices=["jit", "shard_map"], default="jit")
    parser.add_argument("--steps", type=int, default=20)
    parser.add_argument("--batch", type=int, default=32, help="sequences in a step, over all devices")
    parser.add_argument("--width", type=int, default=128)
    parser.add_argument("--processes", type=int, default=1)
    parser.add_argument("--process-id", type=int, help="without it, all the processes are started on this machine")
    parser.add_argument("--coordinator", help="HOST:PORT, at which process 0 listens")
    return parser.parse_args(arguments)


def connect(options: argparse.Namespace) -> Any:
    """Gives a mesh of the devices of all processes."""
    if options.processes > 1 and options.process_id is None:
        sys.exit(start_processes(options.processes))
    if options.processes > 1:
        address = options.coordinator
        jax.distributed.initialize(address, options.processes, options.process_id, coordinator_bind_address=address)
    return Mesh(np.array(jax.devices()), "batch")


def main() -> None:
    options = parse_options()
    losses, seconds = train(connect(options), options)
    if jax.process_index() == 0:
        print("losses:", *(f"{loss:.6f}" for loss in losses))
        rate = options.batch * LENGTH / seconds
        print(f"{jax.device_count()} devices: {seconds * 1e3:.2f} ms a step, {rate:.0f} tokens per second")


if __name__ == "__main__":
    main()
