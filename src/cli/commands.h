// The commands of the ingot program. Each prints to standard output, and throws on bad input.
#pragma once

#include <string>
#include <vector>

#include "base/options.h"
#include "ir/graph.h"
#include "runtime/inputs.h"

namespace ingot::cli {

struct Request {
  std::string program;  // a path, or "-"
  std::string entry;
  Options options;
  std::string remote;            // HOST:PORT, for run, bench and check
  bool names_backend = false;    // rather than takes the default
  runtime::InputRequest inputs;  // for compile, the weights

  std::string output_folder;       // run
  bool verify = false;             // run
  double seconds = 1;              // bench
  bool json = false;               // bench
  std::string stage = "graph";     // show
  std::vector<std::string> files;  // check
  std::string output_stem;         // compile
  bool with_pool = false;          // compile
};

// What `show` takes, in the order of the pipeline.
const std::vector<std::string>& StageNames();

void Run(const Request& request);
void Bench(const Request& request);
void Compile(const Request& request);
void Show(const Request& request);
void Devices();
// Whether all the files passed.
bool Check(const Request& request);

std::string ReadProgramText(const Request& request);
// The program's entry, taking dense row-major arguments.
ir::GraphPtr ParseProgram(const Request& request, std::string_view text);

// "1.25 ms"
std::string Duration(double seconds);

}  // namespace ingot::cli
