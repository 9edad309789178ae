// The ops that only move data, and gather and scatter.
#include <limits>

#include "base/error.h"
#include "interpreter/arrays.h"
#include "interpreter/function.h"

namespace ingot::interpreter {
namespace {

using ir::Op;

const Dims& DimsOf(const Literal& array) { return array.shape().dimensions(); }
View Whole(const Literal& array) { return {0, RowMajorStrides(DimsOf(array))}; }

// The stride of `count` steps of `step` elements. With a single position the step may be huge, and is never taken.
int64 Stride(int64 count, int64 step, int64 stride) { return count > 1 ? step * stride : 0; }

View ClampedWindow(const Literal& array, const Dims& sizes, std::span<const Literal* const> starts) {
  View view = Whole(array);
  for (size_t i = 0; i < sizes.size(); ++i) {
    view.start += std::clamp<int64>(IndexAt(*starts[i], 0), 0, DimsOf(array)[i] - sizes[i]) * view.strides[i];
  }
  return view;
}

// Where in its first operand the node's elements come from.
View SourceOf(const ir::Node& node, const Operands& operands) {
  const Dims& dims = DimsOf(*operands[0]);
  const Dims strides = RowMajorStrides(dims);
  const size_t rank = dims.size();
  View view{0, Dims(node.rank())};
  switch (node.op) {
    case Op::kReshape: return {0, RowMajorStrides(node.dims())};
    case Op::kTranspose: return {0, Pick(strides, node.Get<Dims>())};
    case Op::kDynamicSlice: return ClampedWindow(*operands[0], node.dims(), std::span(operands).subspan(1));
    case Op::kBroadcast:
      for (size_t i = 0; i < rank; ++i)
        view.strides[node.Get<ir::BroadcastSpec>().mapping[i]] = Stride(dims[i], 1, strides[i]);
      return view;
    case Op::kReverse:
      view.strides = strides;
      for (int64 i : node.Get<Dims>()) {
        view.start += (dims[i] - 1) * strides[i];
        view.strides[i] = -strides[i];
      }
      return view;
    case Op::kSlice:
      for (size_t i = 0; i < rank; ++i) {
        view.start += node.Get<ir::SliceSpec>().starts[i] * strides[i];
        view.strides[i] = Stride(node.dims()[i], node.Get<ir::SliceSpec>().strides[i], strides[i]);
      }
      return view;
    case Op::kWindows:
      for (size_t i = 0; i < rank; ++i) {
        const ir::WindowDimension& window = node.Get<ir::Window>()[i];
        view.strides[i] = Stride(node.dims()[i], window.stride, strides[i]);
        view.strides[rank + i] = Stride(window.size, window.dilation, strides[i]);
      }
      return view;
    default: InternalError("the interpreter has no rule for an op");
  }
}

void Pad(const ir::PadSpec& spec, const Literal& x, const Literal& padding, Literal& result) {
  CopyBox(DimsOf(result), padding, {0, Dims(spec.low.size())}, result, Whole(result));
  View from = Whole(x);
  View to = Whole(result);
  Dims kept(spec.low.size());
  for (size_t i = 0; i < kept.size(); ++i) {
    const int64 step = spec.interior[i] + 1;
    const int64 first = std::max<int64>(CeilDiv(-spec.low[i], step), 0);
    kept[i] = std::min(DimsOf(x)[i], CeilDiv(DimsOf(result)[i] - spec.low[i], step)) - first;
    if (kept[i] <= 0) return;
    from.start += first * from.strides[i];
    to.start += (spec.low[i] + first * step) * to.strides[i];
    to.strides[i] = Stride(kept[i], step, to.strides[i]);
  }
  CopyBox(kept, x, from, result, to);
}

void Concatenate(int64 dimension, const Operands& xs, Literal& result) {
  View to = Whole(result);
  for (const Literal* x : xs) {
    CopyBox(DimsOf(*x), *x, Whole(*x), result, to);
    to.start += DimsOf(*x)[dimension] * to.strides[dimension];
  }
}

void Iota(int64 dimension, Literal& result) {
  Dims counting(result.shape().rank());
  counting[dimension] = 1;
  const PrimitiveType type = result.shape().element_type();
  ForEachOffset(DimsOf(result), Whole(result).strides, counting, [&](int64 position, int64 value) {
    Store(result, position, ConvertElement({static_cast<uint64>(value)}, S64, type));
  });
}

// The first of several narrow elements holds the lowest bits of the wide one.
void Bitcast(const Literal& x, Literal& result) {
  const int from = InfoOf(x.shape().element_type()).bits;
  const int to = InfoOf(result.shape().element_type()).bits;
  if (from % 8 == 0 && to % 8 == 0) {
    std::ranges::copy(x.bytes(), result.bytes().begin());
    return;
  }
  const int piece = std::min(from, to);
  for (int64 bit = 0; bit < ElementCount(x.shape()) * from; bit += piece) {
    const uint64 value = (ElementBits(x, bit / from) >> (bit % from)) & ((uint64{1} << piece) - 1);
    SetElementBits(result, bit / to, ElementBits(result, bit / to) | value << (bit % to));
  }
}

// What gather and scatter share. `windows` is the gather's result or the scatter's update.
class Indexing {
 public:
  Indexing(const ir::IndexingSpec& spec, const Literal& x, const Literal& indices, const Literal& windows)
      : spec_(spec), x_(x), indices_(indices), windows_(windows), extents_(x.shape().rank(), 1) {
    const Dims windowed = spec.SpannedDims(x.shape().rank());
    window_sizes = Pick(DimsOf(windows), spec.window_dims);
    operand_strides = Pick(Whole(x).strides, windowed);
    window_strides = Pick(Whole(windows).strides, spec.window_dims);
    for (size_t i = 0; i < windowed.size(); ++i) extents_[windowed[i]] = window_sizes[i];
  }

  // Calls visit(start in the operand, start in `windows`, whether it fitted without clamping) for each index vector.
  template <class Visit>
  void ForEachWindow(Visit visit) const {
    if (ElementCount(windows_.shape()) == 0 || ElementCount(x_.shape()) == 0) return;
    const Dims batch_dims = Complement(indices_.shape().rank(), {spec_.index_vector_dim});
    const Dims batch_sizes = Pick(DimsOf(indices_), batch_dims);
    const Dims index_strides = Joined(Whole(indices_).strides, {0});
    const Dims batch_strides = Pick(Whole(windows_).strides, Complement(windows_.shape().rank(), spec_.window_dims));
    const Dims strides = Whole(x_).strides;
    Dims batch(batch_dims.size());
    do {
      int64 vector = 0;
      int64 in_windows = 0;
      int64 in_operand = 0;
      bool fits = true;
      for (size_t i = 0; i < batch.size(); ++i) {
        vector += batch[i] * index_strides[batch_dims[i]];
        in_windows += batch[i] * batch_strides[i];
      }
      for (size_t i = 0; i < spec_.operand_batching_dims.size(); ++i) {
        const int64 dimension = spec_.indices_batching_dims[i];
        in_operand +=
            batch[dimension - (dimension > spec_.index_vector_dim ? 1 : 0)] * strides[spec_.operand_batching_dims[i]];
      }
      for (int64 dimension : spec_.index_map) {
        const int64 start = IndexAt(indices_, vector);
        const int64 clamped = std::clamp<int64>(start, 0, DimsOf(x_)[dimension] - extents_[dimension]);
        fits = fits && start == clamped;
        in_operand += clamped * strides[dimension];
        vector += index_strides[spec_.index_vector_dim];
      }
      visit(in_operand, in_windows, fits);
    } while (NextIndex(batch, batch_sizes));
  }

  Dims window_sizes;
  Dims operand_strides;
  Dims window_strides;

 private:
  const ir::IndexingSpec& spec_;
  const Literal& x_;
  const Literal& indices_;
  const Literal& windows_;
  Dims extents_;
};

template <size_t kWidth>
void CopyElements(const Dims& dims, const std::byte* source, const View& from, std::byte* target, const View& to) {
  ForEachOffset(dims, from.strides, to.strides, [&](int64 a, int64 b) {
    std::memcpy(target + (to.start + b) * kWidth, source + (from.start + a) * kWidth, kWidth);
  });
}

}  // namespace

int64 IndexAt(const Literal& array, int64 position) {
  const int64 index = ElementAsInteger(array, position);
  return index < 0 && array.shape().element_type() == U64 ? std::numeric_limits<int64>::max() : index;
}

void CopyBox(const Dims& dims, const Literal& source, const View& from, Literal& target, const View& to) {
  const int64 width = ByteWidth(source.shape().element_type());
  const auto copy = width == 1   ? CopyElements<1>
                    : width == 2 ? CopyElements<2>
                    : width == 4 ? CopyElements<4>
                    : width == 8 ? CopyElements<8>
                                 : CopyElements<16>;
  copy(dims, source.bytes().data(), from, target.bytes().data(), to);
}

Literal Transposed(const Literal& x, const Dims& permutation) {
  Literal result(ArrayShape(x.shape().element_type(), Pick(DimsOf(x), permutation)));
  CopyBox(DimsOf(result), x, {0, Pick(Whole(x).strides, permutation)}, result, Whole(result));
  return result;
}

Literal EvaluateMovement(const ir::Node& node, const Operands& operands) {
  Literal result = AllocateLiteral(node.shape);
  if (node.size() == 0) return result;
  switch (node.op) {
    case Op::kIota: Iota(node.Get<ir::IotaSpec>().dimension, result); break;
    case Op::kBitcast: Bitcast(*operands[0], result); break;
    case Op::kPad: Pad(node.Get<ir::PadSpec>(), *operands[0], *operands[1], result); break;
    case Op::kConcatenate: Concatenate(node.Get<int64>(), operands, result); break;
    default: CopyBox(node.dims(), *operands[0], SourceOf(node, operands), result, Whole(result));
  }
  return result;
}

void UpdateSlice(const Operands& operands, Literal& target) {
  const Literal& update = *operands[1];
  CopyBox(DimsOf(update), update, Whole(update), target,
          ClampedWindow(target, DimsOf(update), std::span(operands).subspan(2)));
}

Literal EvaluateGather(const ir::Node& node, const Operands& operands) {
  Literal result = AllocateLiteral(node.shape);
  const Indexing indexing(node.Get<ir::IndexingSpec>(), *operands[0], *operands[1], result);
  View from{0, indexing.operand_strides};
  View to{0, indexing.window_strides};
  indexing.ForEachWindow([&](int64 in_operand, int64 in_result, bool /*fits*/) {
    from.start = in_operand;
    to.start = in_result;
    CopyBox(indexing.window_sizes, *operands[0], from, result, to);
  });
  return result;
}

void Scatter(const ir::Node& node, const Operands& operands, std::vector<Literal>& targets, ir::Host* host) {
  const size_t count = targets.size();
  std::vector<Reader> readers(targets.begin(), targets.end());
  for (size_t i = 0; i < count; ++i) readers.emplace_back(*operands[count + 1 + i]);
  Function combine(*node.regions[0], host);
  const Indexing indexing(node.Get<ir::IndexingSpec>(), targets[0], *operands[count], *operands.back());
  indexing.ForEachWindow([&](int64 in_operand, int64 in_update, bool fits) {
    if (!fits) return;
    ForEachOffset(indexing.window_sizes, indexing.operand_strides, indexing.window_strides, [&](int64 a, int64 b) {
      for (size_t i = 0; i < 2 * count; ++i)
        combine.argument(i) = readers[i][i < count ? in_operand + a : in_update + b];
      combine.Call();
      for (size_t i = 0; i < count; ++i) Store(targets[i], in_operand + a, combine.result(i));
    });
  });
}

}  // namespace ingot::interpreter
