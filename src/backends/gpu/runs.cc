#include "backends/gpu/runs.h"

#include <bit>

#include "schedule/group_forms.h"

namespace ingot::gpu {
namespace {

constexpr int kWordBytes = 4;

// Of the aligned vector around an offset, or 1 if there is no telling where that starts.
int LanesAround(const MemRef& buffer, const Index& offset, int64 most) {
  const int64 bytes = BytesOf(buffer.scalar);
  const int64 size = Product(buffer.dims);
  if (size * bytes < schedule::kAlignedBytes || offset.is_constant()) return 1;
  auto lanes = static_cast<int64>(std::bit_floor(static_cast<uint64>(std::min(most, schedule::kAccessBytes / bytes))));
  for (; lanes > 1 && lanes * bytes >= kWordBytes; lanes /= 2) {
    const Index start = offset - FloorMod(offset.constant(), lanes);
    if (std::ranges::all_of(offset.terms(), [&](const auto& term) { return term.scale % lanes == 0; }) &&
        start.min() >= 0 && start.max() + lanes <= size)
      return static_cast<int>(lanes);
  }
  return 1;
}

Value LoadVector(const MemRef& buffer, const Index& start, int lanes) {
  kernel::Builder& b = buffer.pointer.builder();
  const int bytes = BytesOf(buffer.scalar);
  const kernel::Type type =
      bytes >= kWordBytes ? kernel::Type{buffer.scalar, lanes} : kernel::Type{Scalar::kI32, lanes * bytes / kWordBytes};
  return buffer.changes ? b.Load(type, buffer.AddressOf(start)) : b.Read(type, buffer.AddressOf(start));
}

Value LaneOf(Value vector, Scalar scalar, int lane) {
  kernel::Builder& b = vector.builder();
  const int bytes = BytesOf(scalar);
  if (bytes >= kWordBytes) return b.Lane(vector, lane);
  const Value bits = b.Lane(vector, lane * bytes / kWordBytes) >> lane * bytes % kWordBytes * 8;
  return scalar == Scalar::kBool ? Ne(bits & 0xFF, 0) : Convert(bits, scalar);
}

}  // namespace

Value Packed(std::span<const Value> elements) {
  const int bytes = BytesOf(elements[0].scalar());
  std::vector<Value> words;
  for (int i = 0; i < std::ssize(elements); ++i) {
    const Value bits =
        bytes >= kWordBytes ? elements[i] : UConvert(elements[i], Scalar::kI32) << i * bytes % kWordBytes * 8;
    if (i * bytes % kWordBytes == 0) {
      words.push_back(bits);
    } else {
      words.back() = words.back() | bits;
    }
  }
  return words.size() == 1 ? words[0] : words[0].builder().Vector(words);
}

Value ReadInRun(const MemRef& buffer, const Index& offset, int run) {
  const int lanes = LanesAround(buffer, offset, run);
  const int lane = static_cast<int>(FloorMod(offset.constant(), lanes));
  return lanes == 1 ? buffer.Read(offset) : LaneOf(LoadVector(buffer, offset - lane, lanes), buffer.scalar, lane);
}

void WriteInRuns(const MemRef& buffer, const Indices& offsets, const std::vector<Value>& values) {
  for (size_t first = 0; first < offsets.size();) {
    int64 contiguous = 1;
    while (first + contiguous < offsets.size() && offsets[first + contiguous] == offsets[first] + contiguous)
      ++contiguous;
    int lanes = LanesAround(buffer, offsets[first], contiguous);
    while (FloorMod(offsets[first].constant(), lanes) != 0) lanes = LanesAround(buffer, offsets[first], lanes / 2);
    buffer.pointer.builder().Store(buffer.AddressOf(offsets[first]),
                                   lanes == 1 ? values[first] : Packed(std::span(values).subspan(first, lanes)));
    first += lanes;
  }
}

std::vector<Value> ReadRun(const MemRef& buffer, const Index& start, int run) {
  std::vector<Value> values;
  while (std::ssize(values) < run) {
    const Index offset = start + std::ssize(values);
    const int lanes = LanesAround(buffer, offset, run - std::ssize(values));
    if (lanes == 1 || FloorMod(offset.constant(), lanes) != 0) {
      values.push_back(buffer.Read(offset));
      continue;
    }
    const Value vector = LoadVector(buffer, offset, lanes);
    for (int lane = 0; lane < lanes; ++lane) values.push_back(LaneOf(vector, buffer.scalar, lane));
  }
  return values;
}

Value RunEvaluator::Read(const index::Element& element) const {
  const Index offset = scope().OffsetOf(element);
  return offset.is_constant() ? StageEvaluator::Read(element) : ReadInRun(scope().BufferOf(element.node), offset, run_);
}

}  // namespace ingot::gpu
