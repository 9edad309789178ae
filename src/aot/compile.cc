#include "aot/compile.h"

#include <filesystem>
#include <set>

#include "aot/entry.h"
#include "aot/header.h"
#include "backends/cpu/backend.h"
#include "backends/cpu/image.h"
#include "base/error.h"
#include "base/limits.h"
#include "codegen/compile.h"
#include "driver/prepare.h"
#include "formats/files.h"

namespace ingot::aot {
namespace {

using driver::Graphs;

// For another machine, whose cores this one knows nothing of.
constexpr int kCrossThreads = 4;
// Code reaches its constants by 32-bit offsets, and the application needs some of that range too.
constexpr int64 kMaxConstantBytes = int64{1900} << 20;
constexpr int64 kMaxBytesWithShortPointers = int64{1} << 32;

std::string IdentifierFor(std::string_view name) {
  const bool is_plain = std::ranges::all_of(name, [](char c) { return c == '_' || !Identifier({&c, 1}).empty(); });
  std::string identifier = is_plain ? std::string(name) : Identifier(name);
  if (identifier.empty()) Fail("the name '{}' needs an ASCII letter or digit, since symbols are made from it", name);
  return identifier;
}

std::string ModelName(std::string_view name) {
  const std::string identifier = IdentifierFor(name);
  return identifier[0] <= '9' ? "model_" + identifier : identifier;
}

// The graph as a back end takes it, with one dense parameter for each array that is not frozen. Fills in the interface.
ir::GraphPtr Prepare(Entry entry, EntryInterface& interface) {
  Dims numbers;  // of each array among the arguments
  const ir::GraphPtr flat = driver::WithArrayParameters(
      *entry.program.graph, [&](ir::Builder& builder, ir::ParameterInfo& info) -> ir::Value {
        const size_t array = numbers.size();
        const bool is_frozen = array < entry.weights.size() && entry.weights[array];
        numbers.push_back(is_frozen ? -1 : info.number);
        if (is_frozen) return builder.Emit(ir::Op::kConstant, {}, ir::ConstantValue{std::move(entry.weights[array])});
        info.shape = ArrayShape(info.shape.element_type(), info.shape.dimensions());
        interface.arguments.push_back({info.shape, info.name});
        return nullptr;
      });
  std::vector<formats::DeviceProgram::Donation> donations;
  for (const auto& [array, result] : entry.program.donations) {
    if (numbers[array] >= 0) donations.push_back({numbers[array], result});
  }
  interface.donors = driver::ChooseDonors(*flat, std::move(donations));
  entry.program.result_names.resize(interface.donors.size());
  for (const Shape& shape : Leaves(flat->root()->shape))
    interface.results.push_back({shape, entry.program.result_names[interface.results.size()]});

  ir::GraphPtr prepared = driver::Prepare(driver::WithDonors(flat, interface.donors));
  if (prepared->parameters().size() > flat->parameters().size()) {
    const Shape& state = prepared->parameters().back()->shape;
    interface.arguments.push_back({state, "random state"});
    interface.results.push_back({state, "next random state"});
  }
  return prepared;
}

Graphs PrepareAll(std::vector<Entry> entries, Interface& interface) {
  if (entries.empty()) Fail("there is no entry to compile");
  Graphs graphs;
  std::set<std::string> names;
  for (Entry& entry : entries) {
    const std::string name = entries.size() == 1 && entry.name.empty() ? "" : IdentifierFor(entry.name);
    if (!names.insert(Upper(name)).second) Fail("two entries would be named {}", name);
    interface.entries.push_back({name});
    graphs.push_back(Prepare(std::move(entry), interface.entries.back()));
  }
  return graphs;
}

void CheckAddressable(const Interface& interface, int64 constant_bytes, bool are_separate,
                      const codegen::Machine& machine) {
  if (constant_bytes > kMaxConstantBytes && !are_separate) {
    TooLarge(
        "the constants take {} bytes, but an object file holds at most {}; keep them in a file beside it, with "
        "--separate-weights",
        constant_bytes, kMaxConstantBytes);
  }
  if (machine.pointer_bytes == 8) return;
  for (const EntryInterface& entry : interface.entries) {
    int64 left = kMaxBytesWithShortPointers - constant_bytes - interface.scratch_bytes;
    for (const Array& array : Joined(entry.arguments, entry.results)) left -= left > 0 ? ByteSize(array.shape) : 0;
    if (left <= 0) TooLarge("the program's arrays need more than the 4 GiB that {} can address", machine.triple);
  }
}

// Each one's tables follow the constants and the tables before. Fills in what the interface says about the code.
std::vector<cpu::ProgramModule> BuildModules(const std::vector<driver::ChoicesPtr>& choices, Interface& interface) {
  std::vector<cpu::ProgramModule> programs;
  for (size_t i = 0; i < choices.size(); ++i) {
    programs.push_back(cpu::BuildModule(*choices[i], false,
                                        i == 0 ? choices.back()->plan.constant_bytes : programs.back().tables_end()));
    // Never zero, so that it can be the size of a C array.
    interface.scratch_bytes =
        RoundUp(std::max({interface.scratch_bytes, programs[i].scratch_bytes, int64{1}}), runtime::kBufferAlignment);
    for (const ir::HostCallSite& site : programs[i].host_calls)
      interface.entries[i].import_of_site.push_back(interface.ImportFor(site));
  }
  return programs;
}

}  // namespace

void AddWeights(std::vector<Entry>& entries, const driver::InputRequest& files) {
  Graphs graphs;
  for (const Entry& entry : entries) graphs.push_back(entry.program.graph);
  std::vector<driver::Weights> weights = driver::ReadWeights(graphs, files);
  for (size_t i = 0; i < entries.size(); ++i) entries[i].weights = std::move(weights[i]);
}

void Compile(std::vector<Entry> entries, std::string_view name, Options options, bool separate_weights,
             const std::function<void(const Files&)>& receive) {
  if (options.backend != "cpu") Unsupported("only the cpu back end compiles ahead of time, not '{}'", options.backend);
  if (options.threads < 0 || options.threads > kMaxThreads)
    Fail("threads is {}, expected 0 to {}", options.threads, kMaxThreads);
  const codegen::Machine machine = cpu::MachineOf(options);
  if (options.threads == 0 && !options.target.empty() && options.machine.empty()) options.threads = kCrossThreads;
  options.threads = machine.pointer_bytes == 8 ? driver::ThreadsFor(machine.target, options) : 1;
  options.profile = false;
  Interface interface = {
      .name = ModelName(name), .machine = machine.triple + " (" + machine.cpu + ")", .max_threads = options.threads};

  runtime::PhaseTimer timer;
  driver::Precomputation precomputation(cpu::GetBackend(), cpu::OptionsForWeights(options), false);
  const std::vector<driver::ChoicesPtr> choices = driver::ChooseTogether(
      PrepareAll(std::move(entries), interface), machine.target, options.threads, timer, &precomputation);
  const std::vector<cpu::ProgramModule> programs = BuildModules(choices, interface);
  const int64 constant_bytes = programs.back().tables_end();
  CheckAddressable(interface, constant_bytes, separate_weights, machine);

  Files files;
  std::vector<std::string_view> constants = cpu::ConstantsOf(choices.back()->plan, programs);
  codegen::Linkage linkage{std::max<int64>(separate_weights ? 0 : constant_bytes, std::ssize(codegen::kDataMarker)),
                           {interface.check_symbol()},
                           interface.supported_symbol()};
  for (const EntryInterface& entry : interface.entries) linkage.visible.push_back(interface.RunSymbol(entry));
  if (separate_weights) {
    const WeightsHead& head = interface.weights_file.emplace(HeadFor(constants));
    files.weights = Joined({std::string_view(reinterpret_cast<const char*>(&head), sizeof head)}, constants);
  }
  const codegen::ObjectAroundData object =
      codegen::CompileForLinker(WithEntries(programs, interface, machine), machine, linkage);
  const std::string filling(std::max<int64>(linkage.data_bytes - constant_bytes, 0), '\0');
  files.object = {object.before};
  if (object.has_data) files.object = Joined(Joined(files.object, constants), {filling});
  files.object.emplace_back(object.after);
  files.header = HeaderText(interface);
  receive(files);
}

void CompileToFiles(std::vector<Entry> entries, const std::string& path, const Options& options, Packaging packaging) {
  std::filesystem::path stem = path;
  if (stem.extension() == ".o") stem.replace_extension();
  const std::string name = stem.filename();
  if (name.empty()) Fail("the output '{}' is a folder; expected FOLDER/NAME, for NAME.o and NAME.h", path);
  if (name == "ingot_pool") Fail("a model cannot be named ingot_pool, as the thread pool's header is");
  formats::FileWriter writer;
  Compile(std::move(entries), name, options, packaging.separate_weights, [&](const Files& files) {
    writer.Add(stem.string() + ".o", files.object);
    writer.Add(stem.string() + ".h", {files.header});
    if (packaging.separate_weights) writer.Add(stem.string() + ".weights", files.weights);
  });
  if (packaging.pool_header) writer.Add(stem.parent_path() / "ingot_pool.h", {PoolHeaderText()});
  writer.Commit();
}

}  // namespace ingot::aot
