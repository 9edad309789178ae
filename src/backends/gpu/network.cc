// A bitonic sorting network. It only ever exchanges elements, so it loses none whatever the comparator answers.
// Level L merges runs into ones of 2^L elements. Its first step compares mirrored places, and the others places at half
// the distance each time. Every step puts the lesser element first, so a row needs no padding to a power of two: a pair
// that reaches past its end is left alone.
#include <bit>
#include <limits>

#include "backends/gpu/sorting.h"

namespace ingot::gpu {
namespace {

constexpr int64 kElementsPerThread = 4;

class Network {
 public:
  Network(Launcher& launcher, const Ordering& ordering)
      : launcher_(launcher),
        ordering_(ordering),
        levels_(std::bit_width(static_cast<uint64>(ordering.length - 1))),
        block_(kElementsPerThread * launcher.target().group_size),
        places_(ordering.rows << levels_) {
    const int64 count = ordering.rows * ordering.length;
    const bool is_narrow = ordering.length <= std::numeric_limits<int32>::max();
    sorted_ = {launcher.Reserve(is_narrow ? Scalar::kI32 : Scalar::kI64, count),
               launcher.Reserve(ordering.key_scalar, ordering.key ? count : 0)};
  }

  Sorted Run() {
    Fill(launcher_, ordering_, sorted_);
    const int64 block_levels = std::countr_zero(static_cast<uint64>(block_));
    const Launcher::Launch near = launcher_.Define(2, [&](Group& group) { NearSteps(group, block_levels); });
    launcher_.Add(near, {1, std::min(levels_, block_levels)});
    if (levels_ <= block_levels) return sorted_;
    const Launcher::Launch far = launcher_.Define(2, [&](Group& group) { FarStep(group); });
    for (int64 level = block_levels + 1; level <= levels_; ++level) {
      for (int64 step = level - 1; step >= block_levels; --step) launcher_.Add(far, {level, step});
      launcher_.Add(near, {level, level});
    }
    return sorted_;
  }

 private:
  // The positions, and then the keys if there are any.
  using Arrays = std::vector<MemRef>;

  Arrays InMemory(Group& group) const {
    Arrays arrays = {group.Open(sorted_.positions)};
    if (ordering_.key) arrays.push_back(group.Open(sorted_.keys));
    return arrays;
  }

  // A place counts through the rows as if each had 2^levels elements.
  Value Exists(Value place) const { return (place < places_) & (Column(place) < ordering_.length); }
  Value Column(Value place) const { return place & ((int64{1} << levels_) - 1); }
  Index OffsetOf(Value place) const {
    return AsIndex((place >> levels_) * ordering_.length + Column(place), 0, ordering_.rows * ordering_.length - 1);
  }

  void Exchange(Group& group, const Arrays& arrays, Value pair, Value level, Value step,
                const std::function<Index(Value)>& offset_of) const {
    kernel::Builder& b = group.builder();
    const Value distance = b.Int(1) << step;
    const Value low = pair + (pair & -distance);
    const Value high = low ^ Select(Eq(step + 1, level), distance * 2 - 1, distance);
    b.If(Exists(high), [&] {
      std::vector<Value> first;
      std::vector<Value> second;
      for (const MemRef& array : arrays) {
        first.push_back(array.Read(offset_of(low)));
        second.push_back(array.Read(offset_of(high)));
      }
      const auto less = [&](const std::vector<Value>& x, const std::vector<Value>& y) {
        if (ordering_.key) return ULt(x[1], y[1]);
        const auto position = [&](Value value) { return AsIndex(value, 0, ordering_.length - 1); };
        return ordering_.less(group, AsIndex(low >> levels_, 0, ordering_.rows - 1), position(x[0]), position(y[0]));
      };
      b.If(less(second, first) | (~less(first, second) & (second[0] < first[0])), [&] {
        for (size_t i = 0; i < arrays.size(); ++i) {
          arrays[i].Write(offset_of(low), second[i]);
          arrays[i].Write(offset_of(high), first[i]);
        }
      });
    });
  }

  // Its numbers are the level and the step.
  void FarStep(Group& group) const {
    group.ForEachItem(places_ / 2, [&](const Index& pair) {
      Exchange(group, InMemory(group), group.Emit(pair), group.Number(0), group.Number(1),
               [&](Value place) { return OffsetOf(place); });
    });
  }

  // The steps that stay within a block, in shared memory. Its numbers are the first and the last level.
  void NearSteps(Group& group, int64 block_levels) const {
    kernel::Builder& b = group.builder();
    const Arrays memory = InMemory(group);
    Arrays staged;
    for (const MemRef& array : memory) staged.push_back(group.Shared(array.scalar, {block_}));
    const auto in_block = [&](Value place) { return AsIndex(place & (block_ - 1), 0, block_ - 1); };
    group.ForEachBatch(CeilDiv(places_, block_), [&](const Index& block) {
      const auto for_each_place = [&](const std::function<void(size_t, Value)>& copy) {
        group.ForEachItem(block_, [&](const Index& item) {
          const Value place = group.Emit(block * block_ + item);
          b.If(Exists(place), [&] {
            for (size_t i = 0; i < memory.size(); ++i) copy(i, place);
          });
        });
      };
      for_each_place([&](size_t i, Value place) { staged[i].Write(in_block(place), memory[i].Read(OffsetOf(place))); });
      b.Barrier();
      const Variable level = b.NewVariable(group.Number(0));
      const Variable step = b.NewVariable(Min(group.Number(0), block_levels) - 1);
      b.Loop([&] {
        const Value this_level = level.Get();
        const Value this_step = step.Get();
        group.ForEachItem(block_ / 2, [&](const Index& pair) {
          Exchange(group, staged, group.Emit(block * (block_ / 2) + pair), this_level, this_step, in_block);
        });
        b.Barrier();
        b.BreakIf(Eq(this_step, 0) & (this_level >= group.Number(1)));
        level.Set(Select(Eq(this_step, 0), this_level + 1, this_level));
        step.Set(Select(Eq(this_step, 0), this_level, this_step - 1));
      });
      for_each_place([&](size_t i, Value place) { memory[i].Write(OffsetOf(place), staged[i].Read(in_block(place))); });
    });
  }

  Launcher& launcher_;
  const Ordering& ordering_;
  const int64 levels_;
  const int64 block_;
  const int64 places_;
  Sorted sorted_{};
};

}  // namespace

Sorted SortByNetwork(Launcher& launcher, const Ordering& ordering) { return Network(launcher, ordering).Run(); }

}  // namespace ingot::gpu
