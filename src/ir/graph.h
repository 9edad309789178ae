// A computation: nodes in an order in which they can run. A finished graph never changes; a pass builds a new one.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "ir/attributes.h"
#include "ir/ops.h"

namespace ingot::ir {

// Where a node came from: a place in the user's source if known, and otherwise in the program's text.
struct Location {
  std::shared_ptr<const std::string> file;
  int line = 0;
  int column = 0;
  bool is_stand_in = false;  // a place in a program's text, for an op that names no source

  std::string ToString() const;  // "file:line:column", leaving out what is unknown
};

struct Node;
using GraphPtr = std::shared_ptr<const Graph>;
using Value = const Node*;
using Values = std::vector<Value>;

struct Node {
  Op op;
  int id = 0;   // its position in the graph
  Shape shape;  // always in the default layout
  Values operands;
  Attributes attributes;
  std::vector<GraphPtr> regions;  // closed: they see only their own parameters
  Location location;

  template <class T>
  const T& Get() const {
    return std::get<T>(attributes);
  }
  PrimitiveType type() const { return shape.element_type(); }
  const Dims& dims() const { return shape.dimensions(); }
  int64 rank() const { return shape.rank(); }
  int64 size() const { return ElementCount(shape); }
  int64 parameter_number() const { return Get<ParameterInfo>().number; }
  // Such nodes are never dropped or merged, and run in graph order. Effects of regions count.
  bool HasEffects() const;
};

class Graph {
 public:
  const std::string& name() const { return name_; }
  const Values& nodes() const { return nodes_; }
  const Values& parameters() const { return parameters_; }  // by number
  Value root() const { return root_; }
  // The operands of a root that is a Tuple op, and otherwise the root.
  Values results() const { return root_->op == Op::kTuple ? root_->operands : Values{root_}; }
  bool has_effects() const { return has_effects_; }
  // 1 for a graph without regions.
  int64 depth() const { return depth_; }
  // The number of nodes once every region is written out at each use.
  int64 expanded_size() const { return expanded_size_; }

 private:
  friend class Builder;

  std::string name_;
  std::vector<std::unique_ptr<Node>> storage_;
  Values nodes_;
  Values parameters_;
  Value root_ = nullptr;
  bool has_effects_ = false;
  int64 depth_ = 1;
  int64 expanded_size_ = 0;
};

// What stands for each of `nodes` in a table that is indexed by id, as when a graph is copied.
Values Mapped(Values nodes, const Values& table);

std::vector<Shape> ShapesOf(std::span<const Value> values);
// The one shape, or a tuple of them.
Shape PackedShape(const std::vector<Shape>& shapes);

}  // namespace ingot::ir
