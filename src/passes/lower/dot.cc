// Chooses how a dot runs: as register tiles along one dimension of its result, or as a plain reduction.
#include <bit>
#include <limits>

#include "index/element.h"
#include "index/widening.h"
#include "passes/lower/beneath_views.h"
#include "passes/lower/labelled.h"
#include "passes/lower/lower.h"
#include "passes/lower/narrow_products.h"
#include "target/cost.h"

namespace ingot::passes {
namespace {

using ir::Op;
using ir::Value;

constexpr int64 kTinyDimension = 4;
// A result with fewer register tiles than this cannot keep the threads busy, so the sum is split instead.
constexpr int64 kFewTiles = 32;
constexpr int64 kVectorsPerTile = 24;
constexpr int64 kMinSplitWork = int64{1} << 21;
constexpr int64 kMinSplitLength = 256;
constexpr int64 kPageBytes = 4096;
constexpr int64 kMinStreamedPartBytes = int64{1} << 17;
constexpr int64 kMaxStreamedParts = 8;
constexpr int64 kMinBytesToAvoidStoring = int64{1} << 20;
constexpr int64 kMinSizeRatioToTranspose = 16;
constexpr int64 kMaxBytesToTranspose = 64 << 10;  // each row of the larger operand reads all of it
constexpr int64 kLongestSum = int64{1} << 16;
// For vectors along the sum: the most rows, and the least of the other sizes, that repay adding up their lanes.
constexpr int64 kFewRows = 32;
constexpr int64 kMinInnerLength = 64;
constexpr int64 kMinInnerBytes = 256 << 10;
constexpr int64 kLongestInnerSum = int64{1} << 14;
constexpr int64 kMostCodesInElement = 8;

// Estimates cycles for each way of running a contraction.
class Costs {
 public:
  Costs(const Contraction& c, int64 lanes) : c_(c), lanes_(lanes) {
    for (int side = 0; side < 2; ++side) {
      const Value operand = Side(side).value;
      const index::Element source = index::SourceOf({operand, index::AxisSymbols(operand->dims())},
                                                    [](Value node) { return index::IsReadWhilePacking(node->op); });
      offsets_[side] = index::RowMajorOffset(source.index, source.node->dims());
      is_widened_[side] = !index::WideningOf(operand).empty();
    }
    outputs_ = static_cast<double>(Product(c.SizesOf(c.result)));
    products_ = outputs_ * static_cast<double>(Product(c.SizesOf(c.Summed())));
  }

  // For vectors along a label. If both operands have it, packing can mend the stride of one.
  int PackedSide(int64 label) const {
    return !c_.rhs.Has(label) || (c_.lhs.Has(label) && Stride(0, label) != 1 && Stride(1, label) == 1) ? 0 : 1;
  }

  double AsTiles(size_t position) const {
    const int64 label = c_.result[position];
    const int side = PackedSide(label);
    const bool both = Side(1 - side).Has(label);
    const bool is_last = position + 1 == c_.result.size();
    int64 run = Side(side).SizeOf(label);
    for (size_t before = position; is_last && !both && before-- > 0;) {
      const int64 outer = c_.result[before];
      if (Side(1 - side).Has(outer) || !Stride(side, label) || Stride(side, outer) != *Stride(side, label) * run) break;
      run *= Side(side).SizeOf(outer);
    }
    const auto size = static_cast<double>(Side(side).value->size());
    const double reuse = products_ / size;
    const double vectors = products_ / UsefulLanes(run);
    // With a single vector to a row, or a single row, every multiply needs a load of its own.
    double cycles = vectors * (run <= lanes_ || reuse < 2 || both ? 0.7 : 0.5);
    if (Stride(side, label) != 1 && !Side(side).is_fixed) cycles += size * target::kTransposeCycles;
    // The other operand is read in place, so it would be stored wide.
    if (is_widened_[1 - side])
      cycles += static_cast<double>(Side(1 - side).value->size()) * 2 * target::kTransposeCycles;
    if (both && Stride(1 - side, label) != 1) cycles += products_ * target::kGatherCycles;
    return cycles + (is_last ? 0 : outputs_ * 2 * target::kTransposeCycles);
  }

  // The summed label along which one operand runs and the other, far smaller, could be transposed to.
  std::optional<int64> SumOfLarger() const {
    const int large = c_.lhs.value->size() > c_.rhs.value->size() ? 0 : 1;
    const Value small = Side(1 - large).value;
    if (Side(large).value->size() / kMinSizeRatioToTranspose < small->size() ||
        ByteSize(small->shape) > kMaxBytesToTranspose)
      return std::nullopt;
    for (int64 label : c_.Summed()) {
      if (Stride(large, label) == 1 && Stride(1 - large, label) != 1) return label;
    }
    return std::nullopt;
  }

  double AsReductionAlong(int64 label) const {
    return 1.2 * products_ / UsefulLanes(c_.lhs.SizeOf(label)) + outputs_ * target::kLaneSumCycles;
  }

  bool IsContiguous(int64 label) const { return Stride(PackedSide(label), label) == 1; }

  double AsReduction() const {
    double best = std::numeric_limits<double>::infinity();
    for (int64 label : c_.Summed()) {
      if (Stride(0, label) == 1 && Stride(1, label) == 1) best = std::min(best, AsReductionAlong(label));
    }
    return best;
  }

  size_t BestForTiles() const {
    size_t best = c_.result.size() - 1;
    for (size_t position = 0; position < c_.result.size(); ++position) {
      if (AsTiles(position) < AsTiles(best)) best = position;
    }
    return best;
  }

  std::optional<int64> Stride(int side, int64 label) const {
    return offsets_[side].StrideOf(Side(side).PositionOf(label));
  }

  // The summed label along which an operand runs.
  std::optional<int64> RunOf(int side) const {
    for (const int64 label : c_.Summed()) {
      if (Stride(side, label) == 1) return label;
    }
    return std::nullopt;
  }

 private:
  const Labelled& Side(int side) const { return side == 0 ? c_.lhs : c_.rhs; }
  double UsefulLanes(int64 run) const { return static_cast<double>(run) / static_cast<double>(CeilDiv(run, lanes_)); }

  const Contraction& c_;
  int64 lanes_;
  std::array<index::Index, 2> offsets_;
  std::array<bool, 2> is_widened_;
  double outputs_;
  double products_;
};

// Whether tiles would need a large operand stored first, where a reduction computes it.
bool IsComputed(const Labelled& operand) {
  Value x = operand.value;
  while (index::IsReadWhilePacking(x->op)) x = x->operands[0];
  return !operand.is_fixed && ir::IsElementwise(x->op) && index::WideningOf(operand.value).empty() &&
         ByteSize(x->shape) >= kMinBytesToAvoidStoring;
}

// Slicing the operands rather than their products leaves no array that is larger than the result.
Value TermByTerm(ir::Builder& builder, const Contraction& c, int64 summed) {
  const Dims sizes = c.SizesOf(c.result);
  const auto factor = [&](const Labelled& x, int64 k) {
    const Labelled slice =
        Labelled{builder.SliceInDim(x.value, x.PositionOf(summed), k, k + 1), x.labels}.WithoutUnits(builder);
    return builder.Broadcast(slice.value, sizes, Labelled{nullptr, c.result}.PositionsOf(slice.labels));
  };
  Value sum = builder.Full(c.lhs.value->type(), sizes, 0);
  for (int64 k = 0; k < c.lhs.SizeOf(summed); ++k)
    sum = builder.Binary(Op::kAdd, sum, builder.Binary(Op::kMul, factor(c.lhs, k), factor(c.rhs, k)));
  return sum;
}

Value AsReduction(ir::Builder& builder, const Contraction& c) {
  if (const Dims summed = c.Summed(); summed.size() == 1 && c.lhs.SizeOf(summed[0]) <= kTinyDimension)
    return TermByTerm(builder, c, summed[0]);
  const Labelled all{nullptr, Joined(c.result, c.Summed())};
  const Dims sizes = c.SizesOf(all.labels);
  const Value products = builder.Binary(Op::kMul, builder.Broadcast(c.lhs.value, sizes, all.PositionsOf(c.lhs.labels)),
                                        builder.Broadcast(c.rhs.value, sizes, all.PositionsOf(c.rhs.labels)));
  return LowerReduce(builder, {products, builder.Full(products->type(), {}, 0)}, all.PositionsOf(c.Summed()),
                     ir::BinaryRegion(Op::kAdd, products->type()));
}

// Labels for the parts of a sum, which may be split twice.
constexpr int64 kPart = -1;
constexpr int64 kExactPart = -2;
constexpr int64 kElement = -3;  // of an array that holds several codes in each

Value SumOfParts(ir::Builder& builder, Value parts) {
  const PrimitiveType type = parts->type();
  return LowerReduce(builder, {parts, builder.Full(type, {}, 0)}, {0}, ir::BinaryRegion(Op::kAdd, type));
}

Value InParts(ir::Builder& builder, const Contraction& c, int64 parts, PrimitiveType type) {
  if (parts == 1 || parts == Product(c.SizesOf(c.Summed()))) return c.EmitDot(builder, type);
  return SumOfParts(builder, c.WithSumSplit(builder, parts, kPart).EmitDot(builder, type));
}

// At most `wanted` parts of the outermost sum, which leave its words whole.
int64 PartsOf(const Contraction& c, PrimitiveType type, int64 wanted) {
  const Dims sizes = c.SizesOf(c.Summed());
  return LargestDivisor(sizes[0] / (sizes.size() == 1 ? ByteWidth(type) / ByteWidth(c.lhs.value->type()) : 1), wanted);
}

// Splits the sum when that is the best way to parallel work.
Value AsTiles(ir::Builder& builder, const Contraction& c, int64 lanes, PrimitiveType type) {
  const Dims sizes = c.SizesOf(c.result);
  const int64 length = Product(c.SizesOf(c.Summed()));
  const int64 tiles = CeilDiv(Product(sizes) / sizes.back() * CeilDiv(sizes.back(), lanes), kVectorsPerTile);
  const bool starved = tiles < kFewTiles && Product(sizes) * length >= kMinSplitWork && length > 8 * sizes.back();
  int64 wanted = std::max(starved ? std::min(kFewTiles / tiles, length / kMinSplitLength) : 1, length / kLongestSum);
  // Threads that divide the short rows of a streamed matrix would each read pieces too short to be prefetched.
  const int64 row_bytes = sizes.back() * ByteWidth(type);
  if (Product(sizes) <= kTinyDimension * sizes.back() && row_bytes <= kPageBytes) {
    const auto pieces = static_cast<uint64>(length * row_bytes / kMinStreamedPartBytes);
    wanted = std::max(wanted, std::min<int64>(kMaxStreamedParts, static_cast<int64>(std::bit_floor(pieces))));
  }
  return InParts(builder, c, PartsOf(c, type, wanted), type);
}

// The sizes of the dimensions that only the first operand has, and only the second.
std::array<int64, 2> SidesOf(const Contraction& c) {
  std::array<int64, 2> sides = {1, 1};
  for (const int64 label : c.result) {
    if (c.lhs.Has(label) != c.rhs.Has(label)) sides[c.lhs.Has(label) ? 0 : 1] *= c.SizesOf({label})[0];
  }
  return sides;
}

// Whether threads have operands to share, and a sum that is long enough to repay it.
bool HasTiles(const Contraction& c) {
  return std::ranges::min(SidesOf(c)) > 1 && Product(c.SizesOf(c.Summed())) > kTinyDimension;
}

// More parts of the sum give work to more groups of threads, but their results are written and read again.
int64 PartsForGroups(const Contraction& c, const target::Target& target) {
  constexpr int64 kSide = 64;
  constexpr int64 kGroupsPerCore = 4;
  const target::Hardware& hardware = target.hardware;
  const auto [rows, columns] = SidesOf(c);
  const int64 outputs = Product(c.SizesOf(c.result));
  const int64 length = Product(c.SizesOf(c.Summed()));
  const int64 tiles = outputs / rows / columns * CeilDiv(rows, kSide) * CeilDiv(columns, kSide);
  const int64 size = c.lhs.SizeOf(c.Summed()[0]);
  const PrimitiveType type = c.lhs.value->type();
  const double step_cycles =
      kGroupsPerCore * std::max(2 * kSide * kSide / target::FlopsPerCycle(target, type, c.allows_tf32),
                                kSide * static_cast<double>(ByteWidth(type)) / hardware.l3_bytes_per_cycle);
  const auto seconds = [&](int64 parts) {
    const auto rounds = static_cast<double>(CeilDiv(tiles * parts, kGroupsPerCore * hardware.cores));
    const double multiplying =
        rounds * step_cycles * static_cast<double>(CeilDiv(length, parts)) / hardware.gigahertz * 1e-9;
    const double bytes = sizeof(float) * static_cast<double>(outputs) * static_cast<double>(parts);
    return multiplying + (parts == 1 ? 0
                                     : hardware.launch_seconds + Seconds(hardware, {0, {{{2 * bytes, bytes}}}},
                                                                         hardware.cores, hardware.cores));
  };
  int64 best = LargestDivisor(size, length / kLongestSum);
  for (int64 most = 2 * best; most <= std::min(size, length / kMinSplitLength); most *= 2) {
    if (const int64 parts = LargestDivisor(size, most); seconds(parts) < seconds(best)) best = parts;
  }
  return best;
}

// The type in which matrix instructions take the operands unchanged, if there is one.
std::optional<PrimitiveType> MatrixTypeOf(const Contraction& c, PrimitiveType result, const target::Target& target) {
  PrimitiveType type =
      OriginalType(c.lhs.value) == OriginalType(c.rhs.value) ? OriginalType(c.lhs.value) : c.lhs.value->type();
  if (InfoOf(type).bits <= 8) type = IsFloat(type) ? BF16 : IsSigned(type) ? S8 : IsUnsigned(type) ? U8 : type;
  const bool sums_fit = IsFloat(type) ? WorkingType(result) == F32 : IsInteger(result) && InfoOf(result).bits <= 32;
  return sums_fit && HasTiles(c) && target.MultipliesMatrices(type, c.allows_tf32) ? std::optional(type) : std::nullopt;
}

void MoveLast(Dims& labels, int64 label) {
  std::ranges::stable_partition(labels, [&](int64 other) { return other != label; });
}

Labelled StoredWithLast(ir::Builder& builder, const Labelled& x, int64 label) {
  Dims order = x.labels;
  MoveLast(order, label);
  return {builder.Emit(Op::kBarrier, {x.InOrder(builder, order)}), order};
}

// How many steps along the label share one element of the operand's source, as the codes in a byte do.
int64 CodesInElement(const Labelled& x, int64 label) {
  const ir::Values widening = index::WideningOf(x.value);
  const index::Indices symbols = index::AxisSymbols(x.value->dims());
  const index::Element source = index::SourceOf({x.value, symbols}, [&](Value node) {
    return index::IsReadInPlace(node->op) || (node->op != Op::kGather && std::ranges::count(widening, node) > 0);
  });
  const index::Index offset = index::RowMajorOffset(source.index, source.node->dims());
  for (int64 codes = 2; codes <= kMostCodesInElement && x.SizeOf(label) % codes == 0; codes *= 2) {
    index::Indices point = symbols;
    point[x.PositionOf(label)] = index::Index::Symbol(x.PositionOf(label), 0, x.SizeOf(label) / codes - 1) * codes +
                                 index::Index::Symbol(x.value->rank(), 0, codes - 1);
    if (const index::Index split = offset.Substitute(point);
        !split.Uses(x.value->rank()) && split.StrideOf(x.PositionOf(label)) == 1)
      return codes;
  }
  return 1;
}

// A few rows times a large matrix that runs along the sum, arranged so that vectors can run along it too. Or null.
Value AsInnerProducts(ir::Builder& builder, Contraction c, PrimitiveType type) {
  if (c.lhs.value->size() > c.rhs.value->size()) std::swap(c.lhs, c.rhs);
  const auto [rows, columns] = SidesOf(c);
  const int64 length = Product(c.SizesOf(c.Summed()));
  const bool has_words = c.lhs.value->type() != type;
  const bool is_narrow = has_words || !index::WideningOf(c.rhs.value).empty();
  const Costs costs(c, 1);
  const std::optional<int64> run = costs.RunOf(1);
  if (!run || rows > kFewRows || columns < 2 * kTinyDimension || length < kMinInnerLength ||
      2 * c.rhs.SizeOf(*run) < kMinInnerLength || StoredSize(c.rhs.value) < c.rhs.value->size() ||
      (has_words && (*run != c.Summed().back() || c.lhs.labels.back() != *run)) ||
      (!is_narrow && (rows == 1 || c.rhs.is_fixed || columns * length * ByteWidth(type) < kMinInnerBytes)))
    return nullptr;
  // Such as attention's values: tiles take their vectors from it as it lies, and read the large matrix in place.
  if (!is_narrow && costs.Stride(0, *run) != 1 && rows >= kFewRows / 2) return nullptr;
  const Dims wanted = c.result;
  const auto column = std::find_if(wanted.rbegin(), wanted.rend(), [&](int64 label) { return !c.lhs.Has(label); });
  MoveLast(c.result, *column);
  const int64 codes = has_words ? 1 : CodesInElement(c.rhs, *run);
  if (codes > 1) {
    for (Labelled* side : {&c.lhs, &c.rhs}) *side = side->Split(builder, *run, kElement, codes);
    c.lhs = StoredWithLast(builder, c.lhs, kElement);
  } else if (costs.Stride(0, *run) != 1) {
    c.lhs = StoredWithLast(builder, c.lhs, *run);
  }
  return Labelled{InParts(builder, c, PartsOf(c, type, CeilDiv(length, kLongestInnerSum)), type), c.result}.InOrder(
      builder, wanted);
}

Value Lowered(ir::Builder& builder, Contraction c, const target::Target& target) {
  const PrimitiveType type = c.lhs.value->type();
  const int64 length = Product(c.SizesOf(c.Summed()));
  const int64 reuse = Product(c.SizesOf(c.result)) * length / std::max(c.lhs.value->size(), c.rhs.value->size());
  if (InfoOf(type).bits < 8 || c.result.empty() || length == 1 ||
      (length <= kTinyDimension && reuse <= kTinyDimension) ||
      (reuse == 1 && (IsComputed(c.lhs) || IsComputed(c.rhs)))) {
    return AsReduction(builder, c);
  }
  if (target.has_groups())
    return HasTiles(c) ? InParts(builder, c, PartsForGroups(c, target), type) : AsReduction(builder, c);
  if (const Value products = AsInnerProducts(builder, c, type)) return products;
  const int64 lanes = target.vector_bytes / ByteWidth(type);
  const Costs costs(c, lanes);
  const size_t best = costs.BestForTiles();
  if (costs.AsReduction() < costs.AsTiles(best)) return AsReduction(builder, c);
  if (const std::optional<int64> sum = costs.SumOfLarger(); sum && costs.AsReductionAlong(*sum) < costs.AsTiles(best)) {
    Labelled& small = c.lhs.value->size() > c.rhs.value->size() ? c.rhs : c.lhs;
    small = StoredWithLast(builder, small, *sum);
    return AsReduction(builder, c);
  }

  const Dims wanted = c.result;
  const int64 label = wanted[best];
  const bool is_contiguous = costs.IsContiguous(label);
  const bool swaps = costs.PackedSide(label) == 0;
  MoveLast(c.result, label);
  if (swaps) std::swap(c.lhs, c.rhs);
  // The first operand would be stored wide.
  if (reuse == 1 && !index::WideningOf(c.lhs.value).empty()) return AsReduction(builder, {c.lhs, c.rhs, wanted});
  if (c.rhs.is_fixed && !is_contiguous && index::WideningOf(c.rhs.value).empty())
    c.rhs = StoredWithLast(builder, c.rhs, label);
  return Labelled{AsTiles(builder, c, lanes, type), c.result}.InOrder(builder, wanted);
}

}  // namespace

Value DotOfWords(ir::Builder& builder, Contraction c, PrimitiveType type, const target::Target& target) {
  const int64 lanes = target.vector_bytes / ByteWidth(type);
  const Dims wanted = c.result;
  const int64 column = wanted[Costs(c, lanes).BestForTiles()];
  if (c.lhs.Has(column) == c.rhs.Has(column)) return nullptr;
  if (c.lhs.Has(column)) std::swap(c.lhs, c.rhs);

  const int64 factors = ByteWidth(type) / ByteWidth(c.lhs.value->type());
  const std::optional<int64> run = Costs(c, lanes).RunOf(0);
  const int64 label = run.value_or(c.Summed().back());
  const int64 padding = FloorMod(-c.lhs.SizeOf(label), factors);
  // Windows would be written out to transpose them.
  if (2 * padding > c.lhs.SizeOf(label) || (!run && StoredSize(c.lhs.value) < c.lhs.value->size())) return nullptr;
  for (Labelled* side : {&c.lhs, &c.rhs})
    side->value =
        PadBeneathViews(builder, side->value, side->PositionOf(label), padding, side == &c.rhs || !IsInteger(type));
  Dims order = c.lhs.labels;
  MoveLast(order, label);
  c.lhs = run ? Labelled{c.lhs.InOrder(builder, order), order} : StoredWithLast(builder, c.lhs, label);

  if (const Value products = AsInnerProducts(builder, c, type)) return products;
  MoveLast(c.result, column);
  return Labelled{AsTiles(builder, c, lanes, type), c.result}.InOrder(builder, wanted);
}

Value LowerDot(ir::Builder& builder, const Rebuilding& item, const target::Target& target) {
  const auto& spec = item.node.Get<ir::DotSpec>();
  if (spec.fourier != 0) return nullptr;
  const Value lhs = item.operands[0];
  const Value rhs = item.operands[1];
  Contraction c = Contraction::Of(lhs, rhs, spec);
  const std::optional<PrimitiveType> matrix_type = MatrixTypeOf(c, spec.result_type, target);
  const auto is_fixed = [&](Value x) { return item.is_fixed[x->id] && StoredSize(x) >= x->size(); };
  c.lhs.is_fixed = is_fixed(item.node.operands[0]);
  c.rhs.is_fixed = is_fixed(item.node.operands[1]);
  const Dims dims = c.SizesOf(c.result);
  if (lhs->size() == 0 || rhs->size() == 0) return builder.Full(spec.result_type, dims, 0);
  std::erase_if(c.result, [&](int64 label) { return c.SizesOf({label})[0] == 1; });
  c.lhs = c.lhs.WithoutUnits(builder);
  c.rhs = c.rhs.WithoutUnits(builder);
  const auto finished = [&](Value sums) { return builder.Convert(builder.Reshape(sums, dims), spec.result_type); };
  if (const Value sums = NarrowProduct(builder, c, spec.result_type, target)) return finished(sums);

  const int64 float_parts = matrix_type ? 0 : PartsInFloats(lhs, rhs, spec);
  const PrimitiveType type = matrix_type.value_or(float_parts > 0 ? F32 : WorkingType(spec.result_type));
  for (Labelled* side : {&c.lhs, &c.rhs}) side->value = ConvertBeneathViews(builder, side->value, type);
  Value result = matrix_type
                     ? InParts(builder, c, PartsForGroups(c, target), IsFloat(type) ? F32 : S32)
                     : Lowered(builder, float_parts > 1 ? c.WithSumSplit(builder, float_parts, kExactPart) : c, target);
  if (float_parts > 0) result = builder.Convert(result, S32);
  if (float_parts > 1) result = SumOfParts(builder, result);
  return finished(result);
}

}  // namespace ingot::passes
