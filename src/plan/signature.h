// Recognizes a kernel that does the same as an earlier one, as the layers of a model do, before any code is made for
// it.
#pragma once

#include "plan/stage.h"

namespace ingot::plan {

// A schedule may use the elements of a constant up to this size as immediates.
inline constexpr int64 kMaxImmediateElements = 64;

// Everything about a kernel but which arrays it is given.
class Signature {
 public:
  Signature(const GraphPlan& plan, const Kernel& kernel);

  bool operator==(const Signature& other) const;

  struct Hash {
    size_t operator()(const Signature& signature) const;
  };

 private:
  void Add(ArraySlice<int64> numbers);

  Dims structure_;
  ir::Values operations_;
};

}  // namespace ingot::plan
