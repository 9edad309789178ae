// An extended Kalman filter for a boat that is tracked by radar. The state is (east, north, heading, speed), and the
// radar, at the origin, measures (range, bearing).
#pragma once

#include <ingot/tensor.h>

namespace tracking {

using namespace ingot;

constexpr double kDt = 0.1;

inline Tensor Move(const Tensor& x) { return x + kDt * x[3] * Tensor{Cos(x[2]), Sin(x[2]), 0, 0}; }
inline Tensor Observe(const Tensor& x) { return {Norm(x[Range(0, 2)]), Atan2(x[1], x[0])}; }

// p is the covariance of x, and q and r those of the noise in a move and in a measurement.
inline auto Step(Tensor x, Tensor p, const Tensor& z, const Tensor& q, const Tensor& r) {
  const Tensor f = Jacobian(Move)(x);
  x = Move(x);
  p = MatMul(f, p, f.T()) + q;
  const Tensor h = Jacobian(Observe)(x);
  const Tensor gain = SolvePositive(MatMul(h, p, h.T()) + r, MatMul(h, p)).T();
  return std::pair{x + MatMul(gain, z - Observe(x)), p - MatMul(gain, MatMul(h, p))};
}

}  // namespace tracking
