#include "aot/interface.h"

#include "base/error.h"
#include "formats/host_calls.h"

namespace ingot::aot {
namespace {

std::string Stem(const ir::HostCallSite& site) {
  switch (site.kind) {
    case ir::HostCallKind::kInfeed: return "infeed";
    case ir::HostCallKind::kOutfeed: return "outfeed";
    case ir::HostCallKind::kTrace: return Identifier("trace " + site.name);
    case ir::HostCallKind::kCustomCall: return Identifier("call " + site.name);
    default: Unsupported("a program that communicates with other devices cannot be compiled ahead of time");
  }
}

}  // namespace

std::string Identifier(std::string_view text) {
  constexpr size_t kLongest = 200;
  std::string identifier;
  for (const char c : text.substr(0, kLongest)) {
    if ((c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9')) {
      identifier += c;
    } else if (!identifier.empty() && !identifier.ends_with('_')) {
      identifier += '_';
    }
  }
  if (identifier.ends_with('_')) identifier.pop_back();
  return identifier;
}

std::string Upper(std::string text) {
  for (char& c : text) c = c >= 'a' && c <= 'z' ? static_cast<char>(c - 'a' + 'A') : c;
  return text;
}

size_t Interface::ImportFor(const ir::HostCallSite& site) {
  if (ir::DoesNothing(site)) return EntryInterface::kNoImport;
  if (site.kind == ir::HostCallKind::kAssert) return EntryInterface::kAssertion;
  if (const auto known = std::ranges::find(imports, site, &Import::site); known != imports.end())
    return known - imports.begin();
  const std::string stem = name + "_" + Stem(site);
  std::string symbol = stem;
  const auto is_taken = [&] {
    return std::ranges::count(imports, symbol, &Import::symbol) > 0 ||
           std::ranges::any_of(entries, [&](const EntryInterface& entry) { return RunSymbol(entry) == symbol; });
  };
  for (int number = 2; is_taken(); ++number) symbol = fmt::format("{}_{}", stem, number);
  imports.push_back({symbol, site, Leaves(ShapeUtil::MakeTupleShape(site.operand_shapes)), Leaves(site.result_shape)});
  return imports.size() - 1;
}

}  // namespace ingot::aot
