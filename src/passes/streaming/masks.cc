// Evaluates a stream on intervals. Rounding is monotonic, so bounds that are computed in a term's own type hold for it.
#include "passes/streaming/masks.h"

#include <cmath>

#include "ir/combiner.h"
#include "passes/simplify/simplifier.h"

namespace ingot::passes::streaming {
namespace {

using ir::Op;
using Kind = Term::Kind;

// Whose exponential is zero in every type.
constexpr double kVeryLow = -1000;
// So that no index overflows s32.
constexpr int64 kMaxIndex = int64{1} << 30;

// What a mask seems to have made of a value. This decides only whether skipping is worth trying.
enum class Guess : std::uint8_t { kAny, kVeryLow, kZero };

// Bounds are finite, or equal, or NaN, which says that nothing is known.
struct Range {
  Expr low;  // null for an integer or a predicate that varies
  Expr high;
  Guess guess = Guess::kAny;

  bool is_known() const { return low.value != nullptr; }
  bool is_uniform() const { return is_known() && low.value == high.value; }
  bool IsConstant(double number) const { return is_uniform() && IsFilledWith(low, number); }
};

class Intervals {
 public:
  Intervals(ir::Builder& builder, const Stream& stream, Margin& margin, const Known& known)
      : builder_(builder), stream_(stream), margin_(margin), known_(known) {}

  Expr Run() {
    margin_.edges.clear();
    for (const Term& term : stream_.terms) {
      affine_.push_back(AffineOf(term));
      ranges_.push_back(term.is_blocked() ? RangeOf(term) : Range());
    }
    Expr all(builder_, builder_.Full(PRED, {}, 1));
    for (const int64 sink : stream_.sinks) {
      const Expr is_empty = AddsNothing(sink);
      if (is_empty.value == nullptr) return {};
      all = all & is_empty;
    }
    return margin_.edges.empty() ? Expr() : all;
  }

 private:
  // Its sign in the margin, which ends where that changes.
  int64 SignOf(const Affine& x) {
    const int64 sign = x.column * static_cast<int64>(margin_.side) > 0 ? 1 : -1;
    margin_.edges.push_back({x.row * sign, x.column * sign, x.constant * sign});
    return sign;
  }

  std::optional<Affine> AffineOf(const Term& term) {
    const ir::Node& node = *term.node;
    if (term.kind == Kind::kSink || (node.type() != S32 && node.type() != S64)) return std::nullopt;
    if (term.kind == Kind::kIota && (term.Has(kRow) || term.Has(kColumn)))
      return Small({term.Has(kRow) ? 1 : 0, term.Has(kColumn) ? 1 : 0});
    if (const Literal* splat = SplatOf(&node)) return Small({0, 0, ElementAsInteger(*splat, 0)});
    if (term.kind != Kind::kElementwise || std::ranges::any_of(term.operands, [&](int64 t) { return !affine_[t]; }))
      return std::nullopt;
    const Affine a = *affine_[term.operands[0]];
    const Affine b = *affine_[term.operands.back()];
    const auto sum = [](const Affine& x, int64 factor, const Affine& y) {
      return Affine{x.row + factor * y.row, x.column + factor * y.column, x.constant + factor * y.constant};
    };
    switch (node.op) {
      case Op::kConvert: return a;
      case Op::kAdd: return Small(sum(a, 1, b));
      case Op::kSub: return Small(sum(a, -1, b));
      case Op::kNeg: return sum({}, -1, a);
      case Op::kAbs: return a.column == 0 ? std::nullopt : std::optional(sum({}, SignOf(a), a));
      case Op::kMul: return b.row == 0 && b.column == 0 ? Small(sum({}, b.constant, a)) : std::nullopt;
      default: return std::nullopt;
    }
  }

  std::optional<Affine> Small(const Affine& x) const {
    const auto reach = [](int64 factor, int64 size) {
      return std::abs(static_cast<double>(factor)) * static_cast<double>(size);
    };
    const double most =
        reach(x.row, stream_.sizes[kRow]) + reach(x.column, stream_.sizes[kColumn]) + reach(x.constant, 1);
    return most < kMaxIndex ? std::optional(x) : std::nullopt;
  }

  static Range Uniform(Expr x, Guess guess = Guess::kAny) {
    if (const Literal* splat = SplatOf(x)) {
      const double number = ElementAsDouble(*splat, 0);
      guess = number == 0 ? Guess::kZero : number <= kVeryLow ? Guess::kVeryLow : Guess::kAny;
    }
    return {x, x, guess};
  }

  static Range Between(Expr low, Expr high, Guess guess = Guess::kAny) {
    const Expr holds = (Apply(Op::kIsFinite, low) & Apply(Op::kIsFinite, high)) | Equal(low, high);
    return {Where(holds, low, NAN), Where(holds, high, NAN), guess};
  }

  Range Within(Expr magnitude, PrimitiveType type) const {
    if (!IsFloat(type) || InfoOf(type).bits < 16) return {};
    const Expr bound = Convert(magnitude, type);
    return Between(-bound, bound);
  }

  Range At(int64 term) const { return stream_.terms[term].is_blocked() ? ranges_[term] : Uniform(known_.value(term)); }

  // In f64.
  Expr MagnitudeOf(int64 term) const {
    const Range range = At(term);
    if (!range.is_known() || !IsFloat(range.low->type())) return {};
    return Convert(Max(LargestMagnitude(range.low), LargestMagnitude(range.high)), F64);
  }

  Range RangeOf(const Term& term) {
    const PrimitiveType type = term.node->type();
    if (term.kind == Kind::kInput)
      return IsFloat(type) ? Within(known_.magnitude(&term - stream_.terms.data()), type) : Range();
    if (term.kind == Kind::kProduct) {
      const Expr a = MagnitudeOf(term.operands[0]);
      const Expr b = MagnitudeOf(term.operands[1]);
      const int64 length = Product(Pick(term.node->operands[0]->dims(), term.node->Get<ir::DotSpec>().lhs_contracting));
      // Twice, for its rounding errors.
      return a.value != nullptr && b.value != nullptr ? Within(a * b * (2 * length), type) : Range();
    }
    if (term.kind != Kind::kElementwise) return {};
    if (const std::optional<bool> holds = Decided(term))
      return Uniform({builder_, builder_.Full(PRED, {}, *holds ? 1 : 0)});
    std::vector<Range> x;
    for (const int64 operand : term.operands) x.push_back(At(operand));
    // The small operands of products have dimensions that the others lack.
    if (term.labels.back() >= stream_.matrix_rank) return {};
    if (std::ranges::all_of(x, &Range::is_uniform))
      return Uniform(Applied(*term.node, x, &Range::low), GuessFor(term.node->op, x));
    return Elementwise(*term.node, x);
  }

  std::optional<bool> Decided(const Term& term) {
    if (term.node->op != Op::kCompare || !affine_[term.operands[0]] || !affine_[term.operands[1]]) return std::nullopt;
    const Affine a = *affine_[term.operands[0]];
    const Affine b = *affine_[term.operands[1]];
    if (a.column == b.column) return std::nullopt;
    const bool is_greater = SignOf({a.row - b.row, a.column - b.column, a.constant - b.constant}) > 0;
    using enum ir::Direction;
    const ir::Direction direction = term.node->Get<ir::Comparison>().direction;
    return direction == kNe || (direction != kEq && is_greater == (direction == kGt || direction == kGe));
  }

  Expr Applied(const ir::Node& node, const std::vector<Range>& x, Expr Range::*bound) const {
    Dims dims;
    for (const Range& range : x) dims = std::max(dims, (range.*bound)->dims());
    ir::Values operands;
    for (const Range& range : x)
      operands.push_back((range.*bound)->dims() == dims ? range.*bound : Broadcast(range.*bound, dims));
    return {builder_, builder_.Emit(node.op, std::move(operands), node.attributes)};
  }

  static Guess GuessFor(Op op, const std::vector<Range>& x) {
    const Guess a = x[0].guess;
    const Guess b = x.back().guess;
    switch (op) {
      case Op::kAdd: return a == Guess::kVeryLow || b == Guess::kVeryLow ? Guess::kVeryLow : std::min(a, b);
      case Op::kSub: return a == Guess::kVeryLow || b == Guess::kZero ? a : Guess::kAny;
      case Op::kMul: return std::max(a, b);
      case Op::kDiv:
      case Op::kConvert: return a;
      case Op::kNeg:
      case Op::kTanh: return a == Guess::kZero ? a : Guess::kAny;
      case Op::kExp:
      case Op::kLogistic: return a == Guess::kVeryLow ? Guess::kZero : Guess::kAny;
      case Op::kMax: return std::ranges::count(x, Guess::kAny, &Range::guess) > 0 ? Guess::kAny : std::max(a, b);
      case Op::kSelect: return x[1].guess == b ? b : Guess::kAny;
      default: return Guess::kAny;
    }
  }

  Range Elementwise(const ir::Node& node, const std::vector<Range>& x) const {
    const Range& a = x[0];
    const Range& b = x.back();
    if (node.op == Op::kSelect && (a.IsConstant(0) || a.IsConstant(1))) return x[a.IsConstant(1) ? 1 : 2];
    if (node.type() == PRED && node.op != Op::kCompare && x.size() == 2) {
      const bool is_and = node.op == Op::kAnd || node.op == Op::kMul;
      if (!is_and && node.op != Op::kOr) return {};
      return a.IsConstant(is_and ? 0 : 1) ? a : b.IsConstant(is_and ? 0 : 1) ? b : Range();
    }
    if (!IsFloat(node.type()) || InfoOf(node.type()).bits < 16) return {};
    const Guess guess = GuessFor(node.op, x);
    if (node.op == Op::kSelect)
      return x[1].is_known() && b.is_known() ? Between(Min(x[1].low, b.low), Max(x[1].high, b.high), guess) : Range();
    if (const PrimitiveType from = node.operands[0]->type(); node.op == Op::kConvert && !IsFloat(from))
      return Within({builder_, builder_.Full(F64, {}, std::ldexp(1, InfoOf(from).bits))}, node.type());
    if (!std::ranges::all_of(x, &Range::is_known)) return {};
    switch (node.op) {
      case Op::kAdd:
      case Op::kMax:
      case Op::kMin:
      case Op::kConvert:
      // These three are monotonic only up to their errors, but become zero and infinite where they should.
      case Op::kExp:
      case Op::kLogistic:
      case Op::kTanh: return Between(Applied(node, x, &Range::low), Applied(node, x, &Range::high), guess);
      case Op::kNeg: return {-a.high, -a.low, guess};
      case Op::kSub: return Between(a.low - b.high, a.high - b.low, guess);
      case Op::kDiv: return b.is_uniform() ? Hull({a.low / b.low, a.high / b.low}, guess) : Range();
      case Op::kMul: return Hull({a.low * b.low, a.low * b.high, a.high * b.low, a.high * b.high}, guess);
      default: return {};
    }
  }

  static Range Hull(const Exprs& corners, Guess guess) {
    Range hull{corners[0], corners[0]};
    for (const Expr& corner : corners) hull = {Min(hull.low, corner), Max(hull.high, corner)};
    return Between(hull.low, hull.high, guess);
  }

  Expr AddsNothing(int64 number) const {
    const Term& sink = stream_.terms[number];
    const size_t side = std::ssize(stream_.WithoutBatch(sink.operand_labels[0])) == 2 &&
                                Contains(sink.operand_labels[0], kRow) && Contains(sink.operand_labels[0], kColumn)
                            ? 0
                            : 1;
    const Range large = At(sink.operands[side]);
    if (!large.is_known() || !IsFloat(large.low->type())) return {};
    const Op op = sink.node->op == Op::kDot ? Op::kAdd : ir::ReorderableOp(*sink.node->regions[0]).value();
    if (op == Op::kMax && large.guess == Guess::kVeryLow && sink.Has(kRow) &&
        std::ssize(sink.labels) + 1 == stream_.matrix_rank) {
      if (known_.visits_edge && large.is_uniform()) return {builder_, builder_.Full(PRED, {}, 1)};
      return Less(large.high, known_.value(number)) | Equal(large.high, -INFINITY);
    }
    if (op != Op::kAdd || large.guess != Guess::kZero) return {};
    const Expr is_zero = Equal(large.low, 0) & Equal(large.high, 0);
    if (sink.node->op != Op::kDot) return is_zero;
    const Expr small = MagnitudeOf(sink.operands[1 - side]);
    return small.value == nullptr ? Expr() : is_zero & Apply(Op::kIsFinite, Convert(small, sink.node->type()));
  }

  ir::Builder& builder_;
  const Stream& stream_;
  Margin& margin_;
  const Known& known_;
  std::vector<std::optional<Affine>> affine_;  // by term
  std::vector<Range> ranges_;
};

}  // namespace

int64 Margin::EdgeFor(int64 first, int64 last, int64 columns) const {
  int64 edge = side == Side::kBefore ? columns : 0;
  for (const Affine& x : edges) {
    const int64 least = std::min(x.row * first, x.row * last) + x.constant;
    edge = side == Side::kBefore ? std::min(edge, CeilDiv(least, -x.column))
                                 : std::max(edge, FloorDiv(-least, x.column) + 1);
  }
  return std::clamp<int64>(edge, 0, columns);
}

Expr LargestMagnitude(Expr x) {
  const Expr magnitude = Apply(Op::kAbs, x);
  if (x->rank() == 0) return magnitude;
  return x.With(x.builder->Reduce(Op::kMax, magnitude, x.builder->Full(x->type(), {}, 0), Sequence(x->rank())));
}

Expr IsEmpty(ir::Builder& builder, const Stream& stream, Margin& margin, const Known& known) {
  return Intervals(builder, stream, margin, known).Run();
}

std::vector<Margin> FindMargins(const Stream& stream) {
  Simplifier trial("margins");
  const auto unknown = [&](int64 term) {
    const ir::Node& node = *stream.terms[term].node;
    const bool is_constant = node.op == Op::kConstant && node.rank() == 0;
    return Expr(trial,
                is_constant ? trial.Emit(node.op, {}, node.attributes) : trial.Parameter(ArrayShape(node.type())));
  };
  std::vector<Margin> margins;
  for (const Side side : {Side::kBefore, Side::kAfter}) {
    Margin margin{side};
    if (IsEmpty(trial, stream, margin, {unknown, unknown}).value != nullptr) margins.push_back(std::move(margin));
  }
  return margins;
}

}  // namespace ingot::passes::streaming
