// A module as PTX on a device, with its batches replayed as CUDA graphs.
#pragma once

#include <mutex>
#include <optional>

#include "backends/cuda/blas.h"
#include "backends/cuda/loop_nodes.h"
#include "backends/gpu/device.h"
#include "codegen/machine.h"

namespace ingot::cuda {

// What all programs on a device share.
struct Session {
  const gpu::Device& device;
  Handle context = nullptr;
  Handle stream = nullptr;
  // Graphs are recorded on a stream of their own, which runs nothing, so that other threads' work stays out of them.
  Handle recording_stream = nullptr;
  // Held while a batch is issued or recorded. One product may be several kernels that share the workspace.
  std::mutex issuing;
  std::unique_ptr<Blas> blas;
  runtime::Allocation blas_workspace;
  std::optional<std::unique_ptr<LoopNodes>> loop_nodes;  // opened by the first loop that needs them
};

// Later devices run the same PTX.
codegen::Machine MachineFor(const target::Target& target);

std::unique_ptr<gpu::Code> LoadCode(const gpu::Module& module, const std::string& ptx, Session& session);

inline Address AddressOf(const std::byte* allocation) { return reinterpret_cast<Address>(allocation); }

}  // namespace ingot::cuda
