// Compiles a C++ function of tensors to native code, and calls that on tensors or on the caller's own arrays.
#pragma once

#include "ingot/ahead_of_time.h"
#include "ingot/tensor/jit_call.h"

namespace ingot {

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
    const Signature& entry = EntryFor<false>(std::tuple<>(), all);
    if (FormOf(entry) != nullptr) results = *static_cast<const decltype(results)*>(FormOf(entry));
    if (Status status = RunEntry(entry, {CallLeaves(all), CallLeaves(results)}); !status.ok())
      results = LeafReader(Tensors(1, FailedTensor(std::move(status)))).Like(results);
    return results;
  }

  // Writes the results to a variable, a std::span, an Eigen map or block, or a std::tie of those, whose types and sizes
  // must be right. Dense arrays that do not overlap are not copied, and a small program then allocates nothing.
  template <internal::IsDestination Destinations, class... Arguments>
  Status Into(Destinations&& destinations, const Arguments&... arguments) const {
    return Run<false>(destinations, std::tie(arguments...));
  }

  // state = function(state, others...), in place. A std::tie of several variables makes as many arguments.
  template <internal::IsDestination State, class... Others>
  Status Update(State&& state, const Others&... others) const {
    if constexpr (internal::kIsTied<State>) {
      return std::apply([&](const auto&... parts) { return Run<true>(state, std::tie(parts..., others...)); }, state);
    } else {
      return Run<true>(state, std::tie(std::as_const(state), others...));
    }
  }

  // The computation for arguments like these, which has a row-major parameter for each leaf.
  template <class... Arguments>
  StatusOr<std::unique_ptr<Computation>> Trace(const Arguments&... examples) const {
    const auto all = std::tie(examples...);
    internal::ResultOf<Function, Arguments...> form;
    return internal::TraceToComputation(*cache_, {internal::CallLeaves(all)}, internal::Flatly(function_, all, form));
  }

  // For a `path` of "DIR/NAME", writes that computation as DIR/NAME.o and DIR/NAME.h. CompileAheadOfTime has options.
  template <class... Arguments>
  Status WriteObject(const std::string& path, const Arguments&... examples) const {
    const auto computation = Trace(examples...);
    return computation.ok() ? CompileAheadOfTime(*computation.ValueOrDie(), path) : computation.status();
  }

 private:
  template <bool kUpdates, class Destinations, class Arguments>
  Status Run(Destinations& destinations, const Arguments& arguments) const {
    using namespace internal;
    ExpectWritable(destinations);
    const Signature& entry = EntryFor<kUpdates>(destinations, arguments);
    Status status;
    if (entry.is_dense) {
      const void* arrays[kMostDenseArrays];
      auto add = [next = arrays]<class Leaf>(const Leaf& leaf) mutable {
        if constexpr (IsHostArray<Leaf>) {
          *next++ = HostArray<Leaf>::View(leaf).data;
        } else {
          *next++ = DataOf(leaf);
        }
      };
      ForEachLeaf(arguments, add);
      ForEachLeaf(destinations, add);
      if (RunDense(entry, arrays, status)) return status;
    }
    status = RunEntry(entry, {CallLeaves(arguments), CallLeaves(destinations)});
    return status;
  }

  template <bool kUpdates, class Destinations, class... Arguments>
  const internal::Signature& EntryFor(const Destinations& destinations,
                                      const std::tuple<const Arguments&...>& arguments) const {
    using namespace internal;
    const void* types = &kTypes<std::bool_constant<kUpdates>, Destinations, Arguments...>;
    const auto write = [&](auto take) {
      SignatureWriter<decltype(take)> writer{take};
      ForEachLeaf(arguments, writer);
      writer.is_destination = true;
      ForEachLeaf(destinations, writer);
    };
    for (const Signature* known = cache_->newest; known != nullptr; known = known->next) {
      bool is_same = known->types == types;
      // No signature is the start of another, so this stops before it passes the end.
      write([&is_same, next = known->words.data()](int64 word) mutable { is_same = is_same && *next++ == word; });
      if (is_same) return *known;
    }
    Signature signature{types, {}};
    write([&](int64 word) { signature.words.push_back(word); });
    return AddEntry(*cache_, std::move(signature), {CallLeaves(arguments), CallLeaves(destinations), kUpdates},
                    [&](const Tensors& leaves, std::shared_ptr<const void>& form) {
                      const auto result = std::make_shared<ResultOf<Function, Arguments...>>();
                      form = result;
                      return Flatly(function_, arguments, *result)(leaves);
                    });
  }

  template <class...>
  static inline char kTypes = 0;

  Function function_;
  std::shared_ptr<internal::Signatures> cache_;
};

// The client chooses the back end and the threads, and must outlive the result's first calls. By default it is that of
// ClientLibraryOrDie.
template <class Function>
Jitted<Function> Jit(Function function, Client* client = nullptr, CallSite site = {}) {
  return {std::move(function), client, site};
}

}  // namespace ingot
