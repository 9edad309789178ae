// The walk over a function, with its loops, branches and calls.
#include "quick/quick.h"
#include "quick/selector.h"

namespace ingot::quick {
namespace {

constexpr float kUsualSteps = 16;

// System V's convention.
constexpr std::array<int, 6> kArgumentRegisters = {7, 6, 2, 1, 8, 9};
constexpr int kFloatArgumentRegisters = 8;

struct Passing {
  enum class In : std::uint8_t { kGeneral, kVector, kStack } in;
  int number;  // of the register, or of the word on the stack
};

std::vector<Passing> PassingOf(const std::vector<Scalar>& parameters) {
  std::vector<Passing> all;
  size_t general = 0;
  int vector = 0;
  int stack = 0;
  for (const Scalar scalar : parameters) {
    if (IsFloat(scalar) && vector < kFloatArgumentRegisters) {
      all.push_back({Passing::In::kVector, vector++});
    } else if (!IsFloat(scalar) && general < kArgumentRegisters.size()) {
      all.push_back({Passing::In::kGeneral, kArgumentRegisters[general++]});
    } else {
      all.push_back({Passing::In::kStack, stack++});
    }
  }
  return all;
}

}  // namespace

double Selector::Run() {
  // The frame starts with the arguments that calls pass on the stack. The others wait after those for their registers.
  int64 most_arguments = 4;
  for (const kernel::Instruction& instruction : function_.instructions) {
    if (instruction.opcode == Opcode::kCall)
      most_arguments = std::max(most_arguments, std::ssize(instruction.operands));
  }
  code_.NewSlot(8 * most_arguments, 8);
  call_area_ = code_.NewSlot(8 * most_arguments, 8);
  code_.instructions.reserve(2 * function_.instructions.size());
  values_.resize(function_.instructions.size());
  exit_ = code_.labels++;
  FindBroadcastLoads();
  ReceiveArguments();
  Block(0);
  Emit(X86(a.xor_(a.eax, a.eax)));
  Label(exit_);
  code_.pool.resize(RoundUp(std::ssize(code_.pool), kCodeAlignment) + kCodeAlignment);
  return least_work_;
}

void Selector::FindBroadcastLoads() {
  constexpr int kOtherUse = -1;
  broadcast_lanes_.resize(function_.instructions.size());
  for (const kernel::Instruction& user : function_.instructions) {
    for (const int operand : user.operands) {
      int& lanes = broadcast_lanes_[operand];
      lanes = user.opcode == Opcode::kSplat && lanes != kOtherUse ? std::max(lanes, user.type.lanes) : kOtherUse;
    }
  }
}

void Selector::ReceiveArguments() {
  for (const auto& [in, number] : PassingOf(function_.parameters)) {
    Emit(in == Passing::In::kGeneral  ? X86(a.mov(a.M(), Xbyak::Reg64(a.N(1))))
         : in == Passing::In::kVector ? X86(a.vmovq(a.M(), Xbyak::Xmm(a.N(1))))
                                      : X86(a.mov(a.r11, a.ptr[a.rax + 8 * (a.N(1) + 1)]), a.mov(a.M(), a.r11)),
         Memory(parameters_.emplace_back(code_.NewSlot(8, 8))), Number(number));
  }
}

Value Selector::Call(const Value& function, std::span<const Value> arguments) {
  std::vector<Scalar> types;
  for (const Value& argument : arguments) types.push_back(argument.type.scalar);
  const std::vector<Passing> passing = PassingOf(types);
  const auto place = [&](int64 i) {
    return passing[i].in == Passing::In::kStack ? Address{kFrame, 8 * passing[i].number} : call_area_.Plus(8 * (i + 1));
  };
  Store(call_area_, General(Scalar::kPointer, Held(function)));
  for (int64 i = 0; i < std::ssize(arguments); ++i)
    Store(place(i), IsFloat(types[i]) ? arguments[i] : General(Scalar::kI64, Held(arguments[i])));
  // From here to the call, nothing is in the registers that it changes.
  Emit(X86(a.vzeroupper())).kind = Instruction::Kind::kCall;
  for (int64 i = 0; i < std::ssize(arguments); ++i) {
    if (passing[i].in == Passing::In::kStack) continue;
    Emit(IsFloat(types[i]) ? X86(a.vmovq(Xbyak::Xmm(a.N(1)), a.M())) : X86(a.mov(Xbyak::Reg64(a.N(1)), a.M())),
         Memory(place(i)), Number(passing[i].number));
  }
  return General(Scalar::kI32, Make(0, X86(a.call(a.M()), a.movsxd(a.R(0), a.eax)), Memory(call_area_)));
}

void Selector::Label(int label) { code_.instructions.push_back({nullptr, Instruction::Kind::kLabel, 0, {}, label}); }

void Selector::Jump(int label, Encoder encode, Argument a, Argument b) {
  code_.instructions.push_back({encode, Instruction::Kind::kJump, frequency_, {a, b}, label});
}

void Selector::JumpIf(const Value& condition, bool holds, int label) {
  Jump(label, X86(a.test(a.R(0), a.R(0)), a.N(1) ? a.jnz(a.Target()) : a.jz(a.Target())), In(Held(condition)),
       Number(holds ? 1 : 0));
}

void Selector::LoopBody(int block, int exit, float steps, const std::function<void(int)>& close) {
  constexpr float kMostFrequent = 1e20F;
  const int start = code_.labels++;
  const float outside = std::exchange(frequency_, std::min(frequency_ * steps, kMostFrequent));
  Label(start);
  loop_exits_.push_back(exit);
  Block(block);
  loop_exits_.pop_back();
  close(start);
  frequency_ = outside;
  Label(exit);
}

void Selector::For(int id, const Value& begin, const Value& end) {
  const kernel::Instruction& instruction = function_.instructions[id];
  const int64 step = instruction.data[0];
  const bool is_counted = begin.bits != nullptr && end.bits != nullptr;
  const int64 steps = is_counted ? CeilDiv((*end.bits)[0] - (*begin.bits)[0], step) : 0;
  const int exit = code_.labels++;
  const int counter = CopyOf(Held(begin));
  if (steps <= 0) Jump(exit, X86(a.cmp(a.R(0), a.Any(1)), a.jge(a.Target())), In(counter), Any(Held(end)));
  values_[id] = General(Scalar::kI64, counter);
  LoopBody(instruction.blocks[0], exit, steps > 0 ? static_cast<float>(steps) : kUsualSteps, [&](int start) {
    Emit(X86(a.add(a.R(0), a.Any(1))), Of(Use::kUpdated, counter, 0), Any(Held(Integer(step))));
    Jump(start, X86(a.cmp(a.R(0), a.Any(1)), a.jl(a.Target())), In(counter), Any(Held(end)));
  });
}

void Selector::If(const kernel::Instruction& instruction, const Value& condition) {
  const bool is_rare = instruction.data[0] != 0;
  const float outside = std::exchange(frequency_, frequency_ * (is_rare ? 1.0F / 64 : 0.5F));
  int next = code_.labels++;
  JumpIf(condition, false, next);
  Block(instruction.blocks[0]);
  if (instruction.blocks.size() > 1) {
    const int otherwise = std::exchange(next, code_.labels++);
    Jump(next, X86(a.jmp(a.Target())));
    Label(otherwise);
    Block(instruction.blocks[1]);
  }
  Label(next);
  frequency_ = outside;
}

void Selector::Block(int block) {
  Values operands;
  for (const int id : function_.blocks[block]) {
    const kernel::Instruction& instruction = function_.instructions[id];
    if (instruction.opcode == Opcode::kFor) {
      For(id, values_[instruction.operands[0]], values_[instruction.operands[1]]);
      continue;
    }
    operands.resize(instruction.operands.size());
    for (size_t i = 0; i < operands.size(); ++i) operands[i] = values_[instruction.operands[i]];
    const size_t before = code_.instructions.size();
    values_[id] = Translate(id, instruction, operands);
    if (code_.instructions.size() > before && instruction.opcode != Opcode::kGet && instruction.opcode != Opcode::kSet)
      least_work_ += frequency_ * static_cast<double>(std::max<size_t>(values_[id].parts.size(), 1));
  }
}

// A variable has no registers before it is first set.
Value Selector::Assigned(const Value& variable, const Value& value) {
  Value source = value.size == 0 ? General(value.type.scalar, Held(value)) : value;
  if (value.size > 0 && value.type.scalar == Scalar::kBool) source = Resized(value, 4);
  return EachPart(source, [&](size_t i) {
    const int part =
        variable.parts.empty() ? code_.NewRegister(source.size == 0 ? 0 : ViewOf(source)) : variable.parts[i];
    Move(part, source.parts[i]);
    return part;
  });
}

Value Selector::Translate(int id, const kernel::Instruction& instruction, const Values& x) {
  const Type type = instruction.type;
  const auto optional = [&](size_t i) { return i < x.size() ? &x[i] : nullptr; };
  switch (instruction.opcode) {
    case Opcode::kConstant: {
      Value constant = Constant(type, instruction.data);
      constant.bits = &instruction.data;
      return constant;
    }
    case Opcode::kArgument: {
      const Address place = parameters_[instruction.data[0]];
      return type.scalar == Scalar::kBool ? Narrowed(type.scalar, Held(Load({Scalar::kI8}, place))) : Load(type, place);
    }
    case Opcode::kSplat: return Splat(x[0], type.lanes);
    case Opcode::kVector: return FromLanes(x);
    case Opcode::kSelect: return Select(x[0], x[1], x[2]);
    case Opcode::kConvert:
    case Opcode::kUConvert: return Convert(x[0], type.scalar, instruction.opcode == Opcode::kConvert);
    case Opcode::kBitcast:
    case Opcode::kReinterpret:
      if (type.scalar == Scalar::kBool || x[0].type.scalar == Scalar::kBool) throw Untranslated();
      return Settled({type, InVector(x[0]).parts, BytesOf(type.scalar)});
    case Opcode::kHalfToFloat: return Recast(X86_UNARY(vcvtph2ps), InVector(x[0]), Scalar::kF32, 4);
    case Opcode::kFloatToHalf: return Settled(Recast(X86(a.vcvtps2ph(a.V(0), a.V(1), 0)), x[0], Scalar::kI16, 2));
    case Opcode::kLookup: return Lookup(instruction, x[0]);
    case Opcode::kPermute: return Binary(X86_BINARY(vpermd), x[1], x[0]);
    case Opcode::kDotWords: return Settled(DotWords(instruction, {InVector(x[0]), InVector(x[1]), InVector(x[2])}));
    case Opcode::kShuffle: return Shuffle(x[0], x[1], instruction.data);
    case Opcode::kMaskBits: return MaskBits(x[0]);
    case Opcode::kOffset: return Offset(x[0], x[1], instruction.data[0]);
    case Opcode::kPin: return x[0];
    case Opcode::kLocal:
      return {type, {kFrame}, 0, code_.NewSlot(instruction.data[0], instruction.data[0] >= 64 ? 64 : 8).displacement};
    case Opcode::kRead:
    case Opcode::kLoad:
    case Opcode::kPoll:
      if (broadcast_lanes_[id] > 0 && x.size() == 1 && type.scalar != Scalar::kBool) {
        Value spread{{type.scalar, broadcast_lanes_[id]}, {}, BytesOf(type.scalar)};
        spread.parts = {Make(ViewOf(spread), X86_SIZES(X86_UNARY, vpbroadcast, spread.size),
                             {Use::kMemory, false, 16, AddressOf(x[0])})};
        return spread;
      }
      return Load(type, AddressOf(x[0]), optional(1));
    case Opcode::kFetchAdd:
      return Narrowed(type.scalar, Update(Held(x[1]), 0, X86(a.lock(), a.xadd(a.M(), a.R(0).changeBit(a.N(2)))),
                                          Memory(AddressOf(x[0])), Number(BitsOf(type.scalar))));
    case Opcode::kGather: return Gather(type, AddressOf(x[0]), &x[1], optional(2));
    case Opcode::kPublish:
    case Opcode::kStore: Store(AddressOf(x[0]), x[1], optional(2)); break;
    case Opcode::kScatter: Scatter(AddressOf(x[0]), &x[1], x[2], optional(3)); break;
    case Opcode::kPrefetch:
      Emit(instruction.data[0] == 1 ? X86(a.prefetcht0(a.M())) : X86(a.prefetcht1(a.M())), Memory(AddressOf(x[0])));
      break;
    case Opcode::kCopy: CopyMemory(x[0], x[1], instruction.data[0]); break;
    case Opcode::kVariable: break;
    case Opcode::kGet: return Assigned({}, x[0]);
    case Opcode::kSet: values_[instruction.operands[0]] = Assigned(x[0], x[1]); break;
    case Opcode::kIf: If(instruction, x[0]); break;
    case Opcode::kLoop:
      LoopBody(instruction.blocks[0], code_.labels++, kUsualSteps,
               [&](int start) { Jump(start, X86(a.jmp(a.Target()))); });
      break;
    case Opcode::kBreak: JumpIf(x[0], true, loop_exits_.back()); break;
    case Opcode::kReturn:
      Jump(exit_, X86(a.mov(a.rax, a.Any(1)), a.test(a.R(0), a.R(0)), a.jnz(a.Target())), In(Held(x[0])),
           Any(Held(x[1])));
      break;
    case Opcode::kFunctionAddress:
      return Load(type, {Held(Integer(reinterpret_cast<int64>(slots_[-1 - instruction.data[0]])))});
    case Opcode::kCall: return Call(x[0], std::span(x).subspan(1));
    default:
      if (x.empty()) throw Untranslated();
      return Arithmetic(instruction.opcode, x);
  }
  return {};
}

}  // namespace ingot::quick
