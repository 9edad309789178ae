// Writes the loops of a nest, with its borders and tails. What happens at a point is the caller's business.
#pragma once

#include "backends/cpu/scope.h"
#include "backends/cpu/stages.h"
#include "backends/emit/points.h"

namespace ingot::cpu {

// A vector of points, or a single one.
struct Point {
  Indices index;
  index::Lanes lanes;
  int output = 0;   // which of the reductions in progress it belongs to
  int partial = 0;  // and which of that one's partial results
  int row = 0;      // see MemRef::ReadTransposed; no rows means that it does not apply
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
  plan::Margins idle = {};
};

// For the nest of a whole stage, with the prefetches that its schedule has, and without its idle margins.
void EmitNest(Scope& scope, const Assignment& job, NestBody body);

// `origin` is the first point of the box.
void EmitNest(Scope& scope, const schedule::Nest& nest, const Indices& origin, const NestBody& body,
              const schedule::Division& division = {});

// Evaluates a stage's elements at the points of one visit.
class PointEvaluator : public emit::StageEvaluator {
 public:
  using StageEvaluator::StageEvaluator;

  // Gives the point's index. Reads that jump across its lanes may be transposed from now on.
  const Indices& Enter(const Point& point);

 private:
  Value Read(const index::Element& element) const override;

  int row_ = 0;
  int rows_ = 0;
};

}  // namespace ingot::cpu
