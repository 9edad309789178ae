// Runs compiled code on a call's arrays. The usual call, on a few dense arrays that do not overlap, allocates nothing.
#include "base/machine.h"
#include "tensor/jit.h"

namespace ingot::internal {
namespace {

constexpr size_t kFewArrays = 16;
constexpr int64 kMostScratchOnStack = 16 << 10;

bool Overlaps(const void* a, uint64 a_bytes, const void* b, uint64 b_bytes) {
  const auto first = reinterpret_cast<std::uintptr_t>(a);
  const auto second = reinterpret_cast<std::uintptr_t>(b);
  return first < second + b_bytes && second < first + a_bytes;
}

class Launch {
 public:
  // `pointers` has room for the arguments and the results.
  Launch(const JitEntry& entry, std::span<const CallLeaf> arguments, std::span<const CallLeaf> destinations,
         void** pointers)
      : entry_(entry),
        code_(*entry.code),
        arguments_(arguments),
        destinations_(destinations),
        inputs_(pointers),
        outputs_(pointers + arguments.size()) {}

  void Run() {
    if (destinations_.size() != code_.results.size())
      Fail("the function returns {} arrays, but there are {} destinations", code_.results.size(), destinations_.size());
    for (size_t i = 0; i < arguments_.size(); ++i) inputs_[i] = const_cast<void*>(Input(arguments_[i]));
    for (size_t i = 0; i < destinations_.size(); ++i) outputs_[i] = Output(i);
    for (size_t i = 0; i < destinations_.size(); ++i) Separate(i);
    if (code_.scratch_bytes <= kMostScratchOnStack) {
      std::byte scratch[kMostScratchOnStack];
      Call(scratch);
    } else {
      CheckFitsInMemory(code_.scratch_bytes, "the function's scratch");
      Call(runtime::Buffer(code_.scratch_bytes, "the function's scratch").data());
    }
    for (auto& [i, array] : staged_results_) {
      if (destinations_[i].tensor == nullptr) {
        tensor::Scatter(array, destinations_[i].view);
      } else {
        *const_cast<Tensor*>(destinations_[i].tensor) = tensor::Holding(std::move(array), entry_.results[i].is_weak);
      }
    }
  }

 private:
  const void* Input(const CallLeaf& leaf) {
    if (leaf.tensor != nullptr) return tensor::ValuesIn(*leaf.tensor).bytes().data();
    if (tensor::OrderOf(leaf.view) != tensor::StorageOrder::kStrided) return leaf.view.data;
    return staged_arguments_.emplace_back(tensor::Gathered(leaf.view)).bytes().data();
  }

  void* Output(size_t i) {
    const auto& [view, held] = destinations_[i];
    const tensor::LeafForm& form = entry_.results[i];
    if (held == nullptr && tensor::OrderOf(view) != tensor::StorageOrder::kStrided) return const_cast<void*>(view.data);
    // A tensor is immutable for all who share it, so only its last owner may have it overwritten.
    if (held != nullptr && code_.donors[i] >= 0 && TensorAccess::IsOnlyOwner(*held) && held->shape() == form.shape &&
        tensor::IsWeak(*held) == form.is_weak)
      return inputs_[i];
    return staged_results_.emplace_back(i, AllocateLiteral(form.shape)).second.bytes().data();
  }

  // An argument that the result would overwrite is copied first, unless the code was made to update it.
  void Separate(size_t i) {
    const uint64 bytes = code_.results[i].bytes;
    for (size_t k = 0; k < arguments_.size(); ++k) {
      const uint64 read = code_.arguments[k].bytes;
      if (!Overlaps(outputs_[i], bytes, inputs_[k], read) ||
          (std::cmp_equal(code_.donors[i], k) && outputs_[i] == inputs_[k]))
        continue;
      const ArrayView raw{inputs_[k], U8, 1, {static_cast<int64>(read), 1}, {1, 1}};
      inputs_[k] = staged_arguments_.emplace_back(tensor::Gathered(raw)).bytes().data();
    }
    for (size_t k = 0; k < i; ++k) {
      if (Overlaps(outputs_[i], bytes, outputs_[k], code_.results[k].bytes))
        Fail("destinations {} and {} overlap", k, i);
    }
  }

  void Call(std::byte* scratch) const {
    code_.Run({inputs_, arguments_.size()}, {outputs_, destinations_.size()}, scratch, {});
  }

  const JitEntry& entry_;
  const ExecutableState& code_;
  std::span<const CallLeaf> arguments_;
  std::span<const CallLeaf> destinations_;
  void** inputs_;
  void** outputs_;
  std::vector<Literal> staged_arguments_;
  std::vector<std::pair<size_t, Literal>> staged_results_;  // with their numbers
};

// An argument's own error comes first, since each call may bring another.
Status FailureOf(const JitEntry& entry, std::span<const CallLeaf> arguments) {
  for (const CallLeaf& leaf : arguments) {
    if (leaf.tensor != nullptr && !leaf.tensor->ok()) return leaf.tensor->status();
  }
  return entry.error;
}

}  // namespace

Status RunEntry(const JitEntry& entry, std::span<const CallLeaf> arguments, std::span<const CallLeaf> destinations) {
  if (!entry.code) return FailureOf(entry, arguments);
  try {
    void* few[kFewArrays];
    const size_t count = arguments.size() + destinations.size();
    std::vector<void*> many(count > kFewArrays ? count : 0);
    Launch(entry, arguments, destinations, many.empty() ? few : many.data()).Run();
    return {};
  } catch (const std::exception&) {
    Tensors described;
    for (const tensor::LeafForm& form : entry.arguments) described.push_back(tensor::Described(form.shape, false));
    return tensor::Attempt({"Jit", entry.site}, described, []() -> Tensors { throw; })[0].status();
  }
}

}  // namespace ingot::internal
