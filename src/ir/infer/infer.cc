// Chooses an op's rule, and holds those of sources, tuples and control flow.
#include "ir/infer/infer.h"

#include "base/limits.h"

namespace ingot::ir {
namespace {

Shape Declared(const Shape& shape) {
  ValidateShape(shape);
  return WithDefaultLayout(shape);
}

Shape InferParameter(const Node& node) {
  ExpectCounts(node, 0);
  const auto& info = AttributesOf<ParameterInfo>(node);
  if (info.number < 0 || info.number >= kMaxInstructions) Fail("the parameter number {} is out of range", info.number);
  return Declared(info.shape);
}

Shape InferConstant(const Node& node) {
  ExpectCounts(node, 0);
  const Shape& shape = AttributesOf<ConstantValue>(node).literal->shape();
  if (shape.is_tuple()) Fail("expected an array, found {}", ToString(shape));
  Require(shape == WithDefaultLayout(shape), "a constant is not in the default layout");
  return shape;
}

Shape InferIota(const Node& node) {
  ExpectCounts(node, 0);
  const auto& spec = AttributesOf<IotaSpec>(node);
  ExpectType(spec.shape.element_type(), kAnyType, "the result");
  ExpectDimensions({spec.dimension}, spec.shape.rank(), "the dimension");
  return Declared(spec.shape);
}

Shape InferRngBits(const Node& node) {
  ExpectCounts(node, 1);
  const auto& spec = AttributesOf<RngBitsSpec>(node);
  const Shape& state = node.operands[0]->shape;
  const bool three_fry = spec.algorithm == RngAlgorithm::kThreeFry;
  if (state != ArrayShape(U64, {2}) && (three_fry || state != ArrayShape(U64, {3}))) {
    Fail("the state must be {}", three_fry ? "u64[2]" : "u64[2] or u64[3]");
  }
  ExpectType(spec.shape.element_type(), kInts | kFloats, "the result");
  if (InfoOf(spec.shape.element_type()).bits < 8) {
    Unsupported("random bits of type {} are not supported", InfoOf(spec.shape.element_type()).name);
  }
  return ShapeUtil::MakeTupleShape({state, Declared(spec.shape)});
}

Shape InferRng(const Node& node) {
  const auto& spec = AttributesOf<RngSpec>(node);
  const PrimitiveType type = spec.shape.element_type();
  const bool bernoulli = spec.distribution == Distribution::kBernoulli;
  ExpectCounts(node, bernoulli ? 1 : 2);
  ExpectType(type, spec.distribution == Distribution::kNormal ? kFloats : kInts | kFloats, "the result");
  if (bernoulli && type != U32) Fail("the result must be u32, found {}", ToString(spec.shape));
  for (Value operand : node.operands) ExpectScalar(operand, bernoulli ? F32 : type, "a parameter of the distribution");
  return Declared(spec.shape);
}

Shape InferElement(const Node& node) {
  ExpectCounts(node, 1);
  const Shape& tuple = node.operands[0]->shape;
  const int64 index = AttributesOf<int64>(node);
  if (!tuple.is_tuple()) Fail("expected a tuple");
  if (index < 0 || index >= std::ssize(tuple.tuple_shapes())) Fail("the tuple has no element {}", index);
  return tuple.tuple_shapes()[index];
}

Shape InferCall(const Node& node) {
  ExpectCounts(node, std::ssize(node.operands), 1);
  ExpectParameters(*node.regions[0], "the callee", ShapesOf(node.operands));
  return node.regions[0]->root()->shape;
}

Shape InferWhile(const Node& node) {
  ExpectCounts(node, std::ssize(node.operands), 2);
  const std::vector<Shape> state = ShapesOf(node.operands);
  ExpectParameters(*node.regions[0], "the condition", state);
  ExpectResult(*node.regions[0], "the condition", ArrayShape(PRED));
  ExpectParameters(*node.regions[1], "the body", state);
  Shape shape = PackedShape(state);
  ExpectResult(*node.regions[1], "the body", shape);
  return shape;
}

Shape InferConditional(const Node& node) {
  if (node.operands.empty() || node.regions.empty()) Fail("expected a selector and at least one branch");
  Value selector = node.operands[0];
  if (selector->shape != ArrayShape(PRED) && selector->shape != ArrayShape(S32)) {
    Fail("the selector is {}, expected pred[] or s32[]", ToString(selector->shape));
  }
  if (selector->type() == PRED) ExpectLength(node.regions.size(), 2, "branches");
  const std::vector<Shape> arguments = ShapesOf(std::span(node.operands).subspan(1));
  for (const GraphPtr& branch : node.regions) {
    ExpectParameters(*branch, "the branch", arguments);
    ExpectResult(*branch, "the branch", node.regions[0]->root()->shape);
  }
  return node.regions[0]->root()->shape;
}

Shape InferUnvalidated(const Node& node) {
  switch (node.op) {
    case Op::kParameter: return InferParameter(node);
    case Op::kConstant: return InferConstant(node);
    case Op::kIota: return InferIota(node);
    case Op::kRngBits: return InferRngBits(node);
    case Op::kRng: return InferRng(node);
    case Op::kTuple:
      ExpectCounts(node, std::ssize(node.operands));
      return ShapeUtil::MakeTupleShape(ShapesOf(node.operands));
    case Op::kGetTupleElement: return InferElement(node);
    case Op::kBarrier: ExpectCounts(node, 1); return node.operands[0]->shape;
    case Op::kStream:
    case Op::kCall: return InferCall(node);
    case Op::kWhile: return InferWhile(node);
    case Op::kConditional: return InferConditional(node);
    case Op::kHostCall:
      ExpectCounts(node, std::ssize(node.operands));
      return Declared(AttributesOf<HostCallSpec>(node).shape);
    case Op::kGather: return InferGather(node);
    case Op::kScatter: return InferScatter(node);
    case Op::kDot:
    case Op::kConvolution:
    case Op::kFft: return InferLinearAlgebra(node);
    case Op::kReduce:
    case Op::kReduceWindow:
    case Op::kScan:
    case Op::kSelectAndScatter:
    case Op::kMap:
    case Op::kSort:
    case Op::kTopK: return InferReduction(node);
    case Op::kShard:
    case Op::kPerDevice: return InferDevices(node);
    default:
      if (IsMatrixOp(node.op)) return InferMatrixOp(node);
      if (IsCollective(node.op)) return InferDevices(node);
      return IsElementwise(node.op) ? InferElementwise(node) : InferMovement(node);
  }
}

}  // namespace

Shape InferElementwise(const Node& node) {
  const OpInfo& info = InfoOf(node.op);
  ExpectCounts(node, info.arity);
  ExpectArrays(node);
  ExpectSameDimensions(node.operands, "the operands");
  const Shape& shape = node.operands.back()->shape;
  const PrimitiveType type = shape.element_type();
  if (node.op == Op::kSelect) ExpectType(node.operands[0]->type(), kPreds, "the first operand");
  for (int i = node.op == Op::kSelect ? 1 : 0; i < info.arity; ++i) {
    if (node.operands[i]->type() != type) Fail("the operands must have the same type");
  }
  ExpectType(type, info.types, info.arity == 1 ? "the operand" : "the operands");
  switch (node.op) {
    case Op::kCompare: AttributesOf<Comparison>(node); [[fallthrough]];
    case Op::kIsFinite: return ArrayShape(PRED, shape.dimensions());
    case Op::kAbs:
    case Op::kReal:
    case Op::kImag: return ArrayShape(RealTypeOf(type), shape.dimensions());
    case Op::kComplex: return ArrayShape(ComplexTypeOf(type), shape.dimensions());
    case Op::kConvert:
      ExpectType(AttributesOf<PrimitiveType>(node), kAnyType, "the new type");
      return ArrayShape(node.Get<PrimitiveType>(), shape.dimensions());
    case Op::kReducePrecision:
      if (const auto& bits = AttributesOf<Precision>(node); bits.exponent_bits < 1 || bits.mantissa_bits < 0) {
        Fail("{} exponent and {} mantissa bits, expected at least 1 and 0", bits.exponent_bits, bits.mantissa_bits);
      }
      return shape;
    default: return shape;
  }
}

Shape InferShape(const Node& node) {
  Shape shape = InferUnvalidated(node);
  ValidateShape(shape);
  return shape;
}

}  // namespace ingot::ir
