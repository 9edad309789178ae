// Turns the functions of a StableHLO module into graphs.
#pragma once

#include "formats/device_program.h"
#include "formats/mlir/module.h"
#include "formats/program.h"

namespace ingot::formats::mlir {

// Without a name, the entry is "main" or else the only public function.
DeviceProgram ConvertEntry(const Module& module, const std::string& entry, CustomCalls calls = CustomCalls::kRefuse,
                           const GivenSizes& sizes = {});
// As the entry declares them.
std::vector<ir::ParameterInfo> DeclaredParameters(const Module& module, const std::string& entry);

// The functions of a self-checking module: "main", or else every public one without arguments. Their constants are
// behind barriers, so that the checks test compiled code and not constant folding.
std::vector<ir::GraphPtr> ConvertTests(const Module& module);

}  // namespace ingot::formats::mlir
