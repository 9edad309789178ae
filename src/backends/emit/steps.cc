#include "backends/emit/steps.h"

#include "plan/lifetimes.h"

namespace ingot::emit {
namespace {

class StepEmitter {
 public:
  StepEmitter(Scope& scope, const plan::Kernel& kernel, const std::vector<Value>& pointers, const StepHooks& hooks)
      : scope_(scope),
        builder_(scope.builder()),
        kernel_(kernel),
        arrays_(scope.plan().arrays),
        pointers_(pointers),
        hooks_(hooks) {}

  void Run(Steps which) {
    if (kernel_.axes.empty()) return Step({}, 0);
    PlaceTiles();
    Dims steps;
    for (const plan::TiledAxis& axis : kernel_.axes) steps.push_back(CeilDiv(axis.units, axis.block));
    const plan::TiledAxis& last = kernel_.axes.back();
    const int64 full = last.units / last.block;
    if (which != Steps::kAll) steps.back() = which == Steps::kFull ? full : 1;
    hooks_.for_each_step(Product(steps), [&](const Index& item) {
      Indices first = index::Unflatten(item, steps);
      const Value number = EmitIndex(builder_, first.back());
      const auto step = [&](const Index& first_unit, int64 units) {
        first.back() = first_unit;
        Step(first, units);
      };
      const auto short_step = [&] { step(full * last.block, last.units % last.block); };
      if (which == Steps::kShort) return short_step();
      if (full == steps.back()) return step(first.back() * last.block, last.block);
      builder_.If(
          number < full, [&] { step(kernel::AsIndex(number, 0, full - 1) * last.block, last.block); }, short_step);
    });
  }

 private:
  void PlaceTiles() {
    struct Tile {
      int array;
      Dims sizes;  // of the array and of its box, without those of 1
      size_t block;
    };
    std::map<int, int64> last_read;
    for (int64 s = 0; s < std::ssize(kernel_.stages); ++s) {
      for (const plan::Access& read : kernel_.stages[s].reads) last_read[read.array] = s;
    }
    std::vector<plan::Block> blocks;
    std::vector<Tile> tiles;
    for (int64 s = 0; s < std::ssize(kernel_.stages); ++s) {
      const plan::Stage& stage = kernel_.stages[s];
      for (const plan::Access& write : stage.writes) {
        if (!kernel_.tiles.contains(write.array)) continue;
        const Shape& shape = arrays_.ShapeOf(write.array);
        const auto& [along, halo] = kernel_.tiles.at(write.array);
        const Box box = schedule::StepBox(kernel_, shape.dimensions(), along, halo, Indices(kernel_.axes.size()),
                                          kernel_.axes.back().block);
        const int64 bytes = Product(box.extents) * ByteWidth(shape.element_type());
        Tile tile{write.array, {}, blocks.size()};
        for (int64 d = 0; d < shape.rank(); ++d) {
          if (shape.dimensions()[d] > 1) tile.sizes.insert(tile.sizes.end(), {shape.dimensions()[d], box.extents[d]});
        }
        const auto dying = std::ranges::find_if(tiles, [&](const Tile& other) {
          return last_read[other.array] == s && blocks[other.block].last == s && blocks[other.block].bytes == bytes &&
                 other.sizes == tile.sizes && stage.MayOverwrite(other.array, write.array, arrays_);
        });
        if (dying == tiles.end()) {
          blocks.push_back({s, s, bytes});
        } else {
          tile.block = dying->block;
        }
        blocks[tile.block].last = last_read[write.array];
        tiles.push_back(std::move(tile));
      }
    }
    const MemRef memory = hooks_.tile_memory(plan::PackBlocks(blocks));
    for (const Tile& tile : tiles) tile_pointers_[tile.array] = memory.AddressOf(blocks[tile.block].offset);
  }

  void Step(const Indices& first, int64 last_units) {
    for (const plan::Stage& stage : kernel_.stages) {
      // Pinned anew for each stage, so that its reads follow the writes of those before it.
      BindArrays(scope_, kernel_, pointers_);
      for (const auto& [array, tile] : kernel_.tiles) {
        Box box = schedule::StepBox(kernel_, arrays_.ShapeOf(array).dimensions(), tile.dimensions, tile.halo, first,
                                    last_units);
        scope_.Bind(array, builder_.Pin(tile_pointers_.at(array)), std::move(box.extents), std::move(box.origin));
      }
      builder_.Confined([&] {
        hooks_.stage(stage, schedule::StepBox(kernel_, stage.domain, stage.tiled_axes, stage.halo, first, last_units));
      });
    }
  }

  Scope& scope_;
  kernel::Builder& builder_;
  const plan::Kernel& kernel_;
  const plan::ArrayTable& arrays_;
  const std::vector<Value>& pointers_;
  const StepHooks& hooks_;
  std::map<int, Value> tile_pointers_;
};

}  // namespace

void BindArrays(Scope& scope, const plan::Kernel& kernel, const std::vector<Value>& pointers) {
  for (size_t i = 0; i < pointers.size(); ++i) {
    const int array = kernel.arrays[i];
    scope.Bind(array, scope.builder().Pin(pointers[i]), scope.plan().arrays.ShapeOf(array).dimensions());
  }
}

void EmitSteps(Scope& scope, const plan::Kernel& kernel, const std::vector<Value>& pointers, const StepHooks& hooks,
               Steps which) {
  StepEmitter(scope, kernel, pointers, hooks).Run(which);
}

}  // namespace ingot::emit
