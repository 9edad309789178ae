"""The host's side: tensors that are already on the device, graphs, memory and cancelling."""

import ctypes
import os
import subprocess
import sys
import textwrap
import types
import unittest
from pathlib import Path
from unittest import mock

import ingot
import numpy as np
from simulated import compiled, normal, text_of


class Tensor:
    """What Ingot uses of a PyTorch tensor. Its memory is pinned, so the device sees it at another address."""

    streams = []  # noqa: RUF012

    def __init__(self, values):
        driver, context, host, device = ctypes.CDLL("libcuda.so.1"), *(ctypes.c_void_p() for _ in range(3))
        driver.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0)
        driver.cuCtxPushCurrent_v2(context)
        driver.cuMemHostAlloc(ctypes.byref(host), ctypes.c_size_t(values.nbytes), 2)
        driver.cuMemHostGetDevicePointer_v2(ctypes.byref(device), host, 0)
        driver.cuCtxPopCurrent_v2(ctypes.byref(context))
        self.values, self.on_device = (
            np.frombuffer((ctypes.c_char * values.nbytes).from_address(at.value), values.dtype).reshape(values.shape)
            for at in (host, device)
        )
        self.values[...] = values
        self.dtype, self.shape = f"torch.{values.dtype}", values.shape

    def __dlpack__(self, stream):
        self.streams.append(stream)
        return self.on_device.__dlpack__()

    def __dlpack_device__(self):
        return 2, 0

    def data_ptr(self):
        return self.on_device.ctypes.data

    def new_empty(self, shape, dtype):
        return Tensor(np.empty(shape, dtype))

    def detach(self):
        return self

    resolve_conj = resolve_neg = contiguous = detach


def centred(x, y):
    return (x - x.max(0)) @ y, x.argmax(1)


@mock.patch.dict(sys.modules, torch=types.SimpleNamespace(float32=np.float32, int32=np.int32))
class Tensors(unittest.TestCase):
    arguments = normal(40, 30).round(), normal(30).round()
    text = text_of(centred, arguments)

    def test_they_are_used_in_place(self):
        results = compiled(self.text, "cuda")(*map(Tensor, self.arguments))
        for actual, expected in zip(results, centred(*self.arguments), strict=True):
            np.testing.assert_array_equal(actual.values, expected)
        self.assertEqual(len(set(Tensor.streams) - {None}), 1)

    def test_what_does_not_fit_is_named(self):
        x, y = self.arguments
        program = compiled(self.text, "cuda")
        with self.assertRaisesRegex(ingot.IngotError, "argument 1 is not a tensor on cuda:0"):
            program(Tensor(x), y)
        with self.assertRaisesRegex(ingot.IngotError, r"argument 1 is float64\[30\], expected float32\[30\]"):
            program(Tensor(x), Tensor(y.astype(np.float64)))
        with self.assertRaisesRegex(ingot.IngotError, "not compiled for the cuda back end"):
            compiled(self.text, "cpu")(Tensor(x), Tensor(y))


class Processes(unittest.TestCase):
    def output(self, script, **settings):
        head = "from test_host import *\nfrom jax import lax, numpy as jnp\nimport signal, threading\n"
        head += "sys.modules['torch'] = np\n"
        environment = os.environ | settings | {"DOUBLE_REPORT": "1"}
        words = [sys.executable, "-c", head + textwrap.dedent(script)]
        done = subprocess.run(
            words, cwd=Path(__file__).parent, env=environment, text=True, capture_output=True, timeout=100, check=False
        )
        self.assertEqual(done.returncode, 0, done.stderr)
        return done.stdout + done.stderr

    def test_graphs_are_given_new_addresses(self):
        report = self.output(
            """
            x = normal(9000, 4)
            program = compiled(text_of(lambda x: jnp.sort(x - x.max(0), 0)[0], [x]), "cuda")
            result = Tensor(x[0])
            Tensor.new_empty = lambda *_, dtype: result
            for number in range(1, 11):
                tensor = Tensor(x * number)
                for _ in range(2):
                    np.testing.assert_array_equal(program(tensor).values, (x * number).min(0) - (x * number).max(0))
            del program
        """,
            DOUBLE_CHECKS="0",
        )
        self.assertIn("graphs 8.", report)
        self.assertIn("updates 2.", report)

    def test_idle_blocks_make_room_for_a_module(self):
        self.output(
            """
            x = normal(100_000)
            compiled(text_of(jnp.negative, [x]), "cuda")(x)
            np.testing.assert_array_equal(compiled(text_of(jnp.abs, [x[:9]]), "cuda")(x[:9]), abs(x[:9]))
        """,
            DOUBLE_FREE_BYTES="1000000",
            DOUBLE_MODULE_BYTES="500000",
        )

    def test_loops_that_stay_on_the_device_can_be_cancelled(self):
        for size, is_a_graph in ((4, False), (300_000, True)):
            report = self.output(
                f"""
                x = np.ones({size}, np.float32)
                endless = lambda x: lax.while_loop(lambda x: x[0] > 0, lambda x: x[::-1] + 1, x)
                program = compiled(text_of(endless, [x]), "cuda")
                threading.Timer(1.5, os.kill, (os.getpid(), signal.SIGINT)).start()
                try:
                    program(x)
                except KeyboardInterrupt:
                    print("cancelled")
                del program
            """,
                DOUBLE_CHECKS="0",
            )
            self.assertIn("cancelled", report)
            self.assertEqual("double: loops 1." in report, is_a_graph)
