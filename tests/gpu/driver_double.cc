// Stands in for NVIDIA's driver, under NVIDIA's own declarations. It runs no kernel, but ends the process at any call
// that breaks the documented rules, and says at exit what it was asked to do. The DOUBLE_* variables set its state.
#include "driver_double.h"

#include <algorithm>
#include <cstring>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <string>
#include <utility>
#include <vector>

struct CUctx_st {};
struct CUfunc_st {
  size_t parameters;
  unsigned most_threads;
};
struct CUmod_st {
  std::string ptx;
  std::vector<std::unique_ptr<CUfunc_st>> functions;
};
struct CUgraph_st {
  std::vector<std::function<void()>> work;
};
struct CUgraphExec_st : CUgraph_st {};
struct CUstream_st {
  std::unique_ptr<CUgraph_st> recording;
  std::vector<std::function<void()>> pending;  // runs only when waited for, so a missing wait shows
};

namespace driver_double {
namespace {

long Setting(const char* name, long otherwise) {
  const char* text = std::getenv(name);
  return text != nullptr ? std::strtol(text, nullptr, 10) : otherwise;
}

struct State {
  std::recursive_mutex mutex;
  bool is_started = false;
  CUctx_st context;
  std::vector<std::unique_ptr<CUstream_st>> streams;
  std::map<CUdeviceptr, std::vector<std::byte>> allocations;
  CUdeviceptr next_address = CUdeviceptr{1} << 60;  // which the host cannot dereference
  long free_bytes = Setting("DOUBLE_FREE_BYTES", 1L << 30);
  std::set<void*> objects;
  std::map<std::string, long> counts;
}& state = *new State;

thread_local int pushed_contexts = 0;

void Report() {
  Expect(state.objects.empty(), "a module or a graph was never destroyed");
  for (const auto& [name, count] : state.counts) std::fprintf(stderr, "double: %s %ld.\n", name.c_str(), count);
}

std::unique_lock<std::recursive_mutex> InContext() {
  Expect(pushed_contexts > 0, "no context is current");
  return std::unique_lock(state.mutex);
}

template <class T>
CUresult Destroy(T* object) {
  const auto lock = InContext();
  Expect(state.objects.erase(object) == 1, "a handle is not live");
  delete object;
  return CUDA_SUCCESS;
}

template <class T>
CUresult Give(T** handle, T* object) {
  state.objects.insert(*handle = object);
  return CUDA_SUCCESS;
}

}  // namespace

void Count(const char* what) { ++state.counts[what]; }

std::byte* Bytes(CUdeviceptr address, size_t size) {
  auto found = state.allocations.upper_bound(address);
  Expect(found != state.allocations.begin(), "an address is not the device's");
  --found;
  Expect(address + size <= found->first + found->second.size(), "an access runs past its allocation");
  return found->second.data() + (address - found->first);
}

CUresult Submit(CUstream stream, std::function<void()> work) {
  const auto lock = InContext();
  Expect(stream != nullptr, "work went to the default stream");
  (stream->recording ? stream->recording->work : stream->pending).push_back(std::move(work));
  return CUDA_SUCCESS;
}

}  // namespace driver_double

using namespace driver_double;

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
CUresult cuDriverGetVersion(int* version) {
  *version = static_cast<int>(Setting("DOUBLE_VERSION", CUDA_VERSION));
  return CUDA_SUCCESS;
}

CUresult cuInit(unsigned flags) {
  Expect(flags == 0, "cuInit takes no flags");
  if (Setting("DOUBLE_DEVICES", 1) == 0) return CUDA_ERROR_NO_DEVICE;
  if (!std::exchange(state.is_started, true)) std::atexit(Report);
  return CUDA_SUCCESS;
}

CUresult cuGetErrorString(CUresult /*error*/, const char** text) {
  *text = "the double's error";
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetCount(int* count) {
  *count = static_cast<int>(Setting("DOUBLE_DEVICES", 1));
  return state.is_started ? CUDA_SUCCESS : CUDA_ERROR_NOT_INITIALIZED;
}

CUresult cuDeviceGet(CUdevice* device, int ordinal) {
  *device = ordinal;
  return ordinal < Setting("DOUBLE_DEVICES", 1) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_DEVICE;
}

CUresult cuDeviceGetName(char* name, int length, CUdevice /*device*/) {
  std::snprintf(name, length, "Double");
  return CUDA_SUCCESS;
}

CUresult cuDeviceTotalMem(size_t* bytes, CUdevice /*device*/) {
  *bytes = size_t{1} << 30;
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute attribute, CUdevice /*device*/) {
  const int capability = static_cast<int>(Setting("DOUBLE_CAPABILITY", 90));
  const bool is_major = attribute == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR;
  Expect(is_major || attribute == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, "an unexpected attribute");
  *value = is_major ? capability / 10 : capability % 10;
  return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice /*device*/) {
  *context = &state.context;
  return CUDA_SUCCESS;
}

CUresult cuCtxPushCurrent(CUcontext context) {
  Expect(context == &state.context, "an unknown context");
  ++pushed_contexts;
  return CUDA_SUCCESS;
}

CUresult cuCtxPopCurrent(CUcontext* context) {
  Expect(pushed_contexts-- > 0, "no context to pop");
  *context = &state.context;
  return CUDA_SUCCESS;
}

CUresult cuMemAlloc(CUdeviceptr* address, size_t bytes) {
  const auto lock = InContext();
  if (bytes == 0) return CUDA_ERROR_INVALID_VALUE;
  if (static_cast<long>(bytes) > state.free_bytes) return CUDA_ERROR_OUT_OF_MEMORY;
  state.free_bytes -= static_cast<long>(bytes);
  *address = std::exchange(state.next_address, state.next_address + (CUdeviceptr{1} << 32));
  state.allocations[*address].resize(bytes);
  Count("allocations");
  return CUDA_SUCCESS;
}

CUresult cuMemFree(CUdeviceptr address) {
  const auto lock = InContext();
  Expect(state.allocations.contains(address), "freeing what is not allocated");
  state.free_bytes += std::ssize(state.allocations.extract(address).mapped());
  return CUDA_SUCCESS;
}

CUresult cuMemcpyHtoDAsync(CUdeviceptr to, const void* from, size_t bytes, CUstream stream) {
  return Submit(stream, [=] { std::memcpy(Bytes(to, bytes), from, bytes); });
}

CUresult cuMemcpyDtoHAsync(void* to, CUdeviceptr from, size_t bytes, CUstream stream) {
  return Submit(stream, [=] {
    Count("reads");
    std::memcpy(to, Bytes(from, bytes), bytes);
  });
}

CUresult cuMemcpyDtoDAsync(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream) {
  Expect(to + bytes <= from || from + bytes <= to, "a copy overlaps itself");
  return Submit(stream, [=] { std::memcpy(Bytes(to, bytes), Bytes(from, bytes), bytes); });
}

CUresult cuStreamCreate(CUstream* stream, unsigned flags) {
  const auto lock = InContext();
  Expect(flags == CU_STREAM_NON_BLOCKING, "the stream would wait for other libraries' work");
  *stream = state.streams.emplace_back(std::make_unique<CUstream_st>()).get();
  return CUDA_SUCCESS;
}

CUresult cuStreamSynchronize(CUstream stream) {
  const auto lock = InContext();
  Expect(!stream->recording, "waiting for a stream that is recording");
  for (const std::function<void()>& work : std::exchange(stream->pending, {})) work();
  return state.counts.contains("kernels") && Setting("DOUBLE_FAULTS", 0) != 0 ? CUDA_ERROR_ILLEGAL_ADDRESS
                                                                              : CUDA_SUCCESS;
}

CUresult cuModuleLoadDataEx(CUmodule* module, const void* image, unsigned count, CUjit_option* options, void** values) {
  const auto lock = InContext();
  Expect(count == 2 && options[0] == CU_JIT_ERROR_LOG_BUFFER && options[1] == CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES,
         "unexpected options");
  const std::string ptx = static_cast<const char*>(image);
  if (std::strtol(ptx.c_str() + ptx.find(".target sm_") + std::strlen(".target sm_"), nullptr, 10) <=
      Setting("DOUBLE_CAPABILITY", 90))
    return Give(module, new CUmod_st{ptx});
  std::snprintf(static_cast<char*>(values[0]), reinterpret_cast<size_t>(values[1]), "the target is too new");
  return CUDA_ERROR_INVALID_PTX;
}

CUresult cuModuleGetFunction(CUfunction* function, CUmodule module, const char* name) {
  const auto lock = InContext();
  const size_t start = module->ptx.find(std::string(".visible .entry ") + name + "(");
  if (start == std::string::npos) return CUDA_ERROR_NOT_FOUND;
  const std::string head = module->ptx.substr(start, module->ptx.find('{', start) - start);
  const CUfunc_st found{static_cast<size_t>(std::ranges::count(head.substr(0, head.find(')')), ',')) + 1,
                        static_cast<unsigned>(std::stoi(head.substr(head.find(".maxntid") + std::strlen(".maxntid"))))};
  *function = module->functions.emplace_back(std::make_unique<CUfunc_st>(found)).get();
  return CUDA_SUCCESS;
}

CUresult cuModuleUnload(CUmodule module) { return Destroy(module); }

CUresult cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x,
                        unsigned block_y, unsigned block_z, unsigned shared_bytes, CUstream stream, void** parameters,
                        void** extra) {
  Expect(grid_x > 0 && grid_y == 1 && grid_z == 1 && block_x * block_y * block_z == function->most_threads,
         "a bad launch size");
  Expect(shared_bytes == 0 && extra == nullptr, "unexpected launch settings");
  std::vector<CUdeviceptr> values(function->parameters);
  for (size_t i = 0; i < values.size(); ++i) values[i] = *static_cast<const CUdeviceptr*>(parameters[i]);
  return Submit(stream, [values] {
    constexpr CUdeviceptr kLargestNumber = 64;
    for (CUdeviceptr value : values) {
      if (value > kLargestNumber) Bytes(value, 0);
    }
    Count("kernels");
  });
}

CUresult cuStreamBeginCapture(CUstream stream, CUstreamCaptureMode mode) {
  const auto lock = InContext();
  Expect(!stream->recording && mode == CU_STREAM_CAPTURE_MODE_RELAXED,
         "recording twice, or so that other threads could fail");
  stream->recording = std::make_unique<CUgraph_st>();
  return CUDA_SUCCESS;
}

CUresult cuStreamEndCapture(CUstream stream, CUgraph* graph) {
  const auto lock = InContext();
  Expect(stream->recording != nullptr, "not recording");
  return Give(graph, stream->recording.release());
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec* executable, CUgraph graph, unsigned long long flags) {
  const auto lock = InContext();
  Expect(flags == 0 && state.objects.contains(graph), "a bad graph");
  Count("graphs");
  return Give(executable, new CUgraphExec_st{*graph});
}

CUresult cuGraphLaunch(CUgraphExec graph, CUstream stream) {
  const auto lock = InContext();
  Expect(state.objects.contains(graph), "a bad graph");
  Count("replays");
  for (const std::function<void()>& work : graph->work) Submit(stream, work);
  return CUDA_SUCCESS;
}

CUresult cuGraphDestroy(CUgraph graph) { return Destroy(graph); }
CUresult cuGraphExecDestroy(CUgraphExec graph) { return Destroy(graph); }
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
