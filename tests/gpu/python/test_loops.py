"""Loops that run inside one kernel."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from simulated import Simulated, integers, normal

TF32 = 4e-3


class Ensembles(Simulated):
    def test_stacked_results_and_their_gradient(self):
        def path(rate, y):
            return lax.scan(lambda y, t: (y + 0.1 * jnp.sin(rate * y[::-1] + t), y), y, jnp.arange(150.0))[1]

        def loss(rates, starts):
            return (jax.vmap(path)(rates, starts) ** 2).sum()

        self.check(jax.value_and_grad(loss, (0, 1)), (normal(40), normal(40, 3)), 1e-3, "on 40 threads")

    def test_every_point_of_a_grid_stops_when_it_will(self):
        def escape(c):
            def unescaped(state):
                return (abs(state[0]) < 2) & (state[1] < 30)

            return lax.while_loop(unescaped, lambda state: (state[0] * state[0] + c, state[1] + 1), (c, 0))[1]

        self.check(jax.vmap(jax.vmap(escape)), [normal(20, 30)], 0, "on 600 threads")

    def test_random_walks(self):
        def walk(key):
            def step(state, _):
                key, draw = jax.random.split(state[0])
                return (key, state[1] + jax.random.uniform(draw, (2,))), None

            return lax.scan(step, (key, jnp.zeros(2)), length=20)[0][1]

        self.check(
            lambda seed: jax.vmap(walk)(jax.random.split(jax.random.key(seed), 64)), [np.int32(3)], 0, "on 64 th"
        )

    def test_small_matrices_branches_and_inner_loops(self):
        def member(a, x, table):
            def step(i, state):
                x, visits = state
                x = lax.cond(i % 3 == 0, lambda: jnp.tanh(a @ x), lambda: jnp.cumsum(x) / 4 + table[i])
                x = lax.while_loop(lambda x: abs(x).max() > 0.5, lambda x: x / 2, x)
                return x, visits.at[x.argmax()].add(1)

            return lax.fori_loop(0, 20, step, (x, jnp.zeros(4, jnp.int32)))

        arguments = normal(50, 4, 4), normal(50, 4), normal(20, 4)
        self.check(jax.vmap(member, (0, 0, None)), arguments, 1e-4, "on 50 threads")

    def test_members_that_meet_are_not_split(self):
        def run(x):
            return lax.fori_loop(0, 20, lambda _, x: x * 0.5 + x.max(0), x)

        self.check(run, [normal(64, 3)], 0, "one kernel, on 1 group")

    def test_a_test_of_all_members_keeps_all_running(self):
        self.check(lambda x: lax.while_loop(lambda x: (x < 9).any(), lambda x: x + 1, x), [normal(100)], 0, "1 group")


class Sequences(Simulated):
    def test_a_scalar_recurrence_takes_one_thread(self):
        def collatz(n):
            def step(state):
                return jnp.where(state[0] % 2 == 0, state[0] // 2, 3 * state[0] + 1), state[1] + 1

            return lax.while_loop(lambda state: state[0] != 1, step, (n, 0))

        self.check(collatz, [np.int32(27)], 0, "one kernel, on 1 thread")

    def test_a_recurrent_network_and_its_gradient_take_one_group(self):
        def loss(w, inputs):
            def step(h, x):
                h = jnp.tanh(jnp.concatenate([h, x], 1) @ w)
                return h / jnp.sqrt(1 + (h * h).sum(1, keepdims=True)), h

            return (lax.scan(step, jnp.zeros((6, 24)), inputs)[1] ** 2).sum()

        self.check(jax.grad(loss), (normal(32, 24, scale=0.2), normal(15, 6, 8)), TF32, "one kernel, on 1 group")

    def test_conjugate_gradients(self):
        def solve(a, b):
            return jax.scipy.sparse.linalg.cg(lambda x: a @ x + 20 * x, b)[0]

        a = normal(48, 48)
        self.check(solve, (a + a.T, normal(48)), 1e-4, "one kernel, on 1 group")

    def test_branches_in_a_group(self):
        def run(x, choices):
            branches = [jnp.cumsum, lambda x: x - x.mean(), lambda x: jnp.roll(x, 3) / 8]
            return lax.scan(lambda x, choice: (lax.switch(choice, branches, x), x[0]), x, choices)

        self.check(run, (normal(700), integers(3, 20)), 1e-4, "one kernel, on 1 group")

    def test_independent_steps_each_take_a_group(self):
        self.check(lambda x: lax.map(lambda m: jax.nn.softmax(m.T) + m, x), [normal(20, 40, 40)], 1e-5, "on 20 groups")
