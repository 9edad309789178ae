#!/usr/bin/env python3
"""Serves requests of ever-changing batch and length from an ONNX text encoder, from a cold start, as a service would.

usage: changing_sizes.py [--repo NAME] [--file PATH] [--requests N] [--longest N] [--module ingot.onnx]

Prints ONNX Runtime's total time over the module's, with loading and every compile included.
"""

import argparse
import importlib
import os
import time
from typing import Any

os.environ.update(INGOT_CACHE="off", ORT_DISABLE_TELEMETRY="1", HF_HUB_DISABLE_TELEMETRY="1")

import numpy as np
import onnxruntime
from huggingface_hub import hf_hub_download


def serve(runtime: Any, path: str, requests: list[dict[str, Any]]) -> tuple[list[Any], float]:
    start = time.perf_counter()
    session = runtime.InferenceSession(path)
    results, times = [], []
    for feeds in requests:
        began = time.perf_counter()
        results.append(session.run(None, {slot.name: feeds[slot.name] for slot in session.get_inputs()})[0])
        times.append(time.perf_counter() - began)
    total = time.perf_counter() - start
    print(
        f"{runtime.__name__}: {total:.2f} s, median {np.median(times) * 1e3:.1f} ms, slowest {max(times) * 1e3:.0f} ms"
    )
    return results, total


def request(rng: Any, longest: int) -> dict[str, Any]:
    batch, length = rng.integers(1, 5), rng.integers(4, longest + 1)
    mask = np.arange(length) < rng.integers(length // 2, length + 1, (batch, 1))
    ids = rng.integers(1000, 20000, (batch, length))
    return {"input_ids": ids, "attention_mask": mask.astype(np.int64), "token_type_ids": np.zeros_like(ids)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--repo", default="Xenova/all-MiniLM-L6-v2")
    parser.add_argument("--file", default="onnx/model.onnx", help="in that repository, or on this machine")
    parser.add_argument("--requests", type=int, default=300)
    parser.add_argument("--longest", type=int, default=200)
    parser.add_argument("--module", default="ingot.onnx")
    options = parser.parse_args()
    ours = importlib.import_module(options.module)
    path = options.file if os.path.exists(options.file) else hf_hub_download(options.repo, options.file)
    rng = np.random.default_rng(0)
    requests = [request(rng, options.longest) for _ in range(options.requests)]
    (wanted, peer_seconds), (got, seconds) = (serve(runtime, path, requests) for runtime in (onnxruntime, ours))
    for a, b in zip(got, wanted, strict=True):
        np.testing.assert_allclose(a, b, rtol=1e-3, atol=1e-3, strict=True)
    print(f"ratio {peer_seconds / seconds:.2f}")


if __name__ == "__main__":
    main()
