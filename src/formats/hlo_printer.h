// Writes a graph as HLO text, which formats/hlo_parser.h reads back to the same graph.
#pragma once

#include <string>

#include "ir/graph.h"

namespace ingot::formats {

std::string PrintHlo(const ir::Graph& graph);

// As that text has them, without regions and the location.
std::string PrintAttributes(const ir::Node& node);

}  // namespace ingot::formats
