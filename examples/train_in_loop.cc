// Trains a network with one hidden layer to multiply two numbers. All the steps, with their batches and gradients, are
// one loop in one compiled call.
#include <ingot/tensor.h>

#include <iostream>

namespace {

using namespace ingot;

constexpr int kSteps = 2000;
constexpr int kBatch = 32;
constexpr int kHidden = 16;
constexpr float kRate = 0.1F;

struct Network {
  Tensor first, bias, second;
  auto Fields() { return std::tie(first, bias, second); }
};

Tensor Loss(const Network& network, const Tensor& key) {
  const Tensor x = 2 * RandomUniform(key, {kBatch, 2}, F32) - 1;
  const Tensor answers = MatMul(Tanh(MatMul(x, network.first) + network.bias), network.second);
  return Mean(Square(answers - Prod(x, 1)));
}

Tensor Train(const Tensor& seed) {
  const Tensor keys = SplitKey(RandomKey(seed), 5);
  const Network start = {0.7 * RandomNormal(keys[0], {2, kHidden}, F32), 0.7 * RandomNormal(keys[1], {kHidden}, F32),
                         0.1 * RandomNormal(keys[2], {kHidden}, F32)};
  const Network trained = For(kSteps, start, [&](const Tensor& step, const Network& network) {
    const auto descend = [](const Tensor& weights, const Tensor& slope) { return weights - kRate * slope; };
    return TreeMap(descend, network, Grad(Loss)(network, FoldIn(keys[3], step)));
  });
  return Loss(trained, keys[4]);
}

}  // namespace

int main() {
  const auto loss = Jit(Train)(1).As<float>();
  std::cout << "mean squared error after " << kSteps << " steps: " << loss << " (always answering 0 gives 0.11)\n";
  return loss < 0.005F ? 0 : 1;
}
