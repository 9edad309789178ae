// Top-k by radix selection. A group takes a row, whose elements it ranks by one word each: the key, and below it the
// position. From the highest byte down it finds the k-th word's, until a prefix marks exactly k. Those it sorts.
#include <bit>

#include "backends/gpu/schedules.h"
#include "kernel/elementwise.h"

namespace ingot::gpu {

void EmitTopK(Launcher& launcher, const plan::Stage& stage) {
  constexpr int64 kDigits = 256;
  constexpr int64 kMostThreads = 1024;
  constexpr int64 kElementsPerThread = 32;
  const ir::Node& node = *stage.members[0];
  const ir::Value x = node.operands[0];
  const int64 k = node.Get<int64>();
  const int64 length = stage.domain.back();
  const Dims rows(stage.domain.begin(), stage.domain.end() - 1);
  const int64 position_bits = RoundUp(std::bit_width(static_cast<uint64>(length - 1)), 8);
  const auto wanted = static_cast<int64>(std::bit_floor(static_cast<uint64>(length / kElementsPerThread)));

  const auto emit = [&](Group& group) {
    kernel::Builder& b = group.builder();
    const auto int32_of = [&](int64 number) { return b.Int(Scalar::kI32, number); };
    const MemRef counts = group.Shared(Scalar::kI32, {kDigits});
    // The digit, how many of the words that have it are wanted, and how many there are. Then how many are listed.
    const MemRef found = group.Shared(Scalar::kI32, {4});
    const MemRef listed = group.Shared(Scalar::kI64, {k});
    group.ForEachBatch(Product(rows), [&](const Index& number) {
      const Indices row = index::Unflatten(number, rows);
      const auto element = [&](const Index& position) {
        return group.NewEvaluator(stage).At({x, Joined(row, {position})});
      };
      const auto for_each_word = [&](const std::function<void(Value)>& body) {
        group.ForEachItem(length, [&](const Index& position) {
          body(UConvert(kernel::UnsignedKey(element(position), x->type(), true), Scalar::kI64) << position_bits |
               group.Emit(position));
        });
      };
      const Variable prefix = b.NewVariable(b.Int(0));
      const Variable shift = b.NewVariable(b.Int(8 * ByteWidth(x->type()) + position_bits));
      const Variable needed = b.NewVariable(int32_of(k));
      b.Loop([&] {
        shift.Set(shift.Get() - 8);
        group.ForEachItem(kDigits, [&](const Index& digit) { counts.Write(digit, int32_of(0)); });
        b.Barrier();
        for_each_word([&](Value word) {
          const Value high = word >> shift.Get();
          b.If(Eq(high >> 8, prefix.Get()),
               [&] { b.FetchAdd(counts.AddressOf(AsIndex(high & 0xFF, 0, kDigits - 1)), int32_of(1)); });
        });
        b.Barrier();
        const Value count = counts.Read(group.thread() % kDigits);
        const Value left =
            needed.Get() - group.Scan(count, kDigits, int32_of(0), [](Value p, Value q) { return p + q; }).before;
        const Value thread = Convert(group.Emit(group.thread()), Scalar::kI32);
        b.If((thread < kDigits) & (left > 0) & (left <= count), [&] {
          const std::array values = {thread, left, count, int32_of(0)};
          for (size_t i = 0; i < values.size(); ++i) found.Write(static_cast<int64>(i), values[i]);
        });
        b.Barrier();
        prefix.Set(prefix.Get() << 8 | Convert(found.Read(0), Scalar::kI64));
        needed.Set(found.Read(1));
        b.BreakIf(Eq(needed.Get(), found.Read(2)));
      });
      // The list's order varies from run to run, but no two words are equal.
      for_each_word([&](Value word) {
        b.If(~ULt(prefix.Get(), word >> shift.Get()),
             [&] { listed.Write(AsIndex(b.FetchAdd(found.AddressOf(3), int32_of(1)), 0, k - 1), word); });
      });
      b.Barrier();
      group.ForEachItem(k, [&](const Index& item) {
        const Value word = listed.Read(item);
        const Variable rank = b.NewVariable(int32_of(0));
        ForIndex(b, k, [&](const Index& other) {
          rank.Set(rank.Get() + UConvert(ULt(listed.Read(other), word), Scalar::kI32));
        });
        const Value position = word & ((int64{1} << position_bits) - 1);
        for (const plan::Access& write : stage.writes) {
          const MemRef& result = group.BufferOf(write.array);
          const bool is_value = write.array == group.plan().arrays.Of(&node);
          result.Write(result.OffsetOf(Joined(row, {AsIndex(rank.Get(), 0, k - 1)})),
                       is_value ? element(AsIndex(position, 0, length - 1)) : Convert(position, Scalar::kI32));
        }
      });
    });
  };
  launcher.Run(emit, std::clamp(wanted, kDigits, kMostThreads));
}

}  // namespace ingot::gpu
