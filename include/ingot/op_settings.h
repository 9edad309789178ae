// The static settings that ComputationBuilder's methods take. docs/operations.md explains each with its operation.
#pragma once

#include <utility>
#include <vector>

#include "ingot/types.h"

namespace ingot {

struct PaddingConfigDimension {
  int64 edge_padding_low = 0;  // a negative edge crops
  int64 edge_padding_high = 0;
  int64 interior_padding = 0;
};
using PaddingConfig = std::vector<PaddingConfigDimension>;  // one entry for each dimension

enum class Padding {
  kSame,   // enough for ceil(size / stride) windows, with an odd cell on the high side
  kValid,  // none
};

// (low, high) for each dimension. Aborts unless the lists are equally long, with positive windows and strides.
INGOT_API std::vector<std::pair<int64, int64>> MakePadding(ArraySlice<int64> input_dimensions,
                                                           ArraySlice<int64> window_dimensions,
                                                           ArraySlice<int64> window_strides, Padding padding);

// Of a convolution with two spatial dimensions. The first four hold for the input and the output.
struct ConvolutionDimensionNumbers {
  int64 batch, feature, first_spatial, second_spatial;
  int64 kernel_output_feature, kernel_input_feature, kernel_first_spatial, kernel_second_spatial;
};

// Of a convolution with any number of spatial dimensions. An empty list means the default.
struct ConvolutionConfig {
  // One entry for each spatial dimension.
  std::vector<int64> strides = {};
  std::vector<std::pair<int64, int64>> padding = {};
  std::vector<int64> input_dilation = {};
  std::vector<int64> kernel_dilation = {};
  // Which dimensions are the batch, the feature and the spatial ones; for the kernel, the output feature, the input
  // feature and the spatial ones. By default 0, 1, 2...
  std::vector<int64> input_dimensions = {};
  std::vector<int64> kernel_dimensions = {};
  std::vector<int64> output_dimensions = {};
  int64 feature_group_count = 1;
  int64 batch_group_count = 1;
};

struct DotDimensionNumbers {
  std::vector<int64> lhs_contracting_dimensions = {};
  std::vector<int64> rhs_contracting_dimensions = {};
  std::vector<int64> lhs_batch_dimensions = {};
  std::vector<int64> rhs_batch_dimensions = {};
};

// These two have StableHLO's names and meanings.
struct GatherDimensionNumbers {
  std::vector<int64> offset_dims = {};
  std::vector<int64> collapsed_slice_dims = {};
  std::vector<int64> start_index_map = {};
  int64 index_vector_dim = 0;
  std::vector<int64> operand_batching_dims = {};
  std::vector<int64> start_indices_batching_dims = {};
};

struct ScatterDimensionNumbers {
  std::vector<int64> update_window_dims = {};
  std::vector<int64> inserted_window_dims = {};
  std::vector<int64> scatter_dims_to_operand_dims = {};
  int64 index_vector_dim = 0;
  std::vector<int64> input_batching_dims = {};
  std::vector<int64> scatter_indices_batching_dims = {};
};

enum class FftType { kForward, kInverse, kRealForward, kRealInverse };

struct TriangularSolveOptions {
  bool left_side = true;  // a x = b; otherwise x a = b
  bool lower = true;
  bool unit_diagonal = false;
  bool transpose_a = false;
  bool conjugate_a = false;
};

struct QrOptions {
  bool full_matrices = false;  // whether q is square
  bool pivoting = false;
};

enum class RandomAlgorithm { kThreeFry, kPhilox };

}  // namespace ingot
