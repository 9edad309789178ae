// Traces and compiles a function for a new signature.
#include <deque>

#include "ops/factorizations.h"
#include "tensor/jit.h"

namespace ingot::internal {
namespace {

struct JitCache : Signatures {
  Client* client = nullptr;
  CallSite site;
  std::mutex mutex;
  std::deque<JitEntry> entries;
};

bool IsIn(StorageOrder order, const CallLeaf& leaf) { return leaf.tensor == nullptr && OrderOf(leaf.view) == order; }

Tensors DescribedLeaves(const std::vector<CallLeaf>& leaves) {
  Tensors described;
  for (const auto& [view, given] : leaves) {
    described.push_back(given == nullptr ? tensor::Described(tensor::ShapeOf(view), view.rank == 0)
                        : given->ok()    ? tensor::Described(given->shape(), IsWeak(*given))
                                         : *given);
  }
  return described;
}

tensor::TracedFunction TraceClosed(CallSite site, const Tensors& arguments, const FlatFunction& function) {
  tensor::TracedFunction traced = tensor::TraceFunction({"Jit", site}, arguments, function);
  if (!traced.captured.empty()) Fail("the function captures a tensor that is being traced; make that an argument");
  return traced;
}

// Describes the results as their destinations take them.
Tensors FittedResults(Tensors results, const std::vector<CallLeaf>& destinations) {
  if (!destinations.empty() && destinations.size() != results.size())
    Fail("the function returns {} arrays, but there are {} destinations", results.size(), destinations.size());
  for (size_t i = 0; i < results.size(); ++i) {
    const ArrayView* view = destinations.empty() || destinations[i].tensor != nullptr ? nullptr : &destinations[i].view;
    const PrimitiveType type =
        view != nullptr && tensor::Adopts(results[i], view->type) ? view->type : results[i].type();
    results[i] = tensor::Described(ArrayShape(type, results[i].dimensions()), IsWeak(results[i]));
    if (view != nullptr) tensor::ExpectFits(results[i].shape(), *view);
  }
  return results;
}

// A column-major matrix is the row-major one of its transpose.
ops::Exprs AsStored(ops::Exprs arrays, const std::vector<CallLeaf>& leaves) {
  for (size_t i = 0; i < leaves.size(); ++i) {
    if (IsIn(StorageOrder::kColumnMajor, leaves[i])) arrays[i] = ops::TransposeMatrices(arrays[i]);
  }
  return arrays;
}

void CompileEntry(JitEntry& entry, const JitCall& call, Client& client, const ir::Graph& traced) {
  std::vector<Shape> stored = tensor::ShapesOf(entry.arguments);
  for (size_t i = 0; i < stored.size(); ++i) {
    if (IsIn(StorageOrder::kColumnMajor, call.arguments[i]))
      stored[i] = ArrayShape(stored[i].element_type(), Pick(stored[i].dimensions(), {1, 0}));
  }
  formats::DeviceProgram program{
      transforms::MakeGraph("jit", {}, stored, [&](ir::Builder& builder, const ops::Exprs& x) {
        ops::Exprs y = transforms::Inlined(builder, traced, AsStored(x, call.arguments));
        for (size_t i = 0; i < y.size(); ++i) y[i] = ops::Convert(y[i], entry.results[i].type());
        return AsStored(y, call.destinations);
      })};
  for (int64 i = 0; call.updates && i < std::ssize(entry.results); ++i) {
    if (ByteSize(entry.results[i].shape()) == ByteSize(stored[i])) program.donations.push_back({i, i});
  }
  entry.code = Access::StateOf(client)->Compile(*MakeComputation(std::move(program)), stored);

  const std::vector<CallLeaf> all = Joined(call.arguments, call.destinations);
  entry.is_dense = all.size() <= kMostDenseArrays && call.destinations.size() == entry.results.size() &&
                   std::ranges::none_of(all, [](const CallLeaf& leaf) { return IsIn(StorageOrder::kStrided, leaf); }) &&
                   std::ranges::all_of(call.destinations, [](const CallLeaf& leaf) { return leaf.tensor == nullptr; });
}

}  // namespace

std::shared_ptr<Signatures> MakeJitCache(Client* client, CallSite site) {
  const auto cache = std::make_shared<JitCache>();
  cache->client = client;
  cache->site = site;
  return cache;
}

const Signature& AddEntry(Signatures& cache, Signature signature, const JitCall& call, const Tracer& tracer) {
  auto& own = static_cast<JitCache&>(cache);
  const std::lock_guard lock(own.mutex);
  for (const JitEntry& known : own.entries) {
    if (known.types == signature.types && known.words == signature.words) return known;
  }
  signature.next = own.newest;
  JitEntry entry{std::move(signature), own.site, DescribedLeaves(call.arguments)};
  const Tensors failure = tensor::Attempt({"Jit", own.site}, entry.arguments, [&] {
    const tensor::TracedFunction traced =
        TraceClosed(own.site, entry.arguments, [&](const Tensors& x) { return tracer(x, entry.form); });
    entry.results = FittedResults(traced.results, call.destinations);
    CompileEntry(entry, call, own.client != nullptr ? *own.client : SharedClient(), *traced.graph);
    return Tensors();
  });
  if (!failure.empty()) entry.error = failure[0].status();
  own.newest = &own.entries.emplace_back(std::move(entry));
  return own.entries.back();
}

const void* FormOf(const Signature& entry) { return static_cast<const JitEntry&>(entry).form.get(); }

StatusOr<std::unique_ptr<Computation>> TraceToComputation(const Signatures& cache, const JitCall& call,
                                                          const FlatFunction& function) {
  const CallSite site = static_cast<const JitCache&>(cache).site;
  const Tensors described = DescribedLeaves(call.arguments);
  std::unique_ptr<Computation> computation;
  const Tensors failure = tensor::Attempt({"Jit", site}, described, [&] {
    computation = MakeComputation({TraceClosed(site, described, function).graph});
    return Tensors();
  });
  if (!failure.empty()) return failure[0].status();
  return computation;
}

}  // namespace ingot::internal
