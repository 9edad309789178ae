// An array, or a tuple of them, in the host's memory.
#pragma once

#include <complex>
#include <cstddef>
#include <string>
#include <vector>

#include "ingot/shape.h"
#include "ingot/status.h"

namespace ingot {

class INGOT_API Literal {
 public:
  Literal() = default;                   // the empty tuple
  explicit Literal(const Shape& shape);  // all bits zero
  static Literal Tuple(std::vector<Literal> elements);

  const Shape& shape() const { return shape_; }
  const Literal& element(int64 i) const;
  // An array's memory, padding included.
  std::span<const std::byte> bytes() const { return bytes_; }
  std::span<std::byte> bytes() { return bytes_; }
  std::string ToString() const;

 private:
  Shape shape_;
  std::vector<std::byte> bytes_;
  std::vector<Literal> elements_;
};

}  // namespace ingot
