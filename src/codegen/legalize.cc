#include "codegen/legalize.h"

#include <llvm/Analysis/LoopInfo.h>
#include <llvm/IR/Dominators.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/Module.h>
#include <llvm/TargetParser/Triple.h>

namespace ingot::codegen {
namespace {

namespace intrinsic = llvm::Intrinsic;

bool IsRounding(intrinsic::ID id) {
  return id == intrinsic::roundeven || id == intrinsic::floor || id == intrinsic::ceil || id == intrinsic::trunc;
}

// LLVM would call libm for each lane, and only recent versions of glibc have roundeven.
llvm::Value* Round(llvm::IRBuilder<>& b, intrinsic::ID id, llvm::Value* x) {
  llvm::Type* type = x->getType();
  const auto number = [&](double value) { return llvm::ConstantFP::get(type, value); };
  const auto with_sign = [&](llvm::Value* magnitude) { return b.CreateCopySign(magnitude, x); };
  const auto one_if = [&](llvm::Value* condition) { return b.CreateSelect(condition, number(1), number(0)); };
  // From here on floats are whole, so adding it rounds away the fraction.
  llvm::Constant* whole = number(type->getScalarType()->isFloatTy() ? 0x1p23 : 0x1p52);
  llvm::Value* magnitude = b.CreateUnaryIntrinsic(intrinsic::fabs, x);
  llvm::Value* rounded = b.CreateFSub(b.CreateFAdd(magnitude, whole), whole);
  if (id == intrinsic::trunc) {
    rounded = b.CreateFSub(rounded, one_if(b.CreateFCmpOGT(rounded, magnitude)));
  } else if (id != intrinsic::roundeven) {
    rounded = with_sign(rounded);
    rounded = id == intrinsic::floor ? b.CreateFSub(rounded, one_if(b.CreateFCmpOGT(rounded, x)))
                                     : b.CreateFAdd(rounded, one_if(b.CreateFCmpOLT(rounded, x)));
  }
  return b.CreateSelect(b.CreateFCmpOLT(magnitude, whole), with_sign(rounded), x);
}

// For Arm and PTX, LLVM makes `x < c ? x : c` a minimum instruction, which differs for -0 and for a signalling NaN. It
// does not see that a frozen x is x.
void KeepSelectsExact(llvm::Function& function) {
  for (llvm::Instruction& instruction : llvm::instructions(function)) {
    auto* compare = llvm::dyn_cast<llvm::FCmpInst>(&instruction);
    if (compare == nullptr || !compare->isRelational()) continue;
    llvm::Use& x = compare->getOperandUse(llvm::isa<llvm::Constant>(compare->getOperand(0)) ? 1 : 0);
    x.set(llvm::IRBuilder<>(compare).CreateFreeze(x));
  }
}

// NEON takes no operand from memory, so each use of a constant would cost three instructions. A fence before the
// innermost loop keeps it in one of the many registers instead.
void HoistVectorConstants(llvm::Function& function) {
  const llvm::DominatorTree dominators(function);
  const llvm::LoopInfo loops(dominators);
  llvm::DenseMap<std::pair<llvm::Loop*, llvm::Value*>, llvm::Value*> hoisted;
  for (llvm::BasicBlock& block : function) {
    llvm::Loop* loop = loops.getLoopFor(&block);
    if (loop == nullptr || !loop->isInnermost() || loop->getLoopPredecessor() == nullptr) continue;
    llvm::IRBuilder<> b(loop->getLoopPredecessor()->getTerminator());
    for (llvm::Instruction& instruction : block) {
      for (llvm::Use& use : instruction.operands()) {
        const auto* constant = llvm::dyn_cast<llvm::ConstantDataVector>(use.get());
        if (constant == nullptr || !constant->getType()->isFPOrFPVectorTy()) continue;
        llvm::Value*& value = hoisted[{loop, use.get()}];
        if (value == nullptr) value = b.CreateArithmeticFence(use.get(), constant->getType());
        use.set(value);
      }
    }
  }
}

}  // namespace

void Legalize(const Machine& machine, llvm::Module& module) {
  const llvm::Triple triple(machine.triple);
  for (llvm::Function& function : llvm::make_early_inc_range(module)) {
    if (triple.isAArch64() || triple.isNVPTX()) KeepSelectsExact(function);
    if (triple.isAArch64() && !function.isDeclaration()) HoistVectorConstants(function);
    if (!machine.tuned_for.empty() && !function.isDeclaration()) function.addFnAttr("tune-cpu", machine.tuned_for);
    if (machine.has_rounding || !IsRounding(function.getIntrinsicID())) continue;
    for (llvm::User* user : llvm::make_early_inc_range(function.users())) {
      auto* call = llvm::cast<llvm::CallInst>(user);
      llvm::IRBuilder<> b(call);
      call->replaceAllUsesWith(Round(b, function.getIntrinsicID(), call->getArgOperand(0)));
      call->eraseFromParent();
    }
  }
}

}  // namespace ingot::codegen
