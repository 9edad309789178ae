// Turns a box of points into loops: merges and splits axes, picks the one to vectorize, unrolls, peels borders and
// tails, and divides the outer axes among threads. What happens at a point is the caller's business.
#pragma once

#include "backends/cpu/scope.h"
#include "schedule/points.h"

namespace ingot::cpu {

// Offsets and tests are over the box's axes, as symbols 0, 1, ... They only steer choices.
struct NestSpec {
  Box box;
  Dims reduced;
  bool reorderable = true;   // whether a reduced axis may be vectorized
  bool scans = false;        // if so, the reduced axis stays one loop whose steps come in order
  bool is_straight = false;  // written out in full, so that offsets are constants
  Indices reads;
  Indices writes;
  Indices tests;
  int64 cost = 1;
  int width = 1;
  int widening = 1;   // by how much `width` may be multiplied; see Widening
  double cycles = 0;  // zero keeps the nest on this thread
};

// A vector of points, or a single one.
struct Point {
  Indices index;
  kernel::Lanes lanes;
  int output = 0;   // which of the reductions in progress it belongs to
  int partial = 0;  // and which of that one's partial results
  int row = 0;      // see Buffer::ReadTransposed; no rows means that it does not apply
  int rows = 0;
};
using Points = std::vector<Point>;

struct NestBody {
  // Points come in row-major order of the reduced axes.
  std::function<void(const Points&)> visit;
  // For a nest with reduced axes: must call `loops`, which visits everything that goes into `outputs`. If the vectors
  // run along a reduced axis, `lanes_summed` is their width, and otherwise 1.
  std::function<void(const Points& outputs, int partials, int lanes_summed, const std::function<void()>& loops)>
      reduce = {};
};

void EmitNest(Scope& scope, const NestSpec& spec, const NestBody& body);

// The spec for a stage, given where its arrays are.
NestSpec NestOf(const Scope& scope, const plan::Stage& stage, const Box& box);

// Evaluates a stage's elements at the points of one visit.
class PointEvaluator : public schedule::StageEvaluator {
 public:
  using StageEvaluator::StageEvaluator;

  // Gives the point's index. Reads that jump across its lanes may be transposed from now on.
  const Indices& Enter(const Point& point);

 private:
  Value Read(const kernel::Element& element) const override;

  int row_ = 0;
  int rows_ = 0;
};

}  // namespace ingot::cpu
