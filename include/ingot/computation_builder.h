// Builds a computation, one operation at a time. docs/operations.md describes the operations.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "ingot/array.h"
#include "ingot/client.h"
#include "ingot/op_settings.h"

namespace ingot {

namespace internal {
class BuilderState;
struct Access;
}  // namespace internal

// Names the value of an operation in a builder, until that builds. Cheap to copy; a default one names nothing.
class ComputationDataHandle {
 public:
  ComputationDataHandle() = default;

 private:
  friend class internal::BuilderState;

  uint64 builder_ = 0;
  int64 node_ = 0;
};

// Errors are deferred: after the first, operations do nothing, and Build returns it with the call's file and line.
// One builder is for one thread at a time.
class INGOT_API ComputationBuilder {
  using Handle = ComputationDataHandle;
  using Handles = ArraySlice<ComputationDataHandle>;
  using Ints = ArraySlice<int64>;
  using Pads = ArraySlice<std::pair<int64, int64>>;

 public:
  // Only ComputeConstant uses the client.
  ComputationBuilder(Client* client, const std::string& computation_name);
  ComputationBuilder(const ComputationBuilder&) = delete;
  ComputationBuilder& operator=(const ComputationBuilder&) = delete;
  ~ComputationBuilder();

  Client* client() const;
  const std::string& name() const;
  // Abort at the first error instead of deferring it.
  void set_die_immediately_on_error(bool enabled);

  // ---- Finishing

  // The result is the last operation, unless this chose one. Operations after the last such call do not run.
  Status SetReturnValue(const Handle& operand, CallSite site = {});
  // Leaves the builder empty and usable, whether it succeeds or not.
  StatusOr<std::unique_ptr<Computation>> Build(CallSite site = {});
  // A builder for a function that this one's operations take, such as a reducer.
  std::unique_ptr<ComputationBuilder> CreateSubBuilder(const std::string& computation_name);
  // For a sub-builder: an error goes to the parent, and the computation is then not null but unusable.
  std::unique_ptr<Computation> BuildAndNoteError(CallSite site = {});

  // ---- Asking about values

  StatusOr<std::unique_ptr<Shape>> GetShape(const Handle& operand, CallSite site = {});
  // These two ignore layouts, and abort on a mismatch.
  Handle CheckShape(const Handle& operand, const Shape& expected_shape, CallSite site = {});
  void CheckSameShape(const Handle& lhs, const Handle& rhs, CallSite site = {});
  // Evaluates a value that depends on no Parameter, Infeed or CustomCallOp. The builder does not change.
  StatusOr<std::unique_ptr<GlobalData>> ComputeConstant(const Handle& handle, const Layout* output_layout = nullptr,
                                                        CallSite site = {});

  // ---- Sources

  Handle Parameter(int64 parameter_number, const Shape& shape, const std::string& name, CallSite site = {});
  Handle ConstantLiteral(const Literal& literal, CallSite site = {});
  template <class T>
  Handle ConstantR0(T value, CallSite site = {}) {
    return ConstantLiteral(Literal::R0<T>(value), site);
  }
  template <class T>
  Handle ConstantR1(ArraySlice<T> values, CallSite site = {}) {
    return ConstantLiteral(Literal::R1<T>(values), site);
  }
  template <class T>
  Handle ConstantR1(int64 length, T value, CallSite site = {}) {
    return Broadcast(ConstantR0<T>(value, site), {length}, site);
  }
  template <class T>
  Handle ConstantR2(std::initializer_list<std::initializer_list<T>> values, CallSite site = {}) {
    for (const std::initializer_list<T>& row : values) {
      if (row.size() != values.begin()->size()) return RefuseRaggedRows(values.begin()->size(), row.size(), site);
    }
    return ConstantLiteral(Literal::R2<T>(values), site);
  }
  template <class T>
  Handle ConstantR2FromArray2D(const Array2D<T>& values, CallSite site = {}) {
    return ConstantLiteral(values.literal(), site);
  }
  template <class T>
  Handle ConstantR3FromArray3D(const Array3D<T>& values, CallSite site = {}) {
    return ConstantLiteral(values.literal(), site);
  }
  template <class T>
  Handle ConstantR4FromArray4D(const Array4D<T>& values, CallSite site = {}) {
    return ConstantLiteral(values.literal(), site);
  }
  Handle Iota(const Shape& shape, int64 dimension, CallSite site = {});

  // ---- Element-wise, on two operands of one type. A scalar goes with any array, and a dimension of size 1 with any
  // size. Otherwise, if the ranks differ, `broadcast_dimensions` places the dimensions of the lower one in the higher.

  Handle Add(const Handle& lhs, const Handle& rhs, Ints broadcast_dimensions = {}, CallSite site = {});
  Handle Sub(const Handle& lhs, const Handle& rhs, Ints broadcast_dimensions = {}, CallSite site = {});
  Handle Mul(const Handle& lhs, const Handle& rhs, Ints broadcast_dimensions = {}, CallSite site = {});
  Handle Div(const Handle& lhs, const Handle& rhs, Ints broadcast_dimensions = {}, CallSite site = {});
  Handle Rem(const Handle& lhs, const Handle& rhs, Ints broadcast_dimensions = {}, CallSite site = {});
  Handle Max(const Handle& lhs, const Handle& rhs, Ints broadcast_dimensions = {}, CallSite site = {});
  Handle Min(const Handle& lhs, const Handle& rhs, Ints broadcast_dimensions = {}, CallSite site = {});
  Handle Pow(const Handle& lhs, const Handle& rhs, CallSite site = {});
  Handle Atan2(const Handle& lhs, const Handle& rhs, Ints broadcast_dimensions = {}, CallSite site = {});
  Handle NextAfter(const Handle& lhs, const Handle& rhs, Ints broadcast_dimensions = {}, CallSite site = {});
  Handle Complex(const Handle& lhs, const Handle& rhs, Ints broadcast_dimensions = {}, CallSite site = {});
  Handle And(const Handle& lhs, const Handle& rhs, Ints broadcast_dimensions = {}, CallSite site = {});
  Handle Or(const Handle& lhs, const Handle& rhs, Ints broadcast_dimensions = {}, CallSite site = {});
  Handle Xor(const Handle& lhs, const Handle& rhs, Ints broadcast_dimensions = {}, CallSite site = {});
  Handle ShiftLeft(const Handle& lhs, const Handle& rhs, Ints broadcast_dimensions = {}, CallSite site = {});
  Handle ShiftRightArithmetic(const Handle& lhs, const Handle& rhs, Ints broadcast_dimensions = {}, CallSite site = {});
  Handle ShiftRightLogical(const Handle& lhs, const Handle& rhs, Ints broadcast_dimensions = {}, CallSite site = {});
  Handle Eq(const Handle& lhs, const Handle& rhs, Ints broadcast_dimensions = {}, CallSite site = {});
  Handle Ne(const Handle& lhs, const Handle& rhs, Ints broadcast_dimensions = {}, CallSite site = {});
  Handle Ge(const Handle& lhs, const Handle& rhs, Ints broadcast_dimensions = {}, CallSite site = {});
  Handle Gt(const Handle& lhs, const Handle& rhs, Ints broadcast_dimensions = {}, CallSite site = {});
  Handle Lt(const Handle& lhs, const Handle& rhs, Ints broadcast_dimensions = {}, CallSite site = {});
  Handle Le(const Handle& lhs, const Handle& rhs, Ints broadcast_dimensions = {}, CallSite site = {});

  // ---- Element-wise, on one operand

  Handle Abs(const Handle& operand, CallSite site = {});
  Handle Neg(const Handle& operand, CallSite site = {});
  Handle Sign(const Handle& operand, CallSite site = {});
  Handle Not(const Handle& operand, CallSite site = {});
  Handle PopulationCount(const Handle& operand, CallSite site = {});
  Handle CountLeadingZeros(const Handle& operand, CallSite site = {});
  Handle Floor(const Handle& operand, CallSite site = {});
  Handle Ceil(const Handle& operand, CallSite site = {});
  Handle RoundNearestEven(const Handle& operand, CallSite site = {});
  Handle RoundNearestAway(const Handle& operand, CallSite site = {});
  Handle IsFinite(const Handle& operand, CallSite site = {});
  Handle Real(const Handle& operand, CallSite site = {});
  Handle Imag(const Handle& operand, CallSite site = {});
  Handle Sqrt(const Handle& operand, CallSite site = {});
  Handle Rsqrt(const Handle& operand, CallSite site = {});
  Handle Cbrt(const Handle& operand, CallSite site = {});
  Handle Exp(const Handle& operand, CallSite site = {});
  Handle Expm1(const Handle& operand, CallSite site = {});
  Handle Log(const Handle& operand, CallSite site = {});
  Handle Log1p(const Handle& operand, CallSite site = {});
  Handle Logistic(const Handle& operand, CallSite site = {});
  Handle Sin(const Handle& operand, CallSite site = {});
  Handle Cos(const Handle& operand, CallSite site = {});
  Handle Tan(const Handle& operand, CallSite site = {});
  Handle Asin(const Handle& operand, CallSite site = {});
  Handle Acos(const Handle& operand, CallSite site = {});
  Handle Atan(const Handle& operand, CallSite site = {});
  Handle Sinh(const Handle& operand, CallSite site = {});
  Handle Cosh(const Handle& operand, CallSite site = {});
  Handle Tanh(const Handle& operand, CallSite site = {});
  Handle Asinh(const Handle& operand, CallSite site = {});
  Handle Acosh(const Handle& operand, CallSite site = {});
  Handle Atanh(const Handle& operand, CallSite site = {});
  Handle Erf(const Handle& operand, CallSite site = {});
  Handle Erfc(const Handle& operand, CallSite site = {});
  Handle ErfInv(const Handle& operand, CallSite site = {});
  Handle Lgamma(const Handle& operand, CallSite site = {});
  Handle Digamma(const Handle& operand, CallSite site = {});
  Handle SqrtF32(const Handle& operand, CallSite site = {});
  Handle SquareF32(const Handle& operand, CallSite site = {});
  Handle ReciprocalF32(const Handle& operand, CallSite site = {});
  Handle ConvertElementType(const Handle& operand, PrimitiveType new_element_type, CallSite site = {});
  Handle BitcastConvertType(const Handle& operand, PrimitiveType new_element_type, CallSite site = {});
  Handle ReducePrecision(const Handle& operand, int64 exponent_bits, int64 mantissa_bits, CallSite site = {});

  // ---- Element-wise, on three. `pred`, `min` and `max` may be scalars; with a scalar `pred`, the others may be
  // tuples.

  Handle Select(const Handle& pred, const Handle& on_true, const Handle& on_false, CallSite site = {});
  Handle Clamp(const Handle& min, const Handle& operand, const Handle& max, CallSite site = {});

  // ---- Moving elements

  // Adds dimensions on the left.
  Handle Broadcast(const Handle& operand, Ints broadcast_sizes, CallSite site = {});
  Handle BroadcastInDim(const Handle& operand, Ints result_sizes, Ints broadcast_dimensions, CallSite site = {});
  // Transposes by `dimensions`, then refills in row-major order. ReshapeTo does only the latter.
  Handle Reshape(const Handle& operand, Ints dimensions, Ints new_sizes, CallSite site = {});
  Handle ReshapeTo(const Handle& operand, Ints new_sizes, CallSite site = {});
  // Merges consecutive dimensions.
  Handle Collapse(const Handle& operand, Ints dimensions, CallSite site = {});
  Handle Trans(const Handle& operand, CallSite site = {});
  Handle Transpose(const Handle& operand, Ints permutation, CallSite site = {});
  Handle Rev(const Handle& operand, Ints dimensions, CallSite site = {});
  Handle Slice(const Handle& operand, Ints start_indices, Ints limit_indices, CallSite site = {});
  Handle StridedSlice(const Handle& operand, Ints start_indices, Ints limit_indices, Ints strides, CallSite site = {});
  Handle Pad(const Handle& operand, const Handle& padding_value, const PaddingConfig& padding_config,
             CallSite site = {});
  Handle ConcatInDim(Handles operands, int64 dimension, CallSite site = {});
  // Start indices are clamped so that the slice fits.
  Handle DynamicSlice(const Handle& operand, Handles start_indices, Ints slice_sizes, CallSite site = {});
  Handle DynamicUpdateSlice(const Handle& operand, const Handle& update, Handles start_indices, CallSite site = {});
  Handle Gather(const Handle& operand, const Handle& start_indices, const GatherDimensionNumbers& dimension_numbers,
                Ints slice_sizes, CallSite site = {});
  // Updates apply in order; one that does not fit is dropped.
  Handle Scatter(const Handle& operand, const Handle& indices, const Handle& updates,
                 const Computation& update_computation, const ScatterDimensionNumbers& dimension_numbers,
                 CallSite site = {});
  Handle Tuple(Handles elements, CallSite site = {});
  Handle GetTupleElement(const Handle& tuple_data, int64 index, CallSite site = {});

  // ---- Linear algebra

  // As numpy.dot.
  Handle Dot(const Handle& lhs, const Handle& rhs, CallSite site = {});
  Handle DotGeneral(const Handle& lhs, const Handle& rhs, const DotDimensionNumbers& dimension_numbers,
                    std::optional<PrimitiveType> result_type = std::nullopt, CallSite site = {});

  static constexpr int64 kConvBatchDimension = 0;
  static constexpr int64 kConvFeatureDimension = 1;
  static constexpr int64 kConvFirstSpatialDimension = 2;
  static constexpr int64 kConvSecondSpatialDimension = 3;
  static constexpr int64 kConvKernelOutputDimension = 0;
  static constexpr int64 kConvKernelInputDimension = 1;
  static constexpr int64 kConvKernelFirstSpatialDimension = 2;
  static constexpr int64 kConvKernelSecondSpatialDimension = 3;
  static ConvolutionDimensionNumbers CreateDefaultConvDimensionNumbers();
  static StatusOr<ConvolutionDimensionNumbers> CreateConvDimensionNumbers(
      int64 batch, int64 feature, int64 first_spatial, int64 second_spatial, int64 kernel_output_feature,
      int64 kernel_input_feature, int64 kernel_first_spatial, int64 kernel_second_spatial);

  // The kernel, `rhs`, is not flipped.
  Handle Conv(const Handle& lhs, const Handle& rhs, Ints window_strides, Padding padding, CallSite site = {});
  Handle ConvWithGeneralPadding(const Handle& lhs, const Handle& rhs, Ints window_strides, Pads padding,
                                CallSite site = {});
  Handle ConvWithGeneralDimensions(const Handle& lhs, const Handle& rhs, Ints window_strides, Padding padding,
                                   const ConvolutionDimensionNumbers& dimension_numbers, CallSite site = {});
  Handle ConvGeneral(const Handle& lhs, const Handle& rhs, Ints window_strides, Pads padding,
                     const ConvolutionDimensionNumbers& dimension_numbers, CallSite site = {});
  Handle Convolution(const Handle& lhs, const Handle& rhs, const ConvolutionConfig& config, CallSite site = {});

  Handle Fft(const Handle& operand, FftType type, Ints lengths, CallSite site = {});

  // ---- Factorizations of the last two dimensions, real or complex. Several results are a tuple, of which only those
  // that are used are computed. An iteration gives NaN for a matrix that is not finite.

  Handle Cholesky(const Handle& a, bool lower, CallSite site = {});
  Handle TriangularSolve(const Handle& a, const Handle& b, const TriangularSolveOptions& options, CallSite site = {});
  // The x for which a x = b, where b has a column for each right-hand side.
  Handle Solve(const Handle& a, const Handle& b, CallSite site = {});
  // Likewise for a matrix of three equally long bands. The first element of `below` and the last of `above` are unused.
  Handle TridiagonalSolve(const Handle& below, const Handle& diagonal, const Handle& above, const Handle& b,
                          CallSite site = {});
  // (lu, S32 order): row i of l u is row order[i] of a. l lies below the diagonal, and has ones on it.
  Handle Lu(const Handle& a, CallSite site = {});
  // (q, r), or with pivoting (q, r, S32 order): column j of q r is column order[j] of a.
  Handle Qr(const Handle& a, const QrOptions& options = {}, CallSite site = {});
  // (ascending values, vectors as columns) of the Hermitian matrix that has one of a's triangles.
  Handle Eigh(const Handle& a, bool lower = true, CallSite site = {});
  // (u, descending values, the adjoint of v)
  Handle Svd(const Handle& a, bool full_matrices = false, CallSite site = {});
  // (h, q) and (t, z), for which a = q h q* = z t z*. A real t has a block of order 2 for each pair of complex
  // eigenvalues.
  Handle Hessenberg(const Handle& a, CallSite site = {});
  Handle Schur(const Handle& a, CallSite site = {});
  // (values, right vectors, left vectors), all complex. The vectors are columns of length 1.
  Handle Eig(const Handle& a, CallSite site = {});

  // ---- Applying a function of scalars. A reducer must be associative, with `init_value` as its identity.

  Handle Map(Handles operands, const Computation& computation, Handles static_operands = {}, CallSite site = {});
  Handle Reduce(const Handle& operand, const Handle& init_value, const Computation& computation,
                Ints dimensions_to_reduce, CallSite site = {});
  // The computation takes all the accumulators and then all the elements. With several operands, results are tuples.
  Handle VariadicReduce(Handles operands, Handles init_values, const Computation& computation,
                        Ints dimensions_to_reduce, CallSite site = {});
  // The running reduction, each element included.
  Handle Scan(const Handle& operand, const Handle& init_value, const Computation& computation, int64 dimension,
              bool reverse = false, CallSite site = {});
  Handle ReduceWindow(const Handle& operand, const Handle& init_value, const Computation& computation,
                      Ints window_dimensions, Ints window_strides, Padding padding, CallSite site = {});
  Handle ReduceWindowWithGeneralPadding(const Handle& operand, const Handle& init_value, const Computation& computation,
                                        Ints window_dimensions, Ints window_strides, Pads padding, CallSite site = {});
  Handle SelectAndScatter(const Handle& operand, const Computation& select, Ints window_dimensions, Ints window_strides,
                          Padding padding, const Handle& source, const Handle& init_value, const Computation& scatter,
                          CallSite site = {});
  Handle SelectAndScatterWithGeneralPadding(const Handle& operand, const Computation& select, Ints window_dimensions,
                                            Ints window_strides, Pads padding, const Handle& source,
                                            const Handle& init_value, const Computation& scatter, CallSite site = {});

  // ---- Sorting, always stable

  // Ascending along the last dimension, with NaNs last. SortKeyValue gives (keys, values).
  Handle Sort(const Handle& operand, CallSite site = {});
  Handle SortKeyValue(const Handle& keys, const Handle& values, CallSite site = {});
  // `less` takes two elements of the first operand, two of the second, and so on.
  Handle SortBy(Handles operands, const Computation& less, int64 dimension, CallSite site = {});
  // (values, S32 indices) of the largest along the last dimension.
  Handle TopK(const Handle& operand, int64 k, CallSite site = {});

  // ---- Control flow

  Handle While(const Computation& condition, const Computation& body, const Handle& init, CallSite site = {});
  Handle Conditional(const Handle& pred, const Computation& on_true, const Computation& on_false, Handles operands,
                     CallSite site = {});
  // An S32 `index` out of range chooses the last branch.
  Handle Switch(const Handle& index, ArraySlice<const Computation*> branches, Handles operands, CallSite site = {});
  Handle Call(const Computation& computation, Handles operands, CallSite site = {});
  // The identity, which the optimizer does not look through.
  Handle OptimizationBarrier(const Handle& operand, CallSite site = {});

  // ---- Random numbers. The first three draw afresh on every execution and iteration.

  // In [a, b).
  Handle RngUniform(const Handle& a, const Handle& b, const Shape& shape, CallSite site = {});
  Handle RngNormal(const Handle& mu, const Handle& sigma, const Shape& shape, CallSite site = {});
  Handle RngBernoulli(const Handle& mean, const Shape& shape, CallSite site = {});
  // (new state, bits), from a state of u64[2]: a key and a counter.
  Handle RngBitGenerator(RandomAlgorithm algorithm, const Handle& state, const Shape& shape, CallSite site = {});

  // ---- The host. Infeed, Outfeed and Trace run in the order in which they were enqueued, used or not.

  Handle Infeed(const Shape& shape, CallSite site = {});
  void Outfeed(const Handle& operand, CallSite site = {});
  // Writes the tag and the value to stderr.
  void Trace(const std::string& tag, const Handle& operand, CallSite site = {});
  // See RegisterCustomCallTarget, which must come first. A remote client has the targets that its server allows.
  Handle CustomCallOp(std::string_view call_target_name, Handles operands, const Shape& shape, CallSite site = {});

 private:
  friend struct internal::Access;
  Handle RefuseRaggedRows(size_t first, size_t other, CallSite site);

  std::shared_ptr<internal::BuilderState> state_;
};

}  // namespace ingot
