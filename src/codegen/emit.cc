#include "codegen/emit.h"

#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/MDBuilder.h>
#include <llvm/IR/Module.h>

#include <numeric>

#include "base/error.h"
#include "codegen/float_mode.h"
#include "codegen/nvptx.h"
#include "codegen/word_products.h"

namespace ingot::codegen {
namespace {

using kernel::Instruction;
using kernel::Opcode;
using kernel::Scalar;
using Values = llvm::SmallVector<llvm::Value*, 4>;
namespace intrinsic = llvm::Intrinsic;

constexpr int kAvx512Bits = 512;

class Emitter {
 public:
  Emitter(const kernel::Module& source, const target::Target& target, llvm::Module& module)
      : source_(source), target_(target), module_(module), b_(module.getContext()) {
    llvm::FastMathFlags flags;
    flags.setAllowContract(target.fast_math);
    b_.setFastMathFlags(flags);
  }

  void Define(int number) {
    kernel_ = &source_.functions[number];
    function_ = Declare(number);
    values_.assign(kernel_->instructions.size(), nullptr);
    entry_ = NewBlock();
    llvm::BasicBlock* body = NewBlock();
    Enter(entry_);
    b_.CreateBr(body);
    Enter(body);
    EmitBlock(0);
    if (target_.has_groups()) {
      b_.CreateRetVoid();
    } else {
      b_.CreateRet(b_.getInt32(0));
    }
    if (kernel_->float_mode) RunInFloatMode(*function_, *kernel_->float_mode);
  }

 private:
  llvm::Type* TypeOf(kernel::Type type) {
    llvm::Type* scalar = type.scalar == Scalar::kF32       ? b_.getFloatTy()
                         : type.scalar == Scalar::kF64     ? b_.getDoubleTy()
                         : type.scalar == Scalar::kPointer ? static_cast<llvm::Type*>(b_.getPtrTy())
                                                           : b_.getIntNTy(BitsOf(type.scalar));
    return type.lanes == 1 ? scalar : llvm::FixedVectorType::get(scalar, type.lanes);
  }

  llvm::Type* MemoryTypeOf(kernel::Type type) {
    return TypeOf({type.scalar == Scalar::kBool ? Scalar::kI8 : type.scalar, type.lanes});
  }

  llvm::Align AlignmentOf(kernel::Type type) const {
    return llvm::Align(static_cast<uint64>(BytesOf(type.scalar)) * (target_.has_groups() ? type.lanes : 1));
  }

  kernel::Type OperandType(const Instruction& instruction, int number) const {
    return kernel_->instructions[instruction.operands[number]].type;
  }

  llvm::Function* Declare(int64 number) {
    if (llvm::Function* known = module_.getFunction(source_.names[number])) return known;
    llvm::SmallVector<llvm::Type*> parameters;
    for (Scalar scalar : source_.functions[number].parameters) parameters.push_back(TypeOf({scalar}));
    llvm::Type* result = target_.has_groups() ? b_.getVoidTy() : b_.getInt32Ty();
    auto* function = llvm::Function::Create(llvm::FunctionType::get(result, parameters, false),
                                            llvm::Function::ExternalLinkage, source_.names[number], module_);
    function->addFnAttr(llvm::Attribute::NoUnwind);
    if (target_.has_groups()) MarkAsGpuKernel(*function, source_.functions[number].group_size);
    return function;
  }

  llvm::BasicBlock* NewBlock() { return llvm::BasicBlock::Create(module_.getContext()); }

  void Enter(llvm::BasicBlock* block) {
    block->insertInto(function_);
    b_.SetInsertPoint(block);
  }

  llvm::Value* Allocate(llvm::Type* type, int64 alignment) {
    llvm::AllocaInst* slot = llvm::IRBuilder<>(entry_->getTerminator()).CreateAlloca(type);
    slot->setAlignment(std::max(slot->getAlign(), llvm::Align(alignment)));
    return slot;
  }

  void EmitBlock(int block) {
    for (int id : kernel_->blocks[block]) {
      const Instruction& instruction = kernel_->instructions[id];
      Values operands;
      for (int operand : instruction.operands) operands.push_back(values_[operand]);
      values_[id] = target_.has_groups() ? EmitForGpu(b_, *kernel_, instruction, operands) : nullptr;
      if (values_[id] != nullptr) continue;
      values_[id] = instruction.opcode >= Opcode::kVariable ? EmitControl(id, operands)
                    : instruction.opcode >= Opcode::kOffset ? EmitMemory(instruction, operands)
                                                            : EmitArithmetic(instruction, operands);
    }
  }

  // The lanes repeat `bits` as often as needed.
  llvm::Constant* Constant(kernel::Type type, const std::vector<int64>& bits) {
    llvm::SmallVector<llvm::Constant*, 16> lanes;
    for (size_t i = 0; i < (bits.size() == 1 ? 1 : static_cast<size_t>(type.lanes)); ++i) {
      const llvm::APInt pattern = llvm::APInt(64, bits[i % bits.size()]).zextOrTrunc(BitsOf(type.scalar));
      lanes.push_back(llvm::ConstantExpr::getBitCast(b_.getInt(pattern), TypeOf({type.scalar})));
    }
    if (type.lanes == 1) return lanes[0];
    if (lanes.size() > 1) return llvm::ConstantVector::get(lanes);
    return llvm::ConstantVector::getSplat(llvm::ElementCount::getFixed(type.lanes), lanes[0]);
  }

  llvm::Value* Intrinsic(intrinsic::ID id, const Values& x) { return b_.CreateIntrinsic(id, {x[0]->getType()}, x); }

  llvm::Value* CallNamed(const std::string& name, llvm::Type* result, const Values& arguments) {
    llvm::SmallVector<llvm::Type*> types;
    for (llvm::Value* argument : arguments) types.push_back(argument->getType());
    return b_.CreateCall(module_.getOrInsertFunction(name, llvm::FunctionType::get(result, types, false)), arguments);
  }

  // Lanes [first, first + count) of a vector or scalar; those past its end are zero.
  llvm::Value* Part(llvm::Value* value, int lanes, int first, int count) {
    if (lanes == 1) {
      return b_.CreateInsertElement(llvm::Constant::getNullValue(llvm::FixedVectorType::get(value->getType(), count)),
                                    value, uint64_t{0});
    }
    if (lanes == count) return value;
    llvm::SmallVector<int> picks;
    for (int i = first; i < first + count; ++i) picks.push_back(std::min(i, lanes));
    return b_.CreateShuffleVector(value, llvm::Constant::getNullValue(value->getType()), picks);
  }

  // Applies an instruction that exists only for vectors of `width` lanes.
  llvm::Value* InRegisters(const Values& x, int lanes, int width, const std::function<llvm::Value*(Values)>& apply) {
    Values parts;
    for (int first = 0; first < lanes; first += width) {
      Values pieces;
      for (llvm::Value* operand : x) pieces.push_back(Part(operand, lanes, first, width));
      parts.push_back(apply(pieces));
    }
    if (lanes == 1) return b_.CreateExtractElement(parts[0], uint64_t{0});
    for (; parts.size() > 1; width *= 2) {
      llvm::SmallVector<int> both(2 * static_cast<size_t>(width));
      std::iota(both.begin(), both.end(), 0);
      for (size_t i = 0; i < parts.size(); i += 2) parts[i / 2] = b_.CreateShuffleVector(parts[i], parts[i + 1], both);
      parts.resize(parts.size() / 2);
    }
    return Part(parts[0], width, 0, lanes);
  }

  llvm::Value* Avx512(const Instruction& instruction, const char* name, bool rounds, const Values& x) {
    const kernel::Type type = instruction.type;
    const int bits = std::clamp(type.lanes * BitsOf(type.scalar), 128, kAvx512Bits);
    const int width = bits / BitsOf(type.scalar);
    return InRegisters(x, type.lanes, width, [&](Values arguments) {
      constexpr int kNanIfNegativeAndThreeQuarters = 0b1011;
      constexpr int kCurrentRounding = 4;
      if (instruction.opcode == Opcode::kMantissa) arguments.push_back(b_.getInt32(kNanIfNegativeAndThreeQuarters));
      arguments.push_back(llvm::Constant::getNullValue(arguments[0]->getType()));
      arguments.push_back(llvm::Constant::getAllOnesValue(b_.getIntNTy(std::max(width, 8))));
      if (rounds && bits == kAvx512Bits) arguments.push_back(b_.getInt32(kCurrentRounding));
      return CallNamed(fmt::format("llvm.x86.avx512.{}.{}.{}", name, type.scalar == Scalar::kF32 ? "ps" : "pd", bits),
                       arguments[0]->getType(), arguments);
    });
  }

  llvm::Value* Lookup(const Instruction& instruction, llvm::Value* index) {
    const kernel::Type type = instruction.type;
    const std::vector<int64>& table = instruction.data;
    const int size = static_cast<int>(table.size());
    const int width = kAvx512Bits / BitsOf(type.scalar);
    if (target_.has_fast_lookup && type.lanes > 1 && width <= 16 && size <= 2 * width) {
      const Scalar bits = width == 16 ? Scalar::kI32 : Scalar::kI64;
      llvm::Value* low = Constant({bits, width}, table);
      llvm::Value* high = size > width ? Constant({bits, width}, {table.begin() + width, table.end()}) : nullptr;
      index = b_.CreateZExtOrTrunc(index, TypeOf({bits, type.lanes}));
      llvm::Value* found = InRegisters({index}, type.lanes, width, [&](Values x) {
        if (high == nullptr) {
          return CallNamed(fmt::format("llvm.x86.avx512.permvar.{}.512", width == 16 ? "si" : "di"), low->getType(),
                           {low, x[0]});
        }
        return CallNamed(fmt::format("llvm.x86.avx512.vpermi2var.{}.512", width == 16 ? "d" : "q"), low->getType(),
                         {low, x[0], high});
      });
      return b_.CreateBitCast(found, TypeOf(type));
    }
    llvm::Constant* contents = Constant({type.scalar, size}, table);
    llvm::GlobalVariable*& global = tables_[contents];
    if (global == nullptr) {
      global = new llvm::GlobalVariable(module_, contents->getType(), true, llvm::GlobalValue::PrivateLinkage, contents,
                                        "table");
      global->setAlignment(llvm::Align(BytesOf(type.scalar)));
    }
    index = b_.CreateAnd(b_.CreateZExtOrTrunc(index, TypeOf({Scalar::kI32, type.lanes})), size - 1);
    llvm::Value* address = b_.CreateGEP(TypeOf({type.scalar}), global, index);
    if (type.lanes == 1) return b_.CreateLoad(TypeOf(type), address);
    return b_.CreateMaskedGather(TypeOf(type), address, llvm::Align(BytesOf(type.scalar)));
  }

  llvm::Value* Convert(const Instruction& instruction, llvm::Value* x) {
    const bool is_signed = instruction.opcode == Opcode::kConvert;
    llvm::Type* to = TypeOf(instruction.type);
    llvm::Value* result = b_.CreateCast(llvm::CastInst::getCastOpcode(x, is_signed, to, is_signed), x, to);
    // Out of range is poison to LLVM, but only an unspecified value to the kernel IR.
    const bool to_integer = x->getType()->isFPOrFPVectorTy() && !IsFloat(instruction.type.scalar);
    return to_integer ? b_.CreateFreeze(result) : result;
  }

  llvm::Value* EmitFloat(Opcode opcode, const Values& x) {
    switch (opcode) {
      case Opcode::kAdd: return b_.CreateFAdd(x[0], x[1]);
      case Opcode::kSub: return b_.CreateFSub(x[0], x[1]);
      case Opcode::kMul: return b_.CreateFMul(x[0], x[1]);
      case Opcode::kDiv: return b_.CreateFDiv(x[0], x[1]);
      case Opcode::kRem: return b_.CreateFRem(x[0], x[1]);
      case Opcode::kMin: return b_.CreateSelect(b_.CreateFCmpOLT(x[0], x[1]), x[0], x[1]);
      case Opcode::kMax: return b_.CreateSelect(b_.CreateFCmpOGT(x[0], x[1]), x[0], x[1]);
      case Opcode::kNeg: return b_.CreateFNeg(x[0]);
      case Opcode::kAbs: return Intrinsic(intrinsic::fabs, x);
      case Opcode::kSqrt: return Intrinsic(intrinsic::sqrt, x);
      case Opcode::kFloor: return Intrinsic(intrinsic::floor, x);
      case Opcode::kCeil: return Intrinsic(intrinsic::ceil, x);
      case Opcode::kTrunc: return Intrinsic(intrinsic::trunc, x);
      case Opcode::kRoundEven: return Intrinsic(intrinsic::roundeven, x);
      case Opcode::kCopySign: return Intrinsic(intrinsic::copysign, x);
      case Opcode::kFma: return Intrinsic(intrinsic::fma, x);
      case Opcode::kMulAdd:
        return target_.has_fma ? Intrinsic(intrinsic::fma, x) : b_.CreateFAdd(b_.CreateFMul(x[0], x[1]), x[2]);
      case Opcode::kEq: return b_.CreateFCmpOEQ(x[0], x[1]);
      case Opcode::kNe: return b_.CreateFCmpUNE(x[0], x[1]);
      case Opcode::kLt: return b_.CreateFCmpOLT(x[0], x[1]);
      case Opcode::kLe: return b_.CreateFCmpOLE(x[0], x[1]);
      default: InternalError("an integer instruction was given floats");
    }
  }

  llvm::Value* EmitInteger(Opcode opcode, const Values& x) {
    switch (opcode) {
      case Opcode::kAdd: return b_.CreateAdd(x[0], x[1]);
      case Opcode::kSub: return b_.CreateSub(x[0], x[1]);
      case Opcode::kMul: return b_.CreateMul(x[0], x[1]);
      case Opcode::kDiv: return b_.CreateSDiv(x[0], x[1]);
      case Opcode::kUDiv: return b_.CreateUDiv(x[0], x[1]);
      case Opcode::kRem: return b_.CreateSRem(x[0], x[1]);
      case Opcode::kURem: return b_.CreateURem(x[0], x[1]);
      case Opcode::kMin: return Intrinsic(intrinsic::smin, x);
      case Opcode::kMax: return Intrinsic(intrinsic::smax, x);
      case Opcode::kUMin: return Intrinsic(intrinsic::umin, x);
      case Opcode::kUMax: return Intrinsic(intrinsic::umax, x);
      case Opcode::kAnd: return b_.CreateAnd(x[0], x[1]);
      case Opcode::kOr: return b_.CreateOr(x[0], x[1]);
      case Opcode::kXor: return b_.CreateXor(x[0], x[1]);
      case Opcode::kShl: return b_.CreateShl(x[0], x[1]);
      case Opcode::kLShr: return b_.CreateLShr(x[0], x[1]);
      case Opcode::kAShr: return b_.CreateAShr(x[0], x[1]);
      case Opcode::kPopcount: return Intrinsic(intrinsic::ctpop, x);
      case Opcode::kClz: return Intrinsic(intrinsic::ctlz, {x[0], b_.getFalse()});
      case Opcode::kNeg: return b_.CreateNeg(x[0]);
      case Opcode::kAbs: return Intrinsic(intrinsic::abs, {x[0], b_.getFalse()});
      case Opcode::kMulAdd: return b_.CreateAdd(b_.CreateMul(x[0], x[1]), x[2]);
      case Opcode::kEq: return b_.CreateICmpEQ(x[0], x[1]);
      case Opcode::kNe: return b_.CreateICmpNE(x[0], x[1]);
      case Opcode::kLt: return b_.CreateICmpSLT(x[0], x[1]);
      case Opcode::kLe: return b_.CreateICmpSLE(x[0], x[1]);
      case Opcode::kULt: return b_.CreateICmpULT(x[0], x[1]);
      case Opcode::kULe: return b_.CreateICmpULE(x[0], x[1]);
      default: InternalError("a float instruction was given integers");
    }
  }

  llvm::Value* EmitArithmetic(const Instruction& instruction, const Values& x) {
    const kernel::Type type = instruction.type;
    switch (instruction.opcode) {
      case Opcode::kConstant: return Constant(type, instruction.data);
      case Opcode::kArgument: return function_->getArg(instruction.data[0]);
      case Opcode::kVector: {
        llvm::Value* vector = llvm::PoisonValue::get(TypeOf(type));
        for (size_t lane = 0; lane < x.size(); ++lane) vector = b_.CreateInsertElement(vector, x[lane], lane);
        return vector;
      }
      case Opcode::kSplat: return b_.CreateVectorSplat(type.lanes, x[0]);
      case Opcode::kScale: return Avx512(instruction, "mask.scalef", true, x);
      case Opcode::kExponent: return Avx512(instruction, "mask.getexp", true, x);
      case Opcode::kMantissa: return Avx512(instruction, "mask.getmant", true, x);
      case Opcode::kRsqrtEstimate: return Avx512(instruction, "rsqrt14", false, x);
      case Opcode::kSelect: return b_.CreateSelect(x[0], x[1], x[2]);
      case Opcode::kConvert:
      case Opcode::kUConvert: return Convert(instruction, x[0]);
      case Opcode::kPermute: return CallNamed("llvm.x86.avx512.permvar.si.512", TypeOf(type), x);
      case Opcode::kDotWords:
        if (OperandType(instruction, 0).scalar == Scalar::kI64) return EmitDotWords(b_, target_, instruction, x);
        return InRegisters(x, type.lanes, std::clamp(type.lanes, 4, target_.vector_bytes / 4),
                           [&](const Values& parts) { return EmitDotWords(b_, target_, instruction, parts); });
      case Opcode::kReinterpret:
      case Opcode::kBitcast: return b_.CreateBitCast(x[0], TypeOf(type));
      case Opcode::kHalfToFloat:
        return b_.CreateFPExt(b_.CreateBitCast(x[0], x[0]->getType()->getWithNewType(b_.getHalfTy())), TypeOf(type));
      case Opcode::kFloatToHalf:
        return b_.CreateBitCast(b_.CreateFPTrunc(x[0], x[0]->getType()->getWithNewType(b_.getHalfTy())), TypeOf(type));
      case Opcode::kLookup: return Lookup(instruction, x[0]);
      case Opcode::kShuffle: return Shuffle(instruction, x);
      case Opcode::kMaskBits:
        return b_.CreateZExt(b_.CreateBitCast(x[0], b_.getIntNTy(OperandType(instruction, 0).lanes)), b_.getInt64Ty());
      default:
        return x[0]->getType()->isFPOrFPVectorTy() ? EmitFloat(instruction.opcode, x)
                                                   : EmitInteger(instruction.opcode, x);
    }
  }

  llvm::Value* Shuffle(const Instruction& instruction, const Values& x) {
    const llvm::SmallVector<int> picks(instruction.data.begin(), instruction.data.end());
    if (picks.size() > 1) {
      llvm::Value* shuffled = b_.CreateShuffleVector(x[0], x[1], picks);
      const kernel::Type type = instruction.type;
      if (type.lanes * BytesOf(type.scalar) != target_.vector_bytes || BytesOf(type.scalar) < 4 || type.lanes < 8)
        return shuffled;
      // LLVM searches every chain of shuffles for a shorter one, which takes 20 ms for one transposed square.
      llvm::Type* floats = TypeOf({BytesOf(type.scalar) == 4 ? Scalar::kF32 : Scalar::kF64, type.lanes});
      return b_.CreateBitCast(b_.CreateArithmeticFence(b_.CreateBitCast(shuffled, floats), floats), TypeOf(type));
    }
    const int width = OperandType(instruction, 0).lanes;
    return b_.CreateExtractElement(x[picks[0] / width], picks[0] % width);
  }

  llvm::Value* EmitLoad(const Instruction& instruction, const Values& x) {
    const kernel::Type type = instruction.type;
    llvm::Type* stored = MemoryTypeOf(type);
    llvm::Value* zero = llvm::Constant::getNullValue(stored);
    const llvm::Align alignment = AlignmentOf(type);
    llvm::Value* value = nullptr;
    if (instruction.opcode == Opcode::kGather) {
      value = b_.CreateMaskedGather(stored, b_.CreateGEP(stored->getScalarType(), x[0], x[1]), alignment,
                                    x.size() > 2 ? x[2] : nullptr, zero);
    } else if (x.size() > 1) {
      value = b_.CreateMaskedLoad(stored, x[0], alignment, x[1], zero);
    } else {
      value = b_.CreateAlignedLoad(stored, x[0], alignment);
    }
    return type.scalar == Scalar::kBool ? b_.CreateICmpNE(value, zero) : value;
  }

  llvm::Value* EmitStore(const Instruction& instruction, const Values& x) {
    const size_t at = instruction.opcode == Opcode::kScatter ? 2 : 1;
    const kernel::Type type = OperandType(instruction, static_cast<int>(at));
    llvm::Value* value = type.scalar == Scalar::kBool ? b_.CreateZExt(x[at], MemoryTypeOf(type)) : x[at];
    llvm::Value* mask = x.size() > at + 1 ? x[at + 1] : nullptr;
    const llvm::Align alignment = AlignmentOf(type);
    if (instruction.opcode == Opcode::kScatter) {
      return b_.CreateMaskedScatter(value, b_.CreateGEP(value->getType()->getScalarType(), x[0], x[1]), alignment,
                                    mask);
    }
    if (mask != nullptr) return b_.CreateMaskedStore(value, x[0], alignment, mask);
    return b_.CreateAlignedStore(value, x[0], alignment);
  }

  llvm::Value* EmitMemory(const Instruction& instruction, const Values& x) {
    switch (instruction.opcode) {
      case Opcode::kOffset: return b_.CreateGEP(llvm::ArrayType::get(b_.getInt8Ty(), instruction.data[0]), x[0], x[1]);
      case Opcode::kPin: return x[0];
      case Opcode::kLocal: {
        const int64 bytes = instruction.data[0];
        return Allocate(llvm::ArrayType::get(b_.getInt8Ty(), bytes), bytes >= 64 ? 64 : 8);
      }
      case Opcode::kPoll: {
        llvm::LoadInst* load = b_.CreateAlignedLoad(TypeOf(instruction.type), x[0], AlignmentOf(instruction.type));
        // In PTX a volatile access is a relaxed one that the host takes part in, on every architecture.
        target_.has_groups() ? load->setVolatile(true) : load->setAtomic(llvm::AtomicOrdering::Monotonic);
        return load;
      }
      case Opcode::kPublish: return b_.CreateAlignedStore(x[1], x[0], AlignmentOf(OperandType(instruction, 1)), true);
      case Opcode::kFetchAdd:
        return b_.CreateAtomicRMW(llvm::AtomicRMWInst::Add, x[0], x[1], {}, llvm::AtomicOrdering::Monotonic);
      case Opcode::kStore:
      case Opcode::kScatter: return EmitStore(instruction, x);
      case Opcode::kPrefetch:
        return Intrinsic(intrinsic::prefetch,
                         {x[0], b_.getInt32(0), b_.getInt32(4 - instruction.data[0]), b_.getInt32(1)});
      case Opcode::kCopy: return b_.CreateMemCpy(x[0], llvm::Align(1), x[1], llvm::Align(1), instruction.data[0]);
      default: return EmitLoad(instruction, x);
    }
  }

  void EmitLoopBody(int block, llvm::BasicBlock* exit) {
    loop_exits_.push_back(exit);
    EmitBlock(block);
    loop_exits_.pop_back();
  }

  void EmitFor(int id, llvm::Value* begin, llvm::Value* end) {
    const Instruction& instruction = kernel_->instructions[id];
    llvm::BasicBlock* before = b_.GetInsertBlock();
    llvm::BasicBlock* body = NewBlock();
    llvm::BasicBlock* exit = NewBlock();
    llvm::Value* runs = b_.CreateICmpSLT(begin, end);
    if (runs == b_.getTrue()) {
      b_.CreateBr(body);
    } else {
      b_.CreateCondBr(runs, body, exit);
    }
    Enter(body);
    llvm::PHINode* counter = b_.CreatePHI(b_.getInt64Ty(), 2);
    counter->addIncoming(begin, before);
    values_[id] = counter;
    EmitLoopBody(instruction.blocks[0], exit);
    llvm::Value* next = b_.CreateNSWAdd(counter, b_.getInt64(instruction.data[0]));
    counter->addIncoming(next, b_.GetInsertBlock());
    b_.CreateCondBr(b_.CreateICmpSLT(next, end), body, exit);
    Enter(exit);
  }

  void EmitIf(const Instruction& instruction, llvm::Value* condition) {
    llvm::BasicBlock* join = NewBlock();
    const std::array<llvm::BasicBlock*, 2> arms = {NewBlock(), instruction.blocks.size() > 1 ? NewBlock() : join};
    b_.CreateCondBr(condition, arms[0], arms[1], instruction.data[0] != 0 ? Unlikely() : nullptr);
    for (size_t i = 0; i < instruction.blocks.size(); ++i) {
      Enter(arms[i]);
      EmitBlock(instruction.blocks[i]);
      b_.CreateBr(join);
    }
    Enter(join);
  }

  llvm::MDNode* Unlikely() { return llvm::MDBuilder(module_.getContext()).createUnlikelyBranchWeights(); }

  llvm::Value* EmitControl(int id, const Values& x) {
    const Instruction& instruction = kernel_->instructions[id];
    switch (instruction.opcode) {
      case Opcode::kVariable: return Allocate(TypeOf(instruction.type), 1);
      case Opcode::kGet: return b_.CreateLoad(TypeOf(instruction.type), x[0]);
      case Opcode::kSet: return b_.CreateStore(x[1], x[0]);
      case Opcode::kFor: EmitFor(id, x[0], x[1]); return nullptr;
      case Opcode::kIf: EmitIf(instruction, x[0]); return nullptr;
      case Opcode::kLoop: {
        llvm::BasicBlock* body = NewBlock();
        llvm::BasicBlock* exit = NewBlock();
        b_.CreateBr(body);
        Enter(body);
        EmitLoopBody(instruction.blocks[0], exit);
        b_.CreateBr(body);
        Enter(exit);
        return nullptr;
      }
      case Opcode::kBreak: {
        llvm::BasicBlock* rest = NewBlock();
        b_.CreateCondBr(x[0], loop_exits_.back(), rest);
        Enter(rest);
        return nullptr;
      }
      case Opcode::kReturn: {
        llvm::BasicBlock* leave = NewBlock();
        llvm::BasicBlock* rest = NewBlock();
        b_.CreateCondBr(x[0], leave, rest, Unlikely());
        Enter(leave);
        b_.CreateRet(x[1]);
        Enter(rest);
        return nullptr;
      }
      case Opcode::kFunctionAddress:
        if (instruction.data[0] < 0) {
          llvm::Value* slot = module_.getOrInsertGlobal(source_.slots[-1 - instruction.data[0]], b_.getPtrTy());
          llvm::LoadInst* address = b_.CreateLoad(b_.getPtrTy(), slot);
          address->setAtomic(llvm::AtomicOrdering::Acquire);
          return address;
        }
        if (llvm::Value* known = module_.getNamedValue(source_.names[instruction.data[0]])) return known;
        return Declare(instruction.data[0]);
      default: {
        const llvm::ArrayRef<llvm::Value*> arguments = llvm::ArrayRef(x).drop_front();
        llvm::SmallVector<llvm::Type*> types;
        for (llvm::Value* argument : arguments) types.push_back(argument->getType());
        return b_.CreateCall(llvm::FunctionType::get(b_.getInt32Ty(), types, false), x[0], arguments);
      }
    }
  }

  const kernel::Module& source_;
  const target::Target& target_;
  llvm::Module& module_;
  llvm::IRBuilder<> b_;
  llvm::DenseMap<llvm::Constant*, llvm::GlobalVariable*> tables_;

  const kernel::Function* kernel_ = nullptr;
  llvm::Function* function_ = nullptr;
  llvm::BasicBlock* entry_ = nullptr;  // holds the stack slots
  std::vector<llvm::Value*> values_;
  std::vector<llvm::BasicBlock*> loop_exits_;
};

}  // namespace

void EmitFunctions(const kernel::Module& source, const target::Target& target, llvm::Module& module) {
  Emitter emitter(source, target, module);
  for (int number = 0; number < std::ssize(source.functions); ++number) emitter.Define(number);
}

}  // namespace ingot::codegen
