"""Small versions of the programs that GPUs are measured on, each large enough for the kernels of the real size."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.nn import dot_product_attention, gelu, relu, silu, softmax
from simulated import RNG, Simulated, integers, normal

BF16 = jnp.bfloat16
# A few roundings to bf16 that fell the other way.
NARROW = 2e-2
MATRICES, STREAM = "matrix instructions", "stream over"


def narrow(*shape):
    return normal(*shape, dtype=BF16)


def weights(*shape):
    return normal(*shape, dtype=BF16, scale=np.prod(shape[:-1]) ** -0.5)


def scaled(x):
    return x * lax.rsqrt(jnp.mean(jnp.float32(x) ** 2, -1, keepdims=True) + 1e-6).astype(x.dtype)


def surprise(logits, labels):
    chosen = jnp.take_along_axis(jax.nn.log_softmax(jnp.float32(logits)), labels[..., None], -1)
    return -chosen.mean()


def convolve(x, kernel, stride=1):
    return lax.conv_general_dilated(x, kernel, (stride, stride), "SAME", dimension_numbers=("NHWC", "HWIO", "NHWC"))


def layer(width):
    return [weights(width, 3 * width), weights(width, width), weights(width, 2 * width), weights(2 * width, width)]


class Fusion(Simulated):
    def test_adam(self):
        def update(weight, gradient, mean, square):
            mean, square = mean + 0.1 * (gradient - mean), square + 0.001 * (gradient**2 - square)
            return weight - 0.001 * mean / (1e-8 + jnp.sqrt(square)), mean, square

        self.check(update, [abs(normal(1 << 15)) for _ in range(4)], 0, "4 for each thread")

    def test_bias_gelu(self):
        self.check(lambda x, bias: gelu(x + bias), (narrow(128, 512), narrow(512)), NARROW, "8 for each thread")

    def test_layer_norm_gradient(self):
        def normalized(x, gain, bias):
            return jax.nn.standardize(x, algorithm="stable") * gain + bias

        def both(x, gain, bias, cotangent):
            y, pull = jax.vjp(normalized, x, gain, bias)
            return y, pull(cotangent)

        self.check(both, (normal(320, 512), normal(512), normal(512), normal(320, 512)), 1e-5, "pipeline")

    def test_vocabulary_loss_gradient(self):
        self.check(jax.value_and_grad(surprise), (normal(6, 10007), integers(10007, 6)), 1e-5)

    def test_n_body(self):
        def forces(places, masses):
            apart = places - places[:, None]
            return jnp.sum(apart * (masses * lax.rsqrt(jnp.sum(apart**2, -1) + 0.01) ** 3)[..., None], 1)

        schedule = self.check(forces, (normal(256, 3), abs(normal(256))), 1e-5, "3 at a time")
        self.assertNotIn("over [256,256]", schedule)


class Products(Simulated):
    def test_gemm(self):
        self.check(jnp.matmul, (narrow(192, 256), weights(256, 160)), NARROW, MATRICES)

    def test_swiglu(self):
        arguments = narrow(96, 128), weights(128, 176), weights(128, 176), weights(176, 128)
        self.check(lambda x, gate, up, down: (silu(x @ gate) * (x @ up)) @ down, arguments, NARROW, MATRICES)

    def test_int8_weights(self):
        arguments = narrow(8, 2048), RNG.integers(-127, 128, (2048, 256), np.int8), narrow(256)
        self.check(lambda x, w, scale: x @ w.astype(BF16) * scale, arguments, NARROW, MATRICES, "loaded in runs of 8")

    def test_convolution(self):
        arguments = narrow(2, 14, 14, 32), weights(3, 3, 32, 48)
        self.check(lambda x, w: relu(convolve(x, w)), arguments, NARROW, "copied in runs of 8 and copied in runs of 8")

    def test_attention(self):
        def attend(q, k, v):
            return jnp.einsum("bhqk,bkhd->bqhd", softmax(jnp.einsum("bqhd,bkhd->bhqk", q, k) / 8), v)

        self.check(attend, [narrow(1, 256, 2, 64) for _ in range(3)], NARROW, STREAM)

    def test_causal_attention_gradient(self):
        def gradient(q, k, v, cotangent):
            return jax.vjp(lambda *x: dot_product_attention(*x, is_causal=True), q, k, v)[1](cotangent)

        self.check(gradient, [narrow(1, 256, 1, 128) for _ in range(4)], NARROW, "skipping the margins")


class Models(Simulated):
    def test_gpt_training(self):
        def loss(parameters, tokens, labels):
            table, layers = parameters
            x = table[tokens]
            for mixing, out, up, down in layers:
                heads = (scaled(x) @ mixing).reshape(*tokens.shape, 3, 2, -1)
                x += dot_product_attention(*jnp.unstack(heads, axis=2), is_causal=True).reshape(x.shape) @ out
                x += gelu(scaled(x) @ up) @ down
            return surprise(scaled(x) @ table.T, labels)

        arguments = (normal(200, 32, dtype=BF16, scale=0.3), [layer(32)]), integers(200, 1, 256), integers(200, 1, 256)
        self.check(jax.value_and_grad(loss), arguments, 5e-2, MATRICES, STREAM)

    def test_resnet_training(self):
        def unit(x, kernel, stride):
            return jax.nn.standardize(jnp.float32(convolve(x, kernel, stride)), (0, 1, 2)).astype(BF16)

        def loss(parameters, images, labels):
            stem, first, second, shortcut, head = parameters
            x = lax.reduce_window(relu(unit(images, stem, 2)), -jnp.inf, lax.max, (1, 3, 3, 1), (1, 2, 2, 1), "SAME")
            x = relu(unit(relu(unit(x, first, 2)), second, 1) + unit(x, shortcut, 2))
            return surprise(x.mean((1, 2)) @ head, labels)

        shapes = (7, 7, 3, 16), (3, 3, 16, 32), (3, 3, 32, 32), (1, 1, 16, 32), (32, 10)
        arguments = [weights(*shape) for shape in shapes], narrow(4, 32, 32, 3), integers(10, 4)
        self.check(jax.value_and_grad(loss), arguments, 5e-2, MATRICES)

    def test_decoding(self):
        def decode(parameters, cache, inputs):
            mixing, out, up, down = parameters

            def step(cache, given):
                position, x = given
                q, k, v = (scaled(x) @ mixing).reshape(3, 2, -1)
                keys, values = cache[0].at[:, position].set(k), cache[1].at[:, position].set(v)
                seen = jnp.where(jnp.arange(96) <= position, jnp.einsum("hd,hkd->hk", q, keys) / 11, -1e9)
                x += jnp.einsum("hk,hkd->hd", softmax(seen), values).ravel() @ out
                return (keys, values), x + gelu(scaled(x) @ up) @ down

            return lax.scan(step, cache, (80 + jnp.arange(3), inputs))[1]

        self.check(decode, (layer(256), (narrow(2, 96, 128), narrow(2, 96, 128)), narrow(3, 256)), NARROW)


class Loops(Simulated):
    def test_ensemble(self):
        def swing(rates, start):
            def slope(y):
                return jnp.array([y[1], -rates[0] * jnp.sin(y[0]) - rates[1] * y[1]])

            return lax.fori_loop(0, 40, lambda _, y: y + 0.01 * slope(y + 0.005 * slope(y)), start)

        self.check(jax.vmap(swing), (1 + abs(normal(300, 2)), normal(300, 2)), 1e-5, "one kernel, on 300 threads")

    def test_newton(self):
        def anomaly(mean, eccentricity):
            def improve(state):
                step = (state[0] - eccentricity * jnp.sin(state[0]) - mean) / (1 - eccentricity * jnp.cos(state[0]))
                return state[0] - step, abs(step)

            return lax.while_loop(lambda state: state[1] > 1e-4, improve, (jnp.float32(3), jnp.float32(1)))[0]

        arguments = [RNG.uniform(0.1, top, 1000).astype(np.float32) for top in (6, 0.9)]
        self.check(jax.vmap(anomaly), arguments, 1e-5, "one kernel, on 1000 threads")

    def test_wave(self):
        def step(_, fields):
            before, now = fields
            curvature = sum(jnp.roll(now, 1, axis) + jnp.roll(now, -1, axis) - 2 * now for axis in range(3))
            return now, 2 * now - before + 0.1 * curvature

        self.check(lambda u: lax.fori_loop(0, 14, step, (u, u))[1], [normal(32, 32, 32)], 0)


class Movement(Simulated):
    def test_sort(self):
        self.check(jnp.sort, [normal(70001)], 0, "by radix")

    def test_top_k(self):
        self.check(lambda x: lax.top_k(x, 50), [normal(3, 20000)], 0, "by selection")

    def test_cumsum(self):
        self.check(jnp.cumsum, [integers(9, 1 << 16)], 0, "chained", reference="cpu")

    def test_message_passing(self):
        def gathered(features, sources, targets):
            return jax.ops.segment_sum(features[sources], targets, len(features))

        self.check(gathered, (normal(3000, 8), integers(3000, 40000), integers(3000, 40000)), 0, "by radix")

    def test_fft(self):
        self.check(lambda x: abs(jnp.fft.rfft2(x)), [normal(2, 64, 128)], 1e-5)
