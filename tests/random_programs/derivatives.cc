#include <cmath>

#include "formats/hlo_printer.h"
#include "interpreter/interpreter.h"
#include "random_programs/differentiable.h"
#include "support/compare.h"
#include "transforms/graphs.h"

namespace ingot::testing {
namespace {

using Arrays = std::vector<Literal>;
using transforms::After;
using transforms::Mask;

Arrays Unpacked(const Literal& packed) {
  Arrays arrays;
  for (const Literal* array : Leaves(packed)) arrays.push_back(*array);
  return arrays;
}

Arrays Interpreted(const ir::GraphPtr& graph, const Arrays& arguments) {
  return Unpacked(interpreter::Evaluate(*graph, arguments));
}

std::vector<double> NumbersIn(const Arrays& arrays) {
  std::vector<double> numbers;
  for (const Literal& array : arrays)
    numbers.insert(numbers.end(), array.data<double>().begin(), array.data<double>().end());
  return numbers;
}

double InnerProduct(const Arrays& a, const Arrays& b) {
  const std::vector<double> numbers = NumbersIn(a);
  return std::inner_product(numbers.begin(), numbers.end(), NumbersIn(b).begin(), 0.0);
}

// a * x + b * y
Arrays Mixed(double a, Arrays x, double b, const Arrays& y) {
  for (size_t i = 0; i < x.size(); ++i) {
    for (size_t k = 0; k < x[i].data<double>().size(); ++k)
      x[i].data<double>()[k] = a * x[i].data<double>()[k] + b * y[i].data<double>()[k];
  }
  return x;
}

// Relative to the larger of their size and 1. NaN agrees with nothing.
bool Agree(const Arrays& a, const Arrays& b, double tolerance) {
  const Arrays difference = Mixed(1, a, -1, b);
  return std::sqrt(InnerProduct(difference, difference)) <= tolerance * std::max(std::sqrt(InnerProduct(b, b)), 1.0);
}

Arrays RandomLike(Random& random, Arrays arrays) {
  for (Literal& array : arrays) {
    for (double& value : array.data<double>()) value = 2 * random.Fraction() - 1;
  }
  return arrays;
}

// Two members, which share some of their arguments.
bool BatchAgrees(Random& random, const Program& program) {
  Mask batched;
  Arrays second = RandomLike(random, program.arguments);
  Arrays both = program.arguments;
  const auto stacked = [](const Literal& a, const Literal& b) {
    return Literal::Of<double>(Joined({2}, a.shape().dimensions()), NumbersIn({a, b}));
  };
  for (size_t i = 0; i < both.size(); ++i) {
    batched.push_back(random.Percent(60));
    if (batched[i]) both[i] = stacked(both[i], second[i]);
    if (!batched[i]) second[i] = both[i];
  }
  Arrays expected = Interpreted(program.graph, program.arguments);
  second = Interpreted(program.graph, second);
  for (size_t i = 0; i < expected.size(); ++i) expected[i] = stacked(expected[i], second[i]);
  return Agree(Interpreted(transforms::VmapGraph(program.graph, batched, 2), both), expected, 1e-9);
}

// Leaves the gradient in the program's place.
std::optional<std::string> CheckOneOrder(Random& random, Program& program) {
  constexpr double kStep = 1e-5;
  const Arrays x = program.arguments;
  const Arrays y = Interpreted(program.graph, x);
  const Arrays tangents = RandomLike(random, x);
  const Arrays cotangents = RandomLike(random, y);
  const auto measured = [&](double step) {
    const auto at = [&](double offset) { return Interpreted(program.graph, Mixed(1, x, offset, tangents)); };
    return Mixed(0.5 / step, at(step), -0.5 / step, at(-step));
  };
  const Arrays slope = measured(kStep);
  if (!Agree(measured(kStep / 3), slope, 1e-7)) return std::nullopt;
  if (!BatchAgrees(random, program)) return "a batch differs from its members";

  const Mask inputs(x.size(), true);
  const Mask outputs(y.size(), true);
  const Arrays forward = Interpreted(transforms::JvpGraph(program.graph, inputs, outputs), Joined(x, tangents));
  if (!Agree(transforms::Sublist(forward, 0, y.size()), y, 1e-9)) return "forward mode changes the results";
  if (!Agree(After(forward, y.size()), slope, 1e-6)) return "forward mode differs from finite differences";

  program = {transforms::VjpGraph(program.graph, inputs, outputs), Joined(x, cotangents), program.options};
  const Arrays reverse = Interpreted(program.graph, program.arguments);
  if (!Agree(transforms::Sublist(reverse, 0, y.size()), y, 1e-9)) return "reverse mode changes the results";
  const auto product = [](const Arrays& a, const Arrays& b) { return Arrays{Literal::R0(InnerProduct(a, b))}; };
  return Agree(product(After(reverse, y.size()), tangents), product(After(forward, y.size()), cotangents), 1e-9)
             ? ""
             : "reverse mode differs from forward mode";
}

}  // namespace

std::optional<std::string> CheckDerivatives(uint64 seed, Options options) {
  Random random(~seed);
  const Program generated = GenerateDifferentiable(seed);
  Program program = generated;
  std::optional<std::string> failure = CheckOneOrder(random, program);
  if (!failure) return failure;
  options.tier = Tier::kQuick;
  if (failure->empty() && !Agree(Unpacked(RunGuarded(program.graph, program.arguments, options)),
                                 Interpreted(program.graph, program.arguments), 1e-8))
    failure = "the compiled gradient differs from the interpreted one";
  if (failure->empty()) {
    failure = CheckOneOrder(random, program).value_or("");
    if (!failure->empty()) *failure += ", for the gradient";
  }
  return failure->empty() ? "" : *failure + "\n" + formats::PrintHlo(*generated.graph);
}

}  // namespace ingot::testing
