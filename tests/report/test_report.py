"""The report in a browser, the pictures in Graphviz, and the trace."""

import html
import json
import os
import re
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

INGOT = Path(os.environ["INGOT_BUILD"], "ingot")
HOSTILE = "</script><img src=x><marquee>&lt;\\ {data}"
QUOTED = HOSTILE.replace("\\", "\\\\")

# Two products in a loop whose states swap, and so are copied.
LOOP = f"""
more {{
  i = s32[] parameter(0)
  a = f32[96,96] parameter(1)
  b = f32[96,96] parameter(2)
  n = s32[] constant(40)
  ROOT go = pred[] compare(i, n), direction=LT
}}
step {{
  i = s32[] parameter(0)
  a = f32[96,96] parameter(1)
  b = f32[96,96] parameter(2)
  one = s32[] constant(1)
  j = s32[] add(i, one)
  c = f32[96,96] dot(a, b), lhs_contracting_dims={{1}}, rhs_contracting_dims={{0}}, metadata={{source_file="model.py" source_line=2}}
  d = f32[96,96] dot(c, c), lhs_contracting_dims={{1}}, rhs_contracting_dims={{0}}, metadata={{source_file="secret" source_line=1}}
  e = f32[96,96] tanh(d), metadata={{source_file="{QUOTED}" source_line=1}}
  ROOT next = (s32[], f32[96,96], f32[96,96]) tuple(j, e, a)
}}
ENTRY main {{
  x = f32[96,96] parameter(0), name="{QUOTED}"
  zero = s32[] constant(0)
  ROOT last = (s32[], f32[96,96], f32[96,96]) while(zero, x, x), condition=more, body=step
}}
"""  # noqa: E501


def layers(count):
    lines = ["ENTRY main {", "x0 = f32[8,16] parameter(0)", "w = f32[16,16] parameter(1)"]
    for i in range(count):
        lines += [
            f"d{i} = f32[8,16] dot(x{i}, w), lhs_contracting_dims={{1}}, rhs_contracting_dims={{0}}",
            f"t{i} = f32[8,16] tanh(d{i})",
            f"s{i} = f32[8,16] multiply(t{i}, d{i})",
            f"m{i} = f32[8,16] maximum(s{i}, x{i // 2})",
            f"x{i + 1} = f32[8,16] subtract(m{i}, x{i})",
        ]
    return "\n".join([*lines, "}"])


class Case(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        (self.folder / "loop.hlo").write_text(LOOP)
        (self.folder / "model.py").write_text("def f(a, b):\n    c = a @ b  # <img>\n")
        (self.folder / "secret").write_text("swordfish\n")

    def ingot(self, *arguments, status=0):
        done = subprocess.run([INGOT, *arguments], cwd=self.folder, capture_output=True, text=True)
        self.assertEqual(done.returncode, status, done.stderr)
        return done.stdout + done.stderr


@unittest.skipUnless(shutil.which("chromium"), "chromium is not installed")
class Page(Case):
    def view(self, *arguments):
        self.ingot("report", *arguments, "--seconds=0")
        page = self.folder / "report.html"
        probe = Path(__file__).with_name("probe.js").read_text()
        page.write_text(page.read_text().replace("</body>", f"<script>{probe}</script></body>"))
        flags = "--headless --no-sandbox --disable-gpu --window-size=1400,900 --virtual-time-budget=60000 --dump-dom"
        offline = ["--host-resolver-rules=MAP * ~NOTFOUND", f"--user-data-dir={self.folder}/profile"]
        shown = subprocess.run(["chromium", *flags.split(), *offline, page.as_uri()], capture_output=True, timeout=300)
        seen = json.loads(html.unescape(re.search("<output>(.*)</output>", shown.stdout.decode())[1]))
        self.assertEqual((seen["errors"], seen["foreign"], seen["undrawable"]), ([], 0, False))
        self.assertTrue(all(count > 3 for count in seen["graph"]["colours"]), "a graph is blank")
        return seen

    def test_every_section_has_its_facts_and_names_stay_text(self):
        seen = self.view("loop.hlo")
        self.assertEqual(seen["kernels"]["marks"], 2)
        self.assertRegex(seen["kernels"]["text"], r"(?s)f32 peak: [\d,.]+ GFLOP/s.*dot\+tanh.*\t40\t")
        self.assertRegex(seen["kernels"]["text"], r"model.py:2\s*c = a @ b  ?# <img>")
        self.assertGreaterEqual(seen["memory"]["marks"], 1)
        self.assertRegex(seen["copies"]["text"], "36 KiB\ta state is given another state's value")
        self.assertRegex(seen["refusals"]["text"], r"(?s)dot f32\[96,96\].*Not one loop: only element-wise work")
        self.assertNotIn("swordfish", (self.folder / "report.html").read_text())
        self.assertIn("<marquee>&lt;\\ {data}", seen["kernels"]["text"])

    def test_five_thousand_operations_come_a_page_at_a_time(self):
        (self.folder / "deep.hlo").write_text(layers(1000))
        seen = self.view("deep.hlo")
        self.assertIn("5,002", seen["header"])
        self.assertEqual([seen[name]["rows"] for name in ("kernels", "memory", "refusals")], [100] * 3)
        self.assertEqual(seen["kernels"]["marks"], 1000)
        self.assertIn("f32[8,16]", seen["found"])

    def test_a_program_with_no_kernel_and_one_that_is_not_run(self):
        (self.folder / "same.hlo").write_text("ENTRY e { x = f32[0] parameter(0) }")
        self.assertIn("No loop copies", self.view("same.hlo")["copies"]["text"])
        self.assertIn("was not run", self.view("loop.hlo", "--no-run", "--backend=cuda")["kernels"]["text"])


class Refusals(Case):
    def test_a_failed_report_leaves_the_old_one_and_says_what_to_do(self):
        (self.folder / "report.html").write_text("earlier")
        self.assertIn("--no-run", self.ingot("report", "loop.hlo", "1", "2", status=1))
        self.assertIn(
            "does not use Ingot's fusion", self.ingot("report", "loop.hlo", "--backend=interpreter", status=1)
        )
        self.assertIn("--dot", self.ingot("show", "loop.hlo", "--dot", "--stage=asm", status=2))
        self.assertEqual((self.folder / "report.html").read_text(), "earlier")


@unittest.skipUnless(shutil.which("dot"), "Graphviz is not installed")
class Pictures(Case):
    def test_graphviz_draws_each_stage_with_names_as_they_are(self):
        for stage, label in (("graph", "tanh"), ("optimized", "tanh"), ("kernels", "dot+tanh")):
            text = self.ingot("show", "loop.hlo", "--dot", f"--stage={stage}")
            picture = subprocess.run(["dot", "-Tjson"], input=text, capture_output=True, text=True, check=True).stdout
            drawn = [part.get("text") for item in json.loads(picture)["objects"] for part in item.get("_ldraw_", [])]
            self.assertIn(label, drawn)
            self.assertIn(HOSTILE, drawn)


class Trace(Case):
    def test_each_call_lies_inside_the_run_and_none_overlap(self):
        self.ingot("bench", "loop.hlo", "--random-inputs", "--seconds=0", "--threads=2", "--trace=trace.json")
        events = json.loads((self.folder / "trace.json").read_text())["traceEvents"]
        tracks = {event["args"]["name"]: event["tid"] for event in events if event["name"] == "thread_name"}
        spans = {name: [e for e in events if e["ph"] == "X" and e["tid"] == tid] for name, tid in tracks.items()}
        self.assertEqual(
            [span["name"] for span in spans["compiler"]], "read passes plan schedules kernels quick llvm".split()
        )
        run, *calls = spans["program"]
        self.assertEqual(sum(call["args"]["location"] == "model.py:2" for call in calls), 40)
        self.assertEqual(len(spans["worker 0"]), len(spans["worker 1"]))
        times = [run["ts"], *(time for call in calls for time in (call["ts"], call["ts"] + call["dur"]))]
        self.assertEqual(times, sorted(times))
        self.assertLessEqual(times[-1], run["ts"] + run["dur"] + 0.001)
