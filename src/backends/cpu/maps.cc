// Stages whose points are independent, and scatter, whose windows are.
#include "backends/cpu/nest.h"
#include "backends/cpu/schedules.h"
#include "kernel/elementwise.h"

namespace ingot::cpu {

void EmitUnrolled(Scope& scope, const plan::Stage& stage) {
  PointEvaluator evaluator(scope, stage);
  for (const plan::Access& write : stage.writes) {
    const ir::Value node = write.element.node;
    Dims at(node->rank());
    do {
      const Indices index(at.begin(), at.end());
      evaluator.Put(write.array, index, evaluator.At({}, {node, index}));
    } while (NextIndex(at, node->dims()));
  }
  evaluator.Flush();
}

void EmitMap(Scope& scope, const plan::Stage& stage, const Box& box) {
  EmitNest(scope, NestOf(scope, stage, box), {[&](const Points& points) {
             PointEvaluator evaluator(scope, stage);
             for (const Point& point : points) evaluator.Map(point);
             evaluator.Flush();
           }});
}

void EmitUpdate(Scope& scope, const plan::Stage& stage) {
  const ir::Value node = stage.members[0];
  const Indices corner = kernel::UpdatedIndex(*node, Indices(node->rank()), scope.NewEvaluator(stage).reader());
  EmitNest(scope, NestOf(scope, stage, Box::Whole(stage.domain)), {[&](const Points& points) {
             PointEvaluator evaluator(scope, stage);
             for (const Point& point : points) {
               Indices index = corner;
               for (size_t d = 0; d < index.size(); ++d) index[d] = index[d] + point.index[d];
               evaluator.Put(stage.writes[0].array, index, evaluator.At(point, {node->operands[1], point.index}));
             }
             evaluator.Flush();
           }});
}

void EmitScatter(Scope& scope, const plan::Stage& stage) {
  kernel::Builder& builder = scope.builder();
  const ir::Value node = stage.members[0];
  const auto& spec = node->Get<ir::IndexingSpec>();
  const size_t count = stage.writes.size();
  const Dims& dims = node->operands[0]->dims();
  const Dims window = kernel::ScatterWindow(spec, std::ssize(dims), stage.domain);
  const Dims outer = Complement(std::ssize(stage.domain), spec.window_dims);
  const Dims outer_extents = Pick(stage.domain, outer);

  const auto update_window = [&](const Box& box, const Indices& starts) {
    NestSpec nest = NestOf(scope, stage, box);
    nest.cycles = 0;
    EmitNest(scope, nest, {[&](const Points& points) {
               PointEvaluator evaluator(scope, stage);
               for (const Point& point : points) {
                 const Indices index = kernel::WindowElement(spec, std::ssize(dims), point.index, starts);
                 std::vector<Value> arguments;
                 for (const plan::Access& write : stage.writes) {
                   Buffer current = scope.BufferOf(write.array);
                   current.changes = true;
                   arguments.push_back(current.Read(current.OffsetOf(index)));
                 }
                 for (size_t i = 0; i < count; ++i)
                   arguments.push_back(evaluator.At(point, {node->operands[count + 1 + i], point.index}));
                 const std::vector<Value> results = kernel::ApplyRegion(*node->regions[0], arguments);
                 for (size_t i = 0; i < count; ++i) evaluator.Put(stage.writes[i].array, index, results[i]);
               }
               evaluator.Flush();
             }});
  };

  // Every thread goes through all the indices and takes those in its own rows, so each element's order is the serial
  // one.
  constexpr int64 kMinSharedWindow = 32;
  const bool divisible =
      !spec.index_map.empty() && window[spec.index_map[0]] == 1 && Product(window) >= kMinSharedWindow;
  const double cycles = divisible ? EstimateCycles(stage, stage.domain, scope.target()) : 0;
  const int64 parts = scope.ThreadsFor(cycles);
  scope.ForEachItem(parts, cycles, [&](const Index& part) {
    ForIndex(builder, Product(outer_extents), [&](const Index& number) {
      Box box = Box::Whole(stage.domain);
      const Indices position = kernel::Unflatten(number, outer_extents);
      for (size_t i = 0; i < outer.size(); ++i) {
        box.origin[outer[i]] = position[i];
        box.extents[outer[i]] = 1;
      }
      kernel::Evaluator evaluator = scope.NewEvaluator(stage);
      Value applies = builder.Bool(true);
      Indices starts;
      for (const kernel::Element& element : kernel::WindowStarts(spec, node->operands[count], box.origin)) {
        const int64 places = dims[spec.index_map[starts.size()]] - window[spec.index_map[starts.size()]] + 1;
        const Value start = kernel::ConvertElement(evaluator.At(element), element.node->type(), S64);
        const Value low = EmitIndex(builder, starts.empty() ? part * places / parts : 0);
        const Value high = EmitIndex(builder, starts.empty() ? (part + 1) * places / parts : places);
        applies = applies & ULt(start - low, high - low);
        starts.push_back(kernel::AsIndex(start, 0, places - 1));
      }
      builder.If(applies, [&] { update_window(box, starts); });
    });
  });
}

}  // namespace ingot::cpu
