// Moves a thread's neighbouring elements as aligned vectors of up to 16 bytes.
#pragma once

#include "backends/emit/points.h"
#include "backends/gpu/group.h"

namespace ingot::gpu {

// Elements of 8 or 16 bits travel in words, the first in the lowest bits.
Value Packed(std::span<const Value> elements);

// The element at an offset, out of the widest vector of at most `run` that is known to be aligned and inside.
Value ReadInRun(const MemRef& buffer, const Index& offset, int run);
// The offsets are in order of their constants.
void WriteInRuns(const MemRef& buffer, const Indices& offsets, const std::vector<Value>& values);
std::vector<Value> ReadRun(const MemRef& buffer, const Index& start, int run);

class RunEvaluator : public emit::StageEvaluator {
 public:
  RunEvaluator(const emit::Scope& scope, const plan::Stage& stage, int run) : StageEvaluator(scope, stage), run_(run) {}

 private:
  Value Read(const index::Element& element) const override;
  void Write(const MemRef& buffer, const Indices& offsets, const std::vector<Value>& values) const override {
    WriteInRuns(buffer, offsets, values);
  }

  int run_;
};

}  // namespace ingot::gpu
