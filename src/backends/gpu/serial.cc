// A kernel's work by one thread. Small arrays are written out element by element, so that they can stay in registers.
#include "backends/gpu/schedules.h"
#include "base/error.h"
#include "kernel/elementwise.h"

namespace ingot::gpu {
namespace {

using emit::StageEvaluator;
using plan::StageKind;
using Visit = std::function<void(const Indices&)>;

// The most that writing out a stage's innermost axes may come to.
constexpr int64 kUnrolledInstructions = 1000;

class SerialStage {
 public:
  SerialStage(Group& group, const plan::Stage& stage, const Box& box)
      : group_(group),
        b_(group.builder()),
        stage_(stage),
        box_(box),
        kept_(Complement(std::ssize(box.extents), stage.reduced)) {
    int64 size = stage.cost + 1;
    const Dims order = Joined(kept_, stage.reduced);
    for (auto axis = order.rbegin(); axis != order.rend() && (size *= box.extents[*axis]) <= kUnrolledInstructions;
         ++axis)
      unrolled_.push_back(*axis);
  }

  void Run() {
    const ir::Node& anchor = *stage_.anchor();
    switch (stage_.kind) {
      case StageKind::kUnrolled: return Evaluate([](StageEvaluator& evaluator) { evaluator.Unrolled(); });
      case StageKind::kMap: return AtEachPoint(&StageEvaluator::Map);
      case StageKind::kButterfly: return AtEachPoint(&StageEvaluator::Butterfly);
      case StageKind::kUpdate: {
        const Indices corner =
            index::UpdatedIndex(anchor, Indices(anchor.rank()), group_.NewEvaluator(stage_).reader());
        return AtEachPoint([&](StageEvaluator& evaluator, const Indices& point) { evaluator.Update(point, corner); });
      }
      case StageKind::kScatter: {
        const Dims& window = anchor.Get<ir::IndexingSpec>().window_dims;
        return Walk(Joined(Complement(std::ssize(stage_.domain), window), window), box_.origin,
                    [&](const Indices& point) { ApplyUpdate(group_, stage_, point); });
      }
      case StageKind::kContraction:
        return Walk(kept_, box_.origin, [&](const Indices& start) { Multiply(anchor, start); });
      case StageKind::kReduce:
      case StageKind::kScan: return Walk(kept_, box_.origin, [&](const Indices& start) { Reduce(start); });
      default: InternalError("a stage cannot run in one thread");
    }
  }

 private:
  void Walk(ArraySlice<int64> axes, Indices point, const Visit& body) const {
    if (axes.empty()) return body(point);
    const int64 axis = axes[0];
    const auto step = [&](const Index& position) {
      point[axis] = box_.origin[axis] + position;
      Walk(axes.subspan(1), point, body);
    };
    if (!Contains(unrolled_, axis)) return ForIndex(b_, box_.extents[axis], step);
    for (int64 position = 0; position < box_.extents[axis]; ++position) step(position);
  }

  void Evaluate(const std::function<void(StageEvaluator&)>& body) const {
    StageEvaluator evaluator(group_, stage_);
    body(evaluator);
    evaluator.Flush();
  }

  void AtEachPoint(const std::function<void(StageEvaluator&, const Indices&)>& body) const {
    Walk(kept_, box_.origin,
         [&](const Indices& point) { Evaluate([&](StageEvaluator& evaluator) { body(evaluator, point); }); });
  }

  void Multiply(const ir::Node& dot, const Indices& start) const {
    const Variable sum = b_.NewVariable(b_.Number(kernel::ScalarOf(dot.type()), 0));
    Walk(stage_.reduced, start, [&](const Indices& point) {
      kernel::Evaluator evaluator = group_.NewEvaluator(stage_);
      sum.Set(MulAdd(ProductOperand(evaluator, dot, 0, point), ProductOperand(evaluator, dot, 1, point), sum.Get()));
    });
    Evaluate([&](StageEvaluator& evaluator) {
      evaluator.set_product(sum.Get());
      evaluator.Map(start);
    });
  }

  void Reduce(const Indices& start) const {
    std::vector<std::pair<ir::Value, std::vector<Variable>>> states;
    for (const ir::Value member : stage_.members) {
      if (index::IsFusible(*member)) continue;
      std::vector<Variable>& state = states.emplace_back(member, std::vector<Variable>()).second;
      for (const ir::Value initial : std::span(member->operands).subspan(member->operands.size() / 2))
        state.push_back(b_.NewVariable(group_.NewEvaluator(stage_).At({initial, {}})));
    }
    const auto put = [&](StageEvaluator& evaluator, const Indices& index) {
      for (const plan::Access& write : stage_.writes) {
        for (const auto& [node, state] : states) {
          if (node == write.element.node)
            evaluator.Put(write.array, index, state[write.array - group_.plan().arrays.Of(node)].Get());
        }
      }
    };
    const bool scans = stage_.kind == StageKind::kScan;
    Walk(stage_.reduced, start, [&](const Indices& point) {
      Evaluate([&](StageEvaluator& evaluator) {
        for (const auto& [node, state] : states) Accumulate(evaluator, *node, state, point);
        scans ? put(evaluator, point) : evaluator.Map(point);
      });
    });
    if (!scans) Evaluate([&](StageEvaluator& evaluator) { put(evaluator, Pick(start, kept_)); });
  }

  Group& group_;
  kernel::Builder& b_;
  const plan::Stage& stage_;
  const Box& box_;
  const Dims kept_;
  Dims unrolled_;
};

}  // namespace

// A pipeline's tiles are whole arrays here, and its stages run one after another.
void EmitSerially(Group& group, const plan::Kernel& kernel) {
  kernel::Builder& b = group.builder();
  std::map<int, Value> tiles;
  for (const auto& [array, tile] : kernel.tiles) tiles[array] = b.Local(ByteSize(group.plan().arrays.ShapeOf(array)));
  for (const plan::Stage& stage : kernel.stages) {
    BindArrays(group, kernel, group.pointers());
    for (const auto& [array, memory] : tiles)
      group.Bind(array, b.Pin(memory), group.plan().arrays.ShapeOf(array).dimensions());
    SerialStage(group, stage, Box::Whole(stage.domain)).Run();
  }
}

}  // namespace ingot::gpu
