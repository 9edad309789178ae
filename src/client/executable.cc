#include <cstdint>
#include <utility>

#include "client/state.h"
#include "runtime/host.h"

namespace ingot {
namespace {

using Extent = internal::ExecutableState::Extent;

void AppendExtents(const Shape& shape, std::vector<Extent>& extents) {
  for (const Shape& array : Leaves(shape)) {
    extents.push_back(
        {static_cast<uint64>(ByteSize(array)), static_cast<uint64>(ByteWidth(RealTypeOf(array.element_type())))});
  }
}

uint64 AddressOf(const void* pointer) { return reinterpret_cast<std::uintptr_t>(pointer); }

bool Overlap(const void* a, uint64 a_bytes, const void* b, uint64 b_bytes) {
  return std::max(AddressOf(a), AddressOf(b)) < std::min(AddressOf(a) + a_bytes, AddressOf(b) + b_bytes);
}

void CheckArrays(const char* what, std::span<const void* const> pointers, const std::vector<Extent>& extents,
                 std::span<const std::byte> scratch) {
  if (pointers.size() != extents.size())
    Fail("Run: expected {} {} arrays, found {}", extents.size(), what, pointers.size());
  for (size_t i = 0; i < extents.size(); ++i) {
    if (pointers[i] == nullptr && extents[i].bytes > 0) Fail("Run: {} array {} is null", what, i);
    if ((AddressOf(pointers[i]) & (extents[i].alignment - 1)) != 0) {
      Fail("Run: {} array {} is not aligned to {} bytes", what, i, extents[i].alignment);
    }
    if (Overlap(pointers[i], extents[i].bytes, scratch.data(), scratch.size()))
      Fail("Run: {} array {} overlaps the scratch", what, i);
  }
}

void CheckMemory(const internal::ExecutableState& state, std::span<const void* const> arguments,
                 std::span<void* const> results, std::span<const std::byte> scratch) {
  if (std::ssize(scratch) < state.scratch_bytes) {
    Fail("Run: the scratch has {} bytes, expected at least {}", scratch.size(), state.scratch_bytes);
  }
  CheckArrays("argument", arguments, state.arguments, scratch);
  CheckArrays("result", {results.data(), results.size()}, state.results, scratch);
  for (size_t i = 0; i < results.size(); ++i) {
    const uint64 bytes = state.results[i].bytes;
    for (size_t k = 0; k < arguments.size(); ++k) {
      const bool is_in_place = std::cmp_equal(k, state.donors[i]) && results[i] == arguments[k];
      if (!is_in_place && Overlap(results[i], bytes, arguments[k], state.arguments[k].bytes))
        Fail("Run: result array {} overlaps argument array {}", i, k);
    }
    for (size_t k = 0; k < i; ++k) {
      if (Overlap(results[i], bytes, results[k], state.results[k].bytes))
        Fail("Run: result arrays {} and {} overlap", k, i);
    }
  }
}

}  // namespace

internal::ExecutableState::ExecutableState(const Computation& computation, std::vector<Shape> parameters)
    : parameter_shapes(std::move(parameters)), result_shape(computation.result_shape()) {
  for (const Shape& shape : parameter_shapes) AppendExtents(shape, arguments);
  AppendExtents(result_shape, results);
  donors.resize(results.size(), -1);
  if (computation.aliases().empty()) return;
  const std::vector<Shape> arrays = Leaves(ShapeUtil::MakeTupleShape(parameter_shapes));
  for (const auto [argument, result] : computation.aliases()) {
    if (arrays[argument] == ArrayShape(arrays[argument].element_type(), arrays[argument].dimensions()))
      donors[result] = argument;
  }
}

void Cancellation::Cancel() {
  flag_ = 1;
  runtime::LiteralQueue::WakeAll();
}

Status Executable::Run(ArraySlice<const void*> arguments, ArraySlice<void*> results, std::span<std::byte> scratch,
                       const RunOptions& options) const {
  // Guard is kept off the usual path, because making its std::function could allocate.
  try {
    CheckMemory(*state_, arguments, results, scratch);
    state_->Run(arguments, results, scratch.data(), options);
    return {};
  } catch (const std::exception&) {
    return Guard([] { throw; });
  }
}

int64 Executable::scratch_bytes() const { return state_->scratch_bytes; }
const std::vector<Shape>& Executable::parameter_shapes() const { return state_->parameter_shapes; }
const Shape& Executable::result_shape() const { return state_->result_shape; }

}  // namespace ingot
