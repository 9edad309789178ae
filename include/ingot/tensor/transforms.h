// Derivatives and vectorization of C++ functions. They nest in any order. docs/gradients.md has the conventions.
#pragma once

#include "ingot/tensor/trees.h"

namespace ingot {
namespace internal {

// Each gives the function's results, and then the derivative.
INGOT_API Tensors RunGrad(const FlatFunction& function, const Tensors& x, CallSite site);
INGOT_API Tensors RunJvp(const FlatFunction& function, const Tensors& x, const Tensors& tangents, CallSite site);
INGOT_API Tensors RunVjp(const FlatFunction& function, const Tensors& x, const Tensors& cotangents, CallSite site);

INGOT_API Tensor RunJacobian(const FlatFunction& function, const Tensor& x, CallSite site);
INGOT_API Tensors RunVmap(const FlatFunction& function, const Tensors& x, CallSite site);
INGOT_API Tensors RunCheckpoint(const FlatFunction& function, const Tensors& x, CallSite site);
// The rule takes (x..., y..., tangents or cotangents...).
INGOT_API Tensors RunWithRule(const FlatFunction& function, const FlatFunction& rule, bool is_reverse, const Tensors& x,
                              CallSite site);

// For the transforms that keep a function's signature.
template <class Function>
auto Transformed(Function function, Tensors (*run)(const FlatFunction&, const Tensors&, CallSite), CallSite site) {
  return [=]<class... Arguments>(const Arguments&... arguments) {
    ResultOf<Function, Arguments...> y;
    const auto x = std::tie(arguments...);
    return LeafReader(run(Flatly(function, x, y), Flattened(x), site)).Like(y);
  };
}

template <bool kIsReverse, class Function, class Rule>
auto WithRule(Function function, Rule rule, CallSite site) {
  return [=]<class X>(const X& x) {
    ResultOf<Function, X> y;
    const auto flat_rule = [&](const Tensors& leaves) {
      LeafReader reader(leaves);
      const auto point = reader.Like(x);
      const auto value = reader.Like(y);
      if constexpr (kIsReverse) {
        return Flattened(rule(point, value, reader.Like(y)));
      } else {
        return Flattened(rule(point, value, reader.Like(x)));
      }
    };
    return LeafReader(RunWithRule(Flatly(function, std::tie(x), y), flat_rule, kIsReverse, Flattened(x), site)).Like(y);
  };
}

}  // namespace internal

// A function that gives the pair of function(x, others...) and its gradient, a tree like x. The result is a real
// number, or a tree that starts with one.
template <class Function>
auto ValueAndGrad(Function function, CallSite site = {}) {
  return [=]<class X, class... Others>(const X& x, const Others&... others) {
    using namespace internal;
    const auto of_x = [&](const Lifted<X>& point) { return function(point, others...); };
    ResultOf<decltype(of_x), X> y;
    LeafReader results(RunGrad(Flatly(of_x, std::tie(x), y), Flattened(x), site));
    auto value = results.Like(y);
    return std::make_pair(std::move(value), results.Like(x));
  };
}

// The gradient alone.
template <class Function>
auto Grad(Function function, CallSite site = {}) {
  return
      [both = ValueAndGrad(std::move(function), site)](const auto&... arguments) { return both(arguments...).second; };
}

// Forward mode: the pair of function(x) and its change in the direction of `tangent`, a tree like x.
template <class Function, class X, class Tangent>
auto Jvp(const Function& function, const X& x, const Tangent& tangent, CallSite site = {}) {
  using namespace internal;
  ResultOf<Function, X> y;
  LeafReader results(RunJvp(Flatly(function, std::tie(x), y), Flattened(x), Flattened(tangent), site));
  auto value = results.Like(y);
  return std::make_pair(std::move(value), results.Like(y));
}

// Reverse mode: the pair of function(x) and the gradient of its inner product with `cotangent`, a tree like the result.
template <class Function, class X, class Cotangent>
auto Vjp(const Function& function, const X& x, const Cotangent& cotangent, CallSite site = {}) {
  using namespace internal;
  ResultOf<Function, X> y;
  LeafReader results(RunVjp(Flatly(function, std::tie(x), y), Flattened(x), Flattened(cotangent), site));
  auto value = results.Like(y);
  return std::make_pair(std::move(value), results.Like(x));
}

// A function that gives the derivative of function(x, others...), one tensor, by the real tensor x. Its dimensions are
// the result's and then those of x. Jacobian(Grad(f)) is the Hessian.
template <class Function>
auto Jacobian(Function function, CallSite site = {}) {
  return [=](const Tensor& x, const auto&... others) {
    return internal::RunJacobian([&](const Tensors& point) { return Tensors(1, function(point[0], others...)); }, x,
                                 site);
  };
}

// A function that applies this one to each row of its arguments, all at once, and stacks the results. What is the same
// for all rows is captured.
template <class Function>
auto Vmap(Function function, CallSite site = {}) {
  return internal::Transformed(std::move(function), internal::RunVmap, site);
}

// The same function. Reverse mode keeps only its arguments, and runs it again for the rest, which saves memory.
template <class Function>
auto Checkpoint(Function function, CallSite site = {}) {
  return internal::Transformed(std::move(function), internal::RunCheckpoint, site);
}

// The same values, with a derivative of zero.
INGOT_API Tensor StopGradient(const Tensor& x, CallSite site = {});

// The same function of one tree, with a derivative of your own, which serves both modes if it is linear in its last
// argument: rule(x, y, the tangent of x) gives the tangent of y.
template <class Function, class Rule>
auto WithJvp(Function function, Rule rule, CallSite site = {}) {
  return internal::WithRule<false>(std::move(function), std::move(rule), site);
}

// Likewise: rule(x, y, the cotangent of y) gives the cotangent of x.
template <class Function, class Rule>
auto WithVjp(Function function, Rule rule, CallSite site = {}) {
  return internal::WithRule<true>(std::move(function), std::move(rule), site);
}

}  // namespace ingot
