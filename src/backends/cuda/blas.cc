// cuBLAS is column-major, where a row-major matrix reads as its transpose. So it is asked for b' a' = (a b)'.
#include "backends/cuda/blas.h"

#include <array>
#include <numeric>

#include "base/error.h"

namespace ingot::cuda {

// In the unnamed namespace, it would crash GCC 13.
struct Heuristic {
  std::array<uint64, 8> algorithm;
  size_t workspace_bytes;
  Result state;
  float waves;
  std::array<int, 4> reserved;
};

namespace {

enum DataType : std::uint8_t { kReal32 = 0, kReal64 = 1, kReal16 = 2, kRealBrain16 = 14 };
enum ComputeType : std::uint8_t { kCompute32 = 68, kCompute64 = 70, kComputeTf32 = 77 };
enum ProductAttribute : std::uint8_t { kTransposeFirst = 3, kTransposeSecond, kEpilogue = 7, kBias };
constexpr uint32 kAddsBias = 4;
enum LayoutAttribute : std::uint8_t { kBatchCount = 5, kBatchStride };
enum Preference : std::uint8_t { kMaxWorkspace = 1, kReductionSchemes = 3, kAlignmentOfFirst = 5 };

// Partial sums stay in the type that they are computed in, and are added in a fixed order.
constexpr uint32 kReduceInComputeType = 2;
constexpr uint32 kArrayAlignment = 16;
constexpr Result kAllocationFailed = 3;
constexpr Result kNotSupported = 15;

DataType DataTypeOf(PrimitiveType type) {
  return type == F16 ? kReal16 : type == BF16 ? kRealBrain16 : type == F32 ? kReal32 : kReal64;
}

void Check(Result status, const char* doing) {
  if (status == 0) return;
  throw Error(status == kAllocationFailed ? StatusCode::kResourceExhausted : StatusCode::kInternal,
              fmt::format("cuBLASLt failed with status {} while {}", status, doing));
}

using Owned = std::unique_ptr<void, Result (*)(Handle)>;
using Setter = Result (*)(Handle, int, const void*, size_t);

template <class T>
void Set(Setter setter, const Owned& object, int attribute, T value) {
  Check(setter(object.get(), attribute, &value, sizeof(value)), "describing a product");
}

template <class... Settings, class... Given>
Owned Create(Result (*create)(Handle*, Settings...), Result (*destroy)(Handle), Given... settings) {
  Handle object = nullptr;
  Check(create(&object, settings...), "describing a product");
  return {object, destroy};
}

}  // namespace

struct Blas::Library {
  const SharedLibrary library =
      SharedLibrary::Open({"libcublasLt.so.13", "libcublasLt.so.12", "libcublasLt.so.11"}, "cuBLASLt");
  Handle handle = nullptr;

#define INGOT_BLAS_FUNCTION(name, ...) \
  Result (*const name)(__VA_ARGS__) = library.Get<Result(__VA_ARGS__)>("cublasLt" #name)
  INGOT_BLAS_FUNCTION(Create, Handle* handle);
  INGOT_BLAS_FUNCTION(MatmulDescCreate, Handle* product, int compute_type, int scale_type);
  INGOT_BLAS_FUNCTION(MatmulDescSetAttribute, Handle product, int attribute, const void* value, size_t bytes);
  INGOT_BLAS_FUNCTION(MatmulDescDestroy, Handle product);
  INGOT_BLAS_FUNCTION(MatrixLayoutCreate, Handle* layout, int type, uint64 rows, uint64 columns, int64 stride);
  INGOT_BLAS_FUNCTION(MatrixLayoutSetAttribute, Handle layout, int attribute, const void* value, size_t bytes);
  INGOT_BLAS_FUNCTION(MatrixLayoutDestroy, Handle layout);
  INGOT_BLAS_FUNCTION(MatmulPreferenceCreate, Handle* preference);
  INGOT_BLAS_FUNCTION(MatmulPreferenceSetAttribute, Handle preference, int attribute, const void* value, size_t bytes);
  INGOT_BLAS_FUNCTION(MatmulPreferenceDestroy, Handle preference);
  INGOT_BLAS_FUNCTION(MatmulAlgoGetHeuristic, Handle handle, Handle product, Handle a, Handle b, Handle c, Handle d,
                      Handle preference, int wanted, Heuristic* results, int* found);
  INGOT_BLAS_FUNCTION(Matmul, Handle handle, Handle product, const void* alpha, Address a, Handle a_layout, Address b,
                      Handle b_layout, const void* beta, Address c, Handle c_layout, Address d, Handle d_layout,
                      const void* algorithm, Address workspace, size_t workspace_bytes, Handle stream);
#undef INGOT_BLAS_FUNCTION
};

struct Blas::Plan {
  Owned product;
  Owned a;
  Owned b;
  Owned result;
  bool is_double;
  bool has_bias;
  Heuristic choice = {};
};

Blas::Blas(std::unique_ptr<Library> library) : library_(std::move(library)) {}
Blas::~Blas() = default;

std::unique_ptr<Blas> Blas::Open() {
  std::unique_ptr<Library> library;
  const Status opened = Guard([&] { library = std::make_unique<Library>(); });
  if (!opened.ok() || library->Create(&library->handle) != 0) return nullptr;
  return std::unique_ptr<Blas>(new Blas(std::move(library)));
}

std::shared_ptr<const Blas::Plan> Blas::Prepare(const schedule::LibraryProduct& product) const {
  using Matrix = schedule::LibraryProduct::Matrix;
  const Library& lt = *library_;
  // Of row-major matrices with these sizes, or the reverse if they are stored transposed.
  const auto layout = [&](PrimitiveType type, int64 rows, int64 columns, const Matrix& matrix) {
    if (matrix.is_transposed) std::swap(rows, columns);
    Owned made = Create(lt.MatrixLayoutCreate, lt.MatrixLayoutDestroy, DataTypeOf(type), columns, rows, matrix.stride);
    Set(lt.MatrixLayoutSetAttribute, made, kBatchCount, static_cast<int32>(product.batch));
    Set(lt.MatrixLayoutSetAttribute, made, kBatchStride, matrix.batch_stride);
    return made;
  };
  const bool is_double = product.type == F64;
  const ComputeType compute = is_double                                    ? kCompute64
                              : product.type == F32 && product.allows_tf32 ? kComputeTf32
                                                                           : kCompute32;
  auto plan = std::make_shared<Plan>(
      Plan{Create(lt.MatmulDescCreate, lt.MatmulDescDestroy, compute, is_double ? kReal64 : kReal32),
           layout(product.type, product.rows, product.depth, product.a),
           layout(product.type, product.depth, product.columns, product.b),
           layout(product.result_type, product.rows, product.columns, product.result), is_double, product.is_bias});
  Set(lt.MatmulDescSetAttribute, plan->product, kTransposeFirst, int32{product.b.is_transposed ? 1 : 0});
  Set(lt.MatmulDescSetAttribute, plan->product, kTransposeSecond, int32{product.a.is_transposed ? 1 : 0});
  if (product.is_bias) {
    Set(lt.MatmulDescSetAttribute, plan->product, kEpilogue, kAddsBias);
    // The choice of an algorithm looks at how the address is aligned, and does not read it.
    Set(lt.MatmulDescSetAttribute, plan->product, kBias, Address{kArrayAlignment});
  }

  const Owned preference = Create(lt.MatmulPreferenceCreate, lt.MatmulPreferenceDestroy);
  Set(lt.MatmulPreferenceSetAttribute, preference, kMaxWorkspace, uint64{kWorkspaceBytes});
  Set(lt.MatmulPreferenceSetAttribute, preference, kReductionSchemes, kReduceInComputeType);
  // Each matrix of a batch must have the alignment too.
  const std::array matrices = {
      product.b, product.a, product.is_bias ? product.result : product.addend.value_or(product.result), product.result};
  for (int i = 0; i < std::ssize(matrices); ++i) {
    const int64 bytes =
        std::gcd(matrices[i].offset, matrices[i].batch_stride) * ByteWidth(i < 2 ? product.type : product.result_type);
    Set(lt.MatmulPreferenceSetAttribute, preference, kAlignmentOfFirst + i,
        static_cast<uint32>(std::gcd(bytes, int64{kArrayAlignment})));
  }
  int found = 0;
  const Result status =
      lt.MatmulAlgoGetHeuristic(lt.handle, plan->product.get(), plan->b.get(), plan->a.get(), plan->result.get(),
                                plan->result.get(), preference.get(), 1, &plan->choice, &found);
  if (status == kNotSupported || (status == 0 && found == 0)) {
    Unsupported("cuBLASLt has no algorithm for a {} product of {} by {} by {}", InfoOf(product.type).name, product.rows,
                product.depth, product.columns);
  }
  Check(status, "choosing an algorithm");
  return plan;
}

void Blas::Multiply(const Plan& plan, std::span<const Address> matrices, Address workspace, Handle stream,
                    const gpu::Device& device) const {
  static constexpr std::array<float, 2> kSingles = {0, 1};
  static constexpr std::array<double, 2> kDoubles = {0, 1};
  const auto factor = [&](size_t i) { return plan.is_double ? static_cast<const void*>(&kDoubles[i]) : &kSingles[i]; };
  const bool adds_matrix = matrices.size() > 3 && !plan.has_bias;
  if (plan.has_bias) Set(library_->MatmulDescSetAttribute, plan.product, kBias, matrices[3]);
  const auto multiply = [&] {
    return library_->Matmul(library_->handle, plan.product.get(), factor(1), matrices[1], plan.b.get(), matrices[0],
                            plan.a.get(), factor(adds_matrix ? 1 : 0), matrices[adds_matrix ? 3 : 2], plan.result.get(),
                            matrices[2], plan.result.get(), plan.choice.algorithm.data(), workspace, kWorkspaceBytes,
                            stream);
  };
  Check(device.WithRoom(multiply, [](Result status) { return status == kAllocationFailed; }), "multiplying");
}

}  // namespace ingot::cuda
