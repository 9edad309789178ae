#include "formats/mlir/bytecode_file.h"

#include <array>
#include <bit>

namespace ingot::formats::mlir {
namespace {

constexpr uint64 kNewestVersion = 6;

enum SectionId : std::uint8_t {
  kStrings,
  kDialects,
  kEntries,
  kEntrySizes,
  kOperations,
  kProperties = 8,
  kSectionCount
};

std::vector<std::string_view> ReadStrings(ByteReader in) {
  std::vector<uint64> sizes(in.Count());
  for (auto size = sizes.rbegin(); size != sizes.rend(); ++size) *size = in.Number();
  std::vector<std::string_view> strings;
  for (const uint64 size : sizes) strings.push_back(in.Bytes(size).substr(0, size - 1));  // each ends with a zero
  return strings;
}

}  // namespace

void ByteReader::Damaged(std::string_view what) const {
  Fail("the bytecode is damaged at byte {}: {}", rest_.data() - file_.data(), what);
}

std::string_view ByteReader::Bytes(uint64 count) {
  const std::string_view taken = rest_.substr(0, Counted(count));
  rest_.remove_prefix(count);
  return taken;
}

uint64 ByteReader::Counted(uint64 count) const {
  if (count > rest_.size()) Damaged("it ends too soon");
  return count;
}

// The first byte's trailing zeros count the bytes that follow.
uint64 ByteReader::Number() {
  const unsigned first = Byte();
  const int more = first == 0 ? 8 : std::countr_zero(first);
  uint64 high = 0;
  for (int i = 0; i < more; ++i) high |= uint64{Byte()} << (8 * i);
  return more == 8 ? high : high << (7 - more) | first >> (more + 1);
}

int64 ByteReader::SignedNumber() {
  const auto [magnitude, is_negative] = Flagged();
  return static_cast<int64>(is_negative ? ~magnitude : magnitude);
}

std::pair<uint64, bool> ByteReader::Flagged() {
  const uint64 number = Number();
  return {number >> 1, (number & 1) != 0};
}

std::pair<unsigned, ByteReader> ByteReader::Section() {
  constexpr unsigned kIsAligned = 0x80;
  const unsigned id = Byte();
  const uint64 size = Number();
  if ((id & kIsAligned) != 0) {
    const uint64 alignment = Number();
    if (!std::has_single_bit(alignment)) Damaged("a section's alignment is not a power of two");
    Bytes(static_cast<uint64>(file_.data() - rest_.data()) & (alignment - 1));
  }
  return {id & ~kIsAligned, Part(size)};
}

BytecodeFile::BytecodeFile(std::string_view bytes) {
  ByteReader in(bytes, bytes);
  in.Bytes(kBytecodeMagic.size());
  version = in.Number();
  if (version > kNewestVersion)
    Unsupported("MLIR bytecode of version {} is not supported; the newest is {}", version, kNewestVersion);
  for (unsigned letter = 1; letter != 0;) letter = in.Byte();  // the producer's name

  std::array<ByteReader, kSectionCount> sections;
  sections.fill({bytes.substr(bytes.size()), bytes});
  while (!in.AtEnd()) {
    const auto [id, section] = in.Section();
    if (id >= kSectionCount) in.Damaged("a section is of an unknown kind");
    sections[id] = section;
  }
  strings = ReadStrings(sections[kStrings]);
  operations = sections[kOperations];

  in = sections[kDialects];
  std::vector<std::string_view> dialects(in.Count());
  for (std::string_view& dialect : dialects) {
    const auto [name, has_version] = version >= 1 ? in.Flagged() : std::pair(in.Number(), false);
    dialect = in.Of(strings, name);
    if (has_version) in.Section();
  }
  if (version >= 4) in.Number();  // how many names follow
  while (!in.AtEnd()) {
    const std::string_view dialect = in.Of(dialects);
    for (uint64 left = in.Count(); left > 0; --left) {
      operation_names.emplace_back(dialect, in.Of(strings, version >= 5 ? in.Flagged().first : in.Number()));
    }
  }

  in = sections[kEntrySizes];
  const uint64 attribute_count = in.Count();
  in.Number();  // the types are the rest
  while (!in.AtEnd()) {
    const std::string_view dialect = in.Of(dialects);
    for (uint64 left = in.Count(); left > 0; --left) {
      const auto [size, is_binary] = in.Flagged();
      (attributes.size() < attribute_count ? attributes : types)
          .push_back({dialect, sections[kEntries].Part(size), is_binary});
    }
  }

  in = sections[kProperties];
  for (uint64 left = in.AtEnd() ? 0 : in.Count(); left > 0; --left) properties.push_back(in.Part(in.Number()));
}

}  // namespace ingot::formats::mlir
