// Products of bytes, s16 and bf16 on a CPU.
#pragma once

#include "passes/lower/labelled.h"
#include "target/target.h"

namespace ingot::passes {

// The sums, in s32 or f32, by the target's instructions for words of such factors. Null if that is not the way.
ir::Value NarrowProduct(ir::Builder& builder, const Contraction& c, PrimitiveType result_type,
                        const target::Target& target);

// The same for operands that have the types which those instructions take.
ir::Value DotOfWords(ir::Builder& builder, Contraction c, PrimitiveType type, const target::Target& target);

// Without them: short sums of products of bytes are exact in f32, which processors multiply several times as fast as
// s32. Gives the number of parts that makes a dot's sum short enough, or 0 if that is not the way.
int64 PartsInFloats(ir::Value lhs, ir::Value rhs, const ir::DotSpec& spec);

}  // namespace ingot::passes
