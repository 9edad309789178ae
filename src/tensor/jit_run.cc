// Runs compiled code on a call's arrays.
#include "base/machine.h"
#include "tensor/jit.h"

namespace ingot::internal {
namespace {

constexpr int64 kMostScratchOnStack = 16 << 10;

bool Overlaps(const void* a, uint64 a_bytes, const void* b, uint64 b_bytes) {
  const auto first = reinterpret_cast<std::uintptr_t>(a);
  const auto second = reinterpret_cast<std::uintptr_t>(b);
  return first < second + b_bytes && second < first + a_bytes;
}

// The arrays of a run: the arguments, and then the results.
struct RunArrays {
  const ExecutableState& code;
  const void* const* pointers;
  size_t first_result = code.arguments.size();

  // Whether result `i` would overwrite argument `k`, which the code was not made to update.
  bool Overwrites(size_t i, size_t k) const {
    const void* result = pointers[first_result + i];
    return Overlaps(result, code.results[i].bytes, pointers[k], code.arguments[k].bytes) &&
           !(result == pointers[k] && std::cmp_equal(code.donors[i], k));
  }

  bool OverlapsEarlierResult(size_t i) const {
    for (size_t k = 0; k < i; ++k) {
      if (Overlaps(pointers[first_result + i], code.results[i].bytes, pointers[first_result + k],
                   code.results[k].bytes))
        return true;
    }
    return false;
  }

  void Run() const {
    if (code.scratch_bytes <= kMostScratchOnStack) {
      std::byte scratch[kMostScratchOnStack];
      return RunWith(scratch);
    }
    CheckFitsInMemory(code.scratch_bytes, "the function's scratch");
    RunWith(runtime::Allocation(code.scratch_bytes, "the function's scratch").data());
  }

  void RunWith(std::byte* scratch) const {
    code.Run({pointers, first_result}, {const_cast<void* const*>(pointers + first_result), code.results.size()},
             scratch, {});
  }
};

// Any call: what is strided or overlaps is copied, and tensors are made for the results.
class StagedRun {
 public:
  StagedRun(const JitEntry& entry, const JitCall& call) : entry_(entry), code_(*entry.code), call_(call) {}

  void Run() {
    if (call_.destinations.size() != entry_.results.size())
      Fail("the function returns {} arrays, but there are {} destinations", entry_.results.size(),
           call_.destinations.size());
    for (const CallLeaf& argument : call_.arguments) pointers_.push_back(Input(argument));
    for (size_t i = 0; i < entry_.results.size(); ++i) pointers_.push_back(Output(i));
    const RunArrays arrays{code_, pointers_.data()};
    for (size_t i = 0; i < entry_.results.size(); ++i) {
      if (arrays.OverlapsEarlierResult(i)) Fail("destination {} overlaps another", i);
      for (size_t k = 0; k < call_.arguments.size(); ++k) {
        if (arrays.Overwrites(i, k))
          pointers_[k] = Copied({pointers_[k], U8, 1, {static_cast<int64>(code_.arguments[k].bytes), 1}, {1, 1}});
      }
    }
    arrays.Run();
    for (auto& [i, array] : staged_results_) {
      const auto& [view, held] = call_.destinations[i];
      if (held == nullptr) {
        tensor::Scatter(array, view);
      } else {
        *const_cast<Tensor*>(held) = tensor::Holding(std::move(array), IsWeak(entry_.results[i]));
      }
    }
  }

 private:
  const void* Copied(const ArrayView& view) {
    return staged_arguments_.emplace_back(tensor::Gathered(view)).bytes().data();
  }

  const void* Input(const CallLeaf& leaf) {
    if (leaf.tensor != nullptr) return tensor::ValuesIn(*leaf.tensor).bytes().data();
    return OrderOf(leaf.view) == StorageOrder::kStrided ? Copied(leaf.view) : leaf.view.data;
  }

  const void* Output(size_t i) {
    const auto& [view, held] = call_.destinations[i];
    const Tensor& result = entry_.results[i];
    if (held == nullptr && OrderOf(view) != StorageOrder::kStrided) return view.data;
    // A tensor is immutable for all who share it, so only its last owner may have it overwritten.
    if (held != nullptr && code_.donors[i] >= 0 && TensorAccess::IsOnlyOwner(*held) &&
        held->shape() == result.shape() && IsWeak(*held) == IsWeak(result))
      return pointers_[i];
    return staged_results_.emplace_back(i, AllocateLiteral(result.shape())).second.bytes().data();
  }

  const JitEntry& entry_;
  const ExecutableState& code_;
  const JitCall& call_;
  std::vector<const void*> pointers_;
  std::vector<Literal> staged_arguments_;
  std::vector<std::pair<size_t, Literal>> staged_results_;  // with their numbers
};

Status CaughtError(const JitEntry& entry) {
  return tensor::Attempt({"Jit", entry.site}, entry.arguments, []() -> Tensors { throw; })[0].status();
}

}  // namespace

bool RunDense(const Signature& entry, const void* const* arrays, Status& status) {
  const RunArrays run{*static_cast<const JitEntry&>(entry).code, arrays};
  for (size_t k = 0; k < run.first_result; ++k) {
    if (arrays[k] == nullptr) return false;
  }
  for (size_t i = 0; i < run.code.results.size(); ++i) {
    bool overlaps = run.OverlapsEarlierResult(i);
    for (size_t k = 0; k < run.first_result; ++k) overlaps = overlaps || run.Overwrites(i, k);
    if (overlaps) return false;
  }
  try {
    run.Run();
  } catch (const std::exception&) {
    status = CaughtError(static_cast<const JitEntry&>(entry));
  }
  return true;
}

Status RunEntry(const Signature& entry, const JitCall& call) {
  const auto& own = static_cast<const JitEntry&>(entry);
  // An argument's own error comes first, since each call may bring another.
  for (const CallLeaf& leaf : call.arguments) {
    if (leaf.tensor != nullptr && !leaf.tensor->ok()) return leaf.tensor->status();
  }
  if (!own.code) return own.error;
  try {
    StagedRun(own, call).Run();
    return {};
  } catch (const std::exception&) {
    return CaughtError(own);
  }
}

}  // namespace ingot::internal
