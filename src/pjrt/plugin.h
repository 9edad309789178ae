// What the plugin's files share: its objects, and the table of calls.
#pragma once

#include <memory>
#include <mutex>

#include "base/error.h"
#include "ir/shapes.h"
#include "pjrt/abi.h"
#include "runtime/buffer.h"

namespace ingot::pjrt {

struct Failure {
  Status status;
};

// Everything has finished when its call returns, so one event serves for all.
Event* ReadyEvent();
List<Device*> Devices();
inline Text TextOf(std::string_view text) { return {text.data(), text.size()}; }

// An immutable array, dense and row-major.
class Buffer {
 public:
  using Memory = std::shared_ptr<const runtime::Buffer>;

  Buffer(Shape shape, Memory memory) : shape_(std::move(shape)), memory_(std::move(memory)) {}

  const Shape& shape() const { return shape_; }
  // Throws once it is deleted. Whoever holds the result keeps the bytes alive.
  Memory memory() const;
  bool deleted() const;
  void Delete();
  // Counts views such as NumPy's, which outlive Delete.
  void AddViews(int count);

 private:
  Shape shape_;
  mutable std::mutex mutex_;
  Memory memory_;
  Memory viewed_;
  int views_ = 0;
};

// jaxlib calls some slots beyond the size that the table claims, so it is longer.
using Slots = std::array<Failure* (*)(void*), 192>;

// `Handler` takes the call's struct, and may throw.
template <class Arguments, class Handler>
void Define(Slots& slots, Handler /*stateless*/) {
  slots[Arguments::kSlot] = [](void* arguments) -> Failure* {
    try {
      Handler()(*static_cast<Arguments*>(arguments));
      return nullptr;
    } catch (const std::exception&) {
      return new Failure{Guard([] { throw; })};
    }
  };
}

void DefineBufferCalls(Slots& slots);
void DefineExecutableCalls(Slots& slots);

}  // namespace ingot::pjrt
