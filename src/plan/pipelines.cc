// Groups stages that can run block by block along shared axes: softmax, normalization, attention.
#include <optional>

#include "plan/fusion.h"

namespace ingot::plan {
namespace {

using index::Index;

constexpr size_t kMaxStages = 20;
constexpr int64 kMinBytesBesideContraction = 128 << 10;
// A pipeline that keeps this many of its outermost rows loses nothing by dropping the axes within them.
constexpr int64 kManyRows = 16;
// Along an axis that must be vectorized, and across a contraction's rows.
constexpr int64 kMinVectorRun = 64;
constexpr int64 kMinRows = 24;
// Of a large array that is read transposed, so that a step uses the whole of each cache line.
constexpr int64 kMinReadRun = 16;
// A block is this many times as long as what it computes twice.
constexpr int64 kBlocksPerHalo = 2;

// What makes a good step. None of it depends on the thread count, because the order of sums may depend on the blocks.
struct StepSizes {
  int64 min_points;  // for a pipeline to be worth having
  int64 wanted_bytes;
  int64 most_bytes;
  int64 wanted_count;
  int64 fewest;
};

StepSizes StepSizesFor(const target::Target& target, bool contracts, int64 points) {
  // Small arrays stay in a CPU's cache without help. On a GPU a step is one group, and a pipeline saves launches too.
  if (target.has_vectors())
    return {16384, contracts ? target.hardware.l2_bytes / 4 : target.hardware.l1_bytes / 2,
            target.hardware.l2_bytes / 2, 16, 8};
  const int64 group_points = int64{4} * target.group_size;
  return {0, target.shared_bytes / 4, target.shared_bytes / 2, CeilDiv(points, group_points),
          std::min<int64>(points / (32 * group_points), 64)};
}

// Stages by number, with the axis of each that follows each of the pipeline's.
struct Pipeline {
  std::vector<int> stages;
  std::vector<TiledAxis> axes;
  std::vector<Dims> stage_axes;
  std::vector<Dims> halos;  // likewise
};

// A pipeline, or why there is none.
struct Attempt {
  Pipeline pipeline;
  Reason objection = nullptr;
};

// A block near `wanted`. One that divides the axis saves a second copy of the code for the last step.
int64 EvenBlock(int64 units, int64 smallest, int64 wanted) {
  constexpr int64 kLanes = 16;
  wanted = std::min(units, std::max(wanted, smallest));
  const int64 grain = wanted >= 2 * kLanes ? kLanes : 1;
  wanted = std::min(units, std::max(wanted / grain * grain, RoundUp(smallest, grain)));
  for (int64 block = wanted; 2 * block > wanted && block >= smallest; block -= grain) {
    if (units % block == 0) return block;
  }
  for (int64 block = wanted; 2 * block <= 3 * wanted; block += grain) {
    if (units % block == 0) return block;
  }
  return wanted;
}

class Former {
 public:
  Former(GraphPlan& plan, std::vector<Stage> stages, const target::Target& target)
      : plan_(plan),
        stages_(std::move(stages)),
        target_(target),
        writers_(Writers(plan, stages_)),
        readers_(plan.arrays.size()) {
    for (int s = 0; s < std::ssize(stages_); ++s) {
      for (const Access& read : stages_[s].reads) readers_[read.array].push_back(s);
    }
  }

  std::vector<Kernel> Run() {
    Groups groups = Dependencies(plan_, stages_);
    std::vector<Pipeline> pipelines;
    for (size_t i = 0; i < stages_.size(); ++i) {
      const int current = groups.AddNext();
      pipelines.push_back(Alone(current));
      std::vector<int> producers;
      for (const Access& read : stages_[current].reads) producers.push_back(writers_[read.array]);
      std::ranges::sort(producers, std::greater());
      for (int producer : producers) {
        if (producer < 0) continue;
        producer = groups.Find(producer);
        if (producer == current) continue;
        auto [joined, objection] = Join(pipelines[producer], pipelines[current]);
        if (objection == nullptr) objection = WithBlocks(joined).objection;
        if (objection == nullptr && !groups.Merge(current, producer)) objection = kWorkLiesBetween;
        if (objection == nullptr) {
          pipelines[current] = std::move(joined);
        } else {
          plan_.refusals.push_back(
              {Refusal::Form::kPipeline, stages_[producer].members[0], stages_[current].members[0], objection});
        }
      }
    }
    std::vector<Kernel> kernels;
    for (int group : groups.InOrder()) kernels.push_back(Finish(pipelines[group]));
    return kernels;
  }

 private:
  Pipeline Alone(int number) const {
    const Stage& stage = stages_[number];
    Pipeline pipeline{{number}, {}, {{}}, {{}}};
    const bool contracts = stage.kind == StageKind::kContraction;
    if (contracts && target_.has_groups()) return pipeline;
    if (!contracts && stage.kind != StageKind::kMap && stage.kind != StageKind::kReduce &&
        stage.kind != StageKind::kScan && stage.kind != StageKind::kButterfly)
      return pipeline;
    Dims parallel = Complement(std::ssize(stage.domain), stage.reduced);
    if (contracts) parallel.pop_back();
    for (int64 axis : parallel) {
      if (stage.domain[axis] == 1) continue;
      pipeline.axes.push_back({stage.domain[axis]});
      pipeline.stage_axes[0].push_back(axis);
      pipeline.halos[0].push_back(0);
    }
    return pipeline;
  }

  int64 Points(const Stage& stage) const {
    return stage.points() / (stage.kind == StageKind::kContraction ? Product(Pick(stage.domain, stage.reduced)) : 1);
  }

  int64 LargestPoints(const Pipeline& pipeline) const {
    int64 largest = 0;
    for (int s : pipeline.stages) largest = std::max(largest, Points(stages_[s]));
    return largest;
  }

  // Whether index `d` of an access lies in the unit that the stage is working on.
  bool Follows(const Access& access, int64 d, const Stage& stage, int64 axis, int64 units) const {
    const int64 size = plan_.arrays.ShapeOf(access.array).dimensions()[d];
    const int64 extent = stage.domain[axis];
    return access.element.index[d] / (size / units) == Index::Symbol(axis, 0, extent - 1) / (extent / units);
  }

  const Access& WriteOf(int array) const {
    return *std::ranges::find(stages_[writers_[array]].writes, array, &Access::array);
  }

  // The dimension of an array that moves with an axis of its writer.
  int64 DimensionAlong(int array, int64 axis) const {
    const index::Indices& index = WriteOf(array).element.index;
    return std::ranges::find_if(index, [&](const Index& i) { return i.Uses(axis); }) - index.begin();
  }

  // How many units two axes have in common, given that all that passes from one pipeline to the other stays in a unit.
  int64 SharedUnits(const std::array<const Pipeline*, 2>& sides, const std::array<size_t, 2>& axes) const {
    int64 units = std::gcd(sides[0]->axes[axes[0]].units, sides[1]->axes[axes[1]].units);
    for (int side = 0; side < 2; ++side) {
      const Pipeline& from = *sides[side];
      const Pipeline& to = *sides[1 - side];
      for (size_t r = 0; r < to.stages.size(); ++r) {
        for (const Access& read : stages_[to.stages[r]].reads) {
          const auto writer = std::ranges::find(from.stages, writers_[read.array]);
          if (writer == from.stages.end()) continue;
          if (to.halos[r][axes[1 - side]] > 0) return 1;
          const Dims& dims = plan_.arrays.ShapeOf(read.array).dimensions();
          const int64 written_along = from.stage_axes[writer - from.stages.begin()][axes[side]];
          const int64 d = DimensionAlong(read.array, written_along);
          if (d == std::ssize(dims) || read.element.node->dims() != dims) return 1;
          units = std::gcd(units, dims[d]);
          if (!Follows(WriteOf(read.array), d, stages_[*writer], written_along, units) ||
              !Follows(read, d, stages_[to.stages[r]], to.stage_axes[r][axes[1 - side]], units)) {
            return 1;
          }
        }
      }
    }
    return units;
  }

  // For a lone map that only `to` reads, through windows that slide along its axis: the elements by which the map's
  // blocks must overlap. Computing those twice lets a padded image exist a few rows at a time.
  std::optional<int64> HaloBetween(const Pipeline& from, size_t from_axis, const Pipeline& to, size_t to_axis) const {
    const Stage& map = stages_[from.stages[0]];
    if (target_.has_groups() || from.stages.size() > 1 || map.kind != StageKind::kMap || map.writes.size() > 1)
      return std::nullopt;
    const int array = map.writes[0].array;
    const int64 d = from.stage_axes[0][from_axis];
    if (plan_.used_whole[array] || map.domain != plan_.arrays.ShapeOf(array).dimensions()) return std::nullopt;
    // A contraction runs better whole than in steps, which is worth more than an array that stays in cache anyway.
    if (Contracts(to) && ByteSize(plan_.arrays.ShapeOf(array)) < 2 * target_.hardware.l2_bytes) return std::nullopt;
    std::optional<int64> halo;
    for (int reader : readers_[array]) {
      const size_t r = std::ranges::find(to.stages, reader) - to.stages.begin();
      if (r == to.stages.size() || to.halos[r][to_axis] > 0) return std::nullopt;
      const int64 axis = to.stage_axes[r][to_axis];
      const int64 extent = stages_[reader].domain[axis];
      for (const Access& read : stages_[reader].reads) {
        if (read.array != array) continue;
        if (read.element.node->dims() != map.domain) return std::nullopt;
        const Index& index = read.element.index[d];
        const int64 stride = index.StrideOf(axis).value_or(0);
        const int64 beyond = map.domain[d] - stride * extent;
        if (stride <= 0 || index.min() < 0 || index.max() >= map.domain[d] || beyond <= 0 ||
            halo.value_or(beyond) != beyond)
          return std::nullopt;
        halo = beyond;
      }
    }
    return halo;
  }

  bool Contracts(const Pipeline& pipeline) const {
    return std::ranges::any_of(pipeline.stages, [&](int s) { return stages_[s].kind == StageKind::kContraction; });
  }

  int64 BytesPassed(const Pipeline& from, const Pipeline& to) const {
    int64 largest = 0;
    for (int s : to.stages) {
      for (const Access& read : stages_[s].reads) {
        if (std::ranges::count(from.stages, writers_[read.array]) > 0)
          largest = std::max(largest, ByteSize(plan_.arrays.ShapeOf(read.array)));
      }
    }
    return largest;
  }

  Attempt Join(const Pipeline& a, const Pipeline& b) const {
    if (a.axes.empty() || b.axes.empty()) return {.objection = "one of them cannot run a block of rows at a time"};
    if (a.stages.size() + b.stages.size() > kMaxStages) return {.objection = "it would have too many stages"};
    const int64 a_points = LargestPoints(a);
    const int64 b_points = LargestPoints(b);
    if (std::max(a_points, b_points) < StepSizesFor(target_, false, 0).min_points)
      return {.objection = "arrays this small stay in cache without one"};
    int64 accesses = 0;
    for (int s : Joined(a.stages, b.stages)) accesses += std::ssize(stages_[s].reads) + std::ssize(stages_[s].writes);
    if (accesses > target_.max_arrays) return {.objection = "it would take more arrays than the device allows"};
    const auto is_lone_contraction = [&](const Pipeline& p) { return p.stages.size() == 1 && Contracts(p); };
    if ((is_lone_contraction(a) || is_lone_contraction(b)) && BytesPassed(a, b) < kMinBytesBesideContraction)
      return {.objection = "a contraction runs better whole, and little passes between them"};

    const std::vector<Dims> none(a.stages.size() + b.stages.size());
    Pipeline joined{Joined(a.stages, b.stages), {}, none, none};
    std::array<bool, 2> keeps_outermost = {};
    std::vector<bool> taken(b.axes.size());
    for (size_t i = 0; i < a.axes.size(); ++i) {
      for (size_t j = 0; j < b.axes.size(); ++j) {
        if (taken[j]) continue;
        const std::optional<int64> halo = HaloBetween(a, i, b, j);
        const int64 units = halo ? b.axes[j].units : SharedUnits({&a, &b}, {i, j});
        if (units == 1) continue;
        taken[j] = true;
        joined.axes.push_back({units});
        size_t at = 0;
        for (const auto& [side, axis] : {std::pair(&a, i), std::pair(&b, j)}) {
          keeps_outermost[side == &a ? 0 : 1] |= axis == 0 && units >= kManyRows;
          for (size_t s = 0; s < side->stages.size(); ++s, ++at) {
            joined.stage_axes[at].push_back(side->stage_axes[s][axis]);
            joined.halos[at].push_back(halo && side == &a ? *halo : side->halos[s][axis]);
          }
        }
        break;
      }
    }
    if (joined.axes.empty()) return {.objection = "the reader takes from all over the array, not from a few rows"};
    // A small stage is not worth an axis of a large one, unless that leaves it enough whole rows.
    const size_t needed = 4 * a_points < b_points ? b.axes.size() : 4 * b_points < a_points ? a.axes.size() : 1;
    if (joined.axes.size() < needed && !keeps_outermost[a_points < b_points ? 1 : 0] && !Contracts(joined))
      return {.objection = "the smaller would cost the larger one of its parallel axes"};
    return {std::move(joined)};
  }

  // The fewest units of the last axis that a step must take, or nothing if a contraction cannot be in a pipeline.
  std::optional<int64> SmallestBlock(const Pipeline& pipeline, size_t axis_count) const {
    const int64 largest = LargestPoints(pipeline);
    int64 block = 1;
    int64 packed_bytes = 0;
    for (size_t i = 0; i < pipeline.stages.size(); ++i) {
      const Stage& stage = stages_[pipeline.stages[i]];
      Dims box = stage.domain;
      for (size_t a = 0; a < axis_count; ++a) box[pipeline.stage_axes[i][a]] /= pipeline.axes[a].units;
      const int64 last = pipeline.stage_axes[i][axis_count - 1];
      block = std::max(block, CeilDiv(kBlocksPerHalo * pipeline.halos[i][axis_count - 1], box[last]));
      if (stage.kind != StageKind::kContraction) {
        const int64 run = Product(std::span(box).subspan(last));
        if (4 * Points(stage) >= largest) block = std::max(block, CeilDiv(kMinVectorRun, run));
        for (const Access& read : stage.reads) {
          const int64 stride = std::abs(read.offset.StrideOf(last).value_or(0));
          const bool is_large = 4 * read.element.node->size() >= largest;
          if (stride > 0 && is_large) block = std::max(block, CeilDiv(kMinReadRun, stride * box[last]));
        }
        continue;
      }
      const ir::Value dot = stage.anchor();
      const index::Indices columns = index::DotOperand(*dot, 1, index::AxisSymbols(stage.domain)).index;
      const auto is_row = [&](int64 axis) {
        return std::ranges::none_of(columns, [&](const Index& c) { return c.Uses(axis); });
      };
      int64 rows = 1;
      for (int64 axis = 0; axis < dot->rank(); ++axis) rows *= is_row(axis) ? box[axis] : 1;
      if (is_row(last)) block = std::max(block, CeilDiv(kMinRows, rows));
      packed_bytes += Product(Pick(stage.domain, stage.reduced)) * dot->dims().back() * ByteWidth(dot->type());
    }
    if (2 * packed_bytes > target_.hardware.l2_bytes) return std::nullopt;
    return std::min(block, pipeline.axes[axis_count - 1].units);
  }

  // The most that is written and not yet read for the last time.
  int64 PeakBytes(const Pipeline& pipeline) const {
    std::map<int, int64> changes;  // by stage
    for (int s : pipeline.stages) {
      for (const Access& write : stages_[s].writes) {
        int last = s;
        for (int reader : readers_[write.array]) {
          if (std::ranges::count(pipeline.stages, reader) > 0) last = std::max(last, reader);
        }
        if (target_.has_groups())
          last = static_cast<int>(stages_.size());  // shared memory's bound must hold however tiles are placed
        changes[s] += ByteSize(plan_.arrays.ShapeOf(write.array));
        changes[last + 1] -= ByteSize(plan_.arrays.ShapeOf(write.array));
      }
    }
    int64 live = 0;
    int64 peak = 0;
    for (const auto& [stage, change] : changes) peak = std::max(peak, live += change);
    return peak;
  }

  // Keeps as many outer axes as it takes for a step's arrays to fit in cache, and sets the last one's block.
  Attempt WithBlocks(Pipeline pipeline) const {
    int64 bytes = std::max(PeakBytes(pipeline), LargestPoints(pipeline) * 4);
    const StepSizes sizes = StepSizesFor(target_, Contracts(pipeline), LargestPoints(pipeline));
    int64 steps = 1;
    for (size_t count = 1; count <= pipeline.axes.size(); ++count) {
      TiledAxis& axis = pipeline.axes[count - 1];
      bytes = CeilDiv(bytes, axis.units);
      const std::optional<int64> smallest = SmallestBlock(pipeline, count);
      if (!smallest) return {.objection = "a contraction's packed operand would not stay in cache between steps"};
      const bool is_fine_enough = bytes <= sizes.wanted_bytes && steps * axis.units >= sizes.wanted_count;
      const bool overlaps =
          std::ranges::any_of(pipeline.halos, [&](const Dims& halos) { return halos[count - 1] > 0; });
      if (!is_fine_enough && *smallest == 1 && !overlaps && count < pipeline.axes.size()) {
        steps *= axis.units;
        continue;
      }
      const int64 block = EvenBlock(
          axis.units, *smallest, std::min(sizes.wanted_bytes / bytes, axis.units / CeilDiv(sizes.wanted_count, steps)));
      axis.block = block;
      if (bytes * block > sizes.most_bytes) break;
      if (steps * CeilDiv(axis.units, block) < sizes.fewest)
        return {.objection = "it would have too few steps to share among threads"};
      pipeline.axes.resize(count);
      for (Dims& axes : pipeline.stage_axes) axes.resize(count);
      return {std::move(pipeline)};
    }
    return {.objection = "even its smallest step would not fit in cache"};
  }

  Kernel Finish(Pipeline pipeline) {
    Kernel kernel;
    if (pipeline.stages.size() > 1) {
      pipeline = WithBlocks(pipeline).pipeline;
      kernel.axes = pipeline.axes;
      for (size_t i = 0; i < pipeline.stages.size(); ++i) {
        stages_[pipeline.stages[i]].tiled_axes = pipeline.stage_axes[i];
        stages_[pipeline.stages[i]].halo = pipeline.halos[i][kernel.axes.size() - 1];
        for (const Access& write : stages_[pipeline.stages[i]].writes) AddTile(pipeline, i, write.array, kernel);
      }
    }
    std::ranges::sort(pipeline.stages);
    for (int s : pipeline.stages) kernel.stages.push_back(stages_[s]);
    return kernel;
  }

  void AddTile(const Pipeline& pipeline, size_t writer, int array, Kernel& kernel) const {
    const auto is_inside = [&](int reader) { return std::ranges::count(pipeline.stages, reader) > 0; };
    if (plan_.used_whole[array] || !std::ranges::all_of(readers_[array], is_inside)) return;
    Dims dims;
    for (int64 axis : pipeline.stage_axes[writer]) {
      const int64 d = DimensionAlong(array, axis);
      if (Contains(dims, d)) return;
      dims.push_back(d);
    }
    kernel.tiles.emplace(array, Tile{std::move(dims), stages_[pipeline.stages[writer]].halo});
  }

  GraphPlan& plan_;
  std::vector<Stage> stages_;
  const target::Target& target_;
  const std::vector<int> writers_;
  std::vector<std::vector<int>> readers_;
};

}  // namespace

std::vector<Kernel> FormPipelines(GraphPlan& plan, std::vector<Stage> stages, const target::Target& target) {
  return Former(plan, std::move(stages), target).Run();
}

}  // namespace ingot::plan
