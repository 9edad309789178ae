#include "codegen/compile.h"

#include <llvm/ADT/SmallString.h>
#include <llvm/Analysis/TargetTransformInfo.h>
#include <llvm/IR/LegacyPassManager.h>
#include <llvm/IR/Module.h>
#include <llvm/IR/OptBisect.h>
#include <llvm/IR/Verifier.h>
#include <llvm/Pass.h>
#include <llvm/Support/raw_ostream.h>
#include <llvm/Target/TargetMachine.h>
#include <llvm/Transforms/Scalar.h>

#include "base/background.h"
#include "base/error.h"
#include "codegen/emit.h"
#include "codegen/legalize.h"
#include "codegen/llvm_versions.h"
#include "codegen/object_stream.h"

namespace ingot::codegen {
namespace {

enum class Output : std::uint8_t { kLlvm, kAssembly, kObject };

// LLVM asks it before most passes.
class Pauses : public llvm::OptPassGate {
 public:
  bool isEnabled() const override {
    PauseForFork();
    return false;
  }
};

void CompileTo(llvm::raw_pwrite_stream& stream, const kernel::Module& source, const Machine& machine, Output output,
               const Linkage* linkage = nullptr) {
  const std::shared_ptr<llvm::TargetMachine> generator = BorrowTargetMachine(machine);
  Pauses pauses;
  llvm::LLVMContext context;
  context.setOptPassGate(pauses);
  llvm::Module module("ingot", context);
  module.setTargetTriple(TripleArgument(machine.triple));
  module.setDataLayout(generator->createDataLayout());
  if (linkage != nullptr) DeclareSymbols(source, *linkage, module);
  EmitFunctions(source, machine.target, module);
  Legalize(machine, module);
  if (linkage != nullptr) FinishLinkage(*linkage, machine, module);

  std::string faults;
  llvm::raw_string_ostream fault_stream(faults);
  // LLVM's own check would abort the process.
  if (llvm::verifyModule(module, &fault_stream)) InternalError("invalid LLVM IR: " + faults);

  // The kernel IR arrives vectorized, with invariants hoisted, so only variables and local arrays need work.
  llvm::legacy::PassManager passes;
  passes.add(llvm::createTargetTransformInfoWrapperPass(generator->getTargetIRAnalysis()));
  passes.add(llvm::createSROAPass());
  passes.add(llvm::createEarlyCSEPass());
  if (output != Output::kLlvm) {
    const auto kind =
        output == Output::kObject ? llvm::CodeGenFileType::ObjectFile : llvm::CodeGenFileType::AssemblyFile;
    Require(!generator->addPassesToEmitFile(passes, stream, nullptr, kind), "LLVM cannot write this kind of file");
  }
  passes.run(module);
  if (output == Output::kLlvm) module.print(stream, nullptr);
}

std::string Compile(const kernel::Module& source, const Machine& machine, Output output) {
  llvm::SmallString<0> text;
  llvm::raw_svector_ostream stream(text);
  CompileTo(stream, source, machine, output);
  return text.str().str();
}

}  // namespace

std::string CompileToObject(const kernel::Module& module, const Machine& machine) {
  return Compile(module, machine, Output::kObject);
}

ObjectAroundData CompileForLinker(const kernel::Module& module, const Machine& machine, const Linkage& linkage) {
  ObjectStream stream(linkage.data_bytes);
  CompileTo(stream, module, machine, Output::kObject, &linkage);
  return stream.Take();
}

std::string LlvmText(const kernel::Module& module, const Machine& machine) {
  return Compile(module, machine, Output::kLlvm);
}

std::string AssemblyText(const kernel::Module& module, const Machine& machine) {
  return Compile(module, machine, Output::kAssembly);
}

}  // namespace ingot::codegen
