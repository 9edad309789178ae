#include "driver/weights/shared.h"

#include <mutex>

#include "base/fork.h"
#include "ir/equality.h"

namespace ingot::driver {
namespace {

struct SharedArray {
  ir::GraphPtr graph;
  std::vector<std::weak_ptr<const Literal>> sources;
  std::weak_ptr<const Literal> array;
};

struct SharedArrays {
  SharedArrays() { ProtectFromFork(mutex); }

  std::mutex mutex;
  std::unordered_multimap<uint64, SharedArray> by_hash;
  size_t count_after_sweep = 0;
};

SharedArrays& TheSharedArrays() {
  static auto* const arrays = new SharedArrays;
  return *arrays;
}

uint64 HashOf(const Recipe& recipe) {
  uint64 hash = 0;
  for (const auto& source : recipe.sources) hash = HashCombine(hash, std::hash<const void*>()(source.get()));
  for (const ir::Value node : recipe.graph ? recipe.graph->nodes() : ir::Values())
    hash = HashCombine(hash, ir::HashOperation(node));
  return hash;
}

}  // namespace

std::shared_ptr<const Literal> FindShared(const Recipe& recipe) {
  SharedArrays& shared = TheSharedArrays();
  const std::lock_guard lock(shared.mutex);
  for (auto [match, end] = shared.by_hash.equal_range(HashOf(recipe)); match != end; ++match) {
    const SharedArray& known = match->second;
    const bool is_same =
        std::ranges::equal(known.sources, recipe.sources, [](const auto& a, const auto& b) { return a.lock() == b; }) &&
        (known.graph && recipe.graph ? ir::SameGraph(known.graph, recipe.graph) : known.graph == recipe.graph);
    if (auto array = is_same ? known.array.lock() : nullptr) return array;
  }
  return nullptr;
}

void Share(const Recipe& recipe, const std::shared_ptr<const Literal>& array) {
  SharedArrays& shared = TheSharedArrays();
  const std::lock_guard lock(shared.mutex);
  shared.by_hash.emplace(HashOf(recipe),
                         SharedArray{recipe.graph, {recipe.sources.begin(), recipe.sources.end()}, array});
  if (shared.by_hash.size() <= 2 * shared.count_after_sweep) return;
  std::erase_if(shared.by_hash, [](const auto& entry) { return entry.second.array.expired(); });
  shared.count_after_sweep = shared.by_hash.size();
}

}  // namespace ingot::driver
