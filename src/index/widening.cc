#include "index/widening.h"

#include "index/element.h"

namespace ingot::index {
namespace {

using ir::Op;
using ir::Value;
using ir::Values;

constexpr int kMaxVisits = 48;
constexpr int64 kMaxCost = 24;
// A word holds up to this many codes, and a scale serves more.
constexpr int64 kMostCodesInElement = 8;

void AddNew(Values& set, const Values& added) {
  for (const Value node : added) {
    if (std::ranges::count(set, node) == 0) set.push_back(node);
  }
}

int64 BytesOf(const Values& nodes) {
  int64 bytes = 0;
  for (const Value node : nodes) bytes += ByteSize(node->shape);
  return bytes;
}

struct Recipe {
  Values steps;
  Values sources;
};

class Walker {
 public:
  explicit Walker(Value x) : least_size_(x->size() / kMostCodesInElement) {}

  Recipe Of(Value node) {
    if (node->size() < least_size_ || node->rank() == 0 || node->op == Op::kIota) return {};
    const bool is_lookup = node->op == Op::kGather && node->operands[0]->size() < least_size_;
    const bool moves = IsReadInPlace(node->op) || node->op == Op::kBitcast || is_lookup ||
                       (node->op == Op::kConcatenate && node->operands.size() <= kMostCodesInElement);
    if (++visits_ > kMaxVisits || !(moves || (ir::IsElementwise(node->op) && ir::InfoOf(node->op).exact)))
      return {{}, {node}};
    Recipe recipe{{node}};
    for (const Value operand : node->operands) {
      const Recipe part = Of(operand);
      AddNew(recipe.steps, part.steps);
      AddNew(recipe.sources, part.sources);
    }
    return BytesOf(recipe.sources) <= ByteSize(node->shape) ? recipe : Recipe{{}, {node}};
  }

 private:
  int64 least_size_;
  int visits_ = 0;
};

}  // namespace

Values WideningOf(Value x) {
  // Views can make anything look larger than its source, and a slice smaller.
  while (IsReadInPlace(x->op)) x = x->operands[0];
  Recipe recipe = Walker(x).Of(x);
  const bool is_narrower = std::ranges::any_of(recipe.steps, [](Value node) {
    return node->op == Op::kConcatenate || node->op == Op::kGather ||
           (node->op == Op::kConvert && ByteWidth(node->operands[0]->type()) < ByteWidth(node->type()));
  });
  const bool widens = is_narrower && !recipe.sources.empty() && BytesOf(recipe.sources) < ByteSize(x->shape);
  return widens && CostOf(recipe.steps) <= kMaxCost ? std::move(recipe.steps) : Values();
}

bool FlipsBits(const ir::Node& node) {
  return node.op == Op::kBitcast ||
         (node.op == Op::kXor && node.operands[1]->op == Op::kBroadcast && node.operands[1]->operands[0]->rank() == 0);
}

int64 CostOf(const Values& widening) {
  int64 cost = 0;
  for (const Value node : widening) cost += ir::InfoOf(node->op).cost;
  return cost;
}

}  // namespace ingot::index
