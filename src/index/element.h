// Every op that can be fused, as "the element at this index is made from those elements".
#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "index/index.h"
#include "ir/graph.h"

namespace ingot::index {

// One element of a node's array, or one per lane.
struct Element {
  ir::Value node;
  Indices index;
  bool operator==(const Element&) const = default;
};

struct ElementHash {
  size_t operator()(const Element& element) const;
};

struct Input {
  Element element;
  // Pad and Concatenate take their first input whose tests are all negative. The index of an input that is not taken
  // may lie outside its array.
  Indices tests = {};
};

// An integer element as an index, clamped to [min, max].
using IndexReader = std::function<Index(const Element& element, int64 min, int64 max)>;

// A constant start of a dynamic slice, clamped to [0, max].
int64 ClampedStart(const Literal& start, int64 max);

// Ops that only rearrange their operand, by an index that needs no data and no test.
bool IsView(ir::Op op);
// Ops whose elements can be computed one at a time: those that InputsOf takes.
bool IsFusible(const ir::Node& node);

std::vector<Input> InputsOf(const Element& element, const IndexReader& read);

// Where the element at `index` of a DynamicUpdateSlice's update lands in its result.
Indices UpdatedIndex(const ir::Node& node, const Indices& index, const IndexReader& read);

// A Dot's domain is its result's dimensions followed by the contracted ones.
Dims DotDomain(const ir::Node& dot);
// The element of operand 0 or 1 that a point of the domain multiplies.
Element DotOperand(const ir::Node& dot, int side, const Indices& point);

// An IndexReader for analysis: the index is an unknown function of the element's.
Index OpaqueIndex(const Element& element, int64 min, int64 max);

// Whether a contraction reads through this node: in place for a view or a dynamic slice, or while packing for a
// convert or a pad.
bool IsReadInPlace(ir::Op op);
bool IsReadWhilePacking(ir::Op op);
// The first operand, or for an element-wise op the first that is not a broadcast.
ir::Value MainOperand(const ir::Node& node);
// Follows main operands for as long as `through` allows and the index stays simple.
Element SourceOf(Element element, const std::function<bool(ir::Value)>& through);

// The element in memory that this one is a copy of, through views, slices and padding with zeros. It is zero unless all
// the tests are negative.
std::optional<Input> CopiedFrom(Element element, const std::function<bool(ir::Value)>& is_in_memory,
                                const IndexReader& read);

// For gather and scatter, `index` being in the result or the updates: the elements of `indices` that give the window's
// start along each of spec.index_map.
std::vector<Element> WindowStarts(const ir::IndexingSpec& spec, ir::Value indices, const Indices& index);
// The operand's index, given those starts.
Indices WindowElement(const ir::IndexingSpec& spec, int64 operand_rank, const Indices& index, const Indices& starts);

// For a scatter with these updates: how many elements its window spans along each dimension of the operand.
Dims ScatterWindow(const ir::IndexingSpec& spec, int64 operand_rank, const Dims& update_dims);

}  // namespace ingot::index
