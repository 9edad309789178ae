// The static settings of ops. ir/ops.h says which op takes which.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "ir/shapes.h"

namespace ingot::ir {

class Graph;

// An axis of an array of the result, which is found by its stride.
struct PaddedAxis {
  int64 result;  // counted depth first
  int64 elements;
  int64 stride;
  bool operator==(const PaddedAxis&) const = default;
};

// A promise about a vector of pred: it is true below a bounded axis's extent, which is the s64 parameter before it.
struct ExtentMask {
  std::vector<PaddedAxis> results;  // where nobody reads beyond the extent
  bool operator==(const ExtentMask&) const = default;
};

struct ParameterInfo {
  int64 number = 0;
  Shape shape;  // the only place in a graph where a layout is kept
  std::string name;
  // For a donated array of the entry: the array of the result, counted depth first, that takes over its memory.
  int64 aliased_result = -1;
  std::optional<ExtentMask> mask = {};
  bool operator==(const ParameterInfo&) const = default;
};

// An array in the default layout.
struct ConstantValue {
  std::shared_ptr<const Literal> literal;
  bool operator==(const ConstantValue& other) const;  // by shape and bits
};

struct IotaSpec {
  Shape shape;
  int64 dimension = 0;
  bool operator==(const IotaSpec&) const = default;
};

enum class Direction : std::uint8_t { kEq, kNe, kLt, kLe, kGt, kGe };

struct Comparison {
  Direction direction = Direction::kEq;
  bool total_order = false;  // floats: -NaN < -inf < -0 < +0 < inf < NaN
  bool operator==(const Comparison&) const = default;
};

struct Precision {
  int64 exponent_bits = 0;
  int64 mantissa_bits = 0;
  bool operator==(const Precision&) const = default;
};

struct BroadcastSpec {
  Dims sizes;    // of the result
  Dims mapping;  // the result dimension of each operand dimension, in any order; a size of 1 may stretch
  bool operator==(const BroadcastSpec&) const = default;
};

struct SliceSpec {
  Dims starts, limits, strides;
  bool operator==(const SliceSpec&) const = default;
};

struct PadSpec {
  Dims low, high, interior;
  bool operator==(const PadSpec&) const = default;
};

struct WindowDimension {
  int64 size = 1;
  int64 stride = 1;
  int64 pad_low = 0;
  int64 pad_high = 0;
  int64 dilation = 1;       // of the window
  int64 base_dilation = 1;  // of the operand
  bool reversed = false;    // convolution only
  bool operator==(const WindowDimension&) const = default;
};
using Window = std::vector<WindowDimension>;

// The dimension numbers of gather and, with StableHLO's names for scatter in brackets, of scatter.
struct IndexingSpec {
  Dims window_dims;            // offset_dims [update_window_dims]
  Dims collapsed_dims;         // collapsed_slice_dims [inserted_window_dims]
  Dims operand_batching_dims;  // [input_batching_dims]
  Dims indices_batching_dims;
  Dims index_map;  // start_index_map [scatter_dims_to_operand_dims]
  int64 index_vector_dim = 0;
  Dims slice_sizes;  // gather only
  // The operand's dimension that each of window_dims runs along.
  Dims SpannedDims(int64 operand_rank) const {
    return Complement(operand_rank, Joined(collapsed_dims, operand_batching_dims));
  }
  bool operator==(const IndexingSpec&) const = default;
};

// The operands have one type, or are both bytes. They are converted to the result's type first, except that narrow
// float results are accumulated in f32.
struct DotSpec {
  Dims lhs_batch, rhs_batch, lhs_contracting, rhs_contracting;
  PrimitiveType result_type = F32;
  Dims permutation = {};     // a transpose of the usual result (batch, lhs, rhs dimensions); empty for none
  bool allows_tf32 = false;  // whether the program asks for less than the highest precision
  // A promise, if 1 or -1: this is [2n, 2n] x [blocks, 2n, columns] -> [blocks, 2n, columns], and the matrix is the
  // Fourier transform in that direction of n real parts followed by n imaginary ones.
  int fourier = 0;
  bool operator==(const DotSpec&) const = default;
};

// Each list of dimension numbers is batch (kernel: output feature), feature (kernel: input feature), spatial...
struct ConvolutionSpec {
  Dims input, kernel, output;
  Window window;  // one per spatial dimension, with the kernel's sizes
  int64 feature_groups = 1;
  int64 batch_groups = 1;
  PrimitiveType result_type = F32;  // these two as in DotSpec
  bool allows_tf32 = false;
  bool operator==(const ConvolutionSpec&) const = default;
};

struct ScanSpec {
  int64 dimension = 0;
  bool reverse = false;
  bool operator==(const ScanSpec&) const = default;
};

// The callee's results are sums over the columns of matrices [batch..., rows, columns] that it never stores:
// reductions, and dots with a second operand [batch..., columns, features...]. The matrices are computed element by
// element from parameters and from dots of [batch..., rows, steps...] with [batch..., columns, steps...].
struct StreamSpec {
  // If the last operand is true, the margins would change no result. Each is a list of edges {a, b, c}, and lies where
  // a * row + b * column + c > 0 for all of them.
  std::vector<std::vector<Dims>> margins;
  bool operator==(const StreamSpec&) const = default;
};

// A promise that a loop counts a constant number of steps, and that no step touches what another writes.
struct IndependentSteps {
  bool operator==(const IndependentSteps&) const = default;
};

enum class DerivativeKind : std::uint8_t {
  kStopped,      // the results count as constants
  kRecomputed,   // reverse mode runs the callee again, rather than keep what it computed
  kForwardRule,  // (operands..., results..., the arguments' tangents...) -> the results' tangents
  kReverseRule,  // (operands..., results..., the results' cotangents...) -> the arguments' cotangents
  kRefused,      // there is no derivative, and the rule's name says why
};

// How to differentiate a call whose operands and results are arrays. Only src/transforms reads it.
struct Derivative {
  DerivativeKind kind = DerivativeKind::kStopped;
  std::shared_ptr<const Graph> rule = {};
  int64 arguments = 0;  // how many of the operands the rule covers, from the first
  bool operator==(const Derivative&) const = default;
};

enum class FftKind : std::uint8_t { kForward, kInverse, kRealForward, kRealInverse };

struct FftSpec {
  FftKind kind = FftKind::kForward;
  Dims lengths;
  bool operator==(const FftSpec&) const = default;
};

enum class Transposition : std::uint8_t { kNone, kTranspose, kAdjoint };

struct MatrixSpec {
  bool lower = true;
  bool left_side = true;
  bool unit_diagonal = false;
  Transposition transposition = Transposition::kNone;
  bool pivoting = false;
  bool full_matrices = false;
  bool perturbs = false;  // pivots that are nearly zero
  // Once complex arrays are split: how many real ones stand for each operand. Two then stand for each complex result.
  int64 planes = 0;
  bool operator==(const MatrixSpec&) const = default;
};

enum class RngAlgorithm : std::uint8_t { kDefault, kThreeFry, kPhilox };

struct RngBitsSpec {
  RngAlgorithm algorithm = RngAlgorithm::kDefault;
  Shape shape;
  bool operator==(const RngBitsSpec&) const = default;
};

enum class Distribution : std::uint8_t { kUniform, kNormal, kBernoulli };

struct RngSpec {
  Distribution distribution = Distribution::kUniform;
  Shape shape;
  bool operator==(const RngSpec&) const = default;
};

// A program's devices are numbered from 0. Each group communicates by itself, and its members' parts go in its order.
struct CollectiveSpec {
  std::vector<Dims> groups;  // of a permute: pairs of source and target
  int64 split_dimension = 0;
  int64 concat_dimension = 0;
  bool operator==(const CollectiveSpec&) const = default;
};

// For each device, which of a dimension's equal pieces it holds. Empty if every device holds all of it.
using Split = Dims;

struct Sharding {
  std::vector<Split> splits;  // one for each dimension
  Dims open = {};             // whole dimensions that may yet be split
  // Devices along it hold terms, whose sum is the array. Only at the edge of a program or of per-device code.
  Split unreduced = {};
  bool operator==(const Sharding&) const = default;
};

struct PerDeviceSpec {
  std::vector<Sharding> operands, results;
  Split instances;  // devices with the same number here run one instance of the body together
  bool operator==(const PerDeviceSpec&) const = default;
};

enum class HostCallKind : std::uint8_t {
  kInfeed,
  kOutfeed,
  kTrace,
  kCustomCall,
  kAssert,  // ends the run, with the config as the message, unless its scalar operand is true
  // What collectives become. Each moves any number of arrays, and has a result for each.
  kDeviceId,
  kGather,    // the members' operands, one after another
  kAllToAll,  // part i of member j's result is part j of member i's operand
  kSend,      // the first member's operand, for the others; zeros for a device that is sent nothing
};

// What the host is told about a call. Passes may change how a node presents the same bytes (tuples flattened, complex
// numbers as pairs), so the host reads the shapes here.
struct HostCallSite {
  HostCallKind kind = HostCallKind::kCustomCall;
  std::string name;    // the target or the tag
  std::string config;  // the target's own settings
  std::vector<Shape> operand_shapes;
  Shape result_shape;
  bool has_effects = true;
  std::vector<Dims> groups = {};
  // Empty, or for each array of the result: the array of the operands whose value it starts with, or -1.
  Dims aliases = {};
  int64 device = 0;                         // the one that makes the call for all, until the program is partitioned
  static constexpr int64 kEachDevice = -1;  // with its own pieces of the operands
  bool operator==(const HostCallSite&) const = default;
};

struct HostCallSpec {
  HostCallSite site;
  Shape shape;  // the node's
  bool operator==(const HostCallSpec&) const = default;
};

using Attributes = std::variant<std::monostate, int64, Dims, PrimitiveType, ParameterInfo, ConstantValue, IotaSpec,
                                Comparison, Precision, BroadcastSpec, SliceSpec, PadSpec, Window, IndexingSpec, DotSpec,
                                ConvolutionSpec, ScanSpec, FftSpec, MatrixSpec, RngBitsSpec, RngSpec, HostCallSpec,
                                CollectiveSpec, Sharding, PerDeviceSpec, StreamSpec, IndependentSteps, Derivative>;

}  // namespace ingot::ir
