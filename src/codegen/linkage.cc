#include "codegen/linkage.h"

#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InlineAsm.h>
#include <llvm/IR/Module.h>
#include <llvm/TargetParser/Triple.h>

#include <map>

#include "codegen/arm_features.h"
#include "codegen/x86_features.h"

namespace ingot::codegen {
namespace {

// Runs an instruction that takes and gives 32-bit registers.
llvm::Value* Assembly(llvm::IRBuilder<>& b, const char* instruction, const char* constraints, size_t outputs,
                      llvm::ArrayRef<llvm::Value*> inputs) {
  auto* result = llvm::StructType::get(b.getContext(), std::vector<llvm::Type*>(outputs, b.getInt32Ty()));
  auto* type = llvm::FunctionType::get(result, std::vector<llvm::Type*>(inputs.size(), b.getInt32Ty()), false);
  return b.CreateCall(llvm::InlineAsm::get(type, instruction, constraints, true), inputs);
}

llvm::Value* TestX86(llvm::IRBuilder<>& b, const Machine& machine) {
  const auto cpuid = [&](uint32 leaf, uint32 subleaf, CpuidRegister in) {
    const char* registers = "={ax},={bx},={cx},={dx},{ax},{cx}";
    return b.CreateExtractValue(Assembly(b, "cpuid", registers, 4, {b.getInt32(leaf), b.getInt32(subleaf)}), in);
  };
  const auto has_all = [&](llvm::Value* bits, uint32 mask) {
    return b.CreateICmpEQ(b.CreateAnd(bits, mask), b.getInt32(mask));
  };
  std::map<std::tuple<uint32, uint32, CpuidRegister>, uint32> masks;
  uint32 saved_state = 0;
  for (const X86Feature& feature : kX86Features) {
    if (!HasFeatures(machine, feature.name)) continue;
    masks[{feature.leaf, feature.subleaf, feature.in}] |= 1U << feature.bit;
    saved_state |= feature.saved_state;
  }
  constexpr uint32 kSystemSavesState = 1U << 27;
  if (saved_state != 0) masks[{1, 0, kEcx}] |= kSystemSavesState;

  llvm::Value* has_features = b.getTrue();
  for (const auto& [place, mask] : masks) {
    const auto [leaf, subleaf, in] = place;
    // A leaf past the last that the processor has reads as some other.
    llvm::Value* exists = b.CreateICmpUGE(cpuid(leaf & kExtendedLeaves, 0, kEax), b.getInt32(leaf));
    has_features = b.CreateAnd({has_features, exists, has_all(cpuid(leaf, subleaf, in), mask)});
  }
  if (saved_state == 0) return has_features;

  // Without those features XGETBV is itself an illegal instruction.
  llvm::Function* function = b.GetInsertBlock()->getParent();
  llvm::BasicBlock* refuse = llvm::BasicBlock::Create(b.getContext(), "", function);
  llvm::BasicBlock* proceed = llvm::BasicBlock::Create(b.getContext(), "", function);
  b.CreateCondBr(has_features, proceed, refuse);
  b.SetInsertPoint(refuse);
  b.CreateRet(b.getInt32(0));
  b.SetInsertPoint(proceed);
  return has_all(b.CreateExtractValue(Assembly(b, "xgetbv", "={ax},={dx},{cx}", 2, {b.getInt32(0)}), 0), saved_state);
}

bool Uses(const llvm::Module& module, const ArmFeature& feature) {
  return std::ranges::any_of(module.functions(), [&](const llvm::Function& function) {
    llvm::StringRef name = function.getName();
    return name.consume_front("llvm.aarch64.neon.") &&
           std::ranges::count(feature.intrinsics, std::string_view(name.split('.').first)) > 0;
  });
}

// Other systems than these have no common way to ask, so there the processor is taken to be the one that was named.
llvm::Value* TestArm(llvm::IRBuilder<>& b, const llvm::Triple& triple, llvm::Module& module) {
  llvm::Type* word = b.getInt64Ty();
  llvm::PointerType* pointer = b.getPtrTy();
  llvm::Value* has_features = b.getTrue();
  for (const ArmFeature& feature : kArmFeatures) {
    if (!Uses(module, feature)) continue;
    llvm::Value* answer = b.getInt64(1);
    if (triple.isOSLinux()) {
      llvm::Value* bits =
          b.CreateCall(module.getOrInsertFunction("getauxval", word, word), {b.getInt64(feature.auxiliary_entry)});
      answer = b.CreateAnd(bits, uint64{1} << feature.bit);
    } else if (triple.isOSDarwin()) {
      llvm::Value* value = b.CreateAlloca(word);
      llvm::Value* size = b.CreateAlloca(word);
      b.CreateStore(b.getInt64(0), value);
      b.CreateStore(b.getInt64(sizeof(int32)), size);
      b.CreateCall(
          module.getOrInsertFunction("sysctlbyname", b.getInt32Ty(), pointer, pointer, pointer, pointer, word),
          {b.CreateGlobalString(feature.sysctl), value, size, llvm::ConstantPointerNull::get(pointer), b.getInt64(0)});
      answer = b.CreateLoad(word, value);
    }
    has_features = b.CreateAnd(has_features, b.CreateIsNotNull(answer));
  }
  return has_features;
}

// A WebAssembly engine refuses to load a module that it cannot run.
void DefineSupportTest(const std::string& name, const Machine& machine, llvm::Module& module) {
  llvm::IRBuilder<> b(module.getContext());
  auto* function = llvm::Function::Create(llvm::FunctionType::get(b.getInt32Ty(), false),
                                          llvm::Function::ExternalLinkage, name, module);
  function->addFnAttr(llvm::Attribute::NoUnwind);
  b.SetInsertPoint(llvm::BasicBlock::Create(module.getContext(), "", function));
  const bool is_x86 = llvm::Triple(machine.triple).isX86();
  if (is_x86) {
    function->addFnAttr("target-cpu", "x86-64");
    function->addFnAttr("target-features", "");
  }
  llvm::Value* supported = is_x86 ? TestX86(b, machine) : TestArm(b, llvm::Triple(machine.triple), module);
  b.CreateRet(b.CreateZExt(supported, b.getInt32Ty()));
}

}  // namespace

void DeclareSymbols(const kernel::Module& source, const Linkage& linkage, llvm::Module& module) {
  llvm::LLVMContext& context = module.getContext();
  const size_t first = source.functions.size();
  llvm::Type* byte = llvm::Type::getInt8Ty(context);
  llvm::Constant* placeholder = llvm::ConstantStruct::getAnon(
      {llvm::ConstantDataArray::getRaw(kDataMarker, kDataMarker.size(), byte),
       llvm::ConstantAggregateZero::get(llvm::ArrayType::get(byte, linkage.data_bytes - kDataMarker.size()))});
  auto* data = new llvm::GlobalVariable(module, placeholder->getType(), true, llvm::GlobalValue::InternalLinkage,
                                        placeholder, source.names[first]);
  data->setAlignment(llvm::Align(64));
  llvm::Type* pointer = llvm::PointerType::getUnqual(context);
  for (size_t i = first + 1; i < source.names.size(); ++i)
    module.getOrInsertFunction(source.names[i], llvm::Type::getInt32Ty(context), pointer, pointer, pointer);
}

void FinishLinkage(const Linkage& linkage, const Machine& machine, llvm::Module& module) {
  const bool is_apple = llvm::Triple(machine.triple).isOSDarwin();
  for (llvm::Function& function : module) {
    if (function.isDeclaration()) continue;
    if (std::ranges::count(linkage.visible, function.getName()) == 0)
      function.setLinkage(llvm::GlobalValue::InternalLinkage);
    if (is_apple) function.addFnAttr("frame-pointer", "non-leaf");  // as its ABI demands
  }
  for (llvm::Function& function : llvm::make_early_inc_range(module)) {
    if (function.hasInternalLinkage() && function.use_empty()) function.eraseFromParent();
  }
  for (llvm::GlobalVariable& global : llvm::make_early_inc_range(module.globals())) {
    if (global.use_empty()) global.eraseFromParent();
  }
  DefineSupportTest(linkage.support_test, machine, module);
}

}  // namespace ingot::codegen
