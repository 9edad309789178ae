#include "support/compare.h"

#include <sys/mman.h>
#include <unistd.h>

#include <cstring>
#include <deque>
#include <mutex>

#include "backends/builtin.h"
#include "base/error.h"
#include "driver/compiled_graph.h"
#include "driver/registry.h"
#include "ir/rewrite.h"
#include "passes/blocking/blocks.h"
#include "passes/decompose.h"
#include "passes/lower/lower.h"
#include "passes/pipeline.h"
#include "passes/structure.h"
#include "runtime/host.h"
#include "support/linked.h"
#include "support/oracle.h"

namespace ingot::testing {
namespace {

using ir::Op;

bool IsPrimitive(const ir::Node& node) {
  for (Op op : {Op::kCall, Op::kMap, Op::kFft, Op::kCholesky, Op::kTriangularSolve, Op::kRngBits, Op::kRng}) {
    if (node.op == op) return false;
  }
  if (IsComplex(node.type()) || (node.op == Op::kParameter && node.shape.is_tuple())) return false;
  if (node.op == Op::kBitcast) return node.dims() == node.operands[0]->dims();
  if (node.op == Op::kGetTupleElement) return !node.shape.is_tuple() && node.operands[0]->op != Op::kTuple;
  if (std::ranges::any_of(node.operands, [](ir::Value operand) { return operand->shape.is_tuple(); })) return false;
  return node.op == Op::kWhile || node.op == Op::kConditional ||
         std::ranges::all_of(node.regions, [](const ir::GraphPtr& region) { return ir::IsScalarFunction(*region); });
}

ir::GraphPtr Decomposed(ir::GraphPtr graph) {
  graph = passes::WidenAccumulators(passes::InlineCalls(graph));
  graph = passes::DecomposeComplex(passes::FlattenTuples(passes::DecomposeComposites(graph)));
  ir::Verify(*graph);
  Require(!ir::AnyNode(*graph, std::not_fn(IsPrimitive)), "decomposition left an op that is not primitive");
  return graph;
}

ir::GraphPtr BlockedAtRandom(ir::GraphPtr graph) {
  graph = passes::ConvolutionsToDots(passes::ToPrimitives(std::move(graph)));
  Random random(graph->expanded_size());
  passes::blocking::Blocks blocks;
  ir::AnyNode(*graph, [&](const ir::Node& node) {
    const Dims& dims = passes::blocking::ResultDims(node);
    if (dims.empty() || Product(dims) == 0 || random.Percent(20)) return false;
    const int64 d = random.Below(std::ssize(dims));
    blocks[&node] = {d, passes::LargestDivisor(dims[d], random.Between(1, 2 * dims[d]))};
    return false;
  });
  return passes::blocking::WithBlocks(*graph, blocks);
}

using Rewrite = std::function<ir::GraphPtr(const ir::GraphPtr&)>;

// Another back end, on a rewritten graph.
class RewritingBackend : public driver::Backend {
 public:
  RewritingBackend(const char* inner, Rewrite rewrite) : inner_(inner), rewrite_(std::move(rewrite)) {}

  std::vector<std::string> Devices() const override { return {}; }
  std::unique_ptr<driver::Program> Compile(const ir::GraphPtr& graph, const Options& options) const override {
    return driver::FindBackend(inner_).Compile(rewrite_(graph), options);
  }
  std::string Show(const ir::GraphPtr& graph, const Options& options, driver::Listing listing) const override {
    return driver::FindBackend(inner_).Show(rewrite_(graph), options, listing);
  }

 private:
  const char* inner_;
  Rewrite rewrite_;
};

class GuardedBuffer {
 public:
  GuardedBuffer(int64 size, bool guard_end) : page_(sysconf(_SC_PAGESIZE)), usable_(RoundUp(size, page_)) {
    void* mapping = mmap(nullptr, usable_ + 2 * page_, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    Require(mapping != MAP_FAILED, "a guarded buffer could not be mapped");
    start_ = static_cast<std::byte*>(mapping) + page_;
    data_ = guard_end ? start_ + usable_ - size : start_;
    Allow(PROT_READ | PROT_WRITE);
    std::memset(start_, 0xA5, usable_);  // so that what is never written is not a plausible zero
  }
  GuardedBuffer(const GuardedBuffer&) = delete;
  GuardedBuffer& operator=(const GuardedBuffer&) = delete;
  ~GuardedBuffer() { munmap(start_ - page_, usable_ + 2 * page_); }

  std::byte* data() const { return data_; }
  void Allow(int protection) const { mprotect(start_, usable_, protection); }

 private:
  int64 page_;
  int64 usable_;
  std::byte* start_;
  std::byte* data_;
};

}  // namespace

Status FindDevice(const std::string& backend) {
  backends::RegisterBuiltins();
  return Guard([&] { driver::FindBackend(backend).memory(); });
}

Literal RunGuarded(const ir::GraphPtr& graph, const std::vector<Literal>& arguments, const Options& options,
                   bool guard_ends) {
  static const RewritingBackend decomposed("interpreter", Decomposed);
  static const RewritingBackend blocked("cpu", BlockedAtRandom);
  static std::once_flag once;
  backends::RegisterBuiltins();
  std::call_once(once, [] {
    driver::RegisterBackend(kDecomposed, decomposed);
    driver::RegisterBackend(kBlocked, blocked);
    RegisterLinkedBackends();
  });

  const driver::CompiledGraph compiled(graph, options);
  Require(!compiled.uses_rng(), "a graph with Rng ops has no one right result");
  if (!compiled.memory().is_host()) return compiled.Run(arguments);
  std::deque<GuardedBuffer> buffers;
  std::vector<const void*> inputs;
  for (const Literal& argument : arguments) {
    for (const Literal* array : Leaves(argument)) {
      const GuardedBuffer& buffer = buffers.emplace_back(std::ssize(array->bytes()), guard_ends);
      std::ranges::copy(array->bytes(), buffer.data());
      buffer.Allow(PROT_READ);
      inputs.push_back(buffer.data());
    }
  }
  std::vector<void*> outputs;
  for (const Shape& shape : Leaves(compiled.result_shape()))
    outputs.push_back(buffers.emplace_back(ByteSize(shape), guard_ends).data());
  const GuardedBuffer scratch(RoundUp(compiled.program().scratch_bytes(), runtime::kBufferAlignment), guard_ends);
  runtime::DefaultHost host;
  compiled.program().Run(inputs.data(), outputs.data(), scratch.data(), &host);
  return runtime::ReadArrays(compiled.result_shape(), outputs.data());
}

std::string Compare(const ir::GraphPtr& graph, const std::vector<Literal>& arguments, const Options& options) {
  Options each = options;
  each.tier = Tier::kOptimized;
  const Literal result = RunGuarded(graph, arguments, each);
  if (std::string failure = Judge(*graph, arguments, result); !failure.empty() || options.backend != "cpu")
    return failure;
  each.tier = Tier::kQuick;
  const std::string difference = Difference(RunGuarded(graph, arguments, each, false), result);
  return difference.empty() ? "" : "in the quick tier: " + difference;
}

std::string CompareOnRandomInputs(const ir::GraphPtr& graph, const Options& options, Flavor flavor, uint64 seed) {
  Random random(seed);
  std::vector<Literal> arguments;
  for (ir::Value parameter : graph->parameters()) {
    arguments.push_back(RandomLiteral(random, parameter->Get<ir::ParameterInfo>().shape, flavor));
  }
  return Compare(graph, arguments, options);
}

}  // namespace ingot::testing
