#include "backends/cuda/code.h"

#include <array>
#include <bit>
#include <list>
#include <map>
#include <set>

#include "base/error.h"

namespace ingot::cuda {
namespace {

// Launching a graph costs about as much as launching two kernels.
constexpr size_t kMinWorkForGraph = 3;
// A graph holds its addresses. Results alternate among a few, since freed memory is reused.
constexpr size_t kGraphsPerBatch = 8;
constexpr int kMostDynamicSharedBytes = 8;  // an attribute of a function
constexpr int64 kUsualSharedBytes = 48 << 10;
enum JitOption : std::uint8_t { kErrorLog = 5, kErrorLogBytes };

class CudaCode : public gpu::Code {
 public:
  CudaCode(const gpu::Module& module, Session& session)
      : module_(module), session_(session), seen_(module.batches.size()) {
    for (const gpu::Batch& batch : module.batches) {
      std::set<int64> used;
      for (const gpu::Work& work : batch.work) {
        for (const gpu::Place& place : work.places) used.insert(place.allocation);
      }
      used_.emplace_back(used.begin(), used.end());
    }
  }

  ~CudaCode() override {
    const InContext context(session_.context);
    for (const std::list<Seen>& all : seen_) std::ranges::for_each(all, std::bind_front(&CudaCode::Forget, this));
    for (const auto& [first, all] : loops_) std::ranges::for_each(all, std::bind_front(&CudaCode::Forget, this));
    if (loaded_ != nullptr) cu_.ModuleUnload(loaded_);
  }

  void Load(const std::string& ptx) {
    const InContext context(session_.context);
    for (const schedule::LibraryProduct& product : module_.products) plans_.push_back(session_.blas->Prepare(product));
    if (module_.code.functions.empty()) return;
    std::array<char, 4096> log = {};
    std::array<int, 2> options = {kErrorLog, kErrorLogBytes};
    std::array<void*, 2> values = {log.data(), std::bit_cast<void*>(log.size() - 1)};
    const Result result = WithRoom(
        [&] { return cu_.ModuleLoadDataEx(&loaded_, ptx.c_str(), options.size(), options.data(), values.data()); });
    if (result != 0 && result != kOutOfMemory && log[0] != '\0')
      InternalError(fmt::format("NVIDIA's driver rejected a kernel: {}", log.data()));
    cu_.Check(result, "loading a program");
    for (size_t i = 0; i < module_.code.names.size(); ++i) {
      Handle& function = functions_.emplace_back();
      cu_.Check(WithRoom([&] { return cu_.ModuleGetFunction(&function, loaded_, module_.code.names[i].c_str()); }),
                "finding a kernel");
      if (const int64 bytes = module_.code.functions[i].shared_bytes; bytes > kUsualSharedBytes)
        cu_.Check(cu_.FuncSetAttribute(function, kMostDynamicSharedBytes, static_cast<int>(bytes)), "finding a kernel");
    }
  }

  // Recording costs more than launching, so a batch is recorded when it meets the same addresses for the second time.
  void Enqueue(int64 batch, std::span<std::byte* const> allocations) const override {
    const InContext context(session_.context);
    const std::vector<gpu::Work>& work = module_.batches[batch].work;
    const std::lock_guard lock(session_.issuing);
    if (work.size() < kMinWorkForGraph) return Issue(work, allocations, session_.stream);
    const auto [seen, is_new] = Recall(seen_[batch], {batch}, allocations);
    if (is_new) return Issue(work, allocations, session_.stream);
    if (!seen.is_current) Record(work, allocations, seen);
    Launch(seen);
  }

  bool Repeat(const Dims& batches, const gpu::Place& condition,
              std::span<std::byte* const> allocations) const override {
    const InContext context(session_.context);
    const std::lock_guard lock(session_.issuing);
    if (!session_.loop_nodes) session_.loop_nodes = LoopNodes::Open(session_.context);
    const LoopNodes* nodes = session_.loop_nodes->get();
    if (nodes == nullptr) return false;
    Seen& seen = Recall(loops_[batches], batches, allocations, {condition.allocation, gpu::kCancelFlag}).first;
    if (!std::exchange(seen.is_current, true)) {
      const auto issue = [&] {
        for (const int64 batch : batches) Issue(module_.batches[batch].work, allocations, session_.recording_stream);
      };
      Forget(seen);
      seen.graph = nodes->Instantiate(session_.recording_stream, issue,
                                      AddressOf(allocations[condition.allocation]) + condition.offset,
                                      AddressOf(allocations[gpu::kCancelFlag]));
    }
    if (seen.graph != nullptr) Launch(seen);
    return seen.graph != nullptr;
  }

 private:
  struct Seen {
    std::vector<std::byte*> allocations;
    Handle graph = nullptr;
    bool is_current = false;  // whether the graph has these addresses
  };

  template <class Call>
  Result WithRoom(Call call) const {
    return session_.device.WithRoom(call, [](Result result) { return result == kOutOfMemory; });
  }

  // The entry for the addresses that the batches use, and whether they are new.
  std::pair<Seen&, bool> Recall(std::list<Seen>& all, const Dims& batches, std::span<std::byte* const> allocations,
                                Dims numbers = {}) const {
    for (const int64 batch : batches) numbers = Joined(std::move(numbers), used_[batch]);
    std::vector<std::byte*> used;
    for (const int64 number : numbers) used.push_back(allocations[number]);
    auto found = std::ranges::find(all, used, &Seen::allocations);
    const bool is_new = found == all.end();
    if (is_new) {
      // The graph that was used longest ago is kept, to be given new addresses.
      if (all.size() < kGraphsPerBatch) all.emplace_back();
      found = std::prev(all.end());
      *found = {std::move(used), found->graph, false};
    }
    all.splice(all.begin(), all, found);
    return {*found, is_new};
  }

  void Launch(const Seen& seen) const {
    cu_.Check(WithRoom([&] { return cu_.GraphLaunch(seen.graph, session_.stream); }), "launching a graph");
  }

  // The driver frees a graph that is still running when it ends.
  void Forget(const Seen& seen) const {
    if (seen.graph != nullptr) cu_.GraphExecDestroy(seen.graph);
  }

  void Issue(const std::vector<gpu::Work>& all, std::span<std::byte* const> allocations, Handle stream) const {
    std::vector<uint64> x;
    std::vector<void*> parameters;
    for (const gpu::Work& work : all) {
      x.clear();
      for (const gpu::Place& place : work.places) x.push_back(AddressOf(allocations[place.allocation]) + place.offset);
      switch (work.kind) {
        case gpu::Work::Kind::kCopy:
          cu_.Check(cu_.MemcpyDtoDAsync(x[0], x[1], work.size, stream), "copying an array");
          break;
        case gpu::Work::Kind::kProduct:
          session_.blas->Multiply(*plans_[work.number], x, AddressOf(session_.blas_workspace.data()), stream,
                                  session_.device);
          break;
        case gpu::Work::Kind::kLaunch:
          x.insert(x.end(), work.numbers.begin(), work.numbers.end());
          parameters.clear();
          for (uint64& value : x) parameters.push_back(&value);
          const kernel::Function& function = module_.code.functions[work.number];
          const auto launch = [&] {
            return cu_.LaunchKernel(functions_[work.number], work.size, 1, 1, function.group_size, 1, 1,
                                    function.shared_bytes, stream, parameters.data(), nullptr);
          };
          cu_.Check(WithRoom(launch), "launching a kernel");
      }
    }
  }

  // Updating a graph takes a fraction of the time that making one does.
  void Record(const std::vector<gpu::Work>& work, std::span<std::byte* const> allocations, Seen& seen) const {
    cu_.Check(cu_.StreamBeginCapture(session_.recording_stream, kRelaxedCapture), "recording a graph");
    const Status issued = Guard([&] { Issue(work, allocations, session_.recording_stream); });
    Handle graph = nullptr;
    Result result = cu_.StreamEndCapture(session_.recording_stream, &graph);
    Handle node = nullptr;
    int outcome = 0;
    if (result == 0 && issued.ok() &&
        (seen.graph == nullptr || cu_.GraphExecUpdate(seen.graph, graph, &node, &outcome) != 0)) {
      Forget(seen);
      seen.graph = nullptr;
      result = WithRoom([&] { return cu_.GraphInstantiateWithFlags(&seen.graph, graph, 0); });
    }
    if (graph != nullptr) cu_.GraphDestroy(graph);
    if (!issued.ok()) throw Error(issued.code(), issued.message());
    cu_.Check(result, "recording a graph");
    seen.is_current = true;
  }

  const Driver& cu_ = Driver::Get();
  const gpu::Module& module_;
  Session& session_;
  Handle loaded_ = nullptr;
  std::vector<Handle> functions_;
  std::vector<std::shared_ptr<const Blas::Plan>> plans_;
  std::vector<Dims> used_;                         // by batch: the allocations
  mutable std::vector<std::list<Seen>> seen_;      // by batch, the latest first
  mutable std::map<Dims, std::list<Seen>> loops_;  // by their batches
};

}  // namespace

codegen::Machine MachineFor(const target::Target& target) {
  return {"nvptx64-nvidia-cuda", target.has_tensor_cores ? "sm_80" : "sm_60", "+ptx70", target};
}

std::unique_ptr<gpu::Code> LoadCode(const gpu::Module& module, const std::string& ptx, Session& session) {
  auto code = std::make_unique<CudaCode>(module, session);
  code->Load(ptx);
  return code;
}

}  // namespace ingot::cuda
