// The kernel IR: structured code over scalars and explicit vectors, shared by every back end.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/float_mode.h"
#include "ingot/types.h"
#include "target/target.h"

namespace ingot::kernel {

using target::Target;

// Integers have no sign; operations do. In memory a kBool is a byte.
enum class Scalar : std::uint8_t { kVoid, kBool, kI8, kI16, kI32, kI64, kF32, kF64, kPointer };

constexpr bool IsFloat(Scalar s) { return s == Scalar::kF32 || s == Scalar::kF64; }
constexpr int BytesOf(Scalar s) {
  switch (s) {
    case Scalar::kVoid: return 0;
    case Scalar::kBool:
    case Scalar::kI8: return 1;
    case Scalar::kI16: return 2;
    case Scalar::kI32:
    case Scalar::kF32: return 4;
    default: return 8;
  }
}
constexpr int BitsOf(Scalar s) { return s == Scalar::kBool ? 1 : 8 * BytesOf(s); }

struct Type {
  Scalar scalar = Scalar::kVoid;
  int lanes = 1;
  bool operator==(const Type&) const = default;
};

// clang-format off
#define INGOT_KERNEL_OPCODES(X) \
  X(Constant)     /* data: the bits of each lane, or of all */ \
  X(Argument)     /* data: its number */ \
  X(ThreadNumber) X(GroupNumber) /* on a GPU: in its group, and in the launch */ \
  X(Splat) \
  X(Vector)       /* a scalar for each lane */ \
  /* Integers wrap. Div, Rem, Min, Max, Lt and Le are signed. Dividing by zero, MIN / -1 and shifting by the width or */ \
  /* more are undefined. On floats Rem is fmod, Min is a < b ? a : b, and Max is a > b ? a : b. */ \
  X(Add) X(Sub) X(Mul) X(Div) X(UDiv) X(Rem) X(URem) X(Min) X(Max) X(UMin) X(UMax) \
  X(And) X(Or) X(Xor) X(Shl) X(LShr) X(AShr) X(Popcount) X(Clz) \
  X(Neg) X(Abs) X(Sqrt) X(Floor) X(Ceil) X(Trunc) X(RoundEven) X(CopySign) \
  X(MulAdd)       /* a * b + c, rounded once where the target has FMA */ \
  X(Fma)          /* the same, always rounded once */ \
  X(Scale)        /* a * 2^floor(b) for floats a and b, as x86's vscalef */ \
  X(Exponent)     /* floor(log2 |a|) as a float, as vgetexp */ \
  X(Mantissa)     /* a scaled into [0.75, 1.5), NaN for a < 0, as vgetmant */ \
  X(RsqrtEstimate) /* good to 14 bits, subnormals included */ \
  X(Greatest) X(Least) /* of f32s, as IEEE's maximum and minimum */ \
  X(Exp2Estimate) /* of an f32, good to 22 bits */ \
  X(Eq) X(Ne) X(Lt) X(Le) X(ULt) X(ULe) /* on floats only Ne holds for a NaN */ \
  X(Select) \
  X(Convert)      /* integers are signed; a float out of an integer's range gives an unspecified value */ \
  X(UConvert)     /* integers are unsigned, and kBool is 0 or 1 */ \
  X(Bitcast) \
  X(HalfToFloat) X(FloatToHalf) /* between f32 and the bits of an f16 */ \
  X(FloatToBrain) /* the f32 that is nearest among those that a bf16 holds */ \
  X(ToTf32)       /* likewise for TF32, with ties away from zero */ \
  X(Lookup)       /* index; data: the table's bits. The index is taken modulo the table's size, a power of two. */ \
  X(Permute)      /* table, index: 16 lanes of i32. The index is taken modulo 16. */ \
  X(Reinterpret)  /* the same bytes as other lanes */ \
  /* a, b, c; data: the PrimitiveTypes of the factors in a's and b's words, of which a's are unsigned if they differ. */ \
  /* Adds the products of each pair of words to a lane of c. */ \
  /* Words of 64 bits are two rows and two columns, and c has their four sums. */ \
  X(DotWords) \
  X(Shuffle)      /* a, b; data: the lanes of a and b to take, -1 for any. One lane gives a scalar. */ \
  X(MaskBits)     /* a vector of kBool as the low bits of an i64 */ \
  X(Offset)       /* pointer, count; data: the element's size */ \
  X(Pin)          /* the same pointer; reads through it stay after this point */ \
  X(Local)        /* data: bytes. Memory that lasts as long as the call. */ \
  X(Shared)       /* the start of the memory of the thread's group */ \
  X(Barrier)      /* waits for the group's other threads, and sees what they have written */ \
  /* All 32 threads of a warp take these together. Their matrices are spread over it as PTX describes for mma. */ \
  X(WarpBarrier) \
  X(Exchange)     /* an i32, a lane; data: a LaneMode. Gives another lane's. */ \
  X(Ballot)       /* a kBool; gives an i32 with each lane's */ \
  X(LoadMatrices) /* pointer to one row of 16 bytes; data: whether transposed. Four matrices of 8 by 8 halves. */ \
  X(MultiplyMatrices) /* a, b, c; data: a's and b's PrimitiveType. a[16, k] b[k, 8] + c, where k spans 32 bytes. */ \
  X(CopyAsync)    /* shared destination, source, whether to read rather than write zeros; data: bytes */ \
  X(CommitCopies) /* makes a batch of the thread's copies so far */ \
  X(WaitForCopies) /* data: how many of its latest batches may still be under way */ \
  X(Read)         /* pointer[, mask]: a load from memory that does not change, so it may be hoisted and shared */ \
  X(Load)         /* pointer[, mask] */ \
  X(Poll)         /* pointer: a load of what another thread may write */ \
  X(Publish)      /* pointer, value: a store that another thread may poll */ \
  X(FetchAdd)     /* pointer, amount: an atomic addition that gives the old value */ \
  X(Gather)       /* pointer, element offsets[, mask]; like Read or like Load */ \
  X(Store)        /* pointer, value[, mask] */ \
  X(Scatter)      /* pointer, element offsets, value[, mask] */ \
  X(Prefetch)     /* pointer; data: the cache level */ \
  X(Copy)         /* destination, source; data: bytes */ \
  X(Variable) X(Get) X(Set) \
  X(For)          /* begin, end; data: the step; body. Its value is the counter. */ \
  X(Loop)         /* body, repeated until a Break */ \
  X(Break)        /* condition */ \
  X(If)           /* condition; data: whether it is rare; then, else */ \
  X(Return)       /* condition, status */ \
  X(FunctionAddress) /* data: the function's number in its module, or -1 - the number of a slot */ \
  X(Call)         /* function pointer, arguments... */

enum class Opcode : std::uint8_t {
#define INGOT_OPCODE_NAME(name) k##name,
  INGOT_KERNEL_OPCODES(INGOT_OPCODE_NAME)
#undef INGOT_OPCODE_NAME
};
// clang-format on

// The lane that an Exchange reads: the given one, this one's number xor it, or the one that far below.
enum class LaneMode : std::uint8_t { kIndex, kXor, kUp };

struct Instruction {
  Opcode opcode;
  Type type;
  std::vector<int> operands = {};  // numbers of instructions
  std::vector<int64> data = {};
  std::vector<int> blocks = {};
  bool operator==(const Instruction&) const = default;
};

// On a CPU it returns an i32 status: 0 unless a Return gives another.
struct Function {
  std::vector<Scalar> parameters;
  std::vector<Instruction> instructions;
  std::vector<std::vector<int>> blocks;  // instruction numbers in order; block 0 is the body
  // On a GPU, what each group of a launch has.
  int group_size = 0;
  int64 shared_bytes = 0;
  // For one that an application calls: the mode that it sets, and undoes on return.
  std::optional<FloatMode> float_mode = {};
  bool operator==(const Function&) const = default;
};

// Functions that refer to each other by number.
struct Module {
  std::vector<Function> functions;
  std::vector<std::string> names;
  std::vector<std::string> slots = {};  // symbols that hold the addresses of functions elsewhere, which may change
};

uint64 Hash(const Instruction& instruction);
uint64 Hash(const Function& function);
std::string ToString(const Function& function, const std::string& name);
std::string ToString(const Module& module);

}  // namespace ingot::kernel
