#include "ir/builder.h"

#include <unordered_set>
#include <utility>

#include "base/error.h"
#include "base/limits.h"
#include "ir/infer/infer.h"

namespace ingot::ir {
namespace {

bool Holds(const Values& nodes, Value value) {
  return value != nullptr && value->id < std::ssize(nodes) && nodes[value->id] == value;
}

Values ParametersByNumber(const Graph& graph) {
  Values parameters;
  for (Value node : graph.nodes()) {
    if (node->op == Op::kParameter) parameters.push_back(node);
  }
  Values ordered(parameters.size());
  for (Value parameter : parameters) {
    const int64 number = parameter->parameter_number();
    if (number >= std::ssize(ordered) || ordered[number] != nullptr) {
      Fail("{}: '{}' has {} parameters, which must be numbered from 0 once each, but {} is {}", Describe(*parameter),
           graph.name(), ordered.size(), number, number >= std::ssize(ordered) ? "out of range" : "repeated");
    }
    ordered[number] = parameter;
  }
  return ordered;
}

void VerifyOnce(const Graph& graph, std::unordered_set<const Graph*>& done) {
  if (!done.insert(&graph).second) return;
  Require(Holds(graph.nodes(), graph.root()), "a graph's root is not one of its nodes");
  Require(ParametersByNumber(graph) == graph.parameters(), "a graph's parameter list is wrong");
  int position = 0;
  for (Value node : graph.nodes()) {
    Require(node->id == position++, "a node's id is not its position");
    for (Value operand : node->operands) {
      Require(Holds(graph.nodes(), operand) && operand->id < node->id, "an operand does not precede its user");
    }
    for (const GraphPtr& region : node->regions) VerifyOnce(*region, done);
    const Status status = Guard([&] {
      if (InferShape(*node) != node->shape) Fail("it claims the shape {}", ToString(node->shape));
    });
    if (!status.ok()) InternalError(Describe(*node) + ": " + status.message());
  }
}

}  // namespace

Builder::Builder(std::string name) : graph_(std::make_unique<Graph>()) { graph_->name_ = std::move(name); }
Builder::~Builder() = default;

Value Builder::Emit(Op op, Values operands, Attributes attributes, std::vector<GraphPtr> regions) {
  for (Value operand : operands) Require(Holds(graph_->nodes_, operand), "an operand belongs to another graph");
  auto node = std::make_unique<Node>(Node{op, static_cast<int>(graph_->nodes_.size()), Shape(), std::move(operands),
                                          std::move(attributes), std::move(regions), location_});
  try {
    node->shape = InferShape(*node);
  } catch (const Error& error) {
    throw Error(error.code(), Describe(*node) + ": " + error.what());
  }
  if (op == Op::kParameter) next_parameter_ = std::max(next_parameter_, node->parameter_number() + 1);
  graph_->nodes_.push_back(node.get());
  return graph_->storage_.emplace_back(std::move(node)).get();
}

Value Builder::Copy(const Node& node, Values operands) {
  auto copy = std::make_unique<Node>(Node{node.op, static_cast<int>(graph_->nodes_.size()), node.shape,
                                          std::move(operands), node.attributes, node.regions, node.location});
  graph_->nodes_.push_back(copy.get());
  return graph_->storage_.emplace_back(std::move(copy)).get();
}

GraphPtr Builder::Finish(Value root) {
  Graph& graph = *graph_;
  Require(Holds(graph.nodes_, root), "the root belongs to another graph");
  Values parameters = ParametersByNumber(graph);

  std::vector<bool> needed(graph.nodes_.size());
  needed[root->id] = true;
  bool has_effects = false;
  int64 depth = 1;
  int64 size = 0;
  for (int64 id = std::ssize(graph.nodes_) - 1; id >= 0; --id) {
    const Node& node = *graph.nodes_[id];
    const bool effects = node.HasEffects();
    if (!needed[id] && !effects && node.op != Op::kParameter) continue;
    needed[id] = true;
    has_effects = has_effects || effects;
    for (Value operand : node.operands) needed[operand->id] = true;
    ++size;
    for (const GraphPtr& region : node.regions) {
      depth = std::max(depth, region->depth() + 1);
      size += region->expanded_size();
    }
  }
  if (depth > kMaxNesting) TooLarge("'{}' nests computations deeper than the limit of {}", graph.name_, kMaxNesting);
  if (size > kMaxInstructions) {
    TooLarge("'{}' has {} instructions after inlining, above the limit of {}", graph.name_, size, kMaxInstructions);
  }

  std::erase_if(graph.storage_, [&](const std::unique_ptr<Node>& node) { return !needed[node->id]; });
  graph.nodes_.clear();
  for (const std::unique_ptr<Node>& node : graph.storage_) {
    node->id = static_cast<int>(graph.nodes_.size());
    graph.nodes_.push_back(node.get());
  }
  graph.parameters_ = std::move(parameters);
  graph.root_ = root;
  graph.has_effects_ = has_effects;
  graph.depth_ = depth;
  graph.expanded_size_ = size;

  GraphPtr finished = std::exchange(graph_, std::make_unique<Graph>());
  graph_->name_ = finished->name();
  next_parameter_ = 0;
  return finished;
}

Value Builder::Parameter(const Shape& shape, std::string name) {
  return Emit(Op::kParameter, {}, ParameterInfo{next_parameter_, shape, std::move(name)});
}

Value Builder::Constant(Literal array) {
  if (array.shape() != WithDefaultLayout(array.shape())) array = WithDefaultLayout(array);
  return Emit(Op::kConstant, {}, ConstantValue{std::make_shared<const Literal>(std::move(array))});
}

Value Builder::Full(PrimitiveType type, const Dims& dims, double value) {
  Value scalar = Constant(ScalarLiteral(type, value));
  return dims.empty() ? scalar : Broadcast(scalar, dims);
}

Value Builder::Zeros(const Shape& shape) {
  if (!shape.is_tuple())
    return Emit(Op::kBroadcast, {Constant(Literal(ArrayShape(shape.element_type())))},
                BroadcastSpec{shape.dimensions(), {}});
  Values elements;
  for (const Shape& element : shape.tuple_shapes()) elements.push_back(Zeros(element));
  return Tuple(std::move(elements));
}

Value Builder::Iota(PrimitiveType type, const Dims& dims, int64 dimension) {
  return Emit(Op::kIota, {}, IotaSpec{ArrayShape(type, dims), dimension});
}

Value Builder::Broadcast(Value x, Dims sizes, Dims mapping) {
  return Emit(Op::kBroadcast, {x}, BroadcastSpec{std::move(sizes), std::move(mapping)});
}

Value Builder::SliceInDim(Value x, int64 dimension, int64 start, int64 limit, int64 stride) {
  if (dimension < 0 || dimension >= x->rank()) Fail("slice: {} has no dimension {}", ToString(x->shape), dimension);
  SliceSpec spec{Dims(x->rank(), 0), x->dims(), Dims(x->rank(), 1)};
  spec.starts[dimension] = start;
  spec.limits[dimension] = limit;
  spec.strides[dimension] = stride;
  return Emit(Op::kSlice, {x}, std::move(spec));
}

Value Builder::Reduce(Op combiner, Value x, Value init, Dims dimensions) {
  return Emit(Op::kReduce, {x, init}, std::move(dimensions), {BinaryRegion(combiner, x->type())});
}

Values Builder::Unpack(Value packed, int64 count) {
  if (count == 1) return {packed};
  Values values;
  values.reserve(count);
  for (int64 i = 0; i < count; ++i) values.push_back(Element(packed, i));
  return values;
}

Value Builder::Inline(const Graph& graph, const Values& arguments) {
  ExpectParameters(graph, "the callee", ShapesOf(arguments));
  const Location caller = location_;
  Values copies;
  copies.reserve(graph.nodes().size());
  for (Value node : graph.nodes()) {
    if (node->op == Op::kParameter) {
      copies.push_back(arguments[node->parameter_number()]);
      continue;
    }
    Values operands = Mapped(node->operands, copies);
    location_ = node->location.line > 0 ? node->location : caller;
    copies.push_back(Emit(node->op, std::move(operands), node->attributes, node->regions));
  }
  location_ = caller;
  return copies[graph.root()->id];
}

void Verify(const Graph& graph) {
  std::unordered_set<const Graph*> done;
  VerifyOnce(graph, done);
}

GraphPtr BinaryRegion(Op op, PrimitiveType type) {
  Builder builder{std::string(InfoOf(op).name)};
  Value a = builder.Parameter(ArrayShape(type));
  Value b = builder.Parameter(ArrayShape(type));
  return builder.Finish(builder.Binary(op, a, b));
}

std::string Describe(const Node& node) {
  constexpr size_t kLongest = 400;
  std::string operands;
  for (Value operand : node.operands) {
    operands += (operands.empty() ? "" : ", ") + ToString(operand->shape);
    if (operands.size() > kLongest) {
      operands.resize(kLongest);
      operands += "...";
      break;
    }
  }
  const std::string place = node.location.ToString();
  return fmt::format("{}{}{}({})", place, place.empty() ? "" : ": ", InfoOf(node.op).name, operands);
}

}  // namespace ingot::ir
