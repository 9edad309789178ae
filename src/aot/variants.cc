#include "aot/variants.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <unordered_map>

#include "base/error.h"

namespace ingot::aot {
namespace {

// The program is read at each combination.
constexpr int64 kMostCombinations = 1 << 16;
constexpr size_t kMostVariants = 64;
constexpr int64 kMostTableBytes = 1 << 28;

class Chooser {
 public:
  Chooser(const AxisRanges& ranges, const std::function<ir::GraphPtr(const Dims&)>& read) : read_(read) {
    int64 combinations = 1;
    for (const auto& [name, range] : ranges) {
      if (range.low < 0 || range.high < range.low)
        Fail("the axis '{}' has the empty range {}..{}", name, range.low, range.high);
      if (range.high - range.low >= kMostCombinations / combinations)
        TooLarge("the ranges have more combinations of sizes than the limit of {}", kMostCombinations);
      names_.push_back(name);
      lows_.push_back(range.low);
      combinations *= counts_.emplace_back(range.high - range.low + 1);
    }
  }

  Variants Run() {
    std::vector<Dims> rows(Product(counts_));
    // From the largest down, so that a new variant's first sizes are its bounds.
    for (int64 number = std::ssize(rows) - 1; number >= 0; --number) {
      Dims sizes = lows_;
      for (int64 axis = std::ssize(sizes) - 1, rest = number; axis >= 0; rest /= counts_[axis--])
        sizes[axis] += rest % counts_[axis];
      rows[number] = RowFor(sizes);
    }
    Variants variants;
    for (const passes::BoundedGraph& each : found_) {
      const int64 hidden = std::ssize(each.graph()->parameters()) - std::ssize(each.arguments());
      variants.graphs.push_back(each.graph());
      variants.arrays.push_back({each.arguments(), each.results(), hidden});
      variants.row_words = std::max(variants.row_words, 1 + hidden);
    }
    const int64 start = RoundUp(std::ssize(rows) * variants.row_words * 8, kAlignment);
    for (Dims& row : rows) {
      std::for_each(row.begin() + 1, row.end(), [&](int64& offset) { offset += start; });
      row.resize(variants.row_words);
      variants.table.append(reinterpret_cast<const char*>(row.data()), row.size() * sizeof(int64));
    }
    variants.table.resize(start);
    variants.table += values_;
    return variants;
  }

 private:
  static constexpr int64 kAlignment = 8;

  ir::GraphPtr Read(const Dims& sizes) const {
    try {
      return read_(sizes);
    } catch (const Error& error) {
      std::vector<std::string> settings;
      for (size_t axis = 0; axis < sizes.size(); ++axis)
        settings.push_back(fmt::format("{}={}", names_[axis], sizes[axis]));
      throw Error(error.code(), fmt::format("with {}: {}", fmt::join(settings, " and "), error.what()));
    }
  }

  Dims RowFor(const Dims& sizes) {
    const ir::GraphPtr graph = Read(sizes);
    for (int64 variant = 0;; ++variant) {
      const bool is_new = variant == std::ssize(found_);
      if (is_new) AddVariant(sizes, graph);
      const std::optional<passes::BoundedGraph::Binding> binding = found_[variant].Bind(graph);
      Require(binding || !is_new, "a graph does not fit its own bounds");
      if (!binding) continue;
      Dims row = {variant};
      for (const Literal& hidden : binding->hidden) row.push_back(OffsetOf(hidden));
      return row;
    }
  }

  // With all axes bounded if it can be, or else one, or none.
  void AddVariant(const Dims& sizes, const ir::GraphPtr& graph) {
    if (found_.size() == kMostVariants)
      Unsupported("the ranges would need more than {} programs, since {}", kMostVariants, reason_);
    std::vector<Dims> choices = {Sequence(std::ssize(sizes))};
    for (int64 axis = 0; axis < std::ssize(sizes) && sizes.size() > 1; ++axis) choices.push_back({axis});
    for (const Dims& axes : choices) {
      // Axes that fall by different steps cannot be taken for each other.
      Dims probe = sizes;
      for (const int64 axis : axes)
        probe[axis] = std::min(sizes[axis], std::max({sizes[axis] - 1 - axis, lows_[axis], int64{2}}));
      if (probe == sizes) continue;
      const Status status = Guard([&] { found_.emplace_back(graph, Read(probe)); });
      if (status.ok()) return;
      reason_ = status.message();
    }
    found_.emplace_back(graph, graph);
  }

  int64 OffsetOf(const Literal& value) {
    const std::string bytes(reinterpret_cast<const char*>(value.bytes().data()), value.bytes().size());
    const auto [found, is_new] = offsets_.try_emplace(bytes, std::ssize(values_));
    if (!is_new) return found->second;
    values_ += bytes;
    values_.resize(RoundUp(std::ssize(values_), kAlignment));
    if (std::ssize(values_) > kMostTableBytes)
      TooLarge("the constants that depend on sizes take more than the limit of {} bytes", kMostTableBytes);
    return found->second;
  }

  const std::function<ir::GraphPtr(const Dims&)>& read_;
  std::vector<std::string> names_;
  Dims lows_;
  Dims counts_;
  std::vector<passes::BoundedGraph> found_;
  std::string reason_ = "its operations differ from one size to another";
  std::string values_;
  std::unordered_map<std::string, int64> offsets_;
};

}  // namespace

Variants ChooseVariants(const AxisRanges& ranges, const std::function<ir::GraphPtr(const Dims&)>& read) {
  return Chooser(ranges, read).Run();
}

}  // namespace ingot::aot
