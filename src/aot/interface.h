// What an object file and its header agree on.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "aot/variants.h"
#include "aot/weights_file.h"
#include "ir/graph.h"

namespace ingot::aot {

struct Array {
  Shape shape;
  std::string name = {};                // as the program has it
  std::vector<std::string> sizes = {};  // for each dimension, if any follows a range
};

// A function that the application supplies.
struct Import {
  std::string symbol;
  ir::HostCallSite site;
  std::vector<Shape> operands;
  std::vector<Shape> results;
};

// One of an object's programs.
struct EntryInterface {
  std::string name;  // an identifier, or empty for the only one
  std::vector<Array> arguments = {};
  std::vector<Array> results = {};
  Dims donors = {};  // by result: the argument that it may be, or -1
  // For each of its programs and their host calls. Or one of the two below.
  std::vector<std::vector<size_t>> import_of_site = {};
  static constexpr size_t kNoImport = SIZE_MAX;
  static constexpr size_t kAssertion = SIZE_MAX - 1;

  // If it has ranges of sizes, the shapes above are the largest, and an argument for each size follows the program's
  // own.
  AxisRanges ranges = {};
  int64 first_size = 0;
  std::optional<Variants> variants = {};
  int64 table_offset = 0;   // of the variants' table among the constants
  int64 padded_offset = 0;  // of their padded arrays in the scratch

  size_t program_count() const { return variants ? variants->arrays.size() : 1; }
};

struct Interface {
  std::string name;  // an identifier, with which every symbol starts
  std::string machine;
  std::vector<EntryInterface> entries;
  std::vector<Import> imports;
  int max_threads = 1;
  int64 scratch_bytes = 0;
  std::optional<WeightsHead> weights_file;  // if the constants are in one

  std::string StemOf(const EntryInterface& entry) const { return entry.name.empty() ? name : name + "_" + entry.name; }
  std::string RunSymbol(const EntryInterface& entry) const { return StemOf(entry) + "_run"; }
  std::string supported_symbol() const { return name + "_supported"; }
  std::string check_symbol() const { return name + "_check_weights"; }
  // Gives the number of a host call's function, which calls of the same kind, name and shapes share.
  size_t ImportFor(const ir::HostCallSite& site);
};

// What an object's functions return when they refuse their arguments.
enum Refusal : std::int8_t {
  kNoScratch = -1,
  kUnreadableWeights = -2,
  kOtherWeights = -3,
  kDamagedWeights = -4,
  kBadInput = -5,
  kBadSize = -6
};

std::string Upper(std::string text);

// The text's ASCII letters and digits, with one underscore for each run of other characters between them.
std::string Identifier(std::string_view text);

}  // namespace ingot::aot
