// Results that take over the memory of arguments.
#pragma once

#include "formats/device_program.h"

namespace ingot::driver {

// For each array of the result, the array of the parameters whose memory it takes over, or -1. A donor takes the result
// that it names, or else the first free one of its shape, or else of its size.
Dims ChooseDonors(const ir::Graph& graph, std::vector<formats::DeviceProgram::Donation> donations);

// The graph in which they do so, with a parameter for each array. Only Program::Run can run it.
ir::GraphPtr WithDonors(const ir::GraphPtr& graph, const Dims& donors);

}  // namespace ingot::driver
