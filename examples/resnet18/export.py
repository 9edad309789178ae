"""Writes ResNet-18, with the published weights timm/resnet18.a1_in1k frozen in, for classify.c.

pip install jax huggingface_hub safetensors
python export.py out && cc -O2 -I out classify.c out/resnet18.o -lm -o classify && ./classify photo.ppm
"""

import json
import sys
from pathlib import Path
from typing import Any

import ingot
import jax
import jax.numpy as jnp
import numpy as np
from huggingface_hub import hf_hub_download
from jax import lax
from safetensors.numpy import load_file

MEAN = np.float32([0.485, 0.456, 0.406])
DEVIATION = np.float32([0.229, 0.224, 0.225])


def classify(weights: dict[str, Any], image: Any) -> Any:
    """The five likeliest classes of a 224 by 224 RGB image, as (probabilities, numbers)."""

    def unit(x: Any, convolution: str, norm: str, stride: int) -> Any:
        # Batch normalization is folded into the kernel when the model is compiled.
        scale = weights[f"{norm}.weight"] * lax.rsqrt(weights[f"{norm}.running_var"] + 1e-5)
        kernel = weights[f"{convolution}.weight"] * scale[:, None, None, None]
        padding = [(kernel.shape[-1] // 2,) * 2] * 2
        y = lax.conv_general_dilated(x, kernel, (stride, stride), padding, dimension_numbers=("NHWC", "OIHW", "NHWC"))
        return y + (weights[f"{norm}.bias"] - weights[f"{norm}.running_mean"] * scale)

    x = (image[None] / np.float32(255) - MEAN) / DEVIATION
    x = jax.nn.relu(unit(x, "conv1", "bn1", 2))
    x = lax.reduce_window(x, -jnp.inf, lax.max, (1, 3, 3, 1), (1, 2, 2, 1), [(0, 0), (1, 1), (1, 1), (0, 0)])
    for layer in range(1, 5):
        for block in range(2):
            name = f"layer{layer}.{block}"
            stride = 2 if layer > 1 and block == 0 else 1
            y = jax.nn.relu(unit(x, f"{name}.conv1", f"{name}.bn1", stride))
            if stride > 1:
                x = unit(x, f"{name}.downsample.0", f"{name}.downsample.1", stride)
            x = jax.nn.relu(x + unit(y, f"{name}.conv2", f"{name}.bn2", 1))
    return lax.top_k(jax.nn.softmax(weights["fc.weight"] @ x.mean((0, 1, 2)) + weights["fc.bias"]), 5)


def main(folder: Path) -> None:
    file = hf_hub_download("timm/resnet18.a1_in1k", "model.safetensors")
    weights = {name: array for name, array in load_file(file).items() if array.dtype == np.float32}
    image: Any = np.zeros((224, 224, 3), np.uint8)
    ingot.export(classify, weights, image, path=folder / "resnet18", weights=file, pool_header=True)

    # That model does not come with the names of ImageNet's classes, and this one does.
    labels = json.loads(Path(hf_hub_download("microsoft/resnet-50", "config.json")).read_text())["id2label"]
    (folder / "labels.inc").write_text("".join(json.dumps(labels[str(i)]) + ",\n" for i in range(len(labels))))


if __name__ == "__main__":
    main(Path(sys.argv[1] if len(sys.argv) > 1 else "."))
