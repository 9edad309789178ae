// A batch of matrix ops, with a worker's own memory to work in.
#include "backends/cpu/abi.h"
#include "backends/cpu/stages.h"
#include "backends/linalg/stage.h"

namespace ingot::cpu {

void EmitFactorizations(Scope& scope, const Assignment& job) {
  const auto& form = job.form<schedule::Factoring>();
  const auto service = [](Value context, int64 offset) {
    kernel::Builder& b = context.builder();
    return b.Load({Scalar::kPointer}, b.Offset(context, b.Int(offset), 1));
  };
  linalg::Services services{
      .allocate = [&](Scalar scalar, int64 count) { return scope.Scratch(scalar, {count}).pointer; },
      .define = [&](kernel::Function function) { return scope.functions().Add(std::move(function)); },
      .context = scope.context(),
      .fork =
          [&](Value context, Value task, Value closure, Value threads) {
            context.builder().Call(service(context, offsetof(Context, run_tasks)), {context, task, closure, threads});
          },
      .call_lapack =
          [&](Value context, Value request) {
            return context.builder().Call(service(context, offsetof(Context, call_lapack)), {request});
          }};
  const int64 batch = job.stage.points() / Product(Pick(job.stage.domain, job.stage.reduced));
  scope.ForEachItem(form.threads > 1 ? schedule::Division{batch} : job.schedule.division, [&](const Index& item) {
    linalg::EmitFactorization(scope, job.stage, form, EmitIndex(scope.builder(), item), services);
  });
}

}  // namespace ingot::cpu
