// How a call of a compiled function finds its code and its arrays. It is inline so that, for arrays of fixed size,
// little of it is left at run time. Nothing here is for users.
#pragma once

#include <atomic>

#include "ingot/computation.h"
#include "ingot/tensor/trees.h"

namespace ingot {

class Client;

namespace internal {

enum class StorageOrder : std::uint8_t { kRowMajor, kColumnMajor, kStrided };

inline StorageOrder OrderOf(const ArrayView& view) {
  const auto is_dense = [&](int major, int minor) {
    return (view.sizes[minor] <= 1 || view.strides[minor] == 1) &&
           (view.sizes[major] <= 1 || view.strides[major] == view.sizes[minor]);
  };
  return is_dense(0, 1)   ? StorageOrder::kRowMajor
         : is_dense(1, 0) ? StorageOrder::kColumnMajor
                          : StorageOrder::kStrided;
}

inline constexpr size_t kMostDenseArrays = 32;

// What compiled code assumes about a call. It is the public part of a JitEntry.
struct Signature {
  const void* types;         // stands for the C++ types of the call
  std::vector<int64> words;  // from SignatureWriter
  // Whether the code can run on the arrays where they are, and there are few of them.
  bool is_dense = false;
  const Signature* next = nullptr;
};

// The public part of a JitCache. A signature never changes once it is listed, so finding one takes no lock.
struct Signatures {
  std::atomic<const Signature*> newest = nullptr;
};

// Null unless it has values.
INGOT_API const void* DataOf(const Tensor& tensor);
INGOT_API bool IsWeak(const Tensor& tensor);

// Visits a tree, and gives `take` the numbers that tell it from others of its C++ type.
template <class Take>
struct SignatureWriter {
  Take take;
  bool is_destination = false;

  void operator()(std::nullptr_t, size_t length) { take(static_cast<int64>(length)); }

  void operator()(const Tensor& tensor) {
    if (is_destination) return;  // which can hold anything
    const Shape& shape = tensor.shape();
    take((shape.rank() << 16) + (int64{shape.element_type()} << 1) + (IsWeak(tensor) ? 1 : 0));
    for (const int64 size : shape.dimensions()) take(size);
  }

  template <IsHostArray Array>
  [[gnu::always_inline]] void operator()(const Array& array) {
    const ArrayView view = HostArray<Array>::View(array);
    if (view.rank > 0) take(view.sizes[0] * 4 + static_cast<int64>(OrderOf(view)));
    if (view.rank > 1) take(view.sizes[1]);
  }
};

struct CallLeaf {
  ArrayView view;
  const Tensor* tensor;  // if not null, it counts instead
};

template <class Tree>
std::vector<CallLeaf> CallLeaves(const Tree& tree) {
  std::vector<CallLeaf> leaves;
  auto add = [&]<class Leaf>(const Leaf& leaf) {
    if constexpr (IsHostArray<Leaf>) {
      leaves.push_back({HostArray<Leaf>::View(leaf), nullptr});
    } else {
      leaves.push_back({{}, &leaf});
    }
  };
  ForEachLeaf(tree, add);
  return leaves;
}

struct JitCall {
  std::vector<CallLeaf> arguments;
  std::vector<CallLeaf> destinations = {};  // none for new tensors
  bool updates = false;                     // whether they are also the first arguments
};

// Traces the function, and keeps the structure of its result in `form`.
using Tracer = std::function<Tensors(const Tensors& arguments, std::shared_ptr<const void>& form)>;

INGOT_API std::shared_ptr<Signatures> MakeJitCache(Client* client, CallSite site);
// Compiles, unless another thread just has. A failure is kept too.
INGOT_API const Signature& AddEntry(Signatures& cache, Signature signature, const JitCall& call, const Tracer& tracer);
INGOT_API const void* FormOf(const Signature& entry);
INGOT_API Status RunEntry(const Signature& entry, const JitCall& call);
// For a dense signature, on the arguments and then the destinations. It declines if one is missing, or if any overlap.
INGOT_API bool RunDense(const Signature& entry, const void* const* arrays, Status& status);
INGOT_API StatusOr<std::unique_ptr<Computation>> TraceToComputation(const Signatures& cache, const JitCall& call,
                                                                    const FlatFunction& function);
INGOT_API bool IsTracing();
INGOT_API Tensor FailedTensor(Status error);

// Does not compile unless every leaf can be written.
template <class Tree>
void ExpectWritable(Tree& tree) {
  auto check = []<class Leaf>(Leaf&) {
    static_assert(!std::is_const_v<Leaf>, "a destination must not be const");
    if constexpr (IsHostArray<Leaf>) static_assert(HostArray<Leaf>::kIsWritable, "a destination must not be read-only");
  };
  ForEachLeaf(tree, check);
}

template <class T>
inline constexpr bool kIsTied = false;
template <class... Parts>
inline constexpr bool kIsTied<std::tuple<Parts&...>> = true;

// A temporary that owns its elements would take the results with it.
template <class T>
concept IsDestination = std::is_lvalue_reference_v<T> || kIsTied<T> || HostArray<T>::kIsView;

}  // namespace internal
}  // namespace ingot
