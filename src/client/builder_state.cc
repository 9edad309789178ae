#include "client/builder_state.h"

#include "ir/rewrite.h"

namespace ingot::internal {
namespace {

using ir::Op;

std::string PlaceOf(CallSite site) { return fmt::format("{}:{}", site.file, site.line); }

bool CallsHost(const ir::Node& node, ir::HostCallKind kind) {
  return node.op == Op::kHostCall && node.Get<ir::HostCallSpec>().site.kind == kind;
}

bool IsExternal(const ir::Node& node) {
  return CallsHost(node, ir::HostCallKind::kInfeed) || CallsHost(node, ir::HostCallKind::kCustomCall);
}

}  // namespace

std::string Reworded(std::string message, CallSite site, std::string_view method, const std::vector<Shape>& operands) {
  const std::string place = PlaceOf(site);
  if (message.starts_with(place + ": ")) message.erase(0, message.find("): ", place.size()) + 3);
  std::string shapes;
  for (const Shape& operand : operands) shapes += (shapes.empty() ? "" : ", ") + ToString(operand);
  return fmt::format("{}: {}({}): {}", place, method, shapes, message);
}

BuilderState::BuilderState(Client* owner, std::string computation_name)
    : client(owner), name(std::move(computation_name)) {
  Reset();
}

void BuilderState::Reset() {
  static std::atomic<uint64> next_id = 1;
  id_ = next_id++;
  builder_ = std::make_unique<ir::Builder>(name);
  error_ = {};
  result_ = nullptr;
  nodes_at_set_result_.reset();
}

void BuilderState::NoteError(const Status& error) {
  if (die_on_error) Die(error.message());
  if (error_.ok())
    error_ = {error.code() == StatusCode::kInternal ? error.code() : StatusCode::kInvalidArgument, error.message()};
}

ir::Value BuilderState::Find(const Handle& handle, std::string_view method, CallSite site) const {
  if (!error_.ok()) throw Error(error_.code(), error_.message());
  if (handle.builder_ == 0) Fail("{}: {}: a handle names no value", PlaceOf(site), method);
  if (handle.builder_ != id_) {
    Fail("{}: {}: a handle is from a builder other than '{}', or from before its last Build", PlaceOf(site), method,
         name);
  }
  return builder_->nodes()[handle.node_];
}

ComputationDataHandle BuilderState::Enqueue(std::string_view method, CallSite site, ArraySlice<Handle> operands,
                                            const Emitter& emit) {
  Handle handle;
  if (!error_.ok()) return handle;
  const Status status = Guard([&] {
    ir::Values values;
    for (const Handle& operand : operands) values.push_back(Find(operand, method, site));
    std::shared_ptr<const std::string> file = builder_->location().file;
    if (!file || *file != site.file) file = std::make_shared<const std::string>(site.file);
    builder_->set_location({std::move(file), site.line});
    ir::Value value = nullptr;
    try {
      value = emit(*builder_, values);
    } catch (const Error& error) {
      throw Error(error.code(), Reworded(error.what(), site, method, ir::ShapesOf(values)));
    }
    if (value == nullptr) return;
    if (!nodes_at_set_result_) result_ = value;
    handle.builder_ = id_;
    handle.node_ = value->id;
  });
  if (!status.ok()) NoteError(status);
  return handle;
}

ComputationDataHandle BuilderState::Enqueue(std::string_view method, CallSite site, ArraySlice<Handle> operands, Op op,
                                            ir::Attributes attributes) {
  return Enqueue(method, site, operands,
                 [&](ir::Builder& b, const ir::Values& x) { return b.Emit(op, x, std::move(attributes)); });
}

void BuilderState::SetResult(const Handle& handle, CallSite site) {
  result_ = Find(handle, "SetReturnValue", site);
  nodes_at_set_result_ = builder_->nodes().size();
}

ir::GraphPtr BuilderState::Copy(const std::vector<bool>& kept, ir::Value root) const {
  ir::Builder builder(name);
  ir::Values copies(kept.size());
  for (ir::Value node : builder_->nodes()) {
    if (!kept[node->id]) continue;
    ir::Values operands = Mapped(node->operands, copies);
    builder.set_location(node->location);
    copies[node->id] = builder.Emit(node->op, std::move(operands), node->attributes, node->regions);
  }
  return builder.Finish(copies[root->id]);
}

ir::GraphPtr BuilderState::ExtractConstant(const Handle& handle, CallSite site) const {
  ir::Value root = Find(handle, "ComputeConstant", site);
  std::vector<bool> needed(builder_->nodes().size());
  needed[root->id] = true;
  for (int id = root->id; id >= 0; --id) {
    if (!needed[id]) continue;
    const ir::Node& node = *builder_->nodes()[id];
    if (node.op == Op::kParameter || IsExternal(node) ||
        std::ranges::any_of(node.regions,
                            [](const ir::GraphPtr& region) { return ir::AnyNode(*region, IsExternal); })) {
      Fail("{}: ComputeConstant({}): the value depends on the {} at {}", PlaceOf(site), ToString(root->shape),
           node.op == Op::kParameter ? "Parameter" : "Infeed or CustomCallOp", node.location.ToString());
    }
    for (ir::Value operand : node.operands) needed[operand->id] = true;
  }
  return Copy(needed, root);
}

ir::GraphPtr BuilderState::Finish(CallSite site) {
  if (result_ == nullptr) Fail("{}: Build: '{}' has no operation with a value", PlaceOf(site), name);
  if (!nodes_at_set_result_) return builder_->Finish(result_);
  std::vector<bool> kept;
  for (ir::Value node : builder_->nodes())
    kept.push_back(kept.size() < *nodes_at_set_result_ || node->op == Op::kParameter);
  return Copy(kept, result_);
}

StatusOr<std::unique_ptr<Computation>> BuilderState::Build(CallSite site) {
  StatusOr<std::unique_ptr<Computation>> built =
      error_.ok() ? Try([&] { return MakeComputation({Finish(site)}); }) : error_;
  if (!built.ok()) {
    NoteError(built.status());
    built = error_;
  }
  Reset();
  return built;
}

Dims ToDims(ArraySlice<int64> values) { return {values.begin(), values.end()}; }

std::vector<ComputationDataHandle> JoinHandles(ArraySlice<ComputationDataHandle> a,
                                               ArraySlice<ComputationDataHandle> b) {
  return Joined<ComputationDataHandle>({a.begin(), a.end()}, {b.begin(), b.end()});
}

ir::GraphPtr ElementFunction(const Computation& computation) {
  const ir::GraphPtr& graph = GraphOf(computation);
  const auto uses_queue = [](const ir::Node& node) {
    return CallsHost(node, ir::HostCallKind::kInfeed) || CallsHost(node, ir::HostCallKind::kOutfeed);
  };
  if (graph->has_effects() && ir::AnyNode(*graph, uses_queue)) {
    Fail("'{}' has an Infeed or Outfeed, but its calls on the elements have no order", graph->name());
  }
  return graph;
}

}  // namespace ingot::internal
