// How generated code is called, and how its parts call each other.
#pragma once

#include "ingot/types.h"

namespace ingot::cpu {

// What a program needs from its caller. Generated code reads the fields by offset. On a target with 32-bit
// pointers they too are 8 bytes apart, as are the entries of every list here.
struct Context {
  const void* constants;
  const void* cancel_flag;  // an int32
  // Runs task(frame, n) for each n below `threads`, or below any lesser count: each task goes on to the work that
  // others have not taken, and waits for none.
  int32 (*run_tasks)(Context* context, int32 (*task)(void* frame, int64 n), void* frame, int64 threads);
  // Performs a host call on its operands and then its results. Any status but 0 ends the run.
  int32 (*call_host)(Context* context, int64 site, void* const* arrays);
  // When profiling: called with -1 before a kernel, and with its number after it.
  int32 (*tick)(Context* context, int64 kernel);
  // Gives 0 if it has served the runtime::LapackRequest.
  int32 (*call_lapack)(const void* request);
};

using EntryPoint = int32 (*)(const void* const* arguments, void* const* results, void* scratch, Context* context);
inline constexpr int32 kCancelledStatus = 1;

// A kernel is called with the frame, an array of 8-byte entries. It finds its arrays through a constant table
// of (frame entry, offset) pairs, so that one copy of the code serves every call and a call costs one store.
enum FrameEntry : std::uint8_t {
  kTableEntry,
  kArenaEntry,
  kConstantsEntry,
  kWorkersEntry,      // each worker's own memory starts with the counter of its share of the tasks
  kWorkerBytesEntry,  // the distance between workers' memories
  kContextEntry,
  kPrivateEntry,       // in a loop whose steps run at once: the buffers of this one
  kFirstArgumentEntry  // then the arguments, then the results
};
inline constexpr int64 kEntryBytes = 8;
inline constexpr int64 kCounterBytes = 64;

}  // namespace ingot::cpu
