#include "formats/onnx/padding.h"

namespace ingot::formats::onnx {
namespace {

bool IsPadded(const Tensor& tensor) { return tensor.count.value != nullptr; }

// Where the padded axis of one input is in the node's output, if it stays apart.
class AxisFollower {
 public:
  AxisFollower(const Operator& known, Scope& scope, const Node& node, const Tensors& inputs, size_t padded)
      : known_(known),
        scope_(scope),
        node_(node),
        inputs_(inputs),
        padded_(padded),
        axis_(inputs[padded].padded_axis) {}

  std::optional<int64> Follow() const {
    const auto is_array = [](const Tensor& input) { return input.array.value != nullptr; };
    if (!std::ranges::all_of(inputs_, is_array) || inputs_[padded_].array->dims()[axis_] < 2) return {};
    if ((known_.traits & Operator::kElementwise) != 0) return ThroughBroadcast();
    if (node_.type == "Concat")
      return std::ranges::all_of(inputs_,
                                 [&](const Tensor& input) { return IsAlike(input) && input.padded_axis == axis_; }) &&
                     Axis() != axis_
                 ? std::optional(axis_)
                 : std::nullopt;
    if (std::ranges::count_if(inputs_, IsPadded) > 1) return {};
    if (node_.type == "Gather" && inputs_.size() == 2) {
      if (padded_ == 1) return Axis() + axis_;
      return axis_ == Axis() ? std::nullopt : std::optional(axis_ < Axis() ? axis_ : axis_ + RankOf(1) - 1);
    }
    if (node_.type == "GatherND")
      return padded_ == 1 && axis_ < RankOf(1) - 1 && node_.attributes.empty() ? std::optional(axis_) : std::nullopt;
    return padded_ == 0 ? ThroughView() : std::nullopt;
  }

 private:
  int64 RankOf(size_t input) const { return inputs_[input].array->rank(); }
  bool IsAlike(const Tensor& input) const { return input.count.value == inputs_[padded_].count.value; }

  // From an input that is known, or else from an attribute.
  std::optional<Dims> List(std::string_view attribute, size_t input = SIZE_MAX) const {
    if (input < inputs_.size()) {
      const Array known = scope_.bench().IfKnown(Convert(inputs_[input].array, S64));
      return known ? std::optional(Dims(known->data<int64>().begin(), known->data<int64>().end())) : std::nullopt;
    }
    const auto found = std::ranges::find(node_.attributes, attribute, &Attribute::name);
    const Attribute* given = found == node_.attributes.end() ? nullptr : scope_.Resolve(*found);
    return given != nullptr && !given->integers.empty() ? std::optional(given->integers) : std::nullopt;
  }

  int64 Axis() const { return ops::AxisOf(List("axis").value_or(Dims{0})[0], RankOf(0)); }

  std::optional<int64> ThroughBroadcast() const {
    const int64 from_end = RankOf(padded_) - axis_;
    int64 rank = 0;
    for (const Tensor& input : inputs_) {
      const int64 axis = input.array->rank() - from_end;
      if (IsPadded(input) ? !IsAlike(input) || input.padded_axis != axis : axis >= 0 && input.array->dims()[axis] != 1)
        return {};
      rank = std::max(rank, input.array->rank());
    }
    return rank - from_end;
  }

  std::optional<int64> ThroughView() const {
    if (node_.type == "Transpose") {
      const std::optional<Dims> order = List("perm");
      return order ? std::ranges::find(*order, axis_) - order->begin() : RankOf(0) - 1 - axis_;
    }
    const std::optional<Dims> given = List("axes", node_.type == "Slice" ? 3 : 1);
    if (!given) return {};
    if (node_.type == "Unsqueeze")
      return Complement(RankOf(0) + std::ssize(*given), ops::AxesOf(*given, RankOf(0) + std::ssize(*given)))[axis_];
    if (node_.type != "Squeeze" && node_.type != "Slice") return {};
    const Dims axes = ops::AxesOf(*given, RankOf(0));
    if (Contains(axes, axis_)) return {};
    return node_.type == "Slice" ? axis_ : axis_ - (std::ranges::lower_bound(axes, axis_) - axes.begin());
  }

  const Operator& known_;
  Scope& scope_;
  const Node& node_;
  const Tensors& inputs_;
  size_t padded_;
  int64 axis_;
};

}  // namespace

Tensors ApplyToPadded(const Operator& known, Scope& scope, const Node& node, Tensors inputs) {
  const size_t padded = std::ranges::find_if(inputs, IsPadded) - inputs.begin();
  if (padded == inputs.size()) return Site::Apply(known, scope, node, inputs);
  const Tensor first = inputs[padded];
  const std::optional<int64> axis =
      scope.bench().IfKnown(first.count) ? std::nullopt : AxisFollower(known, scope, node, inputs, padded).Follow();
  for (Tensor& input : inputs) {
    if (!IsPadded(input)) continue;
    // Zeros are harmless as indices.
    const Expr positions = ops::Iota(scope.bench(), S64, input.array->dims(), input.padded_axis);
    input = axis ? Where(Less(positions, input.count), input.array, 0) : scope.bench().Trimmed(input);
  }
  Tensors outputs = Site::Apply(known, scope, node, inputs);
  for (Tensor& output : outputs) output = axis ? ops::Bounded{output.array, *axis, first.count} : output;
  return outputs;
}

}  // namespace ingot::formats::onnx
