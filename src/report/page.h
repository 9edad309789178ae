// The report: one HTML page that needs nothing else.
#pragma once

#include <optional>
#include <string>

#include "report/measurement.h"
#include "report/roofline.h"

namespace ingot::report {

struct Subject {
  std::string name;
  std::string text;
  std::string device;
  ir::GraphPtr graph;  // as read
  runtime::PlanPtr plan;
  std::optional<Measurement> measurement;  // with a profile that follows `plan`
  Roofline roofline;
};

std::string ToPage(const Subject& subject);

}  // namespace ingot::report
