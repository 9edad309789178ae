"""The example of a language model, with the published weights, against PyTorch."""

import re
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

EXAMPLE = Path(__file__).parents[2] / "examples" / "smollm2"
REPOSITORY = "HuggingFaceTB/SmolLM2-135M-Instruct"
QUESTIONS = [
    "Why is the sky blue?",
    "It's 1969, and we're watching the Moon landing. " * 22 + "Write a story about what we see.",
]


class SmolLm2Test(unittest.TestCase):
    def test_sixteen_bits_give_the_tokens_of_pytorch(self):
        folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        subprocess.run([sys.executable, EXAMPLE / "export.py", folder, "--bits", "16"], check=True)
        sources = [EXAMPLE / "generate.c", folder / "smollm2.o"]
        subprocess.run(
            ["cc", "-O2", "-Wall", "-Werror", "-I", folder, *sources, "-lm", "-lpthread", "-o", folder / "generate"],
            check=True,
        )
        tokenizer = AutoTokenizer.from_pretrained(REPOSITORY)
        model = AutoModelForCausalLM.from_pretrained(REPOSITORY, dtype=torch.float32)
        for question in QUESTIONS:
            chat = [{"role": "user", "content": question}]
            prompt = tokenizer.apply_chat_template(
                chat, add_generation_prompt=True, return_tensors="pt", return_dict=True
            )
            read = prompt["input_ids"].shape[1]
            expected = model.generate(**prompt, max_new_tokens=64, min_new_tokens=0, do_sample=False)[0, read:]
            found = subprocess.run(
                [folder / "generate", folder / "vocabulary.bin", question, "64"],
                check=True,
                capture_output=True,
                text=True,
            )
            self.assertEqual(int(re.search(r"read (\d+)", found.stderr)[1]), read)
            self.assertEqual(found.stdout, tokenizer.decode(expected, skip_special_tokens=True))
            self.assertEqual(len(expected), 64)
