"""Runs the benchmarks, and writes their figures into docs/performance.md and docs/speed.svg.

usage: report.py FOLDER    Results are kept there, and a benchmark that has one is not run again.
"""

import json
import os
import re
import statistics
import subprocess
import sys
from collections.abc import Iterable
from importlib.metadata import version
from pathlib import Path
from typing import Any

from chart import Row, chart

BENCH = Path(__file__).parent
DOCS, BUILD = BENCH.parent / "docs", BENCH.parent / "build"
THREADS = len(os.sched_getaffinity(0))
SETS = {
    "Kernels and models": "workloads",
    "Libraries": "library_workloads",
    "Factorizations": "linalg_workloads",
    "Narrow types": "narrow_workloads",
}
PROGRAM_PEERS = {"xla": "XLA", "eager": "PyTorch eager", "compiled": "Inductor"}
# Each is compared with Ingot on the same form of the model.
MODEL_PEERS = {
    "torch": ("PyTorch eager", "ingot-torch"),
    "inductor": ("Inductor", "ingot-torch"),
    "onnxruntime": ("ONNX Runtime", "ingot-onnx"),
    "openvino": ("OpenVINO", "ingot-onnx"),
}
PACKAGES = ["jax", "torch", "onnxruntime", "openvino", "llama-cpp-python"]

Ratios = dict[tuple[str, str], dict[str, float]]  # by set and peer, and then by program


def rows_of(path: Path, script: str, *arguments: Any) -> list[Row]:
    if not path.exists():
        unfinished = path.with_suffix(".part")
        subprocess.run([sys.executable, BENCH / script, *map(str, arguments), "--json", unfinished], check=True)
        unfinished.rename(path)
    rows: list[Row] = json.loads(path.read_text())
    return rows


def output_of(path: Path, *command: Any) -> str:
    if not path.exists():
        path.write_text(subprocess.run(list(map(str, command)), check=True, stdout=subprocess.PIPE, text=True).stdout)
    return path.read_text().strip()


def table(heads: list[str], rows: Iterable[list[str]], labels: int = 1) -> str:
    rule = "|---" * labels + "|--:" * (len(heads) - labels) + "|"
    return "\n".join([f"| {' | '.join(heads)} |", rule, *(f"| {' | '.join(row)} |" for row in rows)])


def spread(ratios: Iterable[float]) -> list[str]:
    values = list(ratios)
    return [f"{each(values):.2f}" for each in (statistics.median, statistics.geometric_mean, min)]


def machine() -> str:
    facts = dict(re.findall(r"^(.*?)\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE))
    vectors = "AVX-512" if "avx512f" in facts["flags"] else "AVX2"
    processor = f"{facts['model name']} (family {facts['cpu family']}, model {facts['model']}, {vectors})"
    return f"{THREADS} cores of an {processor}, with {', '.join(f'{name} {version(name)}' for name in PACKAGES)}."


def program_ratios(sets: dict[str, list[Row]]) -> Ratios:
    return {
        (title, peer): {row["name"]: row[f"{key}_ratio"] for row in rows if f"{key}_ratio" in row}
        for title, rows in sets.items()
        for key, peer in PROGRAM_PEERS.items()
    }


def model_times(rows: list[Row]) -> dict[tuple[str, str], dict[str, float]]:
    times: dict[tuple[str, str], dict[str, float]] = {}
    for row in rows:
        if row["status"] != "ok":
            sys.exit(f"a runner failed: {row}")
        times.setdefault((row["model"], row["precision"]), {})[row["runner"]] = row["milliseconds"]
    return times


def model_ratios(times: dict[tuple[str, str], dict[str, float]]) -> Ratios:
    ratios: Ratios = {}
    for (model, precision), own in times.items():
        for key, (peer, ours) in MODEL_PEERS.items():
            if key in own:
                ratios.setdefault((f"Published models, {precision}", peer), {})[model] = own[key] / own[ours]
    return ratios


def language_ratios(rows: list[Row]) -> Ratios:
    return {
        (f"A language model, {phase}", "llama.cpp"): {
            f"{row['bits']} bits": row[phase] / row[f"peer_{phase}"] for row in rows
        }
        for phase in ("reading", "writing")
    }


def losses(ratios: Ratios) -> str:
    lost = {key: sorted((ratio, name) for name, ratio in own.items() if ratio < 0.95) for key, own in ratios.items()}
    rows = [[*key, ", ".join(f"`{name}` {ratio:.2f}" for ratio, name in own)] for key, own in lost.items() if own]
    return table(["Set", "Peer", "Programs"], rows, 3)


def compiling(sets: dict[str, list[Row]]) -> str:
    rows = [
        [title]
        + [" / ".join(spread(row[f"{key}_ratio"] for row in own)) for key in ("compile", "first")]
        + [f"{sum(row[f'{who}_temp'] for row in own) / 1e6:.0f}" for who in ("ingot", "xla")]
        for title, own in sets.items()
    ]
    return table(["Set", "Compile time", "First result", "Scratch, MB", "XLA's"], rows)


def figures(folder: Path) -> dict[str, str]:
    flags = ["--via-jax", "--seconds", 0.2, "--torch", "eager", "--torch", "compiled", "--workloads"]
    sets = {
        title: rows_of(folder / f"{name}.json", "compare.py", *flags, BENCH / f"{name}.py")
        for title, name in SETS.items()
    }
    (DOCS / "speed.svg").write_text(chart(sets))
    models = folder / "models"
    times = model_times(rows_of(folder / "deploy.json", "deploy.py", "--int8", "--threads", THREADS, "--cache", models))
    language = rows_of(folder / "language.json", "language_model.py", models)
    sizes = output_of(folder / "sizes.txt", sys.executable, BENCH / "changing_sizes.py", "--requests", 100)
    embedded = output_of(folder / "embedded.txt", BUILD / "ingot_embedded_bench")

    ratios = program_ratios(sets) | model_ratios(times) | language_ratios(language)
    ratios["Changing sizes", "ONNX Runtime"] = {"minilm": float(sizes.split()[-1])}
    ratios["Filters and control in C++", "Eigen"] = {
        name: float(ratio) for name, ratio in re.findall(r"^(.*?) +Eigen .* ratio (.*)", embedded, re.MULTILINE)
    }
    runners = [*MODEL_PEERS, "ingot-onnx", "ingot-torch"]
    columns = ["bits", "reading", "peer_reading", "writing", "peer_writing", "object_mb", "resident_mb"]
    return {
        "machine": machine(),
        "summary": table(
            ["Set", "Peer", "Programs", "Median", "Mean", "Worst"],
            ([*key, str(len(own)), *spread(own.values())] for key, own in ratios.items() if own),
            2,
        ),
        "losses": losses(ratios),
        "compiling": compiling(sets),
        "models": table(
            ["Model", *(peer for peer, _ in MODEL_PEERS.values()), "Ingot, from ONNX", "Ingot, from PyTorch"],
            ([", ".join(key), *(f"{own[r]:.1f}" if r in own else "" for r in runners)] for key, own in times.items()),
        ),
        "language": table(
            ["Bits", "Reading", "llama.cpp", "Writing", "llama.cpp", "Object, MB", "Resident, MB"],
            ([f"{row[column]:.0f}" for column in columns] for row in language),
            0,
        ),
        "embedded": f"```\n{embedded}\n```",
    }


def main(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    blocks, page = figures(folder), DOCS / "performance.md"
    marked = re.compile(r"(<!-- figures: (\w+) -->\n).*?(<!-- end -->)", re.DOTALL)
    page.write_text(marked.sub(lambda found: f"{found[1]}{blocks[found[2]]}\n{found[3]}", page.read_text()))


if __name__ == "__main__":
    main(Path(sys.argv[1])) if len(sys.argv) == 2 else sys.exit(__doc__)
