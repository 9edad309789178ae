"""Progress and completion, in real terminals and shells."""

import os
import pty
import re
import select
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

BUILD = Path(os.environ["INGOT_BUILD"])
PROGRAM = Path(__file__).parents[2] / "examples/classifier.mlir"
ENVIRONMENT = os.environ | {"PATH": f"{BUILD}:{os.environ['PATH']}", "TERM": "xterm", "INGOT_CACHE": "off"}
PATIENCE = 120


class Terminal:
    def __init__(self, test, command, **settings):
        self.screen, other_end = pty.openpty()
        streams = {"stdin": other_end, "stdout": other_end, "stderr": other_end}
        self.process = subprocess.Popen(command, start_new_session=True, **{"env": ENVIRONMENT} | streams | settings)
        os.close(other_end)
        test.addCleanup(self.close)

    def close(self):
        self.process.kill()
        self.process.wait()
        os.close(self.screen)

    def type(self, text):
        os.write(self.screen, text.encode())

    def read_until(self, pattern):
        shown = ""
        while not re.search(pattern, shown):
            assert select.select([self.screen], [], [], PATIENCE)[0], f"no {pattern!r} in {shown!r}"
            shown += os.read(self.screen, 4096).decode(errors="replace")
        return shown


class Progress(unittest.TestCase):
    BENCH = ["ingot", "bench", PROGRAM, "--random-inputs", "--seconds", "2"]

    def test_a_benchmark_shows_it_and_wipes_it_before_the_figures(self):
        shown = Terminal(self, self.BENCH).read_until("kernels")
        self.assertRegex(shown, r"\[\d+\.\d s\] timing runs for at least 2 s")
        self.assertIn("\r\x1b[Kcompile_seconds", shown)

    def test_a_check_counts_files_and_prints_failures_above_it(self):
        terminal = Terminal(self, ["ingot", "check", "absent.mlir", "-"])
        terminal.read_until(r"s\] 2 of 2, 1 failed")  # while it waits for standard input
        terminal.type("\x04")
        self.assertIn("\r\x1b[KFAIL <stdin>", terminal.read_until("0 passed, 2 failed"))

    def test_a_pipe_and_a_dumb_terminal_get_none(self):
        self.assertEqual(subprocess.run(self.BENCH, env=ENVIRONMENT, capture_output=True, check=True).stderr, b"")
        self.assertNotIn("\x1b", Terminal(self, self.BENCH, env=ENVIRONMENT | {"TERM": "dumb"}).read_until("kernels"))


class Completion(unittest.TestCase):
    CASES = {
        "ingot rep": "report",
        "ingot bench p --pro": "--profile",
        "ingot show p --stage me": "memory",
        "ingot run p --backend inte": "interpreter",
        "ingot completion fi": "fish",
        "ingot run --verify lone": "lonely.mlir",
    } | ({"ingot serve --drai": "--drain-seconds"} if (BUILD / "ingot-serve").exists() else {})

    def setUp(self):
        self.folder = self.enterContext(tempfile.TemporaryDirectory())
        Path(self.folder, "lonely.mlir").touch()

    def assert_tab_completes(self, command, preparation):
        terminal = Terminal(self, command, cwd=self.folder, env=ENVIRONMENT | {"HOME": self.folder})
        terminal.type(f"{preparation}; source <(ingot completion {command[0]}); echo re''ady\n")
        terminal.read_until("ready")
        for typed, word in self.CASES.items():
            terminal.type(f"{typed}\t\x01echo sa''id \x05 .\n")  # Tab, and then print the line instead of running it
            line = re.search(r"said (.*) \.\r", terminal.read_until(r"said .* \.\r"))[1]
            self.assertEqual(line.split(), [*typed.split()[:-1], word])

    def test_bash(self):
        self.assert_tab_completes(["bash", "--norc", "-i"], "set -o emacs")

    @unittest.skipUnless(shutil.which("zsh"), "zsh is not installed")
    def test_zsh(self):
        self.assert_tab_completes(["zsh", "-f", "-i"], "bindkey -e; autoload compinit; compinit -u")

    @unittest.skipUnless(shutil.which("fish"), "fish is not installed")
    def test_fish(self):
        for typed, word in self.CASES.items():
            command = ["fish", "--no-config", "-c", f"ingot completion fish | source; complete -C '{typed}'"]
            offered = subprocess.check_output(command, env=ENVIRONMENT, cwd=self.folder, text=True)
            self.assertEqual([line.split("\t")[0] for line in offered.splitlines()], [word])
