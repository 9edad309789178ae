// Tensor's own methods, and the plumbing of trees.
#include "tensor/tracing.h"
#include "tensor/views.h"

namespace ingot {
namespace internal {

const TensorState& TensorAccess::StateOf(const Tensor& tensor) {
  static const auto* const empty =
      new TensorState{{StatusCode::kInvalidArgument, "a tensor is used before it is given a value"}};
  return tensor.state_ ? *tensor.state_ : *empty;
}

Tensor TensorAccess::Make(TensorState state) {
  Tensor tensor;
  state.is_weak = state.is_weak && state.shape.element_type() != PRED;
  tensor.state_ = std::make_shared<const TensorState>(std::move(state));
  return tensor;
}

bool IsWeak(const Tensor& tensor) { return TensorAccess::StateOf(tensor).is_weak; }

const void* DataOf(const Tensor& tensor) {
  const TensorState& state = TensorAccess::StateOf(tensor);
  return state.literal ? state.literal->bytes().data() : nullptr;
}

Tensor FailedTensor(Status error) { return TensorAccess::Make({std::move(error)}); }

Tensor LeafReader::Next() { return leaves_.empty() ? Tensor() : leaves_[std::min(next_++, leaves_.size() - 1)]; }

Tensors MapLeaves(const std::vector<Tensors>& trees, const FlatFunction& function, CallSite site) {
  return tensor::Attempt({"TreeMap", site}, {}, [&] {
    if (trees[0].size() != trees[1].size()) Fail("the trees have {} and {} leaves", trees[0].size(), trees[1].size());
    Tensors results;
    for (size_t i = 0; i < trees[0].size(); ++i) results.push_back(function({trees[0][i], trees[1][i]})[0]);
    return results;
  });
}

}  // namespace internal

namespace tensor {

Tensor Holding(Literal array, bool is_weak) {
  Shape shape = array.shape();
  // Not const itself, since its only owner may update it in place.
  return TensorAccess::Make(
      {.shape = std::move(shape), .is_weak = is_weak, .literal = std::make_shared<Literal>(std::move(array))});
}

Tensor Described(Shape shape, bool is_weak) {
  return TensorAccess::Make({.shape = std::move(shape), .is_weak = is_weak});
}

std::vector<Shape> ShapesOf(const Tensors& tensors) {
  std::vector<Shape> shapes;
  for (const Tensor& each : tensors) shapes.push_back(each.shape());
  return shapes;
}

void ThrowErrors(const Tensors& tensors) {
  for (const Tensor& each : tensors) {
    if (!each.ok()) throw EarlierError(each.status());
  }
}

const Literal& ValuesIn(const Tensor& tensor) {
  const TensorState& state = StateOf(tensor);
  if (!state.error.ok()) throw EarlierError(state.error);
  if (!state.literal)
    Fail("a traced {} has no values; they exist only in what the compiled function returns", ToString(state.shape));
  return *state.literal;
}

}  // namespace tensor

Tensor::Tensor(const ArrayView& view) {
  const Status status = Guard([&] { *this = tensor::Holding(tensor::Gathered(view), view.rank == 0); });
  if (!status.ok()) *this = internal::FailedTensor(status);
}

Tensor::Tensor(std::initializer_list<Tensor> parts, CallSite site) : Tensor(Stack(Tensors(parts), 0, site)) {}

Tensor::Tensor(Literal array) {
  const Status status = Guard([&] {
    if (array.shape().is_tuple()) Fail("a tensor is an array, but the literal is {}", ingot::ToString(array.shape()));
    *this = tensor::Holding(
        array.shape() == WithDefaultLayout(array.shape()) ? std::move(array) : WithDefaultLayout(array), false);
  });
  if (!status.ok()) *this = internal::FailedTensor(status);
}

bool Tensor::ok() const { return tensor::StateOf(*this).error.ok(); }
Status Tensor::status() const { return tensor::StateOf(*this).error; }
const Shape& Tensor::shape() const { return tensor::StateOf(*this).shape; }
int64 Tensor::size() const { return ok() ? ElementCount(shape()) : 0; }

int64 Tensor::size(int64 axis, CallSite site) const {
  int64 found = 0;
  const Tensors failure = tensor::Attempt({"size", site}, {*this}, [&] {
    tensor::ThrowErrors({*this});
    found = dimensions()[ops::AxisOf(axis, rank())];
    return Tensors();
  });
  if (!failure.empty() && ok() && !internal::IsTracing()) internal::Die(failure[0].status().message());
  return found;
}

const Literal& Tensor::literal() const {
  if (const Status status = Guard([&] { tensor::ValuesIn(*this); }); !status.ok()) internal::Die(status.message());
  return *state_->literal;
}

Status Tensor::Write(const ArrayView& destination, bool converts, CallSite site) const {
  const Tensors failure = tensor::Attempt({converts ? "As" : "CopyTo", site}, {*this}, [&] {
    const Literal& given = tensor::ValuesIn(*this);
    const bool keeps_type = type() == destination.type || !(converts || tensor::Adopts(*this, destination.type));
    const Tensor converted =
        keeps_type ? *this
                   : tensor::Evaluated(tensor::Conversion(given.shape(), destination.type), {*this}, {false})[0];
    tensor::ExpectFits(converted.shape(), destination);
    tensor::Scatter(tensor::ValuesIn(converted), destination);
    return Tensors();
  });
  return failure.empty() ? Status() : failure[0].status();
}

std::string Tensor::ToString() const {
  return !ok()             ? "error: " + status().message()
         : state_->literal ? state_->literal->ToString()
                           : "traced " + ingot::ToString(shape());
}

}  // namespace ingot
