// Flies a quadrotor round a circle. At each step the controller plans twenty ahead, and only its first input is
// applied.
#include "predictive_control.h"

#include <iostream>

namespace {

using namespace control;

constexpr double kDt = 0.05;
constexpr int kHorizon = 20;
constexpr int kSteps = 100;

// The state that is wanted at a step: a position on the circle, and no care for the rest.
Tensor Target(const Tensor& step) {
  const Tensor angle = 0.5 * kDt * step;
  return Pad({Cos(angle), Sin(angle), 1}, {0}, {9});
}

}  // namespace

int main() {
  const std::pair<Tensor, Tensor> model = Quadrotor(kDt);
  const Tensor q = Diag(Where(Arange(12) < 3, 100.0, 0.1));
  const auto fly = Jit([&](const Tensor& x, const Tensor& step) {
    const auto& [a, b] = model;
    const Tensor inputs = Plan(a, b, q, 0.1 * Eye(4), x, Vmap(Target)(step + 1 + Arange(kHorizon)), 8.0);
    return MatMul(a, x) + MatMul(b, inputs[0]);
  });

  std::array<double, 12> x = {0.8};
  for (int step = 0; step < kSteps; ++step) {
    if (const Status status = fly.Update(x, step); !status.ok()) {
      std::cerr << status.message() << '\n';
      return 1;
    }
  }
  const auto miss = Norm((Tensor(x) - Target(kSteps))[Range(0, 3)]).As<double>();
  std::cout << "after " << kSteps << " steps it is " << miss << " from its target\n";
  return miss < 0.02 ? 0 : 1;
}
