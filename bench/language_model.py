"""SmolLM2-135M as examples/smollm2 compiles it, beside llama.cpp, in tokens a second.

It needs llama.cpp built for this processor: pip install gguf --no-binary llama-cpp-python llama-cpp-python
"""

import argparse
import ctypes
import json
import os
import re
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

import gguf
import llama_cpp
import numpy as np
from safetensors.numpy import load_file

EXAMPLE = Path(__file__).parents[1] / "examples" / "smollm2"
sys.path.insert(0, str(EXAMPLE))
import export  # noqa: E402

QUESTION = (
    "Write a long story about this. " + "The lighthouse keeper climbed the stairs every night to light the lamp. " * 33
)
WRITTEN, ROUNDS = 64, 3
THREADS = len(os.sched_getaffinity(0))
# For 16 bits, the faster of the two counts.
FORMATS = {16: ["F16", "BF16"], 8: ["Q8_0"], 4: ["Q4_0"]}


def write_gguf(source: Path, path: Path) -> None:
    """In f32, for llama.cpp's own quantizer."""
    config = json.loads((source / "config.json").read_text())
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_vocab_size(config["vocab_size"])
    writer.add_tokenizer_model("none")
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    half = config["hidden_size"] // config["num_attention_heads"] // 2
    for name, array in load_file(source / "model.safetensors").items():
        is_rotated = "q_proj" in name or "k_proj" in name  # llama.cpp rotates neighbours, not halves
        ordered = (
            array.reshape(-1, 2, half, array.shape[1]).swapaxes(1, 2).reshape(array.shape) if is_rotated else array
        )
        writer.add_tensor(names.get_name(name, try_suffixes=(".weight",)), ordered.astype(np.float32))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def peer_model(folder: Path, kind: str) -> Path:
    whole, path = folder / "F32.gguf", folder / f"{kind}.gguf"
    if not whole.exists():
        write_gguf(export.download(), whole)
    if not path.exists():
        settings = llama_cpp.llama_model_quantize_default_params()
        settings.ftype = getattr(llama_cpp, f"LLAMA_FTYPE_MOSTLY_{kind}")
        if llama_cpp.llama_model_quantize(bytes(whole), bytes(path), ctypes.byref(settings)) != 0:
            sys.exit(f"llama.cpp cannot make {path}")
    return path


def run_peer(path: Path, read: int) -> tuple[float, float]:
    """Through its C interface, without sampling. Its speed does not depend on the tokens."""
    model = llama_cpp.llama_model_load_from_file(bytes(path), llama_cpp.llama_model_default_params())
    settings = llama_cpp.llama_context_default_params()
    settings.n_ctx, settings.n_threads, settings.n_threads_batch = 2048, THREADS, THREADS
    context = llama_cpp.llama_init_from_model(model, settings)

    def rate(count: int, times: int) -> float:
        tokens = (llama_cpp.llama_token * count)(*range(1000, 1000 + count))
        start = time.perf_counter()
        for _ in range(times):
            if llama_cpp.llama_decode(context, llama_cpp.llama_batch_get_one(tokens, count)) != 0:
                sys.exit("llama.cpp failed")
        return count * times / (time.perf_counter() - start)

    rates = rate(read, 1), rate(1, WRITTEN)
    llama_cpp.llama_free(context)
    llama_cpp.llama_model_free(model)
    return rates


def build(folder: Path, bits: int) -> Path:
    if not (folder / "generate").exists():
        export.export(folder, bits)
        sources = [EXAMPLE / "generate.c", folder / "smollm2.o"]
        subprocess.run(["cc", "-O2", "-I", folder, *sources, "-lm", "-lpthread", "-o", folder / "generate"], check=True)
    return folder


def run_example(folder: Path) -> tuple[int, float, float, float]:
    """The tokens that it read, the two rates, and its peak of resident memory in MB."""
    command: list[Any] = ["time", "-f", "%M", folder / "generate", folder / "vocabulary.bin", QUESTION, str(WRITTEN)]
    report = subprocess.run(command, check=True, capture_output=True, text=True).stderr
    read, reading, _, writing, kilobytes = map(float, re.findall(r"[\d.]+", report))
    return int(read), reading, writing, kilobytes * 1024 / 1e6


def measure(folder: Path, bits: int) -> dict[str, float]:
    own = build(folder / str(bits), bits)
    models = [peer_model(folder, kind) for kind in FORMATS[bits]]
    rounds = []
    for _ in range(ROUNDS):
        read, reading, writing, resident = run_example(own)
        peer_reading, peer_writing = map(max, zip(*(run_peer(model, read) for model in models), strict=True))
        rounds.append([reading, peer_reading, writing, peer_writing, resident])
    names = ["reading", "peer_reading", "writing", "peer_writing", "resident_mb"]
    medians = dict(zip(names, np.median(rounds, axis=0).tolist(), strict=True))
    return {"bits": bits, **medians, "object_mb": (own / "smollm2.o").stat().st_size / 1e6}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path, help="where the models are kept between runs")
    parser.add_argument("--json", type=Path, help="also write the rows here")
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    silence = llama_cpp.llama_log_callback(lambda *_: None)
    llama_cpp.llama_log_set(silence, None)
    rows = []
    for bits in FORMATS:
        rows.append(measure(options.folder, bits))
        print(", ".join(f"{name} {value:.0f}" for name, value in rows[-1].items()), flush=True)
    if options.json:
        options.json.write_text(json.dumps(rows, indent=1))


if __name__ == "__main__":
    main()
