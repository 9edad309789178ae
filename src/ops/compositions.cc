#include "ops/compositions.h"

#include <numbers>
#include <unordered_map>

#include "base/error.h"

namespace ingot::ops {
namespace {

using ir::Op;
using ir::Value;
using ir::Values;

// Moves values between an array and one number for each of its features.
class Features {
 public:
  Features(ir::Builder& b, Value x, int64 feature) : b_(b), x_(x), feature_(feature) {
    CheckDimension(x, feature);
    if (!IsFloat(x->type())) Fail("expected floats, found {}", ToString(x->shape));
  }

  Value Spread(Value values) const {
    if (values->dims() != Dims{x_->dims()[feature_]}) {
      Fail("expected one value for each of the {} features of {}, found {}", x_->dims()[feature_], ToString(x_->shape),
           ToString(values->shape));
    }
    return b_.Broadcast(values, x_->dims(), {feature_});
  }
  Value Sum(Value values) const {
    return b_.Reduce(Op::kAdd, values, b_.Full(x_->type(), {}, 0), Complement(x_->rank(), {feature_}));
  }
  Value Mean(Value values) const {
    const Value sum = Sum(values);
    const int64 count = Product(Pick(x_->dims(), Complement(x_->rank(), {feature_})));
    return b_.Binary(Op::kDiv, sum, b_.FullLike(sum, static_cast<double>(count)));
  }
  Value Deviation(Value variance, double epsilon) const {
    Spread(variance);  // checks its shape
    return b_.Unary(Op::kSqrt, b_.Binary(Op::kAdd, variance, b_.FullLike(variance, epsilon)));
  }
  Value Normalized(Value mean, Value deviation) const {
    return b_.Binary(Op::kDiv, b_.Binary(Op::kSub, x_, Spread(mean)), Spread(deviation));
  }

 private:
  ir::Builder& b_;
  Value x_;
  int64 feature_;
};

// Each operand of the branches once.
Values OperandsOf(std::span<const Branch> branches) {
  Values all;
  for (const Branch& branch : branches) all = Joined(std::move(all), branch.operands);
  std::ranges::sort(all, {}, &ir::Node::id);
  all.erase(std::unique(all.begin(), all.end()), all.end());
  return all;
}

// The branches inside another graph, which gets a parameter for each of `all`.
std::vector<Branch> WithParameters(ir::Builder& inner, const Values& all, std::span<const Branch> branches) {
  std::unordered_map<Value, Value> parameters;
  for (Value operand : all) parameters[operand] = inner.Parameter(operand->shape);
  std::vector<Branch> moved(branches.begin(), branches.end());
  for (Branch& branch : moved) {
    for (Value& operand : branch.operands) operand = parameters.at(operand);
  }
  return moved;
}

}  // namespace

// Every branch of a Conditional takes the operands of all, which is quadratic. So many branches become a tree.
Value Switch(ir::Builder& b, Value selector, std::span<const Branch> branches) {
  constexpr int64 kFanOut = 8;
  const Values all = OperandsOf(branches);
  const int64 count = std::ssize(branches);
  if (count > kFanOut && std::ssize(all) > kFanOut && selector->shape == ArrayShape(S32)) {
    const int64 size = CeilDiv(count, kFanOut);
    const auto number = [](ir::Builder& builder, int64 n) { return builder.Full(U32, {}, static_cast<double>(n)); };
    const Value chosen = b.Binary(Op::kMin, b.Convert(selector, U32), number(b, count - 1));
    const Value within = b.Convert(b.Binary(Op::kRem, chosen, number(b, size)), S32);
    std::vector<Branch> groups;
    for (int64 first = 0; first < count; first += size) {
      const auto members = branches.subspan(first, std::min(size, count - first));
      const Values operands = OperandsOf(members);
      ir::Builder group("branches");
      group.set_location(b.location());
      const std::vector<Branch> moved = WithParameters(group, operands, members);
      groups.push_back(
          {group.Finish(Switch(group, group.Parameter(within->shape), moved)), Joined(operands, {within})});
    }
    return Switch(b, b.Convert(b.Binary(Op::kDiv, chosen, number(b, size)), S32), groups);
  }
  std::vector<ir::GraphPtr> regions;
  for (const Branch& branch : branches) {
    ir::Builder wide(branch.graph->name());
    wide.set_location(b.location());
    regions.push_back(
        branch.operands == all
            ? branch.graph
            : wide.Finish(wide.Inline(*branch.graph, WithParameters(wide, all, {&branch, 1})[0].operands)));
  }
  return b.Emit(Op::kConditional, Joined({selector}, all), {}, std::move(regions));
}

Value Stretch(ir::Builder& b, Value value, Value like) {
  return !value->shape.is_tuple() && value->rank() == 0 && like->rank() > 0 ? b.Broadcast(value, like->dims()) : value;
}

Value HloClamp(ir::Builder& b, Value low, Value x, Value high) {
  const Value raised = b.Binary(Op::kMax, x, Stretch(b, low, x));
  return b.Binary(Op::kMin, raised, Stretch(b, high, x));
}

Value Exp2(ir::Builder& b, Value x) {
  if (!IsInexact(x->type())) Fail("expected floats, found {}", ToString(x->shape));
  return b.Binary(Op::kPow, b.FullLike(x, 2), x);
}

Value Log2(ir::Builder& b, Value x) {
  const auto scaled = [&](Value log) { return b.Binary(Op::kMul, log, b.FullLike(log, std::numbers::log2e)); };
  if (!IsFloat(x->type())) {
    const Value log = b.Unary(Op::kLog, x);
    return b.Binary(Op::kComplex, scaled(b.Unary(Op::kReal, log)), scaled(b.Unary(Op::kImag, log)));
  }
  const Value estimate = scaled(b.Unary(Op::kLog, b.Convert(x, F64)));
  if (x->type() != F64) return b.Convert(estimate, x->type());
  const Value whole = b.Unary(Op::kRoundEven, estimate);
  return b.Select(b.Compare(ir::Direction::kEq, Exp2(b, whole), x), whole, estimate);
}

Value Token(ir::Builder& b) { return b.Constant(Literal(TokenShape())); }

void Expect(Builder& b, Value holds, std::string message) {
  const ir::HostCallSite site{
      .kind = ir::HostCallKind::kAssert, .config = std::move(message), .operand_shapes = {ArrayShape(PRED)}};
  b.Emit(Op::kHostCall, {holds}, ir::HostCallSpec{site, Shape()});
}

Value DimensionSize(ir::Builder& b, Value x, int64 dimension) {
  CheckDimension(x, dimension);
  const int64 size = x->dims()[dimension];
  if (size > std::numeric_limits<int32>::max()) Fail("the size {} does not fit the s32 result", size);
  return b.Constant(ScalarFromBits(S32, size));
}

Value SetDimensionSize(Value x, Value size, int64 dimension) {
  CheckDimension(x, dimension);
  if (size->op != Op::kConstant || size->shape != ArrayShape(S32) ||
      ElementAsInteger(*size->Get<ir::ConstantValue>().literal, 0) != x->dims()[dimension]) {
    Unsupported("dynamic dimensions are not supported");
  }
  return x;
}

Value Dot(ir::Builder& b, Value lhs, Value rhs, const ir::DotSpec& spec) {
  if (lhs->type() == rhs->type()) return b.Emit(Op::kDot, {lhs, rhs}, spec);
  const PrimitiveType type = WorkingType(spec.result_type);
  return b.Emit(Op::kDot, {b.Convert(lhs, type), b.Convert(rhs, type)}, spec);
}

Value Convolution(ir::Builder& b, Value lhs, Value rhs, ir::ConvolutionSpec spec) {
  if (spec.kernel.size() != spec.window.size() + 2) {
    Fail("the kernel has {} dimension numbers, but the window has {} dimensions", spec.kernel.size(),
         spec.window.size());
  }
  for (size_t i = 0; i < spec.window.size(); ++i) {
    CheckDimension(rhs, spec.kernel[i + 2]);
    spec.window[i].size = rhs->dims()[spec.kernel[i + 2]];
  }
  if (lhs->type() == rhs->type()) return b.Emit(Op::kConvolution, {lhs, rhs}, spec);
  const PrimitiveType type = WorkingType(spec.result_type);
  return b.Emit(Op::kConvolution, {b.Convert(lhs, type), b.Convert(rhs, type)}, spec);
}

Value BatchNormInference(ir::Builder& b, const Values& operands, double epsilon, int64 feature) {
  const Features features(b, operands[0], feature);
  const Value normalized = features.Normalized(operands[3], features.Deviation(operands[4], epsilon));
  const Value scaled = b.Binary(Op::kMul, normalized, features.Spread(operands[1]));
  return b.Binary(Op::kAdd, scaled, features.Spread(operands[2]));
}

Values BatchNormTraining(ir::Builder& b, const Values& operands, double epsilon, int64 feature) {
  const Features features(b, operands[0], feature);
  const Value mean = features.Mean(operands[0]);
  const Value centered = b.Binary(Op::kSub, operands[0], features.Spread(mean));
  const Value variance = features.Mean(b.Binary(Op::kMul, centered, centered));
  return {BatchNormInference(b, Joined(operands, {mean, variance}), epsilon, feature), mean, variance};
}

Values BatchNormGradient(ir::Builder& b, const Values& operands, double epsilon, int64 feature) {
  const Features features(b, operands[0], feature);
  const Value gradient = operands[4];
  const Value deviation = features.Deviation(operands[3], epsilon);
  const Value normalized = features.Normalized(operands[2], deviation);
  const Value weighted = b.Binary(Op::kMul, gradient, normalized);
  const Value centered = b.Binary(Op::kSub, gradient, features.Spread(features.Mean(gradient)));
  const Value along_x = b.Binary(Op::kMul, normalized, features.Spread(features.Mean(weighted)));
  const Value factor = features.Spread(b.Binary(Op::kDiv, operands[1], deviation));
  return {b.Binary(Op::kMul, factor, b.Binary(Op::kSub, centered, along_x)), features.Sum(weighted),
          features.Sum(gradient)};
}

Values SortedPrefix(ir::Builder& b, const Values& operands, int64 dimension, int64 count, ir::GraphPtr less) {
  Values sorted = b.Unpack(b.Emit(Op::kSort, operands, dimension, {std::move(less)}), std::ssize(operands));
  for (Value& value : sorted) value = b.SliceInDim(value, dimension, 0, count);
  return sorted;
}

}  // namespace ingot::ops
