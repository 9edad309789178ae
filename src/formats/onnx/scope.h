// Converts an ONNX graph, node by node, and evaluates what its shapes depend on.
#pragma once

#include <unordered_map>

#include "formats/onnx/reader.h"
#include "ops/indexing.h"
#include "ops/quantization.h"

namespace ingot::formats::onnx {

using ops::Expr;
using ops::Exprs;

// A value of the model. With neither an array nor a sequence, it is an optional that is absent.
struct Tensor {
  Tensor() = default;
  Tensor(Expr given) : array(given) {}
  Tensor(const ops::Bounded& part) : array(part.array), count(part.count), padded_axis(part.axis) {}

  bool is_absent() const { return array.value == nullptr && !sequence; }

  Expr array;
  std::optional<Exprs> sequence;
  // If it was dequantized: from what. A product can then be of integers.
  Expr codes;
  ops::Scaling scaling;
  // If only the first positions along an axis count.
  Expr count;
  int64 padded_axis = 0;
  // If it was computed in f32 and rounded. As in ONNX Runtime, the next such operator goes on from this.
  Expr unrounded;
  bool keeps_type = false;  // although its operator computes narrow floats in f32
};
using Tensors = std::vector<Tensor>;

// Thrown through the conversion. See Specialization::answers.
struct Question {
  ir::GraphPtr graph;
};

// What all the graphs of one reading share.
struct Conversion {
  const Model& model;
  const Specialization& specialization;
  size_t answered = 0;
  int64 nodes = 0;
  int64 depth = 0;
};

class Scope;

// A graph that is being built, with the values in it that are known already.
class Workbench : public ir::Builder {
 public:
  Workbench(Conversion& conversion, std::string name, bool is_entry)
      : Builder(std::move(name)), conversion_(conversion), is_entry_(is_entry) {}

  Conversion& conversion() const { return conversion_; }
  Expr Constant(const Array& array);
  // Null if it depends on the inputs, or would take long.
  Array IfKnown(ir::Value value);
  // Asks, if need be. `what` names the value in the refusal.
  Array Known(ir::Value value, std::string_view what);
  // Without padding.
  Expr Trimmed(const Tensor& tensor);
  // The part of the graph since the last question.
  ir::GraphPtr FinishSegment(const ir::Values& results) const;

  std::vector<const Scope*> open_scopes;

 private:
  ir::Values LiveValues() const;

  Conversion& conversion_;
  bool is_entry_;
  std::unordered_map<ir::Value, Array> known_;
  ir::Values carried_;     // results of the earlier segments
  int segment_start_ = 0;  // the id of its first node
};

// The names of one ONNX graph.
class Scope {
 public:
  explicit Scope(Workbench& bench) : bench_(bench), opset_(bench.conversion().model.opset) {}
  // For a graph inside that of `outer`. Its values are seen only if they are on the same bench.
  Scope(Workbench& bench, const Scope& outer)
      : bench_(bench), outer_(&bench == &outer.bench_ ? &outer : nullptr), opset_(outer.opset_), call_(outer.call_) {}

  Workbench& bench() const { return bench_; }
  int64 opset() const { return opset_; }
  void Define(const std::string& name, Tensor value) { values_[name] = std::move(value); }
  const Tensor& Find(const std::string& name) const;
  // Null for a reference that the function's caller leaves open.
  const Attribute* Resolve(const Attribute& attribute) const;

  // Gives the graph's outputs. Inputs that are left out must be defined already.
  Tensors Convert(const Graph& graph, const Tensors& inputs);
  // Meanwhile: the values that it has yet to read.
  std::vector<const Tensor*> Awaited() const;

 private:
  using Call = std::map<std::string, const Attribute*>;

  Tensors ConvertNode(const Node& node);
  Tensors CallFunction(const Function& function, const Node& node, Tensors inputs);

  Workbench& bench_;
  const Scope* outer_ = nullptr;
  int64 opset_;
  const Call* call_ = nullptr;
  const Graph* graph_ = nullptr;
  size_t position_ = 0;
  std::unordered_map<std::string_view, Tensor> values_;  // the model holds the names
};

}  // namespace ingot::formats::onnx
