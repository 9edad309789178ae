#include "aot/dispatch.h"

#include <utility>

#include "backends/cpu/abi.h"
#include "runtime/allocation.h"

namespace ingot::aot {
namespace {

using kernel::Scalar;
using kernel::Value;
using passes::Padding;

int64 RoomFor(const Padding& padding) {
  return padding.is_padded() ? RoundUp(padding.bytes(), runtime::kBufferAlignment) : 0;
}

Value ItemOf(Value list, int64 number) {
  return list.builder().Offset(list, list.builder().Int(number), cpu::kEntryBytes);
}
Value PointerAt(Value list, int64 number) { return list.builder().Load({Scalar::kPointer}, ItemOf(list, number)); }

// Copies in the direction that `pads` says. `extent` gives an extent by its number.
void CopyRuns(const Padding& padding, const std::function<Value(int64)>& extent, Value dense, Value padded, bool pads) {
  kernel::Builder& b = dense.builder();
  const std::function<void(size_t, Value, Value)> descend = [&](size_t level, Value within, Value bounded) {
    if (level == padding.factors.size()) {
      const Value near = b.Offset(dense, within, padding.unit_bytes);
      const Value far = b.Offset(padded, bounded, padding.unit_bytes);
      return b.Copy(pads ? far : near, pads ? near : far, padding.unit_bytes);
    }
    const passes::Factor& factor = padding.factors[level];
    const Value count = factor.extent == passes::kFixed ? b.Int(factor.size) : extent(factor.extent);
    b.For(b.Int(0), count, 1, [&](Value i) { descend(level + 1, within * count + i, bounded * factor.size + i); });
  };
  descend(0, b.Int(0), b.Int(0));
}

}  // namespace

int64 PaddedBytes(const Variants& variants) {
  int64 most = 0;
  for (const Variants::Arrays& arrays : variants.arrays) {
    int64 bytes = 0;
    for (const Padding& padding : Joined(arrays.arguments, arrays.results)) bytes += RoomFor(padding);
    most = std::max(most, bytes);
  }
  return most;
}

void EmitDispatch(const EntryInterface& entry, Value arguments, Value results, Value table, Value padded,
                  const std::function<void(size_t, Value, Value)>& run) {
  kernel::Builder& b = arguments.builder();
  const Variants& variants = *entry.variants;
  Value combination = b.Int(0);
  int64 place = entry.first_size;
  for (const auto& [name, range] : entry.ranges) {
    const Value size = b.Load({Scalar::kI64}, PointerAt(arguments, place++));
    b.ReturnIf((size < range.low) | (size > range.high), b.Int(Scalar::kI32, kBadSize));
    combination = combination * (range.high - range.low + 1) + (size - range.low);
  }
  const Value row = b.Pin(b.Offset(table, combination, variants.row_words * cpu::kEntryBytes));
  const auto hidden = [&](int64 number) { return b.Offset(table, b.Load({Scalar::kI64}, ItemOf(row, 1 + number)), 1); };
  // The hidden arguments start with each extent and its mask.
  const auto extent = [&](int64 number) { return b.Load({Scalar::kI64}, hidden(2 * number)); };

  for (size_t variant = 0; variant < variants.arrays.size(); ++variant) {
    const Variants::Arrays& arrays = variants.arrays[variant];
    b.If(Eq(b.Load({Scalar::kI64}, row), static_cast<int64>(variant)), [&] {
      const int64 count = std::ssize(arrays.arguments);
      const Value inputs = b.Local((count + arrays.hidden + 1) * cpu::kEntryBytes);
      const Value outputs = b.Local((std::ssize(arrays.results) + 1) * cpu::kEntryBytes);
      int64 used = 0;
      const auto stand_in = [&](const Padding& padding, Value dense) {
        return padding.is_padded() ? b.Offset(padded, b.Int(std::exchange(used, used + RoomFor(padding))), 1) : dense;
      };
      for (int64 i = 0; i < count; ++i) {
        const Value dense = PointerAt(arguments, i < entry.first_size ? i : i + std::ssize(entry.ranges));
        const Value own = stand_in(arrays.arguments[i], dense);
        if (arrays.arguments[i].is_padded()) CopyRuns(arrays.arguments[i], extent, dense, own, true);
        b.Store(ItemOf(inputs, i), own);
      }
      for (int64 i = 0; i < arrays.hidden; ++i) b.Store(ItemOf(inputs, count + i), hidden(i));
      for (int64 i = 0; i < std::ssize(arrays.results); ++i)
        b.Store(ItemOf(outputs, i), stand_in(arrays.results[i], PointerAt(results, i)));
      run(variant, inputs, outputs);
      for (int64 i = 0; i < std::ssize(arrays.results); ++i) {
        if (arrays.results[i].is_padded())
          CopyRuns(arrays.results[i], extent, PointerAt(results, i), PointerAt(outputs, i), false);
      }
    });
  }
}

}  // namespace ingot::aot
