"""usage: ways_in.py classifier.onnx    Runs an ONNX model and a PyTorch module on the installed package."""

import sys

import ingot.onnx
import torch

points = torch.tensor([[-0.21, 0.45], [0.5, -0.05]])
outputs = ingot.onnx.InferenceSession(sys.argv[1]).run(None, {"points": points.numpy()})
torch.testing.assert_close(torch.from_numpy(outputs[-1]).sum(-1), torch.ones(2))

module = torch.nn.Sequential(torch.nn.Linear(2, 8), torch.nn.GELU())
torch.testing.assert_close(torch.compile(module, backend="ingot", fullgraph=True)(points), module(points))
