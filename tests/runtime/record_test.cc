#include "runtime/record.h"

#include <gtest/gtest.h>

namespace ingot::runtime {
namespace {

TEST(Record, TheEncodingIsTheOneThatSerializedExecutablesHave) {
  using namespace std::string_literals;
  const std::string stored = "\2\0\0\0\0\0\0\0ab\1\1\0\0\0\0\0\0"s;
  RecordWriter writer;
  writer.Add("ab");
  writer.Add(257);
  EXPECT_EQ(writer.Take(), stored);
  RecordReader reader(stored);
  EXPECT_EQ(reader.Text(), "ab");
  EXPECT_EQ(reader.Number(), 257);
}

}  // namespace
}  // namespace ingot::runtime
