// Ahead-of-time compilation: graphs become an object file and a header.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "aot/variants.h"
#include "base/options.h"
#include "driver/inputs.h"
#include "formats/device_program.h"

namespace ingot::aot {

struct Entry {
  formats::DeviceProgram program;
  std::string name = {};  // empty for an object's only one
  driver::Weights weights = {};
  // With ranges of sizes, `program` is at the largest, and `read` gives it at others.
  AxisRanges ranges = {};
  std::function<formats::DeviceProgram(const formats::AxisSizes&)> read = {};
};

// For a program with symbolic axes. A range of one size fixes its axis.
Entry EntryFor(std::function<formats::DeviceProgram(const formats::AxisSizes&)> read, AxisRanges ranges,
               std::string name);

struct Packaging {
  bool separate_weights = false;
  bool pool_header = false;
};

// The files in pieces, which last as long as the call that is given them.
struct Files {
  std::vector<std::string_view> object;
  std::string header;
  std::vector<std::string_view> weights;  // if they are separate
};

// Gives the entries the weights that the files have for them.
void AddWeights(std::vector<Entry>& entries, const driver::InputRequest& files);

// `name` is made into an identifier, with which every symbol starts. Constants that are replaced by their folded or
// packed forms are freed meanwhile, unless the caller still holds them.
void Compile(std::vector<Entry> entries, std::string_view name, Options options, bool separate_weights,
             const std::function<void(const Files&)>& receive);

// Writes PATH.o and PATH.h, and on request PATH.weights and ingot_pool.h: all of them whole, or none.
void CompileToFiles(std::vector<Entry> entries, const std::string& path, const Options& options, Packaging packaging);

}  // namespace ingot::aot
