#!/usr/bin/env python3
"""Times Ingot beside XLA (through JAX) on the same programs, in alternating rounds, and checks that they agree.

  compare.py --ingot build/ingot [NAME|GROUP ...]   Ingot through its command line
  compare.py --via-jax [NAME|GROUP ...]             Ingot as a JAX platform: the headline method
  compare.py                                        XLA alone
  compare.py --torch eager|compiled ...             PyTorch as well, where torch_peers.py has the program
  compare.py --export DIR                           write each program as StableHLO text, with .npy inputs and results

Ratios above 1 favour Ingot. Compile times are cold: no cache is on.
"""

import argparse
import importlib.util
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

ROUNDS = 3
TOLERANCE = 2e-3  # of a result's largest magnitude

Arrays = list[Any]
Row = dict[str, Any]
Workload = Any  # a function of workloads.py, with the attributes that its decorator adds


def load(path: Path) -> ModuleType:
    spec = importlib.util.spec_from_file_location(path.stem, path)
    if not spec or not spec.loader:
        sys.exit(f"{path} is not a Python file")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def median_time(call: Callable[[], object], seconds: float) -> float:
    times: list[float] = []
    end = time.perf_counter() + seconds
    while len(times) < 3 or time.perf_counter() < end:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def flatten(make: Workload) -> tuple[Callable[..., Arrays], Arrays]:
    """The workload as a function of flat arrays that returns a flat list."""
    import jax

    fn, args = make(np.random.default_rng(0))
    leaves, tree = jax.tree.flatten(args)
    return lambda *flat: jax.tree.leaves(fn(*jax.tree.unflatten(tree, flat))), [np.asarray(a) for a in leaves]


class JaxRunner:
    def __init__(self, platform: str, fn: Callable[..., Arrays], args: Arrays) -> None:
        import jax

        self.wait = jax.block_until_ready
        self.args = jax.device_put(args, jax.devices(platform)[0])
        lowered = jax.jit(fn, keep_unused=True).lower(*self.args)
        self.text = lowered.as_text()
        start = time.perf_counter()
        self.program = lowered.compile()
        self.compile_s = time.perf_counter() - start
        memory = self.program.memory_analysis()
        self.temp_bytes = memory.temp_size_in_bytes if memory else None
        self.results = [np.array(r) for r in self.program(*self.args)]

    def time(self, seconds: float) -> float:
        return median_time(lambda: self.wait(self.program(*self.args)), seconds)


def time_torch(make: Workload, options: argparse.Namespace, wanted: Arrays) -> Row:
    import jax
    import torch

    peer = getattr(load(Path(__file__).with_name("torch_peers.py")), make.__name__, None)
    if not peer:
        return {}
    torch.compiler.reset()
    args = jax.tree.map(torch.from_numpy, make(np.random.default_rng(0))[1])
    call = peer(torch.compile if options.torch == "compiled" else lambda fn: fn, *args)
    check([r.detach().numpy() for r in jax.tree.leaves(call())], wanted, make.slack)
    return {"torch_s": statistics.median(median_time(call, options.seconds) for _ in range(ROUNDS))}


class CliRunner:
    def __init__(self, ingot: str, folder: Path, text: str, args: Arrays) -> None:
        self.ingot, self.operands = ingot, write_program(folder, text, args)
        self.call("run", "--output-dir", str(folder / "out"))
        count = len(list((folder / "out").glob("*.npy")))
        self.results = [np.load(folder / "out" / f"{i}.npy") for i in range(count)]

    def call(self, verb: str, *flags: str) -> str:
        done = subprocess.run([self.ingot, verb, *self.operands, *flags], capture_output=True, text=True, timeout=300)
        if done.returncode:
            raise RuntimeError(f"exit {done.returncode}: {done.stderr.strip()}")
        return done.stdout

    def time(self, seconds: float) -> float:
        report = json.loads(self.call("bench", "--seconds", str(seconds), "--json"))
        self.compile_s, self.temp_bytes = report["compile_seconds"], report["temp_bytes"]
        return float(report["median_seconds"])


def write_program(folder: Path, text: str, args: Arrays) -> list[str]:
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "program.mlir").write_text(text)
    for i, arg in enumerate(args):
        np.save(folder / f"input{i:03}.npy", arg)
    return [str(folder / "program.mlir"), *(str(folder / f"input{i:03}.npy") for i in range(len(args)))]


def check(got: Arrays, wanted: Arrays, slack: float) -> None:
    if len(got) != len(wanted):
        raise RuntimeError(f"{len(got)} results, expected {len(wanted)}")
    for i, (a, b) in enumerate(zip(got, wanted, strict=True)):
        if (a.shape, a.dtype) != (b.shape, b.dtype):
            raise RuntimeError(f"result {i} is {a.dtype}{a.shape}, expected {b.dtype}{b.shape}")
        error = np.abs(a.astype(np.complex128) - b).max()
        if not error <= (TOLERANCE * np.abs(b).max() if b.dtype.kind in "fc" else slack):
            raise RuntimeError(f"result {i} is off by {error:.3g}")


def measure(make: Workload, options: argparse.Namespace, scratch: Path) -> Row:
    fn, args = flatten(make)
    xla = JaxRunner(options.peer, fn, args)
    row = {"name": make.__name__, "group": make.group, "xla_compile_s": xla.compile_s, "xla_temp": xla.temp_bytes}
    if options.export:
        write_program(options.export / make.__name__, xla.text, args)
        for i, result in enumerate(xla.results):
            np.save(options.export / make.__name__ / f"expected{i:03}.npy", result)
    if options.torch:
        row |= time_torch(make, options, xla.results)
    if not (options.via_jax or options.ingot):
        return row | {"xla_s": statistics.median(xla.time(options.seconds) for _ in range(ROUNDS))}
    try:
        ours = JaxRunner("ingot", fn, args) if options.via_jax else CliRunner(options.ingot, scratch, xla.text, args)
        check(ours.results, xla.results, make.slack)
        pairs = [(xla.time(options.seconds), ours.time(options.seconds)) for _ in range(ROUNDS)]
    except Exception as error:
        return row | {"error": " ".join(str(error).split())[:150]}
    return row | {
        "xla_s": statistics.median(x for x, _ in pairs),
        "ingot_s": statistics.median(i for _, i in pairs),
        "ingot_compile_s": ours.compile_s,
        "ingot_temp": ours.temp_bytes,
        "run_ratio": statistics.median(x / i for x, i in pairs),
        "compile_ratio": xla.compile_s / ours.compile_s,
    }


def show(row: Row) -> None:
    def side(who: str) -> str:
        temp = "?" if row[f"{who}_temp"] is None else f"{row[f'{who}_temp'] / 1e6:.1f}"
        run_ms, compile_ms = row[f"{who}_s"] * 1e3, row[f"{who}_compile_s"] * 1e3
        return f"{who} {run_ms:8.3f} ms, compile {compile_ms:5.0f} ms, temp {temp:>5} MB"

    line = f"FAILED: {row['error']}" if "error" in row else side("xla")
    if "run_ratio" in row:
        line += f" | {side('ingot')} | run {row['run_ratio']:.2f}x, compile {row['compile_ratio']:.2f}x"
    if "torch_s" in row:
        line += f" | torch {row['torch_s'] * 1e3:.3f} ms"
        line += f", {row['torch_s'] / row['ingot_s']:.2f}x" if "ingot_s" in row else ""
    print(f"{row['name']:25}{line}", flush=True)


def summarize(title: str, rows: list[Row]) -> None:
    timed = [r for r in rows if "run_ratio" in r]
    if not timed:
        print(f"{title}: 0/{len(rows)} correct")
        return
    run, built = (statistics.geometric_mean(r[key] for r in timed) for key in ("run_ratio", "compile_ratio"))
    worst = min(timed, key=lambda r: r["run_ratio"])
    print(
        f"{title}: {len(timed)}/{len(rows)} correct, run {run:.2f}x, compile {built:.2f}x, "
        f"worst {worst['run_ratio']:.2f}x ({worst['name']})"
    )


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("only", nargs="*", help="workload or group names")
    parser.add_argument("--ingot", help="the ingot program")
    parser.add_argument("--via-jax", action="store_true")
    parser.add_argument("--peer", default="cpu", help="the JAX platform that XLA runs on, such as cuda")
    parser.add_argument("--torch", choices=["eager", "compiled"])
    parser.add_argument("--export", type=Path)
    parser.add_argument("--workloads", type=Path, default=Path(__file__).with_name("workloads.py"))
    parser.add_argument("--seconds", type=float, default=0.3, help="per side and round")
    parser.add_argument("--json", type=Path, help="also write the rows here")
    options = parser.parse_args()

    sys.dont_write_bytecode = True
    os.environ.update(JAX_PLATFORMS=options.peer + (",ingot" if options.via_jax else ""), INGOT_CACHE="off")
    import jax

    for device in [jax.devices(options.peer)[0], *(jax.devices("ingot")[:1] if options.via_jax else [])]:
        jax.jit(jax.numpy.sin)(jax.device_put(1.0, device)).block_until_ready()  # start-up is not compile time
    print(f"jax {jax.__version__}, {os.cpu_count()} cores")

    rows = []
    for name, make in load(options.workloads).WORKLOADS.items():
        if not options.only or {name, make.group} & set(options.only):
            with tempfile.TemporaryDirectory() as scratch:
                rows.append(measure(make, options, Path(scratch)))
            show(rows[-1])
    if not rows:
        parser.error(f"no workload or group among {options.only}")
    if options.json:
        options.json.write_text(json.dumps(rows, indent=1))
    if options.via_jax or options.ingot:
        for group in dict.fromkeys(r["group"] for r in rows):
            summarize(group, [r for r in rows if r["group"] == group])
        summarize("all", rows)
    return any("error" in r for r in rows)


if __name__ == "__main__":
    sys.exit(main())
