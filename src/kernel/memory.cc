#include "kernel/memory.h"

#include <bit>
#include <limits>

#include "base/error.h"

namespace ingot::kernel {
namespace {

using Kind = Atom::Kind;

// A CPU's gather instruction takes longer than this many loads.
constexpr int kMaxLanesLoadedSingly = 4;

Scalar ScalarFor(const Index& index) {
  constexpr int64 kRoom = std::numeric_limits<int32>::max() / 2;
  return index.lanes().width > 1 && index.min() > -kRoom && index.max() < kRoom ? Scalar::kI32 : Scalar::kI64;
}

// A GPU's registers have 32 bits. Partial sums may wrap around, since the whole does not.
bool IsShort(const Builder& builder, const Index& index) {
  return builder.target().has_groups() && index.min() >= std::numeric_limits<int32>::min() &&
         index.max() <= std::numeric_limits<int32>::max();
}

Value EmitAtom(Builder& builder, const Atom& atom) {
  if (atom.kind == Kind::kSymbol) return {&builder, static_cast<int>(atom.number)};
  if (atom.kind == Kind::kLane) return builder.IntVector(Scalar::kI32, Sequence(atom.lanes.width));
  Require(atom.kind != Kind::kOpaque, "an opaque index reached code generation");
  // Unsigned division rounds down once the argument is not negative.
  const int64 shift = CeilDiv(std::max<int64>(-atom.argument.min(), 0), atom.number);
  Value argument = EmitIndex(builder, atom.argument + shift * atom.number);
  if (atom.number > std::numeric_limits<int32>::max()) argument = Convert(argument, Scalar::kI64);
  if (IsShort(builder, atom.argument + shift * atom.number) && atom.number <= std::numeric_limits<int32>::max()) {
    const Opcode opcode = atom.kind == Kind::kRemainder ? Opcode::kURem : Opcode::kUDiv;
    const Value result = Apply(opcode, {Convert(argument, Scalar::kI32), atom.number});
    return Convert(atom.kind == Kind::kRemainder ? result : result - shift, Scalar::kI64);
  }
  if (atom.kind == Kind::kRemainder) return Apply(Opcode::kURem, {argument, atom.number});
  return Apply(Opcode::kUDiv, {argument, atom.number}) - shift;
}

// The terms' values, outermost loop first, so that partial sums are hoisted.
std::vector<std::pair<Value, int64>> EmitTerms(Builder& builder, const Index& index) {
  std::vector<std::pair<Value, int64>> terms;
  for (const auto& [atom, scale] : index.terms()) terms.emplace_back(EmitAtom(builder, *atom), scale);
  std::ranges::sort(terms, {},
                    [&](const auto& term) { return std::pair(builder.DepthOf(term.first), term.first.id()); });
  return terms;
}

Value Both(Value a, Value b) { return a && b ? a & b : a ? a : b; }

// The lanes of `offset` that are active and inside the buffer; null if that is certain for all.
Value SafeLanes(const MemRef& buffer, const Index& offset, Lanes lanes) {
  Builder& builder = buffer.pointer.builder();
  const int64 size = Product(buffer.dims);
  Value inside;
  if (offset.min() < 0 || offset.max() >= size) {
    Value position = EmitIndex(builder, offset);
    if (size > std::numeric_limits<int32>::max()) position = Convert(position, Scalar::kI64);
    inside = ULt(position, size);
  }
  return Both(ActiveMask(builder, lanes), inside);
}

Value Load(const MemRef& buffer, int width, Value address, Value mask = {}) {
  Builder& builder = buffer.pointer.builder();
  const Type type{buffer.scalar, width};
  return buffer.changes ? builder.Load(type, address, mask) : builder.Read(type, address, mask);
}

// A vector whose first lanes are the `count` elements from `start` on.
Value LoadRun(const MemRef& buffer, const Index& start, int width, int count) {
  if (count == 1) return buffer.pointer.builder().Splat(buffer.Read(start), width);
  const Lanes lanes{width, count};
  const bool whole_vector_fits = start.min() >= 0 && start.max() + width <= Product(buffer.dims);
  // The spare lanes' contents could be subnormal and slow, so they are masked off where that is free.
  if (whole_vector_fits && !buffer.pointer.builder().target().has_cheap_masks)
    return Load(buffer, width, buffer.AddressOf(start));
  return Load(buffer, width, buffer.AddressOf(start), SafeLanes(buffer, start + Index::Lane(lanes), lanes));
}

Value ReadPattern(const MemRef& buffer, Index start, Dims pattern, int width) {
  const auto [low, high] = std::ranges::minmax(pattern);
  int64 shift = low;
  int64 span = high - low + 1;
  // Reads of the neighbouring fields of one record then share their loads.
  if (const int64 stride = pattern[1] - pattern[0]; stride > 1 && span + stride - 1 == stride * std::ssize(pattern)) {
    const int64 field = FloorMod(start.constant() + low, stride);
    if (start.min() + low - field >= 0 && start.max() + low - field + span + stride - 1 <= Product(buffer.dims)) {
      shift -= field;
      span += stride - 1;
    }
  }
  start = start + shift;
  for (int64& pick : pattern) pick -= shift;
  pattern.resize(width, -1);
  return Collect(buffer.pointer.builder(), pattern, CeilDiv(span, width), [&](int64 part) {
    return LoadRun(buffer, start + part * width, width, static_cast<int>(std::min<int64>(width, span - part * width)));
  });
}

// Row `row` after the blocks of `size` lanes and smaller have been exchanged across the diagonal.
Value Butterfly(int size, int row, int width, std::vector<Value>& known, const std::function<Value(int)>& source) {
  Value& value = known[static_cast<size_t>(std::bit_width(static_cast<unsigned>(size))) * width + row];
  if (value) return value;
  if (size == 0) return value = source(row);
  Dims picks(width);
  for (int l = 0; l < width; ++l) picks[l] = ((l & ~size) | (row & size)) + ((l & size) != 0 ? width : 0);
  const Value low = Butterfly(size / 2, row & ~size, width, known, source);
  const Value high = Butterfly(size / 2, row | size, width, known, source);
  return value = low.builder().Shuffle(low, high, picks);
}

void StoreRun(const MemRef& buffer, const Index& start, Value value, Lanes lanes) {
  Builder& builder = buffer.pointer.builder();
  builder.Store(buffer.AddressOf(start), builder.Splat(value, lanes.width), ActiveMask(builder, lanes));
}

}  // namespace

Index AsIndex(Value value, int64 min, int64 max, int active) {
  if (const std::optional<int64> constant = value.AsInteger()) return *constant;
  return Index::Symbol(value.id(), min, max, value.lanes() > 1 ? Lanes{value.lanes(), active} : Lanes{});
}

Value EmitIndex(Builder& builder, const Index& index) {
  const Scalar scalar = ScalarFor(index);
  const Scalar sum = IsShort(builder, index) ? Scalar::kI32 : Scalar::kI64;
  Value uniform = builder.Int(sum, 0);
  Value varying = builder.Int(scalar, 0);
  const Index varying_part = index.VaryingPart();
  for (const auto& [value, scale] : EmitTerms(builder, index - varying_part))
    uniform = uniform + Convert(value, sum) * scale;
  if (varying_part.is_constant()) return Convert(uniform + index.constant(), Scalar::kI64);
  if (std::optional<Dims> pattern = varying_part.LanePattern()) {
    pattern->resize(index.lanes().width, pattern->back());
    varying = builder.IntVector(scalar, *pattern);
  } else {
    for (const auto& [value, scale] : EmitTerms(builder, varying_part))
      varying = varying + Convert(value, scalar) * scale;
  }
  return varying + index.constant() + Convert(uniform, scalar);
}

void ForIndex(Builder& builder, Value first, Value last, int64 count, const std::function<void(const Index&)>& body) {
  if (count == 1) return builder.If(first < last, [&] { body(0); });
  if (count > 1) builder.For(first, last, 1, [&](Value counter) { body(AsIndex(counter, 0, count - 1)); });
}

void ForIndex(Builder& builder, int64 count, const std::function<void(const Index&)>& body) {
  ForIndex(builder, builder.Int(0), builder.Int(count), count, body);
}

Index StartOf(Builder& builder, const Index& number, int64 length, int64 size, int64 unit) {
  if (size % length == 0) return number * length;
  const int64 last = (size - length) / unit;
  return AsIndex(Min(EmitIndex(builder, number * (length / unit)), last), 0, last) * unit;
}

std::vector<Value> Transposed(const std::vector<Value>& rows) {
  const int width = static_cast<int>(rows.size());
  std::vector<Value> known(rows.size() * std::bit_width(rows.size()));
  std::vector<Value> columns;
  for (int column = 0; column < width; ++column)
    columns.push_back(Butterfly(width / 2, column, width, known, [&](int row) { return rows[row]; }));
  return columns;
}

Value ActiveMask(Builder& builder, Lanes lanes) {
  if (lanes.active == lanes.width) return {};
  Dims mask(lanes.active, 1);
  mask.resize(lanes.width);
  return builder.IntVector(Scalar::kBool, std::move(mask));
}

Value Collect(Builder& builder, const Dims& picks, int64 sources, const std::function<Value(int64)>& source) {
  const int64 width = std::ssize(picks);
  Value result;
  Dims held(width, -1);  // where each lane that is already collected sits in `result`
  bool in_place = false;
  for (int64 s = 0; s < sources; ++s) {
    if (std::ranges::none_of(picks, [&](int64 pick) { return pick >= 0 && pick / width == s; })) continue;
    for (int64 l = 0; l < width; ++l) {
      if (picks[l] >= 0 && picks[l] / width == s) held[l] = picks[l] % width + (result ? width : 0);
    }
    in_place = static_cast<bool>(result);
    if (!result) {
      result = builder.Splat(source(s), static_cast<int>(width));
      continue;
    }
    result = builder.Shuffle(result, source(s), held);
    for (int64 l = 0; l < width; ++l) held[l] = held[l] < 0 ? -1 : l;
  }
  return in_place ? result : builder.Shuffle(result, result, held);
}

Index MemRef::OffsetOf(const Indices& index) const {
  const Dims strides = RowMajorStrides(dims);
  if (origin.empty()) return Flatten(index, strides);
  Indices relative = index;
  for (size_t d = 0; d < relative.size(); ++d) relative[d] = relative[d] - origin[d];
  return Flatten(relative, strides);
}

Value MemRef::AddressOf(const Index& offset) const {
  Builder& builder = pointer.builder();
  Value address = pointer;
  if (const Index varying = offset - offset.constant(); IsShort(builder, varying)) {
    address = builder.Offset(address, EmitIndex(builder, varying), BytesOf(scalar));
  } else {
    for (const auto& [value, scale] : EmitTerms(builder, offset))
      address = builder.Offset(address, Convert(value, Scalar::kI64) * scale, BytesOf(scalar));
  }
  return builder.Offset(address, builder.Int(offset.constant() - shift), BytesOf(scalar));
}

Value MemRef::Read(const Index& offset) const {
  if (registers != nullptr) return registers->Read(offset);
  Builder& builder = pointer.builder();
  const Lanes lanes = offset.lanes();
  if (lanes.width == 1) {
    const int64 last = Product(dims) - 1;
    if (offset.min() >= 0 && offset.max() <= last) return Load(*this, 1, AddressOf(offset));
    return Load(
        *this, 1,
        builder.Offset(pointer, Apply(Opcode::kUMin, {EmitIndex(builder, offset), last}) - shift, BytesOf(scalar)));
  }
  const Index varying = offset.VaryingPart();
  const Index start = offset - varying;
  if (varying == Index::Lane(lanes)) return LoadRun(*this, start, lanes.width, lanes.active);
  if (std::optional<Dims> pattern = varying.LanePattern()) {
    const auto [low, high] = std::ranges::minmax(*pattern);
    if (high - low < std::min<int64>(target::kMaxShuffledVectors, lanes.active) * lanes.width) {
      return ReadPattern(*this, start, std::move(*pattern), lanes.width);
    }
    if (lanes.active <= kMaxLanesLoadedSingly && builder.target().has_vectors()) {
      Dims picks(lanes.width, -1);
      for (int64 l = 0; l < lanes.active; ++l) picks[l] = l * lanes.width;
      return Collect(builder, picks, lanes.active,
                     [&](int64 l) { return LoadRun(*this, start + (*pattern)[l], lanes.width, 1); });
    }
  }
  return builder.Gather(scalar, AddressOf(start), EmitIndex(builder, varying), SafeLanes(*this, offset, lanes),
                        changes);
}

Value MemRef::ReadTransposed(const Index& offset, int row, int rows) const {
  const Index varying = offset.VaryingPart();
  const Lanes lanes = offset.lanes();
  const std::optional<Dims> pattern = varying.LanePattern();
  if (lanes.width == 1 || !pattern || rows > lanes.width) return Read(offset);
  const Index corner = offset - varying - row;
  std::vector<Value> known(static_cast<size_t>(lanes.width) * std::bit_width(static_cast<unsigned>(lanes.width)));
  return Butterfly(lanes.width / 2, row, lanes.width, known, [&](int lane) {
    if (lane >= lanes.active) return pointer.builder().Splat(pointer.builder().Int(scalar, 0), lanes.width);
    return LoadRun(*this, corner + (*pattern)[lane], lanes.width, rows);
  });
}

void MemRef::Write(const Index& offset, Value value) const {
  if (registers != nullptr) return registers->Write({offset}, {value});
  Builder& builder = pointer.builder();
  const Lanes lanes = offset.lanes();
  const Index varying = offset.VaryingPart();
  if (lanes.width == 1 || varying == Index::Lane(lanes)) return StoreRun(*this, offset - varying, value, lanes);
  builder.Scatter(AddressOf(offset - varying), EmitIndex(builder, varying), value, ActiveMask(builder, lanes));
}

void MemRef::Write(const Indices& offsets, const std::vector<Value>& values) const {
  if (registers != nullptr) return registers->Write(offsets, values);
  for (size_t first = 0; first < offsets.size();) {
    const Lanes lanes = offsets[first].lanes();
    const Index varying = offsets[first].VaryingPart();
    // Interleaved fields: `stride` vectors whose lanes are `stride` apart, each starting one element further.
    const int64 stride = varying.terms().size() == 1 ? varying.terms()[0].scale : 0;
    bool interleaved = stride > 1 && first + stride <= offsets.size() && varying == Index::Lane(lanes) * stride;
    for (int64 field = 1; interleaved && field < stride; ++field)
      interleaved = offsets[first + field] == offsets[first] + field;
    if (!interleaved) {
      Write(offsets[first], values[first]);
      ++first;
      continue;
    }
    const int64 total = stride * lanes.active;
    for (int64 at = 0; at < total; at += lanes.width) {
      const Lanes part{lanes.width, static_cast<int>(std::min<int64>(lanes.width, total - at))};
      Dims picks(lanes.width, -1);
      for (int l = 0; l < part.active; ++l) picks[l] = (at + l) % stride * lanes.width + (at + l) / stride;
      const Value mixed = Collect(pointer.builder(), picks, stride, [&](int64 field) { return values[first + field]; });
      StoreRun(*this, offsets[first] - varying + at, mixed, part);
    }
    first += stride;
  }
}

}  // namespace ingot::kernel
