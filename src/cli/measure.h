// Compiles and times the program of a request.
#pragma once

#include "cli/commands.h"
#include "cli/progress.h"
#include "report/measurement.h"

namespace ingot::cli {

// Here, or on the request's server. With Options::profile it times each kernel too.
report::Measurement Measure(const Request& request, std::string_view text, Progress& progress);

}  // namespace ingot::cli
