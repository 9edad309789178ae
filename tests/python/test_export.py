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
