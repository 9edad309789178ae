#include "pjrt/compile_options.h"

#include "base/error.h"

namespace ingot::pjrt {
namespace {

// The fields that lead from the options to the packed ids of one partition's replicas.
constexpr uint64 kBuildOptions = 3;
constexpr uint64 kDeviceAssignment = 9;
constexpr uint64 kPartitionDevices = 3;
constexpr uint64 kReplicaIds = 1;

enum WireType : std::uint8_t { kVarint, kFixed64, kDelimited, kFixed32 = 5 };

std::string_view Take(std::string_view& rest, uint64 size) {
  if (size > rest.size()) Fail("the compile options are cut short");
  const std::string_view taken = rest.substr(0, size);
  rest.remove_prefix(size);
  return taken;
}

uint64 Varint(std::string_view& rest) {
  uint64 value = 0;
  for (int shift = 0; shift < 64; shift += 7) {
    const auto byte = static_cast<unsigned char>(Take(rest, 1)[0]);
    value |= uint64{byte & 0x7FU} << shift;
    if (byte < 0x80) break;
  }
  return value;
}

// The contents of every delimited field with this number, in all the messages.
std::vector<std::string_view> Fields(const std::vector<std::string_view>& messages, uint64 number) {
  std::vector<std::string_view> found;
  for (std::string_view rest : messages) {
    while (!rest.empty()) {
      const uint64 key = Varint(rest);
      switch (key & 7) {
        case kVarint: Varint(rest); break;
        case kFixed64: Take(rest, 8); break;
        case kFixed32: Take(rest, 4); break;
        case kDelimited:
          found.push_back(Take(rest, Varint(rest)));
          if (key >> 3 != number) found.pop_back();
          break;
        default: Fail("the compile options are damaged");
      }
    }
  }
  return found;
}

}  // namespace

Dims AssignedDevices(std::string_view serialized_options) {
  std::vector<Dims> partitions;
  for (const std::string_view partition :
       Fields(Fields(Fields({serialized_options}, kBuildOptions), kDeviceAssignment), kPartitionDevices)) {
    Dims& ids = partitions.emplace_back();
    for (std::string_view packed : Fields({partition}, kReplicaIds)) {
      while (!packed.empty()) ids.push_back(static_cast<int64>(Varint(packed)));
    }
    if (ids.size() != partitions[0].size()) Fail("the compile options give partitions different numbers of replicas");
  }
  Dims devices;
  for (size_t replica = 0; !partitions.empty() && replica < partitions[0].size(); ++replica) {
    for (const Dims& ids : partitions) devices.push_back(ids[replica]);
  }
  return devices;
}

}  // namespace ingot::pjrt
