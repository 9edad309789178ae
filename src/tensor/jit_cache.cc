// Finds the code for a call's signature, or traces and compiles it.
#include <deque>

#include "ops/factorizations.h"
#include "tensor/jit.h"

namespace ingot::internal {

struct JitCache {
  Client* client;
  CallSite site;
  std::atomic<const JitEntry*> newest = nullptr;  // entries never change, so finding one takes no lock
  std::mutex mutex = {};
  std::deque<JitEntry> entries = {};
};

namespace {

using tensor::LeafForm;
using tensor::StorageOrder;

LeafForm FormOfLeaf(const CallLeaf& leaf, bool is_destination) {
  if (leaf.tensor == nullptr)
    return {tensor::ShapeOf(leaf.view), leaf.view.rank == 0 && !is_destination,
            tensor::OrderOf(leaf.view) == StorageOrder::kColumnMajor};
  return is_destination ? LeafForm() : LeafForm{leaf.tensor->shape(), tensor::IsWeak(*leaf.tensor)};
}

// The same as comparing with FormOfLeaf, without its allocations.
bool Matches(const std::vector<LeafForm>& forms, std::span<const CallLeaf> leaves, bool are_destinations) {
  if (forms.size() != leaves.size()) return false;
  for (size_t i = 0; i < forms.size(); ++i) {
    const LeafForm& form = forms[i];
    const Shape& shape = form.shape;
    if (leaves[i].tensor != nullptr) {
      const TensorState& state = tensor::StateOf(*leaves[i].tensor);
      const bool is_same = are_destinations ? shape.is_tuple()
                                            : shape.element_type() == state.shape.element_type() &&
                                                  shape.dimensions() == state.shape.dimensions() &&
                                                  form.is_weak == state.is_weak && !form.is_column_major;
      if (!is_same) return false;
      continue;
    }
    const ArrayView& view = leaves[i].view;
    const Dims& dims = shape.dimensions();
    if (shape.element_type() != view.type || std::ssize(dims) != view.rank ||
        form.is_weak != (view.rank == 0 && !are_destinations))
      return false;
    if (view.rank > 0 && dims[0] != view.sizes[0]) return false;
    if (view.rank > 1 &&
        (dims[1] != view.sizes[1] || form.is_column_major != (tensor::OrderOf(view) == StorageOrder::kColumnMajor)))
      return false;
  }
  return true;
}

Tensors DescribedLeaves(std::span<const CallLeaf> leaves) {
  Tensors described;
  for (const CallLeaf& leaf : leaves)
    described.push_back(leaf.tensor != nullptr ? *leaf.tensor
                                               : tensor::Described(tensor::ShapeOf(leaf.view), leaf.view.rank == 0));
  return described;
}

tensor::TracedFunction TraceClosed(CallSite site, const Tensors& arguments, const FlatFunction& function) {
  tensor::TracedFunction traced = tensor::TraceFunction({"Jit", site}, arguments, function);
  if (!traced.captured.empty()) Fail("the function captures a tensor that is being traced; make that an argument");
  return traced;
}

// A column-major matrix is the row-major one of its transpose.
ops::Expr AsStored(ops::Expr x, const LeafForm& form) { return form.is_column_major ? ops::TransposeMatrices(x) : x; }

// The results as their destinations take them.
std::vector<LeafForm> ResultForms(const Tensors& results, std::span<const CallLeaf> destinations) {
  if (!destinations.empty() && destinations.size() != results.size())
    Fail("the function returns {} arrays, but there are {} destinations", results.size(), destinations.size());
  std::vector<LeafForm> forms;
  for (size_t i = 0; i < results.size(); ++i) {
    LeafForm& form = forms.emplace_back(LeafForm{results[i].shape(), tensor::IsWeak(results[i])});
    if (destinations.empty() || destinations[i].tensor != nullptr) continue;
    const ArrayView& view = destinations[i].view;
    if (tensor::Adopts(results[i], view.type)) form.shape = ArrayShape(view.type, results[i].dimensions());
    tensor::ExpectFits(form.shape, view);
    form.is_column_major = tensor::OrderOf(view) == StorageOrder::kColumnMajor;
  }
  return forms;
}

void CompileEntry(JitEntry& entry, Client& client, const ir::Graph& traced) {
  std::vector<Shape> stored;
  for (const LeafForm& form : entry.arguments) {
    const Dims& dims = form.shape.dimensions();
    stored.push_back(form.is_column_major ? ArrayShape(form.shape.element_type(), {dims[1], dims[0]}) : form.shape);
  }
  formats::DeviceProgram program{transforms::MakeGraph("jit", {}, stored, [&](ir::Builder& builder, ops::Exprs x) {
    for (size_t i = 0; i < x.size(); ++i) x[i] = AsStored(x[i], entry.arguments[i]);
    ops::Exprs y = transforms::Inlined(builder, traced, x);
    for (size_t i = 0; i < y.size(); ++i)
      y[i] = AsStored(ops::Convert(y[i], entry.results[i].shape.element_type()), entry.results[i]);
    return y;
  })};
  for (int64 i = 0; entry.updates && i < std::ssize(entry.results); ++i) {
    if (ByteSize(entry.results[i].shape) == ByteSize(stored[i])) program.donations.push_back({i, i});
  }
  entry.code = Access::StateOf(client)->Compile(*MakeComputation(std::move(program)), stored);
}

}  // namespace

std::shared_ptr<JitCache> MakeJitCache(Client* client, CallSite site) {
  return std::shared_ptr<JitCache>(new JitCache{client, site});
}

const JitEntry* FindEntry(const JitCache& cache, const JitCall& call) {
  for (const JitEntry* entry = cache.newest.load(std::memory_order_acquire); entry != nullptr; entry = entry->next) {
    if (entry->types == call.types && entry->updates == call.updates && entry->lengths == call.arguments.lengths() &&
        Matches(entry->arguments, call.arguments.leaves(), false) &&
        Matches(entry->destinations, call.destinations, true))
      return entry;
  }
  return nullptr;
}

const JitEntry* AddEntry(JitCache& cache, const JitCall& call, const Tracer& tracer) {
  const std::lock_guard lock(cache.mutex);
  if (const JitEntry* known = FindEntry(cache, call)) return known;
  JitEntry entry{.types = call.types,
                 .lengths = call.arguments.lengths(),
                 .updates = call.updates,
                 .site = cache.site,
                 .next = cache.newest};
  for (const CallLeaf& leaf : call.arguments.leaves()) entry.arguments.push_back(FormOfLeaf(leaf, false));
  for (const CallLeaf& leaf : call.destinations) entry.destinations.push_back(FormOfLeaf(leaf, true));
  const Tensors arguments = DescribedLeaves(call.arguments.leaves());
  const Tensors failure = tensor::Attempt({"Jit", cache.site}, arguments, [&] {
    const tensor::TracedFunction traced =
        TraceClosed(cache.site, arguments, [&](const Tensors& x) { return tracer(x, entry.form); });
    entry.results = ResultForms(traced.results, call.destinations);
    CompileEntry(entry, cache.client != nullptr ? *cache.client : SharedClient(), *traced.graph);
    return Tensors();
  });
  if (!failure.empty()) entry.error = failure[0].status();
  cache.newest.store(&cache.entries.emplace_back(std::move(entry)), std::memory_order_release);
  return cache.newest;
}

const void* FormOf(const JitEntry& entry) { return entry.form.get(); }

StatusOr<std::unique_ptr<Computation>> TraceToComputation(const JitCache& cache, std::span<const CallLeaf> arguments,
                                                          const FlatFunction& function) {
  const Tensors described = DescribedLeaves(arguments);
  std::unique_ptr<Computation> computation;
  const Tensors failure = tensor::Attempt({"Jit", cache.site}, described, [&] {
    computation = MakeComputation({TraceClosed(cache.site, described, function).graph});
    return Tensors();
  });
  if (!failure.empty()) return failure[0].status();
  return computation;
}

}  // namespace ingot::internal
