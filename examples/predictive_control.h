// A model-predictive controller: plans the inputs u that make x' = a x + b u follow a path, at the least quadratic
// cost.
#pragma once

#include <ingot/tensor.h>

namespace control {

using namespace ingot;

// `path` has a row for each step ahead, q and r weigh errors and inputs, and no input may exceed `limit`. Gives a row
// of inputs for each step.
inline Tensor Plan(const Tensor& a, const Tensor& b, const Tensor& q, const Tensor& r, const Tensor& x,
                   const Tensor& path, const Tensor& limit) {
  // From the last step back: the cost to come is x' p x + 2 v' x, and the best input is -(gain x + offset).
  const auto riccati = [&](const auto& cost, const Tensor& target) {
    const Tensor p = cost.first + q;
    const Tensor v = cost.second - MatMul(q, target);
    const Tensor bp = MatMul(b.T(), p);
    const Tensor curvature = r + MatMul(bp, b);
    const Tensor gain = SolvePositive(curvature, MatMul(bp, a));
    const Tensor closed = a - MatMul(b, gain);
    return std::pair{std::pair{MatMul(a.T(), p, closed), MatMul(v, closed)},
                     std::pair{gain, SolvePositive(curvature, MatMul(v, b))}};
  };
  const auto laws = Scan(std::pair{ZerosLike(q), ZerosLike(x)}, path, riccati, ScanOrder::kReverse).second;

  const auto roll_out = [&](const Tensor& state, const auto& law) {
    const Tensor u = Clip(-(MatMul(law.first, state) + law.second), -limit, limit);
    return std::pair{MatMul(a, state) + MatMul(b, u), u};
  };
  return Scan(x, laws, roll_out).second;
}

// A quadrotor near hovering, for a step of `dt`. The state is its position, angles, velocity and rates of turn, and the
// inputs are its thrust and three torques.
inline std::pair<Tensor, Tensor> Quadrotor(double dt) {
  constexpr double kGravity = 9.81;
  const Tensor slope =
      Zeros({12, 12}).At(Range(0, 6), Range(6, 12)).Set(Eye(6)).At(6, 4).Set(kGravity).At(7, 3).Set(-kGravity);
  const Tensor push = Zeros({12, 4}).At(Range(8, 12)).Set(Eye(4));
  const Tensor mean_flow = Eye(12) + slope * dt / 2 + MatMul(slope, slope) * dt * dt / 6;
  return {Eye(12) + MatMul(mean_flow, slope) * dt, MatMul(mean_flow, push) * dt};
}

}  // namespace control
