// Compiled code that runs on the caller's own memory.
#pragma once

#include <atomic>
#include <cstddef>
#include <memory>
#include <optional>
#include <vector>

#include "ingot/shape.h"
#include "ingot/status.h"

namespace ingot {

namespace internal {
struct Access;
struct ExecutableState;
}  // namespace internal

// Lets one thread stop the calls that others make with it. They end with kCancelled at their next loop iteration or
// wait for a queue. It must outlive those calls, and stays cancelled.
class INGOT_API Cancellation {
 public:
  void Cancel();
  bool cancelled() const { return flag_ != 0; }

 private:
  friend struct internal::Access;
  std::atomic<int32> flag_ = 0;
};

struct RunOptions {
  const Cancellation* cancellation = nullptr;
  // Equal seeds give equal random numbers. Without one, each execution takes the client's next.
  std::optional<uint64> seed = std::nullopt;
};

// Made by Client::Compile. Several threads may run one at once, each with its own scratch.
class INGOT_API Executable {
 public:
  Executable(const Executable&) = default;
  Executable& operator=(const Executable&) = default;

  // `arguments` point to the arrays of the parameters, in their layouts, and `results` to those of the result, dense
  // and row-major; tuples are listed depth first. Arrays need their elements' alignment, and nothing that is written
  // may overlap anything else. But the two arrays of one of the computation's aliases may be the same, which updates it
  // in place; if they are not, the argument is copied first. On the CPU back end nothing else is copied or allocated.
  Status Run(ArraySlice<const void*> arguments, ArraySlice<void*> results, std::span<std::byte> scratch,
             const RunOptions& options = {}) const;

  // The least size of `scratch`, which needs no alignment and keeps nothing between runs.
  int64 scratch_bytes() const;
  const std::vector<Shape>& parameter_shapes() const;
  const Shape& result_shape() const;

 private:
  friend struct internal::Access;
  explicit Executable(std::shared_ptr<const internal::ExecutableState> state) : state_(std::move(state)) {}

  std::shared_ptr<const internal::ExecutableState> state_;
};

}  // namespace ingot
