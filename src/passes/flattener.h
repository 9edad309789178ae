// The common part of the passes that turn one value into several arrays.
#pragma once

#include <unordered_map>

#include "ir/builder.h"

namespace ingot::passes {

// Rebuilds a graph so that parameters, results and the operands of ops with regions are lists of arrays. In the new
// graph a compound value is stood for by the node that would assemble it from its pieces. Nothing uses such a node, so
// it is dropped at the end.
class Flattener {
 public:
  virtual ~Flattener() = default;

  ir::GraphPtr Run(const ir::Graph& graph) { return Rebuild(graph, true); }

 protected:
  // What happens to arrays. By default, nothing. `outside` is set for values that cross to the caller or the host.
  virtual void AppendPieceShapes(const Shape& array, bool outside, std::vector<Shape>& pieces) const;
  virtual void AppendPieces(ir::Builder& builder, ir::Value array, bool outside, ir::Values& pieces) const;
  virtual ir::Value TakePieces(ir::Builder& builder, const Shape& array, bool outside, const ir::Value*& next) const;
  // The ops that are not about tuples, control flow or the host. `regions` are already rebuilt.
  virtual ir::Value Translate(ir::Builder& builder, const ir::Node& node, const ir::Values& operands,
                              std::vector<ir::GraphPtr> regions) const;

  ir::Values Pieces(ir::Builder& builder, const ir::Values& values, bool outside = false) const;
  // A value of `shape` from a node that gives all its pieces.
  ir::Value Regroup(ir::Builder& builder, const Shape& shape, ir::Value packed, bool outside = false) const;

 private:
  ir::GraphPtr Rebuild(const ir::Graph& graph, bool is_entry);
  ir::Value RebuildNode(ir::Builder& builder, const ir::Node& node, const ir::Values& operands);
  std::vector<Shape> PieceShapes(const Shape& shape, bool outside) const;
  ir::Value Assemble(ir::Builder& builder, const Shape& shape, bool outside, const ir::Value*& next) const;

  std::unordered_map<const ir::Graph*, ir::GraphPtr> regions_;
};

}  // namespace ingot::passes
