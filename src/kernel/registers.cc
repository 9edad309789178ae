#include "kernel/registers.h"

#include <bit>

#include "base/error.h"
#include "kernel/memory.h"

namespace ingot::kernel {
namespace {

// Without a value, anything will do.
struct LaneOf {
  Value value;
  int64 lane = 0;
};

Value Assemble(Builder& builder, const std::vector<LaneOf>& lanes) {
  const int64 width = std::ssize(lanes);
  std::vector<Value> sources;
  Dims picks(width, -1);
  for (int64 first = 0; first < width; ++first) {
    const Value source = lanes[first].value;
    if (!source || picks[first] >= 0) continue;
    Dims moved(width, -1);
    for (int64 l = first; l < width; ++l) {
      if (!lanes[l].value || lanes[l].value.id() != source.id()) continue;
      moved[l] = lanes[l].lane;
      picks[l] = std::ssize(sources) * width + (source.lanes() == width ? moved[l] : l);
    }
    sources.push_back(source.lanes() == width ? source : builder.Shuffle(source, source, moved));
  }
  return Collect(builder, picks, std::ssize(sources), [&](int64 number) { return sources[number]; });
}

Dims PositionsOf(const Index& offset) {
  std::optional<Dims> positions = offset.LanePattern();
  Require(positions.has_value(), "an array in registers is indexed by a variable");
  return std::move(*positions);
}

}  // namespace

Registers::Registers(Builder& builder, Scalar scalar, int64 size, int64 row)
    : size_(size),
      row_(row),
      width_(static_cast<int>(
          std::min<uint64>(builder.target().vector_bytes / BytesOf(scalar), std::bit_ceil(static_cast<uint64>(row))))),
      vectors_per_row_(CeilDiv(row, width_)) {
  for (int64 i = 0; i < size / row * vectors_per_row_; ++i)
    vectors_.push_back(builder.NewVariable(builder.Splat(builder.Int(scalar, 0), width_)));
}

Indices Registers::Parts() const {
  Indices parts;
  for (int64 start = 0; start < size_; start += row_) {
    for (int64 at = 0; at < row_; at += width_)
      parts.push_back(Index::Lane({width_, static_cast<int>(std::min<int64>(width_, row_ - at))}) + start + at);
  }
  return parts;
}

Value Registers::Read(const Index& offset) const {
  std::vector<Value> loaded(vectors_.size());
  std::vector<LaneOf> lanes;
  for (int64 position : PositionsOf(offset)) {
    position = std::clamp<int64>(position, 0, size_ - 1);
    const int64 number = position / row_ * vectors_per_row_ + position % row_ / width_;
    if (!loaded[number]) loaded[number] = vectors_[number].Get();
    lanes.push_back({loaded[number], position % row_ % width_});
  }
  lanes.resize(offset.lanes().width);
  return Assemble(vectors_[0].slot.builder(), lanes);
}

void Registers::Write(const Indices& offsets, const std::vector<Value>& values) const {
  Builder& builder = vectors_[0].slot.builder();
  std::vector<LaneOf> written(size_);
  for (size_t i = 0; i < offsets.size(); ++i) {
    int64 lane = 0;
    for (const int64 position : PositionsOf(offsets[i]))
      written.at(position) = {values[i], values[i].lanes() > 1 ? lane++ : 0};
  }
  const Indices parts = Parts();
  for (size_t number = 0; number < parts.size(); ++number) {
    std::vector<LaneOf> lanes = Pick(written, PositionsOf(parts[number]));
    if (std::ranges::none_of(lanes, [](const LaneOf& lane) { return static_cast<bool>(lane.value); })) continue;
    const Value old = vectors_[number].Get();
    for (int64 l = 0; l < std::ssize(lanes); ++l) {
      if (!lanes[l].value) lanes[l] = {old, l};
    }
    lanes.resize(width_);
    const Value vector = Assemble(builder, lanes);
    // Carried around a loop, the spare lanes could shrink to subnormals, which are slow.
    const Value used = ActiveMask(builder, {width_, parts[number].lanes().active});
    vectors_[number].Set(used ? Select(used, vector, 0) : vector);
  }
}

}  // namespace ingot::kernel
