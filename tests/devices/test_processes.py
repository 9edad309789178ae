"""Several processes under jax.distributed, all on the loopback interface."""

import os
import signal
import socket
import subprocess
import sys
import unittest
from pathlib import Path

from numpy.testing import assert_allclose

EXAMPLE = Path(__file__).parents[2] / "examples/train_parallel.py"
PATIENCE = 300
# JAX's CPU platform would bring a Gloo of its own, which uses the machine's public address.
ENVIRONMENT = os.environ | {"JAX_PLATFORMS": "ingot"}

# Process 1 meets its fate after one good step. JAX's own heartbeat would take 100 seconds to notice.
PEER = """
import os, signal, sys
import jax, numpy as np
address, count, me, fate = sys.argv[1], *map(int, sys.argv[2:])
jax.distributed.initialize(address, count, me, coordinator_bind_address=address)
total = jax.pmap(lambda x: jax.lax.psum(x, "i"), "i")
print("sum", np.asarray(total(np.ones(1)))[0], flush=True)
if me == 1:
    os.kill(os.getpid(), fate)
try:
    np.asarray(total(np.ones(1)))
except jax.errors.JaxRuntimeError as error:
    print("error", error, flush=True)
sys.stdin.read()  # the coordinator lives in process 0, and JAX aborts the others once that is gone
os._exit(0)
"""

# Each process has two devices. Device 1 fails while device 0 waits for process 1, which is still busy.
SIBLINGS = """
import os, sys, time
import jax, numpy as np
from jax.experimental import io_callback
address, me = sys.argv[1], int(sys.argv[2])
jax.config.update("jax_cpu_collectives_implementation", None)
jax.distributed.initialize(address, 2, me, coordinator_bind_address=address)
mesh = jax.sharding.Mesh(np.reshape(jax.devices(), (2, 2)), ("process", "local"))
everywhere, last = jax.NamedSharding(mesh, jax.P()), jax.sharding.SingleDeviceSharding(jax.devices()[-1])
def mark():
    x = jax.lax.rng_uniform(0.0, 1.0, ())
    return x, io_callback(lambda x: np.int32(me), np.int32(0), x, sharding=last)
print("said", *(np.asarray(x.addressable_data(0)) for x in jax.jit(mark, out_shardings=everywhere)()), flush=True)
def load(i):
    time.sleep([0, 1, 1000, 1000][int(i)])
    return np.asarray(i) if i != 1 else 1 // 0
def step():
    i = jax.lax.axis_index(("process", "local"))
    return jax.lax.psum(jax.pure_callback(load, i, i), "process")
try:
    jax.jit(jax.shard_map(step, mesh=mesh, in_specs=(), out_specs=jax.P(), check_vma=False))()
except jax.errors.JaxRuntimeError as error:
    print("said", "ZeroDivisionError" in str(error), flush=True)
time.sleep(1000)
"""


def free_address():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return f"127.0.0.1:{probe.getsockname()[1]}"


def losses(*arguments, devices=1):
    command = [sys.executable, EXAMPLE, "--width=16", "--batch=4", *arguments]
    environment = ENVIRONMENT | {"INGOT_DEVICES": str(devices)}
    result = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=PATIENCE)
    assert result.returncode == 0, result.stderr
    return [float(word) for word in result.stdout.partition("losses:")[2].splitlines()[0].split()]


class Processes(unittest.TestCase):
    def test_two_give_the_losses_of_one(self):
        expected = losses()
        self.assertEqual(len(expected), 20)
        assert_allclose(losses("--processes=2", "--method=shard_map"), expected, rtol=1e-5)
        assert_allclose(losses("--processes=2", "--method=jit", devices=2), expected, rtol=1e-5)

    @unittest.skipUnless(os.environ.get("INGOT_LONG_TESTS"), "set INGOT_LONG_TESTS=1")
    def test_every_count_and_method_gives_the_losses_of_one(self):
        expected = losses()
        for method in ("--method=shard_map", "--method=jit"):
            for count in (2, 4):
                assert_allclose(losses(f"--processes={count}", method), expected, rtol=1e-5)
                assert_allclose(losses(method, devices=count), expected, rtol=1e-5)

    def assert_the_others_fail(self, count, fate, timeout):
        address = free_address()
        environment = ENVIRONMENT | {"INGOT_DEVICES": "1", "INGOT_PEER_TIMEOUT": str(timeout)}
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL, "text": True}
        peers = []
        for me in range(count):
            command = [sys.executable, "-c", PEER, address, *map(str, (count, me, int(fate)))]
            peers.append(self.enterContext(subprocess.Popen(command, env=environment, **pipes)))
            self.addCleanup(peers[-1].kill)
        for peer in peers[:1] + peers[2:]:
            lines = (line for line in peer.stdout if line.startswith(("sum", "error")))
            self.assertEqual(next(lines), f"sum {count}.0\n")
            self.assertRegex(next(lines), r"communication with process \d failed")

    def test_they_share_a_seed_and_a_named_caller_and_a_failure_wakes_the_siblings(self):
        address, said = free_address(), []
        settings = {"JAX_PLATFORMS": "ingot,cpu", "INGOT_DEVICES": "2", "INGOT_PEER_TIMEOUT": "1000"}
        for me in "01":
            command = [sys.executable, "-c", "import signal; signal.alarm(120)" + SIBLINGS, address, me]
            pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL, "text": True}
            peer = self.enterContext(subprocess.Popen(command, env=ENVIRONMENT | settings, **pipes))
            self.addCleanup(peer.kill)
            said.append(line.split()[1:] for line in peer.stdout if line.startswith("said"))
        first = next(said[0])
        self.assertEqual((first, first[1]), (next(said[1]), "1"))
        self.assertEqual(next(said[0]), ["True"])

    def test_a_killed_peer_is_an_error_in_the_others(self):
        self.assert_the_others_fail(3, signal.SIGKILL, PATIENCE)

    def test_a_stalled_peer_is_an_error_after_the_timeout(self):
        self.assert_the_others_fail(2, signal.SIGSTOP, 5)
