// Plane rotations, and their effect on the vectors of a QR iteration.
#pragma once

#include "backends/linalg/team.h"

namespace ingot::linalg {

// Takes (x, y) to (c x + s y, c y - s x).
struct Rotation {
  Value c;
  Value s;
  Value length = {};
};

// The one that takes (x, y) to (length, 0). Their squares may underflow, but not overflow.
Rotation RotationFor(Team& t, Value x, Value y);

// The product of sweeps of rotations. Its rows are the vectors.
class RotationProduct {
 public:
  // Unless it is wanted, nothing is done.
  RotationProduct(Team& t, int64 order, bool is_wanted);

  // The body rotates rows i and i + 1 for each i in [first, last) in turn, in the lanes that take part.
  void Sweep(Value first, Value last, const Action& body);
  void Rotate(Value i, const Rotation& rotation);
  Matrix Finish();

 private:
  void Flush();

  Team& t_;
  int64 order_;
  Matrix rows_;
  // A large matrix would pass through the cache for each sweep, so several are noted and then applied strip by strip.
  Matrix cosines_;
  Matrix sines_;
  Matrix ranges_;
  kernel::Variable noted_;
};

}  // namespace ingot::linalg
