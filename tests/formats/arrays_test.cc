// NumPy wrote the .npy and .npz files that these tests read.
#include "formats/arrays/arrays.h"

#include <gmock/gmock.h>

#include "support/data.h"

namespace ingot::formats {
namespace {

using testing::DataFile;
using ::testing::HasSubstr;

std::string Contents(const std::string& name) {
  std::string text;
  for (const StoredArray& array : ReadArrayFile(DataFile("arrays/" + name), name)) {
    text += fmt::format("{}={};", array.name, array.literal.ToString());
  }
  return text;
}

TEST(ArrayFiles, EveryFormGivesTheSameValues) {
  const std::string matrix = "f32[2,3] {{1, 2, 3}, {4, 5, 6}};";
  const std::string vector = "f32[3] {10, 20, 30};";
  for (const char* name : {"version1.npy", "version2.npy", "version3.npy", "fortran.npy", "big_endian.npy"}) {
    EXPECT_EQ(Contents(name), "=" + matrix) << name;
  }
  EXPECT_EQ(Contents("big_endian_complex.npy"), "=c64[1] {(1, 2)};");
  EXPECT_EQ(Contents("stored.npz"), "arr_0=" + matrix + "arr_1=" + vector);
  EXPECT_EQ(Contents("compressed.npz"), "bias=" + vector + "x=" + matrix);
  EXPECT_EQ(Contents("named.safetensors"), "bias=" + vector + "x=" + matrix);
}

TEST(ArrayFiles, HeadersAreThoseThatNumpyWrites) {
  EXPECT_EQ(NpyHeader(ArrayShape(F32, {2, 3})), DataFile("arrays/version1.npy").substr(0, 128));
  EXPECT_EQ(NpyHeader(ArrayShape(BF16, {2, 3})), DataFile("arrays/bfloat16.npy").substr(0, 128));
}

TEST(ArrayFiles, AFileThatIsCutShortIsRefused) {
  for (const char* name : {"version1.npy", "compressed.npz", "named.safetensors"}) {
    const std::string bytes = DataFile(std::string("arrays/") + name);
    for (size_t size = 0; size + 10 < bytes.size(); ++size) {
      EXPECT_EQ(Guard([&] { ReadArrayFile(bytes.substr(0, size), name); }).code(), StatusCode::kInvalidArgument)
          << name << size;
    }
  }
}

TEST(ArrayFiles, DamageIsNamed) {
  const auto message = [](const std::string& bytes) { return Guard([&] { ReadArrayFile(bytes, "f"); }).message(); };
  std::string archive = DataFile("arrays/stored.npz");
  archive[archive.find("NUMPY") + 130] ^= 1;
  EXPECT_EQ(message(archive), "f: arr_0.npy: it is damaged: its checksum is wrong");
  EXPECT_EQ(message(NpyHeader(ArrayShape(F32, {int64{1} << 40}))),
            "f: f32[1099511627776] takes 4398046511104 bytes, but there are 0");
  std::string objects = DataFile("arrays/version1.npy");
  objects.replace(objects.find("<f4"), 3, "|O8");
  EXPECT_THAT(message(objects), HasSubstr("Python objects"));
  EXPECT_THAT(message("1,2,3\n"), HasSubstr("expected a .npy, .npz or .safetensors file"));
}

}  // namespace
}  // namespace ingot::formats
