// The interface between the ways in and the back ends.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "base/options.h"
#include "ir/graph.h"
#include "ir/host.h"
#include "runtime/buffer.h"

namespace ingot::runtime {

struct KernelReport {
  std::string name;
  std::string operations;  // what was fused into it
  std::string location;
  int64 flops = 0;  // per call
  int64 bytes = 0;  // read and written per call
  int64 calls = 0;  // these two add up over all runs, and only with Options::profile
  double seconds = 0;
};

struct PhaseTime {
  std::string name;
  double seconds = 0;
};

// Compiled code. Several threads may run it at once, each with its own scratch.
class Program {
 public:
  virtual ~Program() = default;

  // `arguments` and `results` are the arrays of the graph's parameters and root, depth first: dense, row-major,
  // naturally aligned, and not overlapping any result. `scratch` is aligned to kBufferAlignment. All are in the back
  // end's memory. The exception is a parameter with an `aliased_result`: its argument and that result must be the same
  // array. The work is complete on return. Throws if the host does, or when cancelled.
  virtual void Run(const void* const* arguments, void* const* results, void* scratch, ir::Host* host) const = 0;

  virtual int64 scratch_bytes() const = 0;
  virtual std::vector<KernelReport> kernels() const { return {}; }
  virtual std::vector<PhaseTime> compile_phases() const { return {}; }
};

// The stages of `ingot show` that depend on the back end.
enum class Stage : std::uint8_t { kOptimized, kMemory, kKernels, kLlvm, kAssembly };

class Backend {
 public:
  virtual ~Backend() = default;

  // One line for each device.
  virtual std::vector<std::string> Devices() const = 0;
  // Throws if there is no device.
  virtual const Memory& memory() const { return HostMemory(); }

  // The graph has no Rng op, and its parameters have the default layout.
  virtual std::unique_ptr<Program> Compile(const ir::GraphPtr& graph, const Options& options) const = 0;
  virtual std::string Show(const ir::GraphPtr& graph, const Options& options, Stage stage) const = 0;

  // For the disk cache: all that the code depends on besides the graph. The other two are called only if it is not
  // empty.
  virtual std::string CacheKey(const Options& /*options*/) const { return ""; }
  virtual std::unique_ptr<Program> CompileAndSave(const ir::GraphPtr& graph, const Options& options,
                                                  std::string& /*saved*/) const {
    return Compile(graph, options);
  }
  virtual std::unique_ptr<Program> Restore(const ir::GraphPtr& graph, const Options& options,
                                           std::string_view /*saved*/) const {
    return Compile(graph, options);
  }
};

}  // namespace ingot::runtime
