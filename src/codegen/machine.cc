#include "codegen/machine.h"

#include <llvm/ADT/StringMap.h>
#include <llvm/MC/MCSubtargetInfo.h>
#include <llvm/MC/TargetRegistry.h>
#include <llvm/Support/CommandLine.h>
#include <llvm/Support/ErrorHandling.h>
#include <llvm/Support/TargetSelect.h>
#include <llvm/Target/TargetMachine.h>
#include <llvm/TargetParser/Host.h>
#include <sys/auxv.h>

#include <map>
#include <mutex>

#include "base/error.h"
#include "base/fork.h"
#include "codegen/arm_features.h"
#include "codegen/llvm_versions.h"
#include "codegen/x86_features.h"
#include "target/machines.h"

namespace ingot::codegen {
namespace {

void InitializeLlvm() {
  // LLVM would abort the process.
  llvm::install_bad_alloc_error_handler([](void*, const char*, bool) { throw std::bad_alloc(); });
  LLVMInitializeX86TargetInfo();
  LLVMInitializeAArch64TargetInfo();
  LLVMInitializeWebAssemblyTargetInfo();
  LLVMInitializeNVPTXTargetInfo();
  // This LLVM is private to Ingot, so its global options are ours to set. Strength reduction added half to the
  // compile time and made no benchmark faster. Hoisting an epilogue's constants spilled the accumulators of the tile
  // before it.
  for (const char* name : {"disable-lsr", "disable-machine-licm"}) {
    if (llvm::cl::Option* option = llvm::cl::getRegisteredOptions().lookup(name)) option->addOccurrence(0, "", "true");
  }
}

template <void (*... kSteps)()>
void RunOnce() {
  static std::once_flag done;
  std::call_once(done, [] { (kSteps(), ...); });
}

// A code generator is set up when it is first asked for, so that the JIT pays only for its own.
void InitializeGenerator(const llvm::Triple& triple) {
#define INGOT_GENERATOR(name) \
  LLVMInitialize##name##Target, LLVMInitialize##name##TargetMC, LLVMInitialize##name##AsmPrinter
  RunOnce<InitializeLlvm>();
  if (triple.isX86()) RunOnce<INGOT_GENERATOR(X86), LLVMInitializeX86AsmParser>();
  if (triple.isAArch64()) RunOnce<INGOT_GENERATOR(AArch64)>();
  if (triple.isWasm()) RunOnce<INGOT_GENERATOR(WebAssembly)>();
  if (triple.isNVPTX()) RunOnce<INGOT_GENERATOR(NVPTX)>();
#undef INGOT_GENERATOR
}

const llvm::Target& FindTarget(const std::string& triple) {
  InitializeGenerator(llvm::Triple(triple));
  std::string error;
  const llvm::Target* target = llvm::TargetRegistry::lookupTarget(TripleArgument(triple), error);
  if (target == nullptr) Unsupported("cannot generate code for {}: {}", triple, error);
  return *target;
}

std::unique_ptr<llvm::MCSubtargetInfo> SubtargetOf(const Machine& machine) {
  return std::unique_ptr<llvm::MCSubtargetInfo>(
      FindTarget(machine.triple).createMCSubtargetInfo(SubtargetTriple(machine.triple), machine.cpu, machine.features));
}

void DescribeTarget(Machine& machine) {
  target::Target& target = machine.target;
  const llvm::Triple triple(machine.triple);
  if (triple.isX86()) {
    const auto subtarget = SubtargetOf(machine);
    const bool avx512 = subtarget->checkFeatures("+avx512f,+avx512vl,+avx512bw,+avx512dq");
    target.vector_bytes = avx512 ? 64 : subtarget->checkFeatures("+avx2") ? 32 : 16;
    target.vector_registers = avx512 ? 32 : 16;
    machine.has_rounding = subtarget->checkFeatures("+sse4.1");
    machine.has_quick_tier = subtarget->checkFeatures("+avx2,+fma,+f16c,+bmi2,+lzcnt,+popcnt");
    target.has_fma = subtarget->checkFeatures("+fma");
    target.has_half_conversion = subtarget->checkFeatures("+f16c");
    target.has_scale = target.has_fast_lookup = target.has_cheap_masks = target.has_estimates = avx512;
    target.has_short_products = true;
    target.has_mixed_byte_products = subtarget->checkFeatures(avx512 ? "+avx512vnni" : "+avxvnni");
    // On the processors with AMX, it takes longer than the two fused multiply-adds that it replaces.
    target.has_brain_products =
        avx512 && subtarget->checkFeatures("+avx512bf16") && !subtarget->checkFeatures("+amx-bf16");
  } else if (triple.isAArch64()) {
    target.vector_registers = 32;
    target.has_fma = target.has_half_conversion = true;
    const auto subtarget = SubtargetOf(machine);
    target.has_byte_products = subtarget->checkFeatures("+dotprod");
    target.has_byte_matrices = target.has_mixed_byte_products = subtarget->checkFeatures("+dotprod,+i8mm");
    target.has_brain_products = subtarget->checkFeatures("+bf16");
  } else {
    target.has_short_products = true;
  }
  // So that the code does not depend on the machine that made it.
  target.hardware =
      target::TypicalHardware(machine.tuned_for.empty() ? machine.cpu : machine.tuned_for, target.vector_bytes);
}

// The architecture's least processor.
Machine Baseline(const llvm::Triple& triple) {
  if (triple.isX86()) return {triple.str(), "x86-64"};
  if (triple.isAArch64()) return {triple.str(), "generic", "+neon"};
  return {.triple = triple.str(),
          .cpu = "generic",
          .features = "+simd128,+bulk-memory,+sign-ext,+nontrapping-fptoint",
          .pointer_bytes = 4};
}

Machine DescribeHost() {
  const llvm::Triple triple(llvm::sys::getProcessTriple());
  const std::string cpu = llvm::sys::getHostCPUName().str();
  Machine host = Baseline(triple);
  if (triple.isAArch64()) {
    // LLVM would infer these from the processor's name, which a new one lacks and a hypervisor may belie.
    for (const ArmFeature& feature : kArmFeatures) {
      if ((getauxval(feature.auxiliary_entry) >> feature.bit & 1) != 0)
        host.features += std::string(",") + feature.name;
    }
    host.tuned_for = cpu;
  } else {
    host.cpu = cpu;
    for (const auto& feature : llvm::sys::getHostCPUFeatures())
      host.features += (host.features.empty() ? "" : ",") + ((feature.second ? "+" : "-") + feature.first().str());
  }
  DescribeTarget(host);
  host.target.hardware = target::HostHardware(cpu, host.target.vector_bytes);
  return host;
}

// Whether the host lacks an extension that generated code could use.
bool NeedsMoreThan(const Machine& machine, const Machine& host) {
  const auto wanted = SubtargetOf(machine);
  const auto present = SubtargetOf(host);
  const auto is_missing = [&](const auto& feature) {
    return wanted->checkFeatures(feature.name) && !present->checkFeatures(feature.name);
  };
  return llvm::Triple(host.triple).isX86() ? std::ranges::any_of(kX86Features, is_missing)
                                           : std::ranges::any_of(kArmFeatures, is_missing);
}

llvm::Triple ParseTriple(const std::string& text) {
  llvm::Triple triple(llvm::Triple::normalize(text));
  const llvm::Triple::ArchType architecture = triple.getArch();
  const bool is_native = (architecture == llvm::Triple::x86_64 || architecture == llvm::Triple::aarch64) &&
                         (triple.isOSBinFormatELF() || triple.isOSBinFormatMachO()) && !triple.isOSWindows() &&
                         !triple.isX32() && !triple.isArm64e() && triple.getEnvironment() != llvm::Triple::GNUILP32;
  if (!is_native && !(architecture == llvm::Triple::wasm32 && triple.isOSBinFormatWasm())) {
    Unsupported(
        "cannot generate code for the target '{}'; expected x86_64 or aarch64 with ELF or Mach-O objects, or wasm32, "
        "such as x86_64-linux-gnu, aarch64-linux-android, arm64-apple-macos or wasm32-wasi",
        text);
  }
  // Apple's linker wants to know the oldest system that an object is for.
  if (triple.getOSVersion().empty() && triple.isMacOSX()) triple.setOSName("macosx11.0");
  if (triple.getOSVersion().empty() && triple.getOS() == llvm::Triple::IOS) triple.setOSName("ios14.0");
  return triple;
}

}  // namespace

Machine DescribeMachine(const std::string& cpu, const std::string& triple) {
  static const Machine host = DescribeHost();
  if (triple.empty() && (cpu.empty() || cpu == "native")) return host;
  const llvm::Triple own(host.triple);
  const llvm::Triple wanted = triple.empty() ? own : ParseTriple(triple);
  const bool is_own_architecture = wanted.getArch() == own.getArch();
  Machine machine = Baseline(wanted);
  if (cpu == "native") {
    if (!is_own_architecture)
      Fail("this machine's processor, '{}', is not one for {}", host.target.hardware.cpu, triple);
    machine = host;
    machine.triple = wanted.str();
  } else {
    if (!cpu.empty() && cpu != "baseline") {
      const std::string name = !wanted.isX86()   ? cpu
                               : cpu == "avx2"   ? "x86-64-v3"
                               : cpu == "avx512" ? "x86-64-v4"
                                                 : cpu;
      const bool is_known = SubtargetOf(machine)->isCPUStringValid(name);
      // Of what Arm added after NEON, kernels use only the narrow products. Code without those runs on all processors.
      if (is_known && wanted.isAArch64()) {
        const Machine named{machine.triple, name};
        for (const ArmFeature& feature : kArmFeatures) {
          if (HasFeatures(named, feature.name)) machine.features += std::string(",") + feature.name;
        }
      }
      (wanted.isAArch64() ? machine.tuned_for : machine.cpu) = name;
      // LLVM aborts on a processor that has no 64-bit mode.
      if (!is_known || (wanted.isX86() && !HasFeatures(machine, "+64bit"))) {
        Fail("'{}' is not a processor for {}; expected baseline{} or one of LLVM's names{}", cpu, machine.triple,
             wanted.isX86() ? ", avx2, avx512" : "",
             is_own_architecture ? ", such as this one's, " + host.target.hardware.cpu : "");
      }
    }
    DescribeTarget(machine);
  }
  machine.runs_here = is_own_architecture && wanted.getOS() == own.getOS() && !NeedsMoreThan(machine, host);
  return machine;
}

bool IsHostArchitecture(const std::string& triple) {
  return llvm::Triple(triple).getArch() == llvm::Triple(llvm::sys::getProcessTriple()).getArch();
}

bool HasFeatures(const Machine& machine, const std::string& features) {
  return SubtargetOf(machine)->checkFeatures(features);
}

std::shared_ptr<llvm::TargetMachine> BorrowTargetMachine(const Machine& machine) {
  struct Shelf {
    std::mutex mutex;
    std::multimap<std::string, llvm::TargetMachine*> idle;
  };
  static Shelf& shelf = *[] {
    auto* made = new Shelf;  // never destroyed: another thread may be compiling at exit
    ProtectFromFork(made->mutex);
    return made;
  }();

  std::string key = machine.triple + " " + machine.cpu + " " + machine.features;
  llvm::TargetMachine* borrowed = nullptr;
  {
    const std::lock_guard lock(shelf.mutex);
    if (auto found = shelf.idle.extract(key)) borrowed = found.mapped();
  }
  if (borrowed == nullptr) {
    llvm::TargetOptions options;
    options.AllowFPOpFusion = llvm::FPOpFusion::Strict;
    // A WebAssembly module has no addresses to be independent of, and its linker takes PIC only for shared libraries.
    const auto relocation = llvm::Triple(machine.triple).isWasm() ? llvm::Reloc::Static : llvm::Reloc::PIC_;
    borrowed = FindTarget(machine.triple)
                   .createTargetMachine(TripleArgument(machine.triple), machine.cpu, machine.features, options,
                                        relocation, llvm::CodeModel::Small, llvm::CodeGenOptLevel::Default);
  }
  return {borrowed, [key = std::move(key)](llvm::TargetMachine* returned) {
            const std::lock_guard lock(shelf.mutex);
            shelf.idle.emplace(key, returned);
          }};
}

}  // namespace ingot::codegen
