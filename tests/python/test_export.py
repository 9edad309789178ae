import tempfile
import unittest
from pathlib import Path

import ingot
import jax
import jax.numpy as jnp
import numpy as np
from linked import run_linked


class ExportTest(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.random = np.random.default_rng(0)

    def test_factorizations_transforms_and_random_numbers_need_no_runtime(self):
        def function(a, unused, key):
            spd = a @ a.T + 6 * jnp.eye(6)
            spectrum = jnp.fft.rfft(jnp.sort(a))
            noise = jax.random.normal(key, (6,))
            return jnp.linalg.cholesky(spd), jnp.linalg.solve(spd, noise), jnp.linalg.eigvalsh(spd), spectrum

        arguments = [self.random.normal(size=(6, 6)).astype(np.float32), np.zeros(2, np.int32), np.uint32([0, 7])]
        ingot.export(function, *arguments, path=self.folder / "mixed")
        with jax.default_device(jax.devices("cpu")[0]):
            expected = [np.asarray(result) for result in jax.jit(function)(*arguments)]
        for found, wanted in zip(run_linked(self.folder / "mixed", arguments, expected), expected, strict=True):
            np.testing.assert_allclose(found, wanted, rtol=1e-4, atol=1e-5)

    def test_programs_for_either_platform_may_use_the_newest_operations(self):
        def function(x):
            return jnp.exp2(x) + jnp.log2(x) + jax.lax.erfc(x) + jax.lax.lgamma(x) + jax.lax.digamma(x)

        x = np.linspace(1, 5, 9, dtype=np.float32)
        with jax.default_device(jax.devices("cpu")[0]):
            expected, text = np.asarray(function(x)), jax.jit(function).lower(x).as_text()
        np.testing.assert_allclose(ingot.compile(text)(x), expected, rtol=1e-5)
        ingot.export(function, x, path=self.folder / "newest")
        np.testing.assert_allclose(run_linked(self.folder / "newest", [x], [x])[0], expected, rtol=1e-5)

    def test_entries_share_weights_from_closures_and_from_files(self):
        w, table = (self.random.normal(size=shape).astype(np.float32) for shape in [(512, 640), (700, 512)])
        np.savez(self.folder / "weights.npz", table=table)
        x = self.random.normal(size=(48, 512)).astype(np.float32)
        expected = [np.tanh(x @ w), x @ table.T]

        def both(x, table):
            return jnp.tanh(x @ w), x @ table.T

        entries = {
            "many": (both, x, table),
            "one": jax.jit(both).lower(x[:1], table),
            "row": (lambda i, table: table[i], 3, table),
        }
        stem = self.folder / "shared"
        ingot.export(entries, path=stem, weights=self.folder / "weights.npz")
        self.assertLess(stem.with_suffix(".o").stat().st_size, 1.05 * (w.nbytes + table.nbytes))
        for entry, rows in [("many", 48), ("one", 1)]:
            wanted = [result[:rows] for result in expected]
            for found, result in zip(run_linked(stem, [x[:rows]], wanted, entry), wanted, strict=True):
                np.testing.assert_allclose(found, result, atol=2e-4)
        np.testing.assert_array_equal(run_linked(stem, [np.int32([9])], [table[0]], "row")[0], table[9])
        with self.assertRaisesRegex(ingot.IngotError, "two entries would be named"):
            ingot.export({"a b": (jnp.sin, x), "A_b": (jnp.cos, x)}, path=stem)

    def test_a_jitted_function_keeps_its_static_donated_and_unused_arguments(self):
        def write(unused, scale, cache, row, at):
            return {"cache": cache.at[at].set(row * scale), "old": cache[at].sum()}

        jitted = jax.jit(write, static_argnums=1, donate_argnums=2)
        cache, row = np.ones((4000, 64), np.float32), np.arange(64, dtype=np.float32)
        examples = np.zeros(2, jnp.bfloat16), 3, cache, row, np.int32(5)
        for name, given in [("jitted", (jitted, *examples)), ("exported", (jax.export.export(jitted)(*examples),))]:
            ingot.export(*given, path=self.folder / name)
            header = (self.folder / f"{name}.h").read_text()
            self.assertIn("results[0]: ['cache'], f32[4000,64]; may be args[1]", header)
            self.assertLess(int(header.split("_SCRATCH_BYTES ")[1].split()[0]), cache.nbytes // 10)
            state, old = cache.copy(), np.zeros((), np.float32)
            run_linked(self.folder / name, [examples[0], state, row, np.int32([5])], [state, old], in_place=True)
            np.testing.assert_array_equal(state, np.where(np.arange(4000)[:, None] == 5, 3 * row, cache))
            self.assertEqual(old, 64)

    def test_a_frozen_weight_of_four_bits_takes_half_a_byte(self):
        for dtype, columns in [(jnp.int4, 1024), (jnp.uint4, 1001)]:
            codes = self.random.integers(0, 16, (600, columns)).astype(dtype)
            x = self.random.integers(-9, 9, (3, columns)).astype(np.float32)
            stem = self.folder / f"nibbles{columns}"
            ingot.export(lambda x, codes=codes: x @ jnp.asarray(codes).astype(jnp.float32).T, x, path=stem)
            self.assertLess(stem.with_suffix(".o").stat().st_size, 0.55 * codes.size)
            expected = x @ codes.astype(np.float32).T
            np.testing.assert_array_equal(run_linked(stem, [x], [expected])[0], expected)

    def test_weights_come_from_files_and_closures(self):
        w, b, x = (self.random.normal(size=shape).astype(np.float32) for shape in [(90, 128), (128,), (40, 90)])
        np.savez(self.folder / "weights.npz", **{"dense.w": w})
        stem = self.folder / "dense"
        params = {"dense": {"w": jax.ShapeDtypeStruct(w.shape, w.dtype)}}
        ingot.export(lambda x, p: x @ p["dense"]["w"] + b, x, params, path=stem, weights=self.folder / "weights.npz")
        self.assertIn("DENSE_ARG_COUNT 1", stem.with_suffix(".h").read_text())
        np.testing.assert_allclose(run_linked(stem, [x], [x @ w])[0], x @ w + b, atol=1e-4)

    def test_a_refusal_writes_nothing(self):
        with self.assertRaisesRegex(ingot.IngotError, "cannot generate code for the target"):
            ingot.export(jnp.sin, 1.0, path=self.folder / "sine", target="z80")
        self.assertEqual(list(self.folder.iterdir()), [])
