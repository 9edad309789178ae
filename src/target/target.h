// What a machine has, and what things cost on it.
#pragma once

#include <string>

#include "ingot/types.h"

namespace ingot::target {

// Reads whose lanes span at most this many vectors are loads and shuffles rather than gathers.
inline constexpr int64 kMaxShuffledVectors = 8;

inline constexpr int kWarpSize = 32;

// The facts that speed depends on, and results do not. The defaults describe a small x86-64 server.
struct Hardware {
  std::string cpu = {};     // LLVM's name, such as "znver5" or "sm_90"
  std::string triple = {};  // empty if it could be this machine's
  int64 cores = 1;          // on a GPU, multiprocessors
  int64 l1_bytes = 32 << 10;
  int64 l2_bytes = 512 << 10;
  int64 l3_bytes = 32 << 20;
  int64 cores_per_l3 = 8;
  double gigahertz = 3;
  double multiplies_per_cycle = 2;    // fused multiply-adds on whole vectors
  double instructions_per_cycle = 2;  // of mixed vector code, with its loads
  // What one core can stream from each level.
  double l2_bytes_per_cycle = 32;
  double l3_bytes_per_cycle = 16;
  double memory_bytes_per_cycle = 6;
  double memory_gigabytes_per_second = 200;  // for all cores together
  double launch_seconds = 5e-9;              // to start a kernel
  double fork_seconds = 1.5e-6;              // to start and join other threads, and for each of them
  double fork_seconds_per_thread = 1e-7;
  // On 16-bit floats, for a GPU's library, and for the matrix instructions of single warps.
  double matrix_teraflops = 0;
  double warp_matrix_teraflops = 0;

  bool is_gpu() const { return cpu.starts_with("sm_"); }
};

struct Target {
  int vector_bytes = 16;
  int vector_registers = 16;
  bool has_fma = false;
  bool has_half_conversion = false;  // kHalfToFloat and kFloatToHalf
  bool has_scale = false;            // kScale, kExponent and kMantissa
  bool has_fast_lookup = false;      // kPermute, and kLookup is one shuffle for tables of up to two vectors
  bool has_cheap_masks = false;      // masked loads and stores cost what plain ones do
  bool has_estimates = false;        // kRsqrtEstimate
  // What kDotWords multiplies.
  bool has_short_products = false;       // s16 by s16
  bool has_byte_products = false;        // s8 by s8, and u8 by u8
  bool has_mixed_byte_products = false;  // u8 by s8
  bool has_byte_matrices = false;        // any bytes, two rows by two columns
  bool has_brain_products = false;       // bf16 by bf16, flushing subnormals
  bool has_doubles = true;
  bool fast_math = false;

  // On a GPU a thread runs scalar code. Its vectors only move data, and are aligned to their size.
  int group_size = 0;                 // the threads that share memory and barriers, unless a kernel says otherwise
  int64 shared_bytes = 0;             // of a group
  int64 most_shared_bytes = 0;        // for a kernel that asks for more
  int64 max_arrays = int64{1} << 30;  // that one kernel can be given
  bool has_warps = false;             // kExchange, kBallot, kWarpBarrier, and kFetchAdd in shared memory
  bool has_tensor_cores = false;   // kMultiplyMatrices, kLoadMatrices, asynchronous copies, and the other news of sm_80
  bool has_exp_estimate = false;   // kExp2Estimate
  bool has_free_barriers = false;  // which may stand in any branch or loop that a whole group takes
  bool shares_flags = false;       // kPoll sees what the host, or a group that has started, publishes
  bool has_matrix_library = false;

  bool may_open_lapack = false;  // on a CPU, unless the code is for an object file

  Hardware hardware = {};

  // Whether one thread computes on vectors, and keeps its data in caches. Otherwise threads come in groups.
  bool has_vectors() const { return group_size == 0; }
  bool has_groups() const { return group_size > 0; }
  // Whether a loop and its branches cost no launches.
  bool has_native_loops() const { return group_size == 0; }
  // Whether matrix instructions take operands of this type.
  bool MultipliesMatrices(PrimitiveType type, bool allows_tf32) const {
    return has_tensor_cores &&
           (type == F16 || type == BF16 || type == S8 || type == U8 || (type == F32 && allows_tf32));
  }
};

// The same instruction set on the hardware that stands for all that have it. Whatever can change the order of a sum is
// chosen for this, so that results do not depend on caches or cores.
Target ReferenceOf(Target target);

}  // namespace ingot::target
