#include "formats/mlir/devices.h"

#include "base/error.h"
#include "formats/mlir/operations.h"
#include "formats/scanner.h"
#include "ir/sharding.h"

namespace ingot::formats::mlir {
namespace {

using ir::Op;

constexpr int64 kMaxDevices = 4096;

// The rows of a matrix, without the -1 that pads short ones.
std::vector<Dims> Rows(const Attribute& matrix) {
  const Dims values = matrix.AsIntegers();
  if (values.empty()) return {};
  if (!matrix.shape || matrix.shape->rank() != 2) Fail("the attribute '{}' must be a matrix", matrix.name);
  const int64 width = matrix.shape->dimensions()[1];
  std::vector<Dims> rows;
  for (auto row = values.begin(); row != values.end(); row += width)
    std::erase(rows.emplace_back(row, row + width), -1);
  return rows;
}

bool HasChannel(const Attribute& attributes) {
  const Attribute* handle = attributes.Find("channel_handle");
  return (handle != nullptr ? handle->IntegerOr("handle", 0) : attributes.IntegerOr("channel_id", 0)) > 0;
}

// What the numbers in an operation's groups count, and which devices each stands for.
enum class Grouping : std::uint8_t { kReplicas, kPartitions, kWholeReplicas, kDevices };

std::vector<Dims> GroupsOf(const Site& s, Op op) {
  const int64 replicas = s.devices.replicas();
  const int64 partitions = s.devices.partitions();
  const bool may_be_global = op == Op::kAllReduce || op == Op::kAllGather || op == Op::kReduceScatter;
  const Grouping grouping = !HasChannel(s.attributes)                                 ? Grouping::kReplicas
                            : !may_be_global                                          ? Grouping::kPartitions
                            : s.attributes.IntegerOr("use_global_device_ids", 0) != 0 ? Grouping::kDevices
                                                                                      : Grouping::kWholeReplicas;
  const int64 limit = grouping == Grouping::kDevices      ? s.devices.count()
                      : grouping == Grouping::kPartitions ? partitions
                                                          : replicas;
  const bool is_permute = op == Op::kCollectivePermute;
  std::vector<Dims> rows = Rows(s.attributes.At(is_permute ? "source_target_pairs" : "replica_groups"));
  if (rows.empty() && !is_permute) rows = {Sequence(limit)};

  std::vector<Dims> groups;
  int64 listed = 0;
  for (const Dims& row : rows) {
    for (int64 number : row) {
      if (number < 0 || number >= limit) Fail("a group has the member {}, but there are only {}", number, limit);
    }
    listed += std::ssize(row);
    if (listed > 2 * limit) Fail("the groups list a member twice");
    const auto add = [&](Dims& group, int64 stride, int64 offset) {
      for (int64 number : row) group.push_back(number * stride + offset);
    };
    if (grouping == Grouping::kDevices) groups.push_back(row);
    if (grouping == Grouping::kWholeReplicas) groups.emplace_back();
    for (int64 p = 0; p < partitions && grouping == Grouping::kWholeReplicas; ++p) add(groups.back(), partitions, p);
    for (int64 p = 0; p < partitions && grouping == Grouping::kReplicas; ++p) add(groups.emplace_back(), partitions, p);
    for (int64 r = 0; r < replicas && grouping == Grouping::kPartitions; ++r)
      add(groups.emplace_back(), 1, r * partitions);
  }
  if (listed != limit && !is_permute && op != Op::kCollectiveBroadcast)
    Fail("the groups have {} members, expected all {}", listed, limit);
  return groups;
}

Op CollectiveNamed(std::string name) {
  name.erase(0, name.find('.') + 1);
  std::ranges::replace(name, '_', '-');
  return std::ranges::find(ir::AllOps(), name, &ir::OpInfo::name)->op;
}

}  // namespace

void Devices::ReadCounts(const Operation& module) {
  replicas_ = module.attributes.IntegerOr("mhlo.num_replicas", replicas_);
  partitions_ = module.attributes.IntegerOr("mhlo.num_partitions", partitions_);
  if (replicas_ < 1 || partitions_ < 1) Fail("expected at least one replica and one partition");
  if (replicas_ > kMaxDevices / partitions_) TooLarge("the program is for more than {} devices", kMaxDevices);
}

void Devices::AddMesh(const Operation& mesh) {
  if (const Attribute* shape = mesh.attributes.Find("mesh")) meshes_[mesh.attributes.StringOr("sym_name")] = shape;
}

const Attribute& Devices::MeshOf(const Attribute& sharding) const {
  const Attribute& mesh = sharding.At("mesh");
  if (mesh.kind != Attribute::Kind::kString) return mesh;
  const auto found = meshes_.find(mesh.text);
  if (found == meshes_.end()) Fail("there is no mesh @{}", Excerpt(mesh.text));
  return *found->second;
}

ir::Split Devices::SplitAlong(const Attribute& mesh, const Attribute& axis) const {
  int64 size = 0;
  int64 major = 1;
  int64 total = 1;
  for (const Attribute& candidate : mesh.At("axes").items) {
    const int64 length = candidate.At("size").AsInteger();
    if (length < 1 || length > partitions_ / total)
      Fail("the mesh does not have the program's {} devices", partitions_);
    total *= length;
    if (candidate.StringOr("name") != axis.AsString()) continue;
    size = length;
    major = total;
  }
  if (size == 0) Fail("the mesh has no axis '{}'", Excerpt(axis.text));
  if (total == 1) return {};  // of a function that was exported for one device
  const Dims order = mesh.IntegersOr("device_ids");
  const Dims all = Sequence(partitions_);
  if (total != partitions_ || (!order.empty() && !std::ranges::is_permutation(order, all)))
    Fail("the mesh does not have the program's {} devices", partitions_);
  if (size == 1) return {};
  ir::Split split(count());
  for (int64 device = 0; device < count(); ++device) {
    const int64 position = device % partitions_;
    split[order.empty() ? device : device - position + order[position]] = position / (total / major) % size;
  }
  return split;
}

ir::Sharding Devices::ShardingOf(const Attribute& sharding, const Attribute* manual_axes) const {
  if (sharding.kind != Attribute::Kind::kDictionary)
    Unsupported("a sharding that is not in bytecode, or that leaves a maximum or minimum unreduced, is not supported");
  ir::Sharding result;
  ir::Split used;
  const auto joint = [&](const Attribute& axes) {
    ir::Split split;
    for (const Attribute& axis : axes.items) {
      if (manual_axes != nullptr && std::ranges::count(manual_axes->items, axis.text, &Attribute::text) == 0) continue;
      const ir::Split along = SplitAlong(MeshOf(sharding), axis);
      if (!ir::AreIndependent(used, along)) Fail("a sharding uses the axis '{}' twice", Excerpt(axis.text));
      used = ir::Joint(used, along);
      split = ir::Joint(split, along);
    }
    return split;
  };
  result.unreduced = joint(sharding.At("unreduced"));
  for (const Attribute& dimension : sharding.At("dimensions").items) {
    ir::Split split = joint(dimension.At("axes"));
    if (split.empty() && dimension.IntegerOr("closed", 1) == 0) result.open.push_back(std::ssize(result.splits));
    result.splits.push_back(std::move(split));
  }
  return result;
}

ir::Sharding Devices::DeclaredSharding(const Attribute* attributes, const Shape& array) const {
  if (array.is_tuple()) Unsupported("a program for several devices cannot take or return tuples");
  if (attributes != nullptr && attributes->StringOr("mhlo.sharding", "{replicated}") != "{replicated}")
    Unsupported("GSPMD's shardings are not supported: leave jax_use_shardy_partitioner on");
  const Attribute* given = attributes != nullptr ? attributes->Find("sdy.sharding") : nullptr;
  if (given == nullptr) return {std::vector<ir::Split>(array.rank()), Sequence(array.rank())};
  ir::Sharding sharding = ShardingOf(*given);
  sharding.splits.resize(array.rank());  // a token has no dimensions in MLIR, nor has a sharding on one device
  return sharding;
}

ir::PerDeviceSpec Devices::PerDevice(const Operation& op) const {
  const Attribute& axes = op.attributes.At("manual_axes");
  ir::PerDeviceSpec spec;
  const Attribute* any = nullptr;
  for (const auto& [key, list] : {std::pair("in_shardings", &spec.operands), {"out_shardings", &spec.results}}) {
    for (const Attribute& sharding : op.attributes.At(key).items) {
      list->push_back(ShardingOf(sharding, &axes));
      list->back().open.clear();
      any = &sharding;
    }
  }
  // Without arrays there is no mesh, and each device is taken to be an instance.
  if (any == nullptr) return {.instances = Sequence(count())};
  for (const Attribute& axis : axes.items) {
    const ir::Split along = SplitAlong(MeshOf(*any), axis);
    if (!ir::AreIndependent(spec.instances, along)) Fail("the axis '{}' is manual twice", Excerpt(axis.text));
    spec.instances = ir::Joint(spec.instances, along);
  }
  return spec;
}

ir::Values ConvertCollective(Site& s) {
  const Op op = CollectiveNamed(s.op.name);
  const Attribute& attributes = s.attributes;
  const ir::CollectiveSpec spec{GroupsOf(s, op),
                                attributes.IntegerOr("split_dimension", attributes.IntegerOr("scatter_dimension", 0)),
                                attributes.IntegerOr("concat_dimension", attributes.IntegerOr("all_gather_dim", 0))};
  ir::Values results;
  for (size_t i = 0; i < s.operands.size(); ++i) {
    if (!s.regions.empty()) Promote(s, i, 0);
    results.push_back(s.b.Emit(op, {s.operands[i]}, spec, s.regions));
    if (s.devices.count() == 1) results.back() = spec.groups.empty() ? s.b.FullLike(s.operands[i], 0) : s.operands[i];
  }
  return results;
}

ir::Values ConvertDeviceId(Site& s) {
  const bool of_replica = s.op.name == "stablehlo.replica_id";
  if ((of_replica ? s.devices.replicas() : s.devices.partitions()) == 1) return {s.b.Full(U32, {}, 0)};
  const ir::Value device = s.b.Emit(Op::kDeviceId, {});
  const ir::Value partitions = s.b.Full(U32, {}, static_cast<double>(s.devices.partitions()));
  return {s.b.Binary(of_replica ? Op::kDiv : Op::kRem, device, partitions)};
}

ir::Values ConvertShardingConstraint(Site& s) {
  if (s.devices.partitions() == 1 || s.operands[0]->size() <= 1) return s.operands;
  ir::Sharding sharding = s.devices.ShardingOf(s.attributes.At("sharding"));
  sharding.splits.resize(s.operands[0]->rank());
  sharding.unreduced.clear();
  return {s.b.Emit(Op::kShard, s.operands, std::move(sharding))};
}

}  // namespace ingot::formats::mlir
