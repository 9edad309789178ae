#include "support/linked.h"

#include <map>

#include "aot/compile.h"
#include "driver/registry.h"
#include "runtime/host.h"
#include "support/folder.h"

namespace ingot::testing {
namespace {

constexpr const char* kToolchain = INGOT_SOURCE_DIR "/tests/aot/toolchain.sh";

// Compiled once for each target.
void WriteDriver(const Folder& folder, const std::string& target) {
  static std::map<std::string, std::string> drivers;
  std::string& object = drivers[target];
  if (object.empty()) {
    folder.Run(fmt::format("'{0}' cc '{1}' -std=c99 -Wall -Werror -O1 -I'{2}/include' -c '{2}/tests/aot/driver.c'",
                           kToolchain, target, INGOT_SOURCE_DIR));
    object = folder.Read("driver.o");
  }
  folder.Write("driver.o", object);
}

// The values are needed for freezing, so all the work is done when it runs.
class LinkedProgram : public driver::Program {
 public:
  LinkedProgram(ir::GraphPtr graph, Options options) : graph_(std::move(graph)), options_(std::move(options)) {}

  void Run(const void* const* arguments, void* const* results, void* /*scratch*/, ir::Host* /*host*/) const override {
    driver::Weights weights;
    Dims sizes;
    std::string data;
    for (ir::Value parameter : graph_->parameters()) {
      for (const Shape& array : Leaves(parameter->shape)) {
        if (options_.backend == kFrozen && !weights.empty()) {
          weights.push_back(std::make_shared<const Literal>(runtime::ReadArrays(array, arguments++)));
          continue;
        }
        weights.emplace_back();
        sizes.push_back(ByteSize(array));
        data.append(static_cast<const char*>(*arguments++), sizes.back());
      }
    }
    Options options = options_;
    options.backend = "cpu";
    std::string object;
    std::string header;
    aot::Compile({{{graph_}, "", std::move(weights)}}, "model", options, false, [&](const aot::Files& files) {
      for (const std::string_view piece : files.object) object += piece;
      header = files.header;
    });

    const std::string_view macro = "MODEL_SCRATCH_BYTES ";
    const int64 scratch_bytes = std::stoll(header.substr(header.find(macro) + macro.size()));
    const std::vector<Shape> outputs = Leaves(graph_->root()->shape);
    // A pool with a worker less than the model could use, which for 1 is no pool.
    Dims numbers =
        Joined({std::max(options.threads - 1, 0), scratch_bytes, std::ssize(sizes), std::ssize(outputs)}, sizes);
    for (const Shape& array : outputs) numbers.push_back(ByteSize(array));

    const Folder folder;
    WriteDriver(folder, options.target);
    folder.Write("model.o", object);
    folder.Write("in",
                 std::string(reinterpret_cast<const char*>(numbers.data()), numbers.size() * sizeof(int64)) + data);
    folder.Run(
        "! llvm-nm-19 -u -j model.o | grep -vxE "
        "'fmodf?|getauxval|mem(cpy|move|set)|__(stack_pointer|indirect_function_table)'");
    folder.Run(fmt::format("'{0}' link '{1}' program driver.o model.o && '{0}' run '{1}' ./program <in >out",
                           kToolchain, options.target));
    const std::string out = folder.Read("out");
    size_t at = 0;
    for (const Shape& array : outputs) at += out.copy(static_cast<char*>(*results++), ByteSize(array), at);
  }

  int64 scratch_bytes() const override { return 0; }

 private:
  ir::GraphPtr graph_;
  Options options_;
};

class LinkedBackend : public driver::Backend {
 public:
  std::vector<std::string> Devices() const override { return {}; }
  std::unique_ptr<driver::Program> Compile(const ir::GraphPtr& graph, const Options& options) const override {
    return std::make_unique<LinkedProgram>(graph, options);
  }
  std::string Show(const ir::GraphPtr& graph, const Options& options, driver::Listing listing) const override {
    return driver::FindBackend("cpu").Show(graph, options, listing);
  }
};

}  // namespace

void RegisterLinkedBackends() {
  static const LinkedBackend backend;
  for (const char* name : {kLinked, kFrozen}) driver::RegisterBackend(name, backend);
}

}  // namespace ingot::testing
