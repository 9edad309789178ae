"""What torch.compile promises beyond values: views, mutation, strides, seeds, errors, and export."""

import subprocess
import sys
import tempfile
import unittest
import warnings
from pathlib import Path
from unittest import mock

import ingot
import numpy as np
import torch
from ingot import _program
from torch import nn

sys.path.append(str(Path(__file__).parents[1] / "python"))
from linked import run_linked


def compiled(function, **settings):
    return torch.compile(function, backend="ingot", fullgraph=True, **settings)


def network():
    torch.manual_seed(0)
    body = (
        nn.Conv2d(3, 8, 3, 2, 1),
        nn.BatchNorm2d(8),
        nn.ReLU(),
        nn.MaxPool2d(2),
        nn.Conv2d(8, 8, 3, groups=2, padding=1),
    )
    head = nn.AvgPool2d(2), nn.Flatten(2), nn.TransformerEncoderLayer(4, 2, 16, 0.2, batch_first=True), nn.Dropout(0.3)
    return nn.Sequential(*body, *head, nn.Flatten(), nn.Linear(32, 5))


class BackendTest(unittest.TestCase):
    def setUp(self):
        torch.compiler.reset()
        self.enterContext(warnings.catch_warnings())
        warnings.filterwarnings("error", "Ingot leaves")

    def test_strided_inputs_are_read_in_place_and_results_keep_their_strides(self):
        base = torch.randn(4, 6, 8)
        function = compiled(lambda x: x.sin() * 2, dynamic=False)
        for x in (
            base,
            base.permute(2, 0, 1),
            base[1:, ::2, 3:],
            base[:1].expand(3, 6, 8),
            base.unfold(2, 3, 1),
            base[:0],
        ):
            torch.testing.assert_close(function(x), x.sin() * 2, check_stride=True)
            with torch.profiler.profile() as profile:
                function(x)
            self.assertEqual({e.name for e in profile.events() if "aten" in e.name}, {"aten::empty_strided"})

    def test_views_alias_and_mutations_show(self):
        def function(x, y):
            x[1].add_(y)
            z = x * 2
            return x.t(), z, z[1:]

        x, y = torch.randn(3, 4), torch.randn(4)
        wanted = function(x.clone(), y)
        found = compiled(function)(x, y)
        torch.testing.assert_close(found, wanted, check_stride=True)
        self.assertEqual((found[0].data_ptr(), found[2].data_ptr()), (x.data_ptr(), found[1][1].data_ptr()))

    def test_dynamic_shapes(self):
        def function(x):
            return x.reshape(x.shape[0] * 2, -1).softmax(0).t() / x.shape[0]

        dynamic = compiled(function, dynamic=True)
        for rows in 3, 8, 5:
            x = torch.randn(rows, 6)
            torch.testing.assert_close(dynamic(x), function(x), check_stride=True)

    def test_changing_sizes_share_a_compilation_in_training_too(self):
        torch.manual_seed(0)
        model = nn.Sequential(nn.Embedding(50, 24), nn.TransformerEncoderLayer(24, 3, 40, 0.0, batch_first=True))
        dynamic = compiled(model, dynamic=True)
        with mock.patch.object(_program, "from_graph", wraps=_program.from_graph) as exact:
            for shape in (7, 30), (5, 19), (2, 31), (6, 11), (4, 9):
                tokens = torch.randint(50, shape)
                found, wanted = (
                    torch.autograd.grad(each(tokens).sin().mean(), [*model.parameters()]) for each in (dynamic, model)
                )
                torch.testing.assert_close(found, wanted)
        self.assertEqual(exact.call_count, 2)  # the first sizes, forward and backward

    def test_an_operator_that_ingot_lacks_runs_in_pytorch_and_is_named_once(self):
        def function(x):
            return torch.special.airy_ai(torch.special.airy_ai(x + 1) * 2)[x > 0].exp()

        x = torch.randn(9)
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            torch.testing.assert_close(compiled(function)(x), function(x))
        self.assertEqual(sum("airy_ai" in str(each.message) for each in caught), 1)

    def test_errors_are_those_of_eager_code(self):
        with self.assertRaisesRegex(IndexError, "out of range"):
            compiled(nn.Embedding(4, 2))(torch.tensor([4]))
        with self.assertRaises(torch.linalg.LinAlgError):
            compiled(torch.linalg.cholesky)(-torch.eye(3))
        with self.assertRaisesRegex(RuntimeError, "divided by zero"):
            compiled(lambda a: a // (a - 1))(torch.arange(3))

    def test_training_follows_eager_code_with_dropout_and_batch_norm(self):
        runs = []
        for wrap in lambda model: model, compiled:
            model = network()
            forward, optimizer, losses = wrap(model), torch.optim.SGD(model.parameters(), 0.1), []
            for _ in range(4):
                optimizer.zero_grad()
                losses.append(nn.functional.cross_entropy(forward(torch.randn(6, 3, 16, 16)), torch.randint(5, (6,))))
                losses[-1].backward()
                optimizer.step()
            runs.append((losses, model.state_dict()))
        torch.testing.assert_close(*runs, rtol=1e-3, atol=1e-4)

    def test_changed_weights_are_seen(self):
        model, x = nn.Linear(512, 1024).requires_grad_(False), torch.randn(8, 512)
        forward = compiled(model)
        forward(x)
        model.weight.data.mul_(2)
        torch.testing.assert_close(forward(x), model(x), rtol=1e-4, atol=1e-4)

    def test_export(self):
        folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        model, x = network().eval(), torch.randn(2, 3, 16, 16)
        wanted = model(x).detach().numpy()
        ingot.export(model, x, path=folder / "module")
        ingot.export(torch.export.export(model, (x,)), path=folder / "program")
        for name in "module", "program":
            np.testing.assert_allclose(run_linked(folder / name, [x.numpy()], [wanted])[0], wanted, atol=1e-5)

    def test_an_exported_buffer_that_changes_is_updated_in_place(self):
        class Total(nn.Module):
            def __init__(self):
                super().__init__()
                self.total = nn.Buffer(torch.zeros(3))

            def forward(self, x):
                return self.total.add_(x) * 2

        folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        ingot.export(Total(), torch.zeros(3), path=folder / "total")
        state, x, y = np.ones(3, "f"), np.arange(3, dtype="f"), np.empty(3, "f")
        run_linked(folder / "total", [state, x], [state, y], in_place=True)
        np.testing.assert_array_equal([state, y], [[1, 2, 3], [2, 4, 6]])

    def test_it_needs_no_jax_and_starts_no_pool_of_its_own(self):
        script = """if True:
            import os, sys, torch
            sys.modules["jax"] = None
            os.environ["INGOT_TIER"] = "optimized"  # or a thread would wait to compile
            torch.set_num_threads(2)
            x = torch.randn(512, 512)
            torch.compile(lambda x: x @ x, backend="aot_eager")(x)
            before = len(os.listdir("/proc/self/task"))
            torch.testing.assert_close(torch.compile(lambda x: x @ x, backend="ingot")(x), x @ x, rtol=1e-3, atol=1e-3)
            assert len(os.listdir("/proc/self/task")) == before"""
        subprocess.run([sys.executable, "-c", script], check=True)
