// One graph for a program at many sizes. Front ends give graphs with static shapes, so the program is read twice: at
// the bounds, and at smaller sizes that show which dimensions change. Each size that it is to serve is read too and
// compared, which leaves nothing to be assumed about how the program depends on its sizes.
#pragma once

#include "passes/bounded/masking.h"

namespace ingot::passes {

class BoundedGraph {
 public:
  struct Binding {
    Dims extents;
    std::vector<Literal> hidden;  // the arguments that follow the program's own
    std::vector<Shape> parameters;
    Shape result;
  };

  // Throws if the graphs differ in more than sizes, or if an op cannot follow an axis that changes.
  BoundedGraph(const ir::GraphPtr& bound, const ir::GraphPtr& probe);

  // It takes and gives padded arrays. What the padding holds changes no other element.
  const ir::GraphPtr& graph() const { return masked_.graph; }
  // By array, depth first.
  const std::vector<Padding>& arguments() const { return arguments_; }
  const std::vector<Padding>& results() const { return results_; }

  // How it computes this graph, if it can.
  std::optional<Binding> Bind(const ir::GraphPtr& graph) const;
  // The same for a caller who knows that the program is this one for arguments with these dimensions, one after
  // another. They must show every extent, and nothing else may change.
  std::optional<Binding> Bind(const Dims& dimensions) const;

 private:
  explicit BoundedGraph(const std::pair<ir::GraphPtr, ir::GraphPtr>& readings);

  Binding BindingAt(const Dims& extents) const;

  ir::GraphPtr bound_;
  bounded::Axes axes_;
  bounded::Masked masked_;
  std::vector<Padding> arguments_;
  std::vector<Padding> results_;
};

}  // namespace ingot::passes
