// The ops that apply a function to elements: reductions, maps and sorts.
#include "base/error.h"
#include "interpreter/arrays.h"
#include "interpreter/function.h"
#include "ir/rewrite.h"

namespace ingot::interpreter {
namespace {

using ir::Op;

std::vector<Reader> ReadersOf(const Operands& operands) {
  std::vector<Reader> readers;
  for (const Literal* operand : operands) readers.emplace_back(*operand);
  return readers;
}

// Folds elements of N arrays, in order. The operands are the arrays and then their initial values.
class Accumulator {
 public:
  Accumulator(const ir::Node& node, const Operands& operands, ir::Host* host)
      : readers_(ReadersOf(operands)),
        combine_(*node.regions[0], host),
        state_(operands.size() / 2),
        type_(operands[0]->shape().element_type()),
        complex_(IsComplex(type_)) {
    const std::optional<Op> op = ir::BinaryOpOf(*node.regions[0]);
    if ((IsFloat(type_) || complex_) && (op == Op::kAdd || op == Op::kMul)) wide_op_ = op;
  }

  void Reset() {
    for (size_t i = 0; i < state_.size(); ++i) state_[i] = Read(i, -1);
    if (wide_op_) wide_ = ComplexValue(type_, state_[0]);
  }

  // A negative position stands for the initial value.
  void Fold(int64 position) {
    if (wide_op_ == Op::kAdd) {
      wide_ += ComplexValue(type_, Read(0, position));
    } else if (wide_op_) {
      const WideComplex factor = ComplexValue(type_, Read(0, position));
      wide_ = complex_ ? Multiply(wide_, factor) : wide_ * factor.real();
    } else {
      for (size_t i = 0; i < state_.size(); ++i) {
        combine_.argument(i) = state_[i];
        combine_.argument(state_.size() + i) = Read(i, position);
      }
      combine_.Call();
      for (size_t i = 0; i < state_.size(); ++i) state_[i] = combine_.result(i);
    }
  }

  void Write(std::vector<Literal>& results, int64 position) {
    if (wide_op_) state_[0] = RoundComplex(type_, wide_);
    for (size_t i = 0; i < state_.size(); ++i) Store(results[i], position, state_[i]);
  }

 private:
  Element Read(size_t i, int64 position) const {
    return position < 0 ? readers_[state_.size() + i][0] : readers_[i][position];
  }

  std::vector<Reader> readers_;
  Function combine_;
  std::vector<Element> state_;
  PrimitiveType type_;
  bool complex_;
  std::optional<Op> wide_op_;  // a plain sum or product, which is kept in `wide_`
  WideComplex wide_;
};

Dims SizesOf(const ir::Window& window) {
  Dims sizes;
  for (const ir::WindowDimension& dimension : window) sizes.push_back(dimension.size);
  return sizes;
}

// Calls visit(start, stride) for each line of elements along `dimension`.
template <class Visit>
void ForEachLine(Dims dims, int64 dimension, Visit visit) {
  const Dims strides = RowMajorStrides(dims);
  dims[dimension] = 1;
  ForEachOffset(dims, strides, strides, [&](int64 start, int64) { visit(start, strides[dimension]); });
}

void Reduce(const ir::Node& node, Accumulator& accumulator, std::vector<Literal>& results) {
  const Dims& dims = node.operands[0]->dims();
  const Dims kept = Complement(std::ssize(dims), node.Get<Dims>());
  const Dims reduced = Complement(std::ssize(dims), kept);
  const Dims reduced_sizes = Pick(dims, reduced);
  const Dims reduced_strides = Pick(RowMajorStrides(dims), reduced);
  const Dims sizes = Pick(dims, kept);
  ForEachOffset(sizes, Pick(RowMajorStrides(dims), kept), RowMajorStrides(sizes), [&](int64 start, int64 position) {
    accumulator.Reset();
    ForEachOffset(reduced_sizes, reduced_strides, reduced_strides,
                  [&](int64 offset, int64) { accumulator.Fold(start + offset); });
    accumulator.Write(results, position);
  });
}

void ReduceWindow(const ir::Node& node, Accumulator& accumulator, std::vector<Literal>& results) {
  const auto& window = node.Get<ir::Window>();
  const Dims sizes = SizesOf(window);
  Dims which(window.size());
  Dims cell(window.size());
  int64 position = 0;
  do {
    accumulator.Reset();
    do {
      accumulator.Fold(WindowCell(window, node.operands[0]->dims(), which, cell));
    } while (NextIndex(cell, sizes));
    accumulator.Write(results, position++);
  } while (NextIndex(which, results[0].shape().dimensions()));
}

void Scan(const ir::ScanSpec& spec, const Dims& dims, Accumulator& accumulator, std::vector<Literal>& results) {
  const int64 length = dims[spec.dimension];
  ForEachLine(dims, spec.dimension, [&](int64 start, int64 stride) {
    accumulator.Reset();
    for (int64 i = 0; i < length; ++i) {
      const int64 position = start + (spec.reverse ? length - 1 - i : i) * stride;
      accumulator.Fold(position);
      accumulator.Write(results, position);
    }
  });
}

// A Scan, or a ReduceWindow whose windows each hold a line up to one element. JAX writes running sums that way, and
// taking them literally would be quadratic.
std::optional<ir::ScanSpec> ScanOf(const ir::Node& node, const Literal& init) {
  if (node.op == Op::kScan) return node.Get<ir::ScanSpec>();
  if (node.op != Op::kReduceWindow) return std::nullopt;
  const std::optional<ir::ScanSpec> scan = ir::AsScan(node.Get<ir::Window>(), node.operands[0]->dims());
  const std::optional<Op> op = ir::BinaryOpOf(*node.regions[0]);
  if (!scan || (scan->reverse && !(op && ir::IsCommutative(*op)))) return std::nullopt;
  // The padding would fold the initial value in many times, and a scan does so once.
  if (op != Op::kAdd && op != Op::kXor && op != Op::kMul) return scan;
  const bool is_identity = std::ranges::equal(init.bytes(), ScalarLiteral(node.type(), op == Op::kMul ? 1 : 0).bytes());
  return is_identity ? scan : std::nullopt;
}

void SelectAndScatter(const ir::Node& node, const Operands& operands, ir::Host* host, Literal& result) {
  const auto& window = node.Get<ir::Window>();
  const Dims sizes = SizesOf(window);
  const Reader x(*operands[0]);
  const Reader source(*operands[1]);
  const Reader current(result);
  Function keeps(*node.regions[0], host);
  Function combine(*node.regions[1], host);
  CopyBox({node.size()}, *operands[2], {0, {0}}, result, {0, {1}});
  Dims which(window.size());
  Dims cell(window.size());
  for (int64 position = 0; position < node.operands[1]->size(); ++position) {
    int64 holder = -1;
    do {
      const int64 next = WindowCell(window, node.dims(), which, cell);
      if (next >= 0 && (holder < 0 || keeps(x[holder], x[next]).bits == 0)) holder = next;
    } while (NextIndex(cell, sizes));
    if (holder >= 0) Store(result, holder, combine(current[holder], source[position]));
    NextIndex(which, node.operands[1]->dims());
  }
}

void Map(const ir::Node& node, const Operands& operands, ir::Host* host, Literal& result) {
  const auto first_whole = operands.begin() + node.Get<int64>();
  const std::vector<Reader> readers = ReadersOf({operands.begin(), first_whole});
  Function function(*node.regions[0], host, {first_whole, operands.end()});
  for (int64 position = 0, count = node.size(); position < count; ++position) {
    for (size_t i = 0; i < readers.size(); ++i) function.argument(i) = readers[i][position];
    function.Call();
    Store(result, position, function.result(0));
  }
}

// Unlike std::stable_sort, this is safe whatever `less` answers.
template <class Less>
void MergeSort(Dims& items, Dims& spare, Less less) {
  const int64 count = std::ssize(items);
  for (int64 run = 1; run < count; run *= 2, items.swap(spare)) {
    for (int64 start = 0; start < count; start += 2 * run) {
      const int64 middle = std::min(start + run, count);
      const int64 end = std::min(middle + run, count);
      for (int64 left = start, right = middle, next = start; next < end; ++next) {
        const bool take_right = left == middle || (right < end && less(items[right], items[left]));
        spare[next] = items[take_right ? right++ : left++];
      }
    }
  }
}

void Sort(const ir::Node& node, const Operands& operands, ir::Host* host, std::vector<Literal>& results) {
  const std::vector<Reader> readers = ReadersOf(operands);
  const Dims& dims = node.operands[0]->dims();
  const int64 length = dims[node.Get<int64>()];
  Function less(*node.regions[0], host);
  Dims order(length);
  Dims spare(length);
  ForEachLine(dims, node.Get<int64>(), [&](int64 start, int64 stride) {
    for (int64 i = 0; i < length; ++i) order[i] = start + i * stride;
    MergeSort(order, spare, [&](int64 a, int64 b) {
      for (size_t i = 0; i < 2 * readers.size(); ++i) less.argument(i) = readers[i / 2][i % 2 == 0 ? a : b];
      less.Call();
      return less.result(0).bits != 0;
    });
    for (size_t operand = 0; operand < readers.size(); ++operand) {
      for (int64 i = 0; i < length; ++i) Store(results[operand], start + i * stride, readers[operand][order[i]]);
    }
  });
}

void TopK(int64 k, const Literal& x, std::vector<Literal>& results) {
  const Reader values(x);
  const TypeInfo& type = InfoOf(x.shape().element_type());
  const int64 length = x.shape().dimensions().back();
  Dims order(length);
  Dims spare(length);
  for (int64 row = 0; row < ElementCount(x.shape()) / length; ++row) {
    std::iota(order.begin(), order.end(), row * length);
    MergeSort(order, spare, [&](int64 a, int64 b) { return LessInTotalOrder(type, values[b].bits, values[a].bits); });
    for (int64 i = 0; i < k; ++i) {
      Store(results[0], row * k + i, values[order[i]]);
      Store(results[1], row * k + i, {static_cast<uint64>(order[i] - row * length)});
    }
  }
}

void Fill(const ir::Node& node, const Operands& operands, ir::Host* host, std::vector<Literal>& results) {
  if (node.op == Op::kSelectAndScatter) {
    SelectAndScatter(node, operands, host, results[0]);
  } else if (node.op == Op::kMap) {
    Map(node, operands, host, results[0]);
  } else if (node.op == Op::kSort) {
    Sort(node, operands, host, results);
  } else if (node.op == Op::kTopK) {
    TopK(node.Get<int64>(), *operands[0], results);
  } else {
    Accumulator accumulator(node, operands, host);
    if (const std::optional<ir::ScanSpec> scan = ScanOf(node, *operands.back())) {
      Scan(*scan, node.operands[0]->dims(), accumulator, results);
    } else {
      (node.op == Op::kReduce ? Reduce : ReduceWindow)(node, accumulator, results);
    }
  }
}

}  // namespace

Literal EvaluateReduction(const ir::Node& node, const Operands& operands, ir::Host* host) {
  std::vector<Literal> results;
  for (const Shape& shape : Leaves(node.shape)) results.push_back(AllocateLiteral(shape));
  if (ElementCount(results[0].shape()) > 0) Fill(node, operands, host, results);
  return FromLeaves(node.shape, std::move(results));
}

}  // namespace ingot::interpreter
