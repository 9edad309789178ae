// The op table. Unless a row says otherwise, an op means what StableHLO's op of that name means.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>

namespace ingot::ir {

// The element types that an element-wise op accepts.
enum TypeSet : std::uint8_t {
  kPreds = 1,
  kInts = 2,
  kFloats = 4,
  kComplexes = 8,
  kBits = kPreds | kInts,
  kInexacts = kFloats | kComplexes,
  kNumbers = kInts | kInexacts,
  kAnyType = kPreds | kNumbers,
};

// Element-wise ops. All operands have the result's dimensions: nothing broadcasts implicitly.
// Cost is roughly the instructions per vector. An exact op has one right result for real operands, bit for bit.
// clang-format off
//  name             HLO name               StableHLO name                  arity  types       exact  cost
#define INGOT_ELEMENTWISE_OPS(X) \
  X(Abs,             "abs",                 "stablehlo.abs",                    1, kNumbers,   true,  1)   \
  X(Neg,             "negate",              "stablehlo.negate",                 1, kNumbers,   true,  1)   \
  X(Sign,            "sign",                "stablehlo.sign",                   1, kNumbers,   true,  3)   \
  X(Not,             "not",                 "stablehlo.not",                    1, kBits,      true,  1)   \
  X(Popcount,        "popcnt",              "stablehlo.popcnt",                 1, kInts,      true,  4)   \
  X(Clz,             "count-leading-zeros", "stablehlo.count_leading_zeros",    1, kInts,      true,  4)   \
  X(Floor,           "floor",               "stablehlo.floor",                  1, kFloats,    true,  2)   \
  X(Ceil,            "ceil",                "stablehlo.ceil",                   1, kFloats,    true,  2)   \
  X(RoundEven,       "round-nearest-even",  "stablehlo.round_nearest_even",     1, kFloats,    true,  2)   \
  X(RoundAway,       "round-nearest-afz",   "stablehlo.round_nearest_afz",      1, kFloats,    true,  4)   \
  X(IsFinite,        "is-finite",           "stablehlo.is_finite",              1, kFloats,    true,  2)   \
  X(Real,            "real",                "stablehlo.real",                   1, kInexacts,  true,  0)   \
  X(Imag,            "imag",                "stablehlo.imag",                   1, kInexacts,  true,  0)   \
  X(Sqrt,            "sqrt",                "stablehlo.sqrt",                   1, kInexacts,  true,  24)  \
  X(Rsqrt,           "rsqrt",               "stablehlo.rsqrt",                  1, kInexacts,  false, 32)  \
  X(Cbrt,            "cbrt",                "stablehlo.cbrt",                   1, kInexacts,  false, 50)  \
  X(Exp,             "exponential",         "stablehlo.exponential",            1, kInexacts,  false, 16)  \
  X(Expm1,           "exponential-minus-one", "stablehlo.exponential_minus_one", 1, kInexacts, false, 24)  \
  X(Log,             "log",                 "stablehlo.log",                    1, kInexacts,  false, 24)  \
  X(Log1p,           "log-plus-one",        "stablehlo.log_plus_one",           1, kInexacts,  false, 32)  \
  X(Logistic,        "logistic",            "stablehlo.logistic",               1, kInexacts,  false, 36)  \
  X(Tanh,            "tanh",                "stablehlo.tanh",                   1, kInexacts,  false, 28)  \
  X(Sin,             "sine",                "stablehlo.sine",                   1, kInexacts,  false, 32)  \
  X(Cos,             "cosine",              "stablehlo.cosine",                 1, kInexacts,  false, 32)  \
  X(Tan,             "tan",                 "stablehlo.tan",                    1, kInexacts,  false, 50)  \
  X(Asin,            "asin",                "chlo.asin",                        1, kInexacts,  false, 50)  \
  X(Acos,            "acos",                "chlo.acos",                        1, kInexacts,  false, 50)  \
  X(Atan,            "atan",                "chlo.atan",                        1, kInexacts,  false, 50)  \
  X(Sinh,            "sinh",                "chlo.sinh",                        1, kInexacts,  false, 50)  \
  X(Cosh,            "cosh",                "chlo.cosh",                        1, kInexacts,  false, 50)  \
  X(Asinh,           "asinh",               "chlo.asinh",                       1, kInexacts,  false, 80)  \
  X(Acosh,           "acosh",               "chlo.acosh",                       1, kInexacts,  false, 80)  \
  X(Atanh,           "atanh",               "chlo.atanh",                       1, kInexacts,  false, 60)  \
  X(Erf,             "erf",                 "chlo.erf",                         1, kFloats,    false, 32)  \
  X(Erfc,            "erfc",                "chlo.erfc",                        1, kFloats,    false, 60)  \
  X(ErfInv,          "erf-inv",             "chlo.erf_inv",                     1, kFloats,    false, 70)  \
  X(Lgamma,          "lgamma",              "chlo.lgamma",                      1, kFloats,    false, 200) \
  X(Digamma,         "digamma",             "chlo.digamma",                     1, kFloats,    false, 200) \
  X(BesselI1e,       "bessel-i1e",          "chlo.bessel_i1e",                  1, kFloats,    false, 100) \
  X(Add,             "add",                 "stablehlo.add",                    2, kAnyType,   true,  1)   \
  X(Sub,             "subtract",            "stablehlo.subtract",               2, kNumbers,   true,  1)   \
  X(Mul,             "multiply",            "stablehlo.multiply",               2, kAnyType,   true,  1)   \
  X(Div,             "divide",              "stablehlo.divide",                 2, kNumbers,   true,  16)  \
  X(Rem,             "remainder",           "stablehlo.remainder",              2, kInts | kFloats, true, 40)  \
  X(Max,             "maximum",             "stablehlo.maximum",                2, kAnyType,   true,  2)   \
  X(Min,             "minimum",             "stablehlo.minimum",                2, kAnyType,   true,  2)   \
  X(Pow,             "power",               "stablehlo.power",                  2, kNumbers,   false, 70)  \
  X(Atan2,           "atan2",               "stablehlo.atan2",                  2, kInexacts,  false, 60)  \
  X(And,             "and",                 "stablehlo.and",                    2, kBits,      true,  1)   \
  X(Or,              "or",                  "stablehlo.or",                     2, kBits,      true,  1)   \
  X(Xor,             "xor",                 "stablehlo.xor",                    2, kBits,      true,  1)   \
  X(ShiftLeft,       "shift-left",          "stablehlo.shift_left",             2, kInts,      true,  1)   \
  X(ShiftRightArithmetic, "shift-right-arithmetic", "stablehlo.shift_right_arithmetic", 2, kInts, true, 1) \
  X(ShiftRightLogical, "shift-right-logical", "stablehlo.shift_right_logical",  2, kInts,      true,  1)   \
  X(MulHigh,         "mulhi",               "chlo.mulhi",                       2, kInts,      true,  6)   \
  X(Complex,         "complex",             "stablehlo.complex",                2, kFloats,    true,  0)   \
  X(NextAfter,       "next-after",          "chlo.next_after",                  2, kFloats,    true,  12)  \
  X(Zeta,            "zeta",                "chlo.zeta",                        2, kFloats,    false, 900) \
  X(Polygamma,       "polygamma",           "chlo.polygamma",                   2, kFloats,    false, 1200) \
  X(Compare,         "compare",             "stablehlo.compare",                2, kAnyType,   true,  1)   /* Comparison */ \
  X(Select,          "select",              "stablehlo.select",                 3, kAnyType,   true,  1)   \
  X(Fma,             "fma",                 "stablehlo.fma",                    3, kFloats,    true,  1)   \
  X(Convert,         "convert",             "stablehlo.convert",                1, kAnyType,   true,  1)   /* PrimitiveType */ \
  X(ReducePrecision, "reduce-precision",    "stablehlo.reduce_precision",       1, kFloats,    true,  10)  /* Precision */

// The other ops, with their operands, attributes (ir/attributes.h) and regions. An op that gives one result for each
// of its N inputs has that array's shape when N is 1, and a tuple otherwise. So has a region with N results.
#define INGOT_STRUCTURED_OPS(X) \
  X(Parameter,       "parameter")          /* ParameterInfo */ \
  X(Constant,        "constant")           /* ConstantValue */ \
  X(Iota,            "iota")               /* IotaSpec */ \
  X(Bitcast,         "bitcast-convert")    /* x; PrimitiveType. Unequal widths add or remove a last dimension. */ \
  X(Broadcast,       "broadcast")          /* x; BroadcastSpec */ \
  X(Reshape,         "reshape")            /* x; Dims: the new sizes */ \
  X(Transpose,       "transpose")          /* x; Dims: the permutation */ \
  X(Reverse,         "reverse")            /* x; Dims */ \
  X(Slice,           "slice")              /* x; SliceSpec */ \
  X(Windows,         "windows")            /* x; Window, without padding or base dilation. Ingot's own: result[p..., w...] = x[p * stride + w * dilation ...] */ \
  X(Pad,             "pad")                /* x, scalar; PadSpec */ \
  X(Concatenate,     "concatenate")        /* xs...; int64: the dimension */ \
  X(DynamicSlice,    "dynamic-slice")      /* x, starts...; Dims: the sizes */ \
  X(DynamicUpdateSlice, "dynamic-update-slice") /* x, update, starts... */ \
  X(Gather,          "gather")             /* x, indices; IndexingSpec */ \
  X(Scatter,         "scatter")            /* xs..., indices, updates...; IndexingSpec; combiner. Applied in row-major order of the indices; a window that does not fit whole is dropped, as in XLA. */ \
  X(Dot,             "dot")                /* lhs, rhs; DotSpec */ \
  X(Convolution,     "convolution")        /* lhs, rhs; ConvolutionSpec */ \
  X(Reduce,          "reduce")             /* xs..., inits...; Dims; combiner(accumulators..., elements...) */ \
  X(ReduceWindow,    "reduce-window")      /* xs..., inits...; Window; combiner */ \
  X(Scan,            "scan")               /* xs..., inits...; ScanSpec; combiner. Ingot's own: the inclusive running reduction */ \
  X(SelectAndScatter, "select-and-scatter") /* x, source, init; Window; select, scatter */ \
  X(Map,             "map")                /* xs..., whole operands...; int64: how many are mapped; function */ \
  X(Sort,            "sort")               /* xs...; int64: the dimension; less(a0, b0, a1, b1, ...). Always stable. */ \
  X(TopK,            "topk")               /* x; int64: k. (values, s32 indices), largest first in total order, ties by index */ \
  X(Fft,             "fft")                /* x; FftSpec */ \
  /* These take a MatrixSpec, and matrices [m, n] or vectors after any batch dimensions. k is the lesser of m and n. */ \
  /* Reflectors are packed as by LAPACK. An iteration that fails, as on input that is not finite, gives NaN. */ \
  X(Cholesky,        "cholesky")           /* a; lower. The other triangle is zero. */ \
  X(TriangularSolve, "triangular-solve")   /* a, b; lower, left_side, unit_diagonal, transposition */ \
  X(TridiagonalSolve, "tridiagonal-solve") /* below[m], diagonal[m], above[m], b; perturbs. below[0] and above[m - 1] are unused. */ \
  X(Lu,              "lu")                 /* a. (both factors, s32 swaps[k], s32 order of the rows[m]) */ \
  X(Qr,              "qr")                 /* a; pivoting. (R and reflectors, taus[k], with pivoting: s32 order of the columns[n]) */ \
  X(HouseholderProduct, "householder-product") /* reflectors, taus[, c]; transposition. Q's first n columns, or Q c, or Q* c. */ \
  X(Tridiagonal,     "tridiagonal")        /* Hermitian a; lower. (a with reflectors, real diagonal[n], real off it[n - 1], taus[n - 1]) */ \
  X(Eigh,            "eigh")               /* Hermitian a; lower. (ascending values[n], vectors as columns) */ \
  X(Svd,             "svd")                /* a; full_matrices. (descending values[k], u, v*) */ \
  X(Hessenberg,      "hessenberg")         /* a. (H and reflectors, taus[n - 1]) */ \
  X(Schur,           "schur")              /* a. (t, z), for a = z t z* */ \
  X(Eig,             "eig")                /* a. Complex (values[n], left vectors, right vectors) */ \
  X(RngBits,         "rng-bit-generator")  /* state; RngBitsSpec. (state, bits) */ \
  X(Rng,             "rng")                /* the distribution's scalars; RngSpec. Uses the hidden state. */ \
  X(Tuple,           "tuple")              /* xs... */ \
  X(GetTupleElement, "get-tuple-element")  /* tuple; int64 */ \
  X(Barrier,         "opt-barrier")        /* x. The identity, which no rewrite looks through. */ \
  X(Call,            "call")               /* arguments...; nothing or Derivative; callee */ \
  X(Stream,          "stream")             /* arguments..., pred; StreamSpec; callee. Ingot's own: a call that is one kernel */ \
  X(While,           "while")              /* N states; nothing or IndependentSteps; condition, body: both take N parameters */ \
  X(Conditional,     "conditional")        /* selector, arguments...; branches, each taking all the arguments. PRED: true, false. S32: by number, the last when out of range. */ \
  X(HostCall,        "host-call")          /* xs...; HostCallSpec. Infeed, outfeed, trace and custom calls. */ \
  X(DeviceId,        "device-id")          /* u32[]. This and the ops below are for several devices, and are gone before a back end sees the graph. */ \
  X(AllReduce,       "all-reduce")         /* x; CollectiveSpec; combiner */ \
  X(AllGather,       "all-gather")         /* x; CollectiveSpec */ \
  X(ReduceScatter,   "reduce-scatter")     /* x; CollectiveSpec; combiner */ \
  X(AllToAll,        "all-to-all")         /* x; CollectiveSpec */ \
  X(CollectivePermute, "collective-permute") /* x; CollectiveSpec */ \
  X(CollectiveBroadcast, "collective-broadcast") /* x; CollectiveSpec */ \
  X(Shard,           "shard")              /* x; Sharding. The identity, with its result divided so. */ \
  X(PerDevice,       "per-device")         /* xs...; PerDeviceSpec; body, which takes and gives pieces of the arrays */

enum class Op : std::uint8_t {
#define INGOT_OP_NAME(name, ...) k##name,
  INGOT_ELEMENTWISE_OPS(INGOT_OP_NAME) INGOT_STRUCTURED_OPS(INGOT_OP_NAME)
#undef INGOT_OP_NAME
};
// clang-format on

struct OpInfo {
  Op op;
  std::string_view name;
  // The rest describes element-wise ops only.
  std::string_view stablehlo_name = {};
  int arity = 0;
  int types = 0;  // a TypeSet
  bool exact = true;
  int cost = 0;
};

const OpInfo& InfoOf(Op op);
std::span<const OpInfo> AllOps();
bool IsCommutative(Op op);
// Its regions work on whole arrays, and may run any number of times.
constexpr bool IsControlFlow(Op op) { return op == Op::kWhile || op == Op::kConditional; }
constexpr bool IsElementwise(Op op) { return op < Op::kParameter; }
constexpr bool IsMatrixOp(Op op) { return op >= Op::kCholesky && op <= Op::kEig; }
constexpr bool IsCollective(Op op) { return op >= Op::kDeviceId && op <= Op::kCollectiveBroadcast; }

}  // namespace ingot::ir
