// Writes a graph as HLO text, which formats/hlo_parser.h reads back to the same graph.
#pragma once

#include <string>

#include "formats/device_program.h"

namespace ingot::formats {

std::string PrintHlo(const ir::Graph& graph, const std::vector<DeviceProgram::Donation>& donations = {});

// As that text has them, without regions and the location.
std::string PrintAttributes(const ir::Node& node);

}  // namespace ingot::formats
