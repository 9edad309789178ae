// A finished graph of operations.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "ingot/shape.h"
#include "ingot/status.h"

namespace ingot {

namespace internal {
struct Access;
struct ComputationState;
}  // namespace internal

// Immutable, and cheap to copy. Whatever uses one keeps its own reference; its compiled code is freed with the last.
class INGOT_API Computation {
 public:
  // From a StableHLO or HLO program, recognized by its content. Without `entry`, the program's own entry is taken.
  static StatusOr<std::unique_ptr<Computation>> FromText(std::string_view text, const std::string& entry = "");
  static StatusOr<std::unique_ptr<Computation>> FromFile(const std::string& path, const std::string& entry = "");

  Computation(const Computation&) = default;
  Computation& operator=(const Computation&) = default;

  const std::string& name() const;
  const std::vector<Shape>& parameter_shapes() const;
  const Shape& result_shape() const;
  // HLO text, which FromText reads back.
  StatusOr<std::string> ToText() const;

 private:
  friend struct internal::Access;
  explicit Computation(std::shared_ptr<internal::ComputationState> state) : state_(std::move(state)) {}

  std::shared_ptr<internal::ComputationState> state_;
};

}  // namespace ingot
