// StableHLO's collectives and Shardy's shardings, in terms of the devices that a module is for.
#pragma once

#include <map>

#include "formats/mlir/module.h"

namespace ingot::formats::mlir {

struct Site;

class Devices {
 public:
  // Take a builtin.module and an sdy.mesh.
  void ReadCounts(const Operation& module);
  void AddMesh(const Operation& mesh);

  int64 replicas() const { return replicas_; }
  int64 partitions() const { return partitions_; }
  int64 count() const { return replicas_ * partitions_; }

  // From the attributes of a function's argument or result, which may be null.
  ir::Sharding DeclaredSharding(const Attribute* attributes, const Shape& array) const;
  // With `manual_axes`, only those count.
  ir::Sharding ShardingOf(const Attribute& sharding, const Attribute* manual_axes = nullptr) const;
  // Takes an sdy.manual_computation.
  ir::PerDeviceSpec PerDevice(const Operation& op) const;

 private:
  const Attribute& MeshOf(const Attribute& sharding) const;
  ir::Split SplitAlong(const Attribute& mesh, const Attribute& axis) const;

  int64 replicas_ = 1;
  int64 partitions_ = 1;
  std::map<std::string, const Attribute*> meshes_;
};

// The rules that operations.cc lists.
ir::Values ConvertCollective(Site& site);
ir::Values ConvertDeviceId(Site& site);
ir::Values ConvertShardingConstraint(Site& site);

}  // namespace ingot::formats::mlir
