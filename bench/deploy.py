#!/usr/bin/env python3
"""Times Ingot beside what people deploy with on CPUs, on published models, and checks that the results agree.

  deploy.py [NAME ...] [--threads N] [--json FILE]   f32: PyTorch eager, Inductor, ONNX Runtime, OpenVINO and Ingot
  deploy.py --int8                                   also each ONNX file as quantized by ONNX Runtime's tools
  deploy.py --models FILE                            the MODELS of another Python file

It needs torch, transformers, timm, onnx, onnxscript, onnxruntime and openvino. Each model is exported once, with
symbolic axes, into --cache: delete its files if you change it. A runner that fails is reported, and the others go on.
"""

import argparse
import json
import os
import runpy
import statistics
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any

# These libraries would otherwise report their use over the network.
os.environ.update(ORT_DISABLE_TELEMETRY="1", OPENVINO_TELEMETRY_OPTOUT="1", HF_HUB_DISABLE_TELEMETRY="1")

import numpy as np
import torch
from transformers import AutoModel, AutoModelForImageClassification

# The largest root-mean-square error, as a part of the reference's. For f32 the reference is PyTorch eager. For int8 it
# is ONNX Runtime on the same file, and the bound is loose because processors round and saturate differently.
TOLERANCE = {"f32": 1e-3, "int8": 0.25}
COLUMNS = "{milliseconds:9.2f} ms   load {load_seconds:5.2f} s   error {error:.1e}"

Inputs = dict[str, torch.Tensor]
Model = tuple[torch.nn.Module, Inputs, dict[int, str]]  # a module with one result, its inputs, their symbolic axes
Call = Callable[[], Any]


class FirstOutput(torch.nn.Module):  # type: ignore[misc]
    """A model of transformers as a function of tensors, in the order of `names`, that gives one tensor."""

    def __init__(self, model: torch.nn.Module, names: list[str]) -> None:
        super().__init__()
        self.model, self.names = model, names

    def forward(self, *tensors: torch.Tensor) -> torch.Tensor:
        return self.model(**dict(zip(self.names, tensors, strict=True)))[0]


def image_model(name: str) -> Model:
    inputs = {"pixel_values": torch.randn(1, 3, 224, 224)}
    return FirstOutput(AutoModelForImageClassification.from_pretrained(name), list(inputs)), inputs, {0: "batch"}


def text_model(name: str, tokens: int) -> Model:
    ids = torch.randint(1000, 20000, (1, tokens))
    inputs = {"input_ids": ids, "attention_mask": torch.ones_like(ids)}
    return FirstOutput(AutoModel.from_pretrained(name), list(inputs)), inputs, {0: "batch", 1: "sequence"}


MODELS: dict[str, Callable[[], Model]] = {
    "resnet18": partial(image_model, "timm/resnet18.a1_in1k"),
    "minilm": partial(text_model, "sentence-transformers/all-MiniLM-L6-v2", 128),
    "vit": partial(image_model, "google/vit-base-patch16-224"),
}


def feeds_of(inputs: Inputs) -> dict[str, Any]:
    return {name: tensor.numpy() for name, tensor in inputs.items()}


def export(model: Model, path: Path) -> None:
    module, inputs, axes = model
    # The exporter takes an axis of size 1 to be fixed, so the examples are doubled.
    examples = tuple(torch.cat([tensor, tensor]) for tensor in inputs.values())
    shapes = torch.export.ShapesCollection()
    for tensor in examples:
        shapes[tensor] = {axis: torch.export.Dim.DYNAMIC for axis in axes}
    dynamic = shapes.dynamic_shapes(module, examples)
    program = torch.onnx.export(module, examples, input_names=list(inputs), dynamic_shapes=dynamic, verbose=False)
    program.rename_axes({program.model.graph.inputs[0].shape[axis].value: name for axis, name in axes.items()})
    program.save(path, external_data=False)


def quantize(source: Path, inputs: Inputs, path: Path) -> None:
    """Convolutional models get calibrated ranges, and the others find theirs at run time."""
    import onnx
    from onnxruntime import quantization

    graph = onnx.load(source)
    del graph.graph.value_info[:]  # the quantizer transposes weights, and then trips over their recorded shapes
    # Without VNNI, x86 adds pairs of products in 16 bits, which saturates unless the weights keep to 7.
    settings = {"per_channel": True, "reduce_range": True, "weight_type": quantization.QuantType.QInt8}
    if sum(node.op_type == "Conv" for node in graph.graph.node) <= 1:
        quantization.quantize_dynamic(graph, path, op_types_to_quantize=["MatMul"], **settings)
        return
    reader = SimpleNamespace(get_next=partial(next, iter([feeds_of(inputs)]), None))  # one batch: enough for timing
    quantization.quantize_static(graph, path, reader, activation_type=quantization.QuantType.QUInt8, **settings)


def cached(path: Path, write: Callable[[Path], None]) -> Path:
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        write(unfinished := path.with_suffix(".part.onnx"))
        unfinished.rename(path)
    return path


def torch_eager(model: Model, path: Path, threads: int) -> Call:
    return partial(model[0], *model[1].values())


def torch_inductor(model: Model, path: Path, threads: int) -> Call:
    return partial(torch.compile(model[0]), *model[1].values())


def torch_ingot(model: Model, path: Path, threads: int) -> Call:
    return partial(torch.compile(model[0], backend="ingot"), *model[1].values())


def onnx_runtime(model: Model, path: Path, threads: int) -> Call:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.inter_op_num_threads = threads, 1
    session, feeds = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"]), feeds_of(model[1])
    return lambda: session.run(None, feeds)[0]


def open_vino(model: Model, path: Path, threads: int) -> Call:
    import openvino

    # Without the last, it computes in bf16 wherever the processor can.
    settings = {"INFERENCE_NUM_THREADS": threads, "PERFORMANCE_HINT": "LATENCY", "INFERENCE_PRECISION_HINT": "f32"}
    request, feeds = openvino.Core().compile_model(path, "CPU", settings).create_infer_request(), feeds_of(model[1])
    return lambda: request.infer(feeds)[0]


def onnx_ingot(model: Model, path: Path, threads: int) -> Call:
    import ingot.onnx

    session, feeds = ingot.onnx.InferenceSession(str(path)), feeds_of(model[1])
    return lambda: session.run(None, feeds)[0]


# The first runner of each precision is its reference.
ONNX_RUNNERS = {"onnxruntime": onnx_runtime, "openvino": open_vino, "ingot-onnx": onnx_ingot}
RUNNERS = {
    "f32": {"torch": torch_eager, "inductor": torch_inductor, **ONNX_RUNNERS, "ingot-torch": torch_ingot},
    "int8": ONNX_RUNNERS,
}


def median_time(call: Call, seconds: float) -> float:
    times: list[float] = []
    end = time.perf_counter() + seconds
    while not times or time.perf_counter() < end:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def measure(name: str, model: Model, paths: dict[str, Path], options: argparse.Namespace) -> list[dict[str, Any]]:
    rows: list[dict[str, Any]] = []
    running: list[tuple[dict[str, Any], Call, list[float]]] = []
    for precision, path in paths.items():
        expected = None
        for runner, load in RUNNERS[precision].items():
            rows.append(row := {"model": name, "precision": precision, "runner": runner, "threads": options.threads})
            try:
                start = time.perf_counter()
                call = load(model, path, options.threads)
                result = np.asarray(call()).copy()
                row["load_seconds"] = time.perf_counter() - start  # to the first result; the first use also imports
                expected = result if expected is None else expected
                row["error"] = float(np.linalg.norm(result - expected) / np.linalg.norm(expected))
                agrees = result.shape == expected.shape and row["error"] <= TOLERANCE[precision]
                row["status"] = "ok" if agrees else "DIFFERS"
                running.append((row, call, []))
            except Exception as error:
                row.update(status="FAILED", reason=f"{type(error).__name__}: {error}".splitlines()[0][:160])
    for _ in range(options.rounds):
        for row, call, times in running:
            time.sleep(0.05 if options.threads > 1 else 0)  # lets the last runner's workers stop spinning
            times.append(median_time(call, options.seconds))
            row["milliseconds"] = 1e3 * statistics.median(times)
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", metavar="NAME", help="the models to run; by default all")
    parser.add_argument("--models", metavar="FILE", help="a Python file whose MODELS replaces this one's")
    parser.add_argument("--cache", type=Path, default=Path.home() / ".cache" / "ingot-deploy", help="for ONNX files")
    parser.add_argument("--int8", action="store_true", help="also time the quantized models")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--rounds", type=int, default=5, help="0 only exports and checks")
    parser.add_argument("--seconds", type=float, default=0.3, help="for each runner in each round")
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write the rows here")
    options = parser.parse_args()
    models = runpy.run_path(options.models)["MODELS"] if options.models else MODELS
    if unknown := set(options.names) - set(models):
        parser.error(f"no model is called {', '.join(sorted(unknown))}; there are {', '.join(models)}")
    os.environ["INGOT_THREADS"] = str(options.threads)
    torch.set_num_threads(options.threads)
    torch.set_grad_enabled(False)

    rows = []
    for name in options.names or models:
        torch.manual_seed(0)
        torch.compiler.reset()
        module, inputs, axes = models[name]()
        model = module.eval(), inputs, axes
        paths = {"f32": cached(options.cache / f"{name}.onnx", partial(export, model))}
        if options.int8:
            paths["int8"] = cached(options.cache / f"{name}.int8.onnx", partial(quantize, paths["f32"], inputs))
        for row in measure(name, model, paths, options):
            rows.append(row)
            detail = row.get("reason") or COLUMNS.format(**{"milliseconds": float("nan"), **row})
            print(f"{name:10} {row['precision']:5} {row['runner']:12} {row['status']:8} {detail}", flush=True)
        if options.json:
            options.json.write_text(json.dumps(rows, indent=1) + "\n")


if __name__ == "__main__":
    main()
