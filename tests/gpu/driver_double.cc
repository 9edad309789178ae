// Stands in for NVIDIA's driver, under NVIDIA's own declarations. It runs kernels on the simulator, and ends the
// process at any call or kernel that breaks the documented rules. Variables set its state:
//   DOUBLE_REPORT=1    at exit, says what it was asked to do
//   DOUBLE_KERNELS=1   prints the counters of each launch
//   DOUBLE_EXECUTE=0   does not run kernels
//   DOUBLE_CHECKS=0    does not look for races
//   DOUBLE_EDIT=A=>B   replaces the regular expression A with B in the PTX, to plant a fault
//   DOUBLE_MODULE_BYTES=N  loading a module needs this much free memory
//   DOUBLE_CAPABILITY, DOUBLE_PROCESSORS, DOUBLE_DEVICES, DOUBLE_VERSION, DOUBLE_FREE_BYTES, DOUBLE_FAULTS,
//   DOUBLE_NO_LOOPS
#include "driver_double.h"

#include <algorithm>
#include <cstring>
#include <deque>
#include <future>
#include <map>
#include <memory>
#include <mutex>
#include <regex>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "simulator/simulator.h"

struct CUctx_st {};
struct CUfunc_st {
  std::shared_ptr<const simulator::Module> module;  // which a pending launch keeps alive
  const simulator::Kernel* kernel;
  size_t most_dynamic_shared_bytes;
};
struct CUmod_st {
  std::shared_ptr<const simulator::Module> code;
  std::map<std::string, CUfunc_st> functions;
};
struct CUgraph_st {
  std::vector<std::function<void()>> work;
  std::shared_ptr<CUgraph_st> body;  // of its conditional node
  CUgraph body_handle = nullptr;
  CUgraphConditionalHandle condition = 0;  // the address of a word
};
struct CUgraphExec_st : CUgraph_st {};
struct CUstream_st {
  CUgraph recording = nullptr;
  std::deque<std::function<void()>> pending;  // runs only when waited for, so a missing wait shows
  std::future<CUresult> running;              // once the host has asked whether it is done
};
struct CUevent_st {
  CUstream_st* stream = nullptr;
  int pending = 0;
};

namespace driver_double {
namespace {

long Setting(const char* name, long otherwise) {
  const char* text = std::getenv(name);
  return text != nullptr ? std::strtol(text, nullptr, 10) : otherwise;
}

// What a group may have without asking.
constexpr size_t kUsualSharedBytes = 48 << 10;

int Capability() { return static_cast<int>(Setting("DOUBLE_CAPABILITY", 90)); }

size_t MostSharedBytes() {
  const int capability = Capability();
  if (capability < 70) return kUsualSharedBytes;
  if (capability < 80) return (capability == 75 ? 64 : 96) << 10;
  if (capability == 80 || capability == 87) return 163 << 10;
  return (capability >= 90 && capability < 120 ? 227 : 99) << 10;
}

struct State {
  std::recursive_mutex mutex;
  bool is_started = false;
  CUctx_st context;
  std::vector<std::unique_ptr<CUstream_st>> streams;
  simulator::Memory memory;
  long free_bytes = Setting("DOUBLE_FREE_BYTES", 1L << 30);
  std::map<const std::byte*, CUdeviceptr> pinned;  // by the host's address
  std::deque<CUevent_st> events;
  std::set<void*> objects;
  std::map<std::string, long> counts;
}& state = *new State;

thread_local int pushed_contexts = 0;

void Report() {
  Expect(state.objects.empty(), "a module or a graph was never destroyed");
  if (Setting("DOUBLE_REPORT", 0) == 0) return;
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

template <class F>
auto ExpectNoFault(F work) {
  try {
    return work();
  } catch (const simulator::Fault& fault) {
    Break(fault.what());
  }
}

std::string Edited(const std::string& ptx) {
  const char* setting = std::getenv("DOUBLE_EDIT");
  if (setting == nullptr) return ptx;
  const std::string edit = setting;
  const size_t arrow = edit.find("=>");
  Expect(arrow != std::string::npos, "DOUBLE_EDIT has no =>");
  std::string edited = std::regex_replace(ptx, std::regex(edit.substr(0, arrow)), edit.substr(arrow + 2));
  if (edited != ptx) Count("edited modules");
  return edited;
}

void ExpectPinned(const void* memory, size_t bytes) {
  const auto after = state.pinned.upper_bound(static_cast<const std::byte*>(memory));
  Expect(after != state.pinned.begin(), "a transfer's memory is not pinned");
  const auto& [start, address] = *std::prev(after);
  Bytes(address + (static_cast<const std::byte*>(memory) - start), bytes);
}

// Runs a stream's work for as long as `goes_on` says.
CUresult Drain(CUstream stream, const std::function<bool()>& goes_on) {
  const std::lock_guard lock(state.mutex);
  Expect(!stream->recording, "waiting for a stream that is recording");
  for (; !stream->pending.empty() && goes_on(); stream->pending.pop_front()) stream->pending.front()();
  return state.counts.contains("kernels") && Setting("DOUBLE_FAULTS", 0) != 0 ? CUDA_ERROR_ILLEGAL_ADDRESS
                                                                              : CUDA_SUCCESS;
}

void Execute(const simulator::Kernel& kernel, const simulator::Launch& launch) {
  const simulator::Counters counters = ExpectNoFault([&] { return simulator::Run(kernel, launch, state.memory); });
  std::string line = kernel.name + ": groups " + std::to_string(launch.grid[0] * launch.grid[1] * launch.grid[2]) +
                     ", threads " + std::to_string(launch.block[0] * launch.block[1] * launch.block[2]);
  for (const auto& [name, count] : {std::pair("warp instructions", counters.warp_instructions),
                                    {"matrix instructions", counters.matrix_instructions},
                                    {"sectors", counters.sectors},
                                    {"least sectors", counters.least_sectors},
                                    {"bank conflicts", counters.bank_conflicts}}) {
    state.counts[name] += count;
    line += std::string(", ") + name + " " + std::to_string(count);
  }
  if (Setting("DOUBLE_KERNELS", 0) != 0) std::fprintf(stderr, "double: launch of %s.\n", line.c_str());
}

}  // namespace

void Count(const char* what) { ++state.counts[what]; }

std::byte* Bytes(CUdeviceptr address, size_t size) {
  simulator::Region* allocation = state.memory.Near(address);
  Expect(allocation != nullptr, "an address is not the device's");
  Expect(allocation->Holds(address, size), "an access runs past its allocation");
  return allocation->bytes.data() + (address - allocation->start);
}

CUresult Submit(CUstream stream, std::function<void()> work) {
  const auto lock = InContext();
  Expect(stream != nullptr, "work went to the default stream");
  stream->recording ? stream->recording->work.push_back(std::move(work)) : stream->pending.push_back(std::move(work));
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
  switch (attribute) {
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR: *value = Capability() / 10; break;
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR: *value = Capability() % 10; break;
    case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN: *value = static_cast<int>(MostSharedBytes()); break;
    case CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT: *value = static_cast<int>(Setting("DOUBLE_PROCESSORS", 132)); break;
    default: Break("an unexpected attribute");
  }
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
  *address = state.memory.Allocate(bytes);
  Count("allocations");
  return CUDA_SUCCESS;
}

CUresult cuMemFree(CUdeviceptr address) {
  const auto lock = InContext();
  const simulator::Region* allocation = state.memory.Near(address);
  Expect(allocation != nullptr && allocation->start == address, "freeing what is not allocated");
  state.free_bytes += static_cast<long>(allocation->size);
  state.memory.Free(address);
  return CUDA_SUCCESS;
}

CUresult cuMemcpyHtoDAsync(CUdeviceptr to, const void* from, size_t bytes, CUstream stream) {
  return Submit(stream, [=] {
    ExpectPinned(from, bytes);
    std::memcpy(Bytes(to, bytes), from, bytes);
  });
}

CUresult cuMemcpyDtoHAsync(void* to, CUdeviceptr from, size_t bytes, CUstream stream) {
  return Submit(stream, [=] {
    Count("reads");
    ExpectPinned(to, bytes);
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
  Count("waits");
  return Drain(stream, [] { return true; });
}

CUresult cuCtxSynchronize() {
  const auto lock = InContext();
  for (const std::unique_ptr<CUstream_st>& stream : state.streams) Drain(stream.get(), [] { return true; });
  return CUDA_SUCCESS;
}

// The work runs on another thread, so that the host can act meanwhile.
CUresult cuStreamQuery(CUstream stream) {
  Expect(pushed_contexts > 0, "no context is current");
  static std::mutex querying;
  const std::lock_guard lock(querying);
  if (!stream->running.valid()) stream->running = std::async(std::launch::async, Drain, stream, [] { return true; });
  return stream->running.wait_for(std::chrono::seconds(0)) == std::future_status::ready ? stream->running.get()
                                                                                        : CUDA_ERROR_NOT_READY;
}

CUresult cuEventCreate(CUevent* event, unsigned flags) {
  const auto lock = InContext();
  Expect(flags == CU_EVENT_DISABLE_TIMING, "an event would take times");
  *event = &state.events.emplace_back();
  return CUDA_SUCCESS;
}

CUresult cuEventRecord(CUevent event, CUstream stream) {
  const auto lock = InContext();
  *event = {stream, event->pending + 1};
  return Submit(stream, [event] { --event->pending; });
}

CUresult cuEventSynchronize(CUevent event) {
  const auto lock = InContext();
  return event->stream == nullptr ? CUDA_SUCCESS : Drain(event->stream, [&] { return event->pending > 0; });
}

CUresult cuMemHostAlloc(void** memory, size_t bytes, unsigned flags) {
  const auto lock = InContext();
  Expect(flags == 0 || flags == CU_MEMHOSTALLOC_DEVICEMAP, "unexpected flags");
  const CUdeviceptr address = state.memory.Allocate(bytes);
  *memory = Bytes(address, bytes);
  state.pinned.emplace(Bytes(address, bytes), address);
  return CUDA_SUCCESS;
}

CUresult cuMemHostGetDevicePointer(CUdeviceptr* address, void* memory, unsigned flags) {
  const auto lock = InContext();
  Expect(flags == 0 && state.pinned.contains(static_cast<std::byte*>(memory)), "the memory is not pinned");
  *address = state.pinned.at(static_cast<std::byte*>(memory));
  return CUDA_SUCCESS;
}

CUresult cuModuleLoadDataEx(CUmodule* module, const void* image, unsigned count, CUjit_option* options, void** values) {
  const auto lock = InContext();
  // The driver's own function becomes a store to the word that stands for the handle. Such a module is kept for good.
  if (count == 0) {
    const std::regex declaration(R"(\.extern .*;)");
    const std::regex call(R"(\{\s*\.param[^}]*\], (%\w+);[^}]*\], (%\w+);\s*call.uni cudaGraphSetConditional[^}]*\})");
    const std::string ptx = std::regex_replace(std::regex_replace(static_cast<const char*>(image), declaration, ""),
                                               call, "st.global.u32 [$1], $2;");
    static std::deque<CUmod_st>& kept = *new std::deque<CUmod_st>;
    *module = &kept.emplace_back(
        CUmod_st{ExpectNoFault([&] { return std::make_shared<simulator::Module>(ptx, state.memory); })});
    return CUDA_SUCCESS;
  }
  Expect(count == 2 && options[0] == CU_JIT_ERROR_LOG_BUFFER && options[1] == CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES,
         "unexpected options");
  if (state.free_bytes < Setting("DOUBLE_MODULE_BYTES", 0)) return CUDA_ERROR_OUT_OF_MEMORY;
  const std::string ptx = static_cast<const char*>(image);
  if (std::strtol(ptx.c_str() + ptx.find(".target sm_") + std::strlen(".target sm_"), nullptr, 10) <= Capability()) {
    return Give(
        module,
        new CUmod_st{ExpectNoFault([&] { return std::make_shared<simulator::Module>(Edited(ptx), state.memory); })});
  }
  std::snprintf(static_cast<char*>(values[0]), reinterpret_cast<size_t>(values[1]), "the target is too new");
  return CUDA_ERROR_INVALID_PTX;
}

CUresult cuModuleGetFunction(CUfunction* function, CUmodule module, const char* name) {
  const auto lock = InContext();
  const simulator::Kernel* kernel = module->code->Find(name);
  if (kernel == nullptr) return CUDA_ERROR_NOT_FOUND;
  Expect(kernel->static_shared_bytes <= kUsualSharedBytes, "a kernel declares more than 48 KB of shared memory");
  const CUfunc_st found{module->code, kernel, kUsualSharedBytes - kernel->static_shared_bytes};
  *function = &module->functions.try_emplace(name, found).first->second;
  return CUDA_SUCCESS;
}

CUresult cuFuncSetAttribute(CUfunction function, CUfunction_attribute attribute, int value) {
  const auto lock = InContext();
  Expect(attribute == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, "an unexpected attribute");
  if (value < 0 || value + function->kernel->static_shared_bytes > MostSharedBytes()) return CUDA_ERROR_INVALID_VALUE;
  function->most_dynamic_shared_bytes = value;
  return CUDA_SUCCESS;
}

CUresult cuModuleUnload(CUmodule module) { return Destroy(module); }

CUresult cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x,
                        unsigned block_y, unsigned block_z, unsigned shared_bytes, CUstream stream, void** parameters,
                        void** extra) {
  const simulator::Kernel& kernel = *function->kernel;
  const unsigned threads = block_x * block_y * block_z;
  Expect(grid_x > 0 && grid_x < 1U << 31 && std::min(grid_y, grid_z) > 0 && std::max(grid_y, grid_z) < 1U << 16 &&
             threads > 0 && threads <= kernel.most_threads,
         "a bad launch size");
  Expect(shared_bytes <= function->most_dynamic_shared_bytes, "more dynamic shared memory than the function may have");
  Expect(extra == nullptr, "unexpected launch settings");
  simulator::Launch launch = {{grid_x, grid_y, grid_z},
                              {block_x, block_y, block_z},
                              shared_bytes,
                              std::vector<std::byte>(kernel.parameter_bytes),
                              Setting("DOUBLE_CHECKS", 1) != 0};
  std::vector<CUdeviceptr> addresses;
  for (size_t i = 0; i < kernel.parameters.size(); ++i) {
    const simulator::Variable& parameter = kernel.parameters[i];
    std::memcpy(&launch.parameters[parameter.start], parameters[i], parameter.size);
    // PTX does not tell addresses from numbers, but Ingot's numbers are small.
    const CUdeviceptr value =
        parameter.size == sizeof(CUdeviceptr) ? *static_cast<const CUdeviceptr*>(parameters[i]) : 0;
    if (static_cast<int64_t>(value) >= int64_t{1} << 40) addresses.push_back(value);
  }
  return Submit(stream, [launched = *function, launch, addresses] {
    for (CUdeviceptr address : addresses) Bytes(address, 0);
    Count("kernels");
    if (Setting("DOUBLE_EXECUTE", 1) != 0) Execute(*launched.kernel, launch);
  });
}

CUresult cuStreamBeginCapture(CUstream stream, CUstreamCaptureMode mode) {
  const auto lock = InContext();
  Expect(!stream->recording && mode == CU_STREAM_CAPTURE_MODE_RELAXED,
         "recording twice, or so that other threads could fail");
  return Give(&stream->recording, new CUgraph_st);
}

CUresult cuStreamBeginCaptureToGraph(CUstream stream, CUgraph graph, const CUgraphNode* after,
                                     const CUgraphEdgeData* edges, size_t count, CUstreamCaptureMode mode) {
  const auto lock = InContext();
  Expect(!stream->recording && mode == CU_STREAM_CAPTURE_MODE_RELAXED && !after && !edges && count == 0,
         "unexpected settings for recording");
  stream->recording = graph;
  return CUDA_SUCCESS;
}

CUresult cuStreamEndCapture(CUstream stream, CUgraph* graph) {
  const auto lock = InContext();
  Expect(stream->recording != nullptr, "not recording");
  *graph = std::exchange(stream->recording, nullptr);
  return CUDA_SUCCESS;
}

CUresult cuGraphCreate(CUgraph* graph, unsigned flags) {
  const auto lock = InContext();
  Expect(flags == 0, "cuGraphCreate takes no flags");
  return Give(graph, new CUgraph_st);
}

CUresult cuGraphConditionalHandleCreate(CUgraphConditionalHandle* handle, CUgraph graph, CUcontext context,
                                        unsigned initial, unsigned flags) {
  const auto lock = InContext();
  Expect(state.objects.contains(graph) && context == &state.context && flags == CU_GRAPH_COND_ASSIGN_DEFAULT,
         "a bad conditional handle");
  *handle = graph->condition = state.memory.Allocate(sizeof initial);
  graph->work.emplace_back(
      [word = *handle, initial] { std::memcpy(Bytes(word, sizeof initial), &initial, sizeof initial); });
  return CUDA_SUCCESS;
}

// The header now gives this name to a later version.
#undef cuGraphAddNode
extern "C" CUresult cuGraphAddNode(CUgraphNode* node, CUgraph graph, const CUgraphNode* after, size_t count,
                                   CUgraphNodeParams* parameters) {
  const auto lock = InContext();
  CUDA_CONDITIONAL_NODE_PARAMS& loop = parameters->conditional;
  Expect(!after && count == 0 && parameters->type == CU_GRAPH_NODE_TYPE_CONDITIONAL && parameters->reserved2 == 0 &&
             loop.type == CU_GRAPH_COND_TYPE_WHILE && loop.size == 1 && loop.handle == graph->condition &&
             loop.ctx == &state.context,
         "a bad conditional node");
  if (Setting("DOUBLE_NO_LOOPS", 0) != 0) return CUDA_ERROR_NOT_SUPPORTED;
  graph->body = std::make_shared<CUgraph_st>();
  graph->body_handle = graph->body.get();
  loop.phGraph_out = &graph->body_handle;
  graph->work.emplace_back([body = graph->body, word = loop.handle] {
    Count("loops");
    while (*reinterpret_cast<const unsigned*>(Bytes(word, sizeof(unsigned))) != 0) {
      for (const std::function<void()>& work : body->work) work();
    }
  });
  *node = nullptr;
  return CUDA_SUCCESS;
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec* executable, CUgraph graph, unsigned long long flags) {
  const auto lock = InContext();
  Expect(flags == 0 && state.objects.contains(graph), "a bad graph");
  Count("graphs");
  return Give(executable, new CUgraphExec_st{*graph});
}

// The header now gives this name to a later version.
#undef cuGraphExecUpdate
extern "C" CUresult cuGraphExecUpdate(CUgraphExec executable, CUgraph graph, CUgraphNode* node,
                                      CUgraphExecUpdateResult* outcome) {
  const auto lock = InContext();
  Expect(state.objects.contains(executable) && state.objects.contains(graph), "a bad graph");
  Expect(executable->work.size() == graph->work.size(), "an update changes a graph's form");
  Count("updates");
  executable->work = graph->work;
  *node = nullptr;
  *outcome = CU_GRAPH_EXEC_UPDATE_SUCCESS;
  return CUDA_SUCCESS;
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
