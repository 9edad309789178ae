// The rules of collectives, and of the ops that say how arrays are divided among devices.
#include <unordered_set>

#include "ir/infer/infer.h"
#include "ir/sharding.h"

namespace ingot::ir {
namespace {

void ExpectDistinctDevices(const Dims& devices, std::string_view role) {
  std::unordered_set<int64> seen;
  for (int64 device : devices) {
    if (device < 0) Fail("there is no device {}", device);
    if (!seen.insert(device).second) Fail("device {} is {} twice", device, role);
  }
}

void ExpectPairs(const std::vector<Dims>& pairs) {
  Dims sources;
  Dims targets;
  for (const Dims& pair : pairs) {
    ExpectLength(pair.size(), 2, "devices in a pair");
    sources.push_back(pair[0]);
    targets.push_back(pair[1]);
  }
  ExpectDistinctDevices(sources, "a source");
  ExpectDistinctDevices(targets, "a target");
}

int64 GroupSize(const std::vector<Dims>& groups) {
  if (groups.empty() || groups[0].empty()) Fail("expected at least one group of devices");
  Dims members;
  for (const Dims& group : groups) {
    if (group.size() != groups[0].size()) Unsupported("groups of different sizes are not supported");
    members.insert(members.end(), group.begin(), group.end());
  }
  ExpectDistinctDevices(members, "in a group");
  return std::ssize(groups[0]);
}

void Divide(Dims& dims, int64 dimension, int64 parts) {
  ExpectDimensions({dimension}, std::ssize(dims), "the dimension");
  if (dims[dimension] % parts != 0) {
    Fail("dimension {} has size {}, which {} devices cannot share evenly", dimension, dims[dimension], parts);
  }
  dims[dimension] /= parts;
}

void Multiply(Dims& dims, int64 dimension, int64 parts) {
  ExpectDimensions({dimension}, std::ssize(dims), "the dimension");
  dims[dimension] = CheckedMul(dims[dimension], parts);
}

Shape InferCollective(const Node& node) {
  const bool reduces = node.op == Op::kAllReduce || node.op == Op::kReduceScatter;
  ExpectCounts(node, 1, reduces ? 1 : 0);
  if (reduces) ExpectCombiner(*node.regions[0], "the combiner", node.operands);
  const auto& spec = AttributesOf<CollectiveSpec>(node);
  if (node.op == Op::kCollectivePermute) {
    ExpectPairs(spec.groups);
    return node.operands[0]->shape;
  }
  const int64 members = GroupSize(spec.groups);
  Dims dims = node.operands[0]->dims();
  if (node.op == Op::kReduceScatter || node.op == Op::kAllToAll) Divide(dims, spec.split_dimension, members);
  if (node.op == Op::kAllGather || node.op == Op::kAllToAll) Multiply(dims, spec.concat_dimension, members);
  return ArrayShape(node.operands[0]->type(), dims);
}

Shape Resized(const Shape& array, const Sharding& sharding, void (*resize)(Dims&, int64, int64)) {
  if (array.is_tuple()) Fail("expected arrays, found a tuple");
  ExpectLength(sharding.splits.size(), array.rank(), "dimensions in a sharding");
  Dims dims = array.dimensions();
  for (int64 i = 0; i < array.rank(); ++i) resize(dims, i, PieceCount(sharding.splits[i]));
  return ArrayShape(array.element_type(), dims);
}

Shape InferPerDevice(const Node& node) {
  const auto& spec = AttributesOf<PerDeviceSpec>(node);
  ExpectCounts(node, std::ssize(spec.operands), 1);
  std::vector<Shape> pieces = ShapesOf(node.operands);
  for (size_t i = 0; i < pieces.size(); ++i) pieces[i] = Resized(pieces[i], spec.operands[i], Divide);
  ExpectParameters(*node.regions[0], "the body", pieces);
  const Shape& returned = node.regions[0]->root()->shape;
  std::vector<Shape> results = returned.is_tuple() ? returned.tuple_shapes() : std::vector{returned};
  ExpectLength(results.size(), std::ssize(spec.results), "results");
  for (size_t i = 0; i < results.size(); ++i) results[i] = Resized(results[i], spec.results[i], Multiply);
  return PackedShape(results);
}

}  // namespace

Shape InferDevices(const Node& node) {
  ExpectArrays(node);
  switch (node.op) {
    case Op::kDeviceId: ExpectCounts(node, 0); return ArrayShape(U32);
    case Op::kPerDevice: return InferPerDevice(node);
    case Op::kShard:
      ExpectCounts(node, 1);
      ExpectLength(AttributesOf<Sharding>(node).splits.size(), node.operands[0]->rank(), "dimensions in the sharding");
      return node.operands[0]->shape;
    default: return InferCollective(node);
  }
}

}  // namespace ingot::ir
