// Stands in for cuBLASLt, under NVIDIA's own declarations. It multiplies matrices as they describe: column-major.
#include <cublasLt.h>

#include <cstring>
#include <utility>
#include <vector>

#include "driver_double.h"
#include "simulator/halves.h"

using namespace driver_double;

namespace {

struct Product {
  cublasComputeType_t compute;
  int32_t transposes_a = CUBLAS_OP_N;
  int32_t transposes_b = CUBLAS_OP_N;
  uint32_t epilogue = CUBLASLT_EPILOGUE_DEFAULT;
  const void* bias = nullptr;
};

struct Layout {
  cudaDataType type;
  uint64_t rows;
  uint64_t columns;
  int64_t leading;
  int32_t batch = 1;
  int64_t batch_stride = 0;

  size_t width() const { return type == CUDA_R_64F ? 8 : type == CUDA_R_32F ? 4 : 2; }

  std::byte* At(const void* start, int64_t matrix, uint64_t row, uint64_t column) const {
    const uint64_t position = matrix * batch_stride + column * leading + row;
    return Bytes(reinterpret_cast<CUdeviceptr>(start) + width() * position, width());
  }

  // Column by column, or else row by row.
  std::vector<double> Read(const void* start, int64_t matrix, bool by_columns) const {
    std::vector<double> values(rows * columns);
    for (uint64_t i = 0; i < values.size(); ++i) {
      const std::byte* element =
          by_columns ? At(start, matrix, i % rows, i / rows) : At(start, matrix, i / columns, i % columns);
      values[i] = type == CUDA_R_64F ? *reinterpret_cast<const double*>(element)
                  : type == CUDA_R_32F
                      ? *reinterpret_cast<const float*>(element)
                      : simulator::FromHalf(*reinterpret_cast<const uint16_t*>(element), type == CUDA_R_16BF);
    }
    return values;
  }

  void Write(std::byte* element, double value) const {
    if (type == CUDA_R_64F) {
      *reinterpret_cast<double*>(element) = value;
    } else if (type == CUDA_R_32F) {
      *reinterpret_cast<float*>(element) = static_cast<float>(value);
    } else {
      *reinterpret_cast<uint16_t*>(element) = simulator::ToHalf(value, type == CUDA_R_16BF);
    }
  }
};

template <class T>
double Dot(const double* a, const double* b, uint64_t depth) {
  T sum = 0;
  for (uint64_t k = 0; k < depth; ++k) sum += static_cast<T>(a[k]) * static_cast<T>(b[k]);
  return sum;
}

template <class T>
cublasStatus_t Set(T& field, const void* value, size_t bytes) {
  if (bytes != sizeof(T)) return CUBLAS_STATUS_INVALID_VALUE;
  std::memcpy(static_cast<void*>(&field), value, bytes);
  return CUBLAS_STATUS_SUCCESS;
}

template <class Handle, class T>
cublasStatus_t Create(Handle* handle, T object) {
  *handle = reinterpret_cast<Handle>(new T(object));
  return CUBLAS_STATUS_SUCCESS;
}

template <class T>
cublasStatus_t Destroy(void* handle) {
  delete static_cast<T*>(handle);
  return CUBLAS_STATUS_SUCCESS;
}

const Layout& LayoutOf(cublasLtMatrixLayout_t handle) { return *reinterpret_cast<const Layout*>(handle); }

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
cublasStatus_t cublasLtCreate(cublasLtHandle_t* handle) {
  *handle = nullptr;
  return std::getenv("DOUBLE_NO_BLAS") != nullptr ? CUBLAS_STATUS_NOT_INITIALIZED : CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmulDescCreate(cublasLtMatmulDesc_t* product, cublasComputeType_t compute,
                                        cudaDataType_t scale) {
  Expect(scale == (compute == CUBLAS_COMPUTE_64F ? CUDA_R_64F : CUDA_R_32F),
         "the scale type does not suit the compute type");
  return Create(product, Product{compute});
}

cublasStatus_t cublasLtMatmulDescSetAttribute(cublasLtMatmulDesc_t handle, cublasLtMatmulDescAttributes_t what,
                                              const void* value, size_t bytes) {
  auto& product = *reinterpret_cast<Product*>(handle);
  if (what == CUBLASLT_MATMUL_DESC_EPILOGUE) return Set(product.epilogue, value, bytes);
  if (what == CUBLASLT_MATMUL_DESC_BIAS_POINTER) return Set(product.bias, value, bytes);
  Expect(what == CUBLASLT_MATMUL_DESC_TRANSA || what == CUBLASLT_MATMUL_DESC_TRANSB, "an unexpected attribute");
  return Set(what == CUBLASLT_MATMUL_DESC_TRANSA ? product.transposes_a : product.transposes_b, value, bytes);
}

cublasStatus_t cublasLtMatrixLayoutCreate(cublasLtMatrixLayout_t* layout, cudaDataType type, uint64_t rows,
                                          uint64_t columns, int64_t leading) {
  Expect(type == CUDA_R_16F || type == CUDA_R_16BF || type == CUDA_R_32F || type == CUDA_R_64F, "an unexpected type");
  Expect(std::cmp_greater_equal(leading, rows), "columns overlap");
  return Create(layout, Layout{type, rows, columns, leading});
}

cublasStatus_t cublasLtMatrixLayoutSetAttribute(cublasLtMatrixLayout_t handle, cublasLtMatrixLayoutAttribute_t what,
                                                const void* value, size_t bytes) {
  auto& layout = *reinterpret_cast<Layout*>(handle);
  if (what == CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT) return Set(layout.batch, value, bytes);
  Expect(what == CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, "an unexpected attribute");
  return Set(layout.batch_stride, value, bytes);
}

cublasStatus_t cublasLtMatmulPreferenceCreate(cublasLtMatmulPreference_t* preference) {
  return Create(preference, uint64_t{0});
}

cublasStatus_t cublasLtMatmulPreferenceSetAttribute(cublasLtMatmulPreference_t handle,
                                                    cublasLtMatmulPreferenceAttributes_t what, const void* value,
                                                    size_t bytes) {
  if (what == CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES) return Set(*reinterpret_cast<uint64_t*>(handle), value, bytes);
  uint32_t setting = 0;
  const cublasStatus_t status = Set(setting, value, bytes);
  Expect(what == CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK
             ? setting == CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE
             : what >= CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES && what <= CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES,
         "an unexpected preference");
  return status;
}

cublasStatus_t cublasLtMatmulDescDestroy(cublasLtMatmulDesc_t product) { return Destroy<Product>(product); }
cublasStatus_t cublasLtMatrixLayoutDestroy(cublasLtMatrixLayout_t layout) { return Destroy<Layout>(layout); }
cublasStatus_t cublasLtMatmulPreferenceDestroy(cublasLtMatmulPreference_t preference) {
  return Destroy<uint64_t>(preference);
}

cublasStatus_t cublasLtMatmulAlgoGetHeuristic(cublasLtHandle_t /*handle*/, cublasLtMatmulDesc_t /*product*/,
                                              cublasLtMatrixLayout_t a, cublasLtMatrixLayout_t b,
                                              cublasLtMatrixLayout_t c, cublasLtMatrixLayout_t d,
                                              cublasLtMatmulPreference_t preference, int wanted,
                                              cublasLtMatmulHeuristicResult_t* results, int* found) {
  Expect(wanted == 1 && LayoutOf(a).type == LayoutOf(b).type && c == d && LayoutOf(d).batch <= 65535,
         "an unexpected product");
  *results = {.algo = {{7}}, .workspaceSize = *reinterpret_cast<uint64_t*>(preference)};
  *found = std::getenv("DOUBLE_NO_ALGORITHM") != nullptr ? 0 : 1;
  return *found == 0 ? CUBLAS_STATUS_NOT_SUPPORTED : CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmul(cublasLtHandle_t /*handle*/, cublasLtMatmulDesc_t description, const void* alpha,
                              const void* a, cublasLtMatrixLayout_t a_layout, const void* b,
                              cublasLtMatrixLayout_t b_layout, const void* beta, const void* c,
                              cublasLtMatrixLayout_t /*c_layout*/, void* d, cublasLtMatrixLayout_t d_layout,
                              const cublasLtMatmulAlgo_t* algorithm, void* workspace, size_t workspace_bytes,
                              cudaStream_t stream) {
  Expect(algorithm->data[0] == 7 && reinterpret_cast<CUdeviceptr>(workspace) % 256 == 0,
         "a bad algorithm or workspace");
  const Product product = *reinterpret_cast<const Product*>(description);
  const bool is_double = product.compute == CUBLAS_COMPUTE_64F;
  const auto factor = [&](const void* at) {
    return is_double ? *static_cast<const double*>(at) : *static_cast<const float*>(at);
  };
  const bool adds = factor(beta) == 1;
  const bool has_bias = product.epilogue == CUBLASLT_EPILOGUE_BIAS;
  Expect(
      factor(alpha) == 1 && (adds || factor(beta) == 0) && (has_bias || product.epilogue == CUBLASLT_EPILOGUE_DEFAULT),
      "unexpected factors or epilogue");
  Submit(stream, [=, x = LayoutOf(a_layout), y = LayoutOf(b_layout), z = LayoutOf(d_layout)] {
    Bytes(reinterpret_cast<CUdeviceptr>(workspace), workspace_bytes);
    Count(x.type == CUDA_R_16BF                             ? "bf16 products"
          : product.compute == CUBLAS_COMPUTE_32F_FAST_TF32 ? "tf32 products"
                                                            : "products");
    const bool transposes_a = product.transposes_a == CUBLAS_OP_T;
    const bool transposes_b = product.transposes_b == CUBLAS_OP_T;
    const uint64_t depth = transposes_a ? x.rows : x.columns;
    Expect(z.rows == (transposes_a ? x.columns : x.rows) && z.columns == (transposes_b ? y.rows : y.columns) &&
               depth == (transposes_b ? y.columns : y.rows) && x.batch == z.batch && y.batch == z.batch,
           "the matrices' sizes do not agree");
    for (int64_t matrix = 0; matrix < z.batch; ++matrix) {
      const std::vector<double> rows = x.Read(a, matrix, transposes_a);
      const std::vector<double> columns = y.Read(b, matrix, !transposes_b);
      // A bias has an element for each row.
      const std::vector<double> addend = has_bias ? Layout{z.type, z.rows, z.columns, 0}.Read(product.bias, 0, true)
                                         : adds   ? z.Read(c, matrix, true)
                                                  : std::vector<double>(z.rows * z.columns, -0.0);
      for (uint64_t column = 0; column < z.columns; ++column) {
        for (uint64_t row = 0; row < z.rows; ++row) {
          z.Write(z.At(d, matrix, row, column),
                  (is_double ? Dot<double> : Dot<float>)(rows.data() + row * depth, columns.data() + column * depth,
                                                         depth) +
                      addend[column * z.rows + row]);
        }
      }
    }
  });
  return CUBLAS_STATUS_SUCCESS;
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
