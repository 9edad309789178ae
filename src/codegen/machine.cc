#include "codegen/machine.h"

#include <llvm/ADT/StringMap.h>
#include <llvm/MC/MCSubtargetInfo.h>
#include <llvm/MC/TargetRegistry.h>
#include <llvm/Support/CommandLine.h>
#include <llvm/Support/TargetSelect.h>
#include <llvm/Target/TargetMachine.h>
#include <llvm/TargetParser/Host.h>
#include <unistd.h>

#include <map>
#include <mutex>

#include "base/error.h"

namespace ingot::codegen {
namespace {

const llvm::Target& FindTarget(const std::string& triple) {
  static std::once_flag initialized;
  std::call_once(initialized, [] {
    llvm::InitializeNativeTarget();
    llvm::InitializeNativeTargetAsmPrinter();
    // This LLVM is private to Ingot, so its global options are ours to set. Strength reduction added half to the
    // compile time and made no benchmark faster. Hoisting an epilogue's constants spilled the accumulators of the tile
    // before it.
    for (const char* name : {"disable-lsr", "disable-machine-licm"}) {
      if (llvm::cl::Option* option = llvm::cl::getRegisteredOptions().lookup(name))
        option->addOccurrence(0, "", "true");
    }
  });
  std::string error;
  const llvm::Target* target = llvm::TargetRegistry::lookupTarget(triple, error);
  if (target == nullptr) Unsupported("cannot generate code for {}: {}", triple, error);
  return *target;
}

std::unique_ptr<llvm::MCSubtargetInfo> SubtargetOf(const Machine& machine) {
  return std::unique_ptr<llvm::MCSubtargetInfo>(
      FindTarget(machine.triple).createMCSubtargetInfo(machine.triple, machine.cpu, machine.features));
}

kernel::Target DescribeTarget(const Machine& machine) {
  kernel::Target target;
  const llvm::Triple triple(machine.triple);
  if (triple.isX86()) {
    const auto subtarget = SubtargetOf(machine);
    const bool avx512 = subtarget->checkFeatures("+avx512f,+avx512vl,+avx512bw,+avx512dq");
    target.vector_bytes = avx512 ? 64 : subtarget->checkFeatures("+avx2") ? 32 : 16;
    target.vector_registers = avx512 ? 32 : 16;
    target.has_fma = subtarget->checkFeatures("+fma");
    target.has_half_conversion = subtarget->checkFeatures("+f16c");
    target.has_scale = target.has_fast_lookup = target.has_cheap_masks = target.has_estimates = avx512;
  } else if (triple.isAArch64()) {
    target.vector_registers = 32;
    target.has_fma = target.has_half_conversion = true;
  }
#ifdef _SC_LEVEL1_DCACHE_SIZE
  if (const int64 bytes = sysconf(_SC_LEVEL1_DCACHE_SIZE); bytes > 0) target.l1_bytes = bytes;
  if (const int64 bytes = sysconf(_SC_LEVEL2_CACHE_SIZE); bytes > 0) target.l2_bytes = bytes;
#endif
  return target;
}

Machine DescribeHost() {
  Machine host{llvm::sys::getProcessTriple(), llvm::sys::getHostCPUName().str()};
  for (const auto& feature : llvm::sys::getHostCPUFeatures()) {
    host.features += (host.features.empty() ? "" : ",") + ((feature.second ? "+" : "-") + feature.first().str());
  }
  host.target = DescribeTarget(host);
  return host;
}

// Whether the host lacks an extension that generated code could use.
bool NeedsMoreThan(const Machine& machine, const Machine& host) {
  if (!llvm::Triple(host.triple).isX86()) return false;
  const auto wanted = SubtargetOf(machine);
  const auto present = SubtargetOf(host);
  for (const char* feature :
       {"+ssse3",      "+sse4.2",    "+sse4a",      "+avx",         "+avx2",       "+fma",
        "+fma4",       "+xop",       "+f16c",       "+bmi2",        "+gfni",       "+avxvnni",
        "+avx512f",    "+avx512vl",  "+avx512vbmi", "+avx512vbmi2", "+avx512vnni", "+avx512vpopcntdq",
        "+avx512bf16", "+avx512fp16"}) {
    if (wanted->checkFeatures(feature) && !present->checkFeatures(feature)) return true;
  }
  return false;
}

}  // namespace

Machine DescribeMachine(const std::string& cpu) {
  static const Machine host = DescribeHost();
  if (cpu.empty()) return host;
  Machine machine{host.triple, cpu};
  // LLVM aborts on a processor that has no 64-bit mode.
  if (!SubtargetOf(host)->isCPUStringValid(cpu) ||
      (llvm::Triple(host.triple).isX86() && !SubtargetOf(machine)->checkFeatures("+64bit"))) {
    Fail("'{}' is not a processor for {}; this one is '{}'", cpu, host.triple, host.cpu);
  }
  machine.target = DescribeTarget(machine);
  machine.runs_here = !NeedsMoreThan(machine, host);
  return machine;
}

std::shared_ptr<llvm::TargetMachine> BorrowTargetMachine(const Machine& machine) {
  struct Shelf {
    std::mutex mutex;
    std::multimap<std::string, llvm::TargetMachine*> idle;
  };
  static Shelf& shelf = *new Shelf;  // never destroyed: another thread may be compiling at exit

  std::string key = machine.triple + " " + machine.cpu + " " + machine.features;
  llvm::TargetMachine* borrowed = nullptr;
  {
    const std::lock_guard lock(shelf.mutex);
    if (auto found = shelf.idle.extract(key)) borrowed = found.mapped();
  }
  if (borrowed == nullptr) {
    llvm::TargetOptions options;
    options.AllowFPOpFusion = llvm::FPOpFusion::Strict;
    borrowed = FindTarget(machine.triple)
                   .createTargetMachine(machine.triple, machine.cpu, machine.features, options, llvm::Reloc::PIC_,
                                        llvm::CodeModel::Small, llvm::CodeGenOptLevel::Default);
  }
  return {borrowed, [key = std::move(key)](llvm::TargetMachine* returned) {
            const std::lock_guard lock(shelf.mutex);
            shelf.idle.emplace(key, returned);
          }};
}

}  // namespace ingot::codegen
