// Matrix products through cuBLASLt. Every call needs the device's context to be current.
#pragma once

#include <memory>

#include "backends/cuda/driver.h"
#include "backends/gpu/device.h"

namespace ingot::cuda {

class Blas {
 public:
  // One product's descriptors and algorithm.
  struct Plan;

  static constexpr int64 kWorkspaceBytes = 32 << 20;

  // Null if the library is absent, or does not work with this driver.
  static std::unique_ptr<Blas> Open();
  ~Blas();

  std::shared_ptr<const Plan> Prepare(const schedule::LibraryProduct& product) const;
  // The matrices are a, b, the result and any addend. Work that shares a workspace must be on one stream.
  void Multiply(const Plan& plan, std::span<const Address> matrices, Address workspace, Handle stream,
                const gpu::Device& device) const;

 private:
  struct Library;

  explicit Blas(std::unique_ptr<Library> library);

  std::unique_ptr<Library> library_;
};

}  // namespace ingot::cuda
