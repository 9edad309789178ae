"""The session, the command and object files, on models and on bad files."""

import concurrent.futures
import os
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path
from unittest import mock

import ingot
import ingot.onnx
import numpy as np
import onnx
from ingot import _program
from models import codes, compare, normal, parse, session

sys.path.append(str(Path(__file__).parents[1] / "python"))
from linked import run_linked

COMMAND = Path(os.environ.get("INGOT_LIBRARY", "build/")).with_name("ingot")
TABLE, WEIGHTS = normal(50, 512), normal(512, 768)
ENCODER = parse(
    "g (int64[batch, 3] ids) => (float[batch, 3, 768] y) { x = Gather(table, ids)  p = MatMul(x, w)  y = Relu(p) }",
    table=TABLE,
    w=WEIGHTS,
)


def encoded(ids):
    return np.maximum(TABLE[ids] @ WEIGHTS, 0)


def resident_bytes():
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE")


class SessionTest(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.path = self.folder / "model.onnx"
        onnx.save(ENCODER, self.path)

    def test_describes_the_model(self):
        ours = ingot.onnx.InferenceSession(self.path, providers=["CPUExecutionProvider"])
        self.assertEqual(ours.get_inputs(), [ingot.onnx.NodeArg("ids", "tensor(int64)", ["batch", 3])])
        self.assertEqual(ours.get_outputs(), [ingot.onnx.NodeArg("y", "tensor(float)", ["batch", 3, 768])])
        np.testing.assert_allclose(ours.run(["y"], {"ids": [[1, 2, -1]]})[0], encoded([[1, 2, -1]]), atol=1e-3)

    def test_an_initializer_that_is_an_input_may_be_fed(self):
        model = parse("g (float[2] x, float[2] w) => (float[] y) { y = Mul(x, w) }", w=normal(2))
        ours = compare(model, {"x": normal(2)}, {"x": normal(2), "w": normal(2)})
        self.assertEqual(
            [[port.name for port in ports] for ports in (ours.get_inputs(), ours.get_overridable_initializers())],
            [["x"], ["w"]],
        )

    def test_bad_feeds_are_named(self):
        ours, ids = session(ENCODER), np.zeros((1, 3), np.int64)
        for feed, message in [
            ({"ids": ids + 50}, "node 'x', Gather: an index is out of range"),
            ({"ids": ids.astype(np.int32)}, "'ids' is int32, expected int64"),
            ({"ids": ids[:, :2]}, r"given as s64\[1,2\], expected s64\[batch,3\]"),
            ({"ids": ids, "mask": ids}, "no input named 'mask'"),
            ({}, "are missing"),
        ]:
            with self.subTest(message), self.assertRaisesRegex((ingot.IngotError, ValueError), message):
                ours.run(None, feed)

    def test_threads_share_a_session(self):
        ours, batches = session(ENCODER), [codes(1 + i % 5, 3).astype(np.int64) % 50 for i in range(60)]
        with concurrent.futures.ThreadPoolExecutor(6) as pool:
            for ids, (y,) in zip(batches, pool.map(lambda ids: ours.run(None, {"ids": ids}), batches), strict=True):
                np.testing.assert_allclose(y, encoded(ids), atol=1e-3)

    def test_a_size_that_the_model_treats_apart_is_not_taken_for_its_neighbours(self):
        texts = [
            "s = Shape(x)  c = Constant<value_ints = [11]>()  is = Equal(s, c)  n = Neg(x)  y = Where(is, n, x)",
            "a = Constant<value_ints = [0]>()  b = Constant<value_ints = [12]>()  y = Slice(x, a, b)",
            "s = Shape(x)  z = Expand(x, s)  y = Softmax(z)",
        ]
        for text in texts:
            with self.subTest(text):
                compare(
                    parse(f"g (float[n] x) => (float[] y) {{ {text} }}"),
                    *({"x": normal(n)} for n in (30, 29, 13, 12, 11, 2, 1)),
                )

    def test_a_growing_cache_shares_a_compilation(self):
        model = parse(
            """g (float[1, past, 8] cache, float[1, 1, 8] x, float[1, total] mask) => (float[] y, float[] next) {
                next = Concat<axis = 1>(cache, x)  keys = Transpose<perm = [0, 2, 1]>(next)  scores = MatMul(x, keys)
                masked = Add(scores, mask)  p = Softmax(masked)  y = MatMul(p, next) }"""
        )
        feeds = [
            {"cache": normal(1, past, 8), "x": normal(1, 1, 8), "mask": normal(1, past + 1)} for past in range(5, 40)
        ]
        with mock.patch.object(_program, "from_graph", wraps=_program.from_graph) as exact:
            compare(model, *feeds)
        self.assertEqual(exact.call_count, 1)

    def test_weights_are_packed_once_for_all_shapes(self):
        weights = normal(2048, 4096)
        ours = session(parse("g (float[n, 2048] x) => (float[] y) { y = MatMul(x, w) }", w=weights))
        ours.run(None, {"x": normal(40, 2048)})
        before = resident_bytes()
        for rows in 1, 7, 12, 64, 197:
            x = normal(rows, 2048)
            np.testing.assert_allclose(ours.run(None, {"x": x})[0][:1], x[:1] @ weights, atol=2e-3)
        self.assertLess(resident_bytes() - before, weights.nbytes)

    def test_quantized_pairs_become_integer_products(self):
        model = parse(
            """g (float[1, 16, 9, 9] x) => (float[] y) { q = QuantizeLinear(x, s, z)  a = DequantizeLinear(q, s, z)
            k = DequantizeLinear<axis = 0>(w, t)  c = Conv<pads = [1, 1, 1, 1]>(a, k, b)
            r = QuantizeLinear(c, s, z)  d = DequantizeLinear(r, s, z)  y = MaxPool<kernel_shape = [2, 2]>(d) }""",
            s=np.float32(0.05), z=np.uint8(99), w=codes(32, 16, 3, 3, dtype=np.int8) - 60,
            t=abs(normal(32)) / 500, b=normal(32),
        )  # fmt: skip
        compare(model, {"x": normal(1, 16, 9, 9)}, tolerance=0.051)
        onnx.save(model, self.path)
        self.assertRegex(self.command("show", self.path).stdout, r"s32\[1,32,9,9\] convolution")

    def test_winograd_is_close_and_only_under_fast_math(self):
        model = parse(
            "g (float[b, 64, h, w] x) => (float[] y) { y = Conv<pads = [1, 0, 1, 2]>(x, k) }", k=normal(96, 64, 3, 3)
        )
        options = ingot.onnx.SessionOptions()
        options.fast_math = True
        for shape in (2, 64, 30, 27), (1, 64, 6, 5):
            feed = {"x": normal(*shape)}
            np.testing.assert_allclose(
                session(model, options).run(None, feed)[0], session(model).run(None, feed)[0], atol=2e-3
            )
        onnx.save(model, self.path)
        show = "show", self.path, "--stage", "schedule", "--dim", "b=1", "--dim", "h=56", "--dim", "w=56"
        self.assertIn(",64,3,3]", self.command(*show).stdout)
        self.assertNotIn(",64,3,3]", self.command(*show, "--fast-math").stdout)

    def test_external_data_is_read_only_from_beneath_the_folder(self):
        inner = self.folder / "inner"
        (inner / "data").mkdir(parents=True)
        model, path, ids = onnx.load(self.path), inner / "model.onnx", np.array([[4, 5, 6]])
        onnx.save(model, path, save_as_external_data=True, location="data/all")
        np.testing.assert_allclose(
            ingot.onnx.InferenceSession(path).run(None, {"ids": ids})[0], encoded(ids), atol=1e-3
        )
        with self.assertRaisesRegex(ingot.IngotError, "given by its path"):
            ingot.onnx.InferenceSession(path.read_bytes())
        (inner / "data/all").rename(self.folder / "all")
        (inner / "link").symlink_to(self.folder / "all")
        for location in "../all", str(self.folder / "all"), "link", "data/all":
            model = onnx.load(path, load_external_data=False)
            for tensor in model.graph.initializer:
                next(entry for entry in tensor.external_data if entry.key == "location").value = location
            path.write_bytes(model.SerializeToString())
            with (
                self.subTest(location),
                self.assertRaisesRegex(ingot.IngotError, "outside the model's folder|no such file"),
            ):
                ingot.onnx.InferenceSession(path)

    def test_metadata_is_read(self):
        model = onnx.load(self.path)
        onnx.helper.set_model_props(model, {"language": "en", "rate": "22050"})
        self.assertEqual(session(model).get_modelmeta().custom_metadata_map, {"language": "en", "rate": "22050"})

    def test_bad_files_are_named(self):
        whole = self.path.read_bytes()
        unknown = parse("g (float[1] x) => (float[] y) { a = own.One(x)  y = own.Two(a) }").SerializeToString()
        for content, message in [
            (whole[: len(whole) // 2], "cut short"),
            (whole[:2], "cut short"),
            (b"", "empty"),
            (b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
            (b"<!DOCTYPE html>", "web page"),
            (unknown, r"own.One \(node 'a'\), own.Two"),
        ]:
            self.path.write_bytes(content)
            with self.subTest(message), self.assertRaisesRegex(ingot.IngotError, f"model.onnx: .*{message}"):
                ingot.onnx.InferenceSession(self.path)

    def test_an_unknown_attribute_is_refused(self):
        with self.assertRaisesRegex(ingot.IngotError, "the attribute 'twice'"):
            session(parse("g (float[1] x) => (float[] y) { y = Relu<twice = 1>(x) }")).run(None, {"x": normal(1)})

    def command(self, *words, status=0):
        done = subprocess.run([COMMAND, *words], capture_output=True, text=True, cwd=self.folder)
        self.assertEqual(done.returncode, status, done.stderr)
        return done

    def test_commands_take_sizes_from_inputs_or_options(self):
        ids = np.array([[1, 2, 3], [4, 5, 6]])
        np.savez(self.folder / "inputs.npz", ids=ids)
        self.command("run", self.path, "inputs.npz", "--output-dir", "out", "--verify")
        np.testing.assert_allclose(np.load(self.folder / "out/0.npy"), encoded(ids), atol=1e-3)
        self.assertIn("f32[5,3,768]", self.command("run", self.path, "--random-inputs", "--dim", "batch=5").stdout)
        self.command("report", self.path, "inputs.npz", "--seconds", "0.01")
        self.assertIn("--dim batch=1", self.command("estimate", self.path, status=1).stderr)
        self.assertIn("symbolic axes are: batch", self.command("show", self.path, "--dim", "b=1", status=1).stderr)

    def test_object_files(self):
        ids = np.array([[1, 2, 3], [4, 5, 6]])
        ingot.export(self.path, dims={"batch": 2}, path=self.folder / "encoder")
        np.testing.assert_allclose(
            run_linked(self.folder / "encoder", [ids], [encoded(ids)])[0], encoded(ids), atol=1e-3
        )
        run_linked(self.folder / "encoder", [ids + 47], [encoded(ids)], status=-5)
        onnx.save(parse("g (float[4] x, int64[1] s) => (float[] y) { y = Expand(x, s) }"), self.path)
        self.assertRegex(
            self.command("compile", self.path, "-o", "m", status=1).stderr, "node 'y', Expand.*'s' decides a shape"
        )
