"""Products and convolutions. Operands are small whole numbers, so every sum is exact in any order, in TF32 too."""

import itertools

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from simulated import RNG, Simulated

SUMS = {
    jnp.float16: jnp.float32,
    jnp.bfloat16: jnp.float32,
    jnp.float32: jnp.float32,
    jnp.int8: jnp.int32,
    jnp.uint8: jnp.int32,
}


def whole(*shape, dtype=np.float32):
    if jnp.issubdtype(dtype, jnp.integer):
        return RNG.integers(np.iinfo(dtype).min, np.iinfo(dtype).max + 1, shape).astype(dtype)
    return RNG.integers(-3, 4, shape).astype(dtype)


def product(letters, sums):
    return lambda a, b: jnp.einsum(letters, a, b, preferred_element_type=sums)


class TensorCores(Simulated):
    def exact(self, function, arguments):
        self.check(function, arguments, 0, "matrix instructions", reference="cpu")

    def test_every_type_and_orientation_with_tails(self):
        for (dtype, sums), a, b in itertools.product(SUMS.items(), ("mk", "km"), ("kn", "nk")):
            for sizes in ({"m": 80, "n": 48, "k": 176}, {"m": 37, "n": 70, "k": 45}):
                with self.subTest(dtype=dtype, a=a, b=b, sizes=sizes):
                    self.exact(product(f"{a},{b}->mn", sums), [whole(*map(sizes.get, x), dtype=dtype) for x in (a, b)])

    def test_batches_anywhere_and_several_summed_axes(self):
        sizes = {"b": 3, "m": 20, "n": 24, "k": 16, "j": 5}
        for letters in ("bmk,bkn->bmn", "mbk,nkb->nbm", "mjk,kjn->mn", "bmk,kn->bnm"):
            with self.subTest(letters):
                operands = [whole(*map(sizes.get, x), dtype=jnp.bfloat16) for x in letters.split("->")[0].split(",")]
                self.exact(product(letters, jnp.float32), operands)

    def test_a_long_sum_is_split(self):
        self.exact(product("km,kn->mn", jnp.float32), [whole(8192, n, dtype=jnp.float16) for n in (16, 24)])

    def test_producers_and_epilogues_are_fused(self):
        def layer(x, w, scale, residual):
            return jax.nn.relu((x @ w.astype(x.dtype)) * scale) + residual

        narrow = [whole(*shape, dtype=jnp.float16) for shape in ((8, 128), (200,), (8, 200))]
        arguments = narrow[0], whole(128, 200).astype(np.int8), *narrow[1:]
        self.assertEqual(self.check(layer, arguments, 0, "matrix instructions").count("\nkernel"), 1)

    def test_convolutions_and_their_gradients(self):
        for dtype, layout, stride, dilation, groups in (
            (jnp.bfloat16, "NHWC", 1, 1, 1),
            (jnp.float16, "NHWC", 2, 1, 2),
            (jnp.float32, "NCHW", 2, 1, 1),
            (jnp.float32, "NHWC", 1, 2, 1),
        ):

            def conv(x, w, layout=layout, stride=stride, dilation=dilation, groups=groups):
                return lax.conv_general_dilated(
                    x, w, (stride,) * 2, "SAME", None, (dilation,) * 2, (layout, "HWIO", layout), groups
                )

            def run(x, w, conv=conv):
                y, pull = jax.vjp(conv, x, w)
                return y, pull(jnp.sign(y))

            with self.subTest(dtype=dtype, layout=layout):
                x = whole(*map({"N": 2, "H": 9, "W": 10, "C": 16}.get, layout), dtype=dtype)
                self.exact(run, [x, whole(3, 3, 16 // groups, 24, dtype=dtype)])


class Library(Simulated):
    def exact(self, function, arguments):
        return self.check(function, arguments, 0, "kernel: the library's", reference="cpu")

    def test_every_orientation(self):
        sizes = {"b": 2, "m": 512, "n": 520, "k": 264}
        for letters in ("bmk,bkn->bmn", "bkm,bkn->bmn", "mbk,bnk->bmn", "kbm,nbk->bnm"):
            with self.subTest(letters):
                operands = [whole(*map(sizes.get, x)) for x in letters.split("->")[0].split(",")]
                self.exact(product(letters, jnp.float32), operands)

    def test_parts_of_larger_arrays_are_read_in_place(self):
        schedule = self.exact(lambda x: x[8:776, :512] @ x[:512, 256:], [whole(776, 1024, dtype=jnp.bfloat16)])
        self.assertNotIn("slice", schedule)

    def test_epilogues(self):
        a, b = whole(768, 1024), whole(1024, 768)
        for name, after in (("bias", lambda y, c: y + c[1]), ("addend", jnp.add), ("maps", jnp.maximum)):
            with self.subTest(name):
                self.exact(
                    lambda a, b, c, after=after: after(jnp.matmul(a, b, precision="highest"), c),
                    [a, b, whole(768, 768)],
                )
