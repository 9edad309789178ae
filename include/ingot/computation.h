// A finished graph of operations.
#pragma once

#include <map>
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

// An array of the result that may be computed in the memory of an array of the arguments. Both are counted depth first.
struct Alias {
  int64 argument;
  int64 result;
  bool operator==(const Alias&) const = default;
};

// Immutable, and cheap to copy. Whatever uses one keeps its own reference; its compiled code is freed with the last.
class INGOT_API Computation {
 public:
  // From a StableHLO, HLO or ONNX program, recognized by its content. Without `entry`, the program's own entry is
  // taken.
  static StatusOr<std::unique_ptr<Computation>> FromText(std::string_view text, const std::string& entry = "");
  static StatusOr<std::unique_ptr<Computation>> FromFile(const std::string& path, const std::string& entry = "");
  // `axes` gives the sizes of an ONNX model's symbolic axes, by name.
  static StatusOr<std::unique_ptr<Computation>> FromOnnx(const std::string& path,
                                                         const std::map<std::string, int64>& axes = {});

  Computation(const Computation&) = default;
  Computation& operator=(const Computation&) = default;

  const std::string& name() const;
  const std::vector<Shape>& parameter_shapes() const;
  const Shape& result_shape() const;
  // For Executable::Run and object files. A program has them if it donates its arguments.
  const std::vector<Alias>& aliases() const;
  // The same computation with these instead. The arrays of each have one size, and the argument is row-major.
  StatusOr<std::unique_ptr<Computation>> WithAliases(ArraySlice<Alias> aliases) const;
  // HLO text, which FromText reads back.
  StatusOr<std::string> ToText() const;

 private:
  friend struct internal::Access;
  explicit Computation(std::shared_ptr<internal::ComputationState> state) : state_(std::move(state)) {}

  std::shared_ptr<internal::ComputationState> state_;
};

}  // namespace ingot
