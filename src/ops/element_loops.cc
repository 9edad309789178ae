// Ops whose regions cannot be applied to vectors, as While loops over single elements; and Map.
#include <bit>
#include <utility>

#include "index/element.h"
#include "ir/rewrite.h"
#include "ops/decompositions.h"
#include "ops/selection.h"

namespace ingot::ops {
namespace {

Expr Flat(Expr x) { return Reshape(x, {x->size()}); }

template <class Function>
Exprs Each(const Exprs& xs, Function function) {
  Exprs results;
  for (Expr x : xs) results.push_back(function(x));
  return results;
}

Exprs Range(const Exprs& xs, int64 start, int64 count) { return {xs.begin() + start, xs.begin() + start + count}; }

Exprs Call(const ir::Graph& region, const Exprs& arguments) {
  Builder& builder = *arguments[0].builder;
  Value root = builder.Inline(region, ValuesOf(arguments));
  return ExprsOf(builder, builder.Unpack(root, std::ssize(Leaves(root->shape))));
}

// targets[p] = combine(targets[p], updates[i]) for each i in turn, where p is positions[i]. All are vectors.
Exprs Accumulate(const Exprs& targets, Expr positions, const Exprs& updates, const ir::Graph& combine) {
  const LoopBody body = [&](Expr i, const Exprs& state, const Exprs& fixed) {
    const Expr position = PartAt(fixed.back(), 0, i);
    const Exprs old = Each(state, [&](Expr x) { return PartAt(x, 0, position); });
    const Exprs news = Each(Range(fixed, 0, std::ssize(state)), [&](Expr x) { return PartAt(x, 0, i); });
    Exprs next = Call(combine, Joined(old, news));
    for (size_t k = 0; k < next.size(); ++k) next[k] = WithPartAt(state[k], 0, position, next[k]);
    return next;
  };
  return Repeat(*positions.builder, positions->size(), targets, Joined(updates, {positions}), body);
}

Exprs Reduce(const Exprs& xs, const Exprs& inits, const Dims& reduced, const ir::Graph& combine) {
  const Dims kept = Complement(xs[0]->rank(), reduced);
  const Dims dims = Pick(xs[0]->dims(), kept);
  const Expr positions = Flat(Broadcast(xs[0].With(xs[0].builder->Positions(S64, dims)), xs[0]->dims(), kept));
  const Exprs targets = Each(inits, [&](Expr init) { return Broadcast(init, {Product(dims)}); });
  return Each(Accumulate(targets, positions, Each(xs, Flat), combine), [&](Expr x) { return Reshape(x, dims); });
}

// With `flipped`, the combiner takes the new elements first.
Exprs Scan(const Exprs& xs, const Exprs& inits, const ir::ScanSpec& spec, const ir::Graph& combine, bool flipped) {
  const int64 count = std::ssize(xs);
  const int64 last = xs[0]->rank() - 1;
  const Exprs lines = Each(xs, [&](Expr x) { return MoveDimension(x, spec.dimension, last); });
  const LoopBody body = [&](Expr i, const Exprs& state, const Exprs& fixed) {
    const Expr position = spec.reverse ? (xs[0]->size() - 1) - i : i;
    Exprs before;
    for (int64 k = 0; k < count; ++k)
      before.push_back(Where(Equal(i % lines[0]->dims().back(), 0), fixed[k], state[count + k]));
    Exprs arrays = Range(state, 0, count);
    const Exprs elements = Each(arrays, [&](Expr x) { return PartAt(x, 0, position); });
    const Exprs after = Call(combine, flipped ? Joined(elements, before) : Joined(before, elements));
    for (int64 k = 0; k < count; ++k) arrays[k] = WithPartAt(arrays[k], 0, position, after[k]);
    return Joined(arrays, after);
  };
  const Exprs scanned = Repeat(*xs[0].builder, xs[0]->size(), Joined(Each(lines, Flat), inits), inits, body);
  return Each(Range(scanned, 0, count),
              [&](Expr x) { return MoveDimension(Reshape(x, lines[0]->dims()), last, spec.dimension); });
}

Exprs ReduceWindow(Exprs xs, const Exprs& inits, const ir::Window& window, const ir::Graph& combine) {
  if (const std::optional<ir::ScanSpec> scan = ir::AsScan(window, xs[0]->dims()))
    return Scan(xs, inits, *scan, combine, scan->reverse);
  Builder& builder = *xs[0].builder;
  for (size_t i = 0; i < xs.size(); ++i) {
    ir::Window bare = window;
    const Expr padded = PaddedFor(xs[i], inits[i], bare);
    xs[i].value = builder.Emit(Op::kWindows, {padded}, bare);
  }
  return Reduce(xs, inits, Sequence(std::ssize(window), std::ssize(window)), combine);
}

// The matching gather, applied to positions, tells where each update goes. Dropped ones go to a spare element.
Exprs Scatter(const Exprs& xs, Expr indices, const Exprs& updates, ir::IndexingSpec spec, const ir::Graph& combine) {
  if (updates[0]->size() == 0) return xs;
  Builder& builder = *indices.builder;
  const Dims& dims = xs[0]->dims();
  spec.slice_sizes = index::ScatterWindow(spec, xs[0]->rank(), updates[0]->dims());
  const Dims batch_dims = Complement(updates[0]->rank(), spec.window_dims);
  const Expr fits = Broadcast(WindowsFit(spec, dims, indices), updates[0]->dims(), batch_dims);
  const Expr gathered = indices.With(builder.Emit(Op::kGather, {builder.Positions(S64, dims), indices}, spec));
  const auto in_order = [&](Expr x) { return Flat(Transpose(x, Joined(batch_dims, spec.window_dims))); };
  const Exprs targets = Each(xs, [](Expr x) { return PadInDim(Flat(x), 0, 0, 1); });
  return Each(Accumulate(targets, in_order(Where(fits, gathered, xs[0]->size())), Each(updates, in_order), combine),
              [&](Expr x) { return Reshape(Slice(x, 0, 0, xs[0]->size()), dims); });
}

// One pass of a merge sort over lines of `length` elements: merges neighbouring sorted runs of `run` elements.
Exprs MergeRuns(const Exprs& lines, int64 length, Expr run, const ir::Graph& less) {
  const int64 count = std::ssize(lines);
  const LoopBody body = [&](Expr i, const Exprs& state, const Exprs& fixed) {
    const Expr width = fixed.back();
    const Expr line_end = i - i % length + length;
    const Expr start = i - i % length % (width * 2);
    const Expr middle = Min(start + width, line_end);
    const Expr left = Where(Equal(i, start), start, state.back());
    const Expr right = middle + (i - left);  // each step so far took from one side
    Exprs pairs;
    for (Expr x : Range(fixed, 0, count)) pairs = Joined(std::move(pairs), {PartAt(x, 0, right), PartAt(x, 0, left)});
    const Expr take_right = Equal(left, middle) | (Less(right, Min(middle + width, line_end)) & Call(less, pairs)[0]);
    Exprs next;
    for (int64 k = 0; k < count; ++k)
      next.push_back(WithPartAt(state[k], 0, i, Where(take_right, pairs[2 * k], pairs[2 * k + 1])));
    next.push_back(Where(take_right, left, left + 1));
    return next;
  };
  Builder& builder = *run.builder;
  return Range(Repeat(builder, lines[0]->size(), Joined(lines, {Index(builder, 0)}), Joined(lines, {run}), body), 0,
               count);
}

Exprs Sort(const Exprs& xs, int64 dimension, const ir::Graph& less) {
  const int64 last = xs[0]->rank() - 1;
  const int64 length = xs[0]->dims()[dimension];
  const Exprs lines = Each(xs, [&](Expr x) { return MoveDimension(x, dimension, last); });
  const Exprs sorted =
      Repeat(*xs[0].builder, static_cast<int64>(std::bit_width(static_cast<uint64>(length - 1))), Each(lines, Flat), {},
             [&](Expr pass, const Exprs& state, const Exprs&) { return MergeRuns(state, length, 1 << pass, less); });
  return Each(sorted, [&](Expr x) { return MoveDimension(Reshape(x, lines[0]->dims()), last, dimension); });
}

// Null if something that depends on the mapped elements is not element-wise on scalars.
Value VectorizedMap(Builder& builder, const ir::Node& node, const Exprs& operands, const ir::Graph& function) {
  if (function.has_effects()) return nullptr;
  std::vector<bool> varies(function.nodes().size());
  Values copies;
  const auto everywhere = [&](Value value) {
    return varies[value->id] ? copies[value->id] : Broadcast({builder, copies[value->id]}, node.dims()).value;
  };
  for (Value inner : function.nodes()) {
    if (inner->op == Op::kParameter) {
      const int64 number = inner->parameter_number();
      varies[inner->id] = number < node.Get<int64>();
      copies.push_back(operands[number]);
      continue;
    }
    varies[inner->id] = std::ranges::any_of(inner->operands, [&](Value operand) { return varies[operand->id]; });
    if (varies[inner->id] && !ir::IsElementwise(inner->op) && inner->op != Op::kBitcast) return nullptr;
    Values arguments;
    for (Value operand : inner->operands)
      arguments.push_back(varies[inner->id] ? everywhere(operand) : copies[operand->id]);
    copies.push_back(builder.Emit(inner->op, std::move(arguments), inner->attributes, inner->regions));
  }
  return everywhere(function.root());
}

}  // namespace

Expr PaddedFor(Expr x, Expr padding, ir::Window& window) {
  ir::PadSpec spec;
  for (ir::WindowDimension& dimension : window) {
    spec.low.push_back(std::exchange(dimension.pad_low, 0));
    spec.high.push_back(std::exchange(dimension.pad_high, 0));
    spec.interior.push_back(std::exchange(dimension.base_dilation, 1) - 1);
  }
  return x.With(x.builder->Emit(Op::kPad, {x, padding}, spec));
}

Value Map(Builder& builder, const ir::Node& node, const Exprs& operands, const ir::Graph& function) {
  if (Value vectorized = VectorizedMap(builder, node, operands, function)) return vectorized;
  const int64 mapped = node.Get<int64>();
  Exprs inputs = operands;
  for (int64 k = 0; k < mapped; ++k) inputs[k] = Flat(inputs[k]);
  const LoopBody body = [&](Expr i, const Exprs& state, Exprs arguments) {
    for (int64 k = 0; k < mapped; ++k) arguments[k] = PartAt(arguments[k], 0, i);
    return Exprs{WithPartAt(state[0], 0, i, Call(function, arguments)[0])};
  };
  const Expr zeros(builder, builder.Full(node.type(), {node.size()}, 0));
  return Reshape(Repeat(builder, node.size(), {zeros}, inputs, body)[0], node.dims());
}

Value ElementLoops(Builder& builder, const ir::Node& node, const Exprs& operands, const ir::Graph& region) {
  const int64 half = std::ssize(operands) / 2;
  const Exprs front = Range(operands, 0, half);
  const Exprs back = Range(operands, std::ssize(operands) - half, half);
  Exprs results;
  switch (node.op) {
    case Op::kReduce: results = Reduce(front, back, node.Get<Dims>(), region); break;
    case Op::kReduceWindow: results = ReduceWindow(front, back, node.Get<ir::Window>(), region); break;
    case Op::kScan: results = Scan(front, back, node.Get<ir::ScanSpec>(), region, false); break;
    case Op::kScatter: results = Scatter(front, operands[half], back, node.Get<ir::IndexingSpec>(), region); break;
    default: results = Sort(operands, node.Get<int64>(), region);
  }
  return builder.Pack(ValuesOf(results));
}

Value SelectAndScatter(Builder& builder, const ir::Node& node, const Exprs& operands, const Regions& regions) {
  const Expr source = operands[1];
  const Expr init = operands[2];
  if (source->size() == 0) return Broadcast(init, node.dims());
  const auto emit = [&](Op op, Values values, ir::Attributes attributes, const GraphPtr& region) {
    if (ir::IsScalarFunction(*region)) return builder.Emit(op, std::move(values), std::move(attributes), {region});
    return ElementLoops(builder, ir::Node{.op = op, .attributes = std::move(attributes)}, ExprsOf(builder, values),
                        *region);
  };
  Value chosen = emit(Op::kReduceWindow, {operands[0], builder.Positions(S64, node.dims()), init, Index(builder, -1)},
                      node.attributes, Selection(*regions[0], node.type(), S64));
  const ir::IndexingSpec by_position{.collapsed_dims = {0}, .index_map = {0}, .index_vector_dim = source->rank()};
  Value sums =
      emit(Op::kScatter, {Broadcast(init, {node.size()}), builder.Element(chosen, 1), source}, by_position, regions[1]);
  return Reshape({builder, sums}, node.dims());
}

}  // namespace ingot::ops
