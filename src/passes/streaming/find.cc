// Finds the large matrices of a graph, and what can be computed from them in one stream.
#include <map>
#include <set>
#include <utility>

#include "base/disjoint_sets.h"
#include "ir/combiner.h"
#include "passes/lower/labelled.h"
#include "passes/streaming/stream.h"

namespace ingot::passes::streaming {
namespace {

using ir::Op;
using ir::Value;

// Below these a block would be most of the matrix, or the matrix no larger than its operands.
constexpr int64 kMinSide = 256;
constexpr int64 kMinGrowth = 2;
// Keeps the recursion shallow, and the search linear in the graph.
constexpr size_t kMaxVisits = 600;

Dims WithoutUnits(Dims dims) {
  std::erase(dims, 1);
  return dims;
}

Dims SortedLabels(Dims labels) {
  std::erase(labels, kNoLabel);
  std::ranges::sort(labels);
  labels.erase(std::unique(labels.begin(), labels.end()), labels.end());
  return labels;
}

// For a view that only moves or repeats whole dimensions: where each of its operand's goes, or kNoLabel.
std::optional<Dims> PlacesOf(const ir::Node& view) {
  if (view.op != Op::kTranspose && view.op != Op::kBroadcast && view.op != Op::kReshape) return std::nullopt;
  const Dims& from = view.operands[0]->dims();
  Dims places(from.size());
  if (view.op == Op::kReshape) {
    if (WithoutUnits(from) != WithoutUnits(view.dims())) return std::nullopt;
    int64 at = 0;
    for (size_t d = 0; d < from.size(); ++d) {
      while (from[d] != 1 && view.dims()[at] == 1) ++at;
      if (from[d] != 1) places[d] = at++;
    }
  } else {
    places = view.op == Op::kTranspose ? InversePermutation(view.Get<Dims>()) : view.Get<ir::BroadcastSpec>().mapping;
  }
  for (size_t d = 0; d < from.size(); ++d) places[d] = from[d] == 1 ? kNoLabel : places[d];
  return places;
}

bool IsPointwise(const ir::Node& node) { return ir::IsElementwise(node.op) || PlacesOf(node); }

Contraction ContractionOf(const ir::Node& dot) {
  return Contraction::Of(dot.operands[0], dot.operands[1], dot.Get<ir::DotSpec>());
}

// The position in a dot's result of each operand's longest dimension of its own, or -1.
std::array<int64, 2> SidesOf(const ir::Node& dot) {
  const Contraction c = ContractionOf(dot);
  std::array<int64, 2> sides = {-1, -1};
  for (int64 d = 0; d < dot.rank(); ++d) {
    if (c.lhs.Has(c.result[d]) && c.rhs.Has(c.result[d])) continue;
    int64& longest = sides[c.lhs.Has(c.result[d]) ? 0 : 1];
    if (longest < 0 || dot.dims()[d] > dot.dims()[longest]) longest = d;
  }
  return sides;
}

class Finder {
 public:
  explicit Finder(const ir::Graph& graph) : graph_(graph), facts_(graph.nodes().size()) {}

  std::vector<std::vector<Stream>> Run() {
    for (Value node : graph_.nodes()) Spread(node);
    for (Value node : graph_.nodes()) Classify(node);
    if (IsLarge(graph_.root())) matrices_[MatrixOf(graph_.root())].is_stored = true;
    Value last_effect = nullptr;
    for (Value node : graph_.nodes()) SetRound(node, node->HasEffects() ? std::exchange(last_effect, node) : nullptr);

    std::vector<std::vector<Stream>> found;
    for (const auto& [number, matrix] : matrices_) {
      if (matrix.is_stored) continue;
      std::vector<Stream> streams;
      for (const auto& [round, sinks] : matrix.sinks) {
        if (std::optional<Stream> stream = Gather(number, round, sinks)) streams.push_back(std::move(*stream));
      }
      if (!streams.empty() && streams.size() == matrix.sinks.size()) found.push_back(std::move(streams));
    }
    return found;
  }

 private:
  struct Facts {
    int64 matrix = -1;       // that it is as large as, and computed from
    Dims axes;               // of that matrix, for each dimension
    Value summed = nullptr;  // for a sink: its large operand
    bool is_generated = false;
    // A stream runs in a round, after all that it takes. Inside it, what reduces each row is at hand for later passes.
    int64 round = 0;
    int64 owner = -1;  // the matrix whose stream of that round computes it; otherwise it is there before the round
  };
  struct Matrix {
    Value first = nullptr;
    int64 column = -1;  // the axis
    int64 row = -1;
    bool is_stored = false;             // because something needs all of it
    std::map<int64, ir::Values> sinks;  // by round
  };

  bool IsLarge(Value node) const { return facts_[node->id].matrix >= 0; }
  int64 MatrixOf(Value node) { return matrix_sets_.Find(facts_[node->id].matrix); }
  Dims AxesOf(Value node) {
    Dims axes = facts_[node->id].axes;
    for (int64& axis : axes) axis = axis == kNoLabel ? axis : axis_sets_.Find(axis);
    return axes;
  }

  void Spread(Value node) {
    Facts& facts = facts_[node->id];
    const auto is_generated = [&](Value x) { return facts_[x->id].is_generated; };
    facts.is_generated =
        node->op == Op::kIota || (node->op == Op::kConstant && node->rank() == 0) ||
        (IsPointwise(*node) && ir::InfoOf(node->op).cost <= 2 && std::ranges::all_of(node->operands, is_generated));
    const auto large = std::ranges::find_if(node->operands, [&](Value x) { return IsLarge(x); });
    if (large == node->operands.end()) {
      if (!MakesLargeMatrix(*node)) return;
      facts.matrix = matrix_sets_.Add();
      for (const int64 size : node->dims()) facts.axes.push_back(size == 1 ? kNoLabel : axis_sets_.Add());
      return;
    }
    if (!IsPointwise(*node) || node->size() != (*large)->size()) return;
    const Facts& source = facts_[(*large)->id];
    facts.matrix = source.matrix;
    if (const std::optional<Dims> places = PlacesOf(*node)) {
      facts.axes.assign(node->rank(), kNoLabel);
      for (size_t d = 0; d < places->size(); ++d) {
        if ((*places)[d] != kNoLabel) facts.axes[(*places)[d]] = source.axes[d];
      }
      return;
    }
    facts.axes = source.axes;
    for (Value other : node->operands) {
      if (!IsLarge(other)) continue;
      matrix_sets_.Unite(facts_[other->id].matrix, facts.matrix);
      for (size_t d = 0; d < facts.axes.size(); ++d) {
        if (facts.axes[d] != kNoLabel) axis_sets_.Unite(facts_[other->id].axes[d], facts.axes[d]);
      }
    }
  }

  Dims SummedAxes(Value sink) {
    const Value large = facts_[sink->id].summed;
    if (sink->op == Op::kReduce) return SortedLabels(Pick(AxesOf(large), sink->Get<Dims>()));
    const auto& spec = sink->Get<ir::DotSpec>();
    return SortedLabels(Pick(AxesOf(large), large == sink->operands[0] ? spec.lhs_contracting : spec.rhs_contracting));
  }

  // Finds the sinks. The columns are what the first of them sums over.
  void Classify(Value node) {
    if (IsLarge(node)) {
      Matrix& matrix = matrices_[MatrixOf(node)];
      const Dims axes = AxesOf(node);
      matrix.is_stored = matrix.is_stored || SortedLabels(axes).size() != WithoutUnits(node->dims()).size();
      if (matrix.first != nullptr) return;
      matrix.first = node;
      matrix.row = axes[SidesOf(*node)[0]];
      matrix.column = axes[SidesOf(*node)[1]];
      return;
    }
    const auto count = std::ranges::count_if(node->operands, [&](Value x) { return IsLarge(x); });
    const bool reduces = node->op == Op::kReduce && node->operands.size() == 2 &&
                         node->operands[1]->op == Op::kConstant && ir::ReorderableOp(*node->regions[0]);
    const bool multiplies = node->op == Op::kDot && count == 1 && node->Get<ir::DotSpec>().fourier == 0;
    for (Value operand : node->operands) {
      if (!IsLarge(operand)) continue;
      Matrix& matrix = matrices_[MatrixOf(operand)];
      if (!reduces && !multiplies) {
        matrix.is_stored = true;
        continue;
      }
      facts_[node->id].summed = operand;
      const Dims summed = SummedAxes(node);
      if (oriented_.insert(MatrixOf(operand)).second && !Contains(summed, matrix.column))
        std::swap(matrix.row, matrix.column);
      const int sides = int{Contains(summed, matrix.row)} + int{Contains(summed, matrix.column)};
      matrix.is_stored = matrix.is_stored || sides == 0 || (multiplies && sides == 2);
    }
  }

  void SetRound(Value node, Value earlier_effect) {
    Facts& facts = facts_[node->id];
    const Value large = IsLarge(node) ? node : facts.summed;
    int64 owner = large != nullptr ? MatrixOf(large) : -1;
    const auto ready_for = [&](Value x, int64 user) {
      const Facts& other = facts_[x->id];
      return other.round + (other.owner >= 0 && other.owner != user ? 1 : 0);
    };
    if (large == nullptr && IsPointwise(*node)) {
      for (Value x : node->operands) owner = std::max(owner, facts_[x->id].owner);
    }
    const bool is_seed = large == node && node->op == Op::kDot;
    for (Value x : node->operands) facts.round = std::max(facts.round, ready_for(x, is_seed ? -1 : owner));
    if (earlier_effect != nullptr) facts.round = std::max(facts.round, ready_for(earlier_effect, -1));

    const auto is_inside = [&](Value x) { return facts_[x->id].owner == owner && facts_[x->id].round == facts.round; };
    if (large != nullptr || std::ranges::any_of(node->operands, is_inside)) facts.owner = owner;
    if (facts.summed == nullptr) return;
    Matrix& matrix = matrices_[owner];
    matrix.sinks[facts.round].push_back(node);
    if (node->op == Op::kReduce && SummedAxes(node) == Dims{matrix.column}) return;
    facts.owner = -1;
    ++facts.round;
  }

  std::optional<Stream> Gather(int64 number, int64 round, const ir::Values& sinks) {
    const Matrix& matrix = matrices_[number];
    order_ = {matrix.column, matrix.row};
    for (const int64 axis : AxesOf(matrix.first)) {
      if (axis != kNoLabel && !Contains(order_, axis)) order_.push_back(axis);
    }
    stream_ = {Dims(order_.size()), std::ssize(order_)};
    const Dims labels = LabelsOf(matrix.first);
    for (size_t d = 0; d < labels.size(); ++d) {
      if (labels[d] != kNoLabel) stream_.sizes[labels[d]] = matrix.first->dims()[d];
    }
    owner_ = number;
    round_ = round;
    terms_.clear();
    sink_terms_.clear();
    visits_ = 0;
    for (Value sink : sinks) {
      if (!AddSink(sink)) return std::nullopt;
    }
    return std::move(stream_);
  }

  Dims LabelsOf(Value large) {
    Dims labels = AxesOf(large);
    for (int64& label : labels) label = label == kNoLabel ? label : std::ranges::find(order_, label) - order_.begin();
    return labels;
  }

  int64 Add(Term term) {
    for (const int64 operand : term.operands) {
      const Term& other = stream_.terms[operand];
      term.pass = std::max(term.pass, other.pass + (other.kind == Term::Kind::kSink ? 1 : 0));
    }
    stream_.terms.push_back(std::move(term));
    return std::ssize(stream_.terms) - 1;
  }

  // Fills in a dot's term, given the labels of its result or of one operand.
  bool AddOperands(Term& term, const Contraction& c, const Dims& known, const Dims& known_labels) {
    std::map<int64, int64> labels;
    for (size_t d = 0; d < known.size(); ++d) labels[known[d]] = known_labels[d];
    const auto translated = [&](Dims own) {
      for (int64& label : own) {
        const int64 size = c.SizesOf({label})[0];
        const auto [entry, is_new] = labels.try_emplace(label, size == 1 ? kNoLabel : std::ssize(stream_.sizes));
        if (is_new && size != 1) stream_.sizes.push_back(size);
        label = entry->second;
      }
      return own;
    };
    term.node_labels = translated(c.result);
    for (const Labelled* side : {&c.lhs, &c.rhs}) {
      const Dims own = translated(side->labels);
      const std::optional<int64> operand = Demand(side->value, own);
      if (!operand || side->value->size() == 0) return false;
      term.operand_labels[term.operands.size()] = SortedLabels(own);
      term.operands.push_back(*operand);
    }
    term.labels = SortedLabels(term.node_labels);
    return true;
  }

  bool AddSink(Value sink) {
    const Value large = facts_[sink->id].summed;
    const Dims labels = LabelsOf(large);
    Term term{Term::Kind::kSink, sink};
    if (sink->op == Op::kDot) {
      const Contraction c = ContractionOf(*sink);
      if (!AddOperands(term, c, (large == c.lhs.value ? c.lhs : c.rhs).labels, labels)) return false;
      // A small operand with both sides would be another matrix.
      const Dims& small = term.operand_labels[large == c.lhs.value ? 1 : 0];
      if (Contains(small, kRow) && Contains(small, kColumn)) return false;
    } else {
      const std::optional<int64> operand = Demand(large, labels);
      if (!operand) return false;
      term.node_labels = Pick(labels, Complement(large->rank(), sink->Get<Dims>()));
      term.labels = SortedLabels(term.node_labels);
      term.operands = {*operand};
      term.operand_labels[0] = SortedLabels(labels);
    }
    stream_.sinks.push_back(sink_terms_[sink] = Add(std::move(term)));
    return true;
  }

  // The term for a node whose dimensions have these labels, if it can be had.
  std::optional<int64> Demand(Value node, const Dims& labels) {
    if (const auto known = terms_.find({node, labels}); known != terms_.end()) return known->second;
    if (++visits_ > kMaxVisits) return std::nullopt;
    const std::optional<int64> term = NewTerm(node, labels);
    if (term) terms_[{node, labels}] = *term;
    return term;
  }

  std::optional<int64> NewTerm(Value node, const Dims& labels) {
    const Facts& facts = facts_[node->id];
    const bool is_own = IsLarge(node) && MatrixOf(node) == owner_;
    if (IsLarge(node) && (!is_own || LabelsOf(node) != labels)) return std::nullopt;
    const bool is_inside = is_own || (facts.owner == owner_ && facts.round == round_);
    if (is_inside && facts.summed != nullptr) {
      const int64 sink = sink_terms_.at(node);
      return stream_.terms[sink].node_labels == labels ? std::optional(sink) : std::nullopt;
    }
    if (is_own && node->op == Op::kDot) {
      const Contraction c = ContractionOf(*node);
      Term term{Term::Kind::kProduct, node};
      return AddOperands(term, c, c.result, labels) ? std::optional(Add(std::move(term))) : std::nullopt;
    }
    if (node->op == Op::kIota)
      return Add({Term::Kind::kIota, node, SortedLabels({labels[node->Get<ir::IotaSpec>().dimension]})});
    if (const std::optional<Dims> places = PlacesOf(*node)) {
      Dims below = *places;
      for (int64& label : below) label = label == kNoLabel ? label : labels[label];
      return Demand(node->operands[0], below);
    }
    // Masks are made a block at a time too.
    const bool is_computed = is_inside || facts.is_generated || (Contains(labels, kRow) && Contains(labels, kColumn));
    if (!ir::IsElementwise(node->op) || !is_computed)
      return Add({Term::Kind::kInput, node, SortedLabels(labels), labels});
    Term term{Term::Kind::kElementwise, node};
    for (Value x : node->operands) {
      const std::optional<int64> operand = Demand(x, labels);
      if (!operand) return std::nullopt;
      term.operands.push_back(*operand);
      term.labels = SortedLabels(Joined(term.labels, stream_.terms[*operand].labels));
    }
    return Add(std::move(term));
  }

  const ir::Graph& graph_;
  std::vector<Facts> facts_;  // by node
  DisjointSets matrix_sets_;
  DisjointSets axis_sets_;
  std::map<int64, Matrix> matrices_;
  std::set<int64> oriented_;

  // The stream that is being gathered.
  Stream stream_;
  int64 owner_ = -1;
  int64 round_ = 0;
  Dims order_;  // the axis of each label
  size_t visits_ = 0;
  std::map<std::pair<Value, Dims>, int64> terms_;
  std::map<Value, int64> sink_terms_;
};

}  // namespace

bool MakesLargeMatrix(const ir::Node& node) {
  if (node.op != Op::kDot || node.Get<ir::DotSpec>().fourier != 0 || node.size() < kMinSide * kMinSide) return false;
  const auto [rows, columns] = SidesOf(node);
  if (rows < 0 || columns < 0) return false;
  const int64 sum = Product(Pick(node.operands[0]->dims(), node.Get<ir::DotSpec>().lhs_contracting));
  return std::min(node.dims()[rows], node.dims()[columns]) >= std::max(kMinSide, kMinGrowth * sum);
}

std::vector<std::vector<Stream>> FindStreams(const ir::Graph& graph) { return Finder(graph).Run(); }

}  // namespace ingot::passes::streaming
