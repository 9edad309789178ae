#include "backends/opencl/device.h"

#include <cstdlib>
#include <limits>
#include <mutex>
#include <utility>

#include "backends/opencl/api.h"
#include "backends/opencl/source.h"
#include "base/error.h"

namespace ingot::opencl {
namespace {

const Api& Cl() {
  static const Api api;
  return api;
}

bool IsOutOfMemory(cl_int status) {
  return status == CL_MEM_OBJECT_ALLOCATION_FAILURE || status == CL_OUT_OF_RESOURCES || status == CL_OUT_OF_HOST_MEMORY;
}

// A driver may put off an allocation until its first use, so any call can be the one that finds memory exhausted.
void Check(cl_int status, const char* doing) {
  if (status == CL_SUCCESS) return;
  if (IsOutOfMemory(status))
    TooLarge("the OpenCL device ran out of memory or resources while {} (error {})", doing, status);
  throw Error(StatusCode::kInternal, fmt::format("OpenCL failed with error {} while {}", status, doing));
}

template <class T>
T Info(cl_device_id device, cl_device_info what) {
  T value{};
  Check(Cl().GetDeviceInfo(device, what, sizeof(value), &value, nullptr), "describing a device");
  return value;
}

// For the calls that give a text's size and then the text.
std::string TextFrom(const std::function<cl_int(size_t, void*, size_t*)>& query) {
  size_t size = 0;
  Check(query(0, nullptr, &size), "reading a description");
  std::string text(size, '\0');
  Check(query(size, text.data(), nullptr), "reading a description");
  return text.substr(0, text.find('\0'));
}

std::string Text(cl_device_id device, cl_device_info what) {
  return TextFrom(std::bind_front(Cl().GetDeviceInfo, device, what));
}
bool IsGpu(cl_device_id device) { return (Info<cl_device_type>(device, CL_DEVICE_TYPE) & CL_DEVICE_TYPE_GPU) != 0; }

std::vector<cl_device_id> AllDevices() {
  constexpr cl_uint kMost = 64;
  std::array<cl_platform_id, kMost> platforms{};
  cl_uint platform_count = 0;
  if (Cl().GetPlatformIDs(kMost, platforms.data(), &platform_count) != CL_SUCCESS) platform_count = 0;
  std::vector<cl_device_id> all;
  for (cl_platform_id platform : std::span(platforms).first(std::min(platform_count, kMost))) {
    std::array<cl_device_id, kMost> devices{};
    cl_uint count = 0;
    if (Cl().GetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, kMost, devices.data(), &count) == CL_SUCCESS)
      all.insert(all.end(), devices.begin(), devices.begin() + std::min(count, kMost));
  }
  if (all.empty()) {
    throw Error(StatusCode::kNotFound,
                "there is no OpenCL device; install your GPU's OpenCL driver, or PoCL to run on the CPU");
  }
  std::ranges::stable_partition(all, IsGpu);
  return all;
}

cl_mem BufferOf(const std::byte* allocation) { return reinterpret_cast<cl_mem>(const_cast<std::byte*>(allocation)); }

class OpenClCode : public gpu::Code {
 public:
  OpenClCode(const gpu::Device& owner, const gpu::Module& module, const std::string& source, cl_device_id device,
             cl_context context, cl_command_queue queue, const std::string& options)
      : owner_(owner), module_(module), queue_(queue) {
    if (module.code.functions.empty()) return;
    const char* text = source.c_str();
    cl_int status = CL_SUCCESS;
    program_ = {Cl().CreateProgramWithSource(context, 1, &text, nullptr, &status), Cl().ReleaseProgram};
    Check(status, "loading a program");
    status = Cl().BuildProgram(program_.get(), 1, &device, options.c_str(), nullptr, nullptr);
    if (status == CL_BUILD_PROGRAM_FAILURE) {
      InternalError("the OpenCL driver rejected a kernel: " +
                    TextFrom(std::bind_front(Cl().GetProgramBuildInfo, program_.get(), device, CL_PROGRAM_BUILD_LOG)));
    }
    Check(status, "compiling a program");
    for (const std::string& name : module.code.names) {
      kernels_.emplace_back(Cl().CreateKernel(program_.get(), name.c_str(), &status), Cl().ReleaseKernel);
      Check(status, "finding a kernel");
    }
  }

  void Enqueue(int64 batch, std::span<std::byte* const> allocations) const override {
    const std::lock_guard lock(mutex_);
    for (const gpu::Work& work : module_.batches[batch].work) {
      if (work.kind == gpu::Work::Kind::kLaunch) {
        Launch(work, allocations);
        continue;
      }
      const gpu::Place& to = work.places[0];
      const gpu::Place& from = work.places[1];
      Check(owner_.WithRoom(
                [&] {
                  return Cl().EnqueueCopyBuffer(queue_, BufferOf(allocations[from.allocation]),
                                                BufferOf(allocations[to.allocation]), from.offset, to.offset, work.size,
                                                0, nullptr, nullptr);
                },
                IsOutOfMemory),
            "copying an array");
    }
  }

 private:
  template <class Handle>
  using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, cl_int (*)(Handle)>;

  void Launch(const gpu::Work& work, std::span<std::byte* const> allocations) const {
    cl_kernel kernel = kernels_[work.number].get();
    cl_uint next = 0;
    const auto pass = [&]<class T>(T value) {
      Check(Cl().SetKernelArg(kernel, next++, sizeof(T), static_cast<const void*>(&value)), "passing an argument");
    };
    for (const gpu::Place& place : work.places) pass(static_cast<void*>(allocations[place.allocation]));
    for (const gpu::Place& place : work.places) pass(static_cast<cl_uint>(place.offset / kOffsetUnit));
    for (int64 number : work.numbers) pass(static_cast<cl_ulong>(number));
    const size_t group = module_.code.functions[work.number].group_size;
    const size_t threads = group * work.size;
    Check(owner_.WithRoom(
              [&] {
                return Cl().EnqueueNDRangeKernel(queue_, kernel, 1, nullptr, &threads, &group, 0, nullptr, nullptr);
              },
              IsOutOfMemory),
          "launching a kernel");
  }

  const gpu::Device& owner_;
  const gpu::Module& module_;
  cl_command_queue queue_;
  Owned<cl_program> program_{nullptr, nullptr};
  std::vector<Owned<cl_kernel>> kernels_;
  mutable std::mutex mutex_;  // a kernel holds its arguments until it is enqueued
};

class OpenClDevice : public gpu::Device {
 public:
  explicit OpenClDevice(cl_device_id id)
      : Device(Text(id, CL_DEVICE_NAME), static_cast<int64>(Info<cl_ulong>(id, CL_DEVICE_GLOBAL_MEM_SIZE))), id_(id) {
    const std::string version = Text(id, CL_DEVICE_VERSION);
    if (version.starts_with("OpenCL 1.0") || version.starts_with("OpenCL 1.1") ||
        Text(id, CL_DEVICE_PROFILE) != "FULL_PROFILE")
      Unsupported("the driver of {} is {}; Ingot needs the full profile of OpenCL 1.2 or later", name(), version);
    cl_int status = CL_SUCCESS;
    context_ = Cl().CreateContext(nullptr, 1, &id, nullptr, nullptr, &status);
    Check(status, "opening the device");
    queue_ = Cl().CreateCommandQueue(context_, id, 0, &status);
    Check(status, "opening the device");
  }

  target::Target target() const override {
    target::Target target =
        gpu::TargetWith(static_cast<int64>(Info<size_t>(id_, CL_DEVICE_MAX_WORK_GROUP_SIZE)),
                        static_cast<int64>(Info<cl_ulong>(id_, CL_DEVICE_LOCAL_MEM_SIZE)),
                        MaxArrays(static_cast<int64>(Info<size_t>(id_, CL_DEVICE_MAX_PARAMETER_SIZE))));
    target.has_doubles = Info<cl_device_fp_config>(id_, CL_DEVICE_DOUBLE_FP_CONFIG) != 0;
    return target;
  }

  std::string Translate(const gpu::Module& module) const override { return SourceOf(module.code, module.target); }

  std::unique_ptr<gpu::Code> Load(const gpu::Module& module, const std::string& source) const override {
    if (UsesDoubles(module.code) && !module.target.has_doubles)
      Unsupported("{} has no f64, which this program needs for its arrays or inside a math function", name());
    const auto single = Info<cl_device_fp_config>(id_, CL_DEVICE_SINGLE_FP_CONFIG);
    const bool rounds = (single & CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT) != 0;
    if (!module.target.fast_math && (!rounds || (single & CL_FP_DENORM) == 0)) {
      Unsupported("{} {}, so its results would not be IEEE's; fast math accepts that", name(),
                  rounds ? "flushes subnormal numbers" : "does not round divisions correctly");
    }
    constexpr int64 kMaxScratch = int64{std::numeric_limits<cl_uint>::max()} * kOffsetUnit;
    if (module.scratch_bytes > kMaxScratch)
      TooLarge("the program's scratch needs {} bytes, and the opencl back end reaches {}", module.scratch_bytes,
               kMaxScratch);
    return std::make_unique<OpenClCode>(
        *this, module, source, id_, context_, queue_,
        rounds ? "-cl-std=CL1.2 -w -cl-fp32-correctly-rounded-divide-sqrt" : "-cl-std=CL1.2 -w");
  }

  void Wait() const override { Check(Cl().Finish(queue_), "running a program"); }

  void Write(std::byte* allocation, int64 offset, const void* source, int64 bytes) const override {
    if (bytes == 0) return Wait();
    Check(WithRoom(
              [&] {
                return Cl().EnqueueWriteBuffer(queue_, BufferOf(allocation), CL_TRUE, offset, bytes, source, 0, nullptr,
                                               nullptr);
              },
              IsOutOfMemory),
          "writing an array");
  }

  void Read(const std::byte* allocation, int64 offset, void* destination, int64 bytes) const override {
    if (bytes == 0) return Wait();
    Check(WithRoom(
              [&] {
                return Cl().EnqueueReadBuffer(queue_, BufferOf(allocation), CL_TRUE, offset, bytes, destination, 0,
                                              nullptr, nullptr);
              },
              IsOutOfMemory),
          "reading an array");
  }

 private:
  std::byte* TryAllocate(int64 bytes) const override {
    if (const auto most = Info<cl_ulong>(id_, CL_DEVICE_MAX_MEM_ALLOC_SIZE); std::cmp_greater(bytes, most))
      TooLarge("{} bytes are needed in one piece, and {} allocates at most {} at a time", bytes, name(), most);
    cl_int status = CL_SUCCESS;
    cl_mem buffer = Cl().CreateBuffer(context_, CL_MEM_READ_WRITE, bytes, nullptr, &status);
    if (status == CL_INVALID_BUFFER_SIZE || IsOutOfMemory(status)) return nullptr;
    Check(status, "allocating an array");
    return reinterpret_cast<std::byte*>(buffer);
  }

  void Release(std::byte* allocation) const noexcept override { Cl().ReleaseMemObject(BufferOf(allocation)); }

  cl_device_id id_;
  cl_context context_ = nullptr;
  cl_command_queue queue_ = nullptr;
};

cl_device_id Choose() {
  const std::vector<cl_device_id> all = AllDevices();
  const char* chosen = std::getenv("INGOT_OPENCL_DEVICE");
  if (chosen == nullptr || *chosen == '\0') return all[0];
  for (size_t i = 0; i < all.size(); ++i) {
    if (chosen == std::to_string(i)) return all[i];
  }
  Fail("INGOT_OPENCL_DEVICE is '{}', expected a number from 0 to {}; `ingot devices` lists them", chosen,
       all.size() - 1);
}

}  // namespace

std::vector<std::string> DescribeDevices() {
  std::vector<std::string> lines;
  for (cl_device_id device : AllDevices()) {
    lines.push_back(fmt::format(
        "{}: {}{}, {} MiB, {}", lines.size(), Text(device, CL_DEVICE_NAME), IsGpu(device) ? "" : " (not a GPU)",
        Info<cl_ulong>(device, CL_DEVICE_GLOBAL_MEM_SIZE) >> 20, Text(device, CL_DEVICE_VERSION)));
  }
  return lines;
}

const gpu::Device& ChosenDevice() {
  static const OpenClDevice& device = *new OpenClDevice(Choose());  // never destroyed: the driver may be gone by then
  return device;
}

// Each takes a buffer and an offset, as does the workspace, and two numbers may follow.
int64 MaxArrays(int64 parameter_bytes) { return (parameter_bytes - 24) / 12 - 1; }

}  // namespace ingot::opencl
