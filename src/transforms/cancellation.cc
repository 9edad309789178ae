// Follows an array m through its users, for as long as each is some other array plus k * m, or times exp(k * m).
#include <map>

#include "ir/labels.h"
#include "ir/rewrite.h"
#include "transforms/normalize.h"

namespace ingot::transforms {
namespace {

// A softmax and its gradient take about twenty.
constexpr size_t kMostFollowedNodes = 256;

struct Dependence {
  int64 k = 0;  // none if 0
  bool is_factor = false;
  Dims axes = {};  // where the dimensions of m that are not 1 have gone

  bool operator==(const Dependence&) const = default;
};

// Nothing if the node mixes elements that have different m.
std::optional<Dims> AxesInResult(const ir::Node& node, size_t operand, Dims axes) {
  const ir::Labels labels = ir::LabelsOf(node);
  for (int64& axis : axes) {
    const int64 label = labels.operands[operand][axis];
    const int64 place = std::ranges::find(labels.result, label) - labels.result.begin();
    if (label == ir::kWhole || place == node.rank() || node.dims()[place] != node.operands[operand]->dims()[axis])
      return std::nullopt;
    axis = place;
  }
  return axes;
}

// Of a + sign * b for terms, or of a * b^sign for factors.
std::optional<Dependence> Combined(const Dependence& a, const Dependence& b, int64 sign, bool is_factor) {
  for (const Dependence* side : {&a, &b}) {
    if (side->k != 0 && side->is_factor != is_factor) return std::nullopt;
  }
  if (a.k != 0 && b.k != 0 && a.axes != b.axes) return std::nullopt;
  return Dependence{a.k + sign * b.k, is_factor, a.k != 0 ? a.axes : b.axes};
}

std::optional<Dependence> Propagated(const ir::Node& node, const std::vector<Dependence>& x) {
  const auto when = [](bool holds, const Dependence& result) { return holds ? std::optional(result) : std::nullopt; };
  const auto is_zero = [&](size_t i) { return passes::IsFilledWith(node.operands[i], 0); };
  const bool is_factor = x[0].k != 0 && x[0].is_factor;
  switch (node.op) {
    case Op::kBroadcast:
    case Op::kReshape:
    case Op::kTranspose: return x[0];
    case Op::kConvert: return when(IsFloat(node.type()), x[0]);
    case Op::kNeg: return Dependence{is_factor ? x[0].k : -x[0].k, is_factor, x[0].axes};
    case Op::kAbs: return when(is_factor, x[0]);
    case Op::kSign: return when(is_factor, {});
    case Op::kCompare: return when(is_factor && is_zero(1), {});
    case Op::kExp:
    case Op::kLog: return when(is_factor == (node.op == Op::kLog), {x[0].k, !is_factor, x[0].axes});
    case Op::kAdd:
    case Op::kSub:
      return is_factor ? when(x[0] == x[1], x[0]) : Combined(x[0], x[1], node.op == Op::kAdd ? 1 : -1, false);
    case Op::kMul:
    case Op::kDot: return Combined(x[0], x[1], 1, true);
    case Op::kDiv: return Combined(x[0], x[1], -1, true);
    case Op::kReduce: return when(is_factor && is_zero(1) && ir::BinaryOpOf(*node.regions[0]) == Op::kAdd, x[0]);
    case Op::kSelect:
      if (x[2].k != 0 && x[2].is_factor && is_zero(1)) return x[2];
      return when(x[1] == x[2] || (x[1].is_factor && is_zero(2)), x[1]);
    default: return std::nullopt;
  }
}

}  // namespace

bool CancelsOut(const ir::Node& node, const std::vector<Values>& users) {
  Dims axes = Sequence(node.rank());
  std::erase_if(axes, [&](int64 d) { return node.dims()[d] == 1; });
  std::map<Value, Dependence> known;
  std::map<int, Value> pending;
  const auto add = [&](Value dependent, Dependence dependence) {
    known[dependent] = std::move(dependence);
    for (const Value user : users[dependent->id]) pending[user->id] = user;
  };
  add(&node, {1, false, axes});
  while (!pending.empty()) {
    const Value user = pending.extract(pending.begin()).mapped();
    // The root is its own user.
    if (known.contains(user) || known.size() > kMostFollowedNodes ||
        !(IsFloat(user->type()) || user->op == Op::kCompare))
      return false;
    std::vector<Dependence> operands(user->operands.size());
    for (size_t i = 0; i < operands.size(); ++i) {
      if (!known.contains(user->operands[i])) continue;
      operands[i] = known.at(user->operands[i]);
      const std::optional<Dims> moved = user->regions.size() > 1 || user->op == Op::kCall || user->op == Op::kHostCall
                                            ? std::nullopt
                                            : AxesInResult(*user, i, operands[i].axes);
      if (!moved) return false;
      operands[i].axes = *moved;
    }
    const std::optional<Dependence> dependence = Propagated(*user, operands);
    if (!dependence) return false;
    if (dependence->k != 0) add(user, *dependence);
  }
  return true;
}

}  // namespace ingot::transforms
