"""What the last release stored still opens. Run as a script with that release's package, this writes the files."""

import os
import shutil
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

import ingot
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from numpy.testing import assert_allclose

STORED = Path(__file__).parents[1] / "data/release"
X = np.sin(np.arange(36, dtype=np.float32) ** 2).reshape(6, 6)
CACHED = "import ingot, sys; print(ingot.compile(sys.argv[1])(3.0))"
SQUARE = "ENTRY e { x = f32[] parameter(0) ROOT y = f32[] multiply(x, x) }"


def layers(x):
    def loss(x):
        y = lax.conv(x[None, None], x[None, None, :3, :3], (1, 1), "SAME")
        y = lax.reduce_window(y, -jnp.inf, lax.max, (1, 1, 2, 2), (1, 1, 2, 2), "VALID")
        return jax.nn.log_softmax(y[0, 0] @ x[:3])[:, 0].sum()

    return jax.value_and_grad(loss)(x)


def control(x):
    def step(state, row):
        return lax.cond(row[0] > 0, jnp.tanh, jnp.cos, state + row), state.sum()

    return *lax.scan(step, x[0], x), lax.while_loop(lambda y: y < 9, lambda y: 2 * y + 1, abs(x[1, 1]))


def movement(x):
    order = jnp.argsort(x[0])
    moved = x[order].at[order // 2].add(x), jnp.cumsum(x, 1), lax.top_k(x, 2)[0], jnp.pad(x[::-1, ::2], 1)
    return *moved, abs(jnp.fft.rfft2(x)), jax.random.normal(jax.random.fold_in(jax.random.key(0), order[0]), (4,))


def factorizations(x):
    positive = x @ x.T + jnp.eye(6)
    values = jnp.linalg.eigvalsh(positive), jnp.linalg.svdvals(x), abs(jnp.linalg.qr(x)[1])
    return *values, jnp.linalg.cholesky(positive), jnp.linalg.solve(positive, x)


PROGRAMS = [layers, control, movement, factorizations]


def run_with_cache(folder):
    settings = os.environ | {"INGOT_CACHE": str(folder), "INGOT_TIER": "optimized"}
    return subprocess.check_output([sys.executable, "-c", CACHED, SQUARE], env=settings, text=True)


def store(command):
    STORED.mkdir(exist_ok=True)
    jax.config.update("jax_hlo_source_file_canonicalization_regex", ".*/")
    for program in PROGRAMS:
        lowered, path = jax.jit(program).lower(X), STORED / program.__name__
        executable = lowered.compile().runtime_executable()
        path.with_suffix(".executable").write_bytes(executable.client.serialize_executable(executable))
        text = subprocess.check_output([command, "show", "-", "--stage", "graph"], input=lowered.as_text().encode())
        path.with_suffix(".hlo").write_bytes(text)
    run_with_cache(STORED / "cache")


class Release(unittest.TestCase):
    def check(self, run):
        for program in PROGRAMS:
            with self.subTest(program.__name__):
                expected = jax.jit(program)(jax.device_put(X, jax.devices("cpu")[0]))
                for got, wanted in zip(run(STORED / program.__name__), expected, strict=True):
                    assert_allclose(got, wanted, rtol=1e-4, atol=1e-5)

    def test_executables(self):
        def run(path):
            device = jax.devices("ingot")[0]
            stored = path.with_suffix(".executable").read_bytes()
            loaded = device.client.deserialize_executable(stored, [device], None)
            return loaded.execute([jax.device_put(X, device)])

        self.check(run)

    def test_hlo(self):
        self.check(lambda path: ingot.compile(path.with_suffix(".hlo").read_text())(X))

    def test_cache(self):
        with tempfile.TemporaryDirectory() as folder:
            for entry in (STORED / "cache").iterdir():
                Path(shutil.copy(entry, folder)).chmod(0o600)
            before = len(os.listdir(folder))
            self.assertEqual([run_with_cache(folder) for _ in range(2)], ["9.0\n"] * 2)
            self.assertGreater(len(os.listdir(folder)), before)


if __name__ == "__main__":
    store(sys.argv[1])
