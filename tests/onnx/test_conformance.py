"""ONNX's own node tests, through the runner beside the project."""

import re
import subprocess
import sys
import unittest
from pathlib import Path

RUNNER = Path(__file__).parents[3] / "shared/conformance/onnx_nodes.py"


class ConformanceTest(unittest.TestCase):
    @unittest.skipUnless(RUNNER.exists(), f"{RUNNER} is missing")
    def test_nearly_all_pass_and_no_value_is_wrong(self):
        report = subprocess.run([sys.executable, RUNNER, "ingot.onnx"], capture_output=True, text=True).stdout
        passed, failed, wrong = map(int, re.findall(r"\d+", report.splitlines()[-1]))
        self.assertEqual(wrong, 0, report)
        self.assertLess(failed, passed / 20, report)
