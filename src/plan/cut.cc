// Walks a graph from its results back, and for each node either computes it where it is needed or stores it.
#include <bit>
#include <unordered_map>

#include "base/error.h"
#include "index/widening.h"
#include "ir/combiner.h"
#include "ir/loop_states.h"
#include "ir/matrix_ops.h"
#include "plan/fusion.h"
#include "target/target.h"

namespace ingot::plan {
namespace {

using index::Element;
using index::Indices;
using ir::Op;
using ir::Value;

// A node is recomputed freely if it costs no more than this, counting kLoadCost for each full-sized array that it
// reads.
constexpr int64 kLoadCost = 4;
constexpr int64 kCheap = 8;
constexpr size_t kMaxSites = 24;
constexpr int64 kMinRowsToPad = 16;
constexpr int64 kMinElementsToTranspose = 4096;
// Each part of a concatenation gets a copy of the loop body that it is fused into.
constexpr size_t kMaxFusedParts = 4;
constexpr int64 kMinStoredPerFusedElement = 16;
// More work on many elements, or a more expensive op, is faster in a loop of vectors, though that must store it.
constexpr int64 kMostScalarWork = 24;
constexpr int64 kMinScalarsToStore = 64;
constexpr int64 kWidestGroupTile = 128;

// What may be computed at a site.
enum class Freedom : std::uint8_t { kAny, kPacking, kInPlace };

// A place where a stage needs an element.
struct Site {
  int stage;
  Indices index;
  Freedom freedom = Freedom::kAny;
  bool guarded = false;    // by a test, so that only indices inside the array count
  double share = 1;        // of the stage's points that take this part of a concatenation
  bool is_scalar = false;  // computed without vectors
};

int64 CostOf(const ir::Node& node) {
  if (node.op == Op::kGather) return kLoadCost;
  if (node.op == Op::kPad || node.op == Op::kConcatenate) return 2;
  return ir::InfoOf(node.op).cost;
}

bool IsGenerated(const ir::Node& node) {
  return node.op == Op::kIota || (node.op == Op::kConstant && node.rank() == 0);
}

// How many more arrays a stage may read once it computes the node rather than reads it.
int64 AddedInputs(const ir::Node& node) {
  const auto is_array = [](Value x) { return !IsGenerated(x->op == Op::kBroadcast ? *x->operands[0] : *x); };
  return std::max<int64>(std::ranges::count_if(node.operands, is_array) - 1, 0);
}

class Cutter {
 public:
  Cutter(GraphPlan& plan, std::vector<Reason> forced, const target::Target& target)
      : plan_(plan), target_(target), nodes_(plan.graph->nodes()), forced_(std::move(forced)) {}

  std::vector<Stage> Run() {
    plan_.stored.assign(nodes_.size(), false);
    plan_.refusals.clear();
    plan_.used_whole.assign(plan_.arrays.size(), false);
    sites_.resize(nodes_.size());
    widens_.resize(nodes_.size());
    FindWholeUses();
    EstimateRecomputing();
    for (auto node = nodes_.rbegin(); node != nodes_.rend(); ++node) Visit(*node);
    std::ranges::reverse(stages_);
    return std::move(stages_);
  }

 private:
  void UseWhole(Value value, Reason reason) {
    for (int array : plan_.arrays.AllOf(value)) {
      plan_.used_whole[array] = true;
      forced_[plan_.arrays.ProducerOf(array)->id] = reason;
    }
  }

  void FindWholeUses() {
    UseWhole(plan_.graph->root(), "it is a result");
    std::vector<bool> updated(plan_.arrays.size());
    for (Value node : nodes_) {
      const bool updates = node->op == Op::kDynamicUpdateSlice || node->op == Op::kScatter;
      const bool takes_all = ir::IsControlFlow(node->op) || node->op == Op::kHostCall || node->op == Op::kBarrier ||
                             node->op == Op::kStream || ir::IsMatrixOp(node->op);
      const size_t count = takes_all ? node->operands.size() : updates ? plan_.arrays.AllOf(node).size() : 0;
      const std::vector<bool> ignored = node->op == Op::kWhile ? ir::FilledStates(*node) : std::vector<bool>(count);
      for (size_t i = 0; i < count; ++i) {
        if (ignored[i]) continue;
        UseWhole(node->operands[i],
                 updates ? "it is updated in place"
                         : "a loop, a branch, a stream, a factorization, a host call or a barrier takes it whole");
        if (updates || node->op == Op::kConditional) updated[plan_.arrays.Of(node->operands[i])] = true;
      }
    }
    // Read after the update, a small piece would cost a copy of the whole array.
    for (Value node : nodes_) {
      const bool takes_piece = node->op == Op::kSlice || node->op == Op::kDynamicSlice || node->op == Op::kGather;
      if (takes_piece && updated[plan_.arrays.Of(node->operands[0])] && 4 * node->size() <= node->operands[0]->size()) {
        forced_[node->id] = "it is taken out of an array before that is updated in place";
      }
    }
  }

  // Assumes that whatever is expensive and shared gets stored.
  void EstimateRecomputing() {
    users_.assign(nodes_.size(), 0);
    for (Value node : nodes_) {
      for (size_t i = 0; i < node->operands.size(); ++i) {
        if (i == 0 || node->operands[i] != node->operands[i - 1]) ++users_[node->operands[i]->id];
      }
    }
    recompute_cost_.assign(nodes_.size(), 0);
    for (Value node : nodes_) {
      if (!index::IsFusible(*node)) continue;
      int64 cost = CostOf(*node);
      for (size_t i = 0; i < node->operands.size(); ++i) {
        const Value x = node->operands[i];
        if ((i > 0 && x == node->operands[i - 1]) || IsGenerated(*x)) continue;
        const int64 own = recompute_cost_[x->id];
        const bool loaded = !index::IsFusible(*x) || forced_[x->id] != nullptr || (own > kCheap && users_[x->id] > 1);
        if (2 * x->size() > node->size() || node->op != Op::kBroadcast) cost += loaded ? kLoadCost : own;
      }
      recompute_cost_[node->id] = std::min(cost, kMaxStageCost);
    }
  }

  double Evaluations(Value node, const Site& site) const {
    const Stage& stage = stages_[site.stage];
    int64 used = 1;
    for (int64 axis = 0; axis < std::ssize(stage.domain); ++axis) {
      if (std::ranges::any_of(site.index, [&](const index::Index& i) { return i.Uses(axis); }))
        used *= stage.domain[axis];
    }
    if (used == 1) return 1;  // it is hoisted out of every loop
    int64 repeats = stage.points() / used;
    const int64 last = std::ssize(stage.domain) - 1;
    if (target_.has_groups() && std::ranges::none_of(site.index, [&](const index::Index& i) { return i.Uses(last); }))
      repeats /= FieldsOf(stage);
    const auto distinct = static_cast<double>(site.guarded ? std::min(used, node->size()) : used);
    return std::min(distinct * static_cast<double>(repeats), site.share * static_cast<double>(stage.points()));
  }

  // Squares are transposed with their rows unrolled, which only a cheap loop can afford, and an expensive one would
  // gather. So the array is stored once in the loop's order, and before that in its own if it is expensive itself.
  bool IsTransposedForExpensiveLoop(Value node, const Site& site) const {
    const Stage& stage = stages_[site.stage];
    const bool is_butterfly = stage.kind == StageKind::kButterfly;
    if (target_.has_groups() || (stage.kind != StageKind::kMap && !is_butterfly) ||
        node->size() < kMinElementsToTranspose || stage.nodes == 0)
      return false;
    const int64 axis = InnermostAxis(stage.domain);
    const bool jumps = std::abs(index::RowMajorOffset(site.index, node->dims()).StrideOf(axis).value_or(0)) >
                       target::kMaxShuffledVectors;
    if (stage.domain[axis] <= target::kMaxShuffledVectors) return false;
    if (ir::IsElementwise(node->op)) return jumps && recompute_cost_[node->id] > kMaxTransposingCost / 2;
    if (node->op != Op::kTranspose || jumps || (!is_butterfly && stage.cost <= kMaxTransposingCost / 2)) return false;
    const int64 source = node->Get<Dims>()[InnermostAxis(node->dims())];
    const Dims& dims = node->operands[0]->dims();
    return dims[source] > target::kMaxShuffledVectors && RowMajorStrides(dims)[source] > target::kMaxShuffledVectors;
  }

  // Each element is then packed about once.
  bool IsComputedWhilePacking(Value node, const Stage& stage) const {
    if (widens_[node->id]) return true;
    const ir::Values& x = stage.members[0]->operands;
    const bool is_whole = node->size() == x[0]->size() || node->size() == x[1]->size();
    return target_.has_groups() && stage.points() / kWidestGroupTile <= node->size() && is_whole &&
           ir::IsElementwise(node->op) && users_[node->id] == 1 && recompute_cost_[node->id] <= 2 * kCheap;
  }

  Reason ObjectionAt(Value node, const Site& site) const {
    const Stage& stage = stages_[site.stage];
    const bool is_view = index::IsView(node->op);
    // Views get some slack, so that a full stage is cut at a small array rather than at its broadcast.
    const bool is_full =
        stage.nodes >= kMaxStageNodes * (is_view ? 2 : 1) || (!is_view && stage.cost >= kMaxStageCost) ||
        (stage.kind == StageKind::kButterfly && !is_view && stage.nodes * stage.domain[1] >= kMaxStageNodes);
    if (is_full) return "its reader's loop has reached the limit on size, which bounds compile time";
    if (index::IsTooComplex(site.index)) return "its reader indexes it through too many reshapes and transposes";
    if (const int64 added = AddedInputs(*node); added > 0 && stage.inputs + added > target_.max_arrays)
      return "its reader would take more arrays than the device allows a kernel";
    if (site.freedom == Freedom::kInPlace && !index::IsReadInPlace(node->op))
      return "a contraction or a sort reads each of its elements many times";
    // Each group of threads would repeat a conversion, and could not copy the operand asynchronously.
    const bool narrows = target_.has_groups() && node->op == Op::kConvert &&
                         ByteWidth(node->operands[0]->type()) >= ByteWidth(node->type());
    if (site.freedom == Freedom::kPacking && (narrows || !index::IsReadWhilePacking(node->op)) &&
        !IsComputedWhilePacking(node, stage))
      return "a contraction packs it, and packing takes only cheap work that nothing else needs";
    if (site.freedom == Freedom::kPacking && node->op == Op::kPad && target_.has_vectors() &&
        stage.points() < kMinRowsToPad * stage.members[0]->operands[1]->size())
      return "padding while packing copies each window, which only many rows repay";
    if (site.is_scalar && !is_view && node->op != Op::kConcatenate && node->size() >= kMinScalarsToStore &&
        (recompute_cost_[node->id] > kMostScalarWork || CostOf(*node) > kCheap))
      return "a scatter takes its elements one at a time, and a loop of its own has vectors";
    if (IsTransposedForExpensiveLoop(node, site))
      return "it is read transposed, which is fast only in a loop of its own";
    return nullptr;
  }

  // Whether it is all that is wanted of a wider array, which need not then be written at all.
  bool NarrowsStoredArray(Value node) const {
    if (node->op != Op::kConvert) return false;
    Value source = node->operands[0];
    if (source->op == Op::kReshape && users_[source->id] == 1) source = source->operands[0];
    return source->op == Op::kDot && users_[source->id] == 1 && ByteWidth(source->type()) > ByteWidth(node->type());
  }

  Reason ReasonToStore(Value node, const std::vector<Site>& sites) const {
    if (node->op == Op::kReshape || (node->op == Op::kConstant && node->rank() == 0)) return nullptr;
    if (!index::IsFusible(*node)) return "it needs a loop of its own, and cannot be computed an element at a time";
    if (forced_[node->id] != nullptr) return forced_[node->id];
    if (node->op == Op::kIota || (node->op == Op::kBroadcast && IsGenerated(*node->operands[0]))) return nullptr;
    const bool is_view = index::IsView(node->op);
    double evaluations = 0;
    for (const Site& site : sites) {
      if (const Reason objection = ObjectionAt(node, site)) return objection;
      if (!is_view && site.freedom == Freedom::kAny) evaluations += Evaluations(node, site);
    }
    if (is_view || sites.empty()) return nullptr;
    if (sites.size() > kMaxSites) return "too many places read it";
    if (NarrowsStoredArray(node) && std::ranges::count(sites, sites[0].stage, &Site::stage) < std::ssize(sites))
      return "several loops read it, and what it is converted from is wider";
    // Each element of it that is computed in a reader costs as much as one of every part.
    const auto parts = static_cast<double>(node->operands.size());
    if (node->op == Op::kConcatenate && parts > kMaxFusedParts &&
        evaluations * parts * kMinStoredPerFusedElement > static_cast<double>(node->size()))
      return "each of its many parts would need a copy of its reader's loop";
    const bool is_repeated = evaluations > 1.001 * static_cast<double>(node->size());
    return is_repeated && recompute_cost_[node->id] > kCheap
               ? "its elements are read more than once, and cost more to compute again than to load"
               : nullptr;
  }

  static std::vector<Site> Distinct(Value node, std::vector<Site> sites) {
    if (sites.size() < 2) return sites;
    std::unordered_multimap<uint64, size_t> seen;
    std::vector<Site> distinct;
    for (Site& site : sites) {
      const uint64 hash = HashCombine(index::ElementHash()({node, site.index}), site.stage);
      auto [match, end] = seen.equal_range(hash);
      while (match != end &&
             (distinct[match->second].stage != site.stage || distinct[match->second].index != site.index))
        ++match;
      if (match != end) {
        distinct[match->second].freedom = std::max(distinct[match->second].freedom, site.freedom);
        continue;
      }
      seen.emplace(hash, distinct.size());
      distinct.push_back(std::move(site));
    }
    return distinct;
  }

  void Visit(Value node) {
    const std::vector<Site> sites = Distinct(node, std::move(sites_[node->id]));
    const Reason reason = ReasonToStore(node, sites);
    if (reason == nullptr) {
      for (const Site& site : sites) Compute(node, site);
      return;
    }
    plan_.stored[node->id] = true;
    plan_.refusals.push_back({Refusal::Form::kRecomputing, node, nullptr, reason});
    for (const Site& site : sites) {
      stages_[site.stage].reads.push_back(AccessOf(plan_.arrays.Of(node), {node, site.index}));
      Charge(stages_[site.stage], node->type(), 1);
    }
    const bool is_given = node->op == Op::kParameter || node->op == Op::kConstant || node->op == Op::kTuple ||
                          node->op == Op::kGetTupleElement || node->op == Op::kBarrier;
    if (!is_given && (node->shape.is_tuple() || node->size() > 0 || !index::IsFusible(*node))) Begin(node);
  }

  Access AccessOf(int array, Element element) const {
    const Dims& dims = element.node->shape.is_tuple() ? plan_.arrays.ShapeOf(array).dimensions() : element.node->dims();
    index::Index offset = index::RowMajorOffset(element.index, dims);
    return {array, std::move(element), std::move(offset)};
  }

  static void Charge(Stage& stage, PrimitiveType type, int64 cost) {
    stage.cost += stage.kind == StageKind::kUnrolled ? cost * stage.points() : cost;
    if (type != PRED) stage.cost_by_width[std::bit_width(static_cast<uint64>(ByteWidth(type))) - 1] += cost;
  }

  index::IndexReader Reader(int stage) {
    return [this, stage](const Element& element, int64 min, int64 max) {
      if (min < max) sites_[element.node->id].push_back({stage, element.index});
      return index::OpaqueIndex(element, min, max);
    };
  }

  void Compute(Value node, const Site& site) {
    Stage& stage = stages_[site.stage];
    if (node->op == Op::kConstant) return;
    ++stage.nodes;
    stage.inputs += AddedInputs(*node);
    if (ir::IsElementwise(node->op)) ++stage.operations;
    if (node->op == Op::kIota) stage.positions.push_back(site.index[node->Get<ir::IotaSpec>().dimension]);
    const bool widened = ir::IsElementwise(node->op) && IsNarrowFloat(node->type());
    Charge(stage, widened ? F32 : node->type(), CostOf(*node) + (widened ? 4 : 0));
    if (!index::IsView(node->op) && std::ranges::count(stage.ops, node->op) == 0) stage.ops.push_back(node->op);
    std::vector<index::Input> inputs = index::InputsOf({node, site.index}, Reader(site.stage));
    const bool guarded = site.guarded || node->op == Op::kPad || node->op == Op::kConcatenate;
    for (index::Input& input : inputs) {
      stage.tests.insert(stage.tests.end(), input.tests.begin(), input.tests.end());
      double share = site.share;
      if (node->op == Op::kConcatenate && inputs.size() == node->operands.size())
        share *= static_cast<double>(input.element.node->size()) / static_cast<double>(node->size());
      sites_[input.element.node->id].push_back(
          {site.stage, std::move(input.element.index), site.freedom, guarded, share, site.is_scalar});
    }
  }

  // Starts the stage of a stored node.
  void Begin(Value node) {
    const int number = static_cast<int>(stages_.size());
    Stage& stage = stages_.emplace_back();
    stage.members = {node};
    stage.inputs = index::IsFusible(*node) ? 2 : 2 * std::ssize(node->operands);
    const ir::Values& x = node->operands;
    Indices point;
    const auto start = [&](StageKind kind, Dims domain, Dims reduced = {}) {
      stage.kind = kind;
      stage.domain = std::move(domain);
      stage.reduced = std::move(reduced);
      point = index::AxisSymbols(stage.domain);
    };
    const auto need = [&](const Element& element, Freedom freedom = Freedom::kAny) {
      sites_[element.node->id].push_back({number, element.index, freedom});
    };
    const auto write = [&](const Indices& index) {
      for (int array : plan_.arrays.AllOf(node)) stage.writes.push_back(AccessOf(array, {node, index}));
    };
    if (index::IsFusible(*node)) {
      start(node->size() <= kMaxUnrolledElements ? StageKind::kUnrolled : StageKind::kMap, node->dims());
      write(point);
      return Compute(node, {number, point});
    }
    const auto take_whole = [&] {
      for (const Value operand : x)
        stage.reads.push_back({plan_.arrays.Of(operand), {operand, Indices(operand->rank())}, 0});
      for (const int array : plan_.arrays.AllOf(node)) stage.writes.push_back({array, {node, {}}, 0});
    };
    stage.ops = {node->op};
    if (ir::IsMatrixOp(node->op)) {
      const ir::MatrixSignature signature = ir::SignatureOf(*node);
      start(StageKind::kFactorization, Joined(signature.batch, {signature.rows, signature.columns}),
            Sequence(2, std::ssize(signature.batch)));
      return take_whole();
    }
    switch (node->op) {
      case Op::kDynamicUpdateSlice:
        start(StageKind::kUpdate, x[1]->dims());
        need({x[1], point});
        return write(index::UpdatedIndex(*node, point, Reader(number)));
      case Op::kReduce:
      case Op::kScan: {
        const bool scans = node->op == Op::kScan;
        start(scans ? StageKind::kScan : StageKind::kReduce, x[0]->dims(),
              scans ? Dims{node->Get<ir::ScanSpec>().dimension} : node->Get<Dims>());
        for (size_t i = 0; i < x.size(); ++i) need({x[i], i < x.size() / 2 ? point : Indices()});
        for (Value step : node->regions[0]->nodes()) Charge(stage, x[0]->type(), CostOf(*step));
        return write(scans ? point : Pick(point, Complement(x[0]->rank(), stage.reduced)));
      }
      case Op::kDot: {
        if (node->Get<ir::DotSpec>().fourier != 0) {
          start(StageKind::kButterfly, node->dims(), {1});
          stage.operations = std::bit_width(static_cast<uint64>(node->dims()[1]));
          Charge(stage, node->type(), stage.operations);
          need({x[1], point});
          return write(point);
        }
        const Dims domain = index::DotDomain(*node);
        start(StageKind::kContraction, domain, Sequence(std::ssize(domain) - node->rank(), node->rank()));
        // Groups of threads copy both operands.
        for (size_t side = target_.has_groups() ? 0 : 1; side < 2; ++side) {
          for (const Value step : index::WideningOf(x[side])) widens_[step->id] = true;
        }
        for (Value step = x[1];
             index::IsReadInPlace(step->op) || (ByteWidth(step->type()) == 1 && index::FlipsBits(*step));
             step = step->operands[0])
          widens_[step->id] = target_.has_vectors() || widens_[step->id];
        need(index::DotOperand(*node, 0, point), target_.has_groups() ? Freedom::kPacking : Freedom::kInPlace);
        need(index::DotOperand(*node, 1, point), Freedom::kPacking);
        return write(Pick(point, Sequence(node->rank())));
      }
      case Op::kStream: {
        const Dims& matrix = node->regions[0]->results()[0]->operands[0]->dims();
        start(StageKind::kStream, matrix, {std::ssize(matrix) - 1});
        for (const Value step : node->regions[0]->nodes()) {
          if (ir::IsElementwise(step->op)) Charge(stage, step->type(), CostOf(*step));
        }
        return take_whole();
      }
      case Op::kScatter: {
        start(StageKind::kScatter, x.back()->dims());
        const auto& spec = node->Get<ir::IndexingSpec>();
        const auto take = [&](const Element& element, int64 at_once) {
          need(element);
          sites_[element.node->id].back().is_scalar = target_.has_vectors() && at_once <= kWidestScalarWindow;
        };
        const int64 window = Product(Pick(stage.domain, spec.window_dims));
        for (size_t i = x.size() / 2 + 1; i < x.size(); ++i) take({x[i], point}, window);
        // The starts are read once for each window, not once for each of its elements.
        for (const Element& element : index::WindowStarts(spec, x[x.size() / 2], point)) take(element, 1);
        return write(index::WindowElement(spec, x[0]->rank(), point, {}));
      }
      case Op::kSort:
        start(StageKind::kSort, x[0]->dims(), {node->Get<int64>()});
        for (size_t i = 0; i < x.size(); ++i) {
          // Only a key is read once and in order. The first operand is read again if it is a result too.
          need({x[i], point}, i == 0 && ir::DescendsByFirstKey(*node->regions[0]) ? Freedom::kAny : Freedom::kInPlace);
        }
        return write(point);
      case Op::kTopK:
        start(StageKind::kTopK, x[0]->dims(), {x[0]->rank() - 1});
        need({x[0], point}, Freedom::kInPlace);
        return write(point);
      case Op::kWhile:
      case Op::kConditional:
      case Op::kHostCall:
        stage.kind = StageKind::kControl;
        for (int array : plan_.arrays.AllOf(node)) stage.writes.push_back({array, {node, {}}, 0});
        return;
      default: InternalError(fmt::format("'{}' was not lowered", ir::InfoOf(node->op).name));
    }
  }

  GraphPlan& plan_;
  const target::Target& target_;
  const ir::Values& nodes_;
  std::vector<Reason> forced_;  // by node: to be stored whatever it costs
  std::vector<bool> widens_;    // by node: whether it is a step from narrow weights to a contraction
  Dims users_;
  Dims recompute_cost_;
  std::vector<std::vector<Site>> sites_;
  std::vector<Stage> stages_;
};

}  // namespace

std::vector<Stage> CutIntoStages(GraphPlan& plan, const target::Target& target) {
  std::vector<Reason> forced(plan.graph->nodes().size());
  std::vector<Stage> stages = Cutter(plan, forced, target).Run();
  // An update computed from other parts of the array that it goes into must be finished before it is written.
  bool again = false;
  for (const Stage& stage : stages) {
    if (stage.kind != StageKind::kUpdate) continue;
    const int base = stage.Ties(plan.arrays)[0].first;
    const auto conflicts = [&](const Access& read) {
      return read.array == base && read.offset != stage.writes[0].offset;
    };
    if (std::ranges::none_of(stage.reads, conflicts)) continue;
    forced[plan.arrays.ProducerOf(plan.arrays.Of(stage.members[0]->operands[1]))->id] =
        "it is computed from the array that it is written into";
    again = true;
  }
  return again ? Cutter(plan, std::move(forced), target).Run() : std::move(stages);
}

}  // namespace ingot::plan
