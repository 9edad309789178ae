// ComputationBuilder: its life, sources, tuples, control flow, random numbers and the host.
#include "client/builder_state.h"

namespace ingot {
namespace {

using internal::GraphOf;
using internal::JoinHandles;
using internal::Try;
using ir::Builder;
using ir::Op;
using ir::Value;
using ir::Values;

Value ConstantOf(Builder& b, const Literal& literal) {
  if (!literal.shape().is_tuple()) return b.Constant(literal);
  Values elements;
  for (int64 i = 0; i < std::ssize(literal.shape().tuple_shapes()); ++i)
    elements.push_back(ConstantOf(b, literal.element(i)));
  return b.Tuple(std::move(elements));
}

Value HostCall(Builder& b, ir::HostCallKind kind, std::string_view name, const Values& operands, const Shape& result) {
  ValidateShape(result);
  ir::HostCallSite site{.kind = kind,
                        .name = std::string(name),
                        .result_shape = WithDefaultLayout(result),
                        .has_effects = kind != ir::HostCallKind::kCustomCall};
  for (Value operand : operands) site.operand_shapes.push_back(operand->shape);
  return b.Emit(Op::kHostCall, operands, ir::HostCallSpec{std::move(site), result});
}

void DieUnlessCompatible(std::string_view method, CallSite site, const Shape& found, const Shape& expected) {
  if (ShapeUtil::Compatible(found, expected)) return;
  internal::Die(fmt::format("{}:{}: {}: found {}, expected {}", site.file, site.line, method, ToString(found),
                            ToString(expected)));
}

}  // namespace

ComputationBuilder::ComputationBuilder(Client* client, const std::string& computation_name)
    : state_(std::make_shared<internal::BuilderState>(client, computation_name)) {}
ComputationBuilder::~ComputationBuilder() = default;

Client* ComputationBuilder::client() const { return state_->client; }
const std::string& ComputationBuilder::name() const { return state_->name; }
void ComputationBuilder::set_die_immediately_on_error(bool enabled) { state_->die_on_error = enabled; }

Status ComputationBuilder::SetReturnValue(const Handle& operand, CallSite site) {
  Status status = Guard([&] { state_->SetResult(operand, site); });
  if (!status.ok()) state_->NoteError(status);
  return status;
}

StatusOr<std::unique_ptr<Computation>> ComputationBuilder::Build(CallSite site) { return state_->Build(site); }

std::unique_ptr<ComputationBuilder> ComputationBuilder::CreateSubBuilder(const std::string& computation_name) {
  auto sub = std::make_unique<ComputationBuilder>(client(), computation_name);
  sub->state_->parent = state_;
  sub->state_->die_on_error = state_->die_on_error;
  return sub;
}

std::unique_ptr<Computation> ComputationBuilder::BuildAndNoteError(CallSite site) {
  StatusOr<std::unique_ptr<Computation>> built = Build(site);
  if (built.ok()) return built.ConsumeValueOrDie();
  if (const auto parent = state_->parent.lock()) parent->NoteError(built.status());
  auto unusable = std::make_shared<internal::ComputationState>();
  unusable->name = name();
  unusable->error = built.status();
  return internal::Access::Make<Computation>(std::move(unusable));
}

StatusOr<std::unique_ptr<Shape>> ComputationBuilder::GetShape(const Handle& operand, CallSite site) {
  return Try([&] { return std::make_unique<Shape>(state_->Find(operand, "GetShape", site)->shape); });
}

ComputationDataHandle ComputationBuilder::CheckShape(const Handle& operand, const Shape& expected_shape,
                                                     CallSite site) {
  DieUnlessCompatible(__func__, site, *GetShape(operand, site).ValueOrDie(), expected_shape);
  return operand;
}

void ComputationBuilder::CheckSameShape(const Handle& lhs, const Handle& rhs, CallSite site) {
  DieUnlessCompatible(__func__, site, *GetShape(rhs, site).ValueOrDie(), *GetShape(lhs, site).ValueOrDie());
}

StatusOr<std::unique_ptr<GlobalData>> ComputationBuilder::ComputeConstant(const Handle& handle,
                                                                          const Layout* output_layout, CallSite site) {
  StatusOr<std::unique_ptr<Computation>> computation = Try([&] {
    if (client() == nullptr) Fail("{}:{}: ComputeConstant: the builder has no client", site.file, site.line);
    return internal::MakeComputation({state_->ExtractConstant(handle, site)});
  });
  if (!computation.ok()) return computation.status();
  if (output_layout == nullptr) return client()->Execute(*computation.ValueOrDie(), {});
  const StatusOr<std::unique_ptr<Literal>> value = client()->ExecuteAndTransfer(*computation.ValueOrDie(), {});
  if (!value.ok()) return value.status();
  const StatusOr<Literal> stored = value.ValueOrDie()->Relayout(*output_layout);
  if (!stored.ok()) return stored.status();
  return client()->TransferToServer(stored.ValueOrDie());
}

ComputationDataHandle ComputationBuilder::Parameter(int64 parameter_number, const Shape& shape, const std::string& name,
                                                    CallSite site) {
  return state_->Enqueue(__func__, site, {}, Op::kParameter, ir::ParameterInfo{parameter_number, shape, name});
}

ComputationDataHandle ComputationBuilder::ConstantLiteral(const Literal& literal, CallSite site) {
  return state_->Enqueue(__func__, site, {}, [&](Builder& b, const Values&) { return ConstantOf(b, literal); });
}

ComputationDataHandle ComputationBuilder::RefuseRaggedRows(size_t first, size_t other, CallSite site) {
  return state_->Enqueue("ConstantR2", site, {}, [&](Builder&, const Values&) -> Value {
    Fail("a row has {} values, expected {} like the first", other, first);
  });
}

ComputationDataHandle ComputationBuilder::Iota(const Shape& shape, int64 dimension, CallSite site) {
  return state_->Enqueue(__func__, site, {}, Op::kIota, ir::IotaSpec{shape, dimension});
}

ComputationDataHandle ComputationBuilder::Tuple(Handles elements, CallSite site) {
  return state_->Enqueue(__func__, site, elements, Op::kTuple);
}

ComputationDataHandle ComputationBuilder::GetTupleElement(const Handle& tuple_data, int64 index, CallSite site) {
  return state_->Enqueue(__func__, site, {tuple_data}, Op::kGetTupleElement, index);
}

ComputationDataHandle ComputationBuilder::While(const Computation& condition, const Computation& body,
                                                const Handle& init, CallSite site) {
  return state_->Enqueue(__func__, site, {init}, [&](Builder& b, const Values& x) {
    return b.Emit(Op::kWhile, x, {}, {GraphOf(condition), GraphOf(body)});
  });
}

ComputationDataHandle ComputationBuilder::Conditional(const Handle& pred, const Computation& on_true,
                                                      const Computation& on_false, Handles operands, CallSite site) {
  return state_->Enqueue(__func__, site, JoinHandles({pred}, operands), [&](Builder& b, const Values& x) {
    if (x[0]->type() != PRED) Fail("the predicate must be pred[]");
    return b.Emit(Op::kConditional, x, {}, {GraphOf(on_true), GraphOf(on_false)});
  });
}

ComputationDataHandle ComputationBuilder::Switch(const Handle& index, ArraySlice<const Computation*> branches,
                                                 Handles operands, CallSite site) {
  return state_->Enqueue(__func__, site, JoinHandles({index}, operands), [&](Builder& b, const Values& x) {
    if (x[0]->type() != S32) Fail("the index must be s32[]");
    std::vector<ir::GraphPtr> graphs;
    for (const Computation* branch : branches) {
      if (branch == nullptr) Fail("branch {} is null", graphs.size());
      graphs.push_back(GraphOf(*branch));
    }
    return b.Emit(Op::kConditional, x, {}, std::move(graphs));
  });
}

ComputationDataHandle ComputationBuilder::Call(const Computation& computation, Handles operands, CallSite site) {
  return state_->Enqueue(__func__, site, operands,
                         [&](Builder& b, const Values& x) { return b.Emit(Op::kCall, x, {}, {GraphOf(computation)}); });
}

ComputationDataHandle ComputationBuilder::OptimizationBarrier(const Handle& operand, CallSite site) {
  return state_->Enqueue(__func__, site, {operand}, Op::kBarrier);
}

ComputationDataHandle ComputationBuilder::RngUniform(const Handle& a, const Handle& b, const Shape& shape,
                                                     CallSite site) {
  return state_->Enqueue(__func__, site, {a, b}, Op::kRng, ir::RngSpec{ir::Distribution::kUniform, shape});
}

ComputationDataHandle ComputationBuilder::RngNormal(const Handle& mu, const Handle& sigma, const Shape& shape,
                                                    CallSite site) {
  return state_->Enqueue(__func__, site, {mu, sigma}, Op::kRng, ir::RngSpec{ir::Distribution::kNormal, shape});
}

ComputationDataHandle ComputationBuilder::RngBernoulli(const Handle& mean, const Shape& shape, CallSite site) {
  return state_->Enqueue(__func__, site, {mean}, Op::kRng, ir::RngSpec{ir::Distribution::kBernoulli, shape});
}

ComputationDataHandle ComputationBuilder::RngBitGenerator(RandomAlgorithm algorithm, const Handle& state,
                                                          const Shape& shape, CallSite site) {
  const auto chosen = algorithm == RandomAlgorithm::kThreeFry ? ir::RngAlgorithm::kThreeFry : ir::RngAlgorithm::kPhilox;
  return state_->Enqueue(__func__, site, {state}, Op::kRngBits, ir::RngBitsSpec{chosen, shape});
}

ComputationDataHandle ComputationBuilder::Infeed(const Shape& shape, CallSite site) {
  return state_->Enqueue(__func__, site, {}, [&](Builder& b, const Values&) {
    if (std::ranges::any_of(shape.tuple_shapes(), &Shape::is_tuple))
      Fail("{} is a nested tuple, expected an array or a tuple of arrays", ToString(shape));
    return shape == Shape() ? b.Tuple({}) : HostCall(b, ir::HostCallKind::kInfeed, "", {}, shape);
  });
}

void ComputationBuilder::Outfeed(const Handle& operand, CallSite site) {
  state_->Enqueue(__func__, site, {operand}, [&](Builder& b, const Values& x) {
    HostCall(b, ir::HostCallKind::kOutfeed, "", x, Shape());
    return nullptr;
  });
}

void ComputationBuilder::Trace(const std::string& tag, const Handle& operand, CallSite site) {
  state_->Enqueue(__func__, site, {operand}, [&](Builder& b, const Values& x) {
    HostCall(b, ir::HostCallKind::kTrace, tag, x, Shape());
    return nullptr;
  });
}

ComputationDataHandle ComputationBuilder::CustomCallOp(std::string_view call_target_name, Handles operands,
                                                       const Shape& shape, CallSite site) {
  return state_->Enqueue(__func__, site, operands, [&](Builder& b, const Values& x) {
    if (client() != nullptr && !internal::Access::StateOf(*client())->HasCustomCall(call_target_name))
      Fail("no target named '{}' is registered; see RegisterCustomCallTarget, or for a server --custom-call",
           call_target_name);
    if (shape.is_tuple() || std::ranges::any_of(x, &Shape::is_tuple, &ir::Node::shape))
      Fail("the operands and the result must be arrays");
    return HostCall(b, ir::HostCallKind::kCustomCall, call_target_name, x, shape);
  });
}

}  // namespace ingot
