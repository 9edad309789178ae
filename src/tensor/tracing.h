// Every operation on tensors is a small graph, which is run at once or added to the function that is being traced.
#pragma once

#include "tensor/promotion.h"
#include "transforms/graphs.h"

namespace ingot::tensor {

using ir::Builder;
using ir::GraphPtr;
using ir::Op;
using ops::Expr;
using ops::Exprs;
using transforms::After;
using transforms::GraphBody;
using transforms::Inlined;
using transforms::Mask;
using transforms::Sublist;

// The user's call.
struct Site {
  std::string_view name;
  CallSite call;

  ir::Location location() const { return {std::make_shared<const std::string>(call.file), call.line}; }
};

// One that already says where it arose.
struct EarlierError : Error {
  explicit EarlierError(const Status& status) : Error(status.code(), status.message()) {}
};

// The body's tensors, or else one that holds its error, with the site and the operands' shapes. The error also fails
// the function that is being traced.
Tensors Attempt(const Site& site, const Tensors& operands, const std::function<Tensors()>& body);

// Applies a graph with arrays for parameters. `weak` is by result.
Tensors Invoke(const GraphPtr& graph, const Tensors& arguments, const Mask& weak);
// The same at once, even inside a trace.
Tensors Evaluated(const GraphPtr& graph, const Tensors& arguments, const Mask& weak);
// Builds the graph, and invokes it.
Tensors Emit(const Site& site, const Tensors& operands, const Mask& weak, const GraphBody& body);
GraphPtr Conversion(const Shape& array, PrimitiveType type);

// One operation with its errors caught. The first `promoted` operands are converted to a common type, at least of that
// `kind`, and the results are weak if that is.
struct Operation {
  Site site;
  Tensors operands;
  NumberKind kind = NumberKind::kBool;
  size_t promoted = operands.size();

  Tensors Results(const std::function<Exprs(const Exprs&)>& body) const;
  Tensor Result(const std::function<Expr(const Exprs&)>& body) const;
  template <size_t kCount>
  std::array<Tensor, kCount> Several(const std::function<Exprs(const Exprs&)>& body) const {
    return internal::LeafReader(Results(body)).Like(std::array<Tensor, kCount>());
  }
};

Mask WeakOnes(const Tensors& tensors);

struct TracedFunction {
  GraphPtr graph;    // takes the arguments, and then these
  Tensors captured;  // from the functions around it
  Tensors results;   // which describe the graph's

  Mask weak() const { return WeakOnes(results); }
};

// The arguments only describe the parameters. The function is called even if one holds an error, which is then thrown.
TracedFunction TraceFunction(const Site& site, const Tensors& arguments, const FlatFunction& function);

// Describes one row of an array, or passes an error on.
Tensor RowOf(const Site& site, const Tensor& rows);
// The rows that they all have.
int64 CommonRowCount(const Tensors& arrays);

}  // namespace ingot::tensor
