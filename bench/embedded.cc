// Times the examples' Kalman filter and predictive controller, called through Jit on Eigen's matrices, beside the same
// mathematics in Eigen's fixed-size types. It checks that the two agree. bench/README.md has the command.
#include <ingot/eigen.h>

#include <Eigen/Dense>
#include <algorithm>
#include <chrono>
#include <cstdio>

#include "../examples/kalman_filter.h"
#include "../examples/predictive_control.h"

namespace {

template <int kRows, int kColumns = 1>
using Matrix = Eigen::Matrix<double, kRows, kColumns>;
using ingot::Jit;
using ingot::Tensor;
using tracking::kDt;

[[gnu::noinline]] void ExtendedStep(Matrix<4>& x, Matrix<4, 4>& p, const Matrix<2>& z, const Matrix<4, 4>& q,
                                    const Matrix<2, 2>& r) {
  const double c = kDt * std::cos(x[2]);
  const double s = kDt * std::sin(x[2]);
  Matrix<4, 4> f;
  f << 1, 0, -x[3] * s, c, 0, 1, x[3] * c, s, 0, 0, 1, 0, 0, 0, 0, 1;
  x += x[3] * Matrix<4>(c, s, 0, 0);
  p = f * p * f.transpose() + q;
  const double range = x.head<2>().norm();
  Matrix<2, 4> h;
  h << x[0] / range, x[1] / range, 0, 0, -x[1] / (range * range), x[0] / (range * range), 0, 0;
  const Matrix<2, 4> hp = h * p;
  const Matrix<4, 2> gain = (hp * h.transpose() + r).llt().solve(hp).transpose();
  x += gain * (z - Matrix<2>(range, std::atan2(x[1], x[0])));
  p -= gain * hp;
}

template <int kStates, int kMeasured>
struct LinearFilter {
  Matrix<kStates, kStates> f = Matrix<kStates, kStates>::Random() / kStates;
  Matrix<kMeasured, kStates> h = Matrix<kMeasured, kStates>::Random();
  Matrix<kStates, kStates> q = Matrix<kStates, kStates>::Identity();
  Matrix<kMeasured, kMeasured> r = Matrix<kMeasured, kMeasured>::Identity();
  Matrix<kMeasured> z = Matrix<kMeasured>::Random();

  [[gnu::noinline]] void Step(Matrix<kStates>& x, Matrix<kStates, kStates>& p) const {
    x = f * x;
    p = f * p * f.transpose() + q;
    const Matrix<kMeasured, kStates> hp = h * p;
    const Matrix<kStates, kMeasured> gain = (hp * h.transpose() + r).llt().solve(hp).transpose();
    x += gain * (z - h * x);
    p -= gain * hp;
  }
};

auto LinearStep(Tensor x, Tensor p, const Tensor& z, const Tensor& f, const Tensor& h, const Tensor& q,
                const Tensor& r) {
  x = MatMul(f, x);
  p = MatMul(f, p, f.T()) + q;
  const Tensor gain = SolvePositive(MatMul(h, p, h.T()) + r, MatMul(h, p)).T();
  return std::pair{x + MatMul(gain, z - MatMul(h, x)), p - MatMul(gain, MatMul(h, p))};
}

constexpr int kHorizon = 20;
template <int kColumns>
using Rows = Eigen::Matrix<double, kHorizon, kColumns, Eigen::RowMajor>;

[[gnu::noinline]] Rows<4> EigenPlan(const Matrix<12, 12>& a, const Matrix<12, 4>& b, const Matrix<12, 12>& q,
                                    const Matrix<4, 4>& r, Matrix<12> x, const Rows<12>& path, double limit) {
  Matrix<12, 12> p = Matrix<12, 12>::Zero();
  Matrix<12> v = Matrix<12>::Zero();
  std::array<Matrix<4, 12>, kHorizon> gains;
  std::array<Matrix<4>, kHorizon> offsets;
  for (int step = kHorizon - 1; step >= 0; --step) {
    p += q;
    v -= q * path.row(step).transpose();
    const Matrix<4, 12> bp = b.transpose() * p;
    const Eigen::LLT<Matrix<4, 4>> curvature(r + bp * b);
    gains[step] = curvature.solve(bp * a);
    offsets[step] = curvature.solve(b.transpose() * v);
    const Matrix<12, 12> closed = a - b * gains[step];
    p = a.transpose() * p * closed;
    v = closed.transpose() * v;
  }
  Rows<4> inputs;
  for (int step = 0; step < kHorizon; ++step) {
    const Matrix<4> u = (-(gains[step] * x + offsets[step])).cwiseMax(-limit).cwiseMin(limit);
    x = a * x + b * u;
    inputs.row(step) = u;
  }
  return inputs;
}

template <class Call>
double Nanoseconds(int calls, const Call& call) {
  const auto start = std::chrono::steady_clock::now();
  for (int i = 0; i < calls; ++i) call(i);
  return std::chrono::duration<double, std::nano>(std::chrono::steady_clock::now() - start).count() / calls;
}

// The medians of alternating rounds.
template <class InEigen, class InIngot>
void Race(const char* name, int calls, const InEigen& in_eigen, const InIngot& in_ingot) {
  constexpr int kRounds = 101;
  std::vector<double> eigen;
  std::vector<double> ingot;
  for (int round = 0; round < kRounds; ++round) {
    eigen.push_back(Nanoseconds(calls, in_eigen));
    ingot.push_back(Nanoseconds(calls, [&](int i) {
      if (const ingot::Status status = in_ingot(i); !status.ok()) ingot::internal::Die(status.message());
    }));
  }
  std::ranges::sort(eigen);
  std::ranges::sort(ingot);
  std::printf("%-32s Eigen %7.0f ns   Ingot %7.0f ns   ratio %.2f\n", name, eigen[kRounds / 2], ingot[kRounds / 2],
              eigen[kRounds / 2] / ingot[kRounds / 2]);
}

bool RaceExtendedFilter() {
  constexpr int kSteps = 500;
  std::vector<Matrix<2>> zs;
  for (int i = 0; i < kSteps; ++i)
    zs.emplace_back(Matrix<2>(20 + std::sin(i / 80.0), 0.5 + 0.3 * std::sin(i * 2 * M_PI / kSteps)) +
                    0.01 * Matrix<2>::Random());
  const Matrix<4, 4> q = 0.01 * Matrix<4, 4>::Identity();
  const Matrix<2, 2> r = 0.01 * Matrix<2, 2>::Identity();
  Matrix<4> x[2];
  Matrix<4, 4> p[2];
  const auto restart = [&](int i, int side) {
    if (i > 0) return;
    x[side] = {17, 10, 2, 1};
    p[side].setIdentity();
  };
  const auto step = Jit(tracking::Step);
  Race(
      "extended filter, 4 states", kSteps,
      [&](int i) {
        restart(i, 0);
        ExtendedStep(x[0], p[0], zs[i], q, r);
      },
      [&](int i) {
        restart(i, 1);
        return step.Update(std::tie(x[1], p[1]), zs[i], q, r);
      });
  return x[0].isApprox(x[1], 1e-6) && p[0].isApprox(p[1], 1e-6);
}

template <int kStates, int kMeasured>
bool RaceLinearFilter(const char* name) {
  const LinearFilter<kStates, kMeasured> model;
  Matrix<kStates> x[2] = {Matrix<kStates>::Zero(), Matrix<kStates>::Zero()};
  Matrix<kStates, kStates> p[2] = {model.q, model.q};
  const auto step = Jit(LinearStep);
  Race(
      name, 500, [&](int) { model.Step(x[0], p[0]); },
      [&](int) { return step.Update(std::tie(x[1], p[1]), model.z, model.f, model.h, model.q, model.r); });
  return x[0].isApprox(x[1], 1e-9) && p[0].isApprox(p[1], 1e-9);
}

bool RaceController() {
  const std::pair<Tensor, Tensor> model = control::Quadrotor(0.05);
  const auto a = model.first.As<Matrix<12, 12>>();
  const auto b = model.second.As<Matrix<12, 4>>();
  const Matrix<12, 12> q = 10 * Matrix<12, 12>::Identity();
  const Matrix<4, 4> r = Matrix<4, 4>::Identity();
  const Matrix<12> x = Matrix<12>::Random();
  const Rows<12> path = Rows<12>::Random();
  Rows<4> inputs[2];
  const auto plan = Jit(control::Plan);
  Race(
      "controller, 12 states, 20 steps", 20, [&](int) { inputs[0] = EigenPlan(a, b, q, r, x, path, 8); },
      [&](int) { return plan.Into(inputs[1], a, b, q, r, x, path, 8.0); });
  return inputs[0].isApprox(inputs[1], 1e-9);
}

}  // namespace

int main() {
  const bool agree[] = {RaceExtendedFilter(), RaceLinearFilter<4, 2>("linear filter, 4 states"),
                        RaceLinearFilter<6, 3>("linear filter, 6 states"),
                        RaceLinearFilter<12, 6>("linear filter, 12 states"), RaceController()};
  if (std::ranges::count(agree, false) == 0) return 0;
  std::puts("the results differ");
  return 1;
}
