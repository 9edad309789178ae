#include "cli/commands.h"

#include <cstdio>
#include <filesystem>

#include "aot/compile.h"
#include "base/error.h"
#include "base/limits.h"
#include "cli/host.h"
#include "cli/invocation.h"
#include "cli/progress.h"
#include "cli/remote.h"
#include "cli/verify.h"
#include "driver/compiled_graph.h"
#include "driver/prepare.h"
#include "driver/registry.h"
#include "formats/array_text.h"
#include "formats/arrays/arrays.h"
#include "formats/files.h"
#include "formats/program.h"

namespace ingot::cli {
namespace {

std::string ReadText(const std::string& path) {
  return formats::ReadFile(path, kMaxProgramBytes, "the limit of 2 GiB for a program");
}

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
    driver::CheckArguments(*test, {});
    if (remote != nullptr) {
      RemoteRun(*remote, test, {}).LeaveResultThere();
    } else {
      driver::CompiledGraph(test, options).Run({}, &host);
    }
  }
}

// The run itself shows no progress, since the program may print.
Literal RunHere(const ir::GraphPtr& graph, const std::vector<Literal>& arguments, const Options& options, uint64 seed) {
  const driver::CompiledGraph compiled = [&] {
    const Progress progress("compiling");
    return driver::CompiledGraph(graph, options);
  }();
  CheckingHost host;
  driver::RngState state = {seed, 0};
  return compiled.Run(arguments, &host, &state);
}

}  // namespace

std::string DisplayName(const std::string& path) { return path == "-" ? "<stdin>" : path; }

std::string ReadProgramText(const Request& request) { return ReadText(request.program); }

void Run(const Request& request) {
  const uint64 seed = request.seed ? *request.seed : SeedFromEnvironment();
  const Invocation invocation = ReadInvocation(request, ReadProgramText(request), seed);
  const ir::GraphPtr& graph = invocation.graph;
  const std::vector<Literal>& arguments = invocation.arguments;
  const std::unique_ptr<Client> remote = Connect(request);
  const Literal result =
      remote ? RemoteRun(*remote, graph, arguments).Result(seed) : RunHere(graph, arguments, request.options, seed);
  if (request.verify) {
    const int64 count = [&] {
      const Progress progress("verifying");
      return Verify(graph, arguments, request.options);
    }();
    fmt::print(stderr, "verified: {} operations agree with the interpreter\n", count);
  }
  if (!request.output.empty()) WriteResults(Leaves(result), request.output);
  PrintResults(Leaves(result));
}

void Compile(const Request& request) {
  if (request.files.size() > 1 && request.entries.size() > 1)
    Fail("give several programs, or one with several entries, but not both");
  std::vector<aot::Entry> entries;
  for (const std::string& path : request.files) {
    const std::string text = ReadText(path);
    for (const std::string& entry : request.entries.empty() ? std::vector<std::string>{""} : request.entries) {
      const std::string name = request.entries.size() > 1 ? entry
                               : request.files.size() > 1 ? std::filesystem::path(path).stem().string()
                                                          : "";
      const formats::ParsedProgram parsed(text, DisplayName(path), entry, formats::CustomCalls::kKeep);
      entries.push_back(aot::EntryFor([parsed](const formats::AxisSizes& axes) { return parsed.Read({axes}); },
                                      request.ranges, name));
    }
  }
  aot::AddWeights(entries, request.inputs);
  const Progress progress("compiling");
  aot::CompileToFiles(std::move(entries), request.output, request.options,
                      {request.separate_weights, request.with_pool});
}

void Devices() {
  driver::FindBackend(Options::FromEnvironment().backend);  // which may be a plugin
  for (const std::string& name : driver::BackendNames()) {
    std::vector<std::string> devices;
    const Status found = Guard([&] { devices = driver::FindBackend(name).Devices(); });
    if (!found.ok()) fmt::print("{:<12} no device: {}\n", name, found.message());
    for (const std::string& device : devices) fmt::print("{:<12} {}\n", name, device);
  }
}

bool Check(const Request& request) {
  // One error, rather than one for each file.
  const std::unique_ptr<Client> remote = Connect(request);
  if (!remote) driver::FindBackend(request.options.backend).memory();
  size_t failed = 0;
  Progress progress("checking");
  for (const std::string& path : request.files) {
    progress.Set(fmt::format("{} of {}, {} failed, {}", &path - request.files.data() + 1, request.files.size(), failed,
                             std::filesystem::path(path).filename().string()));
    const Status status = Guard([&] { CheckFile(path, request.options, remote.get()); });
    if (status.ok()) continue;
    ++failed;
    const bool has_place = status.message().starts_with(DisplayName(path) + ":");
    progress.Print(fmt::format("FAIL {}{}\n", has_place ? "" : DisplayName(path) + ": ", status.message()));
  }
  progress.Print(fmt::format("{} passed, {} failed\n", request.files.size() - failed, failed));
  return failed == 0;
}

}  // namespace ingot::cli
