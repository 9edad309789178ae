"""Runs the commands and code of the manual, a page at a time, in a folder that looks like a built checkout.

`sh` and `python` blocks are run, and a `console` block must also print what it shows. A comment on the line before
a block changes that: `<!-- as: FILE -->` saves it, `<!-- needs: NAME -->` runs it if that is installed, and
`<!-- not run: REASON -->` skips it. Each page gets the files of fixtures/, and afterwards
pages/PAGE.sh runs, which builds the fragments that were saved.
"""

import os
import re
import shutil
import signal
import struct
import subprocess
import tempfile
import unittest
from pathlib import Path

HERE = Path(__file__).parent
ROOT = HERE.parents[1]
BUILD = Path(os.environ["INGOT_BUILD"])
PYTHON = Path(os.environ.get("PYTHON", ROOT / ".venv/bin/python"))
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", ROOT / "bench/README.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r"^(?: *<!-- (as|not run|needs): ([^\n]*) -->\n)? *```(\w+)\n(.*?)^ *```", re.MULTILINE | re.DOTALL)
# Building is what the other tests are made of, so `make` only checks that it knows the target.
PRELUDE = f'set -eo pipefail\nmake() {{ command make -n -C "{ROOT}" "$@" >/dev/null; }}\n'


def is_available(need):
    """A Python module, or a program."""
    if need in ("jax", "onnx", "tensorflow", "torch"):
        return PYTHON.exists() and any(PYTHON.parents[1].glob(f"lib/*/site-packages/{need}"))
    return (BUILD / need).exists() or shutil.which(need) is not None


class Manual(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.prefix = Path(cls.enterClassContext(tempfile.TemporaryDirectory()))
        subprocess.run(["cmake", "--install", BUILD, "--prefix", cls.prefix], check=True, capture_output=True)

    def prepare(self):
        folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        shutil.copytree(HERE / "fixtures", folder, dirs_exist_ok=True)
        links = {"build": BUILD, ".venv": PYTHON.parents[1]} | {name: ROOT / name for name in ("examples", "tests")}
        for name, target in links.items():
            (folder / name).symlink_to(target)
        shutil.copy(ROOT / "tests/data/stablehlo/add_bias.mlir", folder / "model.mlir")
        shutil.copy(ROOT / "tests/data/arrays/stored.npz", folder / "inputs.npz")
        header = b'{"bias": {"dtype": "F32", "shape": [3], "data_offsets": [0, 12]}}'
        (folder / "model.safetensors").write_bytes(struct.pack(f"<Q{len(header)}s3f", len(header), header, 10, 20, 30))
        return folder

    def execute(self, folder, script):
        environment = os.environ | {
            "HOME": str(folder),
            "PATH": f"{self.prefix}/bin:{PYTHON.parent}:{os.environ['PATH']}",
            "CMAKE_PREFIX_PATH": str(self.prefix),
            "PKG_CONFIG_PATH": str(next(self.prefix.rglob("pkgconfig"))),
            "PYTHONPATH": f"{ROOT}/python:{folder}",
            "PYTHONDONTWRITEBYTECODE": "1",
            "INGOT_LIBRARY": str(BUILD / "libingot_pjrt.so"),
        }
        with tempfile.TemporaryFile("w+") as output:
            streams = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": output}
            command = ["bash", "-c", PRELUDE + script]
            shell = subprocess.Popen(command, cwd=folder, env=environment, start_new_session=True, **streams)
            try:
                shell.wait(timeout=600)
            finally:
                subprocess.run(["bash", "-c", f"kill -{signal.SIGKILL:d} -- -{shell.pid}"], capture_output=True)
            output.seek(0)
            printed = output.read()
        self.assertEqual(shell.returncode, 0, f"{script}\n{printed}")
        return printed

    def run_block(self, folder, language, text, need):
        if language == "console":
            for command, shown in re.findall(r"^\$ (.*)\n((?:[^$\n].*\n|\n)*)", text, re.MULTILINE):
                self.assertEqual(self.execute(folder, command), shown)
        elif language == "python":
            given = f"given_{need}" if need in ("tensorflow", "torch") else "given"
            (folder / "block.py").write_text(f"from {given} import *\n{text}")
            self.execute(folder, "python block.py")
        else:
            self.assertEqual(language, "sh", "a block in another language must be saved or skipped")
            self.execute(folder, text)

    def test_commands_and_code(self):
        for page in PAGES:
            folder = self.prepare()
            for directive, value, language, text in BLOCK.findall(page.read_text()):
                with self.subTest(page=page.name, block=text.splitlines()[0]):
                    need = value if directive == "needs" else "jax" if language == "python" else "bash"
                    if directive == "as":
                        (folder / value).write_text(text)
                    elif not is_available(need):
                        self.skipTest(f"{need} is not installed")
                    elif directive != "not run":
                        self.run_block(folder, language, text, need)
            if (script := HERE / "pages" / f"{page.stem}.sh").exists():
                with self.subTest(page=page.name, block=script.name):
                    self.execute(folder, script.read_text())

    def test_links_lead_somewhere(self):
        def anchors(page):
            titles = re.findall(r"^#+ (.*)", BLOCK.sub("", page.read_text()), re.MULTILINE)
            return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}

        for page in PAGES:
            for path, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", BLOCK.sub("", page.read_text())):
                with self.subTest(page=page.name, link=path, anchor=anchor):
                    target = page.parent / path if path else page
                    self.assertTrue(target.exists())
                    self.assertTrue(not anchor or anchor in anchors(target))

    def test_every_flag_of_the_command_is_in_the_manual(self):
        manual = "".join(page.read_text() for page in PAGES)

        def offered(*words):
            lines = subprocess.check_output([BUILD / "ingot", "__complete", *words], text=True).splitlines()
            return [line.split("\t")[0] for line in lines]

        for command in offered(""):
            self.assertIn(f"ingot {command}", manual)
            if command != "serve" or is_available("ingot-serve"):
                self.assertEqual([flag for flag in offered(command, "--") if flag not in manual], [], command)
