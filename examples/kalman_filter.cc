// Finds how noisy a radar is from its measurements alone, by a gradient through the whole filter, and then tracks with
// it.
#include "kalman_filter.h"

#include <cmath>
#include <iostream>

namespace {

using namespace tracking;

constexpr int kMeasurements = 150;

// The negative log-likelihood of the measurements, for each of them.
Tensor Surprise(const Tensor& log_noise, const Tensor& start, const Tensor& q, const Tensor& zs) {
  const Tensor r = Diag(Exp(2 * log_noise));
  const auto step = [&](const auto& belief, const Tensor& z) {
    const auto& [x, p] = belief;
    const Tensor f = Jacobian(Move)(x);
    const Tensor h = Jacobian(Observe)(Move(x));
    const Tensor s = MatMul(h, MatMul(f, p, f.T()) + q, h.T()) + r;
    const Tensor error = z - Observe(Move(x));
    return std::pair{Step(x, p, z, q, r), (MatMul(error, Solve(s, error)) + LogAbsDet(s)) / 2};
  };
  return Mean(Scan(std::pair{start, 0.1 * Eye(4)}, zs, step).second);
}

}  // namespace

int main() {
  const Tensor start = {20, 10, 1.0, 2};
  const Tensor drift = {0.01, 0.01, 0.02, 0.02};
  const Tensor q = Diag(Square(drift));
  const Tensor true_noise = {0.5, 0.02};

  const Tensor keys = SplitKey(RandomKey(7));
  const auto sail = [](const Tensor& x, const Tensor& push) { return std::pair{Move(x) + push, Move(x) + push}; };
  const Tensor path = Scan(start, drift * RandomNormal(keys[0], {kMeasurements, 4}), sail).second;
  const Tensor zs = Vmap(Observe)(path) + true_noise * RandomNormal(keys[1], {kMeasurements, 2});

  const auto fit = Jit([&](const Tensor& guess, const Tensor& measured) {
    const auto descend = [&](const Tensor&, const Tensor& at) {
      return at - 0.4 * Clip(Grad(Surprise)(at, start, q, measured), -1, 1);
    };
    return Exp(For(20, Log(guess), descend));
  });
  const Tensor noise = fit(Tensor{0.1, 0.1}, zs);
  std::cout << "noise " << true_noise << " was found to be " << noise << '\n';

  // From here on the state lives in plain arrays, which each step updates in place.
  const auto step = Jit(Step);
  auto x = start.As<std::array<double, 4>>();
  double p[4][4] = {{0.1}, {0, 0.1}, {0, 0, 0.1}, {0, 0, 0, 0.1}};
  const Tensor r = Diag(Square(noise));
  const std::span<const double> stream = zs.literal().data<double>();
  for (size_t at = 0; at < stream.size(); at += 2) {
    if (const Status status = step.Update(std::tie(x, p), stream.subspan(at, 2), q, r); !status.ok()) {
      std::cerr << status.message() << '\n';
      return 1;
    }
  }
  const auto miss = Norm((Tensor(x) - path[-1])[Range(0, 2)]).As<double>();
  std::cout << "the last position is missed by " << miss << '\n';
  return Max(Abs(noise / true_noise - 1)).As<double>() < 0.2 && miss < 0.5 ? 0 : 1;
}
