// The interface between the ways in and the back ends.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "base/options.h"
#include "ir/graph.h"
#include "ir/host.h"
#include "runtime/allocation.h"
#include "runtime/profile.h"

namespace ingot::driver {

using runtime::KernelReport;
using runtime::Memory;
using runtime::PhaseTime;
using runtime::Profile;

struct Choices;
using ChoicesPtr = std::shared_ptr<const Choices>;

// Compiled code. Several threads may run it at once, each with its own scratch.
class Program {
 public:
  explicit Program(std::vector<KernelReport> kernels = {}) : profile_(std::move(kernels)) {}
  virtual ~Program() = default;

  // `arguments` and `results` are the arrays of the graph's parameters and root, depth first: dense, row-major,
  // naturally aligned, and not overlapping any result. `scratch` is aligned to runtime::kBufferAlignment. All are in
  // the back end's memory. The exception is a parameter with an `aliased_result`: its argument and that result must be
  // the same array. The work is complete on return. Throws if the host does, or when cancelled.
  virtual void Run(const void* const* arguments, void* const* results, void* scratch, ir::Host* host) const = 0;
  // The same, but a device may still be working on return. Whatever is done with its memory afterwards comes after
  // that.
  virtual void Start(const void* const* arguments, void* const* results, void* scratch, ir::Host* host) const {
    Run(arguments, results, scratch, host);
  }

  // Makes its code as fast as it would become by running often.
  virtual void Optimize() const {}

  virtual int64 scratch_bytes() const = 0;
  virtual std::vector<PhaseTime> compile_phases() const { return {}; }
  // What it follows. They are kept only with Options::profile.
  virtual ChoicesPtr choices() const { return nullptr; }
  Profile& profile() const { return profile_; }

 private:
  mutable Profile profile_;
};

// The stages of `ingot show` that depend on the back end.
enum class Listing : std::uint8_t { kOptimized, kMemory, kSchedule, kKernels, kLlvm, kAssembly };

struct ListingName {
  Listing listing;
  const char* name;
  const char* suffix;  // of its file in a dump
};

inline constexpr ListingName kListings[] = {{Listing::kOptimized, "optimized", "optimized.hlo"},
                                            {Listing::kMemory, "memory", "memory.txt"},
                                            {Listing::kSchedule, "schedule", "schedule.txt"},
                                            {Listing::kKernels, "kernels", "kernels.txt"},
                                            {Listing::kLlvm, "llvm", "ll"},
                                            {Listing::kAssembly, "asm", "s"}};

class Backend {
 public:
  virtual ~Backend() = default;

  // One line for each device.
  virtual std::vector<std::string> Devices() const = 0;
  // Throws if there is no device.
  virtual const Memory& memory() const { return runtime::HostMemory(); }

  // The graph has no Rng op, and its parameters have the default layout.
  virtual std::unique_ptr<Program> Compile(const ir::GraphPtr& graph, const Options& options) const = 0;
  virtual std::string Show(const ir::GraphPtr& graph, const Options& options, Listing listing) const = 0;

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

}  // namespace ingot::driver
