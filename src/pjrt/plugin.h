// What the plugin's files share: errors, events, and the table of calls.
#pragma once

#include "base/error.h"
#include "pjrt/abi.h"
#include "pjrt/completion.h"

namespace ingot::pjrt {

struct Failure {
  Status status;
};

struct Event {
  CompletionPtr completion;  // null for one that has succeeded
};

// Any other is an internal error to the other side.
inline constexpr std::pair<StatusCode, ErrorCode> kErrorCodes[] = {
    {StatusCode::kInvalidArgument, ErrorCode::kInvalidArgument},
    {StatusCode::kNotFound, ErrorCode::kNotFound},
    {StatusCode::kUnimplemented, ErrorCode::kUnimplemented},
    {StatusCode::kResourceExhausted, ErrorCode::kResourceExhausted},
    {StatusCode::kCancelled, ErrorCode::kCancelled}};

inline Event* NewEvent(CompletionPtr completion) { return new Event{std::move(completion)}; }

// For a call with one input. Later versions of its struct have more outputs, all of which must be written.
inline void ClearOutputs(Head& call) {
  constexpr size_t kInputBytes = sizeof(Head) + sizeof(void*);
  std::fill_n(reinterpret_cast<char*>(&call) + kInputBytes, call.struct_size - kInputBytes, 0);
}

inline int NumberOf(PrimitiveType type) {
  return static_cast<int>(std::ranges::find(kElementTypes, type) - kElementTypes.begin());
}

inline Text TextOf(std::string_view text) { return {text.data(), text.size()}; }
inline std::string_view ViewOf(Text text) { return {text.data, text.size}; }
template <class T>
List<T> ListOf(const std::vector<T>& items) {
  return {items.data(), items.size()};
}

// jaxlib calls some slots beyond the size that the table claims, so it is longer.
using Slots = std::array<Failure* (*)(void*), 192>;

// `Handler` takes the call's struct. It may throw, or return a failure.
template <class Arguments, class Handler>
void Define(auto& slots, Handler /*stateless*/) {
  slots[Arguments::kSlot] = [](void* arguments) -> Failure* {
    try {
      Arguments& call = *static_cast<Arguments*>(arguments);
      if constexpr (std::is_void_v<decltype(Handler()(call))>) {
        Handler()(call);
        return nullptr;
      } else {
        return Handler()(call);
      }
    } catch (const std::exception&) {
      return new Failure{Guard([] { throw; })};
    }
  };
}

void DefineClientCalls(Slots& slots);
void DefineBufferCalls(Slots& slots);
void DefineExecutableCalls(Slots& slots);
// Each starts a list that goes on with `next`.
const Extension* LayoutsExtension(const Extension* next);
const Extension* ProfilerExtension(const Extension* next);

}  // namespace ingot::pjrt
