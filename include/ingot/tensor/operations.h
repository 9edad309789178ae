// Functions on tensors. Unless a comment says otherwise, each means what NumPy's function of that name means.
#pragma once

#include <string_view>

#include "ingot/tensor/tensor.h"

namespace ingot {

// One axis or several. By default, all.
struct Axes {
  Axes() = default;
  template <WholeNumber Integer>
  Axes(Integer axis) : list(std::vector{static_cast<int64>(axis)}) {}
  Axes(std::initializer_list<int64> axes) : list(axes) {}

  std::optional<std::vector<int64>> list;
};

// ---- New arrays. Without a type they are like plain numbers, and take the type of what they are combined with.

INGOT_API Tensor Zeros(ArraySlice<int64> dimensions, std::optional<PrimitiveType> type = {}, CallSite site = {});
INGOT_API Tensor Ones(ArraySlice<int64> dimensions, std::optional<PrimitiveType> type = {}, CallSite site = {});
INGOT_API Tensor ZerosLike(const Tensor& x, CallSite site = {});
INGOT_API Tensor Eye(int64 size, std::optional<PrimitiveType> type = {}, CallSite site = {});
INGOT_API Tensor Arange(int64 count, std::optional<PrimitiveType> type = {}, CallSite site = {});
template <std::floating_point Count>
void Arange(Count count, std::optional<PrimitiveType> type = {}) = delete;
INGOT_API Tensor Linspace(double first, double last, int64 count, std::optional<PrimitiveType> type = {},
                          CallSite site = {});

// ---- Element-wise

INGOT_API Tensor Convert(const Tensor& x, PrimitiveType type, CallSite site = {});
INGOT_API Tensor Abs(const Tensor& x, CallSite site = {});
INGOT_API Tensor Sign(const Tensor& x, CallSite site = {});
INGOT_API Tensor Floor(const Tensor& x, CallSite site = {});
INGOT_API Tensor Ceil(const Tensor& x, CallSite site = {});
INGOT_API Tensor Round(const Tensor& x, CallSite site = {});  // ties to even
INGOT_API Tensor Square(const Tensor& x, CallSite site = {});
INGOT_API Tensor Sqrt(const Tensor& x, CallSite site = {});
INGOT_API Tensor Rsqrt(const Tensor& x, CallSite site = {});
INGOT_API Tensor Cbrt(const Tensor& x, CallSite site = {});
INGOT_API Tensor Exp(const Tensor& x, CallSite site = {});
INGOT_API Tensor Expm1(const Tensor& x, CallSite site = {});
INGOT_API Tensor Log(const Tensor& x, CallSite site = {});
INGOT_API Tensor Log1p(const Tensor& x, CallSite site = {});
INGOT_API Tensor Sin(const Tensor& x, CallSite site = {});
INGOT_API Tensor Cos(const Tensor& x, CallSite site = {});
INGOT_API Tensor Tan(const Tensor& x, CallSite site = {});
INGOT_API Tensor Asin(const Tensor& x, CallSite site = {});
INGOT_API Tensor Acos(const Tensor& x, CallSite site = {});
INGOT_API Tensor Atan(const Tensor& x, CallSite site = {});
INGOT_API Tensor Sinh(const Tensor& x, CallSite site = {});
INGOT_API Tensor Cosh(const Tensor& x, CallSite site = {});
INGOT_API Tensor Tanh(const Tensor& x, CallSite site = {});
INGOT_API Tensor Asinh(const Tensor& x, CallSite site = {});
INGOT_API Tensor Acosh(const Tensor& x, CallSite site = {});
INGOT_API Tensor Atanh(const Tensor& x, CallSite site = {});
INGOT_API Tensor Erf(const Tensor& x, CallSite site = {});
INGOT_API Tensor Erfc(const Tensor& x, CallSite site = {});
INGOT_API Tensor ErfInv(const Tensor& x, CallSite site = {});
INGOT_API Tensor Lgamma(const Tensor& x, CallSite site = {});
INGOT_API Tensor Digamma(const Tensor& x, CallSite site = {});
INGOT_API Tensor Sigmoid(const Tensor& x, CallSite site = {});
INGOT_API Tensor Relu(const Tensor& x, CallSite site = {});  // with the slope 0 at 0
INGOT_API Tensor Real(const Tensor& x, CallSite site = {});
INGOT_API Tensor Imag(const Tensor& x, CallSite site = {});
INGOT_API Tensor Conj(const Tensor& x, CallSite site = {});
INGOT_API Tensor IsNan(const Tensor& x, CallSite site = {});
INGOT_API Tensor IsFinite(const Tensor& x, CallSite site = {});
INGOT_API Tensor Maximum(const Tensor& a, const Tensor& b, CallSite site = {});
INGOT_API Tensor Minimum(const Tensor& a, const Tensor& b, CallSite site = {});
INGOT_API Tensor Pow(const Tensor& a, const Tensor& b, CallSite site = {});
INGOT_API Tensor Atan2(const Tensor& a, const Tensor& b, CallSite site = {});
INGOT_API Tensor FloorDivide(const Tensor& a, const Tensor& b, CallSite site = {});
INGOT_API Tensor Complex(const Tensor& a, const Tensor& b, CallSite site = {});
INGOT_API Tensor Clip(const Tensor& x, const Tensor& low, const Tensor& high, CallSite site = {});
INGOT_API Tensor Where(const Tensor& condition, const Tensor& a, const Tensor& b, CallSite site = {});

// ---- Shapes

INGOT_API Tensor Reshape(const Tensor& x, ArraySlice<int64> dimensions, CallSite site = {});  // one may be -1
INGOT_API Tensor Transpose(const Tensor& x, ArraySlice<int64> axes, CallSite site = {});
INGOT_API Tensor ExpandDims(const Tensor& x, int64 axis, CallSite site = {});
INGOT_API Tensor Squeeze(const Tensor& x, int64 axis, CallSite site = {});
INGOT_API Tensor BroadcastTo(const Tensor& x, ArraySlice<int64> dimensions, CallSite site = {});
INGOT_API Tensor Stack(const Tensors& parts, int64 axis = 0, CallSite site = {});
INGOT_API Tensor Concatenate(const Tensors& parts, int64 axis = 0, CallSite site = {});
INGOT_API Tensors Split(const Tensor& x, int64 count, int64 axis = 0, CallSite site = {});  // into equal parts
INGOT_API Tensor Pad(const Tensor& x, ArraySlice<int64> before, ArraySlice<int64> after, const Tensor& value = 0,
                     CallSite site = {});
INGOT_API Tensor Flip(const Tensor& x, const Axes& axes = {}, CallSite site = {});
INGOT_API Tensor Roll(const Tensor& x, int64 shift, int64 axis = -1, CallSite site = {});
INGOT_API Tensor Tile(const Tensor& x, int64 count, int64 axis = 0, CallSite site = {});
INGOT_API Tensor Take(const Tensor& x, const Tensor& positions, int64 axis = 0, CallSite site = {});
INGOT_API Tensor TakeAlongAxis(const Tensor& x, const Tensor& positions, int64 axis = -1, CallSite site = {});

// ---- Reductions

INGOT_API Tensor Sum(const Tensor& x, const Axes& axes = {}, bool keeps_dimensions = false, CallSite site = {});
INGOT_API Tensor Prod(const Tensor& x, const Axes& axes = {}, bool keeps_dimensions = false, CallSite site = {});
INGOT_API Tensor Mean(const Tensor& x, const Axes& axes = {}, bool keeps_dimensions = false, CallSite site = {});
INGOT_API Tensor Variance(const Tensor& x, const Axes& axes = {}, bool keeps_dimensions = false, CallSite site = {});
INGOT_API Tensor Norm(const Tensor& x, const Axes& axes = {}, bool keeps_dimensions = false,
                      CallSite site = {});  // Euclidean
INGOT_API Tensor Max(const Tensor& x, const Axes& axes = {}, bool keeps_dimensions = false, CallSite site = {});
INGOT_API Tensor Min(const Tensor& x, const Axes& axes = {}, bool keeps_dimensions = false, CallSite site = {});
INGOT_API Tensor Any(const Tensor& x, const Axes& axes = {}, bool keeps_dimensions = false, CallSite site = {});
INGOT_API Tensor All(const Tensor& x, const Axes& axes = {}, bool keeps_dimensions = false, CallSite site = {});
INGOT_API Tensor LogSumExp(const Tensor& x, const Axes& axes = {}, bool keeps_dimensions = false, CallSite site = {});

// ---- Along one axis

INGOT_API Tensor ArgMax(const Tensor& x, int64 axis = -1, CallSite site = {});
INGOT_API Tensor ArgMin(const Tensor& x, int64 axis = -1, CallSite site = {});
INGOT_API Tensor CumSum(const Tensor& x, int64 axis = -1, CallSite site = {});
INGOT_API Tensor CumProd(const Tensor& x, int64 axis = -1, CallSite site = {});
INGOT_API Tensor Sort(const Tensor& x, int64 axis = -1, CallSite site = {});
INGOT_API Tensor ArgSort(const Tensor& x, int64 axis = -1, CallSite site = {});
INGOT_API Tensor Softmax(const Tensor& x, int64 axis = -1, CallSite site = {});
INGOT_API Tensor LogSoftmax(const Tensor& x, int64 axis = -1, CallSite site = {});
// The largest values, in descending order, and their positions.
INGOT_API std::array<Tensor, 2> TopK(const Tensor& x, int64 count, int64 axis = -1, CallSite site = {});

// ---- Matrices. Axes before the last two are a batch.

// With more than two factors, from left to right.
INGOT_API Tensor MatMul(const Tensor& a, const Tensor& b, CallSite site = {});
INGOT_API Tensor MatMul(const Tensor& a, const Tensor& b, const Tensor& c, CallSite site = {});
INGOT_API Tensor MatMul(const Tensor& a, const Tensor& b, const Tensor& c, const Tensor& d, CallSite site = {});
INGOT_API Tensor Outer(const Tensor& a, const Tensor& b, CallSite site = {});
INGOT_API Tensor Einsum(std::string_view equation, const Tensors& operands, CallSite site = {});
INGOT_API Tensor Diag(const Tensor& diagonal, CallSite site = {});  // a matrix from a vector
INGOT_API Tensor Diagonal(const Tensor& a, CallSite site = {});
INGOT_API Tensor Trace(const Tensor& a, CallSite site = {});
INGOT_API Tensor Tril(const Tensor& a, int64 offset = 0, CallSite site = {});
INGOT_API Tensor Triu(const Tensor& a, int64 offset = 0, CallSite site = {});

// The x for which a x = b. A singular matrix gives infinities or NaN.
INGOT_API Tensor Solve(const Tensor& a, const Tensor& b, CallSite site = {});
INGOT_API Tensor SolveLower(const Tensor& a, const Tensor& b, CallSite site = {});  // reads that triangle of a
INGOT_API Tensor SolveUpper(const Tensor& a, const Tensor& b, CallSite site = {});
// For a Hermitian, positive definite a, of which it reads the lower triangle. Any other gives NaN.
INGOT_API Tensor SolvePositive(const Tensor& a, const Tensor& b, CallSite site = {});
INGOT_API Tensor Inverse(const Tensor& a, CallSite site = {});
INGOT_API Tensor Det(const Tensor& a, CallSite site = {});
INGOT_API Tensor LogAbsDet(const Tensor& a, CallSite site = {});

// These two read the lower triangle, and so their gradients lie there too.
INGOT_API Tensor Cholesky(const Tensor& a, CallSite site = {});             // lower
INGOT_API std::array<Tensor, 2> Eigh(const Tensor& a, CallSite site = {});  // ascending values, vectors
INGOT_API std::array<Tensor, 2> Eig(const Tensor& a, CallSite site = {});   // complex values, right vectors
INGOT_API std::array<Tensor, 3> Lu(const Tensor& a, CallSite site = {});    // l, u, rows: a[rows] = l u
INGOT_API std::array<Tensor, 2> Qr(const Tensor& a, CallSite site = {});    // thin
INGOT_API std::array<Tensor, 3> Svd(const Tensor& a, CallSite site = {});   // thin u, s, v*

// ---- Signals and images

// Over the last `axes` axes. The inverse of a real transform is told the length of the last.
INGOT_API Tensor Fft(const Tensor& x, int64 axes = 1, CallSite site = {});
INGOT_API Tensor InverseFft(const Tensor& x, int64 axes = 1, CallSite site = {});
INGOT_API Tensor RealFft(const Tensor& x, int64 axes = 1, CallSite site = {});
INGOT_API Tensor InverseRealFft(const Tensor& x, int64 length, int64 axes = 1, CallSite site = {});

// The same along every axis of space.
struct Sliding {
  int64 stride = 1;
  int64 padding = 0;  // at each end
  int64 dilation = 1;
};

// `x` is [batch, space..., features], and the kernel [space..., features / groups, new features]. As in neural
// networks, the kernel is not flipped.
INGOT_API Tensor Convolve(const Tensor& x, const Tensor& kernel, const Sliding& sliding = {}, int64 groups = 1,
                          CallSite site = {});
INGOT_API Tensor MaxPool(const Tensor& x, int64 size, const Sliding& sliding, CallSite site = {});
INGOT_API Tensor MeanPool(const Tensor& x, int64 size, const Sliding& sliding,
                          CallSite site = {});  // padding counts as 0

// ---- Random numbers. Each is a pure function of its key, a u32[2]: use a key once, and derive others from it. Keys,
// bits, and uniform and normal numbers in f32 and f64 are those of jax.random. Without a type they are drawn in f64,
// and take the type of what they are combined with.

INGOT_API Tensor RandomKey(const Tensor& seed, CallSite site = {});
INGOT_API Tensor SplitKey(const Tensor& key, int64 count = 2, CallSite site = {});     // a key in each row
INGOT_API Tensor FoldIn(const Tensor& key, const Tensor& number, CallSite site = {});  // another for each number
INGOT_API Tensor RandomBits(const Tensor& key, ArraySlice<int64> dimensions, PrimitiveType type = U32,
                            CallSite site = {});
INGOT_API Tensor RandomUniform(const Tensor& key, ArraySlice<int64> dimensions, std::optional<PrimitiveType> type = {},
                               CallSite site = {});  // in [0, 1)
INGOT_API Tensor RandomNormal(const Tensor& key, ArraySlice<int64> dimensions, std::optional<PrimitiveType> type = {},
                              CallSite site = {});
INGOT_API Tensor RandomInteger(const Tensor& key, ArraySlice<int64> dimensions, int32 limit,
                               CallSite site = {});  // s32, in [0, limit)

}  // namespace ingot
