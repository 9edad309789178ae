// A stable radix sort, from the lowest byte of the keys. For each byte, the tiles count their digits, the counts are
// summed into places, and each tile orders its elements in shared memory and writes them there in runs.
#include "backends/gpu/sorting.h"

namespace ingot::gpu {
namespace {

using kernel::Opcode;

constexpr int64 kDigits = 256;  // and as many threads
constexpr int64 kWarps = kDigits / target::kWarpSize;

class RadixSorter {
 public:
  RadixSorter(Launcher& launcher, const Ordering& ordering)
      : launcher_(launcher),
        ordering_(ordering),
        count_(ordering.rows * ordering.length),
        share_(BytesOf(ordering.key_scalar) > 4 ? 8 : 16),
        tile_(share_ * kDigits),
        tiles_(CeilDiv(ordering.length, tile_)),
        positions_(launcher.Reserve(Scalar::kI32, 2 * count_)),
        keys_(launcher.Reserve(ordering.key_scalar, 2 * count_)),
        places_(launcher.Reserve(Scalar::kI32, ordering.rows * kDigits * tiles_)),
        totals_(launcher.Reserve(Scalar::kI32, ordering.rows * kDigits)) {}

  Sorted Run() {
    Fill(launcher_, ordering_, Half(0));
    // Each takes the number of the pass.
    const std::array launches = {launcher_.Define(
                                     1, [&](Group& group) { Count(group); }, kDigits),
                                 launcher_.Define(
                                     1, [&](Group& group) { Place(group); }, kDigits),
                                 launcher_.Define(
                                     1, [&](Group& group) { Move(group); }, kDigits)};
    const int64 passes = CeilDiv(std::min(ordering_.key_bits, BitsOf(ordering_.key_scalar)), 8);
    for (int64 pass = 0; pass < passes; ++pass) {
      for (const Launcher::Launch& launch : launches) launcher_.Add(launch, {pass});
    }
    return Half(passes % 2);
  }

 private:
  // The passes go from one half of the workspaces to the other.
  Sorted Half(int64 number) const {
    const auto half = [&](const Workspace& both) {
      return Workspace{both.scalar, count_, both.offset + number * count_ * BytesOf(both.scalar)};
    };
    return {half(positions_), half(keys_)};
  }
  Index StartOf(const Group& group, const Index& row, int64 passes_later) const {
    return AsIndex((group.Number(0) + passes_later) & 1, 0, 1) * count_ + row * ordering_.length;
  }

  static Index DigitOf(const Group& group, Value key) {
    const Value wide = BytesOf(key.scalar()) < 4 ? UConvert(key, Scalar::kI32) : key;
    return AsIndex(Convert(wide >> Convert(group.Number(0) * 8, wide.scalar()), Scalar::kI32) & 0xFF, 0, kDigits - 1);
  }
  static Group::Scanned Sums(Group& group, Value value) {
    return group.Scan(value, kDigits, group.builder().Int(Scalar::kI32, 0), [](Value a, Value b) { return a + b; });
  }

  void Count(Group& group) const {
    kernel::Builder& b = group.builder();
    const MemRef counts = group.Shared(Scalar::kI32, {kDigits});
    group.ForEachBatch(ordering_.rows * tiles_, [&](const Index& number) {
      counts.Write(group.thread(), b.Int(Scalar::kI32, 0));
      b.Barrier();
      group.ForEachItem(tile_, [&](const Index& item) {
        group.IfBelow(number % tiles_ * tile_ + item, ordering_.length, [&](const Index& position) {
          const Value key = group.Open(keys_).Read(StartOf(group, number / tiles_, 0) + position);
          b.FetchAdd(counts.AddressOf(DigitOf(group, key)), b.Int(Scalar::kI32, 1));
        });
      });
      b.Barrier();
      group.Open(places_).Write((number / tiles_ * kDigits + group.thread()) * tiles_ + number % tiles_,
                                counts.Read(group.thread()));
    });
  }

  // A group replaces the counts of one digit by their running sum.
  void Place(Group& group) const {
    kernel::Builder& b = group.builder();
    const MemRef places = group.Open(places_);
    group.ForEachBatch(ordering_.rows * kDigits, [&](const Index& digit) {
      const Variable carried = b.NewVariable(b.Int(Scalar::kI32, 0));
      ForIndex(b, CeilDiv(tiles_, kDigits), [&](const Index& round) {
        const auto if_counted = [&](const IndexBody& body) {
          group.IfBelow(round * kDigits + group.thread(), tiles_,
                        [&](const Index& tile) { body(digit * tiles_ + tile); });
        };
        const Variable count = b.NewVariable(b.Int(Scalar::kI32, 0));
        if_counted([&](const Index& at) { count.Set(places.Read(at)); });
        const Group::Scanned sums = Sums(group, count.Get());
        if_counted([&](const Index& at) { places.Write(at, carried.Get() + sums.before); });
        carried.Set(carried.Get() + sums.total);
      });
      b.If(Eq(group.Emit(group.thread()), 0), [&] { group.Open(totals_).Write(digit, carried.Get()); });
    });
  }

  // How many elements with this digit the warp has met before this one. `counts` has them by digit.
  static Value RankInWarp(Group& group, const MemRef& counts, const Index& digit) {
    kernel::Builder& b = group.builder();
    const Value bits = Convert(group.Emit(digit), Scalar::kI32);
    Value alike = b.Int(Scalar::kI32, -1);
    for (int bit = 1; bit < kDigits; bit *= 2) {
      const Value is_set = Ne(bits & bit, 0);
      const Value all = b.Ballot(is_set);
      alike = alike & Select(is_set, all, ~all);
    }
    const Value lane = Convert(group.Emit(group.thread() % target::kWarpSize), Scalar::kI32);
    const Value below = Apply(Opcode::kPopcount, {alike & ((b.Int(Scalar::kI32, 1) << lane) - 1)});
    const Index own = counts.OffsetOf({group.thread() / target::kWarpSize, digit});
    const Value earlier = counts.Read(own);
    b.WarpBarrier();
    b.If(Eq(below, 0), [&] { counts.Write(own, earlier + Apply(Opcode::kPopcount, {alike})); });
    b.WarpBarrier();
    return earlier + below;
  }

  void Move(Group& group) const {
    kernel::Builder& b = group.builder();
    const Index thread = group.thread();
    const Index warp = thread / target::kWarpSize;
    const MemRef counts = group.Shared(Scalar::kI32, {kWarps, kDigits});
    const MemRef shifts = group.Shared(Scalar::kI32, {kDigits});
    const MemRef keys = group.Shared(keys_.scalar, {tile_});
    const MemRef positions = group.Shared(Scalar::kI32, {tile_});
    group.ForEachBatch(ordering_.rows * tiles_, [&](const Index& number) {
      const Index row = number / tiles_;
      const Index first = number % tiles_ * tile_;
      const auto own = [&](int64 i) {
        return first + (warp * share_ + i) * target::kWarpSize + thread % target::kWarpSize;
      };
      const auto read = [&](const Workspace& array, int64 i) {
        return group.Open(array).Read(StartOf(group, row, 0) + group.Clamped(own(i), ordering_.length));
      };
      // Those past the row's end have the greatest key, so they stay there.
      std::vector<Value> held;
      for (int64 i = 0; i < share_; ++i)
        held.push_back(Select(group.Emit(own(i)) < ordering_.length, read(keys_, i), -1));
      for (int64 w = 0; w < kWarps; ++w) counts.Write(counts.OffsetOf({w, thread}), b.Int(Scalar::kI32, 0));
      b.Barrier();
      std::vector<Value> ranks;
      for (const Value key : held) ranks.push_back(RankInWarp(group, counts, DigitOf(group, key)));
      b.Barrier();

      // Each thread takes a digit: where each warp's go in the tile, and how far they move from there in the row.
      std::vector<Value> starts = {b.Int(Scalar::kI32, 0)};
      for (int64 w = 0; w < kWarps; ++w) starts.push_back(starts.back() + counts.Read(counts.OffsetOf({w, thread})));
      const Value in_tile = Sums(group, starts.back()).before;
      const Value in_row = Sums(group, group.Open(totals_).Read(row * kDigits + thread)).before +
                           group.Open(places_).Read((row * kDigits + thread) * tiles_ + number % tiles_);
      for (int64 w = 0; w < kWarps; ++w) counts.Write(counts.OffsetOf({w, thread}), in_tile + starts[w]);
      shifts.Write(thread, in_row - in_tile);
      b.Barrier();

      for (int64 i = 0; i < share_; ++i) {
        const Index place =
            AsIndex(counts.Read(counts.OffsetOf({warp, DigitOf(group, held[i])})) + ranks[i], 0, tile_ - 1);
        keys.Write(place, held[i]);
        positions.Write(place, read(positions_, i));
      }
      b.Barrier();
      group.ForEachItem(tile_, [&](const Index& item) {
        group.IfBelow(first + item, ordering_.length, [&](const Index&) {
          const Value key = keys.Read(item);
          const Value place = shifts.Read(DigitOf(group, key)) + Convert(group.Emit(item), Scalar::kI32);
          const Index to = StartOf(group, row, 1) + AsIndex(place, 0, ordering_.length - 1);
          group.Open(keys_).Write(to, key);
          group.Open(positions_).Write(to, positions.Read(item));
        });
      });
    });
  }

  Launcher& launcher_;
  const Ordering& ordering_;
  const int64 count_;
  const int64 share_;  // of a tile, for each thread
  const int64 tile_;
  const int64 tiles_;
  const Workspace positions_;
  const Workspace keys_;
  const Workspace places_;  // [row, digit, tile]
  const Workspace totals_;  // [row, digit]
};

}  // namespace

Sorted SortByRadix(Launcher& launcher, const Ordering& ordering) { return RadixSorter(launcher, ordering).Run(); }

}  // namespace ingot::gpu
