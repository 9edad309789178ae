// Most are written as PTX, whose names for them are stable where LLVM's intrinsics are not.
#include "codegen/nvptx.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <llvm/IR/InlineAsm.h>
#include <llvm/IR/Module.h>

namespace ingot::codegen {
namespace {

using kernel::Opcode;
using Operands = llvm::SmallVector<llvm::Value*, 12>;

constexpr unsigned kGlobalSpace = 1;
constexpr unsigned kSharedSpace = 3;

llvm::Value* SpecialRegister(llvm::IRBuilder<>& b, const char* name, uint32 limit) {
  llvm::Module& module = *b.GetInsertBlock()->getModule();
  llvm::CallInst* read =
      b.CreateCall(module.getOrInsertFunction(std::string("llvm.nvvm.read.ptx.sreg.") + name, b.getInt32Ty()));
  read->addRangeRetAttr({llvm::APInt(32, 0), llvm::APInt(32, limit)});
  return b.CreateZExt(read, b.getInt64Ty());
}

// A generic pointer, whose address space the code generator works out again. The launch says how much there is.
llvm::Value* SharedMemory(llvm::IRBuilder<>& b) {
  llvm::Module& module = *b.GetInsertBlock()->getModule();
  llvm::GlobalVariable* memory = module.getNamedGlobal("shared");
  if (memory == nullptr) {
    memory = new llvm::GlobalVariable(module, llvm::ArrayType::get(b.getInt8Ty(), 0), false,
                                      llvm::GlobalValue::ExternalLinkage, nullptr, "shared", nullptr,
                                      llvm::GlobalValue::NotThreadLocal, kSharedSpace);
    memory->setAlignment(llvm::Align(128));
  }
  return b.CreateAddrSpaceCast(memory, b.getPtrTy());
}

llvm::Value* Address(llvm::IRBuilder<>& b, llvm::Value* pointer, unsigned space) {
  return b.CreatePtrToInt(b.CreateAddrSpaceCast(pointer, b.getPtrTy(space)),
                          b.getIntNTy(space == kSharedSpace ? 32 : 64));
}

enum class Effects : std::uint8_t { kNone, kOnWarp, kOnMemory };

// The text's $0, $1, ... are the lanes of the result, and then those of the operands.
llvm::Value* Assembly(llvm::IRBuilder<>& b, const std::string& text, llvm::Type* result, const Operands& operands,
                      Effects effects) {
  const auto lanes = [](llvm::Type* type) {
    return type->isVectorTy() ? llvm::cast<llvm::FixedVectorType>(type)->getNumElements() : type->isVoidTy() ? 0 : 1;
  };
  const auto kind = [](llvm::Type* type) {
    return type->getScalarType()->isFloatTy() ? "f" : type->isIntegerTy(64) ? "l" : "r";
  };
  std::vector<std::string> constraints(lanes(result), fmt::format("={}", kind(result)));
  Operands arguments;
  llvm::SmallVector<llvm::Type*> types;
  for (llvm::Value* operand : operands) {
    for (unsigned lane = 0; lane < lanes(operand->getType()); ++lane) {
      arguments.push_back(operand->getType()->isVectorTy() ? b.CreateExtractElement(operand, lane) : operand);
      types.push_back(arguments.back()->getType());
      constraints.emplace_back(kind(types.back()));
    }
  }
  if (effects == Effects::kOnMemory) constraints.emplace_back("~{memory}");
  llvm::Type* returned = !result->isVectorTy()
                             ? result
                             : llvm::StructType::get(b.getContext(), llvm::SmallVector<llvm::Type*>(
                                                                         lanes(result), result->getScalarType()));
  llvm::CallInst* call =
      b.CreateCall(llvm::InlineAsm::get(llvm::FunctionType::get(returned, types, false), text,
                                        fmt::to_string(fmt::join(constraints, ",")), effects != Effects::kNone),
                   arguments);
  call->setDoesNotThrow();
  effects == Effects::kNone ? call->setDoesNotAccessMemory() : call->setConvergent();
  if (!result->isVectorTy()) return call;
  llvm::Value* vector = llvm::PoisonValue::get(result);
  for (unsigned lane = 0; lane < lanes(result); ++lane)
    vector = b.CreateInsertElement(vector, b.CreateExtractValue(call, lane), lane);
  return vector;
}

const char* MatrixForm(PrimitiveType type) {
  switch (type) {
    case F16: return "k16.row.col.f32.f16.f16.f32";
    case BF16: return "k16.row.col.f32.bf16.bf16.f32";
    case S8: return "k32.row.col.s32.s8.s8.s32";
    case U8: return "k32.row.col.s32.u8.u8.s32";
    default: return "k8.row.col.f32.tf32.tf32.f32";
  }
}

}  // namespace

void MarkAsGpuKernel(llvm::Function& function, int group_size) {
  llvm::LLVMContext& context = function.getContext();
  function.setCallingConv(llvm::CallingConv::PTX_Kernel);
  function.setConvergent();
  for (const auto& [key, value] : {std::pair("kernel", 1), std::pair("maxntidx", group_size)}) {
    llvm::Constant* number = llvm::ConstantInt::get(llvm::Type::getInt32Ty(context), value);
    function.getParent()
        ->getOrInsertNamedMetadata("nvvm.annotations")
        ->addOperand(
            llvm::MDNode::get(context, {llvm::ValueAsMetadata::get(&function), llvm::MDString::get(context, key),
                                        llvm::ConstantAsMetadata::get(number)}));
  }
}

llvm::Value* EmitForGpu(llvm::IRBuilder<>& b, const kernel::Function& function, const kernel::Instruction& instruction,
                        llvm::ArrayRef<llvm::Value*> operands) {
  const Operands x(operands);
  const int64 setting = instruction.data.empty() ? 0 : instruction.data[0];
  llvm::Type* word = b.getInt32Ty();
  const auto rounded = [&](const char* text, const Operands& given) {
    return b.CreateBitCast(Assembly(b, text, word, given, Effects::kNone), b.getFloatTy());
  };
  const auto on_memory = [&](const std::string& text, const Operands& given = {}) {
    return Assembly(b, text, b.getVoidTy(), given, Effects::kOnMemory);
  };
  switch (instruction.opcode) {
    case Opcode::kThreadNumber: return SpecialRegister(b, "tid.x", function.group_size);
    case Opcode::kGroupNumber: return SpecialRegister(b, "ctaid.x", uint32{1} << 31);
    case Opcode::kShared: return SharedMemory(b);
    case Opcode::kBarrier: return on_memory("bar.sync 0;");
    case Opcode::kWarpBarrier: return on_memory("bar.warp.sync 0xffffffff;");
    case Opcode::kExp2Estimate: return Assembly(b, "ex2.approx.f32 $0, $1;", b.getFloatTy(), x, Effects::kNone);
    case Opcode::kGreatest: return Assembly(b, "max.NaN.f32 $0, $1, $2;", b.getFloatTy(), x, Effects::kNone);
    case Opcode::kLeast: return Assembly(b, "min.NaN.f32 $0, $1, $2;", b.getFloatTy(), x, Effects::kNone);
    case Opcode::kToTf32: return rounded("cvt.rna.tf32.f32 $0, $1;", x);
    case Opcode::kFloatToBrain:
      return rounded("cvt.rn.bf16x2.f32 $0, $1, $2;", {x[0], llvm::ConstantFP::get(b.getFloatTy(), 0)});
    case Opcode::kExchange: {
      constexpr std::array kModes = {"idx.b32 $0, $1, $2, 31", "bfly.b32 $0, $1, $2, 31", "up.b32 $0, $1, $2, 0"};
      return Assembly(b, fmt::format("shfl.sync.{}, 0xffffffff;", kModes[setting]), word, x, Effects::kOnWarp);
    }
    case Opcode::kBallot:
      return Assembly(b, "{ .reg .pred vote; setp.ne.u32 vote, $1, 0; vote.sync.ballot.b32 $0, vote, 0xffffffff; }",
                      word, {b.CreateZExt(x[0], word)}, Effects::kOnWarp);
    case Opcode::kLoadMatrices:
      return Assembly(b,
                      fmt::format("ldmatrix.sync.aligned.m8n8.x4{}.shared.b16 {{$0, $1, $2, $3}}, [$4];",
                                  setting != 0 ? ".trans" : ""),
                      llvm::FixedVectorType::get(word, 4), {Address(b, x[0], kSharedSpace)}, Effects::kOnMemory);
    case Opcode::kMultiplyMatrices:
      return Assembly(
          b,
          fmt::format(
              "mma.sync.aligned.m16n8{} {{$0, $1, $2, $3}}, {{$4, $5, $6, $7}}, {{$8, $9}}, {{$10, $11, $12, $13}};",
              MatrixForm(static_cast<PrimitiveType>(setting))),
          x[2]->getType(), x, Effects::kOnWarp);
    case Opcode::kCopyAsync:
      // Only whole copies of 16 bytes can pass L1 by.
      return on_memory(
          fmt::format("cp.async.{}.shared.global [$0], [$1], {}, $2;", setting == 16 ? "cg" : "ca", setting),
          {Address(b, x[0], kSharedSpace), Address(b, x[1], kGlobalSpace),
           b.CreateSelect(x[2], b.getInt32(setting), b.getInt32(0))});
    case Opcode::kCommitCopies: return on_memory("cp.async.commit_group;");
    case Opcode::kWaitForCopies: return on_memory(fmt::format("cp.async.wait_group {};", setting));
    default: return nullptr;
  }
}

}  // namespace ingot::codegen
