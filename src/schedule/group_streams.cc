// Cuts a stream's matrix into tiles of rows and blocks of columns.
#include <numeric>

#include "base/error.h"
#include "schedule/groups.h"

namespace ingot::schedule {
namespace {

using ir::Op;

constexpr int64 kFragment = 16;

class StreamTiler {
 public:
  explicit StreamTiler(const Setting& setting)
      : target_(setting.reference),
        stage_(setting.stage),
        node_(*stage_.members[0]),
        callee_(*node_.regions[0]),
        rank_(std::ssize(stage_.domain)),
        rows_(stage_.domain[rank_ - 2]),
        columns_(stage_.domain[rank_ - 1]) {
    const ir::Values sinks = callee_.results();
    for (const ir::Value dot : callee_.nodes()) {
      if (dot->op != Op::kDot) continue;
      const bool is_sink = std::ranges::count(sinks, dot) > 0;
      (is_sink ? sinks_ : products_).push_back(dot);
      if (!is_sink) AddOperand(dot->operands[0], true);
      AddOperand(dot->operands[1], false);
    }
  }

  StageSchedule Run() {
    StageSchedule best;
    Decision decision{"tile"};
    for (t_.warps = std::min(8, target_.group_size / target::kWarpSize); t_.warps >= 1; t_.warps /= 2) {
      for (t_.per_warp = 2 * kFragment; t_.per_warp >= kFragment; t_.per_warp /= 2) {
        for (t_.block = 4 * kFragment; t_.block >= kFragment; t_.block /= 2) {
          const std::optional<GroupLoad> load = Load();
          if (!load) continue;
          const double cycles = load->Cycles(target_.hardware);
          if (decision.Offer({"{} by {}", {t_.warps * t_.per_warp, t_.block}, cycles}))
            best = {t_, {load->groups}, cycles * static_cast<double>(std::min(load->groups, target_.hardware.cores))};
        }
      }
    }
    Require(!decision.candidates.empty(), "a stream does not fit in shared memory");
    best.cycles *= FindBlocks(std::get<StreamTiling>(best.form));
    best.decisions = {decision};
    return best;
  }

 private:
  // Of an operand's steps or features.
  int64 LengthOf(ir::Value operand) const {
    return RoundUp(Product(std::span(operand->dims()).subspan(rank_ - 1)), kFragment);
  }

  void AddOperand(ir::Value node, bool has_rows) {
    if (std::ranges::any_of(t_.operands,
                            [&](const auto& known) { return known.node == node && known.has_rows == has_rows; }))
      return;
    const Box box = Box::Whole(node->dims());
    const std::array sides = {AxisGroup::Of(box, {rank_ - 2}),
                              AxisGroup::Of(box, Sequence(node->rank() - rank_ + 1, rank_ - 1))};
    const auto is_parameter = [](ir::Value x) { return x->op == Op::kParameter; };
    t_.operands.push_back(
        {node, has_rows, ChooseStaging({node, index::AxisSymbols(node->dims())}, sides, is_parameter, target_)});
  }

  std::optional<GroupLoad> Load() {
    // Each element of a thread's share has its own copy of the code.
    constexpr int64 kMostInstructions = 6000;
    const int64 threads = t_.warps * target::kWarpSize;
    const int64 tile = t_.warps * t_.per_warp;
    const int64 share = t_.per_warp * t_.block / target::kWarpSize;
    StagingCost staging;
    int64 shared = 0;
    double staged = 0;
    for (StreamTiling::Operand& operand : t_.operands) {
      const int64 bytes = ByteWidth(operand.node->type());
      operand.staging.block = {operand.has_rows ? tile : t_.block, LengthOf(operand.node)};
      shared += operand.staging.BytesFor(bytes) * (operand.has_rows ? 1 : 2);
      if (operand.has_rows) continue;
      staging.Add(operand.staging, bytes, threads);
      staged += static_cast<double>(operand.staging.BytesFor(bytes));
    }
    int64 registers = staging.registers + share + 48;
    double multiplying = 0;
    double fragments = 0;
    for (const ir::Value dot : Joined(products_, sinks_)) {
      const PrimitiveType type = dot->operands[0]->type();
      const bool allows_tf32 = dot->Get<ir::DotSpec>().allows_tf32;
      const bool is_sink = std::ranges::count(sinks_, dot) > 0;
      const int64 length = LengthOf(dot->operands[1]);
      registers +=
          t_.per_warp * (is_sink ? length : t_.block) / target::kWarpSize * ByteWidth(WorkingType(dot->type())) / 4;
      multiplying +=
          static_cast<double>(2 * tile * t_.block * length) / target::FlopsPerCycle(target_, type, allows_tf32);
      fragments += static_cast<double>(t_.warps * (t_.block + (is_sink ? 0 : t_.per_warp)) * length * ByteWidth(type));
      if (is_sink && !UsesMatrixInstructions(*dot, target_)) shared += tile * t_.block * ByteWidth(type);
    }
    const bool is_least = t_.per_warp == kFragment && t_.block == kFragment;
    if (shared + 1024 > target_.most_shared_bytes ||
        (!is_least && (registers > target::kRegistersPerThread - 32 || share * stage_.cost > kMostInstructions)))
      return std::nullopt;
    // The units overlap only as far as other warps are in other phases.
    const std::array units = {
        multiplying, (staged + fragments) / target::kSharedBytesPerCycle,
        staged / target_.hardware.l3_bytes_per_cycle / 2,
        GroupCycles(target_, threads, static_cast<double>(share * stage_.cost) / 2 + staging.instructions)};
    const double step = (std::ranges::max(units) + std::reduce(units.begin(), units.end())) / 2;
    return GroupLoad{stage_.points() / rows_ / columns_ * CeilDiv(rows_, tile),
                     threads,
                     std::min(registers, target::kRegistersPerThread),
                     shared,
                     static_cast<double>(CeilDiv(columns_, t_.block)),
                     step,
                     target::kMemoryLatency,
                     step};
  }

  // Gives the share of the blocks that are left.
  double FindBlocks(StreamTiling& t) const {
    const auto& margins = node_.Get<ir::StreamSpec>().margins;
    const int64 tile = t.warps * t.per_warp;
    const int64 blocks = CeilDiv(columns_, t.block);
    int64 left = 0;
    for (int64 row = 0; row < rows_ && !margins.empty(); row += tile) {
      const auto is_empty = [&](int64 block) {
        const auto holds = [&](const Dims& edge) {
          const int64 worst_row = edge[0] > 0 ? row : std::min(row + tile, rows_) - 1;
          const int64 worst_column = edge[1] > 0 ? block * t.block : std::min((block + 1) * t.block, columns_) - 1;
          return edge[0] * worst_row + edge[1] * worst_column + edge[2] > 0;
        };
        return std::ranges::any_of(margins, [&](const auto& edges) { return std::ranges::all_of(edges, holds); });
      };
      int64& first = t.first_blocks.emplace_back(0);
      int64& last = t.last_blocks.emplace_back(blocks);
      while (first < last && is_empty(first)) ++first;
      while (first < last && is_empty(last - 1)) --last;
      left += last - first;
    }
    return margins.empty() ? 1 : static_cast<double>(left) / static_cast<double>(blocks * CeilDiv(rows_, tile));
  }

  const target::Target& target_;
  const plan::Stage& stage_;
  const ir::Node& node_;
  const ir::Graph& callee_;
  const int64 rank_;
  const int64 rows_;
  const int64 columns_;
  ir::Values products_;
  ir::Values sinks_;
  StreamTiling t_;
};

}  // namespace

bool UsesMatrixInstructions(const ir::Node& dot, const target::Target& target) {
  return target.MultipliesMatrices(dot.operands[0]->type(), dot.Get<ir::DotSpec>().allows_tf32) &&
         ByteWidth(WorkingType(dot.type())) == 4;
}

StageSchedule ChooseStream(const Setting& setting) { return StreamTiler(setting).Run(); }

}  // namespace ingot::schedule
