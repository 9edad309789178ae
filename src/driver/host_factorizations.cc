#include "driver/host_factorizations.h"

#include "driver/registry.h"
#include "ir/rewrite.h"

namespace ingot::driver {

ir::GraphPtr HostFactorizations::TakenFrom(const ir::GraphPtr& graph) {
  return ir::Rewrite(graph,
                     [&](ir::Builder& b, const ir::Node& node, const ir::Values& operands, const auto&) -> ir::Value {
                       if (!ir::IsMatrixOp(node.op)) return nullptr;
                       ir::Builder alone("factorization");
                       ir::Values parameters;
                       for (const ir::Value operand : operands) parameters.push_back(alone.Parameter(operand->shape));
                       const ir::HostCallSite site{.name = std::string(ir::InfoOf(node.op).name),
                                                   .config = std::to_string(calls_.size()),
                                                   .operand_shapes = ir::ShapesOf(operands),
                                                   .result_shape = node.shape,
                                                   .has_effects = false};
                       calls_.push_back({site, alone.Finish(alone.Emit(node.op, parameters, node.attributes))});
                       return b.Emit(ir::Op::kHostCall, operands, ir::HostCallSpec{site, node.shape});
                     });
}

void HostFactorizations::Compile(const Options& given) {
  Options options;
  options.backend = "cpu";
  options.threads = given.threads;
  for (Call& call : calls_) call.program = FindBackend(options.backend).Compile(call.graph, options);
}

bool HostFactorizations::Serve(const ir::HostCallSite& site, const void* const* operands, void* const* results) const {
  const auto call = std::ranges::find(calls_, site, &Call::site);
  if (call == calls_.end()) return false;
  const runtime::Allocation scratch(call->program->scratch_bytes(), "a factorization's scratch memory");
  call->program->Run(operands, results, scratch.data(), nullptr);
  return true;
}

}  // namespace ingot::driver
