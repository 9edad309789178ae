#include "schedule/functions.h"

#include <fmt/core.h>

namespace ingot::schedule {
namespace {

// Only the elements that it touches count, as for a slice of a long history.
int64 BytesMoved(const plan::Kernel& kernel, const plan::ArrayTable& arrays) {
  std::map<int, int64> touched;
  for (const plan::Stage& stage : kernel.stages) {
    for (const auto* accesses : {&stage.reads, &stage.writes}) {
      for (const plan::Access& access : *accesses) {
        int64& count = touched[access.array];
        count += std::min(stage.points(), ElementCount(arrays.ShapeOf(access.array)) - count);
      }
    }
  }
  int64 bytes = 0;
  for (int array : kernel.arrays) bytes += touched[array] * ByteWidth(arrays.ShapeOf(array).element_type());
  return bytes;
}

}  // namespace

int64 FunctionSet::Add(kernel::Function function) {
  std::vector<kernel::Function>& functions = module_.functions;
  const uint64 hash = Hash(function);
  for (auto [match, end] = by_hash_.equal_range(hash); match != end; ++match) {
    if (functions[match->second] == function) return match->second;
  }
  const int64 number = std::ssize(functions);
  by_hash_.emplace(hash, number);
  module_.names.push_back(fmt::format("kernel{}", number));
  functions.push_back(std::move(function));
  return number;
}

runtime::KernelReport ReportOf(const plan::Step& step, std::string name) {
  runtime::KernelReport report{std::move(name), "", step.node->location.ToString()};
  for (const plan::Stage& stage : step.kernel->stages) {
    report.operations += (report.operations.empty() ? "" : " | ") + Summary(stage) + ListToString(stage.domain);
    report.flops +=
        stage.points() *
        (stage.kind == plan::StageKind::kContraction ? 2 : stage.operations + (stage.reduced.empty() ? 0 : 1));
  }
  report.bytes = BytesMoved(*step.kernel, step.graph->arrays);
  report.step = step.time;
  return report;
}

}  // namespace ingot::schedule
