#!/usr/bin/env python3
"""Times Ingot beside XLA (through JAX) on the same programs, in alternating rounds, and checks that they agree.

  compare.py --ingot build/ingot [NAME|GROUP ...]   Ingot through its command line
  compare.py --via-jax [NAME|GROUP ...]             Ingot as a JAX platform: the headline method
  compare.py                                        XLA alone
  compare.py --via-jax --peer cuda ...              beside XLA on a GPU; set INGOT_BACKEND=cuda too
  compare.py --torch eager --torch compiled ...     PyTorch as well, where torch_peers.py has the program
  compare.py --export DIR                           write each program as StableHLO text, with .npy inputs and results

Ratios above 1 favour Ingot. Compile times are cold: no cache is on. The first result takes a compile and one run.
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
SPINNING = 0.05  # seconds, for the last runner's workers to go to sleep
TORCH_MODES = ["eager", "compiled"]
TOLERANCE = 2e-3  # of a result's largest magnitude, unless the program sets its own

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
        results = self.wait(self.program(*self.args))
        self.first_s = time.perf_counter() - start
        self.results = [np.array(r) for r in results]

    def time(self, seconds: float) -> float:
        return median_time(lambda: self.wait(self.program(*self.args)), seconds)


class TorchRunner:
    def __init__(self, mode: str, peer: Callable[..., Any], make: Workload) -> None:
        import jax
        import torch

        torch.compiler.reset()
        args = jax.tree.map(torch.from_numpy, make(np.random.default_rng(0))[1])
        self.call = peer(torch.compile if mode == "compiled" else lambda fn: fn, *args)
        self.results = [r.detach().numpy() for r in jax.tree.leaves(self.call())]

    def time(self, seconds: float) -> float:
        return median_time(self.call, seconds)


def torch_runners(make: Workload, modes: list[str]) -> dict[str, TorchRunner]:
    peer = getattr(load(Path(__file__).with_name("torch_peers.py")), make.__name__, None) if modes else None
    return {mode: TorchRunner(mode, peer, make) for mode in modes} if peer else {}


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
        self.first_s = self.compile_s + report["median_seconds"]
        return float(report["median_seconds"])


def write_program(folder: Path, text: str, args: Arrays) -> list[str]:
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "program.mlir").write_text(text)
    for i, arg in enumerate(args):
        np.save(folder / f"input{i:03}.npy", arg)
    return [str(folder / "program.mlir"), *(str(folder / f"input{i:03}.npy") for i in range(len(args)))]


def check(got: Arrays, wanted: Arrays, make: Workload) -> None:
    if len(got) != len(wanted):
        raise RuntimeError(f"{len(got)} results, expected {len(wanted)}")
    for i, (a, b) in enumerate(zip(got, wanted, strict=True)):
        if (a.shape, a.dtype) != (b.shape, b.dtype):
            raise RuntimeError(f"result {i} is {a.dtype}{a.shape}, expected {b.dtype}{b.shape}")
        wide = b.astype(np.complex128)
        error, largest = np.abs(a.astype(np.complex128) - wide).max(), np.abs(wide).max()
        if not error <= (make.slack if b.dtype.kind in "iub" else getattr(make, "tolerance", TOLERANCE) * largest):
            raise RuntimeError(f"result {i} is off by {error:.3g}, and its largest value is {largest:.3g}")


def in_turn(runners: dict[str, Any], seconds: float) -> Row:
    """Each one's time, and if Ingot is among them, each other's over Ingot's."""
    times: dict[str, list[float]] = {name: [] for name in runners}
    for _ in range(ROUNDS):
        for name, runner in runners.items():
            time.sleep(SPINNING)
            times[name].append(runner.time(seconds))
    row = {f"{name}_s": statistics.median(own) for name, own in times.items()}
    for name in times.keys() - {"ingot"} if "ingot" in times else []:
        row[f"{name}_ratio"] = statistics.median(np.divide(times[name], times["ingot"]).tolist())
    return row


def measure(make: Workload, options: argparse.Namespace, scratch: Path) -> Row:
    import jax

    jax.config.update("jax_enable_x64", getattr(make, "x64", False))
    fn, args = flatten(make)
    xla = JaxRunner(options.peer, fn, args)
    row = {"name": make.__name__, "group": make.group, "xla_compile_s": xla.compile_s, "xla_temp": xla.temp_bytes}
    if options.export:
        write_program(options.export / make.__name__, xla.text, args)
        for i, result in enumerate(xla.results):
            np.save(options.export / make.__name__ / f"expected{i:03}.npy", result)
    runners: dict[str, Any] = {"xla": xla}
    try:
        if options.via_jax:
            runners["ingot"] = JaxRunner("ingot", fn, args)
        elif options.ingot:
            runners["ingot"] = CliRunner(options.ingot, scratch, xla.text, args)
        runners |= torch_runners(make, options.torch)
        for runner in runners.values():
            check(runner.results, xla.results, make)
        row |= in_turn(runners, options.seconds)
    except Exception as error:
        return row | {"error": " ".join(str(error).split())[:150]}
    if ours := runners.get("ingot"):
        row |= {"ingot_compile_s": ours.compile_s, "ingot_temp": ours.temp_bytes}
        row |= {"compile_ratio": xla.compile_s / ours.compile_s, "first_ratio": xla.first_s / ours.first_s}
    return row


def show(row: Row) -> None:
    def side(who: str) -> str:
        temp = "?" if row[f"{who}_temp"] is None else f"{row[f'{who}_temp'] / 1e6:.1f}"
        run_ms, compile_ms = row[f"{who}_s"] * 1e3, row[f"{who}_compile_s"] * 1e3
        return f"{who} {run_ms:8.3f} ms, compile {compile_ms:5.0f} ms, temp {temp:>5} MB"

    line = f"FAILED: {row['error']}" if "error" in row else side("xla")
    if "xla_ratio" in row:
        line += f" | {side('ingot')} | run {row['xla_ratio']:.2f}x, compile {row['compile_ratio']:.2f}x"
    for mode in TORCH_MODES:
        line += f" | {mode} {row[f'{mode}_s'] * 1e3:.3f} ms" if f"{mode}_s" in row else ""
        line += f", {row[f'{mode}_ratio']:.2f}x" if f"{mode}_ratio" in row else ""
    print(f"{row['name']:25}{line}", flush=True)


def summarize(title: str, rows: list[Row]) -> None:
    timed = [r for r in rows if "xla_ratio" in r]
    if not timed:
        print(f"{title}: 0/{len(rows)} correct")
        return
    run, built, first = (
        statistics.geometric_mean(r[f"{key}_ratio"] for r in timed) for key in ("xla", "compile", "first")
    )
    median, worst = statistics.median(r["xla_ratio"] for r in timed), min(timed, key=lambda r: r["xla_ratio"])
    print(
        f"{title}: {len(timed)}/{len(rows)} correct, run {run:.2f}x, median {median:.2f}x, compile {built:.2f}x, "
        f"first result {first:.2f}x, worst {worst['xla_ratio']:.2f}x ({worst['name']})"
    )


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("only", nargs="*", help="workload or group names")
    parser.add_argument("--ingot", help="the ingot program")
    parser.add_argument("--via-jax", action="store_true")
    parser.add_argument("--peer", default="cpu", help="the JAX platform that XLA runs on, such as cuda")
    parser.add_argument("--torch", choices=TORCH_MODES, action="append", default=[])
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
