// The shapes of the ops that only move data.
#include "ir/infer/infer.h"

namespace ingot::ir {
namespace {

Shape InferBitcast(const Node& node, Value x) {
  const auto type = AttributesOf<PrimitiveType>(node);
  ExpectType(type, IsComplex(x->type()) ? kComplexes : kBits | kFloats, "the new type");
  const int from = InfoOf(x->type()).bits;
  const int to = InfoOf(type).bits;
  if (std::max(from, to) % std::min(from, to) != 0) Fail("widths of {} and {} bits do not divide each other", from, to);
  Dims dims = x->dims();
  if (from > to) dims.push_back(from / to);
  if (from < to) {
    if (dims.empty() || dims.back() != to / from) {
      Fail("a bitcast to {} needs a last dimension of {}", InfoOf(type).name, to / from);
    }
    dims.pop_back();
  }
  return ArrayShape(type, dims);
}

Dims InferBroadcast(const BroadcastSpec& spec, Value x) {
  ExpectLength(spec.mapping.size(), x->rank(), "broadcast dimensions");
  ExpectDimensions(spec.mapping, std::ssize(spec.sizes), "the broadcast dimensions");
  for (int64 i = 0; i < x->rank(); ++i) {
    if (x->dims()[i] != 1 && x->dims()[i] != spec.sizes[spec.mapping[i]]) {
      Fail("dimension {} has size {}, expected 1 or the size of dimension {} of {}", i, x->dims()[i], spec.mapping[i],
           ListToString(spec.sizes));
    }
  }
  return spec.sizes;
}

Dims InferReshape(const Dims& sizes, Value x) {
  ValidateShape(ArrayShape(x->type(), sizes));
  if (Product(sizes) != x->size()) {
    Fail("{} has {} elements, expected {}", ToString(ArrayShape(x->type(), sizes)), Product(sizes), x->size());
  }
  return sizes;
}

Dims InferSlice(const SliceSpec& spec, Value x) {
  ExpectLength(spec.starts.size(), x->rank(), "start indices");
  ExpectLength(spec.limits.size(), x->rank(), "limit indices");
  ExpectLength(spec.strides.size(), x->rank(), "strides");
  Dims dims(x->rank());
  for (int64 i = 0; i < x->rank(); ++i) {
    if (spec.starts[i] < 0 || spec.starts[i] > spec.limits[i] || spec.limits[i] > x->dims()[i]) {
      Fail("dimension {} is sliced from {} to {}, expected 0 <= start <= limit <= {}", i, spec.starts[i],
           spec.limits[i], x->dims()[i]);
    }
    if (spec.strides[i] < 1) Fail("dimension {} has the stride {}, expected a positive one", i, spec.strides[i]);
    dims[i] = CeilDiv(spec.limits[i] - spec.starts[i], spec.strides[i]);
  }
  return dims;
}

Dims InferWindows(const Window& window, Value x) {
  ExpectLength(window.size(), x->rank(), "window dimensions");
  Dims dims(2 * x->rank());
  for (int64 i = 0; i < x->rank(); ++i) {
    if (window[i].size < 1 || window[i].pad_low != 0 || window[i].pad_high != 0 || window[i].base_dilation != 1 ||
        window[i].reversed) {
      Fail("expected windows of positive size without padding, base dilation or reversal");
    }
    dims[i] = WindowCount(window[i], x->dims()[i]);
    dims[x->rank() + i] = window[i].size;
  }
  return dims;
}

Dims InferPad(const PadSpec& spec, Value x, Value padding) {
  ExpectScalar(padding, x->type(), "the padding value");
  for (const Dims* amounts : {&spec.low, &spec.high, &spec.interior}) {
    ExpectLength(amounts->size(), x->rank(), "padded dimensions");
  }
  Dims dims(x->rank());
  for (int64 i = 0; i < x->rank(); ++i) {
    if (spec.interior[i] < 0) Fail("dimension {} has the negative interior padding {}", i, spec.interior[i]);
    const int64 spread = DilatedSize(x->dims()[i], CheckedAdd(spec.interior[i], 1));
    dims[i] = CheckedAdd(CheckedAdd(spread, spec.low[i]), spec.high[i]);
    if (dims[i] < 0)
      Fail("padding by {} and {} leaves dimension {} the size {}", spec.low[i], spec.high[i], i, dims[i]);
  }
  return dims;
}

Dims InferConcatenate(int64 dimension, const Values& xs) {
  ExpectDimensions({dimension}, xs[0]->rank(), "the dimension");
  Dims dims = xs[0]->dims();
  int64 total = 0;
  for (Value x : xs) {
    if (x->rank() == xs[0]->rank()) dims[dimension] = x->dims()[dimension];
    if (x->type() != xs[0]->type() || x->dims() != dims) {
      Fail("{} and {} may differ only in dimension {}", ToString(xs[0]->shape), ToString(x->shape), dimension);
    }
    total = CheckedAdd(total, dims[dimension]);
  }
  dims[dimension] = total;
  return dims;
}

void CheckDynamicWindow(const Node& node, int64 first_start, const Dims& sizes) {
  Value x = node.operands[0];
  ExpectLength(sizes.size(), x->rank(), "dimensions in the slice");
  for (int64 i = 0; i < x->rank(); ++i) {
    Value start = node.operands[first_start + i];
    ExpectType(start->type(), kInts, "a start index");
    ExpectScalar(start, start->type(), "a start index");
    if (sizes[i] < 0 || sizes[i] > x->dims()[i]) {
      Fail("a slice of sizes {} does not fit {}", ListToString(sizes), ToString(x->shape));
    }
  }
}

int64 OperandCount(const Node& node) {
  if (node.operands.empty()) Fail("expected at least one operand");
  switch (node.op) {
    case Op::kPad: return 2;
    case Op::kConcatenate: return std::ssize(node.operands);
    case Op::kDynamicSlice: return 1 + node.operands[0]->rank();
    case Op::kDynamicUpdateSlice: return 2 + node.operands[0]->rank();
    default: return 1;
  }
}

Dims InferDimensions(const Node& node, Value x) {
  switch (node.op) {
    case Op::kBroadcast: return InferBroadcast(AttributesOf<BroadcastSpec>(node), x);
    case Op::kReshape: return InferReshape(AttributesOf<Dims>(node), x);
    case Op::kTranspose:
      ExpectPermutation(AttributesOf<Dims>(node), x->rank(), "the permutation");
      return Pick(x->dims(), node.Get<Dims>());
    case Op::kReverse: ExpectDimensions(AttributesOf<Dims>(node), x->rank(), "the dimensions"); return x->dims();
    case Op::kSlice: return InferSlice(AttributesOf<SliceSpec>(node), x);
    case Op::kWindows: return InferWindows(AttributesOf<Window>(node), x);
    case Op::kPad: return InferPad(AttributesOf<PadSpec>(node), x, node.operands[1]);
    case Op::kConcatenate: return InferConcatenate(AttributesOf<int64>(node), node.operands);
    case Op::kDynamicSlice: CheckDynamicWindow(node, 1, AttributesOf<Dims>(node)); return node.Get<Dims>();
    case Op::kDynamicUpdateSlice:
      if (node.operands[1]->type() != x->type()) Fail("the update must have the operand's type");
      CheckDynamicWindow(node, 2, node.operands[1]->dims());
      return x->dims();
    default: InternalError("an op has no shape rule");
  }
}

}  // namespace

Shape InferMovement(const Node& node) {
  ExpectArrays(node);
  ExpectCounts(node, OperandCount(node));
  Value x = node.operands[0];
  return node.op == Op::kBitcast ? InferBitcast(node, x) : ArrayShape(x->type(), InferDimensions(node, x));
}

}  // namespace ingot::ir
