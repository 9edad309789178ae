#include "passes/streaming/kernels.h"

#include <map>
#include <unordered_map>

#include "index/element.h"
#include "ir/combiner.h"
#include "passes/lower/labelled.h"
#include "passes/simplify/simplifier.h"
#include "passes/streaming/masks.h"

namespace ingot::passes::streaming {
namespace {

using ir::Op;
using ir::Value;
using Kind = Term::Kind;

// A thread holds half as many words as a row's accumulators have, and has 255 registers.
constexpr int64 kMostAccumulatorBytes = 1024;
// Fewer rows than this leave most of a device idle while they pass over many columns.
constexpr int64 kEnoughRows = 2048;

bool IsComputedMatrix(const Term& term) {
  return term.Has(kRow) && term.Has(kColumn) && term.kind != Kind::kSink && term.kind != Kind::kInput;
}
int64 KeptSide(const Term& sink) { return sink.Has(kColumn) ? kColumn : kRow; }
int64 OtherSide(int64 side) { return side == kRow ? kColumn : kRow; }
bool IsDot(const Term& term) { return term.node->op == Op::kDot && term.kind != Kind::kInput; }
Dims BatchOf(const Stream& stream) { return Sequence(stream.matrix_rank - kRow - 1, kRow + 1); }

// Of a dot: a product's steps, or a sink's features.
Dims OwnLabels(const Stream& stream, const Term& dot) {
  Dims labels = dot.kind == Kind::kSink ? dot.labels : dot.operand_labels[0];
  std::erase_if(labels, [&](int64 label) { return label < stream.matrix_rank; });
  return labels;
}

// The terms that one kernel computes or reads. It takes earlier sinks as they are.
std::vector<bool> NeededBy(const Stream& stream, const Dims& sinks) {
  std::vector<bool> is_needed(stream.terms.size());
  for (int64 t = std::ssize(stream.terms) - 1; t >= 0; --t) {
    if (Contains(sinks, t)) is_needed[t] = true;
    if (!is_needed[t] || (stream.terms[t].kind == Kind::kSink && !Contains(sinks, t))) continue;
    for (const int64 operand : stream.terms[t].operands) is_needed[operand] = true;
  }
  return is_needed;
}

// With blocks of 32 rows by 16 columns, two of which are in shared memory at a time.
bool Fits(const Stream& stream, const Dims& sinks, const target::Target& target) {
  const std::vector<bool> is_needed = NeededBy(stream, sinks);
  int64 shared = 0;
  int64 accumulators = 0;
  for (int64 t = 0; t < std::ssize(stream.terms); ++t) {
    const Term& term = stream.terms[t];
    if (!is_needed[t] || !IsDot(term) || (term.kind == Kind::kSink && !Contains(sinks, t))) continue;
    const int64 length = RoundUp(Product(Pick(stream.sizes, OwnLabels(stream, term))), 16);
    const int64 bytes = ByteWidth(term.node->operands[0]->type());
    shared += (length + 16) * bytes * (term.kind == Kind::kSink ? 48 : 64);
    if (term.kind == Kind::kSink) accumulators += length * ByteWidth(WorkingType(term.node->type()));
  }
  return shared <= target.most_shared_bytes && accumulators <= kMostAccumulatorBytes &&
         std::ranges::count(is_needed, true) <= target.max_arrays;
}

// Writes one kernel's callee. Its parameters are the arrays of the graph around it that are not views or generated.
class Callee {
 public:
  ir::Builder& builder() { return builder_; }

  Value Import(Value outer) {
    if (const auto known = imported_.find(outer); known != imported_.end()) return known->second;
    if (!index::IsView(outer->op) && !IsGenerated(outer)) {
      arguments_.push_back(outer);
      return imported_[outer] = builder_.Parameter(outer->shape);
    }
    ir::Values operands;
    for (const Value operand : outer->operands) operands.push_back(Import(operand));
    return imported_[outer] = builder_.Emit(outer->op, std::move(operands), outer->attributes);
  }

  ir::Values Call(ir::Builder& outer, ir::Values results, ir::StreamSpec spec, Value skips) {
    const int64 count = std::ssize(results);
    builder_.Parameter(skips->shape);
    const ir::GraphPtr graph = builder_.Finish(builder_.Pack(std::move(results)));
    return outer.Unpack(outer.Emit(Op::kStream, Joined(arguments_, {skips}), std::move(spec), {graph}), count);
  }

 private:
  static bool IsGenerated(Value x, int depth = 8) {
    if (x->operands.empty()) return x->op == Op::kIota || (x->op == Op::kConstant && x->rank() == 0);
    const bool is_cheap = index::IsView(x->op) || (ir::IsElementwise(x->op) && ir::InfoOf(x->op).cost <= 2);
    return is_cheap && depth > 0 &&
           std::ranges::all_of(x->operands, [&](Value y) { return IsGenerated(y, depth - 1); });
  }

  ir::Builder builder_{"stream"};
  std::unordered_map<Value, Value> imported_;
  ir::Values arguments_;
};

class KernelWriter {
 public:
  KernelWriter(ir::Builder& builder, const Stream& stream, const ir::Values& values, const target::Target& target)
      : b_(builder), stream_(stream), terms_(stream.terms), values_(values), target_(target), wholes_(terms_.size()) {}

  ir::Values Run(const Kernels& kernels) {
    for (const Dims& sinks : kernels) AddKernel(sinks);
    ir::Values results;
    for (const int64 sink : stream_.sinks)
      results.push_back(b_.Reshape(Labelled{wholes_[sink], terms_[sink].labels}.InOrder(b_, Named(terms_[sink])),
                                   terms_[sink].node->dims()));
    return results;
  }

 private:
  Dims SizesOf(const Dims& labels) const { return Pick(stream_.sizes, labels); }
  // The labels of a term's node, in its order.
  static Dims Named(const Term& term) {
    Dims labels = term.node_labels;
    std::erase(labels, kNoLabel);
    return labels;
  }

  // All of a term that is no computed matrix, with dimensions for its labels. Null for a sink that is yet to come.
  Value Whole(int64 t) {
    const Term& term = terms_[t];
    if (wholes_[t] != nullptr || term.kind == Kind::kSink) return wholes_[t];
    if (term.kind == Kind::kInput)
      return wholes_[t] = Labelled{b_.Reshape(values_[term.node->id], SizesOf(Named(term))), Named(term)}.InOrder(
                 b_, term.labels);
    if (term.kind == Kind::kIota)
      return term.labels.empty() ? b_.Full(term.node->type(), {}, 0)
                                 : b_.Iota(term.node->type(), SizesOf(term.labels), 0);
    ir::Values operands;
    for (const int64 operand : term.operands) operands.push_back(Spread(operand, term.labels));
    return wholes_[t] = b_.Emit(term.node->op, std::move(operands), term.node->attributes);
  }

  Value Spread(int64 t, const Dims& labels) {
    return b_.Broadcast(Whole(t), SizesOf(labels), Labelled{nullptr, labels}.PositionsOf(terms_[t].labels));
  }

  // What a kernel leaves to be summed afterwards, and then the sink's own labels.
  Dims ResultLabels(const Term& sink) const {
    Dims labels = Joined(BatchOf(stream_), {KeptSide(sink)});
    std::erase_if(labels, [&](int64 label) { return sink.Has(label); });
    return Joined(labels, Named(sink));
  }

  void AddKernel(const Dims& sinks) {
    const int64 kept = KeptSide(terms_[sinks[0]]);
    const Dims matrix = Joined(BatchOf(stream_), {kept, OtherSide(kept)});
    const std::vector<bool> is_needed = NeededBy(stream_, sinks);
    Callee callee;
    ir::Builder& inner = callee.builder();
    ir::Values values(terms_.size());
    const auto in_matrix = [&](int64 t) { return values[t] != nullptr ? values[t] : callee.Import(Spread(t, matrix)); };
    const auto along = [&](const Term& dot, size_t operand, int64 side) {
      const Dims labels = Joined(Joined(BatchOf(stream_), {side}), OwnLabels(stream_, dot));
      return Labelled{callee.Import(Spread(dot.operands[operand], labels)), labels};
    };
    ir::Values results;
    for (int64 t = 0; t < std::ssize(terms_); ++t) {
      const Term& term = terms_[t];
      if (!is_needed[t] || !(IsComputedMatrix(term) || Contains(sinks, t))) continue;
      inner.set_location(term.node->location);
      const bool allows_tf32 = IsDot(term) && term.node->Get<ir::DotSpec>().allows_tf32;
      const size_t first = Contains(term.operand_labels[0], kept) ? 0 : 1;
      if (term.kind == Kind::kElementwise) {
        ir::Values operands;
        for (const int64 operand : term.operands) operands.push_back(in_matrix(operand));
        values[t] = inner.Emit(term.node->op, std::move(operands), term.node->attributes);
      } else if (term.kind == Kind::kProduct) {
        const Contraction c{along(term, first, kept), along(term, 1 - first, OtherSide(kept)), matrix, allows_tf32};
        values[t] = c.EmitDot(inner, term.node->type());
      } else if (IsDot(term)) {
        const Contraction c{{in_matrix(term.operands[first]), matrix},
                            along(term, 1 - first, OtherSide(kept)),
                            ResultLabels(term),
                            allows_tf32};
        results.push_back(
            c.EmitDot(inner, c.result == Named(term) ? term.node->type() : WorkingType(term.node->type())));
      } else {
        const Op op = ir::ReorderableOp(*term.node->regions[0]).value();
        const Value x = inner.Convert(in_matrix(term.operands[0]), WorkingType(term.node->type()));
        results.push_back(inner.Reduce(op, x, inner.Constant(ir::IdentityOf(op, x->type())), {x->rank() - 1}));
      }
    }
    const auto [spec, skips] = MarginsOf(sinks, is_needed, kept);
    results = callee.Call(b_, results, spec, skips);
    for (size_t s = 0; s < sinks.size(); ++s) wholes_[sinks[s]] = Finished(terms_[sinks[s]], results[s]);
  }

  Value Finished(const Term& sink, Value x) {
    const Dims labels = ResultLabels(sink);
    const Dims summed = Sequence(std::ssize(labels) - std::ssize(sink.labels));
    if (!IsDot(sink)) {
      const Op op = ir::ReorderableOp(*sink.node->regions[0]).value();
      const Value initial = b_.Convert(b_.Emit(Op::kConstant, {}, sink.node->operands[1]->attributes), x->type());
      x = b_.Reduce(op, Labelled{x, Joined(BatchOf(stream_), {KeptSide(sink)})}.InOrder(b_, labels), initial, summed);
    } else if (!summed.empty()) {
      x = b_.Reduce(Op::kAdd, x, b_.Full(x->type(), {}, 0), summed);
    }
    return Labelled{b_.Convert(x, sink.node->type()), Named(sink)}.InOrder(b_, sink.labels);
  }

  // Whether the data lets a kernel skip its margins is found before it starts, for all rows together.
  std::pair<ir::StreamSpec, Value> MarginsOf(const Dims& sinks, const std::vector<bool>& is_needed, int64 kept) {
    Stream own = stream_;
    own.sinks = sinks;
    for (size_t t = 0; t < terms_.size(); ++t) {
      if (!is_needed[t]) own.terms[t] = {Kind::kInput, terms_[t].node};
    }
    const auto value = [&](int64 t) -> Expr {
      const Dims& labels = terms_[t].labels;
      if (Contains(sinks, t)) return {b_, b_.Full(terms_[t].node->type(), {}, -INFINITY)};
      const bool is_for_rows = !labels.empty() && labels.back() < stream_.matrix_rank;
      return {b_, is_for_rows ? Spread(t, Joined(BatchOf(stream_), {kRow})) : Whole(t)};
    };
    const bool visits_edge = std::ranges::any_of(sinks, [&](int64 t) {
      return !IsDot(terms_[t]) && ir::ReorderableOp(*terms_[t].node->regions[0]) == Op::kMax;
    });
    const Known known{value, [&](int64 t) { return LargestMagnitude({b_, Whole(t)}); }, visits_edge};
    ir::StreamSpec spec;
    Expr skips(b_, b_.Full(PRED, {}, 1));
    for (Margin& margin : target_.has_doubles ? FindMargins(own) : std::vector<Margin>()) {
      const Expr is_empty = IsEmpty(b_, own, margin, known);
      if (is_empty.value == nullptr || IsFilledWith(is_empty, 0)) continue;
      skips = skips & skips.With(b_.Reduce(Op::kAnd, is_empty, b_.Full(PRED, {}, 1), Sequence(is_empty->rank())));
      if (visits_edge) {
        margin.edges.push_back(margin.side == Side::kAfter ? Affine{0, 1, 1} : Affine{0, -1, stream_.sizes[kColumn]});
        for (Affine& edge : margin.edges) edge.constant -= std::abs(edge.column);
      }
      std::vector<Dims>& edges = spec.margins.emplace_back();
      for (const auto& [row, column, constant] : margin.edges)
        edges.push_back(kept == kRow ? Dims{row, column, constant} : Dims{column, row, constant});
    }
    return {spec, skips};
  }

  ir::Builder& b_;
  const Stream& stream_;
  const std::vector<Term>& terms_;
  const ir::Values& values_;
  const target::Target& target_;
  ir::Values wholes_;  // by term
};

}  // namespace

Kernels ChooseKernels(const Stream& stream, const target::Target& target) {
  bool has_instructions = true;
  int64 last_pass = 0;
  std::vector<bool> is_read(stream.terms.size());
  for (const Term& term : stream.terms) {
    last_pass = std::max(last_pass, term.pass);
    for (const int64 operand : term.operands) is_read[operand] = true;
    if (!IsDot(term)) continue;
    const PrimitiveType type = term.node->operands[0]->type();
    const auto has_both = [](const Dims& labels) { return Contains(labels, kRow) && Contains(labels, kColumn); };
    if (!IsFloat(type) || !IsFloat(term.node->type()) || InfoOf(type).bits < 16 ||
        (term.kind == Kind::kProduct && std::ranges::any_of(term.operand_labels, has_both)))
      return {};
    has_instructions = has_instructions && target.MultipliesMatrices(type, term.node->Get<ir::DotSpec>().allows_tf32);
  }
  // Without matrix instructions, computing it again in each kernel is only worth it to save much memory.
  const int64 elements = Product(std::span(stream.sizes).first(stream.matrix_rank));
  const bool is_large = elements > target.hardware.l3_bytes / 2 / ByteWidth(F32);
  if ((!has_instructions && !is_large) || target.group_size < target::kWarpSize) return {};

  // A sink that nothing waits for can go with the last ones.
  std::map<std::pair<int64, int64>, Dims> rounds;
  for (const int64 t : stream.sinks)
    rounds[{is_read[t] ? stream.terms[t].pass : last_pass, KeptSide(stream.terms[t])}].push_back(t);
  Kernels kernels;
  for (const auto& [round, sinks] : rounds) {
    const int64 columns = stream.sizes[OtherSide(round.second)];
    if (elements / columns < std::min(columns / 2, kEnoughRows)) return {};
    kernels.emplace_back();
    for (const int64 sink : sinks) {
      if (!Fits(stream, {sink}, target)) return {};
      if (!Fits(stream, Joined(kernels.back(), {sink}), target)) kernels.emplace_back();
      kernels.back().push_back(sink);
    }
  }
  return kernels;
}

ir::Values EmitKernels(ir::Builder& builder, const Stream& stream, const Kernels& kernels, const ir::Values& values,
                       const target::Target& target) {
  return KernelWriter(builder, stream, values, target).Run(kernels);
}

}  // namespace ingot::passes::streaming
