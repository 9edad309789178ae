// Writes a graph as HLO text, which formats/hlo_parser.h reads back to the same graph.
#pragma once

#include <string>

#include "ir/graph.h"

namespace ingot::formats {

std::string PrintHlo(const ir::Graph& graph);

}  // namespace ingot::formats
