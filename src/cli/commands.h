// The commands of the ingot program. Each prints to standard output, and throws on bad input.
#pragma once

#include <string>
#include <vector>

#include "aot/variants.h"
#include "base/options.h"
#include "driver/inputs.h"
#include "formats/device_program.h"
#include "ir/graph.h"

namespace ingot::cli {

struct Request {
  std::string program;  // a path, or "-"
  std::string entry;
  formats::AxisSizes axes;
  aot::AxisRanges ranges;  // for compile, instead
  Options options;
  std::string remote;           // HOST:PORT, for run, bench and check
  bool names_backend = false;   // rather than takes the default
  driver::InputRequest inputs;  // for compile, the weights

  std::string output;                // run: a folder; compile: DIR/NAME; report, grad: a file
  bool verify = false;               // run
  std::optional<uint64> seed;        // run
  double seconds = 1;                // bench, report
  bool json = false;                 // bench, estimate
  std::string trace_file;            // bench
  bool runs = true;                  // report
  std::string stage = "graph";       // show
  bool dot = false;                  // show
  std::vector<std::string> files;    // check, compile
  std::vector<std::string> entries;  // compile
  bool with_pool = false;            // compile
  bool separate_weights = false;     // compile
  std::optional<int64> max_steps;    // grad
  bool with_results = false;         // grad
};

// What `show` takes, in the order of the pipeline.
const std::vector<std::string>& StageNames();

void Run(const Request& request);
void Bench(Request request);
void Report(Request request);
void Compile(const Request& request);
void Show(const Request& request);
void Estimate(const Request& request);
void Grad(const Request& request);
void Devices();
// Whether all the files passed.
bool Check(const Request& request);

// How messages name a path.
std::string DisplayName(const std::string& path);
std::string ReadProgramText(const Request& request);

}  // namespace ingot::cli
