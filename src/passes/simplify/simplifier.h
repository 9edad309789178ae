// A builder that simplifies, folds and shares nodes as they are added. Every optimizing pass writes through one, so
// none needs a clean-up after it.
#pragma once

#include <functional>
#include <optional>
#include <unordered_map>

#include "ir/builder.h"

namespace ingot::passes {

class Simplifier : public ir::Builder {
 public:
  using Builder::Builder;

  ir::Value Emit(ir::Op op, ir::Values operands, ir::Attributes attributes = {},
                 std::vector<ir::GraphPtr> regions = {}) override;

 private:
  ir::Value Fold(const ir::Node& node);

  std::unordered_multimap<uint64, std::pair<ir::Value, ir::Value>> seen_;  // a node as given, and what it became
  int64 folded_elements_ = 0;
  int depth_ = 0;
};

// A node being rebuilt, with its operands and regions already done.
struct Rebuilding {
  const ir::Node& node;
  ir::Values operands;
  std::vector<ir::GraphPtr> regions;
  const std::vector<ir::Values>& users;  // in the old graph, by node id; the root is its own user
  const std::vector<bool>& is_fixed;     // likewise: whether a node is a constant, or the same in every step of a loop
};

// Like ir::Rewrite, through a Simplifier. The rule returns null to keep a node.
ir::GraphPtr Rebuild(const ir::GraphPtr& graph,
                     const std::function<ir::Value(Simplifier&, const Rebuilding&)>& rule = {});

// The scalar constant that fills an array, or null.
const Literal* SplatOf(ir::Value value);
// Whether every element has the bits of this number.
bool IsFilledWith(ir::Value value, double number);
// Calls `emit` for each of N results and packs them.
ir::Value PackEach(ir::Builder& builder, size_t count, const std::function<ir::Value(size_t)>& emit);
// Applies a scalar function to whole arrays. Gives the value of each of its nodes but a root tuple, by id.
ir::Values ApplyToArrays(ir::Builder& builder, const ir::Graph& region, const ir::Values& arguments);
ir::Values ResultsOnArrays(ir::Builder& builder, const ir::Graph& region, const ir::Values& arguments);

// The rules, by family. Each gives a simpler equal of the node, or null. All keep every bit of an exact result.
ir::Value SimplifyEmpty(ir::Builder& builder, const ir::Node& node);
ir::Value SimplifyElementwise(ir::Builder& builder, const ir::Node& node);
ir::Value SimplifyMovement(ir::Builder& builder, const ir::Node& node);

}  // namespace ingot::passes
