// Measures the worst error of each math function, and prints the table of docs/numerics.md.
//
// usage: measure_ulp [--cpu NAME] [--stride N] [FUNCTION...]
//
// The f64 functions, and the f32 functions of two arguments, are sampled against long double. The f32 functions of
// one argument are run on every input (or every Nth), against the f64 functions that were just checked.
#include <bit>
#include <cmath>
#include <random>

#include "base/error.h"
#include "interpreter/element.h"
#include "kernel/floats.h"
#include "kernel/math/bounds.h"
#include "support/elementwise.h"

namespace ingot {
namespace {

using ir::Op;
using kernel::Scalar;
using kernel::Value;

constexpr int kLanes = 16;
constexpr int64 kSamples = 1 << 20;

struct Settings {
  std::string cpu;
  int64 stride = 1;
  std::vector<std::string> names;
};

// In units of the last place of the exact value as an f32. Infinity counts as the number after the largest.
Value ErrorOf(Value result, Value exact) {
  const auto finite = [](Value x) { return Max(-0x1p128, Min(0x1p128, x)); };
  const Value got = finite(Convert(result, Scalar::kF64));
  const Value wanted = finite(exact);
  const Value power = kernel::FromBits(kernel::BitsOf(wanted) & (int64{0x7FF} << 52));
  const Value inverse = kernel::FromBits((int64{2046} << 52) - kernel::BitsOf(Min(Max(power, 0x1p-126), 0x1p127)));
  const Value error = Abs(got - wanted) * inverse * 0x1p23;
  return Select(Ne(got, got) & Ne(wanted, wanted), 0, Min(error, INFINITY));
}

double SweepF32(Op op, const Settings& settings) {
  const auto body = [&](kernel::Builder& b) {
    const kernel::Variable worst = b.NewVariable(b.Splat(b.Number(Scalar::kF64, 0), kLanes));
    b.For(b.Int(0), b.Int(int64{1} << 32), kLanes * settings.stride, [&](Value first) {
      const Value x = kernel::FromBits(Convert(first, Scalar::kI32) + b.IntVector(Scalar::kI32, Sequence(kLanes)));
      const Value exact = kernel::FloatOperation(op, Convert(x, Scalar::kF64), {});
      worst.Set(Max(ErrorOf(kernel::FloatOperation(op, x, {}), exact), worst.Get()));
    });
    b.Store(b.Argument(0), worst.Get());
  };
  std::array<double, kLanes> worst = {};
  testing::JitFunction({Scalar::kPointer}, body, settings.cpu)(worst.data());
  return std::ranges::max(worst);
}

// A quarter each of any bits, of numbers near 1 in magnitude, and of two uniform ranges.
Literal Samples(Op op, PrimitiveType type, int operand) {
  std::mt19937_64 random(operand);
  std::uniform_real_distribution<double> uniform(-1, 1);
  const bool costly = op == Op::kZeta || op == Op::kPolygamma;
  Literal array(ArrayShape(type, {costly ? kSamples / 16 : kSamples}));
  for (int64 i = 0; i < ElementCount(array.shape()); ++i) {
    double x = uniform(random);
    switch (random() % 4) {
      case 0: x = DecodeFloat(type, random()); break;
      case 1: x = std::copysign(1 + std::ldexp(uniform(random), -static_cast<int>(random() % 54)), x); break;
      case 2: x *= 3; break;
      default: x *= random() % 4 == 0 ? 750 : 30;
    }
    if (costly && operand == 0)
      x = op == Op::kZeta ? 20.5 + 19.5 * uniform(random) : static_cast<double>(random() % 171);
    if (kernel::math::MayCancel(op, x)) x = 2 + std::abs(x);
    SetElementBits(array, i, EncodeFloat(type, x));
  }
  return array;
}

double Sample(Op op, PrimitiveType type, const Settings& settings) {
  const std::array<Literal, 2> arrays = {Samples(op, type, 0), Samples(op, type, 1)};
  ir::Builder b("sample");
  ir::Values parameters;
  std::vector<const Literal*> operands;
  for (int k = 0; k < InfoOf(op).arity; ++k) {
    parameters.push_back(b.Parameter(arrays[k].shape()));
    operands.push_back(&arrays[k]);
  }
  const Literal results = testing::RunLowered(*b.Emit(op, parameters), operands, kLanes, settings.cpu);
  const FloatFormat& format = InfoOf(type).format;
  const long double top = std::ldexp(1.0L, format.bias + 1);
  double worst = 0;
  for (int64 i = 0; i < ElementCount(results.shape()); ++i) {
    const long double got = std::clamp<long double>(ElementAsDouble(results, i), -top, top);
    const long double wanted = std::clamp(
        interpreter::MathFunction(op, ElementAsDouble(arrays[0], i), ElementAsDouble(arrays[1], i)), -top, top);
    if (std::isnan(got) && std::isnan(wanted)) continue;
    const int exponent = std::clamp(std::ilogb(wanted), 1 - format.bias, format.bias);
    const auto error = static_cast<double>(std::ldexp(std::abs(got - wanted), format.mantissa_bits - exponent));
    worst = std::isnan(error) ? INFINITY : std::max(worst, error);
  }
  return worst;
}

Settings ParseArguments(const std::vector<std::string>& words) {
  Settings settings;
  for (size_t i = 0; i < words.size(); ++i) {
    if (words[i] == "--cpu" && i + 1 < words.size()) {
      settings.cpu = words[++i];
    } else if (words[i] == "--stride" && i + 1 < words.size()) {
      settings.stride = std::clamp<int64>(std::strtoll(words[++i].c_str(), nullptr, 10), 1, 1 << 20);
    } else if (std::ranges::find(ir::AllOps(), words[i], &ir::OpInfo::name) != ir::AllOps().end()) {
      settings.names.push_back(words[i]);
    } else {
      Fail("usage: measure_ulp [--cpu NAME] [--stride N] [FUNCTION...]");
    }
  }
  if (!codegen::DescribeMachine(settings.cpu).runs_here) Fail("this processor cannot run code for {}", settings.cpu);
  return settings;
}

void PrintTable(const Settings& settings) {
  fmt::print("| Function | f32 | f64 |\n|---|---|---|\n");
  for (const ir::OpInfo& info : ir::AllOps()) {
    if (info.exact || (!settings.names.empty() && std::ranges::find(settings.names, info.name) == settings.names.end()))
      continue;
    const double f32 = info.arity == 1 ? SweepF32(info.op, settings) : Sample(info.op, F32, settings);
    const auto rounded_up = [](double error) { return std::ceil(error * 100) / 100; };
    fmt::print("| {} | {:.2f} | {:.2f} |\n", info.name, rounded_up(f32), rounded_up(Sample(info.op, F64, settings)));
    std::fflush(stdout);
  }
}

}  // namespace
}  // namespace ingot

int main(int count, char** words) {
  const ingot::Status status = ingot::Guard([&] {
    ingot::PrintTable(ingot::ParseArguments({words + 1, words + count}));
  });
  if (!status.ok()) fmt::print(stderr, "measure_ulp: {}\n", status.message());
  return status.ok() ? 0 : 1;
}
