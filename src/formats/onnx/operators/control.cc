// If, Loop and Scan. They become native control flow where shapes stay the same, and are otherwise written out.
#include "base/limits.h"
#include "formats/onnx/operators/operators.h"

namespace ingot::formats::onnx {
namespace {

constexpr int64 kEndless = std::numeric_limits<int64>::max();
constexpr int64 kMostUnrolledSteps = 10'000;

// Makes subgraphs into regions, which take what they capture after their own inputs.
class Regions {
 public:
  Regions(Site& s, std::initializer_list<const Graph*> graphs) : site_(s) {
    for (const Graph* graph : graphs) {
      for (const std::string& name : graph->captured) {
        const Tensor& value = s.scope().Find(name);
        if (!captured_.try_emplace(name).second || value.is_absent()) continue;
        for (const Expr array : value.sequence ? *value.sequence : Exprs{s.bench().Trimmed(value)}) {
          const bool may_be_shape = array->size() <= kMaxRank || array->op == Op::kConstant;
          const Array known = may_be_shape ? s.bench().IfKnown(array) : nullptr;
          captured_[name].push_back({known, operands_.size()});
          if (!known) operands_.push_back(array);
        }
      }
    }
  }

  const Exprs& operands() const { return operands_; }

  // Its root is a tuple.
  GraphPtr Make(const Graph& graph, const std::vector<Shape>& shapes) const {
    Workbench bench(site_.bench().conversion(), "body", false);
    Scope scope(bench, site_.scope());
    Tensors inputs;
    for (const Shape& shape : shapes) inputs.emplace_back(Expr(bench, bench.Parameter(shape)));
    Exprs parameters;
    for (const Expr operand : operands_) parameters.emplace_back(bench, bench.Parameter(operand->shape));
    for (const auto& [name, sources] : captured_) {
      Tensor value;
      Exprs arrays;
      for (const auto& [known, operand] : sources)
        arrays.push_back(known ? bench.Constant(known) : parameters[operand]);
      if (site_.scope().Find(name).sequence) value.sequence = arrays;
      scope.Define(name, value.sequence || arrays.empty() ? value : arrays[0]);
    }
    Values results;
    for (const Tensor& output : scope.Convert(graph, inputs)) results.push_back(bench.Trimmed(output));
    return bench.Finish(bench.Tuple(std::move(results)));
  }

 private:
  Site& site_;
  std::map<std::string, std::vector<std::pair<Array, size_t>>> captured_;  // for each array, its value or its operand
  Exprs operands_;
};

Results NativeOrElse(Site& s, Results (*native)(Site&), Results (*written_out)(Site&)) {
  std::string objection;
  try {
    return native(s);
  } catch (const Error& error) {
    if (error.code() == StatusCode::kResourceExhausted) throw;
    objection = error.what();
  }
  try {
    return written_out(s);
  } catch (const Error& error) {
    if (error.code() != StatusCode::kUnimplemented || objection == error.what()) throw;
    Unsupported("{} (as control flow: {})", error.what(), objection.substr(0, 500));
  }
}

Exprs Call(const GraphPtr& region, Builder& builder, const Exprs& arguments) {
  return ExprsOf(builder, builder.Inline(*region, ValuesOf(arguments))->operands);
}

Results TakenBranch(Site& s) {
  s.Ignore({"then_branch", "else_branch"});
  return Scope(s.bench(), s.scope()).Convert(s.Subgraph(s.KnownInteger(0) != 0 ? "then_branch" : "else_branch"), {});
}

Results BothBranches(Site& s) {
  const Graph& yes = s.Subgraph("then_branch");
  const Graph& no = s.Subgraph("else_branch");
  const Regions regions(s, {&yes, &no});
  const Value chosen = s.bench().Emit(Op::kConditional, ValuesOf(Joined({s.Scalar(0)}, regions.operands())), {},
                                      {regions.Make(yes, {}), regions.Make(no, {})});
  Exprs outputs;
  for (int64 i = 0; i < std::ssize(yes.outputs); ++i) outputs.emplace_back(s.bench(), s.bench().Element(chosen, i));
  return outputs;
}

// Zeros, with room for each step's value of the results from `first` on.
Exprs Histories(Site& s, const GraphPtr& body, size_t first, int64 steps) {
  const Values results = body->results();
  if (results.size() < first) Fail("the body has too few outputs");
  Exprs histories;
  for (size_t i = first; i < results.size(); ++i)
    histories.push_back(s.Full(results[i]->type(), Joined({steps}, results[i]->dims()), 0));
  return histories;
}

Results NativeLoop(Site& s) {
  const Graph& graph = s.Subgraph("body");
  const Regions regions(s, {&graph});
  // The state is the condition, what is carried, the histories, and the number of steps so far.
  Exprs start = {s.Has(1) ? s[1] : s.Full(PRED, {}, 1)};
  for (size_t i = 2; i < s.input_count(); ++i) start.push_back(s[i]);
  const size_t carried = start.size();
  const GraphPtr body = regions.Make(graph, Joined({ArrayShape(S64)}, ir::ShapesOf(ValuesOf(start))));
  const bool has_histories = graph.outputs.size() > carried;
  const Expr limit = s.Has(0) ? s.Scalar(0) : Index(s.bench(), kEndless);
  const auto run = [&](int64 steps, const Exprs& histories, bool is_counted) {
    const LoopBody step = [&](Expr i, const Exprs& state, const Exprs& fixed) {
      Exprs next = Call(body, *i.builder,
                        Joined(Joined({i}, Exprs(state.begin(), state.begin() + static_cast<int64>(carried))),
                               Exprs(fixed.begin() + 1, fixed.end())));
      next.resize(carried + histories.size());
      next[0] = Reshape(next[0], state[0]->dims());
      for (size_t k = carried; k < next.size(); ++k) next[k] = WithPartAt(state[k], 0, i, next[k]);
      return Joined(next, {i + 1});
    };
    const Exprs state = Joined(Joined(start, histories), {Index(s.bench(), 0)});
    const Exprs fixed = Joined({limit}, regions.operands());
    const LoopTest goes_on = [](Expr i, const Exprs& now, const Exprs& all) {
      return Reshape(now[0], {}) & Less(i, all[0]);
    };
    return is_counted ? Repeat(s.bench(), steps, state, fixed, step)
                      : RepeatWhile(s.bench(), steps, state, fixed, goes_on, step);
  };
  Histories(s, body, carried, 0);
  const auto is_true = [](Value x) {
    return x->op == Op::kConstant && x->size() == 1 && x->type() == PRED &&
           ElementBits(*x->Get<ir::ConstantValue>().literal, 0) != 0;
  };
  const Value next_condition = body->results()[0];
  const bool never_stops = is_true(start[0]) && (next_condition == body->parameters()[1] || is_true(next_condition));
  const Array known = s.bench().IfKnown(limit);
  int64 steps = known ? std::max<int64>(ElementAsInteger(*known, 0), 0) : kEndless;
  bool is_counted = never_stops && known;
  // Histories need a length. If the limit is no fair bound, the loop runs once just to be counted.
  if (has_histories && steps > kMaxInstructions) {
    steps = ElementAsInteger(
        *s.bench().Known(never_stops ? Max(limit, 0) : run(steps, {}, false).back(), "the number of steps"), 0);
    is_counted = true;
  }
  const Exprs last = run(steps, Histories(s, body, carried, has_histories ? steps : 0), is_counted);
  Tensors outputs;
  for (size_t k = 1; k + 1 < last.size(); ++k)
    outputs.push_back(k < carried || is_counted ? Tensor(last[k]) : Bounded{last[k], 0, last.back()});
  return outputs;
}

Results UnrolledLoop(Site& s) {
  const Graph& body = s.Subgraph("body");
  Tensors state = {Tensor(), s.Has(1) ? s[1] : s.Full(PRED, {}, 1)};
  for (size_t i = 2; i < s.input_count(); ++i) state.push_back(s.Input(i));
  if (body.outputs.size() + 1 < state.size()) Fail("the body has too few outputs");
  std::vector<Exprs> histories(body.outputs.size() + 1 - state.size());
  const int64 limit = s.Has(0) ? s.KnownInteger(0) : kEndless;
  const auto goes_on = [&] {
    return ElementBits(
               *s.bench().Known(Reshape(Convert(s.bench().Trimmed(state[1]), PRED), {}), "the loop's condition"), 0) !=
           0;
  };
  for (int64 i = 0; i < limit && goes_on(); ++i) {
    if (i == kMostUnrolledSteps) TooLarge("its shapes change, and it takes over {} steps", kMostUnrolledSteps);
    state[0] = Index(s.bench(), i);
    const Tensors next = Scope(s.bench(), s.scope()).Convert(body, state);
    std::copy_n(next.begin(), state.size() - 1, state.begin() + 1);
    for (size_t k = 0; k < histories.size(); ++k) histories[k].push_back(s.bench().Trimmed(next[state.size() - 1 + k]));
  }
  Tensors outputs(state.begin() + 2, state.end());
  for (const Exprs& history : histories) {
    const Port& port = body.outputs[outputs.size() + 1];
    outputs.emplace_back(history.empty() ? s.Full(ElementType(port.element_type), {0}, 0) : Stack(history, 0));
  }
  return outputs;
}

Results ScanLoop(Site& s) {
  if (s.opset() < 9) Unsupported("only Scan of opset 9 and later is supported");
  const Graph& graph = s.Subgraph("body");
  const Regions regions(s, {&graph});
  const Exprs inputs = s.Arrays();
  const int64 scanned = s.Count("num_scan_inputs");
  const int64 carried = std::ssize(inputs) - scanned;
  if (carried < 0) Fail("there are fewer than {} inputs", scanned);
  const auto setting = [&](std::string_view name, size_t i) {
    const Dims list = s.Integers(name, Dims());
    return i < list.size() ? list[i] : 0;
  };
  const Exprs state(inputs.begin(), inputs.begin() + carried);
  std::vector<Shape> shapes = ir::ShapesOf(ValuesOf(state));
  Exprs rows;
  for (int64 i = 0; i < scanned; ++i) {
    const Expr x =
        MoveDimension(inputs[carried + i], AxisOf(setting("scan_input_axes", i), inputs[carried + i]->rank()), 0);
    rows.push_back(setting("scan_input_directions", i) != 0 ? Reversed(x, {0}) : x);
    if (SizeOf(x, 0) != SizeOf(rows[0], 0)) Fail("the scanned inputs differ in length");
    shapes.push_back(ArrayShape(x->type(), DimsOf(x, 1, x->rank())));
  }
  const GraphPtr body = regions.Make(graph, shapes);
  const int64 steps = SizeOf(rows[0], 0);
  Exprs outputs = Repeat(s.bench(), steps, Joined(state, Histories(s, body, carried, steps)),
                         Joined(rows, regions.operands()), [&](Expr i, const Exprs& now, Exprs fixed) {
                           for (int64 k = 0; k < scanned; ++k) fixed[k] = PartAt(fixed[k], 0, i);
                           Exprs next =
                               Call(body, *i.builder, Joined(Exprs(now.begin(), now.begin() + carried), fixed));
                           for (size_t k = carried; k < next.size(); ++k) next[k] = WithPartAt(now[k], 0, i, next[k]);
                           return next;
                         });
  s.Ignore({"scan_output_axes", "scan_output_directions"});
  for (size_t k = carried; k < outputs.size(); ++k) {
    const Expr x = setting("scan_output_directions", k - carried) != 0 ? Reversed(outputs[k], {0}) : outputs[k];
    outputs[k] = MoveDimension(x, 0, AxisOf(setting("scan_output_axes", k - carried), x->rank()));
  }
  return outputs;
}

}  // namespace

Operators ControlOperators() {
  return {
      {"If",
       [](Site& s) { return s.bench().IfKnown(s[0]) ? TakenBranch(s) : NativeOrElse(s, BothBranches, TakenBranch); }},
      {"Loop", [](Site& s) { return NativeOrElse(s, NativeLoop, UnrolledLoop); }},
      {"Scan", ScanLoop},
  };
}

}  // namespace ingot::formats::onnx
