#include "cli/commands.h"

#include <cstdio>
#include <filesystem>

#include "aot/compile.h"
#include "base/error.h"
#include "base/limits.h"
#include "cli/host.h"
#include "cli/remote.h"
#include "cli/verify.h"
#include "formats/array_text.h"
#include "formats/arrays/arrays.h"
#include "formats/files.h"
#include "formats/hlo_printer.h"
#include "formats/program.h"
#include "runtime/execute.h"
#include "runtime/registry.h"

namespace ingot::cli {
namespace {

std::string ReadText(const std::string& path) {
  return formats::ReadFile(path, kMaxProgramBytes, "the limit of 2 GiB for a program");
}

std::string DisplayName(const std::string& path) { return path == "-" ? "<stdin>" : path; }

// The entries to show at each end of a dimension, so that an array takes about a screen at most.
int64 EdgeFor(const Shape& shape) {
  constexpr int64 kShownWhole = 200;
  if (ElementCount(shape) <= kShownWhole) return kShownWhole;
  for (const int64 edge : {3, 2}) {
    int64 shown = 1;
    for (const int64 size : shape.dimensions()) shown *= std::min(size, 2 * edge);
    if (shown <= 2 * kShownWhole) return edge;
  }
  return 1;
}

void PrintResults(const std::vector<const Literal*>& results) {
  for (size_t i = 0; i < results.size(); ++i) {
    const Shape& shape = results[i]->shape();
    const std::string values = formats::PrintElements(*results[i], EdgeFor(shape));
    fmt::print("{}{}{}{}\n", results.size() > 1 ? fmt::format("{}: ", i) : "", ToString(shape),
               values.find('\n') == std::string::npos ? ' ' : '\n', values);
  }
}

void WriteResults(const std::vector<const Literal*>& results, const std::filesystem::path& folder) {
  formats::FileWriter writer;
  for (size_t i = 0; i < results.size(); ++i) {
    const std::span<const std::byte> bytes = results[i]->bytes();
    writer.Add(folder / fmt::format("{}.npy", i),
               {formats::NpyHeader(results[i]->shape()), {reinterpret_cast<const char*>(bytes.data()), bytes.size()}});
  }
  writer.Commit();
}

void CheckFile(const std::string& path, const Options& options, Client* remote) {
  const std::vector<ir::GraphPtr> tests = formats::ReadTests(ReadText(path), DisplayName(path));
  if (tests.empty()) Fail("it has no public function without arguments to run");
  CheckingHost host;
  for (const ir::GraphPtr& test : tests) {
    runtime::CheckArguments(*test, {});
    if (remote != nullptr) {
      RemoteRun(*remote, test, {}).LeaveResultThere();
    } else {
      runtime::CompiledGraph(test, options).Run({}, &host);
    }
  }
}

}  // namespace

const std::vector<std::string>& StageNames() {
  static const std::vector<std::string> names = {"graph", "optimized", "memory", "kernels", "llvm", "asm"};
  return names;
}

std::string ReadProgramText(const Request& request) { return ReadText(request.program); }

ir::GraphPtr ParseProgram(const Request& request, std::string_view text) {
  ir::GraphPtr graph = formats::ReadProgram(text, DisplayName(request.program), request.entry);
  std::vector<Shape> dense;
  bool has_layouts = false;
  for (const ir::Value parameter : graph->parameters()) {
    dense.push_back(parameter->shape);
    has_layouts = has_layouts || parameter->Get<ir::ParameterInfo>().shape != parameter->shape;
  }
  return has_layouts ? runtime::WithArgumentLayouts(graph, dense) : graph;
}

std::string Duration(double seconds) {
  if (seconds >= 0.9995) return fmt::format("{:.2f} s", seconds);
  if (seconds >= 0.9995e-3) return fmt::format("{:.3g} ms", seconds * 1e3);
  return seconds >= 0.9995e-6 ? fmt::format("{:.3g} us", seconds * 1e6) : fmt::format("{:.0f} ns", seconds * 1e9);
}

void Run(const Request& request) {
  const ir::GraphPtr graph = ParseProgram(request, ReadProgramText(request));
  const std::vector<Literal> arguments = ReadInputs(*graph, request.inputs);
  CheckingHost host;
  const std::unique_ptr<Client> remote = Connect(request);
  const Literal result = remote ? RemoteRun(*remote, graph, arguments).Result()
                                : runtime::CompiledGraph(graph, request.options).Run(arguments, &host);
  if (request.verify) {
    const int64 count = Verify(graph, arguments, request.options);
    fmt::print(stderr, "verified: {} operations agree with the interpreter\n", count);
  }
  if (!request.output_folder.empty()) WriteResults(Leaves(result), request.output_folder);
  PrintResults(Leaves(result));
}

void Compile(const Request& request) {
  const ir::GraphPtr graph = formats::ReadProgram(ReadProgramText(request), DisplayName(request.program), request.entry,
                                                  formats::CustomCalls::kKeep);
  runtime::Weights weights = runtime::ReadWeights(*graph, request.inputs);
  if (!weights.unused.empty()) {
    fmt::print(stderr, "ingot: {} of the weights' arrays match no parameter and are left out; the first is '{}'\n",
               weights.unused.size(), formats::Excerpt(weights.unused[0]));
  }
  aot::CompileToFiles(graph, std::move(weights.arrays), request.output_stem, request.options, request.with_pool);
}

void Show(const Request& request) {
  const std::string text = ReadProgramText(request);
  if (request.stage == StageNames().front()) {
    fmt::print("{}", formats::PrintHlo(*formats::ReadProgram(text, DisplayName(request.program), request.entry)));
    return;
  }
  const auto stage =
      static_cast<runtime::Stage>(std::ranges::find(StageNames(), request.stage) - StageNames().begin() - 1);
  fmt::print("{}", runtime::Show(ParseProgram(request, text), request.options, stage));
}

void Devices() {
  runtime::FindBackend(Options::FromEnvironment().backend);  // which may be a plugin
  for (const std::string& name : runtime::BackendNames()) {
    std::vector<std::string> devices;
    const Status found = Guard([&] { devices = runtime::FindBackend(name).Devices(); });
    if (!found.ok()) fmt::print("{:<12} no device: {}\n", name, found.message());
    for (const std::string& device : devices) fmt::print("{:<12} {}\n", name, device);
  }
}

bool Check(const Request& request) {
  // One error, rather than one for each file.
  const std::unique_ptr<Client> remote = Connect(request);
  if (!remote) runtime::FindBackend(request.options.backend).memory();
  size_t failed = 0;
  for (const std::string& path : request.files) {
    const Status status = Guard([&] { CheckFile(path, request.options, remote.get()); });
    if (status.ok()) continue;
    ++failed;
    const bool has_place = status.message().starts_with(DisplayName(path) + ":");
    fmt::print("FAIL {}{}\n", has_place ? "" : DisplayName(path) + ": ", status.message());
    std::fflush(stdout);
  }
  fmt::print("{} passed, {} failed\n", request.files.size() - failed, failed);
  return failed == 0;
}

}  // namespace ingot::cli
