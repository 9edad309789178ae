// The threads that share a line combine their parts in an order that depends only on the shapes, so results are the
// same in every run.
#include "backends/emit/blocked_sum.h"
#include "backends/gpu/lines.h"
#include "backends/gpu/runs.h"
#include "backends/gpu/schedules.h"
#include "ir/combiner.h"
#include "kernel/elementwise.h"

namespace ingot::gpu {
namespace {

constexpr int64 kFanIn = 16;
constexpr size_t kReductionsAtOnce = 8;

// On one of a thread's lines.
struct Reduction {
  ir::Value node;
  int64 beside;
  std::vector<Value> initial = {};
  std::vector<Variable> state = {};
  ir::Op op() const { return ir::ReorderableOp(*node->regions[0]).value(); }
  Value Combine(Value a, Value b) const { return kernel::LowerBinary(op(), node->type(), a, b); }
};

// Leaves each line's total with its lane 0. Here and in scans, a thread reads even its own part from shared memory:
// past a barrier, PoCL takes a sum of equal terms to be the same in all threads, though their numbers of terms differ.
void CombineLanes(Group& group, const Lines& lines, std::span<const Reduction> reductions) {
  kernel::Builder& b = group.builder();
  int64 combined = 1;  // within a warp
  for (; group.target().has_warps && combined < lines.lanes() && combined * lines.spacing() < target::kWarpSize;
       combined *= 2) {
    for (const Reduction& reduction : reductions) {
      const Value own = reduction.state[0].Get();
      reduction.state[0].Set(reduction.Combine(own, group.Exchange(own, combined * lines.spacing())));
    }
  }
  if (combined == lines.lanes()) return;
  const int64 top = group.shared_top();
  std::vector<MemRef> parts;
  for (const Reduction& reduction : reductions)
    parts.push_back(group.Shared(reduction.state[0].slot.scalar(), {group.size()}));
  for (int64 count = lines.lanes() / combined; count > 1; count = CeilDiv(count, kFanIn)) {
    const int64 left = CeilDiv(count, kFanIn);
    for (size_t i = 0; i < parts.size(); ++i) parts[i].Write(group.thread(), reductions[i].state[0].Get());
    b.Barrier();
    group.IfBelow(lines.lane() / combined, left, [&](const Index& lane) {
      for (size_t i = 0; i < parts.size(); ++i) {
        Value total = parts[i].Read(lines.ThreadOf(lane * combined));
        for (int64 other = left; other < count; other += left)
          total = reductions[i].Combine(total, parts[i].Read(lines.ThreadOf((lane + other) * combined)));
        reductions[i].state[0].Set(total);
      }
    });
    b.Barrier();
  }
  group.ReleaseShared(top);
}

}  // namespace

void Accumulate(emit::StageEvaluator& evaluator, const ir::Node& node, std::span<const Variable> state,
                const Indices& point) {
  std::vector<Value> arguments;
  for (const Variable& variable : state) arguments.push_back(variable.Get());
  for (size_t i = 0; i < state.size(); ++i) arguments.push_back(evaluator.At({node.operands[i], point}));
  const std::vector<Value> results = kernel::ApplyRegion(*node.regions[0], arguments);
  for (size_t i = 0; i < results.size(); ++i) state[i].Set(results[i]);
}

void EmitReduce(Group& group, const plan::Stage& stage, const Box& box, const schedule::GroupLines& sharing) {
  kernel::Builder& b = group.builder();
  std::vector<Reduction> reductions;
  for (const ir::Value member : stage.members) {
    for (int64 beside = 0; member->op == ir::Op::kReduce && beside < sharing.lines; ++beside)
      reductions.push_back({member, beside});
  }
  const Lines lines(group, stage, box, sharing);
  const bool is_shared = lines.lanes() > 1;
  const int run = std::max(sharing.run, sharing.lines);
  lines.ForEach([&](const Index& maybe_line) {
    std::vector<emit::BlockedSum> blocks;
    for (Reduction& reduction : reductions) {
      const ir::Values& operands = reduction.node->operands;
      for (ir::Value initial : std::span(operands).subspan(operands.size() / 2)) {
        reduction.initial.push_back(group.NewEvaluator(stage).At({initial, {}}));
        reduction.state.push_back(
            b.NewVariable(is_shared ? kernel::ConstantElement(b, ir::IdentityOf(reduction.op(), initial->type()))
                                    : reduction.initial.back()));
      }
      blocks.emplace_back(*reduction.node, reduction.state, lines.length() / lines.lanes());
    }
    group.IfBelow(maybe_line, lines.count(), [&](const Index& line) {
      const auto step = [&](const Index& number) {
        RunEvaluator evaluator(group, stage, run);
        for (int i = 0; i < sharing.run * sharing.lines; ++i) {
          const Indices point = lines.PointAt(line, number * sharing.run + i / sharing.lines, i % sharing.lines);
          evaluator.Map(point);
          for (const Reduction& reduction : reductions) {
            if (reduction.beside == i % sharing.lines) Accumulate(evaluator, *reduction.node, reduction.state, point);
          }
        }
        evaluator.Flush();
        for (const emit::BlockedSum& sum : blocks) sum.Step();
      };
      // The device's compiler unrolls a loop whose count it knows.
      const int64 runs = lines.length() / sharing.run;
      if (runs % lines.lanes() == 0)
        return ForIndex(b, runs / lines.lanes(),
                        [&](const Index& round) { step(round * lines.lanes() + lines.lane()); });
      b.For(group.Emit(lines.lane()), b.Int(runs), lines.lanes(),
            [&](Value number) { step(AsIndex(number, 0, runs - 1)); });
    });
    for (const emit::BlockedSum& sum : blocks) sum.Finish();
    for (size_t first = 0; is_shared && first < reductions.size(); first += kReductionsAtOnce)
      CombineLanes(group, lines,
                   std::span(reductions).subspan(first, std::min(kReductionsAtOnce, reductions.size() - first)));

    b.If(Eq(group.Emit(lines.lane()), 0), [&] {
      group.IfBelow(maybe_line, lines.count(), [&](const Index& line) {
        RunEvaluator evaluator(group, stage, run);
        for (const plan::Access& write : stage.writes) {
          for (const Reduction& reduction : reductions) {
            if (reduction.node != write.element.node) continue;
            const Value total = reduction.state[write.array - group.plan().arrays.Of(reduction.node)].Get();
            evaluator.Put(write.array, lines.OutputAt(line, reduction.beside),
                          is_shared ? reduction.Combine(reduction.initial[0], total) : total);
          }
        }
        evaluator.Flush();
      });
    });
  });
}

}  // namespace ingot::gpu
