// The part of CUDA's driver API that Ingot uses, declared here so that it builds without the toolkit.
#pragma once

#include <cstddef>

#include "base/library.h"
#include "ingot/types.h"

namespace ingot::cuda {

using Result = int;
using Address = uint64;
using Handle = void*;

inline constexpr Result kOutOfMemory = 2;
inline constexpr Result kNotReady = 600;
// While one thread records a graph, others may use the driver as they like.
inline constexpr int kRelaxedCapture = 2;
// The first with cuGraphInstantiateWithFlags.
inline constexpr int kOldestDriver = 11040;

struct Driver {
  // Throws, saying why, if there is no driver, no device, or only an old one.
  static const Driver& Get();
  // Throws unless the result is success.
  void Check(Result result, const char* doing) const;

  const SharedLibrary library;
  const int version;

#define INGOT_CUDA_FUNCTION(name, suffix, ...) \
  Result (*const name)(__VA_ARGS__) = library.Get<Result(__VA_ARGS__)>("cu" #name suffix)
  INGOT_CUDA_FUNCTION(Init, "", unsigned flags);
  INGOT_CUDA_FUNCTION(GetErrorString, "", Result error, const char** text);
  INGOT_CUDA_FUNCTION(DeviceGetCount, "", int* count);
  INGOT_CUDA_FUNCTION(DeviceGet, "", int* device, int ordinal);
  INGOT_CUDA_FUNCTION(DeviceGetName, "", char* name, int length, int device);
  INGOT_CUDA_FUNCTION(DeviceGetAttribute, "", int* value, int attribute, int device);
  INGOT_CUDA_FUNCTION(DeviceTotalMem, "_v2", size_t* bytes, int device);
  INGOT_CUDA_FUNCTION(DevicePrimaryCtxRetain, "", Handle* context, int device);
  INGOT_CUDA_FUNCTION(CtxPushCurrent, "_v2", Handle context);
  INGOT_CUDA_FUNCTION(CtxPopCurrent, "_v2", Handle* context);
  INGOT_CUDA_FUNCTION(CtxSynchronize, "");
  INGOT_CUDA_FUNCTION(MemAlloc, "_v2", Address* address, size_t bytes);
  INGOT_CUDA_FUNCTION(MemFree, "_v2", Address address);
  INGOT_CUDA_FUNCTION(MemHostAlloc, "", void** memory, size_t bytes, unsigned flags);
  INGOT_CUDA_FUNCTION(MemHostGetDevicePointer, "_v2", Address* address, void* memory, unsigned flags);
  INGOT_CUDA_FUNCTION(MemcpyHtoDAsync, "_v2", Address to, const void* from, size_t bytes, Handle stream);
  INGOT_CUDA_FUNCTION(MemcpyDtoHAsync, "_v2", void* to, Address from, size_t bytes, Handle stream);
  INGOT_CUDA_FUNCTION(MemcpyDtoDAsync, "_v2", Address to, Address from, size_t bytes, Handle stream);
  INGOT_CUDA_FUNCTION(StreamCreate, "", Handle* stream, unsigned flags);
  INGOT_CUDA_FUNCTION(StreamSynchronize, "", Handle stream);
  INGOT_CUDA_FUNCTION(StreamQuery, "", Handle stream);
  INGOT_CUDA_FUNCTION(EventCreate, "", Handle* event, unsigned flags);
  INGOT_CUDA_FUNCTION(EventRecord, "", Handle event, Handle stream);
  INGOT_CUDA_FUNCTION(EventSynchronize, "", Handle event);
  INGOT_CUDA_FUNCTION(ModuleLoadDataEx, "", Handle* module, const void* image, unsigned count, int* options,
                      void** values);
  INGOT_CUDA_FUNCTION(ModuleGetFunction, "", Handle* function, Handle module, const char* name);
  INGOT_CUDA_FUNCTION(FuncSetAttribute, "", Handle function, int attribute, int value);
  INGOT_CUDA_FUNCTION(ModuleUnload, "", Handle module);
  INGOT_CUDA_FUNCTION(LaunchKernel, "", Handle function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                      unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes, Handle stream,
                      void** parameters, void** extra);
  INGOT_CUDA_FUNCTION(StreamBeginCapture, "_v2", Handle stream, int mode);
  INGOT_CUDA_FUNCTION(StreamEndCapture, "", Handle stream, Handle* graph);
  INGOT_CUDA_FUNCTION(GraphInstantiateWithFlags, "", Handle* executable, Handle graph, uint64 flags);
  // Its first version, which every driver has.
  INGOT_CUDA_FUNCTION(GraphExecUpdate, "", Handle executable, Handle graph, Handle* node, int* outcome);
  INGOT_CUDA_FUNCTION(GraphLaunch, "", Handle executable, Handle stream);
  INGOT_CUDA_FUNCTION(GraphDestroy, "", Handle graph);
  INGOT_CUDA_FUNCTION(GraphExecDestroy, "", Handle executable);
#undef INGOT_CUDA_FUNCTION
};

// Makes a context the thread's current one for a while, leaving that of any other user of CUDA as it was.
class InContext {
 public:
  explicit InContext(Handle context) : is_pushed_(Driver::Get().CtxPushCurrent(context) == 0) {}
  InContext(const InContext&) = delete;
  InContext& operator=(const InContext&) = delete;
  ~InContext() {
    Handle popped = nullptr;
    if (is_pushed_) Driver::Get().CtxPopCurrent(&popped);
  }

 private:
  bool is_pushed_;  // if not, the calls that follow report it
};

}  // namespace ingot::cuda
