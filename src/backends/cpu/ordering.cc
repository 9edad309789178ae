// Sort and top-k. Both work out a row's order as positions, and then gather each result through them.
#include <bit>
#include <limits>

#include "backends/cpu/nest.h"
#include "backends/cpu/stages.h"
#include "ir/combiner.h"
#include "kernel/elementwise.h"

namespace ingot::cpu {
namespace {

using kernel::AsIndex;
using kernel::Variable;

constexpr int64 kMinWideDigitLength = 8192;

// One row of a stage at a time.
class Rows {
 public:
  Rows(Scope& scope, const plan::Stage& stage)
      : scope_(scope), stage_(stage), axis_(stage.reduced[0]), length_(stage.domain[axis_]) {}

  void ForEach(const schedule::Division& division, const std::function<void()>& body) {
    Dims others = stage_.domain;
    others[axis_] = 1;
    scope_.ForEachItem(division, [&](const Index& row) {
      corner_ = index::Unflatten(row, others);
      body();
    });
  }

  int64 length() const { return length_; }
  Scalar position_scalar() const { return length_ <= std::numeric_limits<int32>::max() ? Scalar::kI32 : Scalar::kI64; }
  Index Position(Value value) const { return AsIndex(value, 0, length_ - 1); }

  Indices IndexAt(const Index& position) const {
    Indices index = corner_;
    index[axis_] = position;
    return index;
  }

  Value Operand(size_t number, const Index& position) const {
    return scope_.NewEvaluator(stage_).At({stage_.members[0]->operands[number], IndexAt(position)});
  }

  Value Key(const Index& position) const {
    return kernel::OrderedKey(Operand(0, position), stage_.members[0]->operands[0]->type());
  }

  // Visits [0, count) in vectors.
  void InVectors(int64 count, const std::function<void(const Index&)>& body, int registers = 1) const {
    EmitNest(scope_, schedule::LinearNest(count, registers * scope_.target().vector_bytes / 4), {0},
             {[&](const Points& points) {
               for (const Point& point : points) body(point.index[0]);
             }});
  }

  // Writes the results: for each, `value(its number, the position that belongs here)`.
  void WriteResults(const MemRef& order, int64 count, const std::function<Value(size_t, const Index&)>& value) const {
    InVectors(count, [&](const Index& at) {
      const Value read = order.Read(at);
      // Lanes past the end hold anything, and are masked off wherever this index is used.
      const Index position = AsIndex(read, 0, length_ - 1, at.lanes().active);
      for (const plan::Access& write : stage_.writes) {
        const MemRef& result = scope_.BufferOf(write.array);
        result.Write(result.OffsetOf(IndexAt(at)),
                     value(write.array - scope_.plan().arrays.Of(stage_.members[0]), position));
      }
    });
  }

 private:
  Scope& scope_;
  const plan::Stage& stage_;
  int64 axis_;
  int64 length_;
  Indices corner_;
};

// Two arrays that take turns as source and destination.
class Alternating {
 public:
  Alternating(Scope& scope, Scalar scalar, int64 length) : both_(scope.Scratch(scalar, {2, length})), length_(length) {}

  MemRef InPass(Value pass) const {
    MemRef half = both_;
    half.pointer = pass.builder().Offset(both_.pointer, (pass & 1) * length_, BytesOf(both_.scalar));
    half.dims = {length_};
    return half;
  }

 private:
  MemRef both_;
  int64 length_;
};

// Stable, bottom up. Returns the positions in order. It ends whatever `less` answers.
MemRef MergeSort(Scope& scope, const Rows& rows, const std::function<Value(const Index&, const Index&)>& less) {
  kernel::Builder& b = scope.builder();
  const int64 n = rows.length();
  const Alternating order(scope, rows.position_scalar(), n);
  rows.InVectors(
      n, [&](const Index& at) { order.InPass(b.Int(0)).Write(at, Convert(EmitIndex(b, at), rows.position_scalar())); });
  const auto passes = static_cast<int64>(std::bit_width(static_cast<uint64>(n - 1)));
  b.For(passes, [&](Value pass) {
    const MemRef from = order.InPass(pass);
    const MemRef to = order.InPass(pass + 1);
    const Value run = b.Int(1) << pass;
    b.For(b.Int(0), (run * 2 + (n - 1)) >> (pass + 1), 1, [&](Value pair) {
      const Value begin = pair * run * 2;
      const Value middle = Min(begin + run, n);
      const Value end = Min(middle + run, n);
      const Variable left = b.NewVariable(begin);
      const Variable right = b.NewVariable(middle);
      b.For(begin, end, 1, [&](Value at) {
        const Value i = left.Get();
        const Value j = right.Get();
        const Value x = from.Read(rows.Position(Min(i, n - 1)));
        const Value y = from.Read(rows.Position(Min(j, n - 1)));
        const Value takes_right = (i >= middle) | ((j < end) & less(rows.Position(y), rows.Position(x)));
        to.Write(rows.Position(at), Select(takes_right, y, x));
        right.Set(j + UConvert(takes_right, Scalar::kI64));
        left.Set(i + 1 - UConvert(takes_right, Scalar::kI64));
      });
    });
  });
  return order.InPass(b.Int(passes));
}

// An element's place is the number of those that go before it. The keys order as unsigned numbers.
MemRef RankSort(Scope& scope, const Rows& rows, const MemRef& keys) {
  kernel::Builder& b = scope.builder();
  const int64 n = rows.length();
  const MemRef order = scope.Scratch(Scalar::kI32, {n});
  const auto place = [&](const Index& at) {
    const Value key = keys.Read(at);
    const Value position = Convert(EmitIndex(b, at), Scalar::kI32);
    const Variable rank = b.NewVariable(b.Splat(b.Int(Scalar::kI32, 0), at.lanes().width));
    const auto count = [&](Value first, Value last, const std::function<Value(Value, Value)>& precedes) {
      ForIndex(b, first, last, n, [&](const Index& other) {
        const Value so_far = rank.Get();
        rank.Set(Select(precedes(keys.Read(other), Convert(EmitIndex(b, other), Scalar::kI32)), so_far + 1, so_far));
      });
    };
    const auto at_most = [&](Value other) { return Apply(kernel::Opcode::kULe, {other, key}); };
    const Value start = EmitIndex(b, at - at.VaryingPart());
    const Value end = start + at.lanes().active;
    count(b.Int(0), start, [&](Value other, Value) { return at_most(other); });
    count(start, end,
          [&](Value other, Value where) { return ULt(other, key) | (at_most(other) & (where < position)); });
    count(end, b.Int(n), [&](Value other, Value) { return ULt(other, key); });
    order.Write(AsIndex(rank.Get(), 0, n - 1, at.lanes().active), position);
  };
  // Two registers, since each count waits for the one before it.
  rows.InVectors(n, place, 2);
  return order;
}

// Least significant digit first, on keys that are in pass 0 of `keys` and order as unsigned numbers.
MemRef RadixSort(Scope& scope, const Rows& rows, const Alternating& keys, Scalar key_scalar) {
  kernel::Builder& b = scope.builder();
  const int64 n = rows.length();
  const Scalar position = rows.position_scalar();
  const int64 digit_bits = n >= kMinWideDigitLength && BitsOf(key_scalar) >= 32 ? 11 : 8;
  const int64 buckets = int64{1} << digit_bits;
  const int64 passes = CeilDiv(BitsOf(key_scalar), digit_bits);
  const Alternating order(scope, position, n);
  const MemRef counts = scope.Scratch(position, {passes, buckets});
  const auto bucket = [&](Value key, Value pass) {
    return AsIndex(pass * buckets + ((UConvert(key, Scalar::kI64) >> (pass * digit_bits)) & (buckets - 1)), 0,
                   passes * buckets - 1);
  };
  rows.InVectors(n, [&](const Index& at) { order.InPass(b.Int(0)).Write(at, Convert(EmitIndex(b, at), position)); });
  rows.InVectors(passes * buckets, [&](const Index& at) { counts.Write(at, b.Int(position, 0)); });
  ForIndex(b, n, [&](const Index& at) {
    const Value key = keys.InPass(b.Int(0)).Read(at);
    for (int64 pass = 0; pass < passes; ++pass)
      counts.Write(bucket(key, b.Int(pass)), counts.Read(bucket(key, b.Int(pass))) + 1);
  });
  b.For(passes, [&](Value pass) {
    const Variable total = b.NewVariable(b.Int(position, 0));
    ForIndex(b, buckets, [&](const Index& digit) {
      const Index at = AsIndex(pass, 0, passes - 1) * buckets + digit;
      const Value count = counts.Read(at);
      counts.Write(at, total.Get());
      total.Set(total.Get() + count);
    });
    ForIndex(b, n, [&](const Index& at) {
      const Value key = keys.InPass(pass).Read(at);
      const Value place = counts.Read(bucket(key, pass));
      counts.Write(bucket(key, pass), place + 1);
      keys.InPass(pass + 1).Write(rows.Position(place), key);
      order.InPass(pass + 1).Write(rows.Position(place), order.InPass(pass).Read(at));
    });
  });
  return order.InPass(b.Int(passes));
}

// The best elements so far, with the worst of them on top. Of equal keys the later is the worse.
class Heap {
 public:
  struct Entry {
    Value key;
    Value position;
  };

  Heap(MemRef keys, MemRef positions) : keys_(std::move(keys)), positions_(std::move(positions)) {}

  Entry At(Value place) const { return {keys_.Read(IndexOf(place)), positions_.Read(IndexOf(place))}; }
  void Put(Value place, Entry entry) const {
    keys_.Write(IndexOf(place), entry.key);
    positions_.Write(IndexOf(place), entry.position);
  }

  // Puts an entry at `start` or below it, in a heap of `size` entries.
  void Sink(Entry entry, Value start, Value size) const {
    kernel::Builder& b = start.builder();
    const Variable place = b.NewVariable(start);
    b.Loop([&] {
      const Value left = place.Get() * 2 + 1;
      b.BreakIf(left >= size);
      const Value right = Min(left + 1, size - 1);
      const Value child = left + UConvert(IsWorse(At(right), At(left)), Scalar::kI64);
      const Entry worse = At(child);
      b.BreakIf(IsWorse(entry, worse));
      Put(place.Get(), worse);
      place.Set(child);
    });
    Put(place.Get(), entry);
  }

 private:
  static Value IsWorse(Entry a, Entry b) { return (a.key < b.key) | (Eq(a.key, b.key) & (a.position > b.position)); }
  Index IndexOf(Value place) const { return AsIndex(place, 0, keys_.dims[0] - 1); }

  MemRef keys_;
  MemRef positions_;
};

}  // namespace

void EmitSort(Scope& scope, const Assignment& job) {
  const plan::Stage& stage = job.stage;
  const ir::Value node = stage.members[0];
  const std::optional<bool> descending = ir::DescendsByFirstKey(*node->regions[0]);
  Rows rows(scope, stage);
  const auto by_comparator = [&](const Index& a, const Index& b) {
    std::vector<Value> arguments;
    for (size_t i = 0; i < node->operands.size(); ++i)
      arguments.insert(arguments.end(), {rows.Operand(i, a), rows.Operand(i, b)});
    return kernel::ApplyRegion(*node->regions[0], arguments)[0];
  };
  const auto by_key = [&](bool descends) {
    const Scalar scalar = kernel::KeyScalarOf(node->operands[0]->type());
    const Alternating keys(scope, scalar, rows.length());
    const MemRef first = keys.InPass(scope.builder().Int(0));
    rows.InVectors(rows.length(), [&](const Index& at) {
      first.Write(at, kernel::UnsignedKey(rows.Operand(0, at), node->operands[0]->type(), descends));
    });
    return job.form<schedule::Ordering>() == schedule::Ordering::kRank ? RankSort(scope, rows, first)
                                                                       : RadixSort(scope, rows, keys, scalar);
  };
  rows.ForEach(job.schedule.division, [&] {
    const MemRef order = descending ? by_key(*descending) : MergeSort(scope, rows, by_comparator);
    rows.WriteResults(order, rows.length(),
                      [&](size_t number, const Index& position) { return rows.Operand(number, position); });
  });
}

void EmitTopK(Scope& scope, const Assignment& job) {
  const plan::Stage& stage = job.stage;
  kernel::Builder& b = scope.builder();
  const ir::Value node = stage.members[0];
  const int64 k = node->Get<int64>();
  Rows rows(scope, stage);
  const int64 n = rows.length();
  const MemRef keys = scope.Scratch(kernel::KeyScalarOf(node->operands[0]->type()), {k});
  const MemRef order = scope.Scratch(rows.position_scalar(), {k});
  const Heap heap(keys, order);

  rows.ForEach(job.schedule.division, [&] {
    rows.InVectors(k, [&](const Index& at) {
      keys.Write(at, rows.Key(at));
      order.Write(at, Convert(EmitIndex(b, at), order.scalar));
    });
    b.For(k / 2, [&](Value step) {
      const Value place = k / 2 - 1 - step;
      heap.Sink(heap.At(place), place, b.Int(k));
    });

    // Most elements are below the k-th largest so far, and are passed over a vector at a time.
    const auto offer = [&](Value position) {
      const Value key = rows.Key(rows.Position(position));
      b.If(keys.Read(0) < key, [&] { heap.Sink({key, Convert(position, order.scalar)}, b.Int(0), b.Int(k)); });
    };
    const int width = scope.target().vector_bytes / 4;
    const int64 vectors = (n - k) / width;
    b.For(b.Int(k), b.Int(n - vectors * width), 1, offer);
    ForIndex(b, vectors, [&](const Index& vector) {
      const Index start = vector * width + (n - vectors * width);
      b.IfRare(b.Any(rows.Key(start + Index::Lane({width, width})) > keys.Read(0)),
               [&] { b.For(EmitIndex(b, start), EmitIndex(b, start + width), 1, offer); });
    });

    b.For(k - 1, [&](Value step) {
      const Value size = k - 1 - step;
      const Heap::Entry last = heap.At(size);
      heap.Put(size, heap.At(b.Int(0)));
      heap.Sink(last, b.Int(0), size);
    });
    rows.WriteResults(order, k, [&](size_t number, const Index& position) {
      return number == 0 ? rows.Operand(0, position) : Convert(EmitIndex(b, position), Scalar::kI32);
    });
  });
}

}  // namespace ingot::cpu
