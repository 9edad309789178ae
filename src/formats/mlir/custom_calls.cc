#include "formats/mlir/custom_calls.h"

#include "base/error.h"
#include "formats/factorizations.h"
#include "formats/host_calls.h"
#include "formats/mlir/ffi_settings.h"
#include "formats/scanner.h"

namespace ingot::formats::mlir {
namespace {

const std::vector<Attribute>& ListOrNothing(const Attribute& attributes, std::string_view key) {
  static const std::vector<Attribute> nothing;
  const Attribute* list = attributes.Find(key);
  if (list != nullptr && list->kind != Attribute::Kind::kList) Fail("the attribute '{}' must be a list", key);
  return list != nullptr ? list->items : nothing;
}

// All that the target may be told besides its arrays, as text. A lone string stays as it is.
std::string SettingsOf(const Attribute& attributes) {
  attributes.Find("api_version");  // the application's function has one signature, whatever XLA's would have
  std::vector<const Attribute*> settings;
  for (const Attribute& item : attributes.items) {
    const bool is_for_target = item.name.find('.') == std::string::npos || item.name == "mhlo.backend_config" ||
                               item.name == "mhlo.frontend_attributes" || item.name == "mhlo.literal";
    const bool is_empty = item.kind == Attribute::Kind::kString && item.text.empty();
    if (is_for_target && !is_empty && !item.was_found) settings.push_back(&item);
  }
  if (settings.size() == 1 && settings[0]->name == "backend_config" && settings[0]->kind == Attribute::Kind::kString)
    return settings[0]->text;
  std::string text;
  for (const Attribute* setting : settings) {
    try {
      text += fmt::format("{}{} = {}", text.empty() ? "" : ", ", setting->name, setting->ToText());
    } catch (const Error& error) {
      Unsupported("the attribute '{}' cannot be passed on: {}", Excerpt(setting->name), error.what());
    }
  }
  return text;
}

// The dimensions of one of the operands or results, from the most major.
Dims StoredOrder(const Site& s, const char* key, size_t number, const Shape& shape) {
  const std::vector<Attribute>& layouts = ListOrNothing(s.attributes, key);
  if (number >= layouts.size() || shape.is_tuple()) return {};
  Dims order = layouts[number].AsIntegers();
  std::ranges::reverse(order);
  if (!std::ranges::is_permutation(order, Sequence(shape.rank())))
    Fail("{} cannot have the layout {}", ToString(shape), ListToString(order));
  return std::ranges::is_sorted(order) ? Dims() : order;
}

}  // namespace

std::optional<ir::Values> ConvertFactorization(Site& s, const std::string& target) {
  if (!IsLapackCall(target) && !target.starts_with("ingot.")) return std::nullopt;
  const auto own = std::ranges::find(s.attributes.items, "backend_config", &Attribute::name);
  const std::string text = own != s.attributes.items.end() && own->kind == Attribute::Kind::kString ? own->text : "";
  if (const auto settings = PrimitiveSettings(target, text)) return JaxPrimitive(s.b, *settings, s.operands);
  if (!IsLapackCall(target)) return std::nullopt;
  LapackSite site{target, s.operands, {}, text, [&](std::string_view key) {
                    const Attribute* settings = s.attributes.Find("mhlo.backend_config");
                    return (settings != nullptr ? *settings : s.attributes.At("backend_config")).At(key).AsInteger();
                  }};
  for (const ShapePtr& result : s.results) site.declared = Joined(std::move(site.declared), Leaves(*result));
  const ir::Values results = LapackCall(s.b, site);
  return s.results.size() == 1 ? ir::Values{s.b.Pack(results)} : results;
}

ir::Values KeepCustomCall(Site& s, const std::string& target) {
  const bool is_ffi = s.calls == CustomCalls::kFfi && target != kPythonCall && target != ir::kKeepAlive;
  bool is_row_major = ListOrNothing(s.attributes, "result_tilings").empty();
  for (const char* key : {"operand_layouts", "result_layouts"}) {
    for (const Attribute& layout : ListOrNothing(s.attributes, key))
      is_row_major = is_row_major && (is_ffi || std::ranges::is_sorted(layout.AsIntegers(), std::greater()));
  }
  // A handler is told an array's own dimensions, whatever the order of its elements.
  for (size_t i = 0; i < s.operands.size(); ++i) {
    ir::Value& x = s.operands[i];
    if (const Dims order = StoredOrder(s, "operand_layouts", i, x->shape); !order.empty())
      x = s.b.Reshape(s.b.Transpose(x, order), x->dims());
  }
  std::vector<Shape> shapes;
  for (const ShapePtr& result : s.results) shapes.push_back(*result);
  ir::HostCallSite site{.name = target,
                        .operand_shapes = ir::ShapesOf(s.operands),
                        .result_shape = ir::PackedShape(shapes),
                        .has_effects = s.attributes.IntegerOr("has_side_effect", 0) != 0,
                        .device = s.attributes.IntegerOr("ingot.device", 0)};
  for (const Attribute& alias : ListOrNothing(s.attributes, "output_operand_aliases")) {
    AddAlias(site, alias.IntegersOr("output_tuple_indices"),
             Joined({alias.IntegerOr("operand_index", 0)}, alias.IntegersOr("operand_tuple_indices")));
  }
  if (is_ffi) {
    const Attribute* settings = s.attributes.Find("mhlo.backend_config");
    if (settings == nullptr) settings = s.attributes.Find("backend_config");
    if (settings == nullptr || settings->kind != Attribute::Kind::kDictionary) RefuseCustomCall(target);
    site.config = FfiSettings(*settings);
    for (const char* key : {"api_version", "backend_config"}) s.attributes.Find(key);
  } else {
    site.config = target == kPythonCall ? s.attributes.StringOr("backend_config") : SettingsOf(s.attributes);
  }
  ir::Values results = s.b.Unpack(CustomCall(s.b, site, s.operands, is_row_major), std::ssize(shapes));
  for (size_t i = 0; i < results.size(); ++i) {
    if (const Dims order = StoredOrder(s, "result_layouts", i, shapes[i]); !order.empty())
      results[i] = s.b.Transpose(s.b.Reshape(results[i], Pick(results[i]->dims(), order)), InversePermutation(order));
  }
  return results;
}

}  // namespace ingot::formats::mlir
