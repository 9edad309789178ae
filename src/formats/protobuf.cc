#include "formats/protobuf.h"

#include "base/error.h"

namespace ingot::formats {

using Wire = protozero::pbf_wire_type;

void Field::Take(Wire type) {
  if (reader_.wire_type() != type) Fail("it is damaged: field {} has the wrong type", number());
  is_read_ = true;
}

int64 Field::Integer() {
  Take(Wire::varint);
  return reader_.get_int64();
}

float Field::Float() {
  Take(Wire::fixed32);
  return reader_.get_float();
}

std::string_view Field::Bytes() {
  Take(Wire::length_delimited);
  const protozero::data_view view = reader_.get_view();
  return {view.data(), view.size()};
}

void Field::AppendIntegers(std::vector<int64>& values) {
  if (reader_.wire_type() == Wire::varint) return values.push_back(Integer());
  Take(Wire::length_delimited);
  for (const int64 value : reader_.get_packed_int64()) values.push_back(value);
}

void Field::AppendFixed(std::string& bytes, size_t width) {
  if (reader_.wire_type() == Wire::length_delimited) {
    bytes += Bytes();
    return;
  }
  Take(width == 4 ? Wire::fixed32 : Wire::fixed64);
  const uint64 bits = width == 4 ? reader_.get_fixed32() : reader_.get_fixed64();
  bytes.append(reinterpret_cast<const char*>(&bits), width);
}

void ForEachField(std::string_view message, const std::function<void(Field&)>& visit) {
  try {
    for (protozero::pbf_reader reader(message.data(), message.size()); reader.next();) {
      Field field(reader);
      visit(field);
      if (!field.is_read()) reader.skip();
    }
  } catch (const protozero::end_of_buffer_exception&) {
    Fail("it is cut short or damaged: a field runs past its end");
  } catch (const protozero::exception& error) {
    Fail("it is damaged: {}", error.what());
  }
}

std::vector<std::string_view> FieldsOf(const std::vector<std::string_view>& messages, uint32 number) {
  std::vector<std::string_view> found;
  for (const std::string_view message : messages) {
    ForEachField(message, [&](Field& field) {
      if (field.number() == number) found.push_back(field.Bytes());
    });
  }
  return found;
}

}  // namespace ingot::formats
