"""More published models, of other kinds, for `deploy.py --models`."""

from collections.abc import Callable
from typing import Any

import torch
import transformers

Model = tuple[Any, dict[str, Any], dict[int, str]]  # a module with one result, its inputs, their symbolic axes


class Logits(torch.nn.Module):  # type: ignore[misc]
    def __init__(self, model: Any, names: list[str], settings: dict[str, Any]) -> None:
        super().__init__()
        self.model, self.names, self.settings = model, names, settings

    def forward(self, *tensors: Any) -> Any:
        return self.model(**dict(zip(self.names, tensors, strict=True)), **self.settings).logits


def model(kind: str, name: str, inputs: dict[str, Any], **settings: Any) -> Model:
    loaded = getattr(transformers, f"AutoModelFor{kind}").from_pretrained(name)
    return Logits(loaded, list(inputs), settings), inputs, {0: "batch"}


def tokens(count: int) -> Any:
    return torch.randint(1000, 20000, (1, count))


MODELS: dict[str, Callable[[], Model]] = {
    "detr": lambda: model("ObjectDetection", "facebook/detr-resnet-50", {"pixel_values": torch.randn(1, 3, 320, 416)}),
    "whisper": lambda: model(
        "SpeechSeq2Seq",
        "openai/whisper-tiny",
        {"input_features": torch.randn(1, 80, 3000), "decoder_input_ids": tokens(16)},
        use_cache=False,
    ),
    "wav2vec2": lambda: model("CTC", "facebook/wav2vec2-base-960h", {"input_values": torch.randn(1, 32000)}),
    "gpt2": lambda: model("CausalLM", "distilbert/distilgpt2", {"input_ids": tokens(64)}, use_cache=False),
    "t5": lambda: model(
        "Seq2SeqLM", "google-t5/t5-small", {"input_ids": tokens(64), "decoder_input_ids": tokens(16)}, use_cache=False
    ),
}
