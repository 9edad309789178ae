#include "pjrt/compilation.h"

#include <cstdio>
#include <map>
#include <set>

#include "base/error.h"
#include "driver/donation.h"
#include "driver/prepare.h"
#include "formats/program.h"
#include "ir/rewrite.h"
#include "passes/partition/partition.h"
#include "pjrt/signature.h"
#include "runtime/record.h"

namespace ingot::pjrt {
namespace {

constexpr std::string_view kFormat = "ingot executable 1";
// Operations and bytes that take well under a millisecond.
constexpr int64 kMaxQuickWork = 4'000'000;

struct Registry {
  std::mutex mutex;
  std::multimap<std::string, std::weak_ptr<const Compilation>, std::less<>> alive;
  std::set<std::string> warned;
};

Registry& TheRegistry() {
  static auto* const registry = new Registry;  // never destroyed, since other threads may outlive main
  return *registry;
}

std::shared_ptr<const Compilation> Registered(std::unique_ptr<Compilation> compilation) {
  Registry& registry = TheRegistry();
  std::unique_lock lock(registry.mutex);
  const auto entry = registry.alive.emplace(compilation->fingerprint, std::weak_ptr<const Compilation>());
  std::shared_ptr<const Compilation> shared(compilation.release(), [entry](const Compilation* dead) {
    delete dead;
    const std::lock_guard erasing(TheRegistry().mutex);
    TheRegistry().alive.erase(entry);
  });
  entry->second = shared;
  return shared;
}

void WarnOnce(const std::string& operation) {
  const std::lock_guard lock(TheRegistry().mutex);
  if (!TheRegistry().warned.insert(operation).second) return;
  const std::string warning = fmt::format(
      "ingot: warning: {} is not partitioned along its operand's sharded axis, so that is gathered and the work is "
      "replicated\n",
      operation);
  std::fputs(warning.c_str(), stderr);
}

void Place(Compilation& out, const Client& client, Dims ids) {
  const int64 count = out.replicas * out.partitions;
  if (ids.empty()) ids = count == 1 ? Dims{client.local_devices()[0]->id} : Sequence(count);
  if (std::ssize(ids) != count) Fail("the program is for {} devices, but is given {}", count, ids.size());
  for (int64 id : ids) {
    Device& device = client.DeviceWithId(id);
    if (std::ranges::count(ids, id) > 1) Fail("the program is given {} twice", device.name);
    if (device.is_local()) {
      out.local_devices.push_back(&device);
      out.local_numbers.push_back(std::ssize(out.members));
    }
    out.members.push_back({device.id, device.process});
  }
}

void Estimate(Compilation& out) {
  double flops = 0;
  double bytes = 0;
  const std::vector<runtime::KernelReport> kernels = out.program->code().program().profile().kernels();
  for (const runtime::KernelReport& kernel : kernels) {
    flops += static_cast<double>(kernel.flops);
    bytes += static_cast<double>(kernel.bytes);
  }
  const auto cost = [](std::string_view name, double value) {
    return NamedValue{
        {sizeof(NamedValue), nullptr}, TextOf(name), ValueType::kFloat, {.float_value = static_cast<float>(value)}, 1};
  };
  out.costs = {cost("flops", flops), cost("bytes accessed", bytes)};
  out.is_quick = !out.program->has_loops() && flops + bytes <= kMaxQuickWork;
}

}  // namespace

std::shared_ptr<const Compilation> Compilation::Compile(const Client& client, std::string_view source,
                                                        const Dims& device_ids) {
  const ScopedFloatMode ieee;
  auto out = std::make_unique<Compilation>();
  runtime::RecordWriter writer;
  writer.Add(kFormat);
  writer.Add(source);
  writer.Add(std::ssize(device_ids));
  for (int64 id : device_ids) writer.Add(id);
  out->serialized = writer.Take();
  out->fingerprint = fmt::format("{:016x}", std::hash<std::string>()(out->serialized));

  const formats::DeviceProgram read = formats::ReadDeviceProgram(source, "<jax>", "", formats::CustomCalls::kFfi);
  out->unusual_layout = read.unusual_layout;
  out->replicas = read.replicas;
  out->partitions = read.partitions;
  Place(*out, client, device_ids);
  ir::GraphPtr graph = WithRowMajorParameters(read.graph);
  if (read.partitions > 1) {
    const passes::Partitioned parted =
        passes::Partition(graph, read.replicas, read.partitions, read.parameters, read.results);
    for (const std::string& operation : parted.replicated) WarnOnce(operation);
    out->sharded_signature = ShardedSignature(parted, read.partitions);
    graph = parted.graph;
  }
  const Shape& root = graph->root()->shape;
  out->results = root.is_tuple() ? root.tuple_shapes() : std::vector{root};
  for (const Shape& shape : Joined(out->results, ir::ShapesOf(graph->parameters()))) {
    if (shape.is_tuple()) Unsupported("an argument or result is the tuple {}, expected an array", ToString(shape));
  }

  out->result_memories.resize(out->results.size());
  for (size_t i = 0; i < std::min(read.result_memories.size(), out->results.size()); ++i) {
    const std::string& name = read.result_memories[i];
    const auto* kind = std::ranges::find(kMemoryKinds, name.empty() ? kMemoryKinds[0] : name);
    if (kind == kMemoryKinds.end()) Unsupported("there is no memory of the kind '{}'", Excerpt(name));
    out->result_memories[i] = static_cast<int>(kind - kMemoryKinds.begin());
  }

  out->communicates = ir::AnyNode(*graph, [](const ir::Node& node) { return ir::IsCollective(node.op); });
  if (out->communicates && out->local_devices.size() < out->members.size() && !out->local_devices.empty())
    out->network = &client.network();
  out->donors = driver::ChooseDonors(*graph, read.donations);
  for (const auto& [parameter, result] : read.donations) {
    if (result >= 0 || Contains(out->donors, parameter)) out->donated.push_back(parameter);
  }
  out->program = std::make_unique<const LoadedProgram>(driver::WithDonors(graph, out->donors), client.CompileOptions());
  Estimate(*out);
  return Registered(std::move(out));
}

std::shared_ptr<const Compilation> Compilation::Load(const Client& client, std::string_view serialized) {
  runtime::RecordReader reader(serialized);
  if (reader.Text() != kFormat) Fail("this is not a serialized executable that this version of Ingot reads");
  const std::string_view source = reader.Text();
  Dims device_ids;
  for (int64 left = reader.Number(); left > 0; --left) device_ids.push_back(reader.Number());
  return Compile(client, source, device_ids);
}

const LoadedProgram& Compilation::TimedProgram(int64 number) const {
  Options options = program->options();
  options.profile = true;
  const std::lock_guard lock(timed_mutex_);
  return timed_.try_emplace(number, ir::GraphPtr(ir::GraphPtr(), &program->code().graph()), options).first->second;
}

std::shared_ptr<const Compilation> Compilation::Find(std::string_view fingerprint) {
  const std::lock_guard lock(TheRegistry().mutex);
  for (auto [entry, end] = TheRegistry().alive.equal_range(fingerprint); entry != end; ++entry) {
    if (std::shared_ptr<const Compilation> found = entry->second.lock()) return found;
  }
  return nullptr;
}

}  // namespace ingot::pjrt
