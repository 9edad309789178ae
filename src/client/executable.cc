#include <cstdint>

#include "client/state.h"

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
      if (Overlap(results[i], bytes, arguments[k], state.arguments[k].bytes))
        Fail("Run: result array {} overlaps argument array {}", i, k);
    }
    for (size_t k = 0; k < i; ++k) {
      if (Overlap(results[i], bytes, results[k], state.results[k].bytes))
        Fail("Run: result arrays {} and {} overlap", k, i);
    }
  }
}

}  // namespace

namespace internal {

ExecutableState::ExecutableState(std::shared_ptr<ClientState> owner,
                                 std::shared_ptr<const runtime::CompiledGraph> compiled)
    : client(std::move(owner)), code(std::move(compiled)) {
  for (const Shape& shape : code->parameter_shapes()) AppendExtents(shape, arguments);
  AppendExtents(code->result_shape(), results);
  scratch_bytes = RoundUp(code->program().scratch_bytes(), sizeof(void*));
  // The lists of pointers that end with the random state are also kept in the scratch.
  if (code->uses_rng()) scratch_bytes += (std::ssize(arguments) + std::ssize(results) + 2) * int64{sizeof(void*)};
  if (scratch_bytes > 0) scratch_bytes += runtime::kBufferAlignment;
}

void ExecutableState::Run(std::span<const void* const> inputs, std::span<void* const> outputs, std::byte* scratch,
                          const RunOptions& options) const {
  const std::atomic<int32>* cancel = Access::FlagOf(options.cancellation);
  if (cancel != nullptr && *cancel != 0) throw Error(StatusCode::kCancelled, "the execution was cancelled");
  runtime::DefaultHost host(&client->infeed, &client->outfeed, cancel);
  const runtime::Program& program = code->program();
  if (scratch_bytes > 0) scratch += -AddressOf(scratch) % runtime::kBufferAlignment;
  if (!code->uses_rng()) {
    program.Run(inputs.data(), outputs.data(), scratch, &host);
    return;
  }
  // An odd step with no pattern, so that the sequences from neighbouring seeds do not meet.
  constexpr uint64 kSeedStep = 0x9E3779B97F4A7C15U;
  const runtime::RngState before = {options.seed ? *options.seed : client->next_seed.fetch_add(kSeedStep), 0};
  runtime::RngState after;
  auto** all_outputs = reinterpret_cast<void**>(scratch + RoundUp(program.scratch_bytes(), sizeof(void*)));
  auto** all_inputs = const_cast<const void**>(all_outputs + outputs.size() + 1);
  *std::ranges::copy(inputs, all_inputs).out = before.data();
  *std::ranges::copy(outputs, all_outputs).out = after.data();
  program.Run(all_inputs, all_outputs, scratch, &host);
}

}  // namespace internal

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
const std::vector<Shape>& Executable::parameter_shapes() const { return state_->code->parameter_shapes(); }
const Shape& Executable::result_shape() const { return state_->code->result_shape(); }

}  // namespace ingot
