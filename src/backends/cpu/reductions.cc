// Reductions and scans.
#include "backends/cpu/nest.h"
#include "backends/cpu/stages.h"
#include "backends/emit/blocked_sum.h"
#include "ir/combiner.h"
#include "kernel/elementwise.h"

namespace ingot::cpu {
namespace {

using kernel::Variable;

Value Identity(kernel::Builder& builder, ir::Op op, PrimitiveType type) {
  return kernel::ConstantElement(builder, ir::IdentityOf(op, type));
}

// Lanes that hold nothing of the point get `otherwise`.
Value InActiveLanes(const Point& point, Value value, Value otherwise) {
  kernel::Builder& builder = value.builder();
  const Value mask = ActiveMask(builder, point.lanes);
  return mask ? Select(mask, value, otherwise) : builder.Splat(value, point.lanes.width);
}

Value CombineLanes(ir::Op op, PrimitiveType type, Value value) {
  for (int half = value.lanes() / 2; half > 0; half /= 2) {
    kernel::Builder& builder = value.builder();
    value = kernel::LowerBinary(op, type, builder.Shuffle(value, value, Sequence(half)),
                                builder.Shuffle(value, value, Sequence(half, half)));
  }
  return value;
}

// The state of one Reduce for a group of outputs.
class Accumulators {
 public:
  Accumulators(ir::Value node, PointEvaluator& evaluator, const Points& outputs, int partials, int lanes_summed)
      : node_(node), count_(node->operands.size() / 2), partials_(partials), sums_lanes_(lanes_summed > 1) {
    for (size_t i = 0; i < count_; ++i) initial_.push_back(evaluator.At({node->operands[count_ + i], {}}));
    kernel::Builder& builder = initial_[0].builder();
    for (const Point& output : outputs) {
      for (int partial = 0; partial < partials; ++partial) {
        for (Value initial : initial_) {
          const Value start = sums_lanes_ ? Identity(builder, op(), node->type()) : initial;
          variables_.push_back(
              builder.NewVariable(builder.Splat(start, sums_lanes_ ? lanes_summed : output.lanes.width)));
        }
      }
    }
    const int64 length = Product(Pick(node->operands[0]->dims(), node->Get<Dims>()));
    blocks_.emplace(*node, variables_, length / lanes_summed / partials);
  }

  void Add(PointEvaluator& evaluator, const Point& point) const {
    const std::span<const Variable> state = StateOf(point.output, point.partial);
    std::vector<Value> arguments;
    for (const Variable& variable : state) arguments.push_back(variable.Get());
    for (size_t i = 0; i < count_; ++i) arguments.push_back(evaluator.At({node_->operands[i], point.index}));
    const std::vector<Value> results = kernel::ApplyRegion(*node_->regions[0], arguments);
    for (size_t i = 0; i < count_; ++i)
      state[i].Set(sums_lanes_ ? InActiveLanes(point, results[i], arguments[i]) : results[i]);
  }

  Value Result(const Point& output, size_t number) const {
    if (!sums_lanes_) {
      const Value value = StateOf(output.output, 0)[number].Get();
      return output.lanes.active == 1 ? value.builder().Lane(value, 0) : value;
    }
    std::vector<Value> values;
    values.reserve(2 * static_cast<size_t>(partials_));
    for (int partial = 0; partial < partials_; ++partial) values.push_back(StateOf(output.output, partial)[0].Get());
    for (size_t i = 0; i + 1 < values.size(); i += 2)
      values.push_back(kernel::LowerBinary(op(), node_->type(), values[i], values[i + 1]));
    return kernel::LowerBinary(op(), node_->type(), initial_[0], CombineLanes(op(), node_->type(), values.back()));
  }

  ir::Value node() const { return node_; }
  const emit::BlockedSum& blocks() const { return *blocks_; }

 private:
  ir::Op op() const { return ir::ReorderableOp(*node_->regions[0]).value(); }
  std::span<const Variable> StateOf(int output, int partial) const {
    return std::span(variables_).subspan((output * partials_ + partial) * count_, count_);
  }

  ir::Value node_;
  size_t count_;
  int partials_;
  bool sums_lanes_;
  std::vector<Value> initial_;
  std::vector<Variable> variables_;
  std::optional<emit::BlockedSum> blocks_;
};

// The running combination across the lanes.
Value ScanLanes(ir::Op op, PrimitiveType type, Value value) {
  kernel::Builder& builder = value.builder();
  const int width = value.lanes();
  for (int distance = 1; distance < width; distance *= 2) {
    value = kernel::LowerBinary(
        op, type, builder.Shuffle(Identity(builder, op, type), value, Sequence(width, width - distance)), value);
  }
  return value;
}

}  // namespace

void EmitReduce(Scope& scope, const Assignment& job) {
  const plan::Stage& stage = job.stage;
  ir::Values reductions = stage.members;
  std::erase_if(reductions, [](ir::Value member) { return member->op != ir::Op::kReduce; });
  const Dims kept = Complement(std::ssize(stage.domain), stage.reduced);
  std::vector<Accumulators> running;

  NestBody body;
  body.visit = [&](const Points& points) {
    PointEvaluator evaluator(scope, stage);
    for (const Point& point : points) {
      evaluator.Map(evaluator.Enter(point));
      for (const Accumulators& accumulators : running) accumulators.Add(evaluator, point);
    }
    evaluator.Flush();
    for (const Accumulators& accumulators : running) accumulators.blocks().Step();
  };
  body.reduce = [&](const Points& outputs, int partials, int lanes_summed, const std::function<void()>& loops) {
    PointEvaluator evaluator(scope, stage);
    running.clear();
    for (ir::Value node : reductions) running.emplace_back(node, evaluator, outputs, partials, lanes_summed);
    loops();
    for (const Accumulators& accumulators : running) accumulators.blocks().Finish();
    for (const plan::Access& write : stage.writes) {
      const auto found = std::ranges::find(running, write.element.node, &Accumulators::node);
      if (found == running.end()) continue;
      const size_t number = write.array - scope.plan().arrays.Of(found->node());
      for (const Point& output : outputs)
        evaluator.Put(write.array, Pick(output.index, kept), found->Result(output, number));
    }
    evaluator.Flush();
  };
  EmitNest(scope, job, body);
}

void EmitScan(Scope& scope, const Assignment& job) {
  const plan::Stage& stage = job.stage;
  kernel::Builder& builder = scope.builder();
  const ir::Value node = stage.members[0];
  const std::optional<ir::Op> op = ir::ReorderableOp(*node->regions[0]);
  const size_t count = node->operands.size() / 2;
  std::vector<Variable> carries;  // `count` for each output
  bool along_lanes = false;

  NestBody body;
  body.visit = [&](const Points& points) {
    PointEvaluator evaluator(scope, stage);
    for (const Point& point : points) {
      const std::span<const Variable> carry = std::span(carries).subspan(point.output * count, count);
      std::vector<Value> arguments;
      for (const Variable& variable : carry) arguments.push_back(variable.Get());
      for (size_t i = 0; i < count; ++i) arguments.push_back(evaluator.At({node->operands[i], evaluator.Enter(point)}));
      if (along_lanes) arguments[1] = ScanLanes(*op, node->type(), builder.Splat(arguments[1], point.lanes.width));
      const std::vector<Value> results = kernel::ApplyRegion(*node->regions[0], arguments);
      for (const plan::Access& write : stage.writes) {
        const Value result = results[write.array - scope.plan().arrays.Of(node)];
        evaluator.Put(write.array, point.index, point.lanes.active == 1 ? builder.Lane(result, 0) : result);
      }
      for (size_t i = 0; i < count && !along_lanes; ++i) carry[i].Set(results[i]);
      if (!along_lanes) continue;
      // The carry takes the vector's total directly, which keeps the shuffle out of its chain.
      const Value total = builder.Shuffle(arguments[1], arguments[1], Dims(point.lanes.width, point.lanes.active - 1));
      carry[0].Set(kernel::LowerBinary(*op, node->type(), arguments[0], total));
    }
    evaluator.Flush();
  };
  body.reduce = [&](const Points& outputs, int, int lanes_summed, const std::function<void()>& loops) {
    along_lanes = lanes_summed > 1;
    carries.clear();
    for (const Point& output : outputs) {
      for (size_t i = 0; i < count; ++i) {
        const Value initial = scope.NewEvaluator(stage).At({node->operands[count + i], {}});
        carries.push_back(builder.NewVariable(builder.Splat(initial, std::max(lanes_summed, output.lanes.width))));
      }
    }
    loops();
  };
  EmitNest(scope, job, body);
}

}  // namespace ingot::cpu
