"""Programs written with libraries on top of JAX give XLA's results. Needs JAX_PLATFORMS=ingot,cpu."""

import unittest

import diffrax
import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import optax
from numpyro import distributions
from numpyro.infer import MCMC, NUTS


class Network(nn.Module):
    @nn.compact
    def __call__(self, images):
        x = nn.BatchNorm(use_running_average=False)(nn.Conv(8, (3, 3))(images))
        x = nn.max_pool(nn.gelu(x), (2, 2), (2, 2)).reshape(len(images), -1, 8)
        x = x + nn.MultiHeadDotProductAttention(2)(nn.LayerNorm()(x))
        return nn.Dense(4)(nn.Dropout(0.1, deterministic=False)(x).mean(1))


def training_losses():
    random = np.random.default_rng(0)
    labels = random.integers(4, size=32)
    images = (random.normal(size=(32, 10, 10, 3)) + labels[:, None, None, None]).astype(np.float32)
    network, optimizer = Network(), optax.chain(optax.clip_by_global_norm(1), optax.adamw(1e-2))
    variables = jax.jit(network.init)(jax.random.key(0), images)

    def loss(parameters, key):
        logits, _ = network.apply(variables | {"params": parameters}, images, rngs=key, mutable="batch_stats")
        return optax.softmax_cross_entropy_with_integer_labels(logits, labels).mean()

    @jax.jit
    def step(parameters, state, key):
        value, gradients = jax.value_and_grad(loss)(parameters, key)
        updates, state = optimizer.update(gradients, state, parameters)
        return optax.apply_updates(parameters, updates), state, value

    parameters, state, losses = variables["params"], optimizer.init(variables["params"]), []
    for key in jax.random.split(jax.random.key(1), 20):
        parameters, state, value = step(parameters, state, key)
        losses.append(value)
    return jnp.stack(losses)


def oscillator_and_gradient(solver):
    def path(damping):
        term = diffrax.ODETerm(lambda _, y, mu: jnp.stack([y[1], mu * (1 - y[0] ** 2) * y[1] - y[0]]))
        options = {
            "saveat": diffrax.SaveAt(ts=jnp.linspace(0, 5, 11)),
            "stepsize_controller": diffrax.PIDController(rtol=1e-8, atol=1e-8),
        }
        return diffrax.diffeqsolve(term, solver, 0, 5, 0.01, jnp.array([2.0, 0.0]), damping, **options).ys

    damping = jnp.array(1.5)
    return jnp.append(path(damping), jax.grad(lambda mu: path(mu).sum())(damping))


def posterior_samples():
    random = np.random.default_rng(0)
    x = random.normal(size=(200, 3)).astype(np.float32)
    y = x @ np.float32([1, -2, 0.5]) + random.normal(0, 0.5, 200).astype(np.float32)

    def regression():
        weights = numpyro.sample("weights", distributions.Normal().expand([3]))
        noise = numpyro.sample("noise", distributions.Exponential())
        numpyro.sample("y", distributions.Normal(x @ weights, noise), obs=y)

    chain = MCMC(NUTS(regression, dense_mass=True), num_warmup=500, num_samples=2000, progress_bar=False)
    chain.run(jax.random.key(0))
    return jnp.column_stack([chain.get_samples()[name] for name in ("weights", "noise")])


class Libraries(unittest.TestCase):
    def on_both(self, program, *arguments):
        results = []
        for platform in ("ingot", "cpu"):
            with jax.default_device(device := jax.devices(platform)[0]):
                result = program(*arguments)
            self.assertEqual(result.devices(), {device})
            results.append(np.asarray(result))
        return results

    def test_flax_and_optax_train(self):
        ours, theirs = self.on_both(training_losses)
        self.assertLess(ours[-1], 0.7 * ours[0])
        np.testing.assert_allclose(ours, theirs, rtol=1e-4)

    def test_diffrax_solves_and_differentiates(self):
        for solver in (diffrax.Tsit5(), diffrax.Kvaerno5()):
            with self.subTest(solver=type(solver).__name__), jax.enable_x64():
                np.testing.assert_allclose(*self.on_both(oscillator_and_gradient, solver), rtol=1e-6, atol=1e-6)

    def test_numpyro_samples_the_same_posterior(self):
        ours, theirs = self.on_both(posterior_samples)
        # Five standard errors of a difference, if half of the samples are effective.
        error = 5 * np.sqrt(2 / 1000)
        np.testing.assert_array_less(abs(ours.mean(0) - theirs.mean(0)), error * theirs.std(0))
        np.testing.assert_allclose(ours.std(0), theirs.std(0), rtol=error / np.sqrt(2))
