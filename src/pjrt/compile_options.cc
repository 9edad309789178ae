#include "pjrt/compile_options.h"

#include "base/error.h"
#include "formats/protobuf.h"

namespace ingot::pjrt {
namespace {

// The fields that lead from the options to the packed ids of one partition's replicas.
constexpr uint32 kBuildOptions = 3;
constexpr uint32 kDeviceAssignment = 9;
constexpr uint32 kPartitionDevices = 3;
constexpr uint32 kReplicaIds = 1;

}  // namespace

Dims AssignedDevices(std::string_view serialized_options) {
  std::vector<Dims> partitions;
  for (const std::string_view partition :
       formats::FieldsOf(formats::FieldsOf(formats::FieldsOf({serialized_options}, kBuildOptions), kDeviceAssignment),
                         kPartitionDevices)) {
    Dims& ids = partitions.emplace_back();
    formats::ForEachField(partition, [&](formats::Field& field) {
      if (field.number() == kReplicaIds) field.AppendIntegers(ids);
    });
    if (ids.size() != partitions[0].size()) Fail("the compile options give partitions different numbers of replicas");
  }
  Dims devices;
  for (size_t replica = 0; !partitions.empty() && replica < partitions[0].size(); ++replica) {
    for (const Dims& ids : partitions) devices.push_back(ids[replica]);
  }
  return devices;
}

}  // namespace ingot::pjrt
