#include "formats/checks.h"

#include <charconv>
#include <cmath>
#include <cstring>

#include "formats/array_text.h"

namespace ingot::formats {
namespace {

bool Agree(std::string_view check, double tolerance, PrimitiveType type, uint64 a, uint64 b) {
  if (!IsFloat(type)) return a == b;
  if (check == kExpectClose) return static_cast<double>(UlpDistance(type, a, b)) <= tolerance;
  const double x = DecodeFloat(type, a);
  const double y = DecodeFloat(type, b);
  return x == y || (std::isnan(x) && std::isnan(y)) || std::abs(x - y) <= tolerance;
}

// Complex numbers become pairs of reals.
Literal RealParts(const Shape& shape, const void* data) {
  const PrimitiveType part = RealTypeOf(shape.element_type());
  Literal parts(ArrayShape(part, {ByteSize(shape) / ByteWidth(part)}));
  if (!parts.bytes().empty()) std::memcpy(parts.bytes().data(), data, parts.bytes().size());
  return parts;
}

}  // namespace

void AddCheck(ir::Builder& b, std::string_view name, ir::Value actual, ir::Value expected, double tolerance,
              const ir::Location& place) {
  if (actual->shape != expected->shape || actual->shape.is_tuple()) {
    Fail("expected two arrays of one shape, found {} and {}", ToString(actual->shape), ToString(expected->shape));
  }
  const ir::HostCallSite site{.name = std::string(name),
                              .config = fmt::format("{} {}", tolerance, place.ToString()),
                              .operand_shapes = {actual->shape, expected->shape}};
  b.Emit(ir::Op::kHostCall, {actual, expected}, ir::HostCallSpec{site, Shape()});
}

bool IsCheck(const ir::HostCallSite& site) {
  return site.kind == ir::HostCallKind::kCustomCall &&
         (site.name == kExpectEqual || site.name == kExpectClose || site.name == kExpectAlmostEqual) &&
         site.operand_shapes.size() == 2 && site.operand_shapes[0] == site.operand_shapes[1] &&
         !site.operand_shapes[0].is_tuple() && Leaves(site.result_shape).empty();
}

void RunCheck(const ir::HostCallSite& site, const void* const* operands) {
  double tolerance = 0;
  std::from_chars(site.config.data(), site.config.data() + site.config.size(), tolerance);
  const std::string place = site.config.substr(site.config.find(' ') + 1);
  const Shape& shape = site.operand_shapes[0];
  const Literal actual = RealParts(shape, operands[0]);
  const Literal expected = RealParts(shape, operands[1]);
  const PrimitiveType type = actual.shape().element_type();
  const int64 count = ElementCount(actual.shape());
  int64 first = 0;
  int64 wrong = 0;
  for (int64 i = count - 1; i >= 0; --i) {
    if (!Agree(site.name, tolerance, type, ElementBits(actual, i), ElementBits(expected, i))) {
      first = i;
      ++wrong;
    }
  }
  if (wrong == 0) return;
  const bool complex = IsComplex(shape.element_type());
  const std::string_view part = !complex ? "" : first % 2 == 0 ? "the real part of " : "the imaginary part of ";
  Fail("{}: {}: {} of {} values of {} differ; {}element {} is {}, expected {}", place, site.name, wrong, count,
       ToString(shape), part, complex ? first / 2 : first, PrintElement(actual, first), PrintElement(expected, first));
}

uint64 UlpDistance(PrimitiveType type, uint64 a, uint64 b) {
  const double x = DecodeFloat(type, a);
  const double y = DecodeFloat(type, b);
  if (x == y || (std::isnan(x) && std::isnan(y))) return 0;
  if (!std::isfinite(x) || !std::isfinite(y)) return std::numeric_limits<uint64>::max();
  const uint64 sign = InfoOf(type).format.has_sign ? uint64{1} << (InfoOf(type).bits - 1) : 0;
  const uint64 a_size = a & ~sign;
  const uint64 b_size = b & ~sign;
  return ((a ^ b) & sign) != 0 ? a_size + b_size : std::max(a_size, b_size) - std::min(a_size, b_size);
}

}  // namespace ingot::formats
