#include "ir/graph.h"

#include <cstring>

namespace ingot::ir {

bool ConstantValue::operator==(const ConstantValue& other) const {
  if (literal == other.literal) return true;
  const std::span<const std::byte> bytes = literal->bytes();
  return literal->shape() == other.literal->shape() &&
         (bytes.empty() || std::memcmp(bytes.data(), other.literal->bytes().data(), bytes.size()) == 0);
}

std::string Location::ToString() const {
  std::string text = file ? *file : "";
  if (line <= 0) return text;
  text += (text.empty() ? "" : ":") + std::to_string(line);
  return column > 0 ? text + ":" + std::to_string(column) : text;
}

bool Node::HasEffects() const {
  if (op == Op::kHostCall) return Get<HostCallSpec>().site.has_effects;
  return op == Op::kRng || std::ranges::any_of(regions, [](const GraphPtr& region) { return region->has_effects(); });
}

Values Mapped(Values nodes, const Values& table) {
  for (Value& node : nodes) node = table[node->id];
  return nodes;
}

std::vector<Shape> ShapesOf(std::span<const Value> values) {
  std::vector<Shape> shapes;
  shapes.reserve(values.size());
  for (Value value : values) shapes.push_back(value->shape);
  return shapes;
}

Shape PackedShape(const std::vector<Shape>& shapes) {
  return shapes.size() == 1 ? shapes[0] : ShapeUtil::MakeTupleShape(shapes);
}

}  // namespace ingot::ir
