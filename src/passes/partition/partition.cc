#include "passes/partition/partition.h"

#include <map>
#include <utility>

#include "base/error.h"
#include "ir/builder.h"
#include "ir/sharding.h"
#include "passes/partition/batching.h"
#include "passes/partition/propagate.h"
#include "passes/structure.h"

namespace ingot::passes {
namespace partition {
namespace {

using ir::Op;
using ir::Split;
using ir::Value;
using ir::Values;

Dims PieceDims(Dims dims, const Splits& splits) {
  for (size_t d = 0; d < dims.size(); ++d) dims[d] /= ir::PieceCount(splits[d]);
  return dims;
}

// The attributes that hold sizes, for the op on pieces.
ir::Attributes PieceAttributes(const ir::Node& node, const NodeSplits& splits) {
  ir::Attributes attributes = node.attributes;
  const auto dims = [&] { return PieceDims(node.dims(), splits.results[0]); };
  switch (node.op) {
    case Op::kParameter: std::get<ir::ParameterInfo>(attributes).shape = ArrayShape(node.type(), dims()); break;
    case Op::kBroadcast: std::get<ir::BroadcastSpec>(attributes).sizes = dims(); break;
    case Op::kReshape:
    case Op::kDynamicSlice: return dims();
    case Op::kSlice: {
      Dims& limits = std::get<ir::SliceSpec>(attributes).limits;
      limits = PieceDims(limits, splits.operands[0]);
      break;
    }
    case Op::kGather: {
      Dims& sizes = std::get<ir::IndexingSpec>(attributes).slice_sizes;
      sizes = PieceDims(sizes, splits.operands[0]);
      for (int64 d : node.Get<ir::IndexingSpec>().operand_batching_dims)
        sizes[d] = node.Get<ir::IndexingSpec>().slice_sizes[d];
      break;
    }
    default: break;
  }
  return attributes;
}

class Emitter {
 public:
  Emitter(const ir::Graph& graph, const Assignment& assignment, int64 devices, std::vector<std::string>& replicated)
      : graph_(graph), assignment_(assignment), devices_(devices), replicated_(replicated), b_(graph.name()) {}

  // Only the whole program has shardings declared for its parameters and results.
  ir::GraphPtr Run(std::span<const ir::Sharding> parameters = {}, std::span<const ir::Sharding> declared = {}) && {
    for (Value node : graph_.nodes()) {
      b_.set_location(node->location);
      values_.push_back(node->op == Op::kTuple ? nullptr : Emit(*node, assignment_.nodes[node->id]));
      if (node->op == Op::kParameter && !parameters.empty())
        values_.back() = SumOfTerms(values_.back(), parameters[node->parameter_number()], Held(node));
    }
    Values results = graph_.results();
    for (size_t i = 0; i < results.size(); ++i) {
      results[i] = PieceOf(results[i], assignment_.results[i]);
      if (!declared.empty()) results[i] = AsTerms(results[i], declared[i]);
    }
    return b_.Finish(b_.Pack(std::move(results)));
  }

 private:
  const Splits& Held(Value array) const { return assignment_.nodes[array->id].results[0]; }

  Value DeviceId() { return device_id_ = device_id_ != nullptr ? device_id_ : b_.Emit(Op::kDeviceId, {}); }

  // Where this device's piece starts.
  Value Offset(const Split& split, int64 piece_size) {
    if (split.empty()) return b_.Full(S64, {}, 0);
    Literal offsets(ArrayShape(S64, {devices_}));
    for (int64 device = 0; device < devices_; ++device) SetElementBits(offsets, device, split[device] * piece_size);
    return b_.Reshape(b_.Emit(Op::kDynamicSlice, {b_.Constant(std::move(offsets)), DeviceId()}, Dims{1}), {});
  }

  // The groups along a split of an array that is otherwise split so.
  std::vector<Dims> Groups(const Split& along, const Splits& others) const {
    return ir::GroupsAlong(along, JointOf(assignment_.instances, others));
  }

  // Inside a program an unreduced array is its sum.
  Value SumOfTerms(Value term, const ir::Sharding& sharding, const Splits& splits) {
    if (sharding.unreduced.empty()) return term;
    const Value sum = b_.Emit(Op::kAllReduce, {term}, ir::CollectiveSpec{Groups(sharding.unreduced, splits)},
                              {ir::BinaryRegion(Op::kAdd, term->type())});
    terms_[{sum, sharding.unreduced}] = term;
    return sum;
  }

  // Those that it came from, or else the whole sum on the first device.
  Value AsTerms(Value sum, const ir::Sharding& sharding) {
    if (sharding.unreduced.empty()) return sum;
    if (const auto known = terms_.find({sum, sharding.unreduced}); known != terms_.end()) return known->second;
    const Value is_first = b_.Compare(ir::Direction::kEq, Offset(sharding.unreduced, 1), b_.Full(S64, {}, 0));
    return b_.Emit(Op::kSelect, {b_.Broadcast(is_first, sum->dims()), sum, b_.Zeros(sum->shape)});
  }

  Value CallPerDevice(const ir::PerDeviceSpec& spec, const NodeSplits& splits, Values operands, ir::GraphPtr body) {
    for (size_t i = 0; i < operands.size(); ++i) operands[i] = AsTerms(operands[i], spec.operands[i]);
    const Value call = b_.Emit(Op::kCall, std::move(operands), {}, {std::move(body)});
    if (std::ranges::all_of(spec.results, [](const ir::Sharding& each) { return each.unreduced.empty(); })) return call;
    Values results = b_.Unpack(call, std::ssize(spec.results));
    for (size_t i = 0; i < results.size(); ++i) results[i] = SumOfTerms(results[i], spec.results[i], splits.results[i]);
    return b_.Pack(std::move(results));
  }

  Value Resplit(Value x, Splits from, const Splits& to) {
    for (int64 d = 0; d < x->rank(); ++d) {
      if (from[d].empty() || from[d] == to[d]) continue;
      const Split split = std::exchange(from[d], {});
      ir::CollectiveSpec spec{Groups(split, from), std::ranges::find(to, split) - to.begin(), d};
      const bool moves = spec.split_dimension < x->rank() && from[spec.split_dimension].empty();
      if (moves) from[spec.split_dimension] = split;
      x = b_.Emit(moves ? Op::kAllToAll : Op::kAllGather, {x}, std::move(spec));
    }
    if (from == to) return x;
    Values operands = {x};
    Dims dims = x->dims();
    for (size_t d = 0; d < dims.size(); ++d) {
      const Split split = from[d].empty() ? to[d] : Split();
      dims[d] /= ir::PieceCount(split);
      operands.push_back(Offset(split, dims[d]));
    }
    return b_.Emit(Op::kDynamicSlice, std::move(operands), dims);
  }

  Value PieceOf(Value array, const Splits& splits) {
    if (Held(array) == splits) return values_[array->id];
    Value& known = resplit_[{array, splits}];
    if (known == nullptr) known = Resplit(values_[array->id], Held(array), splits);
    return known;
  }

  // Notes an op that devices repeat, although they had an operand divided among them.
  void NoteRepeatedWork(const ir::Node& node, const NodeSplits& splits) {
    const Split working = JointOf(splits.reduced, splits.results.empty() ? Splits() : splits.results[0]);
    for (Value operand : node.operands) {
      if (std::ranges::any_of(Held(operand),
                              [&](const Split& s) { return !s.empty() && ir::AreIndependent(working, s); })) {
        const std::string place = node.location.ToString();
        replicated_.push_back(place + (place.empty() ? "" : ": ") + std::string(ir::InfoOf(node.op).name));
        return;
      }
    }
  }

  Value Iota(const ir::Node& node, const Splits& splits) {
    const int64 dimension = node.Get<ir::IotaSpec>().dimension;
    const Dims dims = PieceDims(node.dims(), splits);
    if (splits[dimension].empty()) return b_.Iota(node.type(), dims, dimension);
    const Value offset = b_.Broadcast(Offset(splits[dimension], dims[dimension]), dims);
    return b_.Convert(b_.Binary(Op::kAdd, b_.Iota(S64, dims, dimension), offset), node.type());
  }

  // One device makes the call, and tells the others the result.
  Value CallHostOnce(const ir::Node& node, const Values& operands) {
    const std::vector<Shape> arrays = Leaves(node.shape);
    ir::HostCallSpec spec = node.Get<ir::HostCallSpec>();
    const int64 caller = std::exchange(spec.site.device, 0);
    if (caller < 0 || caller >= devices_) Fail("a callback's sharding names device {} of {}", caller, devices_);
    std::vector<ir::GraphPtr> branches;
    for (const bool calls : {true, false}) {
      ir::Builder branch("branch");
      branch.set_location(node.location);
      Values values;
      for (Value operand : operands) values.push_back(branch.Parameter(operand->shape));
      values = calls ? branch.Unpack(branch.Emit(node.op, values, spec), std::ssize(arrays)) : Values();
      for (size_t i = values.size(); i < arrays.size(); ++i) values.push_back(branch.Zeros(arrays[i]));
      branches.push_back(branch.Finish(branch.Pack(values)));
    }
    const Value is_caller = b_.Compare(ir::Direction::kEq, DeviceId(), b_.Full(U32, {}, static_cast<double>(caller)));
    Values results =
        b_.Unpack(b_.Emit(Op::kConditional, Joined({is_caller}, operands), {}, branches), std::ssize(arrays));
    for (Value& result : results)
      result = b_.Emit(Op::kCollectiveBroadcast, {result},
                       ir::CollectiveSpec{{Joined({caller}, Complement(devices_, {caller}))}});
    return b_.Pack(results);
  }

  Value CallHostOnPieces(const ir::Node& node) {
    if (!Leaves(node.shape).empty()) Unsupported("a partitioned callback cannot have results");
    Values pieces;
    for (Value operand : node.operands) pieces.push_back(values_[operand->id]);
    ir::HostCallSpec spec = node.Get<ir::HostCallSpec>();
    spec.site.operand_shapes = ir::ShapesOf(pieces);
    spec.site.device = 0;
    return b_.Emit(node.op, pieces, spec);
  }

  // An op whose reduction is divided among devices.
  Value Reduction(const ir::Node& node, const NodeSplits& splits, Values operands) {
    const ir::CollectiveSpec spec{Groups(splits.reduced, splits.results[0])};
    const Value base = operands[0];
    if (node.op == Op::kScatter) operands[0] = b_.Zeros(base->shape);
    const Value part = b_.Emit(node.op, operands, node.attributes, node.regions);
    if (!part->shape.is_tuple()) {
      const ir::GraphPtr combiner = node.regions.empty() ? ir::BinaryRegion(Op::kAdd, node.type()) : node.regions[0];
      const Value total = b_.Emit(Op::kAllReduce, {part}, spec, {combiner});
      return node.op == Op::kScatter ? b_.Binary(Op::kAdd, base, total) : total;
    }
    for (size_t i = 0; i < splits.results.size(); ++i) {
      const Value element = b_.Element(part, static_cast<int64>(i));
      operands[i] = b_.Emit(Op::kAllGather, {b_.Reshape(element, Joined({1}, element->dims()))}, spec);
    }
    return b_.Emit(Op::kReduce, std::move(operands), Dims{0}, node.regions);
  }

  Value Emit(const ir::Node& node, const NodeSplits& splits) {
    if (node.op == Op::kGetTupleElement) return b_.Element(values_[node.operands[0]->id], node.Get<int64>());
    if (node.op == Op::kHostCall && node.Get<ir::HostCallSpec>().site.device == ir::HostCallSite::kEachDevice)
      return CallHostOnPieces(node);
    Values operands = node.operands;
    for (size_t i = 0; i < operands.size(); ++i) operands[i] = PieceOf(operands[i], splits.operands[i]);
    if (node.op == Op::kShard) return operands[0];
    if (!splits.regions.empty()) {
      std::vector<ir::GraphPtr> regions;
      for (size_t i = 0; i < node.regions.size(); ++i)
        regions.push_back(Emitter(*node.regions[i], *splits.regions[i], devices_, replicated_).Run());
      if (node.op == Op::kPerDevice)
        return CallPerDevice(node.Get<ir::PerDeviceSpec>(), splits, std::move(operands), regions[0]);
      return b_.Emit(node.op, std::move(operands), {}, std::move(regions));
    }
    if (node.op == Op::kHostCall && assignment_.instances.empty()) {
      if (!splits.results.empty()) NoteRepeatedWork(node, splits);
      return CallHostOnce(node, operands);
    }
    NoteRepeatedWork(node, splits);
    if (node.op == Op::kIota) return Iota(node, splits.results[0]);
    if (!splits.reduced.empty()) return Reduction(node, splits, std::move(operands));
    return b_.Emit(node.op, std::move(operands), PieceAttributes(node, splits), node.regions);
  }

  const ir::Graph& graph_;
  const Assignment& assignment_;
  int64 devices_;
  std::vector<std::string>& replicated_;
  ir::Builder b_;
  Values values_;
  Value device_id_ = nullptr;
  std::map<std::pair<Value, Splits>, Value> resplit_;
  std::map<std::pair<Value, Split>, Value> terms_;  // by their sum
};

}  // namespace
}  // namespace partition

Partitioned Partition(const ir::GraphPtr& graph, int64 replicas, int64 partitions,
                      const std::vector<ir::Sharding>& parameters, const std::vector<ir::Sharding>& results) {
  const ir::GraphPtr plain = partition::FindBatchingDimensions(FlattenTuples(InlineCalls(graph)));
  ir::Split replica;
  for (int64 device = 0; replicas > 1 && device < replicas * partitions; ++device)
    replica.push_back(device / partitions);
  const auto assignment = partition::Propagate(*plain, parameters, results, replica);
  Partitioned out;
  out.graph = partition::Emitter(*plain, *assignment, replicas * partitions, out.replicated).Run(parameters, results);
  for (ir::Value parameter : plain->parameters())
    out.parameters.push_back({assignment->nodes[parameter->id].results[0]});
  for (const partition::Splits& splits : assignment->results) out.results.push_back({splits});
  for (size_t i = 0; i < parameters.size(); ++i) out.parameters[i].unreduced = parameters[i].unreduced;
  for (size_t i = 0; i < results.size(); ++i) out.results[i].unreduced = results[i].unreduced;
  return out;
}

}  // namespace ingot::passes
