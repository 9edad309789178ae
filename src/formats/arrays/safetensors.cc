// A .safetensors file is the length of a JSON header, that header, and the bytes of the arrays.
#include <nlohmann/json.hpp>

#include "formats/arrays/arrays.h"
#include "formats/scanner.h"

namespace ingot::formats {
namespace {

using Json = nlohmann::json;

struct TensorType {
  std::string_view name;
  PrimitiveType type;
};
constexpr TensorType kTensorTypes[] = {{"BOOL", PRED},
                                       {"I8", S8},
                                       {"I16", S16},
                                       {"I32", S32},
                                       {"I64", S64},
                                       {"U8", U8},
                                       {"U16", U16},
                                       {"U32", U32},
                                       {"U64", U64},
                                       {"F16", F16},
                                       {"BF16", BF16},
                                       {"F32", F32},
                                       {"F64", F64},
                                       {"C64", C64},
                                       {"F8_E5M2", F8E5M2},
                                       {"F8_E4M3", F8E4M3FN},
                                       {"F8_E8M0", F8E8M0FNU},
                                       {"F8_E5M2FNUZ", F8E5M2FNUZ},
                                       {"F8_E4M3FNUZ", F8E4M3FNUZ}};

Dims Sizes(const Json& entry, const char* key) {
  const auto list = entry.find(key);
  if (list == entry.end() || !list->is_array()) Fail("expected a list as its '{}'", key);
  Dims sizes;
  for (const Json& size : *list) {
    if (!size.is_number_unsigned() || size.get<int64>() < 0) Fail("expected sizes in its '{}'", key);
    sizes.push_back(size.get<int64>());
  }
  return sizes;
}

Literal ReadTensor(const Json& entry, std::string_view data, const MappedFile* file) {
  const auto name = entry.find("dtype");
  if (name == entry.end() || !name->is_string()) Fail("expected a string as its 'dtype'");
  const std::string& type_name = name->get_ref<const std::string&>();
  const TensorType* type = std::ranges::find(kTensorTypes, type_name, &TensorType::name);
  if (type == std::end(kTensorTypes)) Unsupported("the type '{}' is not supported", Excerpt(type_name));
  const Dims range = Sizes(entry, "data_offsets");
  if (range.size() != 2 || range[0] > range[1]) Fail("expected a start and an end as its 'data_offsets'");
  return ArrayFromBytes(ArrayShape(type->type, Sizes(entry, "shape")), ReadRange(data, range[0], range[1] - range[0]),
                        file);
}

}  // namespace

std::vector<StoredArray> ReadSafetensors(std::string_view bytes, const MappedFile* file) {
  const std::string_view text = ReadRange(bytes, 8, ReadUnsigned(bytes, 0, 8));
  const std::string_view data = bytes.substr(8 + text.size());
  const Json header = Json::parse(text, nullptr, /*allow_exceptions=*/false);
  if (!header.is_object()) Fail("its header is not a JSON object");
  std::vector<StoredArray> arrays;
  size_t stored = 0;
  for (const auto& [name, entry] : header.items()) {
    if (name == "__metadata__") continue;
    try {
      arrays.push_back({name, ReadTensor(entry, data, file)});
    } catch (const Error& error) {
      throw Error(error.code(), fmt::format("{}: {}", Excerpt(name), error.what()));
    }
    stored += arrays.back().literal.bytes().size();
    if (stored > data.size()) Fail("it is damaged: its arrays overlap");
  }
  return arrays;
}

void WriteSafetensors(const std::string& path, const std::vector<StoredArray>& arrays) {
  Json header = Json::object();
  std::vector<std::string_view> pieces;
  size_t end = 0;
  for (const StoredArray& array : arrays) {
    const Shape& shape = array.literal.shape();
    const TensorType* type = std::ranges::find(kTensorTypes, shape.element_type(), &TensorType::type);
    if (type == std::end(kTensorTypes)) Unsupported("{}: a .safetensors file cannot hold {}", path, ToString(shape));
    const std::span<const std::byte> bytes = array.literal.bytes();
    header[array.name] = {
        {"dtype", type->name}, {"shape", shape.dimensions()}, {"data_offsets", {end, end + bytes.size()}}};
    pieces.emplace_back(reinterpret_cast<const char*>(bytes.data()), bytes.size());
    end += bytes.size();
  }
  std::string text = header.dump(-1, ' ', false, Json::error_handler_t::replace);
  text.resize(RoundUp(std::ssize(text), 8), ' ');  // so that readers can map the arrays
  const uint64 length = text.size();
  FileWriter writer;
  writer.Add(path, Joined({{reinterpret_cast<const char*>(&length), sizeof(length)}, text}, pieces));
  writer.Commit();
}

}  // namespace ingot::formats
