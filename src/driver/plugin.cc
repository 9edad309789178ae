#include "driver/plugin.h"

#include <deque>
#include <unordered_map>

#include "base/error.h"
#include "base/library.h"
#include "driver/host_factorizations.h"
#include "formats/hlo_printer.h"
#include "ingot/backend_plugin.h"
#include "passes/pipeline.h"

namespace ingot::driver {
namespace {

// A graph and its regions in the plugin's structures, which point into the graph and into this.
class ExportedGraph {
 public:
  explicit ExportedGraph(ir::GraphPtr graph) : source_(std::move(graph)), entry_(Export(*source_)) {}

  const ingot_graph* entry() const { return entry_; }
  const ir::Graph& source() const { return *source_; }
  // Null if it is not one of this graph's.
  ir::Value SourceOf(const ingot_node* node) const { return sources_.contains(node) ? sources_.at(node) : nullptr; }

 private:
  template <class T>
  const T& Keep(T value) {
    const auto kept = std::make_shared<const T>(std::move(value));
    kept_.push_back(kept);
    return *kept;
  }

  const int64* Positions(const ir::Values& nodes) {
    Dims positions;
    for (ir::Value node : nodes) positions.push_back(node->id);
    return Keep(std::move(positions)).data();
  }

  const ingot_node* Export(const ir::Node& node) {
    std::vector<const ingot_array_type*> types;
    for (const Shape& shape : Keep(Leaves(node.shape))) {
      types.push_back(&Keep(ingot_array_type{Keep(std::string(InfoOf(shape.element_type()).name)).c_str(), shape.rank(),
                                             shape.dimensions().data(), ByteSize(shape)}));
    }
    std::vector<const ingot_graph*> regions;
    for (const ir::GraphPtr& region : node.regions) regions.push_back(Export(*region));
    const ingot_node* exported = &Keep(
        ingot_node{Keep(std::string(ir::InfoOf(node.op).name)).c_str(), Keep(formats::PrintAttributes(node)).c_str(),
                   Keep(node.location.ToString()).c_str(), std::ssize(types), Keep(types).data(),
                   std::ssize(node.operands), Positions(node.operands), std::ssize(regions), Keep(regions).data(),
                   node.op == ir::Op::kConstant ? node.Get<ir::ConstantValue>().literal->bytes().data() : nullptr});
    sources_[exported] = &node;
    return exported;
  }

  const ingot_graph* Export(const ir::Graph& graph) {
    std::vector<const ingot_node*> nodes;
    for (ir::Value node : graph.nodes()) nodes.push_back(Export(*node));
    return &Keep(ingot_graph{std::ssize(nodes), Keep(nodes).data(), std::ssize(graph.parameters()),
                             Positions(graph.parameters()), std::ssize(graph.results()), Positions(graph.results())});
  }

  ir::GraphPtr source_;
  std::vector<std::shared_ptr<const void>> kept_;
  std::unordered_map<const ingot_node*, ir::Value> sources_;
  const ingot_graph* entry_;
};

void Check(const char* failure, StatusCode code = StatusCode::kInternal) {
  if (failure != nullptr) throw Error(code, failure);
}

class PluginMemory : public Memory {
 public:
  explicit PluginMemory(const ingot_backend& plugin) : plugin_(plugin) {}

  std::byte* Allocate(int64 bytes, std::string_view what) const override {
    void* allocation = plugin_.allocate(std::max<int64>(bytes, 1));
    if (allocation == nullptr) TooLarge("{} needs {} bytes, which {} cannot spare", what, bytes, plugin_.device);
    return static_cast<std::byte*>(allocation);
  }
  void Free(std::byte* allocation, int64 /*bytes*/) const noexcept override { plugin_.release(allocation); }
  void Write(std::byte* allocation, int64 offset, const void* source, int64 bytes) const override {
    if (bytes > 0) Check(plugin_.write(allocation, offset, source, bytes));
  }
  void Read(const std::byte* allocation, int64 offset, void* destination, int64 bytes) const override {
    if (bytes > 0) Check(plugin_.read(allocation, offset, destination, bytes));
  }

 private:
  const ingot_backend& plugin_;
};

class PluginProgram : public Program {
 public:
  PluginProgram(const ingot_backend& plugin, const Memory& memory, const ir::GraphPtr& graph, const Options& options)
      : plugin_(plugin), memory_(memory), graph_(factorizations_.TakenFrom(passes::ToPrimitives(graph))) {
    factorizations_.Compile(options);
    const ingot_compile_options settings{options.threads, options.fast_math ? 1 : 0};
    Check(plugin.compile(graph_.entry(), &settings, &program_, &scratch_bytes_), StatusCode::kUnimplemented);
  }
  ~PluginProgram() override { plugin_.destroy(program_); }

  int64 scratch_bytes() const override { return scratch_bytes_; }

  void Run(const void* const* arguments, void* const* results, void* scratch, ir::Host* host) const override {
    // A donated argument is copied, which spares every plugin the case of a result in its place.
    const ir::Values& parameters = graph_.source().parameters();
    std::vector<const void*> inputs(arguments, arguments + parameters.size());
    std::deque<runtime::Allocation> copies;
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (parameters[i]->Get<ir::ParameterInfo>().aliased_result < 0) continue;
      const runtime::Allocation staged(ByteSize(parameters[i]->shape), "a donated argument");
      memory_.Read(static_cast<const std::byte*>(inputs[i]), 0, staged.data(), staged.size());
      copies.emplace_back(staged.size(), "a donated argument", memory_).Write(staged.data());
      inputs[i] = copies.back().data();
    }
    Execution execution{{CallHost, IsCancelled}, this, host};
    const char* failure = plugin_.run(program_, inputs.data(), results, scratch, &execution);
    if (!execution.status.ok()) throw Error(execution.status.code(), execution.status.message());
    Check(failure);
  }

 private:
  struct Execution : ingot_host {
    const PluginProgram* program;
    ir::Host* host;
    Status status = {};
  };

  static const char* CallHost(ingot_host* self, const ingot_node* node, const void* const* operands,
                              void* const* results) {
    auto& execution = *static_cast<Execution*>(self);
    execution.status = Guard([&] {
      const ir::Value source = execution.program->graph_.SourceOf(node);
      if (source == nullptr || source->op != ir::Op::kHostCall)
        Fail("the back end asked the host to run a node that is no host call");
      const ir::HostCallSite& site = source->Get<ir::HostCallSpec>().site;
      if (execution.program->factorizations_.Serve(site, operands, results)) return;
      if (execution.host == nullptr) Fail("the program calls '{}', but there is no host to serve it", site.name);
      execution.host->Call(site, operands, results);
    });
    return execution.status.ok() ? nullptr : execution.status.message().c_str();
  }

  static int IsCancelled(ingot_host* self) {
    auto& execution = *static_cast<Execution*>(self);
    const std::atomic<int32>* flag = execution.host != nullptr ? execution.host->cancel_flag() : nullptr;
    if (flag == nullptr || *flag == 0) return 0;
    execution.status = {StatusCode::kCancelled, "the execution was cancelled"};
    return 1;
  }

  const ingot_backend& plugin_;
  const Memory& memory_;
  HostFactorizations factorizations_;
  ExportedGraph graph_;
  void* program_ = nullptr;
  int64 scratch_bytes_ = 0;
};

class PluginBackend : public Backend {
 public:
  explicit PluginBackend(const ingot_backend& plugin) : plugin_(plugin), memory_(plugin) {}

  std::vector<std::string> Devices() const override { return {plugin_.device}; }
  const Memory& memory() const override { return plugin_.allocate != nullptr ? memory_ : runtime::HostMemory(); }

  std::unique_ptr<Program> Compile(const ir::GraphPtr& graph, const Options& options) const override {
    return std::make_unique<PluginProgram>(plugin_, memory(), graph, options);
  }

  std::string Show(const ir::GraphPtr& graph, const Options& /*options*/, Listing listing) const override {
    if (listing != Listing::kOptimized)
      Unsupported("a plugin shows only the stage 'optimized', which is the graph that it is given");
    return formats::PrintHlo(*HostFactorizations().TakenFrom(passes::ToPrimitives(graph)));
  }

 private:
  const ingot_backend& plugin_;
  PluginMemory memory_;
};

}  // namespace

const Backend& LoadBackendPlugin(const std::string& path) {
  const ingot_backend* plugin =
      SharedLibrary::Open({path}, "the back end").Get<decltype(ingot_backend_plugin)>("ingot_backend_plugin")();
  if (plugin == nullptr) Fail("the back end {} could not start", path);
  if (plugin->version < 1 || plugin->version > INGOT_BACKEND_VERSION)
    Unsupported("{} is for version {} of the back-end interface, and this Ingot has {}", path, plugin->version,
                INGOT_BACKEND_VERSION);
  const bool has_memory = plugin->allocate != nullptr;
  if (plugin->device == nullptr || plugin->compile == nullptr || plugin->run == nullptr || plugin->destroy == nullptr ||
      (has_memory && (plugin->release == nullptr || plugin->write == nullptr || plugin->read == nullptr)))
    Fail("the back end {} leaves a field of ingot_backend null that it needs", path);
  return *new PluginBackend(*plugin);
}

}  // namespace ingot::driver
