// Splits complex arrays into two real ones.
#include <cstring>

#include "ir/rewrite.h"
#include "ops/complex_math.h"
#include "passes/decompose.h"
#include "passes/flattener.h"

namespace ingot::passes {
namespace decompose {
namespace {

using namespace ops;

// In the new graph, every complex value is a Complex op.
Pair PartsOf(Builder& builder, Value value) {
  if (IsComplex(value->type())) return {{builder, value->operands[0]}, {builder, value->operands[1]}};
  return {{builder, value}, {builder, builder.FullLike(value, 0)}};
}

Value Whole(Pair z) { return Apply(Op::kComplex, z.re, z.im); }

Value ConstantPart(Builder& builder, const Literal& numbers, int64 part) {
  Literal plane(ArrayShape(RealTypeOf(numbers.shape().element_type()), numbers.shape().dimensions()));
  const int64 width = ByteWidth(plane.shape().element_type());
  for (int64 at = 0; at < std::ssize(plane.bytes()); at += width) {
    std::memcpy(&plane.bytes()[at], &numbers.bytes()[2 * at + part * width], width);
  }
  return builder.Constant(std::move(plane));
}

// For ops that treat the two parts alike and apart.
Value OnEachPart(Builder& builder, const ir::Node& node, const Values& operands,
                 const std::vector<GraphPtr>& regions = {}) {
  Values parts;
  for (int part : {0, 1}) {
    Values arguments = operands;
    for (Value& argument : arguments) argument = IsComplex(argument->type()) ? argument->operands[part] : argument;
    parts.push_back(builder.Emit(node.op, std::move(arguments), node.attributes, regions));
  }
  return builder.Emit(Op::kComplex, std::move(parts));
}

Value Contract(Builder& builder, const ir::Node& node, const Values& operands) {
  ir::Attributes attributes = node.attributes;
  (node.op == Op::kDot ? std::get<ir::DotSpec>(attributes).result_type
                       : std::get<ir::ConvolutionSpec>(attributes).result_type) = RealTypeOf(node.type());
  const auto product = [&](Value a, Value b) { return Expr(builder, builder.Emit(node.op, {a, b}, attributes)); };
  if (!IsComplex(operands[0]->type())) return Whole(PartsOf(builder, product(operands[0], operands[1])));
  const auto [a, b] = PartsOf(builder, operands[0]);
  const auto [c, d] = PartsOf(builder, operands[1]);
  return Whole({product(a, c) - product(b, d), product(a, d) + product(b, c)});
}

Value Elementwise(Builder& builder, const ir::Node& node, const Values& operands) {
  const Pair z = PartsOf(builder, operands.front());
  const Pair w = PartsOf(builder, operands.back());
  switch (node.op) {
    case Op::kComplex: return builder.Emit(Op::kComplex, operands);
    case Op::kSelect: return OnEachPart(builder, node, operands);
    case Op::kReal: return z.re;
    case Op::kImag: return z.im;
    case Op::kAbs: return Magnitude(z);
    case Op::kCompare: return CompareComplex(node.Get<ir::Comparison>(), z, w);
    case Op::kConvert: {
      const PrimitiveType part = RealTypeOf(node.type());
      if (!IsComplex(node.type())) return Convert(z.re, part);
      return Whole(IsComplex(operands[0]->type()) ? Pair{Convert(z.re, part), Convert(z.im, part)}
                                                  : PartsOf(builder, Convert(z.re, part)));
    }
    default: return Whole(ApplyComplex(node.op, z, w));
  }
}

// A comparator takes (a, b) for each operand in turn, whereas splitting left it taking (a.re, a.im, b.re, b.im).
GraphPtr InPairs(const ir::Graph& comparator, const Values& operands) {
  Builder builder(comparator.name());
  Values arguments;
  for (Value operand : operands) {
    const bool complex = IsComplex(operand->type());
    Values scalars(complex ? 4 : 2);
    for (Value& scalar : scalars) scalar = builder.Parameter(ArrayShape(RealTypeOf(operand->type())));
    if (complex) std::swap(scalars[1], scalars[2]);
    arguments = Joined(std::move(arguments), scalars);
  }
  return builder.Finish(builder.Inline(comparator, arguments));
}

class ComplexSplitter : public Flattener {
 protected:
  void AppendPieceShapes(const Shape& array, bool outside, std::vector<Shape>& pieces) const override {
    const PrimitiveType part = RealTypeOf(array.element_type());
    if (part == array.element_type()) {
      pieces.push_back(array);
    } else if (outside) {
      pieces.push_back(ArrayShape(part, Joined(array.dimensions(), {2})));
    } else {
      pieces.insert(pieces.end(), 2, ArrayShape(part, array.dimensions()));
    }
  }

  void AppendPieces(Builder& builder, Value array, bool outside, Values& pieces) const override {
    if (!IsComplex(array->type())) {
      pieces.push_back(array);
    } else if (outside) {
      pieces.push_back(Stack(ExprsOf(builder, array->operands), array->rank()));
    } else {
      pieces.insert(pieces.end(), array->operands.begin(), array->operands.end());
    }
  }

  Value TakePieces(Builder& builder, const Shape& array, bool outside, const Value*& next) const override {
    const Expr first(builder, *next++);
    if (!IsComplex(array.element_type())) return first;
    if (outside) return Whole({Part(first, array.rank(), 0), Part(first, array.rank(), 1)});
    return Whole({first, first.With(*next++)});
  }

  Value Translate(Builder& builder, const ir::Node& node, const Values& operands,
                  std::vector<GraphPtr> regions) const override {
    if (ir::IsMatrixOp(node.op) && node.Get<ir::MatrixSpec>().planes == 0) {
      auto spec = node.Get<ir::MatrixSpec>();
      spec.planes = IsComplex(operands[0]->type()) ? 2 : 1;
      return Regroup(builder, node.shape, builder.Emit(node.op, Pieces(builder, operands), spec));
    }
    if (!IsComplex(node.type()) && std::ranges::none_of(operands, IsComplex, &ir::Node::type)) {
      return Flattener::Translate(builder, node, operands, std::move(regions));
    }
    if (ir::IsElementwise(node.op)) return Elementwise(builder, node, operands);
    const PrimitiveType part = RealTypeOf(node.type());
    switch (node.op) {
      case Op::kConstant: {
        const Literal& numbers = *node.Get<ir::ConstantValue>().literal;
        return builder.Emit(Op::kComplex, {ConstantPart(builder, numbers, 0), ConstantPart(builder, numbers, 1)});
      }
      case Op::kIota:
        return Whole(PartsOf(builder, builder.Iota(part, node.dims(), node.Get<ir::IotaSpec>().dimension)));
      case Op::kBitcast: return operands[0];
      case Op::kDot:
      case Op::kConvolution: return Contract(builder, node, operands);
      case Op::kSort: regions[0] = InPairs(*regions[0], operands); break;
      default:
        if (regions.empty()) return OnEachPart(builder, node, operands);
        if (ir::BinaryOpOf(*node.regions[0]) == Op::kAdd)
          return OnEachPart(builder, node, operands, {ir::BinaryRegion(Op::kAdd, part)});
    }
    return Regroup(builder, node.shape,
                   builder.Emit(node.op, Pieces(builder, operands), node.attributes, std::move(regions)));
  }
};

bool HoldsComplex(const Shape& shape) {
  return IsComplex(shape.element_type()) || std::ranges::any_of(shape.tuple_shapes(), HoldsComplex);
}

}  // namespace
}  // namespace decompose

ir::GraphPtr DecomposeComplex(const ir::GraphPtr& graph) {
  if (!ir::AnyNode(*graph, [](const ir::Node& node) { return decompose::HoldsComplex(node.shape); })) return graph;
  return decompose::ComplexSplitter().Run(*graph);
}

}  // namespace ingot::passes
