"""More programs as the users of JAX's scientific libraries write them, for `compare.py --workloads`.

They need blackjax, diffrax, equinox, lineax, numpyro, optax and optimistix.
"""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

Program = tuple[Callable[..., Any], tuple[Any, ...]]
WORKLOADS: dict[str, Any] = {}


def workload(make: Any) -> Any:
    """In f64, so that adaptive steps agree between compilers."""
    make.group, make.slack, make.x64, make.tolerance = "science", 0, True, 1e-6
    WORKLOADS[make.__name__] = make
    return make


@workload
def kalman_likelihood_grad(rng: Any) -> Program:
    """The gradient of a linear Gaussian model's likelihood over 500 steps, with 8 states and 5 outputs."""

    def loss(f: Any, h: Any, ys: Any) -> Any:
        def step(state: Any, y: Any) -> Any:
            mean, cov = f @ state[0], f @ state[1] @ f.T + 0.1 * jnp.eye(8)
            factor = jax.scipy.linalg.cho_factor(h @ cov @ h.T + jnp.eye(5))
            gain, miss = jax.scipy.linalg.cho_solve(factor, h @ cov).T, y - h @ mean
            cost = miss @ jax.scipy.linalg.cho_solve(factor, miss) / 2 + jnp.log(jnp.diag(factor[0])).sum()
            return (mean + gain @ miss, cov - gain @ h @ cov), cost

        return lax.scan(step, (jnp.zeros(8), jnp.eye(8)), ys)[1].sum()

    return jax.value_and_grad(loss, (0, 1)), (
        rng.normal(size=(8, 8)) / 4,
        rng.normal(size=(5, 8)),
        rng.normal(size=(500, 5)),
    )


@workload
def kalman_filters_vmapped(rng: Any) -> Program:
    """256 tracks of 100 steps, each with its own noise, so that no covariance is shared."""

    def track(noise: Any, ys: Any) -> Any:
        f = jnp.eye(12) + 0.1 * jnp.eye(12, k=6)

        def step(state: Any, y: Any) -> Any:
            mean, cov = f @ state[0], f @ state[1] @ f.T + noise * jnp.eye(12)
            gain = jnp.linalg.solve(cov[:6, :6] + jnp.eye(6), cov[:6]).T
            return (mean + gain @ (y - mean[:6]), cov - gain @ cov[:6]), None

        return lax.scan(step, (jnp.zeros(12), jnp.eye(12)), ys)[0]

    return jax.vmap(track), (rng.uniform(0.1, 1, 256), rng.normal(size=(256, 100, 6)))


@workload
def hmc_chains(rng: Any) -> Program:
    """Eight chains of BlackJAX's HMC on a logistic regression, with a dense mass matrix."""
    import blackjax

    def run(x: Any, y: Any, starts: Any) -> Any:
        def density(w: Any) -> Any:
            return jax.nn.log_sigmoid(y * (x @ w)).sum() - w @ w / 2

        hmc = blackjax.hmc(density, 0.3, jnp.linalg.inv(x.T @ x / 4 + jnp.eye(25)), 10)

        def chain(start: Any, key: Any) -> Any:
            return lax.scan(lambda s, k: (hmc.step(k, s)[0], s.position), hmc.init(start), jax.random.split(key, 20))[1]

        return jax.vmap(chain)(starts, jax.random.split(jax.random.key(0), 8))

    return run, (rng.normal(size=(1000, 25)), np.sign(rng.normal(size=1000)), rng.normal(size=(8, 25)) / 20)


@workload
def variational_fit(rng: Any) -> Program:
    """Fifty steps of NumPyro's SVI with a full-rank Gaussian guide."""
    import numpyro
    from numpyro import distributions, infer

    def model(x: Any, counts: Any) -> None:
        w = numpyro.sample("w", distributions.Normal(0, 1).expand([30]).to_event())
        shape = numpyro.sample("shape", distributions.Gamma(2, 1))
        numpyro.sample("y", distributions.NegativeBinomial2(jnp.exp(x @ w), shape), obs=counts)

    data = rng.normal(size=(500, 30)) / 8, rng.poisson(2, 500)
    svi = infer.SVI(model, infer.autoguide.AutoMultivariateNormal(model), numpyro.optim.Adam(1e-2), infer.Trace_ELBO())
    state = svi.init(jax.random.key(0), *data)
    return lambda *data: lax.scan(lambda s, _: svi.update(s, *data), state, length=50)[1], data


@workload
def neural_ode_grad(rng: Any) -> Program:
    """The gradient of an Equinox network through Diffrax's Tsit5 and its checkpointed adjoint, for 32 paths."""
    import diffrax
    import equinox

    weights, rest = equinox.partition(equinox.nn.MLP(4, 4, 64, 2, jnp.tanh, key=jax.random.key(0)), equinox.is_array)
    leaves, tree = jax.tree.flatten(weights)

    def loss(leaves: Any, starts: Any) -> Any:
        field = equinox.combine(jax.tree.unflatten(tree, leaves), rest)

        def end(y: Any) -> Any:
            term, control = diffrax.ODETerm(lambda t, y, _: 3 * field(y)), diffrax.PIDController(1e-6, 1e-8)
            return diffrax.diffeqsolve(
                term, diffrax.Tsit5(), 0, 5, 0.1, y, stepsize_controller=control, max_steps=256, throw=False
            ).ys

        return (jax.vmap(end)(starts) ** 2).mean()

    return jax.grad(loss), ([np.asarray(leaf) for leaf in leaves], rng.normal(size=(32, 4)))


@workload
def curve_fits(rng: Any) -> Program:
    """A hundred fits of two decays by Optimistix's Levenberg-Marquardt, each of which solves by QR."""
    import optimistix

    t = np.linspace(0, 4, 60)

    def fit(y: Any) -> Any:
        def residual(p: Any, _: Any) -> Any:
            return p[0] * jnp.exp(-p[1] * t) + p[2] * jnp.exp(-p[3] * t) + p[4] - y

        solver = optimistix.LevenbergMarquardt(1e-10, 1e-10)
        found = optimistix.least_squares(residual, solver, jnp.array([1, 0.4, 1, 4, 0.0]), max_steps=30, throw=False)
        return (residual(found.value, None) ** 2).sum()

    return jax.vmap(fit), (2 * np.exp(-0.5 * t) + np.exp(-5 * t) + rng.normal(size=(100, 60)) / 200,)


@workload
def gmres_convection(rng: Any) -> Program:
    """Lineax's GMRES on a convection-diffusion stencil of 96 by 96."""
    import lineax

    def apply(u: Any) -> Any:
        p = jnp.pad(u, 1)
        return 4.3 * u - 1.3 * p[:-2, 1:-1] - 0.7 * p[2:, 1:-1] - p[1:-1, :-2] - p[1:-1, 2:]

    def solve(b: Any) -> Any:
        return lineax.linear_solve(
            lineax.FunctionLinearOperator(apply, b), b, lineax.GMRES(1e-9, 1e-9), throw=False
        ).value

    return solve, (rng.normal(size=(96, 96)),)


@workload
def evolution_strategy(rng: Any) -> Program:
    """Forty generations that adapt a covariance matrix of order 30, and decompose it each time."""

    def run(mean: Any, noises: Any) -> Any:
        def generation(state: Any, noise: Any) -> Any:
            values, vectors = jnp.linalg.eigh(state[1])
            steps = noise @ (vectors * jnp.sqrt(values) @ vectors.T)
            x = state[0] + 0.1 * steps
            best = steps[jnp.argsort((100 * (x[:, 1:] - x[:, :-1] ** 2) ** 2 + (1 - x[:, :-1]) ** 2).sum(1))[:32]]
            return (state[0] + 0.1 * best.mean(0), 0.9 * state[1] + 0.1 * best.T @ best / 32), None

        return lax.scan(generation, (mean, jnp.eye(30)), noises)[0]

    return run, (rng.normal(size=30), rng.normal(size=(40, 128, 30)))


@workload
def adam_on_a_mixture(rng: Any) -> Program:
    """Twenty steps of Optax's Adam on a mixture of 10 Gaussians with full covariances in 12 dimensions."""
    import optax

    def run(p: Any, x: Any) -> Any:
        def loss(p: Any) -> Any:
            each = jax.vmap(
                lambda mean, root: jax.scipy.stats.multivariate_normal.logpdf(x, mean, root @ root.T + jnp.eye(12))
            )
            return -jax.nn.logsumexp(each(*p[:2]) + jax.nn.log_softmax(p[2])[:, None], 0).mean()

        def step(state: Any, _: Any) -> Any:
            value, gradient = jax.value_and_grad(loss)(state[0])
            change, moments = adam.update(gradient, state[1])
            return (optax.apply_updates(state[0], change), moments), value

        adam = optax.adam(1e-2)
        return lax.scan(step, (p, adam.init(p)), length=20)[1]

    return run, (
        (rng.normal(size=(10, 12)), rng.normal(size=(10, 12, 12)) / 4, np.zeros(10)),
        rng.normal(size=(1000, 12)),
    )


@workload
def spectral_vorticity(rng: Any) -> Program:
    """Ten steps of two-dimensional flow on a periodic grid of 192 by 192."""
    kx, ky = np.meshgrid(np.fft.fftfreq(192, 1 / 192), np.arange(97.0), indexing="ij")
    squares = kx**2 + ky**2

    def step(_: Any, w: Any) -> Any:
        psi = w / np.maximum(squares, 1)
        u, v, wx, wy = (jnp.fft.irfft2(1j * z) for z in (ky * psi, -kx * psi, kx * w, ky * w))
        return (w - 1e-2 * jnp.fft.rfft2(u * wx + v * wy) * (squares < 64**2)) / (1 + 1e-5 * squares)

    return lambda w: jnp.fft.irfft2(lax.fori_loop(0, 10, step, jnp.fft.rfft2(w))), (rng.normal(size=(192, 192)),)
