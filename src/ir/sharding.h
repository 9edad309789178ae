// What follows from the way in which a dimension is split among devices.
#pragma once

#include "ir/attributes.h"

namespace ingot::ir {

// 1 for a dimension that is whole.
int64 PieceCount(const Split& split);
// Both at once: a piece for each pair of their pieces, with `major` counting slowest.
Split Joint(const Split& major, const Split& minor);
// Whether each piece of one meets each piece of the other on equally many devices, as two axes of a mesh do.
bool AreIndependent(const Split& a, const Split& b);
// Groups with one holder of each piece of `along`, in order, whose members hold the same piece of `fixed`. The two must
// be independent.
std::vector<Dims> GroupsAlong(const Split& along, const Split& fixed);

}  // namespace ingot::ir
