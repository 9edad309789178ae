// Quantized operators, the standard ones and ONNX Runtime's.
#include "formats/onnx/operators/operators.h"

namespace ingot::formats::onnx {
namespace {

Scaling ScalingAt(Site& s, size_t scales, size_t zero_points, PrimitiveType type, int64 axis) {
  return {s[scales], s.Has(zero_points) ? s[zero_points] : s.Full(type, {}, 0), axis};
}

Scaling WithBlocks(Site& s, Scaling scaling) {
  scaling.block = s.Integer("block_size", 0) != 0 ? s.Count("block_size") : 0;
  return scaling;
}

Results DequantizeLinear(Site& s) {
  Scaling scaling = WithBlocks(s, ScalingAt(s, 1, 2, s[0]->type(), s.Integer("axis", 1)));
  const PrimitiveType type = s.Type("output_dtype", scaling.scales->type());
  scaling.scales = Convert(scaling.scales, WorkingType(type));
  Tensor floats = Dequantized(s[0], scaling);
  floats.array = Convert(floats.array, type);
  return floats;
}

Results QuantizeLinear(Site& s) {
  Scaling scaling = WithBlocks(s, ScalingAt(s, 1, 2, s.Type("output_dtype", U8), s.Integer("axis", 1)));
  const PrimitiveType given = scaling.scales->type();
  scaling.scales =
      Convert(scaling.scales, s.Type("precision", IsFloat(given) && InfoOf(given).bits >= 16 ? given : F32));
  return Quantize(s[0], scaling, s.Flag("saturate", true));
}

// Each of these operands is followed by its scale and zero point.
Tensor Operand(Site& s, size_t first, int64 axis = 0) { return DequantizedInput(s, first, first + 1, first + 2, axis); }
Expr Requantized(Site& s, Expr y, size_t scale, size_t like = 0) {
  return Quantize(y, ScalingAt(s, scale, scale + 1, s[like]->type(), 0));
}

// The codes of a product's operand, less a zero point for all of it or for each of its rows or columns.
Expr CentredInput(Site& s, size_t codes, size_t zero_points, int64 axis) {
  const Expr x = Convert(s[codes], S32);
  if (!s.Has(zero_points)) return x;
  const Expr zero = Convert(s[zero_points], S32);
  return x - (zero->rank() > 1 ? BroadcastTo(zero, x->dims()) : AlongAxis(zero, axis, x));
}

Expr SumsScaled(Site& s, Expr sums, size_t first, size_t second, int64 axis) {
  return Convert(sums, F32) * AlongAxis(Convert(s[second], F32) * Convert(s.Scalar(first), F32), axis, sums);
}

Results QuantizedConv(Site& s) {
  Expr sums = Convolved(s, CentredInput(s, 0, 2, 1), CentredInput(s, 3, 5, 0));
  if (s.Has(8)) sums = sums + AlongAxis(s[8], 1, sums);
  return Requantized(s, SumsScaled(s, sums, 1, 4, 1), 6);
}

Results QuantizedGemm(Site& s) {
  const bool transposes = s.Flag("transB");
  const Expr sums =
      MatrixProduct(CentredInput(s, 0, 2, 0), CentredInput(s, 3, 5, transposes ? 0 : 1), s.Flag("transA"), transposes);
  const Expr y = SumsScaled(s, Plus(sums, s.IfGiven(6)), 1, 4, 1) * s.Number("alpha", 1);
  return s.Has(7) ? Requantized(s, y, 7) : y;
}

Results QuantizedMatMul(Site& s) {
  const Expr sums = MatMul(CentredInput(s, 0, 2, -2), CentredInput(s, 3, 5, -1));
  const auto scales = [&](size_t i, int64 axis) {
    return s[i]->rank() > 1 ? BroadcastTo(Convert(s[i], F32), sums->dims()) : AlongAxis(Convert(s[i], F32), axis, sums);
  };
  return Quantize(Convert(sums, F32) * (scales(1, -2) * scales(4, -1)), {Convert(s[6], F32), s[7]});
}

Expr Pooled(Site& s, const std::function<Expr(Expr)>& pool) {
  const Expr x = Operand(s, 0).array;
  const int64 last = x->rank() - 1;
  return Requantized(s, s.Flag("channels_last") ? MoveDimension(pool(MoveDimension(x, last, 1)), 1, last) : pool(x), 3);
}

Results QuantizedConcat(Site& s) {
  Exprs parts;
  for (size_t i = 2; i < s.input_count(); i += 3) parts.push_back(Operand(s, i).array);
  return Requantized(s, Concatenate(parts, s.Integer("axis")), 0, 2);
}

// Blocks of `bits`-bit codes along the last axis, with zero points that may be packed like them.
Expr FromBlocks(Site& s, Expr codes, Expr scales, Expr zero_points, int64 bits) {
  Expr zero = s.Full(F32, {}, codes->type() == U8 ? static_cast<double>(1 << (bits - 1)) : 0);
  if (IsGiven(zero_points)) {
    zero = Reshape(zero_points->type() == U8 ? UnpackCodes(zero_points, bits) : zero_points,
                   {zero_points->size() * (zero_points->type() == U8 ? 8 / bits : 1)});
    zero = StridedSlice(Unflatten(zero, 0, Joined(DimsOf(scales, 0, scales->rank() - 1), {-1})), -1, 0,
                        SizeOf(scales, -1), 1);
  }
  return (Convert(codes, F32) - Convert(zero, F32)) * Convert(scales, F32);
}

int64 CodeBits(Site& s) {
  const int64 bits = s.Integer("bits", 4);
  if (bits != 2 && bits != 4 && bits != 8) Unsupported("codes of {} bits are not supported", bits);
  return bits;
}

Results BlockMatMul(Site& s) {
  s.Ignore({"accuracy_level"});
  const int64 bits = CodeBits(s);
  const int64 outputs = s.Count("N");
  const int64 block = s.Count("block_size");
  const int64 blocks = CeilDiv(s.Count("K"), block);
  const Expr codes = UnpackCodes(Reshape(s[1], {outputs, blocks, block * bits / 8}), bits);
  const Expr weights = Slice(Flatten(FromBlocks(s, codes, Reshape(s[2], {outputs, blocks}), s.IfGiven(3), bits), 1, 3),
                             1, 0, s.Count("K"));
  return Plus(Einsum("...k,nk->...n", {s[0], weights}), s.IfGiven(5));
}

Results BlockGather(Site& s) {
  const int64 rank = s[0]->rank();
  if (AxisOf(s.Integer("gather_axis", 0), rank) != 0 || AxisOf(s.Integer("quantize_axis", 1), rank) != rank - 1 ||
      rank < 2)
    Unsupported("only gathering along the first axis of blocks along the last is supported");
  const int64 bits = CodeBits(s);
  const int64 block = s.Count("block_size", 128);
  const Expr rows = s.Within(FromEnd(s[1], SizeOf(s[0], 0)), SizeOf(s[0], 0));
  Expr codes = Take(s[0], rows, 0);
  if (codes->type() == U8) codes = UnpackCodes(codes, bits);
  const int64 last = codes->rank() - 1;
  const int64 size = SizeOf(codes, last);
  const Expr blocks = Unflatten(PadInDim(codes, last, 0, RoundUp(size, block) - size), last, {-1, block});
  const Expr values = FromBlocks(s, blocks, Take(s[2], rows, 0), s.Has(3) ? Take(s[3], rows, 0) : Expr(), bits);
  return Convert(Slice(Flatten(values, last, last + 2), last, 0, size), s[2]->type());
}

// Pack and Unpack lay groups of codes, each one number in their radix, bit after bit.
struct Grouping {
  int64 radix;
  int64 size;
  int64 bits;
};

Grouping GroupingOf(Site& s) {
  if (s.Find("bits") != nullptr)
    return {int64{1} << std::min<int64>(s.Count("bits"), 8), 1, std::min<int64>(s.Count("bits"), 8)};
  Grouping grouping{s.Count("radix"), s.Count("group_size")};
  int64 values = 1;
  for (int64 i = 0; i < grouping.size; ++i) {
    if (grouping.radix < 2 || __builtin_mul_overflow(values, grouping.radix, &values))
      Fail("a group does not fit 63 bits");
  }
  grouping.bits = std::bit_width(static_cast<uint64>(values - 1));
  return grouping;
}

// Between numbers along the last axis and their `count` digits, the least first.
Expr Powers(Site& s, int64 radix, int64 count, const Dims& dims) {
  Dims powers = {1};
  while (std::ssize(powers) < count) powers.push_back(powers.back() * radix);
  return BroadcastTo(ops::Integers(s.bench(), powers), dims);
}

Expr Digits(Site& s, Expr x, int64 radix, int64 count) {
  const Expr copies = RepeatEach(ExpandDims(Convert(x, S64), {-1}), -1, count);
  return Flatten(copies / Powers(s, radix, count, copies->dims()) % radix, x->rank() - 1, x->rank() + 1);
}

Expr FromDigits(Site& s, Expr x, int64 radix, int64 count) {
  const int64 size = SizeOf(x, -1);
  const Expr groups = Unflatten(PadInDim(Convert(x, S64), x->rank() - 1, 0, RoundUp(size, count) - size), -1,
                                {CeilDiv(size, count), count});
  return Sum(groups * Powers(s, radix, count, groups->dims()), {-1});
}

template <bool kPacks>
Results Repacked(Site& s) {
  const Grouping g = GroupingOf(s);
  const int64 last = s[0]->rank() - 1;
  const int64 axis = AxisOf(s.Integer("axis", -1), last + 1);
  const PrimitiveType word = kPacks ? s.Type("output_type", U8) : s[0]->type();
  if (word != U8 && word != U32) Fail("the words are {}, expected u8 or u32", InfoOf(word).name);
  Expr x = MoveDimension(s[0], axis, last);
  x = kPacks
          ? Convert(FromDigits(s, Digits(s, FromDigits(s, x, g.radix, g.size), 2, g.bits), 2, InfoOf(word).bits), word)
          : Convert(Slice(Digits(s, FromDigits(s, Digits(s, x, 2, InfoOf(word).bits), 2, g.bits), g.radix, g.size),
                          last, 0, s.KnownInteger(1)),
                    U8);
  return MoveDimension(x, last, axis);
}

}  // namespace

Tensor Dequantized(Expr codes, const Scaling& scaling) {
  Tensor floats = Dequantize(codes, scaling);
  floats.codes = codes;
  floats.scaling = scaling;
  return floats;
}

Tensor DequantizedInput(Site& s, size_t codes, size_t scales, size_t zero_points, int64 axis) {
  return Dequantized(s[codes], ScalingAt(s, scales, zero_points, s[codes]->type(), axis));
}

Tensor DynamicallyQuantized(Expr x) {
  const Scaling scaling = ScalingFor(x);
  return Dequantized(Quantize(x, scaling), scaling);
}

Operators QuantizedOperators() {
  return {
      {"QuantizeLinear", QuantizeLinear},
      {"DequantizeLinear", DequantizeLinear},
      {"DynamicQuantizeLinear",
       [](Site& s) {
         const Tensor x = DynamicallyQuantized(s[0]);
         return Exprs{x.codes, x.scaling.scales, x.scaling.zero_points};
       }},
      {"MatMulInteger", [](Site& s) { return MatMul(CentredInput(s, 0, 2, -2), CentredInput(s, 1, 3, -1)); }},
      {"ConvInteger", [](Site& s) { return Convolved(s, CentredInput(s, 0, 2, 1), CentredInput(s, 1, 3, 0)); }},
      {"QLinearMatMul", QuantizedMatMul},
      {"QLinearConv", QuantizedConv},
      {"Pack", Repacked<true>},
      {"Unpack", Repacked<false>},

      {"com.microsoft.QuantizeLinear", QuantizeLinear},
      {"com.microsoft.DequantizeLinear", DequantizeLinear},
      {"com.microsoft.QGemm", QuantizedGemm},
      {"com.microsoft.QLinearAdd",
       [](Site& s) { return Requantized(s, Elementwise(Op::kAdd, Operand(s, 0).array, Operand(s, 3).array), 6); }},
      {"com.microsoft.QLinearMul",
       [](Site& s) { return Requantized(s, Elementwise(Op::kMul, Operand(s, 0).array, Operand(s, 3).array), 6); }},
      {"com.microsoft.QLinearSigmoid",
       [](Site& s) { return Requantized(s, Apply(Op::kLogistic, Operand(s, 0).array), 3); }},
      {"com.microsoft.QLinearLeakyRelu",
       [](Site& s) {
         const Expr x = Operand(s, 0).array;
         return Requantized(s, Where(Less(x, 0), x * s.Number("alpha", 0.01), x), 3);
       }},
      {"com.microsoft.QLinearSoftmax",
       [](Site& s) {
         const Expr x = Operand(s, 0).array;
         const int64 axis = s.Integer("axis", -1);
         return Requantized(
             s, s.Integer("opset") >= 13 ? Softmax(x, axis) : Reshape(Softmax(AsMatrix(x, axis), 1), x->dims()), 3);
       }},
      {"com.microsoft.QLinearAveragePool",
       [](Site& s) { return Pooled(s, [&](Expr x) { return AveragePooled(s, x); }); }},
      {"com.microsoft.QLinearGlobalAveragePool",
       [](Site& s) { return Pooled(s, [](Expr x) {
                       return Mean(x, Complement(x->rank(), {0, 1}), true);
                     }); }},
      {"com.microsoft.QLinearConcat", QuantizedConcat},
      {"com.microsoft.DynamicQuantizeMatMul",
       [](Site& s) {
         return Plus(MatrixProduct(DynamicallyQuantized(s[0]), DequantizedInput(s, 1, 2, 3, -1), false, false),
                     s.IfGiven(4));
       }},
      {"com.microsoft.MatMulIntegerToFloat", kInF32,
       [](Site& s) {
         return Plus(SumsScaled(s, MatMul(CentredInput(s, 0, 4, -2), CentredInput(s, 1, 5, -1)), 2, 3, -1),
                     s.IfGiven(6));
       }},
      {"com.microsoft.MatMulNBits", kInF32, BlockMatMul},
      {"com.microsoft.GatherBlockQuantized", BlockGather},
  };
}

}  // namespace ingot::formats::onnx
