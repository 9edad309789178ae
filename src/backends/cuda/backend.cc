#include "backends/cuda/backend.h"

#include <array>
#include <bit>

#include "backends/cuda/code.h"
#include "backends/cuda/pinned.h"
#include "backends/gpu/backend.h"
#include "base/error.h"
#include "codegen/compile.h"

namespace ingot::cuda {
namespace {

constexpr int kOldestCapability = 60;
constexpr int kTypicalCapability = 80;
constexpr unsigned kNonBlockingStream = 1;
enum Attribute : std::uint8_t { kCapabilityMajor = 75, kCapabilityMinor };

struct Description {
  int device = 0;
  std::string name;
  int64 memory_bytes = 0;
  int capability = 0;
};

Description Describe(int ordinal) {
  const Driver& cu = Driver::Get();
  const auto check = [&](Result result) { cu.Check(result, "describing a device"); };
  int device = 0;
  std::array<char, 256> name = {};
  size_t bytes = 0;
  int major = 0;
  int minor = 0;
  check(cu.DeviceGet(&device, ordinal));
  check(cu.DeviceGetName(name.data(), name.size() - 1, device));
  check(cu.DeviceTotalMem(&bytes, device));
  check(cu.DeviceGetAttribute(&major, kCapabilityMajor, device));
  check(cu.DeviceGetAttribute(&minor, kCapabilityMinor, device));
  return {device, name.data(), static_cast<int64>(bytes), 10 * major + minor};
}

// An allocation is its address on the device.
class CudaDevice : public gpu::Device {
 public:
  explicit CudaDevice(const Description& gpu) : Device(gpu.name, gpu.memory_bytes), capability_(gpu.capability) {
    if (capability_ < kOldestCapability)
      Unsupported("{} is sm_{}, and Ingot needs sm_{} or later", name(), capability_, kOldestCapability);
    cu_.Check(cu_.DevicePrimaryCtxRetain(&session_.context, gpu.device), "opening the device");
    const InContext context(session_.context);
    for (Handle* stream : {&session_.stream, &session_.recording_stream})
      cu_.Check(cu_.StreamCreate(stream, kNonBlockingStream), "opening the device");
    clear_flag_ = flags_.Take().device;
    // Before sm_80 there are no bf16 products, and the library's others would not be worth a second path.
    if (capability_ >= kTypicalCapability) session_.blas = Blas::Open();
  }

  target::Target target() const override { return cuda::TargetFor(capability_, session_.blas != nullptr); }

  std::string Translate(const gpu::Module& module) const override {
    return module.code.functions.empty() ? "" : codegen::AssemblyText(module.code, MachineFor(module.target));
  }

  std::unique_ptr<gpu::Code> Load(const gpu::Module& module, const std::string& ptx) const override {
    if (!module.products.empty()) {
      const std::lock_guard lock(workspace_mutex_);
      if (session_.blas_workspace.size() == 0)
        session_.blas_workspace = runtime::Allocation(Blas::kWorkspaceBytes, "cuBLASLt's workspace", *this);
    }
    return LoadCode(module, ptx, session_);
  }

  void Wait() const override {
    const InContext context(session_.context);
    cu_.Check(cu_.StreamSynchronize(session_.stream), "running a program");
  }

  std::byte* ClearFlag() const override { return std::bit_cast<std::byte*>(clear_flag_); }

  void Watch(const std::atomic<int32>& flag, const std::function<void(std::byte*)>& enqueue) const override {
    const InContext context(session_.context);
    flags_.Watch(flag, session_.stream, [&](Address word) { enqueue(std::bit_cast<std::byte*>(word)); });
  }

  void Write(std::byte* allocation, int64 offset, const void* source, int64 bytes) const override {
    const InContext context(session_.context);
    transfers_.Write(AddressOf(allocation) + offset, static_cast<const std::byte*>(source), bytes, session_.stream);
  }

  void Read(const std::byte* allocation, int64 offset, void* destination, int64 bytes) const override {
    const InContext context(session_.context);
    transfers_.Read(static_cast<std::byte*>(destination), AddressOf(allocation) + offset, bytes, session_.stream);
  }

  void* cuda_stream() const override { return session_.stream; }

  int capability() const { return capability_; }

 private:
  std::byte* TryAllocate(int64 bytes) const override {
    const InContext context(session_.context);
    Address address = 0;
    const Result result = cu_.MemAlloc(&address, bytes);
    if (result == kOutOfMemory) return nullptr;
    cu_.Check(result, "allocating an array");
    return std::bit_cast<std::byte*>(address);
  }

  void Release(std::byte* allocation) const noexcept override {
    const InContext context(session_.context);
    // A run that was only started may still use it.
    cu_.StreamSynchronize(session_.stream);
    cu_.MemFree(AddressOf(allocation));
  }

  const Driver& cu_ = Driver::Get();
  const int capability_;
  mutable Session session_{*this};
  mutable Transfers transfers_;
  mutable Flags flags_;
  Address clear_flag_ = 0;
  mutable std::mutex workspace_mutex_;
};

class CudaBackend : public gpu::Backend {
  std::vector<std::string> Devices() const override {
    int count = 0;
    Driver::Get().Check(Driver::Get().DeviceGetCount(&count), "counting devices");
    std::vector<std::string> lines;
    for (int ordinal = 0; ordinal < count; ++ordinal) {
      const Description gpu = Describe(ordinal);
      lines.push_back(fmt::format("{}: {}, {} MiB, sm_{}", ordinal, gpu.name, gpu.memory_bytes >> 20, gpu.capability));
    }
    return lines;
  }

  std::string CacheKey(const Options& options) const override {
    if (options.profile) return "";
    return fmt::format("sm_{} {} {}", device().capability(), device().target().has_matrix_library, options.fast_math);
  }

  const CudaDevice& device() const override {
    static const CudaDevice& first = *new CudaDevice(Describe(0));  // never destroyed: the driver may be gone by then
    return first;
  }

  target::Target TypicalTarget() const override { return cuda::TargetFor(kTypicalCapability, true); }

  std::string Source(const gpu::Module& module, driver::Listing listing) const override {
    const codegen::Machine machine = MachineFor(module.target);
    return listing == driver::Listing::kLlvm ? LlvmText(module.code, machine) : AssemblyText(module.code, machine);
  }
};

}  // namespace

// Every device has these limits, and those from sm_80 on at least 99 KB of shared memory for a kernel that asks. A
// kernel's parameters take at most 4096 bytes.
target::Target TargetFor(int capability, bool has_library) {
  target::Target target = gpu::TargetWith(1024, 48 << 10, 4096 / 8 - 3);
  target.has_half_conversion = target.has_exp_estimate = true;
  target.has_warps = target.has_free_barriers = target.shares_flags = true;
  target.has_tensor_cores = capability >= kTypicalCapability;
  if (target.has_tensor_cores) target.most_shared_bytes = 99 << 10;
  target.has_matrix_library = has_library;
  return target;
}

const driver::Backend& GetBackend() {
  static const CudaBackend backend;
  return backend;
}

}  // namespace ingot::cuda
