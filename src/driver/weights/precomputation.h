// Computes arrays from a program's constants, with generated code.
#pragma once

#include <functional>
#include <unordered_map>

#include "driver/backend.h"
#include "ir/builder.h"

namespace ingot::driver {

// Up to this many elements a constant is left to the optimizer, and a copy of it does not matter.
inline constexpr int64 kSmallElements = 4096;

// The name of the programs that do this work, which themselves need none.
inline constexpr const char* kPrecomputation = "ingot.precompute";

using Graphs = std::vector<ir::GraphPtr>;
using Weights = std::vector<std::shared_ptr<const Literal>>;

// How an array is made: a graph with a parameter for each source.
struct Recipe {
  ir::GraphPtr graph;
  Weights sources;
};

// Arrays are only promised at first, so that one that is folded and then packed is made in one step.
class Precomputation {
 public:
  // If it `shares`, an array that another program in this process has made from the same sources is used again. Those
  // programs are for other shapes of one model, so what they make should not depend on their shapes.
  Precomputation(const Backend& backend, Options options, bool shares)
      : backend_(backend), options_(std::move(options)), shares_(shares), builder_(kPrecomputation) {}

  bool shares() const { return shares_; }
  const Options& options() const { return options_; }
  ir::Builder& builder() { return builder_; }
  // A Constant node of any graph, as a value of this one.
  ir::Value Import(const ir::Node& constant);
  // Its elements must not be read before Finish.
  ir::ConstantValue Promise(ir::Value value);
  // An array that `make` gives at once. There is one such function.
  ir::ConstantValue Converted(const ir::ConstantValue& source, Literal (*make)(const Literal&));
  // Makes those that the graphs hold. Gives the arrays that must live for other programs to share them.
  Weights Finish(const Graphs& graphs);

 private:
  struct Promised {
    Recipe recipe;
    std::shared_ptr<Literal> array;
  };

  Recipe RecipeOf(ir::Value value) const;
  void Make(std::span<const Promised> batch) const;

  const Backend& backend_;
  Options options_;
  bool shares_;
  ir::Builder builder_;
  Weights sources_;  // by parameter
  std::unordered_map<const Literal*, ir::Value> values_;
  std::unordered_map<const Literal*, Promised> promised_;
  Weights kept_;
};

// Visits the graphs, and the regions of their loops and conditionals at any depth, each once.
void ForEachFlowGraph(const Graphs& entries, const std::function<void(const ir::Graph&)>& visit);

}  // namespace ingot::driver
