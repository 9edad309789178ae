#include "ingot/ahead_of_time.h"

#include "aot/compile.h"
#include "client/state.h"
#include "driver/inputs.h"

namespace ingot {

Status CompileAheadOfTime(const std::vector<EntryPoint>& entries, const std::string& path,
                          const AheadOfTimeOptions& options) {
  return Guard([&] {
    std::vector<aot::Entry> programs;
    for (const EntryPoint& entry : entries) programs.push_back({internal::ProgramOf(entry.computation), entry.name});
    aot::AddWeights(programs, {.words = options.weights, .convert = options.convert_weights});
    aot::CompileToFiles(
        std::move(programs), path,
        {.threads = options.threads, .fast_math = options.fast_math, .cpu = options.cpu, .target = options.target},
        {options.separate_weights, options.pool_header});
  });
}

Status CompileAheadOfTime(const Computation& computation, const std::string& path, const AheadOfTimeOptions& options) {
  return CompileAheadOfTime(std::vector<EntryPoint>{{"", computation}}, path, options);
}

}  // namespace ingot
