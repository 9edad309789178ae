#!/usr/bin/env python3
"""Checks a sample of the conformance programs on the GPU, and then times the benchmarks beside XLA.

Each part runs in a process of its own with a share of the time, so one that crashes or hangs costs only its own result.
"""

import argparse
import importlib.util
import json
import os
import re
import statistics
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
PROGRAMS_AT_ONCE = 20


def run(words: list[Any], seconds: float) -> tuple[bool, str]:
    """Whether it succeeded in time, and what it printed."""
    if seconds < 1:
        return False, "no time was left"
    try:
        done = subprocess.run(
            words, cwd=HERE, capture_output=True, text=True, errors="replace", timeout=seconds, check=False
        )
    except subprocess.TimeoutExpired:
        return False, f"stopped after {seconds:.0f} s"
    return done.returncode == 0, done.stdout + (
        f"exit status {done.returncode}: {done.stderr[-300:]}" if done.returncode else ""
    )


def share(deadline: float, parts: int) -> float:
    """Most parts take less than an equal share, so a slow one may take three."""
    left = deadline - time.monotonic()
    return min(left, 3 * left / parts)


def conformance(deadline: float) -> bool:
    programs = sorted(HERE.glob("programs/*.mlir"))
    groups = [programs[first : first + PROGRAMS_AT_ONCE] for first in range(0, len(programs), PROGRAMS_AT_ONCE)]
    passed = 0
    for number, group in enumerate(groups):
        is_right, text = run([HERE / "ingot", "check", *group], share(deadline, len(groups) - number))
        passed += sum(map(int, re.findall(r"(\d+) passed", text)))
        if not is_right:
            print(f"{group[0].name} to {group[-1].name}:\n{text.strip()}", flush=True)
    print(f"conformance: {passed} of {len(programs)} passed", flush=True)
    return passed == len(programs)


def benchmarks(only: list[str], deadline: float) -> bool:
    has_cuda, _ = run([sys.executable, "-c", "import jax; jax.devices('cuda')"], min(30, share(deadline, 20)))
    if not has_cuda:
        print("JAX has no CUDA back end here, so the benchmarks compare with XLA on the CPU.")
    workloads = next(
        path for name in ("gpu_workloads", "workloads") if (path := HERE / "bench" / f"{name}.py").exists()
    )
    names = only or re.findall(r"^@workload.*\ndef (\w+)", workloads.read_text(), re.MULTILINE)
    compare = [
        sys.executable,
        "bench/compare.py",
        "--via-jax",
        "--peer",
        "cuda" if has_cuda else "cpu",
        "--seconds",
        "0.1",
    ]
    rows: list[dict[str, Any]] = []
    last = HERE / "last.json"
    for number, name in enumerate(names):
        last.unlink(missing_ok=True)
        _, text = run([*compare, "--workloads", workloads, "--json", last, name], share(deadline, len(names) - number))
        rows += json.loads(last.read_text()) if last.exists() else [{"name": name, "error": text.strip()[-300:]}]
        print(f"{name:28}", rows[-1].get("error") or f"{rows[-1]['run_ratio']:.2f}x XLA", flush=True)
        (HERE / "results.json").write_text(json.dumps(rows, indent=1))
    ratios = [row["run_ratio"] for row in rows if "run_ratio" in row]
    print(f"benchmarks: {len(ratios)} of {len(rows)} right; see results.json")
    if ratios:
        mean, median = statistics.geometric_mean(ratios), statistics.median(ratios)
        print(f"mean {mean:.2f}x, median {median:.2f}x, worst {min(ratios):.2f}x")
    return len(ratios) == len(rows)


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("backend", nargs="?", default="cuda", choices=["cuda", "opencl"])
    parser.add_argument("only", nargs="*", help="benchmarks' names")
    parser.add_argument("--minutes", type=float, default=7.5, help="for everything")
    options = parser.parse_args()
    start, seconds = time.monotonic(), 60 * options.minutes
    for name, folder in (("LD_LIBRARY_PATH", "lib"), ("PYTHONPATH", "python")):
        os.environ[name] = os.pathsep.join(filter(None, (str(HERE / folder), os.environ.get(name))))
    # XLA would otherwise take three quarters of the device's memory as it starts.
    os.environ.update(INGOT_BACKEND=options.backend, XLA_PYTHON_CLIENT_PREALLOCATE="false")
    print(run([HERE / "ingot", "devices"], 20)[1], flush=True)
    conforms = conformance(start + seconds / 4)
    if importlib.util.find_spec("jax") is None:
        print(f"The benchmarks are skipped: they are written in JAX, which {sys.executable} does not have.")
        return conforms
    return benchmarks(options.only, start + seconds) and conforms


if __name__ == "__main__":
    sys.exit(not main())
