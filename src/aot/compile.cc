#include "aot/compile.h"

#include <filesystem>
#include <set>
#include <utility>

#include "aot/dispatch.h"
#include "aot/entry.h"
#include "aot/header.h"
#include "backends/cpu/backend.h"
#include "backends/cpu/image.h"
#include "base/error.h"
#include "base/limits.h"
#include "codegen/compile.h"
#include "driver/donation.h"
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

// A dimension that equals an axis at two sets of sizes goes by its name in the header.
void NameSizes(std::vector<Array>& arrays, const std::vector<Array>& others, const AxisRanges& ranges,
               const Dims& sizes) {
  for (size_t i = 0; i < arrays.size(); ++i) {
    if (arrays[i].shape.rank() != others[i].shape.rank() || arrays[i].shape == others[i].shape) continue;
    for (int64 d = 0; d < arrays[i].shape.rank(); ++d) {
      const int64 most = arrays[i].shape.dimensions()[d];
      const int64 other = others[i].shape.dimensions()[d];
      std::string& text = arrays[i].sizes.emplace_back((most == other ? "" : "<=") + std::to_string(most));
      auto size = sizes.begin();
      for (const auto& [name, range] : ranges) {
        if (*size++ == other && range.high == most) text = name;
      }
    }
  }
}

Graphs PrepareVariants(const Entry& entry, EntryInterface& interface) {
  const auto prepare = [&](const Dims& sizes, EntryInterface& found) {
    formats::AxisSizes axes;
    for (const auto& [name, range] : entry.ranges) axes[name] = sizes[std::ssize(axes)];
    Entry own = {entry.read(axes), entry.name, entry.weights};
    own.program.donations.clear();  // a padded array is a copy
    return Prepare(std::move(own), found);
  };
  Dims highs;
  Dims lower;
  for (const auto& [name, range] : entry.ranges) {
    lower.push_back(std::max(range.low, range.high - 1 - std::ssize(highs)));
    highs.push_back(range.high);
  }
  prepare(highs, interface);
  bool is_named = false;
  interface.variants = ChooseVariants(entry.ranges, [&](const Dims& sizes) {
    EntryInterface found;
    ir::GraphPtr graph = prepare(sizes, found);
    const auto fits = [](const Array& array, const Array& most) {
      return ByteSize(array.shape) <= ByteSize(most.shape);
    };
    if (!std::ranges::equal(found.arguments, interface.arguments, fits) ||
        !std::ranges::equal(found.results, interface.results, fits))
      Unsupported("it has other arrays than at the largest sizes, or larger ones");
    if (sizes != lower || std::exchange(is_named, true)) return graph;
    NameSizes(interface.arguments, found.arguments, entry.ranges, sizes);
    NameSizes(interface.results, found.results, entry.ranges, sizes);
    return graph;
  });
  interface.ranges = entry.ranges;
  interface.first_size = std::ssize(interface.arguments) - (driver::UsesRng(*entry.program.graph) ? 1 : 0);
  int64 place = interface.first_size;
  for (const auto& [name, range] : entry.ranges)
    interface.arguments.insert(interface.arguments.begin() + place++,
                               {ArrayShape(S64), fmt::format("{} from {} to {}", name, range.low, range.high)});
  return std::move(interface.variants->graphs);
}

Graphs PrepareAll(std::vector<Entry> entries, Interface& interface) {
  if (entries.empty()) Fail("there is no entry to compile");
  Graphs graphs;
  std::set<std::string> names;
  for (Entry& entry : entries) {
    const std::string name = entries.size() == 1 && entry.name.empty() ? "" : IdentifierFor(entry.name);
    if (!names.insert(Upper(name)).second) Fail("two entries would be named {}", name);
    interface.entries.push_back({name});
    EntryInterface& own = interface.entries.back();
    graphs = Joined(std::move(graphs),
                    entry.ranges.empty() ? Graphs{Prepare(std::move(entry), own)} : PrepareVariants(entry, own));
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
  for (EntryInterface& entry : interface.entries) {
    int64 scratch_bytes = 1;  // never zero, so that it can be the size of a C array
    while (entry.import_of_site.size() < entry.program_count()) {
      programs.push_back(
          cpu::BuildModule(*choices[programs.size()], false,
                           programs.empty() ? choices.back()->plan.constant_bytes : programs.back().tables_end()));
      scratch_bytes = std::max(scratch_bytes, programs.back().scratch_bytes);
      std::vector<size_t>& imports = entry.import_of_site.emplace_back();
      for (const ir::HostCallSite& site : programs.back().host_calls) imports.push_back(interface.ImportFor(site));
    }
    entry.padded_offset = RoundUp(scratch_bytes, runtime::kBufferAlignment);
    interface.scratch_bytes =
        std::max(interface.scratch_bytes, entry.padded_offset + (entry.variants ? PaddedBytes(*entry.variants) : 0));
    if (!entry.variants) continue;
    std::vector<int64>& words = programs.back().tables;
    const std::string& table = entry.variants->table;
    entry.table_offset = programs.back().tables_end();
    words.resize(words.size() + table.size() / sizeof(int64));
    std::ranges::copy(table, reinterpret_cast<char*>(words.data() + words.size()) - table.size());
  }
  return programs;
}

}  // namespace

Entry EntryFor(std::function<formats::DeviceProgram(const formats::AxisSizes&)> read, AxisRanges ranges,
               std::string name) {
  formats::AxisSizes largest;
  for (const auto& [axis, range] : ranges) largest[axis] = range.high;
  std::erase_if(ranges, [](const auto& axis) { return axis.second.low == axis.second.high; });
  Entry entry = {.program = read(largest), .name = std::move(name), .ranges = std::move(ranges)};
  // Otherwise nothing should keep the weights as they were read.
  if (entry.ranges.empty()) return entry;
  entry.read = [read = std::move(read), largest](formats::AxisSizes sizes) {
    sizes.insert(largest.begin(), largest.end());
    return read(sizes);
  };
  return entry;
}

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
      codegen::CompileForLinker(WithEntries(programs, interface, machine, options.float_mode()), machine, linkage);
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
