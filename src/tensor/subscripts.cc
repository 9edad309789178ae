// Reading and writing x(i, Range(...), positions). Ranges with a step are cut out first. What is left is a window of
// the array for each point of the positions.
#include "ops/indexing.h"
#include "tensor/tracing.h"

namespace ingot {
namespace tensor {
namespace {

using Kind = Subscript::Kind;

struct Cut {
  int64 start, size, step;  // for a negative step, in the reversed array
};

Cut CutOf(const Range& range, int64 length) {
  if (range.step == 0) Fail("a range's step is 0");
  const bool is_reversed = range.step < 0;
  const auto place = [&](std::optional<int64> given, int64 otherwise) {
    if (!given) return otherwise;
    const int64 position = std::clamp(*given < 0 ? *given + length : *given, int64{-1}, length);
    return std::clamp<int64>(is_reversed ? length - 1 - position : position, 0, length);
  };
  const int64 start = place(range.start, 0);
  const int64 step = std::clamp(range.step, -length - 1, length + 1);
  return {start, CeilDiv(std::max<int64>(place(range.stop, length) - start, 0), std::abs(step)), step};
}

// Where the subscripts point, in an array from which the ranges with steps are already cut.
class Windows {
 public:
  // `given` has an array for each subscript that is data.
  Windows(Expr x, const std::vector<Subscript>& subscripts, const Exprs& given)
      : builder_(*x.builder), dims_(x->dims()), sizes_(x->dims()), starts_(x->rank()), dynamic_(x->rank()) {
    auto next = given.begin();
    for (size_t d = 0; d < subscripts.size(); ++d) {
      const Subscript& subscript = subscripts[d];
      if (subscript.kind == Kind::kRange) {
        const Cut cut = CutOf(subscript.range, dims_[d]);
        starts_[d] = cut.start;
        sizes_[d] = cut.size;
        continue;
      }
      sizes_[d] = subscript.kind == Kind::kWindow ? subscript.number : 1;
      if (subscript.kind != Kind::kWindow) collapsed_.push_back(static_cast<int64>(d));
      if (subscript.kind == Kind::kNumber) {
        if (subscript.number < -dims_[d] || subscript.number >= dims_[d])
          Fail("there is no position {} along axis {}, of size {}", subscript.number, d, dims_[d]);
        starts_[d] = FloorMod(subscript.number, dims_[d]);
        continue;
      }
      const Expr at = *next++;
      if (!IsInteger(at->type()))
        Fail("positions must be integers{}", at->type() == PRED ? "; Where chooses by a mask" : "");
      if (subscript.kind == Kind::kWindow && at->rank() > 0) Fail("a window starts at one position");
      if (sizes_[d] < 0 || sizes_[d] > dims_[d])
        Fail("axis {}, of size {}, has no {} positions", d, dims_[d], sizes_[d]);
      dynamic_[d] =
          ops::FromEnd(ops::Convert(at->type() == U64 ? ops::Min(at, dims_[d]) : at,
                                    at->type() == S32 && dims_[d] <= std::numeric_limits<int32>::max() ? S32 : S64),
                       dims_[d]);
      points_ = ops::BroadcastDims(points_, at->dims());
    }
    // As in NumPy, the points take the place of their subscripts if those are together, and otherwise come first.
    const bool are_together = !collapsed_.empty() && collapsed_.back() - collapsed_[0] + 1 == std::ssize(collapsed_);
    first_point_ = are_together ? collapsed_[0] : 0;
  }

  Expr Read(Expr x) const {
    if (points_.empty())
      return ops::Reshape(x.With(builder_.Emit(Op::kDynamicSlice, Joined({x.value}, Starts()), sizes_)), PartDims());
    return x.With(builder_.Emit(Op::kGather, {x, Points()}, Spec(sizes_)));
  }

  // Without an op, the values replace the elements.
  Expr Write(Expr x, Expr values, std::optional<Op> op) const {
    values = ops::BroadcastTo(values, PartDims());
    if (!transforms::Any(transforms::Nonzero(dynamic_))) {
      const Expr part = ops::Reshape(op ? ops::Apply(*op, Read(x), values) : values, sizes_);
      return x.With(builder_.Emit(Op::kDynamicUpdateSlice, Joined({x.value, part.value}, Starts())));
    }
    return x.With(builder_.Emit(Op::kScatter, {x, Points(), values}, Spec({}), {ops::Combiner(x->type(), op)}));
  }

 private:
  Expr Start(size_t d) const {
    return transforms::IsZero(dynamic_[d]) ? ops::Index(builder_, starts_[d]) : dynamic_[d];
  }

  ir::Values Starts() const {
    ir::Values starts;
    for (size_t d = 0; d < dims_.size(); ++d) starts.push_back(Start(d));
    return starts;
  }

  Dims PartDims() const {
    Dims dims = Pick(sizes_, Complement(std::ssize(dims_), collapsed_));
    dims.insert(dims.begin() + first_point_, points_.begin(), points_.end());
    return dims;
  }

  Dims IndexedDims() const {
    Dims indexed = Sequence(std::ssize(dims_));
    std::erase_if(indexed, [&](int64 d) { return transforms::IsZero(dynamic_[d]) && starts_[d] == 0; });
    return indexed;
  }

  Expr Points() const {
    const Dims indexed = IndexedDims();
    Exprs components;
    for (const int64 d : indexed)
      components.push_back(ops::BroadcastTo(indexed.size() > 1 ? ops::Convert(Start(d), S64) : Start(d), points_));
    return ops::Stack(components, std::ssize(points_));
  }

  ir::IndexingSpec Spec(Dims slice_sizes) const {
    return {.window_dims = Complement(std::ssize(PartDims()), Sequence(std::ssize(points_), first_point_)),
            .collapsed_dims = collapsed_,
            .index_map = IndexedDims(),
            .index_vector_dim = std::ssize(points_),
            .slice_sizes = std::move(slice_sizes)};
  }

  Builder& builder_;
  Dims dims_;
  Dims sizes_;  // of a window
  Dims starts_;
  Exprs dynamic_;  // by axis: the start instead, if it is data
  Dims collapsed_;
  Dims points_;  // the dimensions of the positions
  int64 first_point_ = 0;
};

// Reads, or with `values` writes.
Expr Accessed(Expr x, std::vector<Subscript> subscripts, const Exprs& positions, std::optional<Expr> values,
              std::optional<Op> op) {
  if (std::ssize(subscripts) > x->rank()) Fail("there are {} subscripts for {} axes", subscripts.size(), x->rank());
  const auto stepped = std::ranges::find_if(subscripts, [](const Subscript& each) { return each.range.step != 1; });
  if (stepped == subscripts.end()) {
    const Windows windows(x, subscripts, positions);
    return values ? windows.Write(x, *values, op) : windows.Read(x);
  }
  const int64 d = stepped - subscripts.begin();
  const Cut cut = CutOf(std::exchange(stepped->range, {}), x->dims()[d]);
  const auto ordered = [&](Expr a) { return cut.step < 0 ? ops::Reversed(a, {d}) : a; };
  const int64 end = cut.start + std::max<int64>((cut.size - 1) * std::abs(cut.step) + 1, 0);
  Builder& builder = *x.builder;
  const Expr part = Accessed(x.With(builder.SliceInDim(ordered(x), d, cut.start, end, std::abs(cut.step))), subscripts,
                             positions, values, op);
  if (!values) return part;
  ir::PadSpec spread{Dims(x->rank()), Dims(x->rank()), Dims(x->rank())};
  spread.low[d] = cut.start;
  spread.high[d] = x->dims()[d] - end;
  spread.interior[d] = std::abs(cut.step) - 1;
  const auto in_place = [&](Expr a) {
    return ordered(x.With(builder.Emit(Op::kPad, {a, builder.Full(a->type(), {}, 0)}, spread)));
  };
  return ops::Where(in_place(x.With(builder.Full(PRED, part->dims(), 1))), in_place(part), x);
}

// `arrays` are the whole, and for a write the values.
Tensor Access(const char* name, const Tensors& arrays, const std::vector<Subscript>& subscripts,
              std::optional<Op> op = {}) {
  Tensors operands = arrays;
  for (const Subscript& subscript : subscripts) {
    if (subscript.kind == Kind::kPositions || subscript.kind == Kind::kWindow) operands.push_back(subscript.positions);
  }
  return Operation{.site = {name, subscripts.empty() ? CallSite() : subscripts[0].site},
                   .operands = operands,
                   .promoted = arrays.size()}
      .Result([&](const Exprs& x) {
        return Accessed(x[0], subscripts, After(x, arrays.size()),
                        arrays.size() > 1 ? std::optional(x[1]) : std::nullopt, op);
      });
}

}  // namespace
}  // namespace tensor

Tensor Tensor::operator[](const Subscript& subscript) const { return (*this)(subscript); }

Tensor Selection::Get() const { return tensor::Access("Subscript", {whole_}, subscripts_); }
Tensor Selection::Set(const Tensor& values) const { return tensor::Access("Set", {whole_, values}, subscripts_); }
Tensor Selection::Add(const Tensor& values) const {
  return tensor::Access("Add", {whole_, values}, subscripts_, ir::Op::kAdd);
}
Tensor Selection::Multiply(const Tensor& values) const {
  return tensor::Access("Multiply", {whole_, values}, subscripts_, ir::Op::kMul);
}
Tensor Selection::Max(const Tensor& values) const {
  return tensor::Access("Max", {whole_, values}, subscripts_, ir::Op::kMax);
}
Tensor Selection::Min(const Tensor& values) const {
  return tensor::Access("Min", {whole_, values}, subscripts_, ir::Op::kMin);
}

}  // namespace ingot
