#include "backends/gpu/matrix_products.h"

#include "base/error.h"
#include "ir/rewrite.h"
#include "passes/simplify/simplifier.h"

namespace ingot::gpu {
namespace {

using ir::Op;

constexpr std::string_view kTarget = "ingot.matrix_product";
// A smaller product gains more from having its neighbours fused into it.
constexpr int64 kMinSide = 16;
constexpr double kMinMultiplies = 1 << 23;
constexpr int64 kMaxSide = (int64{1} << 31) - 1;

bool HasLibraryTypes(PrimitiveType type, PrimitiveType result) {
  if (type == F16 || type == BF16) return result == type || result == F32;
  return (type == F32 || type == F64) && result == type;
}

// The operand as a batch of matrices, and whether they are in the order [second, first] because that saves a transpose.
std::pair<ir::Value, bool> AsMatrices(ir::Builder& builder, ir::Value x, const Dims& batch, const Dims& first,
                                      const Dims& second) {
  const ir::Value flipped = builder.Transpose(x, Joined(Joined(batch, second), first));
  const ir::Value straight = builder.Transpose(x, Joined(Joined(batch, first), second));
  const bool flips = straight->op == Op::kTranspose && flipped->op != Op::kTranspose;
  return {flips ? flipped : straight, flips};
}

ir::Value Extract(ir::Builder& builder, const passes::Rebuilding& item, std::vector<MatrixProduct>& products) {
  const ir::Node& node = item.node;
  if (node.op == Op::kHostCall && MatrixProductOf(node.Get<ir::HostCallSpec>().site))
    Fail("{}: the custom call '{}' is Ingot's own", node.location.ToString(), kTarget);
  if (node.op != Op::kDot) return nullptr;
  const auto& spec = node.Get<ir::DotSpec>();
  const ir::Value a = item.operands[0];
  const ir::Value b = item.operands[1];
  const Dims rows = Complement(a->rank(), Joined(spec.lhs_batch, spec.lhs_contracting));
  const Dims columns = Complement(b->rank(), Joined(spec.rhs_batch, spec.rhs_contracting));
  const Dims dims = Joined(Pick(a->dims(), Joined(spec.lhs_batch, rows)), Pick(b->dims(), columns));
  const auto size = [](ir::Value x, const Dims& dimensions) { return Product(Pick(x->dims(), dimensions)); };
  MatrixProduct product{a->type(),     node.type(),      size(a, spec.lhs_batch),
                        size(a, rows), size(b, columns), size(a, spec.lhs_contracting)};
  if (!HasLibraryTypes(product.type, product.result_type) || spec.fourier != 0 ||
      std::min({product.rows, product.columns, product.depth}) < kMinSide ||
      std::max({product.batch, product.rows, product.columns, product.depth}) > kMaxSide ||
      static_cast<double>(node.size()) * static_cast<double>(product.depth) < kMinMultiplies)
    return nullptr;

  ir::Values operands(2);
  std::tie(operands[0], product.a_is_transposed) = AsMatrices(builder, a, spec.lhs_batch, rows, spec.lhs_contracting);
  std::tie(operands[1], product.b_is_transposed) =
      AsMatrices(builder, b, spec.rhs_batch, spec.rhs_contracting, columns);
  product.allows_tf32 = spec.allows_tf32;
  const Shape shape = ArrayShape(node.type(), dims);
  const ir::HostCallSite site{ir::HostCallKind::kCustomCall,
                              std::string(kTarget),
                              std::to_string(products.size()),
                              {operands[0]->shape, operands[1]->shape},
                              shape,
                              false};
  products.push_back(product);
  const ir::Value result = builder.Emit(Op::kHostCall, operands, ir::HostCallSpec{site, shape});
  return spec.permutation.empty() ? result : builder.Transpose(result, spec.permutation);
}

}  // namespace

ir::GraphPtr ExtractMatrixProducts(const ir::GraphPtr& graph, std::vector<MatrixProduct>& products) {
  return passes::Rebuild(graph, [&](passes::Simplifier& builder, const passes::Rebuilding& item) {
    return Extract(builder, item, products);
  });
}

std::optional<int64> MatrixProductOf(const ir::HostCallSite& site) {
  if (site.kind != ir::HostCallKind::kCustomCall || site.name != kTarget) return std::nullopt;
  return std::strtoll(site.config.c_str(), nullptr, 10);
}

}  // namespace ingot::gpu
