// The fields of protocol buffers, read in place.
#pragma once

#include <functional>
#include <protozero/pbf_reader.hpp>
#include <string_view>
#include <vector>

#include "ingot/types.h"

namespace ingot::formats {

// Asking for a value of the wrong wire type throws.
class Field {
 public:
  explicit Field(protozero::pbf_reader& reader) : reader_(reader), number_(reader.tag()) {}

  uint32 number() const { return number_; }
  int64 Integer();
  float Float();
  std::string_view Bytes();
  // These take a repeated field, packed or not.
  void AppendIntegers(std::vector<int64>& values);
  void AppendFixed(std::string& bytes, size_t width);

  bool is_read() const { return is_read_; }

 private:
  void Take(protozero::pbf_wire_type type);

  protozero::pbf_reader& reader_;
  uint32 number_;  // the reader forgets it once the value is read
  bool is_read_ = false;
};

// Fields that `visit` does not read are skipped. Throws if the message is damaged.
void ForEachField(std::string_view message, const std::function<void(Field&)>& visit);

// The contents of every field with this number, in all the messages.
std::vector<std::string_view> FieldsOf(const std::vector<std::string_view>& messages, uint32 number);

}  // namespace ingot::formats
