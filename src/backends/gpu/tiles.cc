#include "backends/gpu/tiles.h"

#include <bit>

#include "backends/gpu/runs.h"
#include "kernel/elementwise.h"

namespace ingot::gpu {

using schedule::kAccessBytes;

SharedTile::SharedTile(Group& group, const schedule::Staging& staging, PrimitiveType type, int64 slots)
    : group_(group),
      staging_(staging),
      type_(type),
      bytes_(ByteWidth(type)),
      memory_(group.Shared(Scalar::kI8, {slots * staging.BytesFor(bytes_)})) {}

// A row's chunks of 16 bytes are permuted so that those of 8 rows lie in different banks. So do the pairs of chunks of
// 4 neighbouring rows, and of 4 even ones, which single words are read from.
Value SharedTile::AddressOf(const Index& slot, const std::array<Index, 2>& at) const {
  const Index& row = at[1 - staging_.inner];
  const Index byte = at[staging_.inner] * bytes_;
  const int64 pitch = staging_.PitchFor(bytes_);
  const int64 chunks = pitch / kAccessBytes;
  const Index start = slot * staging_.BytesFor(bytes_) + row * pitch;
  if (chunks % 2 == 1) return memory_.AddressOf(start + byte);
  const auto word = [&](const Index& index) { return Convert(group_.Emit(index), Scalar::kI32); };
  const int64 span = std::min<int64>(chunks, 8);
  // Bytes that are transposed are read from two rows in every four.
  const Value key = bytes_ == 1 && staging_.inner == 0 ? word(span == 8 ? row / 4 % 4 * 2 + row % 2 : row / 4 % span)
                    : span == 8                        ? word(row % 4 * 2) ^ word(row / 4 % 2 * 3)
                                                       : word(row / (8 / span) % span);
  const Index chunk = AsIndex(word(byte / kAccessBytes % span) ^ key, 0, span - 1);
  return memory_.AddressOf(start + (byte / (span * kAccessBytes) * span + chunk) * kAccessBytes + byte % kAccessBytes);
}

Value SharedTile::Read(const Index& slot, const std::array<Index, 2>& at) const {
  return group_.builder().Load({kernel::ScalarOf(type_)}, AddressOf(slot, at));
}

void SharedTile::Write(const Index& slot, const std::array<Index, 2>& at, Value value) const {
  group_.builder().Store(AddressOf(slot, at), value);
}

std::function<void()> SharedTile::Fetch(const plan::Stage& stage, const Source& source, const Indices& corner,
                                        const std::array<Index, 2>& first, const Index& slot) const {
  kernel::Builder& b = group_.builder();
  const int inner = staging_.inner;
  const int run = staging_.run;
  const int64 runs = staging_.block[inner] / run;
  const int64 count = staging_.block[1 - inner] * runs;
  const auto is_in_memory = [&](ir::Value node) { return group_.plan().IsLoaded(node, stage); };
  // A run's elements must fill whole words, or be stored one by one.
  const int stored_at_once = run * bytes_ >= 4 ? run : 1;
  struct Store {
    Index item;
    std::array<Index, 2> at;
    Value value;
  };
  std::vector<Store> stores;
  RunEvaluator evaluator(group_, stage, run);
  for (int64 start = 0; start < count; start += group_.size()) {
    const Index item = group_.thread() + start;
    std::array<Index, 2> at;
    at[1 - inner] = item % count / runs;
    at[inner] = item % runs * run;
    Value is_inside = b.Bool(true);
    Indices point = corner;
    for (int side = 0; side < 2; ++side) {
      const Index position = first[side] + at[side];
      const int64 size = staging_.sides[side].size();
      const int64 unit = side == inner ? run : 1;
      if (position.max() >= size) is_inside = is_inside & (group_.Emit(position) < size);
      staging_.sides[side].Place(group_.Clamped(position / unit, size / unit) * unit, point);
    }
    kernel::Evaluator reader = group_.NewEvaluator(stage);
    if (const auto copied =
            staging_.is_copied ? index::CopiedFrom(source(point), is_in_memory, reader.reader()) : std::nullopt) {
      const MemRef buffer = group_.BufferOf(copied->element.node);
      Index offset = buffer.OffsetOf(copied->element.index);
      for (const Index& test : copied->tests) is_inside = is_inside & (group_.Emit(test) < 0);
      // Even an address that is not read should be a valid one.
      if (!copied->tests.empty())
        offset = AsIndex(Select(is_inside, group_.Emit(offset), 0), 0, Product(buffer.dims) - 1);
      group_.IfBelow(item, count, [&](const Index&) {
        b.CopyAsync(AddressOf(slot, at), buffer.AddressOf(offset), is_inside, run * bytes_);
      });
      continue;
    }
    std::vector<Value> values;
    for (int i = 0; i < run; ++i) {
      Indices own = point;
      if (i > 0) own[staging_.sides[inner].axes.back()] = own[staging_.sides[inner].axes.back()] + i;
      values.push_back(Select(is_inside, evaluator.At(source(own)), 0));
    }
    for (int i = 0; i < run; i += stored_at_once, at[inner] = at[inner] + stored_at_once)
      stores.push_back({item, at, stored_at_once == 1 ? values[i] : Packed(values)});
  }
  return [this, slot, count, stores = std::move(stores)] {
    for (const Store& store : stores)
      group_.IfBelow(store.item, count, [&](const Index&) { Write(slot, store.at, store.value); });
  };
}

Fragment SharedTile::Load(const Index& slot, int summed, const Index& position, int64 step, bool in_pairs) const {
  kernel::Builder& b = group_.builder();
  const Index lane = group_.thread() % target::kWarpSize;
  const auto at = [&](const Index& across, const Index& along) {
    return summed == 1 ? std::array{position + across, along + step} : std::array{along + step, position + across};
  };
  const auto squares = [&](const Index& across, const Index& along, bool transposes) {
    const Value all = b.LoadMatrices(AddressOf(slot, at(across, along)), transposes);
    return Fragment{b.Lane(all, 0), b.Lane(all, 1), b.Lane(all, 2), b.Lane(all, 3)};
  };
  const int64 half = kAccessBytes / bytes_;
  Fragment fragment;
  if (staging_.inner == summed && !(bytes_ == 4 && in_pairs)) {
    fragment = squares(lane % 16, lane / 16 * half, false);
  } else if (bytes_ == 2) {
    fragment = squares(lane / 8 % 2 * 8, lane / 16 * half + lane % 8, true);
  } else if (bytes_ == 1) {
    // Only pairs of bytes can be transposed. With these rows, two registers hold four steps of two positions.
    const Fragment pairs = squares(0, lane / 16 * half + lane / 8 % 2 * 2 + lane % 8 / 2 * 4 + lane % 2, true);
    for (int i = 0; i < 4; ++i) {
      const auto two_steps = [&](Value pair) {
        const Value bytes = pair >> i % 2 * 8;
        return (bytes & 0xFF) | (bytes >> 8 & 0xFF00);
      };
      fragment[i] = two_steps(pairs[i / 2 * 2]) | two_steps(pairs[i / 2 * 2 + 1]) << 16;
    }
  } else {
    for (int i = 0; i < 4; ++i) {
      const Index along = in_pairs ? lane % 4 * 2 + i / 2 : lane % 4 + i / 2 * half;
      fragment[i] = Bitcast(Read(slot, at(lane / 4 + i % 2 * 8, along)), Scalar::kI32);
    }
  }
  // The instruction would drop the low bits rather than round them.
  if (type_ == F32) {
    for (Value& word : fragment)
      word = Bitcast(Apply(kernel::Opcode::kToTf32, {Bitcast(word, Scalar::kF32)}), Scalar::kI32);
  }
  return fragment;
}

void ForEachBlock(Group& group, Value first, Value last, int64 count, int64 slots,
                  const std::function<Fetches(const Index& block, const Index& slot)>& fetch,
                  const std::function<void(const Index& block, const Index& slot)>& use) {
  kernel::Builder& b = group.builder();
  const bool has_copies = group.target().has_tensor_cores;
  const int64 ahead = slots - 1;
  // Past the end it fetches the last block again, into a slot that nothing reads.
  const auto start = [&](const Index& block) {
    Fetches fetches = fetch(group.Clamped(block, count), block % slots);
    if (has_copies) b.CommitCopies();
    return fetches;
  };
  const auto finish = [](const Fetches& fetches) {
    for (const std::function<void()>& each : fetches) each();
  };
  ForIndex(b, ahead, [&](const Index& i) { finish(start(AsIndex(first, 0, count) + i)); });
  const bool is_all_ahead = count <= ahead;
  b.For(first, last, 1, [&](Value counter) {
    const Index block = count == 1 ? Index(0) : AsIndex(counter, 0, count - 1);
    if (has_copies) b.WaitForCopies(is_all_ahead ? 0 : ahead - 1);
    b.Barrier();
    const Fetches next = is_all_ahead ? Fetches() : start(block + ahead);
    use(block, block % slots);
    finish(next);
  });
  if (has_copies) b.WaitForCopies(0);
}

}  // namespace ingot::gpu
