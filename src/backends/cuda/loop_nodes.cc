#include "backends/cuda/loop_nodes.h"

#include <array>

#include "base/error.h"

namespace ingot::cuda {
namespace {

constexpr int kFirstWithConditionalNodes = 12040;
constexpr unsigned kResetAtLaunch = 1;

// The driver supplies the function. A module of its own keeps programs loadable where it does not.
constexpr const char* kDecide = R"(
.version 7.0
.target sm_60
.address_size 64
.extern .func cudaGraphSetConditional(.param .b64 handle, .param .b32 value);
.visible .entry decide(.param .u64 loop, .param .u64 condition, .param .u64 cancel) {
  .reg .b64 %rd<3>;
  .reg .b32 %r<2>;
  .reg .pred %p<1>;
  ld.param.u64 %rd0, [loop];
  ld.param.u64 %rd1, [condition];
  ld.param.u64 %rd2, [cancel];
  ld.global.u8 %r0, [%rd1];
  ld.volatile.global.u32 %r1, [%rd2];
  setp.eq.u32 %p0, %r1, 0;
  selp.b32 %r0, %r0, 0, %p0;
  {
    .param .b64 handle;
    .param .b32 value;
    st.param.b64 [handle], %rd0;
    st.param.b32 [value], %r0;
    call.uni cudaGraphSetConditional, (handle, value);
  }
  ret;
})";

}  // namespace

// CUgraphNodeParams, for a conditional node of the kind "while".
struct LoopNodes::NodeParameters {
  int node_kind = 13;
  std::array<int, 3> reserved = {};
  uint64 handle = 0;
  int condition_kind = 1;
  unsigned body_count = 1;
  Handle* bodies = nullptr;
  Handle context = nullptr;
  std::array<int64, 26> padding = {};
};

std::unique_ptr<LoopNodes> LoopNodes::Open(Handle context) {
  const Driver& cu = Driver::Get();
  if (cu.version < kFirstWithConditionalNodes) return nullptr;
  std::unique_ptr<LoopNodes> nodes(new LoopNodes(context));
  Handle module = nullptr;
  const bool is_loaded = cu.ModuleLoadDataEx(&module, kDecide, 0, nullptr, nullptr) == 0 &&
                         cu.ModuleGetFunction(&nodes->decide_, module, "decide") == 0;
  return is_loaded ? std::move(nodes) : nullptr;
}

Handle LoopNodes::Instantiate(Handle stream, const std::function<void()>& issue, Address condition,
                              Address cancel) const {
  Handle graph = nullptr;
  if (GraphCreate(&graph, 0) != 0) return nullptr;
  NodeParameters loop{.context = context_};
  Handle node = nullptr;
  Handle executable = nullptr;
  if (GraphConditionalHandleCreate(&loop.handle, graph, context_, 1, kResetAtLaunch) == 0 &&
      GraphAddNode(&node, graph, nullptr, 0, &loop) == 0 &&
      StreamBeginCaptureToGraph(stream, loop.bodies[0], nullptr, nullptr, 0, kRelaxedCapture) == 0) {
    std::array<void*, 3> parameters = {&loop.handle, &condition, &cancel};
    const bool is_issued =
        Guard(issue).ok() && cu_.LaunchKernel(decide_, 1, 1, 1, 1, 1, 1, 0, stream, parameters.data(), nullptr) == 0;
    Handle body = nullptr;
    if (cu_.StreamEndCapture(stream, &body) != 0 || !is_issued ||
        cu_.GraphInstantiateWithFlags(&executable, graph, 0) != 0)
      executable = nullptr;
  }
  cu_.GraphDestroy(graph);
  return executable;
}

}  // namespace ingot::cuda
