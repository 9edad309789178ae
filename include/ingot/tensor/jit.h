// Compiles a C++ function of tensors to native code, and calls that on tensors or on the caller's own arrays.
#pragma once

#include "ingot/ahead_of_time.h"
#include "ingot/tensor/trees.h"

namespace ingot {

class Client;

namespace internal {

struct CallLeaf {
  ArrayView view;
  const Tensor* tensor;  // if not null, it counts instead
};

// The leaves of a call's arguments or destinations. A few need no allocation.
class CallLeaves {
 public:
  template <class Tree>
  explicit CallLeaves(const Tree& tree) {
    ForEachLeaf(tree, *this);
  }

  void operator()(const Tensor& tensor) { Add({{}, &tensor}); }
  template <IsHostArray Array>
  void operator()(const Array& array) {
    Add({HostArray<Array>::View(array), nullptr});
  }
  void operator()(std::nullptr_t, size_t length) { lengths_.push_back(length); }

  std::span<const CallLeaf> leaves() const { return {count_ <= kFew ? few_ : many_.data(), count_}; }
  const std::vector<size_t>& lengths() const { return lengths_; }

 private:
  static constexpr size_t kFew = 8;

  void Add(const CallLeaf& leaf) {
    if (count_ < kFew) {
      few_[count_] = leaf;
    } else {
      if (count_ == kFew) many_.assign(few_, few_ + kFew);
      many_.push_back(leaf);
    }
    ++count_;
  }

  CallLeaf few_[kFew];
  size_t count_ = 0;
  std::vector<CallLeaf> many_;
  std::vector<size_t> lengths_;  // of the lists in the tree
};

struct JitCall {
  const void* types;  // stands for the C++ types of the arguments
  const CallLeaves& arguments;
  std::span<const CallLeaf> destinations;  // none for new tensors
  bool updates;                            // whether they are also the first arguments
};

// Traces the function, and keeps the structure of its result in `form`.
using Tracer = std::function<Tensors(const Tensors& arguments, std::shared_ptr<const void>& form)>;

struct JitCache;
struct JitEntry;

INGOT_API std::shared_ptr<JitCache> MakeJitCache(Client* client, CallSite site);
// Null unless the signature is compiled, or has failed to.
INGOT_API const JitEntry* FindEntry(const JitCache& cache, const JitCall& call);
INGOT_API const JitEntry* AddEntry(JitCache& cache, const JitCall& call, const Tracer& tracer);
INGOT_API const void* FormOf(const JitEntry& entry);
INGOT_API Status RunEntry(const JitEntry& entry, std::span<const CallLeaf> arguments,
                          std::span<const CallLeaf> destinations);
INGOT_API StatusOr<std::unique_ptr<Computation>> TraceToComputation(const JitCache& cache,
                                                                    std::span<const CallLeaf> arguments,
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
concept IsDestination = std::is_lvalue_reference_v<T> || kIsTied<T> ||(
    IsHostArray<T> && !Number<T> &&
    !requires(T array) {
      array.fill({});
      array.max_size();
    } &&
    !requires(T array) { array.shrink_to_fit(); } && !requires(T array) { array.conservativeResizeLike(array); });

}  // namespace internal

// What Jit makes. It traces and compiles its function at the first call with each signature: the types, dimensions and
// storage orders of the arrays. Whatever the function captures is frozen in then. Copies share the code, and any number
// of threads may call them.
template <class Function>
class Jitted {
 public:
  Jitted(Function function, Client* client, CallSite site)
      : function_(std::move(function)), cache_(internal::MakeJitCache(client, site)) {}

  // Gives a tree of new tensors, which hold the error if there is one. Inside another trace it is a plain call.
  template <class... Arguments>
  auto operator()(const Arguments&... arguments) const {
    using namespace internal;
    const auto all = std::tie(arguments...);
    ResultOf<Function, Arguments...> results;
    if (IsTracing()) {
      Flatly(function_, all, results)(Flattened(all));
      return results;
    }
    const CallLeaves given(all);
    const JitEntry& entry = EntryFor(given, {}, false, arguments...);
    if (FormOf(entry) != nullptr) results = *static_cast<const decltype(results)*>(FormOf(entry));
    if (Status status = RunEntry(entry, given.leaves(), CallLeaves(results).leaves()); !status.ok())
      results = LeafReader(Tensors(1, FailedTensor(std::move(status)))).Like(results);
    return results;
  }

  // Writes the results to a variable, a std::span, an Eigen map or block, or a std::tie of those, whose types and sizes
  // must be right. Dense arrays that do not overlap are not copied, and a small program then allocates nothing.
  template <internal::IsDestination Destinations, class... Arguments>
  Status Into(Destinations&& destinations, const Arguments&... arguments) const {
    return Run(destinations, false, arguments...);
  }

  // state = function(state, others...), in place. A std::tie of several variables makes as many arguments.
  template <internal::IsDestination State, class... Others>
  Status Update(State&& state, const Others&... others) const {
    if constexpr (internal::kIsTied<State>) {
      return std::apply([&](const auto&... parts) { return Run(state, true, parts..., others...); }, state);
    } else {
      return Run(state, true, state, others...);
    }
  }

  // The computation for arguments like these, which has a row-major parameter for each leaf.
  template <class... Arguments>
  StatusOr<std::unique_ptr<Computation>> Trace(const Arguments&... examples) const {
    const auto all = std::tie(examples...);
    internal::ResultOf<Function, Arguments...> form;
    return internal::TraceToComputation(*cache_, internal::CallLeaves(all).leaves(),
                                        internal::Flatly(function_, all, form));
  }

  // For a `path` of "DIR/NAME", writes that computation as DIR/NAME.o and DIR/NAME.h. CompileAheadOfTime has options.
  template <class... Arguments>
  Status WriteObject(const std::string& path, const Arguments&... examples) const {
    const auto computation = Trace(examples...);
    return computation.ok() ? CompileAheadOfTime(*computation.ValueOrDie(), path) : computation.status();
  }

 private:
  template <class Destinations, class... Arguments>
  Status Run(Destinations& destinations, bool updates, const Arguments&... arguments) const {
    internal::ExpectWritable(destinations);
    const internal::CallLeaves given(std::tie(arguments...));
    const internal::CallLeaves taken(destinations);
    return RunEntry(EntryFor(given, taken.leaves(), updates, arguments...), given.leaves(), taken.leaves());
  }

  template <class... Arguments>
  const internal::JitEntry& EntryFor(const internal::CallLeaves& given,
                                     std::span<const internal::CallLeaf> destinations, bool updates,
                                     const Arguments&... arguments) const {
    using Result = internal::ResultOf<Function, Arguments...>;
    const internal::JitCall call{&kTypes<internal::Lifted<Arguments>...>, given, destinations, updates};
    if (const internal::JitEntry* known = FindEntry(*cache_, call)) return *known;
    return *AddEntry(*cache_, call, [&](const Tensors& leaves, std::shared_ptr<const void>& form) {
      const auto result = std::make_shared<Result>();
      form = result;
      return internal::Flatly(function_, std::tie(arguments...), *result)(leaves);
    });
  }

  template <class...>
  static inline char kTypes = 0;

  Function function_;
  std::shared_ptr<internal::JitCache> cache_;
};

// The client chooses the back end and the threads, and must outlive the result's first calls. By default it is that of
// ClientLibraryOrDie.
template <class Function>
Jitted<Function> Jit(Function function, Client* client = nullptr, CallSite site = {}) {
  return {std::move(function), client, site};
}

}  // namespace ingot
