// An array on a device: immutable, dense and row-major.
#pragma once

#include "ir/shapes.h"
#include "pjrt/client.h"
#include "pjrt/interrupts.h"

namespace ingot::pjrt {

struct DeviceArray {
  // Throws once it is deleted or donated. Whoever holds the result keeps the bytes alive.
  const SharedMemory& Bytes(const Lock& lock) const;

  const Shape shape;
  Device& device;
  const int memory_kind;
  const CompletionPtr written;  // null if it has its value from the start

  // The rest needs LockDevices().
  SharedMemory allocation;
  std::shared_ptr<Demand> demand = nullptr;  // if it comes of a run that can be cancelled
  SharedMemory viewed = nullptr;             // by NumPy, whose views outlive deletion
  int views = 0;
  bool is_borrowed = false;  // from another library, whose memory a donation must not change
  int uses = 0;              // as an argument of the call that is being made
};

void Copy(const runtime::Allocation& source, const runtime::Allocation& target);

// Waits, and throws the failure if there was one.
void AwaitSuccess(const CompletionPtr& completion);

}  // namespace ingot::pjrt
