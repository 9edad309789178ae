#include "formats/onnx/arrays.h"

#include <charconv>
#include <cstring>
#include <filesystem>

#include "base/error.h"
#include "formats/protobuf.h"

namespace ingot::formats::onnx {
namespace {

namespace fs = std::filesystem;

constexpr int64 kString = 8;
// By ONNX's number. A tuple stands for what has no element type here.
constexpr std::pair<PrimitiveType, std::string_view> kTypes[] = {{TUPLE, "undefined"},
                                                                 {F32, "float"},
                                                                 {U8, "uint8"},
                                                                 {S8, "int8"},
                                                                 {U16, "uint16"},
                                                                 {S16, "int16"},
                                                                 {S32, "int32"},
                                                                 {S64, "int64"},
                                                                 {TUPLE, "string"},
                                                                 {PRED, "bool"},
                                                                 {F16, "float16"},
                                                                 {F64, "double"},
                                                                 {U32, "uint32"},
                                                                 {U64, "uint64"},
                                                                 {C64, "complex64"},
                                                                 {C128, "complex128"},
                                                                 {BF16, "bfloat16"},
                                                                 {F8E4M3FN, "float8e4m3fn"},
                                                                 {F8E4M3FNUZ, "float8e4m3fnuz"},
                                                                 {F8E5M2, "float8e5m2"},
                                                                 {F8E5M2FNUZ, "float8e5m2fnuz"},
                                                                 {U4, "uint4"},
                                                                 {S4, "int4"},
                                                                 {F4E2M1FN, "float4e2m1"},
                                                                 {F8E8M0FNU, "float8e8m0"},
                                                                 {U2, "uint2"},
                                                                 {S2, "int2"},
                                                                 {F6E2M3FN, "float6e2m3"},
                                                                 {F6E3M2FN, "float6e3m2"}};

std::string_view ElementName(int64 number) {
  return kTypes[number > 0 && number < std::ssize(kTypes) ? number : 0].second;
}

// Elements of `bits` each, from the low end of each byte. The file lets go of them as they are read.
Literal Unpacked(const Shape& shape, std::string_view bytes, int64 bits, const MappedFile* file) {
  constexpr size_t kChunk = 16 << 20;
  const int64 count = ElementCount(shape);
  const int64 expected = bits >= 8 ? ByteSize(shape) : count / 8 * bits + CeilDiv(count % 8 * bits, 8);
  if (std::ssize(bytes) != expected)
    Fail("{} takes {} bytes, but {} are stored", ToString(shape), expected, bytes.size());
  Literal array = AllocateLiteral(shape);
  const std::span<std::byte> elements = array.bytes();
  for (int64 i = 0; bits < 8 && i < count; ++i) {
    const auto byte = [&](int64 bit) { return unsigned{static_cast<unsigned char>(bytes[bit / 8])}; };
    elements[i] = static_cast<std::byte>((byte(i * bits) | byte(i * bits + bits - 1) << 8) >> (i * bits % 8) &
                                         ((1U << bits) - 1));
  }
  for (size_t at = 0; at < bytes.size(); at += kChunk) {
    const std::string_view chunk = bytes.substr(at, kChunk);
    if (bits >= 8) std::memcpy(&elements[at], chunk.data(), chunk.size());
    if (file != nullptr) file->Release(chunk);
  }
  if (shape.element_type() == PRED) {
    for (std::byte& truth : elements) truth = truth == std::byte{0} ? truth : std::byte{1};
  }
  return array;
}

size_t Offset(const std::string& text) {
  size_t number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc() || end != text.data() + text.size()) Fail("'{}' is not a number of bytes", Excerpt(text));
  return number;
}

bool IsBeneath(const fs::path& path, const fs::path& folder) {
  return std::ranges::mismatch(folder, path).in1 == folder.end();
}

}  // namespace

PrimitiveType ElementType(int64 number) {
  if (number <= 0 || number >= std::ssize(kTypes) || number == kString)
    Unsupported("the element type {} ({}) is not supported", number, ElementName(number));
  return kTypes[number].first;
}

int64 NumberOfType(PrimitiveType type) {
  return std::find_if(std::begin(kTypes) + 1, std::end(kTypes), [&](const auto& row) { return row.first == type; }) -
         std::begin(kTypes);
}

std::string TypeName(const Port& port) {
  std::string tensor = fmt::format("tensor({})", ElementName(port.element_type));
  switch (port.kind) {
    case Port::Kind::kTensor: return tensor;
    case Port::Kind::kSequence: return "seq(" + tensor + ")";
    case Port::Kind::kOptional: return "optional(" + tensor + ")";
    default: return "unknown";
  }
}

std::pair<std::string, std::string> ParseEntry(std::string_view message) {
  std::pair<std::string, std::string> entry;
  ForEachField(message, [&](Field& field) {
    if (field.number() <= 2) (field.number() == 1 ? entry.first : entry.second) = field.Bytes();
  });
  return entry;
}

// A hub's cache keeps both the model and its data as links into one other folder, so that one counts too.
const MappedFile& ArrayReader::ExternalFile(const std::string& location) {
  if (const auto open = files_.find(location); open != files_.end()) return open->second;
  std::error_code error;
  if (!fs::is_regular_file(file_name_, error))
    Fail("its data is in the file '{}', so the model must be given by its path", Excerpt(location));
  const fs::path folder = fs::canonical(fs::absolute(file_name_).parent_path());
  const fs::path named = (folder / location).lexically_normal();
  const fs::path real = fs::weakly_canonical(named, error);
  if (location.find('\0') != std::string::npos || !IsBeneath(named, folder) ||
      !(IsBeneath(real, folder) || IsBeneath(real, fs::canonical(file_name_).parent_path())))
    Fail("its data is in '{}', which is outside the model's folder", Excerpt(location));
  if (!fs::is_regular_file(real, error))
    Fail("its data is in '{}', but there is no such file beside the model", Excerpt(location));
  return files_.try_emplace(location, real.string()).first->second;
}

std::pair<std::string, Array> ArrayReader::Dense(std::string_view message) {
  std::string name;
  int64 number = 0;
  Dims dims;
  Dims integers;
  std::string listed;
  std::string_view bytes;
  std::map<std::string, std::string> external;
  bool is_external = false;
  ForEachField(message, [&](Field& field) {
    switch (field.number()) {
      case 1: field.AppendIntegers(dims); break;
      case 2: number = field.Integer(); break;
      case 4: field.AppendFixed(listed, sizeof(float)); break;
      case 5:
      case 7:
      case 11: field.AppendIntegers(integers); break;
      case 8: name = field.Bytes(); break;
      case 9: bytes = field.Bytes(); break;
      case 10: field.AppendFixed(listed, sizeof(double)); break;
      case 13: external.insert(ParseEntry(field.Bytes())); break;
      case 14: is_external = field.Integer() == 1; break;
      default: break;
    }
  });
  if (number == kString) return {name, nullptr};
  try {
    const Shape shape = ArrayShape(ElementType(number), dims);
    ValidateShape(shape);
    const TypeInfo& type = InfoOf(shape.element_type());
    const MappedFile* file = is_external ? &ExternalFile(external["location"]) : mapped_;
    if (is_external) {
      const size_t offset = external.contains("offset") ? Offset(external["offset"]) : 0;
      const size_t length = external.contains("length")           ? Offset(external["length"])
                            : type.bits >= 8 || type.type == PRED ? ByteSize(shape)
                                                                  : std::string_view::npos;
      bytes = file->bytes().substr(std::min(offset, file->bytes().size()), length);
    }
    for (const int64& value : integers) listed.append(reinterpret_cast<const char*>(&value), std::min(type.bytes, 8));
    // Only bytes hold elements of six bits packed.
    const bool is_whole = type.type == PRED || (type.bits == 6 && !integers.empty());
    Literal array = Unpacked(shape, bytes.empty() ? listed : bytes, is_whole ? 8 : type.bits, file);
    if (type.bits == 6) std::ranges::for_each(array.bytes(), [](std::byte& code) { code &= std::byte{63}; });
    return {name, std::make_shared<const Literal>(std::move(array))};
  } catch (const Error& error) {
    throw Error(error.code(), fmt::format("the tensor '{}': {}", Excerpt(name), error.what()));
  }
}

std::pair<std::string, Array> ArrayReader::Sparse(std::string_view message) {
  std::pair<std::string, Array> values;
  Array indices;
  Dims dims;
  ForEachField(message, [&](Field& field) {
    if (field.number() == 1) values = Dense(field.Bytes());
    if (field.number() == 2) indices = Dense(field.Bytes()).second;
    if (field.number() == 3) field.AppendIntegers(dims);
  });
  const auto refuse = [&] { Fail("the indices of the sparse tensor '{}' do not fit it", Excerpt(values.first)); };
  if (!values.second || !indices || indices->shape().element_type() != S64) refuse();
  Literal array = AllocateLiteral(ArrayShape(values.second->shape().element_type(), dims));
  const int64 count = ElementCount(values.second->shape());
  const Dims sizes = indices->shape().rank() == 1 ? Dims{Product(dims)} : dims;
  if (ElementCount(indices->shape()) != count * std::ssize(sizes)) refuse();
  const int64 width = ByteWidth(array.shape().element_type());
  auto index = indices->data<int64>().begin();
  for (int64 i = 0; i < count; ++i) {
    int64 position = 0;
    for (const int64 size : sizes) {
      if (*index < 0 || *index >= size) refuse();
      position = position * size + *index++;
    }
    std::memcpy(&array.bytes()[position * width], &values.second->bytes()[i * width], width);
  }
  return {values.first, std::make_shared<const Literal>(std::move(array))};
}

}  // namespace ingot::formats::onnx
