#include "schedule/loop_steps.h"

#include "ir/counted_loop.h"
#include "plan/lifetimes.h"

namespace ingot::schedule {

std::optional<double> KnownSteps(const ir::Node& loop) {
  const ir::Graph& condition = *loop.regions[0];
  if (const std::optional<int64> steps = ir::ConstantSteps(condition, *loop.regions[1], loop.operands))
    return static_cast<double>(*steps);
  const std::optional<ir::CountedLoop> counted = ir::AsCountedLoop(condition, *loop.regions[1]);
  if (!counted || counted->stride != 1) return std::nullopt;
  // A start or a bound that is picked from a table of constants is taken to be their mean.
  const auto mean = [](ir::Value x) -> std::optional<double> {
    while (x->op == ir::Op::kReshape || x->op == ir::Op::kDynamicSlice || x->op == ir::Op::kSelect)
      x = x->operands[x->op == ir::Op::kSelect ? 1 : 0];
    if (x->op != ir::Op::kConstant) return std::nullopt;
    double sum = 0;
    for (int64 i = 0; i < x->size(); ++i)
      sum += static_cast<double>(ElementAsInteger(*x->Get<ir::ConstantValue>().literal, i));
    return sum / static_cast<double>(x->size());
  };
  const ir::Value bound = counted->bound;
  const std::optional<double> first = mean(loop.operands[counted->counter]);
  const std::optional<double> last =
      mean(bound->op == ir::Op::kParameter ? loop.operands[bound->parameter_number()] : bound);
  return first && last ? std::optional(std::max(*last - *first, 1.0)) : std::nullopt;
}

std::set<int> PrivateBuffers(const plan::ProgramPlan& plan, const plan::Step& loop, bool are_independent) {
  std::set<int> numbers;
  if (!are_independent) numbers.insert(loop.buffers[0]);
  for (size_t block = are_independent ? 1 : 0; block < loop.blocks.size(); ++block)
    plan::ForEachStep(loop.blocks[block],
                      [&](const plan::Step& step) { numbers.insert(step.buffers.begin(), step.buffers.end()); });
  std::erase_if(numbers, [&](int number) {
    const plan::Space space = plan.buffers[number].space;
    return space == plan::Space::kConstant || space == plan::Space::kLocal ||
           std::ranges::count(loop.states, number) > 0;
  });
  if (!are_independent) return numbers;
  const int counter = loop.states[ir::AsCountedLoop(*loop.node->regions[0], *loop.node->regions[1])->counter];
  if (plan.buffers[counter].space != plan::Space::kLocal) numbers.insert(counter);
  return numbers;
}

int64 PlaceBuffers(const plan::ProgramPlan& plan, const std::set<int>& numbers, std::map<int, int64>& offsets) {
  std::vector<plan::Block> blocks;
  for (const int number : numbers) {
    const plan::Buffer& buffer = plan.buffers[number];
    blocks.push_back({buffer.first, buffer.last, buffer.bytes});
  }
  const int64 bytes = PackBlocks(blocks);
  auto block = blocks.begin();
  for (const int number : numbers) offsets.emplace(number, block++->offset);
  return bytes;
}

}  // namespace ingot::schedule
