"""Compiles the programs that `compare.py --export` wrote ahead of time, and compares results and speed with the JIT."""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np


def run(*words: object) -> str:
    return subprocess.run([str(word) for word in words], check=True, stdout=subprocess.PIPE, text=True).stdout


def measure(folder: Path, work: Path, options: argparse.Namespace) -> tuple[bool, float]:
    """Whether the object gives the JIT's bits, and its time over the JIT's."""
    program = [folder / "program.mlir", "--cpu", options.cpu]
    inputs = sorted(folder.glob("input*.npy"))
    start = time.perf_counter()
    run(options.ingot, "compile", *program, "-o", work / "model", "--pool-header")
    compile_seconds = time.perf_counter() - start
    run("cc", "-O2", "-I", work, Path(__file__).with_suffix(".c"), work / "model.o", "-lm", "-o", work / "main")

    run(options.ingot, "run", *program, *inputs, "--output-dir", work / "jit")
    expected = [np.load(path).tobytes() for path in sorted((work / "jit").iterdir(), key=lambda path: int(path.stem))]
    arrays = [np.load(path).tobytes() for path in inputs] + [bytes(len(result)) for result in expected]
    files = [work / f"{number}.bin" for number in range(len(arrays))]
    for file, array in zip(files, arrays, strict=True):
        file.write_bytes(array)
    linked, jit = [], []
    for _ in range(options.rounds):
        linked.append(float(run(work / "main", options.seconds, *files)))
        report = run(options.ingot, "bench", *program, *inputs, "--seconds", options.seconds, "--json")
        jit.append(json.loads(report)["median_seconds"])
    same = [file.read_bytes() for file in files[len(inputs) :]] == expected
    print(
        f"{folder.name:20} {(work / 'model.o').stat().st_size:8} bytes {compile_seconds:6.2f} s to compile "
        f"{min(linked) * 1e6:10.1f} us {min(linked) / min(jit):5.2f} of JIT's  {'same bits' if same else 'DIFFERS'}",
        flush=True,
    )
    return same, min(linked) / min(jit)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path, help="each has program.mlir and its inputs")
    parser.add_argument("--ingot", default="build/ingot")
    parser.add_argument("--cpu", default="native")
    parser.add_argument("--seconds", default=0.3, type=float, help="for each timing")
    parser.add_argument("--rounds", default=3, type=int, help="of timings, of which the best counts")
    options = parser.parse_args()
    outcomes = []
    for folder in options.folders:
        with tempfile.TemporaryDirectory() as work:
            outcomes.append(measure(folder, Path(work), options))
    print(f"geometric mean: {statistics.geometric_mean(ratio for _, ratio in outcomes):.3f} of the JIT's time")
    return 0 if all(same for same, _ in outcomes) else 1


if __name__ == "__main__":
    sys.exit(main())
