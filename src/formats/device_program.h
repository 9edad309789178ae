// A program with what it says about the devices that run it.
#pragma once

#include <map>
#include <optional>

#include "ir/graph.h"

namespace ingot::formats {

// The sizes of a program's symbolic axes, by name.
using AxisSizes = std::map<std::string, int64>;

// What fixes the shapes of a program that has such axes.
struct GivenSizes {
  AxisSizes axes = {};
  std::vector<std::optional<Shape>> inputs = {};  // by parameter
};

struct DeviceProgram {
  struct Donation {
    int64 parameter;  // both count arrays, depth first
    int64 result;     // -1 leaves the choice to the compiler
  };

  ir::GraphPtr graph;
  // Device number `replica * partitions + partition` runs each pair.
  int64 replicas = 1;
  int64 partitions = 1;
  std::vector<Donation> donations = {};
  std::vector<std::string> result_names = {};     // of the first arrays of the result; empty where unknown
  std::vector<std::string> result_memories = {};  // the kind that each result asks for; empty for the default
  // With several partitions, how each parameter and result is divided among them.
  std::vector<ir::Sharding> parameters = {};
  std::vector<ir::Sharding> results = {};
  // Describes a layout other than row-major that it wants for a parameter or result, if any. The values are the same.
  std::string unusual_layout = {};
};

}  // namespace ingot::formats
