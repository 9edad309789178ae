// XLA's foreign function interface, version 0.6: what the handlers that libraries give to jax.ffi are compiled for.
#pragma once

#include "pjrt/plugin.h"

namespace ingot::pjrt::ffi {

// A struct that starts with its own size.
template <class Self>
struct Sized {  // NOLINT(bugprone-crtp-constructor-accessibility): those built on it must stay aggregates
  size_t struct_size = sizeof(Self);
  void* extension_start = nullptr;
};

enum class ExecutionStage : int { kInstantiate, kPrepare, kInitialize, kExecute };
inline constexpr int kStages = 4;
enum class AttributeKind : int { kArray = 1, kDictionary, kScalar, kString };
inline constexpr int kBufferKind = 1;
inline constexpr int kTokenType = 17;

// By XLA's number for the type. TUPLE marks those that a handler cannot take, among them the packed ones.
inline constexpr std::array kDataTypes = {
    TUPLE,      PRED,       S8,    S16,   S32,    S64,    U8,    U16,    U32,      U64,      F16,   F32,
    F64,        TUPLE,      TUPLE, C64,   BF16,   TUPLE,  C128,  F8E5M2, F8E4M3FN, TUPLE,    TUPLE, F8E4M3B11FNUZ,
    F8E5M2FNUZ, F8E4M3FNUZ, TUPLE, TUPLE, F8E4M3, F8E3M4, TUPLE, TUPLE,  TUPLE,    F8E8M0FNU};

struct Error;
struct Future;
struct Invocation;

// clang-format off
struct Array : Sized<Array> { int type; void* data; int64 rank; const int64* dims; };
struct Arrays : Sized<Arrays> { int64 size; const int* kinds; Array* const* arrays; };
struct ScalarAttribute { int type; const void* value; };
struct ArrayAttribute { int type; size_t size; const void* data; };
struct Attributes : Sized<Attributes> {
  int64 size; const AttributeKind* kinds; const Text* const* names; const void* const* values;
};
struct Api : Sized<Api> {
  Head version_head; int major_version; int minor_version; const void* internal_api;
  std::array<Error* (*)(void*), 21> slots;
};
struct Frame : Head {
  const Api* api; Invocation* invocation; ExecutionStage stage; Arrays operands; Arrays results; Attributes attributes;
  Future* future;
};
using Handler = Error* (*)(Frame*);

struct CreateError : Call<0> { const char* message; int code; };
struct DescribeError : Call<1> { Error* error; const char* message; int code; };
struct DestroyError : Call<2> { Error* error; };
struct SetState : Call<7> { Invocation* invocation; ExecutionStage stage; const int64* type; void* state; };
struct GetState : Call<8> { Invocation* invocation; ExecutionStage stage; const int64* type; void* state; };
struct AllocateScratch : Call<9> { Invocation* invocation; size_t size; size_t alignment; void* data; };
struct FreeScratch : Call<10> { Invocation* invocation; size_t size; void* data; };
struct ScheduleTask : Call<11> { Invocation* invocation; void (*task)(void*); void* data; };
struct CountThreads : Call<12> { Invocation* invocation; int64* count; };
struct CreateFuture : Call<13> { Future* future; };
struct FinishFuture : Call<14> { Future* future; };
struct FailFuture : Call<15> { Future* future; Error* error; };
struct GetRunId : Call<16> { Invocation* invocation; int64 id; };
struct GetDevice : Call<17> { Invocation* invocation; int32 number; };
// clang-format on

}  // namespace ingot::pjrt::ffi
