#include "backends/opencl/backend.h"

#include "backends/gpu/backend.h"
#include "backends/opencl/device.h"
#include "backends/opencl/source.h"
#include "base/error.h"

namespace ingot::opencl {
namespace {

class OpenClBackend : public gpu::Backend {
  std::vector<std::string> Devices() const override { return DescribeDevices(); }
  const gpu::Device& device() const override { return ChosenDevice(); }
  target::Target TypicalTarget() const override { return gpu::TargetWith(256, 32 << 10, MaxArrays(1024)); }

  std::string Source(const gpu::Module& module, driver::Listing listing) const override {
    if (listing == driver::Listing::kLlvm)
      Unsupported("the opencl back end makes no LLVM IR; the stage asm is its OpenCL C");
    return SourceOf(module.code, module.target);
  }
};

}  // namespace

const driver::Backend& GetBackend() {
  static const OpenClBackend backend;
  return backend;
}

}  // namespace ingot::opencl
