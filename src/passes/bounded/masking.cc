#include "passes/bounded/masking.h"

#include "base/error.h"
#include "interpreter/interpreter.h"
#include "ir/labels.h"
#include "ir/rewrite.h"
#include "ops/expr.h"

namespace ingot::passes::bounded {
namespace {

using ir::Op;
using ir::Value;
using ir::Values;

bool IsBounded(const Factors& factors) {
  return std::ranges::any_of(factors, [](const Factor& factor) { return factor.extent != kFixed; });
}

// Whether its elements are at the same positions whatever the extents.
bool IsPrefix(const Factors& factors) { return factors.empty() || !IsBounded({factors.begin() + 1, factors.end()}); }

class Masker {
 public:
  Masker(const ir::Graph& bound, const ir::Graph& probe, const Axes& axes)
      : bound_(bound), probe_(probe), axes_(axes), b_(bound.name()), copies_(bound.nodes().size()) {}

  Masked Run() && {
    for (const Value parameter : bound_.parameters())
      copies_[parameter->id] = b_.Parameter(parameter->shape, parameter->Get<ir::ParameterInfo>().name);
    AddMasks();
    const std::optional<Dims> probed = axes_.ExtentsIn(probe_);
    if (!probed) Unsupported("its sizes are not products of extents");
    for (const Value node : bound_.nodes()) {
      b_.set_location(node->location);
      if (node->op == Op::kConstant && !IsPartOf(probe_.nodes()[node->id], node, axes_, *probed)) {
        copies_[node->id] = Hidden(node->shape, {nullptr, node});
      } else if (node->op != Op::kParameter) {
        if (node->op == Op::kConstant) masked_.constants.push_back(node);
        copies_[node->id] = Rewritten(node, ir::Mapped(node->operands, copies_));
      }
    }
    masked_.graph = b_.Finish(copies_[bound_.root()->id]);
    return std::move(masked_);
  }

 private:
  void AddMasks() {
    std::vector<ir::ExtentMask> promises(axes_.bounds().size());
    const std::vector<Shape> results = Leaves(bound_.root()->shape);
    for (int64 result = 0; result < std::ssize(results); ++result) {
      const int64 elements = ElementCount(results[result]);
      int64 stride = elements;
      for (const Factor& factor : elements > 0 ? axes_.AllOf(bound_.root(), result) : Factors()) {
        stride /= factor.size;
        if (factor.extent != kFixed) promises[factor.extent].results.push_back({result, elements, stride});
      }
    }
    parameter_count_ = std::ssize(bound_.parameters());
    for (size_t extent = 0; extent < promises.size(); ++extent) {
      b_.Emit(Op::kParameter, {}, ir::ParameterInfo{parameter_count_++, ArrayShape(S64)});
      masks_.push_back(b_.Emit(Op::kParameter, {},
                               ir::ParameterInfo{.number = parameter_count_++,
                                                 .shape = ArrayShape(PRED, {axes_.bounds()[extent]}),
                                                 .mask = std::move(promises[extent])}));
    }
  }

  Value Hidden(const Shape& shape, Masked::Hidden source) {
    masked_.hidden.push_back(std::move(source));
    return b_.Emit(Op::kParameter, {}, ir::ParameterInfo{parameter_count_++, shape});
  }

  // What `measure` finds in the node at the real sizes.
  Value Measured(Value node, const std::function<int64(const ir::Node&)>& measure) {
    return Hidden(ArrayShape(S64),
                  {[id = node->id, measure](const ir::Graph& graph) { return measure(*graph.nodes()[id]); }});
  }

  [[noreturn]] static void Refuse(Value node) {
    const std::string place = node->location.ToString();
    Unsupported("{}{} of {} cannot follow a bounded axis", place.empty() ? "" : place + ": ", InfoOf(node->op).name,
                ToString(node->shape));
  }

  void RequirePrefix(Value node, Value array, int64 d) const {
    if (!IsPrefix(axes_.Of(array)[d])) Refuse(node);
  }

  // `x` has the place of `original`.
  Value Filled(Value x, Value original, const Dims& dims, Value fill, int views = 0) {
    constexpr int kMostViews = 8;
    if (dims.empty()) return x;
    // Beneath views, it joins the loop that computes the array, and a contraction still reads that in place.
    if ((original->op == Op::kTranspose || original->op == Op::kReshape) && x == copies_[original->id]) {
      const ir::Labels labels = ir::LabelsOf(*original);
      Dims beneath;
      for (const int64 d : dims) {
        if (IsHandedOn(original, labels, d))
          beneath.push_back(std::ranges::find(labels.operands[0], labels.result[d]) - labels.operands[0].begin());
      }
      if (beneath.size() == dims.size() && views < kMostViews)
        return b_.Emit(x->op, {Filled(x->operands[0], original->operands[0], beneath, fill, views + 1)}, x->attributes);
    }
    for (const int64 d : dims) {
      const Factors& factors = axes_.Of(original)[d];
      Dims sizes;
      for (const Factor& factor : factors) sizes.push_back(factor.size);
      for (int64 f = 0; f < std::ssize(factors); ++f) {
        if (factors[f].extent == kFixed) continue;
        const Value along = b_.Reshape(b_.Broadcast(masks_[factors[f].extent], sizes, {f}), {x->dims()[d]});
        x = b_.Select(b_.Broadcast(along, x->dims(), {d}), x, b_.Broadcast(fill, x->dims()));
      }
    }
    return x;
  }

  // The bounded dimensions of an operand that are not simply handed on to the result.
  Dims Mixed(Value node, const ir::Labels& labels, size_t operand) const {
    Dims mixed;
    const std::vector<Factors>& dims = axes_.Of(node->operands[operand]);
    for (int64 d = 0; d < std::ssize(dims); ++d) {
      const auto linked = std::ranges::find(labels.result, labels.operands[operand][d]);
      const bool is_kept = linked != labels.result.end() && *linked != ir::kWhole &&
                           axes_.Of(node)[linked - labels.result.begin()] == dims[d];
      if (IsBounded(dims[d]) && !is_kept) mixed.push_back(d);
    }
    return mixed;
  }

  std::optional<Literal> KnownValue(Value x) const {
    if (x->op == Op::kConstant && x->rank() == 0) return *x->Get<ir::ConstantValue>().literal;
    if (x->op != Op::kConvert && x->op != Op::kBroadcast && x->op != Op::kReshape) return std::nullopt;
    const std::optional<Literal> source =
        x->operands[0]->op == Op::kConstant ? KnownValue(x->operands[0]) : std::nullopt;
    return source ? std::optional(interpreter::EvaluateNode(*x, {&*source})) : std::nullopt;
  }

  // Whether the initial values can be combined in any number of times.
  bool AreNeutral(Value node, std::span<const Value> initial) const {
    const std::optional<Op> op = ir::BinaryOpOf(*node->regions[0]);
    if (op == Op::kMax || op == Op::kMin || op == Op::kAnd || op == Op::kOr) return true;
    std::vector<Literal> values;
    for (const Value each : initial) {
      std::optional<Literal> value = KnownValue(each);
      if (!value || node->regions[0]->has_effects()) return false;
      values.push_back(*std::move(value));
    }
    const Literal combined = interpreter::Evaluate(*node->regions[0], Joined(values, values));
    return std::ranges::equal(Leaves(combined), values, [](const Literal* a, const Literal& b) {
      return std::ranges::equal(a->bytes(), b.bytes());
    });
  }

  Value Rewritten(Value node, Values x) {
    const auto emit = [&] { return b_.Emit(node->op, x, node->attributes, node->regions); };
    if (node->op == Op::kHostCall && node->Get<ir::HostCallSpec>().site.kind != ir::HostCallKind::kAssert) Refuse(node);
    const bool has_moved = node->op == Op::kSlice &&
                           node->Get<ir::SliceSpec>().starts != probe_.nodes()[node->id]->Get<ir::SliceSpec>().starts;
    if (node->op == Op::kSlice && !has_moved) masked_.slices.push_back(node);
    const auto changes = [&](Value value) { return axes_.Changes(value); };
    if (!has_moved && !changes(node) && std::ranges::none_of(node->operands, changes)) return emit();
    switch (node->op) {
      case Op::kConstant:
      case Op::kTuple:
      case Op::kGetTupleElement:
      case Op::kBarrier: return emit();
      case Op::kReshape:
        if (axes_.AllOf(node) != axes_.AllOf(node->operands[0])) Refuse(node);
        return emit();
      case Op::kIota: RequirePrefix(node, node, node->Get<ir::IotaSpec>().dimension); return emit();
      default: break;
    }
    if (x.empty() || std::ranges::any_of(x, [](Value operand) { return operand->shape.is_tuple(); })) Refuse(node);

    // Where the filling does not matter, it still tells the planner that nothing needs the padding.
    const ir::Labels labels = ir::LabelsOf(*node);
    std::vector<Dims> mixed;
    for (size_t i = 0; i < x.size(); ++i) mixed.push_back(Mixed(node, labels, i));
    const auto fill = [&](size_t i, Value value = nullptr) {
      x[i] = Filled(x[i], node->operands[i], mixed[i], value != nullptr ? value : b_.Full(x[i]->type(), {}, 0));
    };
    // Along these, positions count.
    const auto require_prefixes = [&](size_t i) {
      for (const int64 d : mixed[i]) RequirePrefix(node, node->operands[i], d);
      for (int64 d = 0; d < std::ssize(labels.result); ++d) {
        if (!IsHandedOn(node, labels, d)) RequirePrefix(node, node, d);
      }
    };
    const size_t half = x.size() / 2;
    switch (node->op) {
      case Op::kConvolution: CheckConvolution(node, mixed); [[fallthrough]];
      case Op::kDot:
        for (const size_t i : {0, 1}) fill(i);
        return emit();
      case Op::kScan:
      case Op::kReduceWindow: require_prefixes(0); [[fallthrough]];
      case Op::kReduce: {
        const bool is_blind =
            node->op == Op::kReduceWindow || (node->op == Op::kScan && !node->Get<ir::ScanSpec>().reverse);
        if (!mixed[0].empty() && !is_blind && !AreNeutral(node, std::span(x).subspan(half))) Refuse(node);
        for (size_t i = 0; i < half; ++i) fill(i, x[half + i]);
        return emit();
      }
      case Op::kPad:
        require_prefixes(0);
        fill(0, x[1]);
        return emit();
      case Op::kSlice:
        require_prefixes(0);
        fill(0);
        return has_moved ? MovedSlice(node, x[0]) : emit();
      case Op::kConcatenate:
        for (size_t i = 0; i < x.size(); ++i) {
          require_prefixes(i);
          fill(i);
        }
        return std::all_of(mixed.begin(), mixed.end() - 1, std::mem_fn(&Dims::empty)) ? emit() : Appended(node, x);
      case Op::kDynamicSlice:
      case Op::kGather:
        require_prefixes(0);
        fill(0);
        return node->op == Op::kGather ? Gather(node, x) : DynamicSlice(node, x);
      case Op::kDynamicUpdateSlice:
        if (!mixed[1].empty()) Refuse(node);
        require_prefixes(0);
        for (const int64 d : mixed[0]) x[2 + d] = Clamped(x[2 + d], Room(node, d));
        return emit();
      case Op::kScatter: return Scatter(node, x);
      case Op::kWhile:
      case Op::kConditional: Refuse(node);
      default:
        if (!std::ranges::all_of(mixed, &Dims::empty)) Refuse(node);
        return emit();
    }
  }

  // Whether a dimension of the result is one of an operand's.
  bool IsHandedOn(Value node, const ir::Labels& labels, int64 d) const {
    for (size_t i = 0; i < labels.operands.size() && labels.result[d] != ir::kWhole; ++i) {
      const auto linked = std::ranges::find(labels.operands[i], labels.result[d]);
      if (linked != labels.operands[i].end() &&
          axes_.Of(node->operands[i])[linked - labels.operands[i].begin()] == axes_.Of(node)[d])
        return true;
    }
    return false;
  }

  void CheckConvolution(Value node, const std::vector<Dims>& mixed) const {
    const auto& spec = node->Get<ir::ConvolutionSpec>();
    const bool has_groups = spec.feature_groups > 1 || spec.batch_groups > 1;
    if (has_groups && (!mixed[1].empty() || Contains(mixed[0], spec.input[0]) || Contains(mixed[0], spec.input[1])))
      Refuse(node);
    for (size_t d = 2; d < spec.input.size(); ++d) {
      RequirePrefix(node, node->operands[0], spec.input[d]);
      RequirePrefix(node, node, spec.output[d]);
    }
  }

  // How far into dimension `d` of the first operand a window may start.
  Value Room(Value node, int64 d) {
    return Measured(node, [d](const ir::Node& real) {
      const Dims& sizes = real.op == Op::kGather         ? real.Get<ir::IndexingSpec>().slice_sizes
                          : real.op == Op::kDynamicSlice ? real.dims()
                                                         : real.operands[1]->dims();
      return real.operands[0]->dims()[d] - sizes[d];
    });
  }

  // The result is no larger than the start, so it keeps its type.
  Value Clamped(Value starts, Value limits) {
    const PrimitiveType wide = starts->type() == U64 ? U64 : S64;
    return b_.Convert(b_.Binary(Op::kMin, b_.Convert(starts, wide), b_.Convert(limits, wide)), starts->type());
  }

  // So that a window at its bound fits wherever the real one does.
  Value WithRoom(Value x, int64 d, int64 size) { return ops::PadInDim({b_, x}, d, 0, size); }

  Value MovedSlice(Value node, Value x) {
    Values starts;
    for (int64 d = 0; d < node->rank(); ++d) {
      if (node->Get<ir::SliceSpec>().strides[d] != 1) Refuse(node);
      starts.push_back(Measured(node, [d](const ir::Node& real) { return real.Get<ir::SliceSpec>().starts[d]; }));
      if (IsBounded(axes_.Of(node)[d]) && axes_.Of(node)[d] != axes_.Of(node->operands[0])[d])
        x = WithRoom(x, d, node->dims()[d]);
    }
    return b_.Emit(Op::kDynamicSlice, Joined({x}, starts), node->dims());
  }

  // Each part overwrites the padding of the one before.
  Value Appended(Value node, const Values& parts) {
    const int64 d = node->Get<int64>();
    Value all = WithRoom(parts[0], d, node->dims()[d] - parts[0]->dims()[d]);
    for (size_t i = 1; i < parts.size(); ++i) {
      Values starts(node->rank(), b_.Full(S64, {}, 0));
      starts[d] = Measured(node, [d, i](const ir::Node& real) {
        int64 start = 0;
        for (size_t before = 0; before < i; ++before) start += real.operands[before]->dims()[d];
        return start;
      });
      all = b_.Emit(Op::kDynamicUpdateSlice, Joined({all, parts[i]}, starts));
    }
    return all;
  }

  Value DynamicSlice(Value node, Values x) {
    for (int64 d = 0; d < node->rank(); ++d) {
      const Factors& window = axes_.Of(node)[d];
      const Factors& whole = axes_.Of(node->operands[0])[d];
      if (window == whole || !(IsBounded(window) || IsBounded(whole))) continue;
      if (IsBounded(window)) x[0] = WithRoom(x[0], d, node->dims()[d]);
      x[1 + d] = Clamped(x[1 + d], Room(node, d));
    }
    return b_.Emit(node->op, x, node->attributes);
  }

  Value Gather(Value node, Values x) {
    const auto& spec = node->Get<ir::IndexingSpec>();
    const Dims& probed = probe_.nodes()[node->id]->Get<ir::IndexingSpec>().slice_sizes;
    const auto changes = [&](int64 d) {
      return spec.slice_sizes[d] != probed[d] || IsBounded(axes_.Of(node->operands[0])[d]);
    };
    if (std::ranges::any_of(spec.index_map, changes)) {
      Values limits;
      for (const int64 d : spec.index_map) {
        limits.push_back(b_.Reshape(Room(node, d), {1}));
        if (spec.slice_sizes[d] != probed[d]) x[0] = WithRoom(x[0], d, spec.slice_sizes[d]);
      }
      const Value all = b_.Concatenate(limits, 0);
      x[1] =
          Clamped(x[1], spec.index_vector_dim < x[1]->rank() ? b_.Broadcast(all, x[1]->dims(), {spec.index_vector_dim})
                                                             : b_.Broadcast(b_.Reshape(all, {}), x[1]->dims()));
    }
    return b_.Emit(node->op, x, node->attributes);
  }

  // Updates from the padding get an index that drops them, and an index beyond an extent lands in the padding.
  Value Scatter(Value node, Values x) {
    const auto& spec = node->Get<ir::IndexingSpec>();
    const size_t count = x.size() / 2;
    const Value target = node->operands[0];
    const Dims spanned = spec.SpannedDims(target->rank());
    for (size_t i = 0; i < spanned.size(); ++i) {
      const Factors& window = axes_.Of(node->operands.back())[spec.window_dims[i]];
      const Factors& whole = axes_.Of(target)[spanned[i]];
      if (window != whole && (IsBounded(window) || IsBounded(whole))) Refuse(node);
    }
    for (const int64 d : spec.index_map) RequirePrefix(node, target, d);
    if (spec.index_map.empty()) Refuse(node);
    const Dims batch = Complement(x[count]->rank(), {spec.index_vector_dim});
    x[count] = Filled(b_.Convert(x[count], S64), node->operands[count], batch, b_.Full(S64, {}, -1));
    for (size_t i = count + 1; i < x.size(); ++i)
      x[i] = Filled(x[i], node->operands[i], Complement(x[i]->rank(), spec.window_dims), b_.Full(x[i]->type(), {}, 0));
    return b_.Emit(node->op, x, node->attributes, node->regions);
  }

  const ir::Graph& bound_;
  const ir::Graph& probe_;
  const Axes& axes_;
  ir::Builder b_;
  Values copies_;
  Values masks_;  // by extent
  int64 parameter_count_ = 0;
  Masked masked_;
};

}  // namespace

Masked Mask(const ir::Graph& bound, const ir::Graph& probe, const Axes& axes) {
  return Masker(bound, probe, axes).Run();
}

bool IsPartOf(Value other, Value constant, const Axes& axes, const Dims& extents) {
  const Literal& whole = *constant->Get<ir::ConstantValue>().literal;
  const Literal& part = *other->Get<ir::ConstantValue>().literal;
  if (&whole == &part) return true;
  if (whole.shape() == part.shape()) return constant->attributes == other->attributes;
  std::vector<std::byte> within(part.bytes().size());
  Padding(axes.AllOf(constant), constant->type()).Unpad(extents, whole.bytes().data(), within.data());
  return std::ranges::equal(within, part.bytes());
}

}  // namespace ingot::passes::bounded
