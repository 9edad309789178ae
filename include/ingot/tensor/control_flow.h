// Loops and branches that become part of a compiled program. Each function is traced, rather than run at every step,
// and may capture any tensor. A C++ loop would instead be written out in full.
#pragma once

#include "ingot/tensor/trees.h"

namespace ingot {
namespace internal {

struct LoopRequest {
  const char* name;
  CallSite site;
  Tensors state;
  Tensors sequences = {};           // a step takes a row of each
  std::optional<int64> steps = {};  // the most
  FlatFunction condition = {};      // (step, state...) -> whether to go on
  FlatFunction body = {};           // (step, state..., rows...) -> (state..., rows to stack...)
  bool stacks = false;
  bool is_reversed = false;
};

INGOT_API Tensors RunLoop(LoopRequest loop);
INGOT_API Tensors RunBranch(bool is_if, const Operand& selector, const std::vector<FlatFunction>& branches);
// Fails the trace if they differ.
INGOT_API void ExpectSameCounts(const std::vector<size_t>& found, const std::vector<size_t>& expected, CallSite site);

// Counts a tree's leaves, and if asked the parts of each of its lists.
template <bool kListsToo>
struct Counter {
  std::vector<size_t> counts = {0};

  void operator()(const auto& /*leaf*/) { ++counts[0]; }
  void operator()(std::nullptr_t, size_t length) {
    if (kListsToo) counts.push_back(length);
  }
};

// The leaves of a tree that takes the place of another.
template <class Tree, class Other>
Tensors LeavesFor(const Tree& tree, const Other& other, CallSite site) {
  Counter<std::is_same_v<Lifted<Tree>, Lifted<Other>>> found, expected;
  ForEachLeaf(tree, found);
  ForEachLeaf(other, expected);
  ExpectSameCounts(found.counts, expected.counts, site);
  return Flattened(tree);
}

template <class State, class Body>
FlatFunction Stepping(const State& state, const Body& body, CallSite site) {
  return [&, site](const Tensors& leaves) {
    LeafReader reader(leaves);
    const Tensor step = reader.Next();
    return LeavesFor(body(step, reader.Like(state)), state, site);
  };
}

template <class First, class... Others>
auto Branch(bool is_if, const Operand& selector, const First& first, const Others&... others) {
  ResultOf<First> form;
  const std::tuple<> none;
  const auto flat = [&](const auto& branch) {
    return FlatFunction([&](const Tensors&) { return LeavesFor(branch(), form, selector.site); });
  };
  return LeafReader(RunBranch(is_if, selector, {Flatly(first, none, form), flat(others)...})).Like(form);
}

}  // namespace internal

// Runs state = body(i, state) for i from 0 up to `count`. The state keeps its shapes and types.
template <class State, class Body>
auto For(int64 count, const State& initial, const Body& body, CallSite site = {}) {
  using namespace internal;
  return LeafReader(RunLoop({.name = "For",
                             .site = site,
                             .state = Flattened(initial),
                             .steps = count,
                             .body = Stepping(initial, body, site)}))
      .Like(initial);
}

template <std::floating_point Count, class... Others>
void For(Count count, const Others&... others) = delete;

// The same for a count that is data. Grad needs `max_steps`, after which the loop stops in any case.
template <class State, class Body>
auto For(const Tensor& count, const State& initial, const Body& body, std::optional<int64> max_steps = {},
         CallSite site = {}) {
  using namespace internal;
  const auto goes_on = [&](const Tensors& leaves) { return Tensors(1, Operand(leaves[0], site) < count); };
  return LeafReader(RunLoop({.name = "For",
                             .site = site,
                             .state = Flattened(initial),
                             .steps = max_steps,
                             .condition = goes_on,
                             .body = Stepping(initial, body, site)}))
      .Like(initial);
}

// Runs state = body(state) for as long as condition(state). Grad needs `max_steps`, after which the loop stops in any
// case.
template <class State, class Condition, class Body>
auto While(const State& initial, const Condition& condition, const Body& body, std::optional<int64> max_steps = {},
           CallSite site = {}) {
  using namespace internal;
  const auto test = [&](const Tensors& leaves) {
    return Flattened(condition(LeafReader(Tensors(leaves.begin() + 1, leaves.end())).Like(initial)));
  };
  const auto step = [&](const Tensor&, const Lifted<State>& state) { return body(state); };
  return LeafReader(RunLoop({.name = "While",
                             .site = site,
                             .state = Flattened(initial),
                             .steps = max_steps,
                             .condition = test,
                             .body = Stepping(initial, step, site)}))
      .Like(initial);
}

enum class ScanOrder : std::uint8_t { kForward, kReverse };

// Runs [state, y] = body(state, x) for each row x of `xs`. Gives the last state, and each y in the row of its x.
template <class State, class Sequences, class Body>
auto Scan(const State& initial, const Sequences& xs, const Body& body, ScanOrder order = ScanOrder::kForward,
          CallSite site = {}) {
  using namespace internal;
  std::tuple_element_t<1, ResultOf<Body, State, Sequences>> ys;
  const auto step = [&](const Tensors& leaves) {
    LeafReader reader(leaves);
    reader.Next();
    const auto before = reader.Like(initial);
    const auto [state, y] = body(before, reader.Like(xs));
    return Flattened(std::make_pair(LeavesFor(state, initial, site), Returned(y, ys)));
  };
  LeafReader results(RunLoop({.name = "Scan",
                              .site = site,
                              .state = Flattened(initial),
                              .sequences = Flattened(xs),
                              .body = step,
                              .stacks = true,
                              .is_reversed = order == ScanOrder::kReverse}));
  auto last = results.Like(initial);
  return std::make_pair(std::move(last), results.Like(ys));
}

// Runs one of two functions without arguments, whose results have the same shapes.
template <class Then, class Otherwise>
auto If(const Operand& condition, const Then& then, const Otherwise& otherwise) {
  return internal::Branch(true, condition, then, otherwise);
}

// Runs the branch with that number, or the last if there is none.
template <class... Branches>
auto Switch(const Operand& number, const Branches&... branches) {
  return internal::Branch(false, number, branches...);
}

}  // namespace ingot
