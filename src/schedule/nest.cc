// Turns a box of points into loops: merges and splits axes, picks the one to vectorize, and unrolls.
#include <bit>
#include <limits>

#include "ir/combiner.h"
#include "plan/inlining.h"
#include "schedule/setting.h"

namespace ingot::schedule {
namespace {

using Kind = index::Atom::Kind;

constexpr int kMaxSplits = 6;
constexpr int64 kPeelingBudget = 400;
constexpr int64 kMinElementsToStream = int64{1} << 22;
constexpr int64 kStreams = 8;
constexpr int64 kSmallAxis = 4;
constexpr int64 kCheaperThanRepacking = 12;
// Bounds on the cost of an unrolled body: where unrolling is what makes accesses contiguous, and where it only helps.
constexpr int64 kNeededUnrollCost = 1200;
constexpr int64 kOptionalUnrollCost = 100;

class NestChooser {
 public:
  explicit NestChooser(const NestSpec& spec) : spec_(spec), reads_(spec.reads), writes_(spec.writes) {
    nest_.tests = spec.tests;
    nest_.width = spec.width;
    nest_.cost = spec.cost;
    nest_.peeling_budget = kPeelingBudget;
    nest_.position = index::AxisSymbols(spec.extents);
    for (int64 axis = 0; axis < std::ssize(spec.extents); ++axis) {
      nest_.axes.push_back({spec.extents[axis], Contains(spec.reduced, axis)});
    }
  }

  NestChoice Run() {
    Reorder();
    for (int i = 0; i < kMaxSplits && SplitAtDivision(); ++i) {
    }
    for (int64 axis = count() - 1; axis > 0; --axis) MergeIfContiguous(axis);
    const int64 vector = ChooseVectorAxis();
    if (NestChooser joined = *this; joined.JoinShortAxes()) {
      const int64 last = joined.count() - 1;
      if (joined.vector_axis_.Offer(
              {"over the last {} points", {joined.nest_.axes[last].extent}, joined.CostAlong(last)})) {
        for (LoopAxis& axis : joined.nest_.axes) axis.width = 1;
        joined.nest_.axes[last].width = joined.WidthAlong(last);
        return joined.Finish(last);
      }
      vector_axis_ = std::move(joined.vector_axis_);
    }
    return Finish(vector);
  }

 private:
  NestChoice Finish(int64 vector) {
    if (vector >= 0) Widen(vector);
    if (spec_.is_straight) {
      for (LoopAxis& axis : nest_.axes) axis.unroll = CeilDiv(axis.extent, axis.width);
    } else {
      ChooseUnrolling(vector);
    }
    return {std::move(nest_), std::move(vector_axis_)};
  }

  int64 count() const { return std::ssize(nest_.axes); }
  std::array<Indices*, 4> Expressions() { return {&reads_, &writes_, &nest_.tests, &nest_.position}; }

  static Indices SymbolsOf(const std::vector<LoopAxis>& axes) {
    Dims extents;
    for (const LoopAxis& axis : axes) extents.push_back(axis.extent);
    return index::AxisSymbols(extents);
  }

  void Replace(std::vector<LoopAxis> axes, const Indices& old_in_new) {
    nest_.axes = std::move(axes);
    for (Indices* list : Expressions()) {
      for (Index& index : *list) index = index.Substitute(old_in_new);
    }
  }

  // Drops the axes of one step, and moves the reduced ones inside.
  void Reorder() {
    Dims order = Sequence(count());
    std::erase_if(order, [&](int64 axis) { return nest_.axes[axis].extent == 1; });
    std::ranges::stable_partition(order, [&](int64 axis) { return !nest_.axes[axis].reduced; });
    std::vector<LoopAxis> axes = Pick(nest_.axes, order);
    const Indices symbols = SymbolsOf(axes);
    Indices old_in_new(count());
    for (size_t i = 0; i < order.size(); ++i) old_in_new[order[i]] = symbols[i];
    Replace(std::move(axes), old_in_new);
  }

  std::optional<std::pair<int64, int64>> FindDivision(const Index& index) const {
    for (const auto& term : index.terms()) {
      const index::Atom& atom = *term.atom;
      if (const auto inner = FindDivision(atom.argument)) return inner;
      if (atom.kind != Kind::kQuotient && atom.kind != Kind::kRemainder) continue;
      for (const auto& [variable, scale] : atom.argument.terms()) {
        if (variable->kind != Kind::kSymbol || (spec_.scans && nest_.axes[variable->number].reduced)) continue;
        const int64 factor = atom.number / std::gcd(atom.number, scale);
        const int64 extent = nest_.axes[variable->number].extent;
        if (factor > 1 && extent > factor && extent % factor == 0) return std::pair(variable->number, factor);
      }
    }
    return std::nullopt;
  }

  bool SplitAtDivision() {
    for (const Indices* list : Expressions()) {
      for (const Index& index : *list) {
        const auto found = FindDivision(index);
        if (!found) continue;
        const auto [axis, factor] = *found;
        std::vector<LoopAxis> axes = nest_.axes;
        axes[axis].extent /= factor;
        axes.insert(axes.begin() + axis + 1, {factor, axes[axis].reduced});
        Indices old_in_new = SymbolsOf(axes);
        old_in_new[axis] = old_in_new[axis] * factor + old_in_new[axis + 1];
        old_in_new.erase(old_in_new.begin() + axis + 1);
        Replace(std::move(axes), old_in_new);
        return true;
      }
    }
    return false;
  }

  void MergeIfContiguous(int64 inner) {
    const int64 extent = nest_.axes[inner].extent;
    const auto continues = [&](const Index& index) {
      const std::optional<int64> stride = index.StrideOf(inner);
      return stride && index.StrideOf(inner - 1) == *stride * extent;
    };
    if (nest_.axes[inner].reduced != nest_.axes[inner - 1].reduced) return;
    // Arrays in registers have a vector to a row, and repacking them takes longer than cheap work does.
    if (spec_.is_straight && extent >= plan::kShortestRow && spec_.cost <= kCheaperThanRepacking) return;
    for (const Indices* list : {&reads_, &writes_, &nest_.tests}) {
      if (!std::ranges::all_of(*list, continues)) return;
    }
    Merge(inner);
  }

  // Makes one vector of the last few axes, which reads then fill by shuffles. Gives whether there were any to join.
  bool JoinShortAxes() {
    const int64 before = count();
    while (count() > 1 && !spec_.is_straight && ReducedLength() == 1 &&
           nest_.axes[count() - 2].extent * nest_.axes.back().extent <= spec_.width)
      Merge(count() - 1);
    return count() < before &&
           std::ranges::all_of(writes_, [&](const Index& i) { return i.StrideOf(count() - 1) == 1; });
  }

  void Merge(int64 inner) {
    const int64 extent = nest_.axes[inner].extent;
    std::vector<LoopAxis> axes = nest_.axes;
    axes[inner - 1].extent *= extent;
    axes.erase(axes.begin() + inner);
    Indices old_in_new = SymbolsOf(axes);
    old_in_new.insert(old_in_new.begin() + inner, old_in_new[inner - 1] % extent);
    old_in_new[inner - 1] = old_in_new[inner - 1] / extent;
    Replace(std::move(axes), old_in_new);
  }

  int WidthAlong(int64 axis) const {
    return static_cast<int>(std::min<uint64>(spec_.width, std::bit_ceil(static_cast<uint64>(nest_.axes[axis].extent))));
  }

  // The axis along which a read that jumps along `vector` is contiguous, if squares of the two can be transposed.
  std::optional<int64> TransposingAxis(const Index& read, int64 vector) const {
    const std::optional<int64> jump = read.StrideOf(vector);
    if (!jump || std::abs(*jump) <= target::kMaxShuffledVectors || spec_.cost > plan::kMaxTransposingCost ||
        spec_.width > 16)
      return std::nullopt;
    for (int64 axis = 0; axis < count(); ++axis) {
      const bool keeps_order = !nest_.axes[axis].reduced || (axis == count() - 1 && !nest_.axes[vector].reduced);
      if (read.StrideOf(axis) == 1 && nest_.axes[axis].extent > kSmallAxis && keeps_order) return axis;
    }
    return std::nullopt;
  }

  int64 ReducedLength() const {
    int64 length = 1;
    for (const LoopAxis& axis : nest_.axes) length *= axis.reduced ? axis.extent : 1;
    return length;
  }

  // The share of the points at which an access happens: what no reduced axis changes is done outside their loops.
  double Frequency(const Index& offset) const {
    for (int64 axis = 0; axis < count(); ++axis) {
      if (nest_.axes[axis].reduced && offset.Uses(axis)) return 1;
    }
    return 1 / static_cast<double>(ReducedLength());
  }

  // A read's stride, or for a fixed pattern within one vector, its loads and shuffles.
  std::optional<int64> SpreadOf(const Index& read, int64 axis) const {
    if (const std::optional<int64> stride = read.StrideOf(axis); stride || nest_.axes[axis].extent > spec_.width)
      return stride;
    Indices point = SymbolsOf(nest_.axes);
    point[axis] = Index::Lane({WidthAlong(axis), static_cast<int>(nest_.axes[axis].extent)});
    const std::optional<Dims> pattern = read.Substitute(point).VaryingPart().LanePattern();
    if (!pattern) return std::nullopt;
    const auto [low, high] = std::ranges::minmax(*pattern);
    return 2 + (high - low) / WidthAlong(axis);
  }

  // In instructions for each point.
  double CostAlong(int64 axis) const {
    const LoopAxis& along = nest_.axes[axis];
    const double width = WidthAlong(axis);
    auto cost = static_cast<double>(spec_.cost);
    for (const Index& read : reads_) {
      const std::optional<int64> stride = read.Uses(axis) ? SpreadOf(read, axis) : 0;
      const bool shuffled = stride && std::abs(*stride) <= target::kMaxShuffledVectors;
      cost += Frequency(read) * (shuffled                      ? static_cast<double>(std::abs(*stride))
                                 : TransposingAxis(read, axis) ? 6
                                                               : 4 + width);
    }
    for (const Index& write : writes_) {
      const std::optional<int64> stride = write.StrideOf(axis);
      const bool interleaved = stride && *stride >= 0 && *stride <= kSmallAxis;
      cost += Frequency(write) * (interleaved ? static_cast<double>(*stride) : 6 + 2 * width);
    }
    const double per_point =
        cost * static_cast<double>(CeilDiv(along.extent, WidthAlong(axis))) / static_cast<double>(along.extent);
    constexpr double kLaneSumCost = 14;
    return per_point + (along.reduced ? kLaneSumCost / static_cast<double>(ReducedLength()) : 0);
  }

  // Returns -1 for scalar code.
  int64 ChooseVectorAxis() {
    int64 best = -1;
    // A scan this long is left whole only in the trust that lanes will divide it, which bounds its error.
    const bool must_divide = spec_.scans && spec_.reorderable && ReducedLength() > ir::kLongestChain;
    if (!must_divide)
      vector_axis_.Offer({"none", {}, static_cast<double>(spec_.cost + std::ssize(reads_) + std::ssize(writes_))});
    for (int64 axis = count() - 1; axis >= 0; --axis) {
      if (nest_.axes[axis].reduced ? !spec_.reorderable : must_divide) continue;
      const char* text = nest_.axes[axis].reduced ? "along the {} reduced" : "along the {}";
      if (vector_axis_.Offer({text, {nest_.axes[axis].extent}, CostAlong(axis)})) best = axis;
    }
    if (best >= 0) nest_.axes[best].width = WidthAlong(best);
    return best;
  }

  void Widen(int64 vector) {
    LoopAxis& axis = nest_.axes[vector];
    int factor = spec_.scans ? 1 : spec_.widening;
    for (const Indices* list : {&reads_, &writes_}) {
      for (const Index& offset : *list) {
        const int64 stride = std::abs(offset.StrideOf(vector).value_or(kSmallAxis + 1));
        if (stride > 1) factor = std::min(factor, stride > kSmallAxis ? 1 : 2);
      }
    }
    const auto wastes_lanes = [&](int64 width) {
      return 8 * (RoundUp(axis.extent, width) - axis.extent) > axis.extent;
    };
    while (factor > 1 && wastes_lanes(int64{axis.width} * factor)) factor /= 2;
    axis.width *= factor;
  }

  void ChooseUnrolling(int64 vector) {
    int64 cost = spec_.cost * (vector < 0 ? 1 : CeilDiv(nest_.axes[vector].width, spec_.width));
    const auto unroll = [&](LoopAxis& axis, int64 factor, int64 budget) {
      factor = std::min(factor, CeilDiv(axis.extent, axis.width));
      if (axis.unroll > 1 || cost * factor > budget) return;
      axis.unroll = factor;
      cost *= factor;
    };
    if (vector >= 0) {
      for (const Index& read : reads_) {
        const std::optional<int64> partner = TransposingAxis(read, vector);
        if (!partner) continue;
        unroll(nest_.axes[*partner], nest_.axes[vector].width, kNeededUnrollCost);
        nest_.axes[*partner].transposes = true;
        break;
      }
    }
    // A reduced axis is unrolled only if those inside it are, which keeps the order of its elements.
    bool in_order = true;
    for (int64 a = count() - 1; a >= 0; --a) {
      LoopAxis& axis = nest_.axes[a];
      const auto is_field = [&](const Index& offset) {
        const int64 stride = std::abs(offset.StrideOf(a).value_or(1));
        const int64 record = vector < 0 ? 0 : std::abs(offset.StrideOf(vector).value_or(0));
        return stride > 0 && stride < record && record <= target::kMaxShuffledVectors;
      };
      if (a != vector && axis.extent <= kSmallAxis && (in_order || !axis.reduced)) {
        const bool needed = std::ranges::any_of(reads_, is_field) || std::ranges::any_of(writes_, is_field);
        if (needed || axis.reduced || a > vector)
          unroll(axis, axis.extent, needed ? kNeededUnrollCost : kOptionalUnrollCost);
      }
      in_order = in_order && axis.is_unrolled();
    }
    if (vector < 0 || ReducedLength() == 1) return;

    // Independent accumulators hide the combiner's latency. Rows that share an operand do so too, with fewer loads.
    LoopAxis& along = nest_.axes[vector];
    const int64 last_kept = std::ranges::count(nest_.axes, false, &LoopAxis::reduced) - 1;
    const auto is_shared = [&](const Index& read) { return read.Uses(vector) && !read.Uses(last_kept); };
    const auto is_huge = [&](const Index& read) {
      return read.StrideOf(last_kept).value_or(0) * nest_.axes[last_kept].extent > kMinElementsToStream;
    };
    if (along.reduced && last_kept >= 0 && nest_.axes[last_kept].unroll == 1 && std::ranges::any_of(reads_, is_huge)) {
      // A core reads several long runs of memory faster than one.
      unroll(nest_.axes[last_kept], kStreams, kOptionalUnrollCost / 2);
      nest_.axes[last_kept].streams = true;
    }
    if (along.reduced && last_kept >= 0 && std::ranges::any_of(reads_, is_shared))
      unroll(nest_.axes[last_kept], 4, kOptionalUnrollCost / 4);
    for (const int64 factor : {4, 2}) {
      if (!along.reduced || !spec_.scans) unroll(along, factor, kOptionalUnrollCost / 2);
    }
  }

  const NestSpec& spec_;
  Indices reads_;
  Indices writes_;
  Nest nest_;
  Decision vector_axis_ = {"vectors"};
};

}  // namespace

NestChoice ChooseNest(const NestSpec& spec) { return NestChooser(spec).Run(); }

Nest LinearNest(int64 count, int width) {
  return ChooseNest({.extents = {count}, .writes = index::AxisSymbols({count}), .width = width}).nest;
}

}  // namespace ingot::schedule
