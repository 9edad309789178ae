// Dot and Convolution. The operands are first put in a standard order, in a type that is wide enough for sums.
#include "interpreter/arrays.h"
#include "interpreter/element.h"

namespace ingot::interpreter {
namespace {

template <class Sum>
std::vector<Sum> Widened(const Literal& x, const Dims& order, PrimitiveType result_type) {
  const Literal ordered = Transposed(x, order);
  const Reader elements(ordered);
  const PrimitiveType type = WorkingType(result_type);
  std::vector<Sum> values(ElementCount(x.shape()));
  for (int64 i = 0; i < std::ssize(values); ++i) {
    const Element element = ConvertElement(elements[i], x.shape().element_type(), type);
    if constexpr (std::is_integral_v<Sum>) {
      values[i] = element.bits;
    } else if constexpr (std::is_floating_point_v<Sum>) {
      values[i] = DecodeFloat(type, element.bits);
    } else {
      values[i] = ComplexValue(type, element);
    }
  }
  return values;
}

// Stores the sums, and clears them for the next row.
template <class Sum>
void FinishRow(std::vector<Sum>& sums, Literal& result, int64 row) {
  const PrimitiveType type = result.shape().element_type();
  int64 position = row * std::ssize(sums);
  for (Sum& sum : sums) {
    if constexpr (std::is_integral_v<Sum>) {
      Store(result, position++, ConvertElement({sum}, U64, type));
    } else {
      Store(result, position++, RoundComplex(type, sum));
    }
    sum = 0;
  }
}

template <class Sum>
void AddMultiple(Sum* __restrict sums, Sum factor, const Sum* row, int64 count) {
  for (int64 i = 0; i < count; ++i) {
    if constexpr (std::is_same_v<Sum, WideComplex>) {
      sums[i] += Multiply(factor, row[i]);
    } else {
      sums[i] += factor * row[i];
    }
  }
}

template <class Sum>
Literal Dot(const ir::Node& node, const Literal& lhs, const Literal& rhs) {
  const auto& spec = node.Get<ir::DotSpec>();
  const Dims& lhs_dims = lhs.shape().dimensions();
  const Dims& rhs_dims = rhs.shape().dimensions();
  const Dims lhs_free = Complement(std::ssize(lhs_dims), Joined(spec.lhs_batch, spec.lhs_contracting));
  const Dims rhs_free = Complement(std::ssize(rhs_dims), Joined(spec.rhs_batch, spec.rhs_contracting));
  const Dims row_dims = Joined(spec.lhs_batch, lhs_free);
  const auto a = Widened<Sum>(lhs, Joined(row_dims, spec.lhs_contracting), node.type());
  const auto b = Widened<Sum>(rhs, Joined(Joined(spec.rhs_batch, spec.rhs_contracting), rhs_free), node.type());
  const int64 rows_per_batch = Product(Pick(lhs_dims, lhs_free));
  const int64 depth = Product(Pick(lhs_dims, spec.lhs_contracting));
  const int64 columns = Product(Pick(rhs_dims, rhs_free));

  Literal result = AllocateLiteral(ArrayShape(node.type(), Joined(Pick(lhs_dims, row_dims), Pick(rhs_dims, rhs_free))));
  std::vector<Sum> sums(columns);
  for (int64 row = 0, rows = node.size() / columns; row < rows; ++row) {
    const Sum* matrix = b.data() + row / rows_per_batch * depth * columns;
    for (int64 k = 0; k < depth; ++k) AddMultiple(sums.data(), a[row * depth + k], matrix + k * columns, columns);
    FinishRow(sums, result, row);
  }
  return spec.permutation.empty() ? std::move(result) : Transposed(result, spec.permutation);
}

template <class Sum>
Literal Convolution(const ir::Node& node, const Literal& lhs, const Literal& rhs) {
  const auto& spec = node.Get<ir::ConvolutionSpec>();
  const Dims spatial = Sequence(std::ssize(spec.window), 2);
  const Dims features_last = Joined(Joined({0}, spatial), {1});
  const auto input = Widened<Sum>(lhs, Pick(spec.input, features_last), node.type());
  const auto kernel = Widened<Sum>(rhs, Pick(spec.kernel, Joined(spatial, {1, 0})), node.type());
  const Dims input_sizes = Pick(lhs.shape().dimensions(), Pick(spec.input, spatial));
  const Dims kernel_sizes = Pick(rhs.shape().dimensions(), Pick(spec.kernel, spatial));
  const Dims output_sizes = Pick(node.dims(), Pick(spec.output, spatial));
  const int64 batch = node.dims()[spec.output[0]];
  const int64 outputs = node.dims()[spec.output[1]];
  const int64 features = lhs.shape().dimensions()[spec.input[1]];
  const int64 groups = spec.feature_groups * spec.batch_groups;
  const int64 group_inputs = features / spec.feature_groups;
  const int64 group_outputs = outputs / groups;
  const int64 image_size = Product(input_sizes) * features;
  const int64 group_stride = spec.batch_groups > 1 ? batch * image_size : group_inputs;

  const Dims output_order = Pick(spec.output, features_last);
  Literal result = AllocateLiteral(ArrayShape(node.type(), Pick(node.dims(), output_order)));
  std::vector<Sum> sums(outputs);
  Dims which(spatial.size());
  Dims tap(spatial.size());
  Dims cell(spatial.size());
  const int64 rows_per_image = Product(output_sizes);
  for (int64 row = 0; row < batch * rows_per_image; ++row, NextIndex(which, output_sizes)) {
    const Sum* weights = kernel.data();
    for (; weights != kernel.data() + kernel.size(); weights += group_inputs * outputs, NextIndex(tap, kernel_sizes)) {
      for (size_t i = 0; i < tap.size(); ++i) cell[i] = spec.window[i].reversed ? kernel_sizes[i] - 1 - tap[i] : tap[i];
      const int64 position = WindowCell(spec.window, input_sizes, which, cell);
      const int64 start = row / rows_per_image * image_size + position * features;
      for (int64 group = 0; group < groups; ++group) {
        for (int64 i = 0; i < group_inputs; ++i) {
          const Sum value = position < 0 ? Sum{0} : input[start + group * group_stride + i];
          AddMultiple(&sums[group * group_outputs], value, weights + i * outputs + group * group_outputs,
                      group_outputs);
        }
      }
    }
    FinishRow(sums, result, row);
  }
  return Transposed(result, InversePermutation(output_order));
}

template <class Sum>
Literal Contract(const ir::Node& node, const Operands& operands) {
  return (node.op == ir::Op::kDot ? Dot<Sum> : Convolution<Sum>)(node, *operands[0], *operands[1]);
}

}  // namespace

Literal EvaluateContraction(const ir::Node& node, const Operands& operands) {
  if (node.size() == 0) return Literal(node.shape);
  if (IsComplex(node.type())) return Contract<WideComplex>(node, operands);
  if (node.type() == F64) return Contract<Wide>(node, operands);
  return IsFloat(node.type()) ? Contract<double>(node, operands) : Contract<uint64>(node, operands);
}

}  // namespace ingot::interpreter
