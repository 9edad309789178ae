// Contractions with few rows, whose vectors run along the sum.
#include "backends/cpu/factors.h"
#include "backends/cpu/nest.h"
#include "backends/cpu/stages.h"
#include "kernel/elementwise.h"
#include "target/cost.h"

namespace ingot::cpu {
namespace {

using kernel::Variable;

// The sum of each vector's lanes. Halves are always added, so the order does not depend on how many there are.
Value LaneSums(std::vector<Value> vectors) {
  kernel::Builder& b = vectors[0].builder();
  for (int64 run = vectors[0].lanes(); run > 1; run /= 2) {
    const int64 lanes = vectors[0].lanes();
    const bool joins = vectors.size() > 1;
    Dims low;
    Dims high;
    for (int64 lane = 0; lane < (joins ? 2 : 1) * lanes; ++lane) (lane % run < run / 2 ? low : high).push_back(lane);
    std::vector<Value> sums;
    for (size_t i = 0; i < vectors.size(); i += 2) {
      const Value other = vectors[joins ? i + 1 : i];
      sums.push_back(b.Shuffle(vectors[i], other, low) + b.Shuffle(vectors[i], other, high));
    }
    vectors = std::move(sums);
  }
  return Concatenated(std::move(vectors));
}

class InnerProductEmitter {
 public:
  InnerProductEmitter(Scope& scope, const Assignment& job)
      : scope_(scope),
        b_(scope.builder()),
        stage_(job.stage),
        box_(job.box),
        t_(job.form<schedule::InnerTiling>()),
        dot_(*stage_.anchor()),
        scalar_(kernel::ScalarOf(dot_.type())),
        factors_(b_, dot_, t_.factors, t_.unpacks_b ? t_.width : 0),
        column_axis_(dot_.rank() - 1),
        columns_(box_.extents[column_axis_]),
        sums_(scope.Scratch(scalar_, {t_.rows.size(), t_.panel_columns}, &dot_)) {}

  void Run(const schedule::Division& division) {
    const int64 panels = CeilDiv(columns_, t_.panel_columns);
    scope_.ForEachItem(division, [&](const Index& item) {
      corner_ = box_.origin;
      t_.batch.Place(item / panels, corner_);
      const Index panel = item % panels;
      const Index first = StartOf(b_, panel, t_.panel_columns, columns_);
      ForIndex(b_, t_.panel_columns / t_.tile_columns, [&](const Index& across) {
        ForIndex(b_, CeilDiv(t_.rows.size(), t_.tile_rows), [&](const Index& down) {
          b_.Confined([&] { Tile(StartOf(b_, down, t_.tile_rows, t_.rows.size()), first, across * t_.tile_columns); });
        });
      });
      // The last panel overlaps the one before, whose columns must not be mapped twice.
      const int64 repeated = panels * t_.panel_columns - columns_;
      if (repeated == 0) return Map(first, 0);
      b_.If(
          EmitIndex(b_, panel) < panels - 1, [&] { Map(first, 0); },
          [&] { Map(columns_ - t_.panel_columns, repeated); });
    });
  }

 private:
  Indices PointAt(const Index& row, const Index& column) const {
    Indices point = corner_;
    t_.rows.Place(row, point);
    point[column_axis_] = point[column_axis_] + column;
    return point;
  }

  void Prefetch(const Index& column, const Index& step) {
    for (const schedule::InnerTiling::Stream& stream : t_.streams) {
      const MemRef& buffer = scope_.BufferOf(stream.array);
      const Index start = stream.offset.Substitute(PointAt(0, column + t_.columns_ahead)) + step * stream.step_elements;
      for (int64 at = 0; at < stream.step_elements; at += target::kLineBytes / BytesOf(buffer.scalar))
        b_.Prefetch(buffer.AddressOf(start + at), 1);
    }
  }

  MemRef StagingFor(const schedule::InnerTiling::Staged& staged) const {
    return scope_.Scratch(kernel::ScalarOf(staged.node->type()), {RoundUp(staged.count, t_.width)}, staged.node);
  }

  void Stage(const schedule::InnerTiling::Staged& staged, const Index& column) {
    const auto convert = [&](const Index& start, int64 count) {
      const Index lanes = Index::Lane({t_.width, static_cast<int>(count)}) + start;
      const Indices index = index::Unflatten(staged.first.Substitute(PointAt(0, column)) + lanes, staged.node->dims());
      StagingFor(staged).Write(Index::Lane({t_.width, t_.width}) + start,
                               scope_.NewEvaluator(stage_).At({staged.node, index}));
    };
    ForIndex(b_, staged.count / t_.width, [&](const Index& vector) { convert(vector * t_.width, t_.width); });
    if (const int64 rest = staged.count % t_.width; rest > 0) convert(staged.count - rest, rest);
  }

  Value Load(const index::Element& element, const Index& column) const {
    const auto staged = std::ranges::find(t_.staged, element.node, &schedule::InnerTiling::Staged::node);
    if (staged == t_.staged.end()) return scope_.Load(stage_, element);
    return StagingFor(*staged).Read(index::RowMajorOffset(element.index, element.node->dims()) -
                                    staged->first.Substitute(PointAt(0, column)));
  }

  void Step(const std::vector<Variable>& sums, const Index& row, const Index& column, const Index& outer,
            const Index& start, int64 elements) {
    kernel::Evaluator evaluator(b_, [&](const index::Element& element) { return Load(element, column); });
    const int64 lanes = t_.width * t_.factors;
    for (int64 done = 0; done < elements; done += lanes) {
      for (int64 inner = 0; inner < t_.unrolled.size(); ++inner) {
        const auto operand = [&](int side, int64 r, int64 c) {
          Indices point = PointAt(row + r, column + c);
          t_.looped.Place(outer, point);
          t_.unrolled.Place(inner, point);
          point[t_.vector_axis] = start + done;
          return factors_.AlongSum(evaluator, side, point, t_.vector_axis, t_.width, elements - done);
        };
        for (int64 r = 0; r < t_.tile_rows; ++r) {
          const Value a = operand(0, r, 0);
          for (int64 c = 0; c < t_.tile_columns; ++c) {
            const Variable& sum = sums[r * t_.tile_columns + c];
            sum.Set(factors_.MulAdd(a, operand(1, 0, c), sum.Get()));
          }
        }
      }
    }
  }

  void Tile(const Index& row, const Index& first_column, const Index& in_panel) {
    const Index column = first_column + in_panel;
    for (const schedule::InnerTiling::Staged& staged : t_.staged) Stage(staged, column);
    std::vector<Variable> sums;
    for (int64 i = 0; i < t_.tile_rows * t_.tile_columns; ++i)
      sums.push_back(b_.NewVariable(b_.Splat(b_.Number(scalar_, 0), t_.width)));
    const int64 length = box_.extents[t_.vector_axis];
    const int64 steps = length / t_.step();
    ForIndex(b_, t_.looped.size(), [&](const Index& outer) {
      const auto step = [&](const Index& number, int64 elements) {
        Prefetch(column, outer * CeilDiv(length, t_.step()) + number);
        Step(sums, row, column, outer, number * t_.step(), elements);
      };
      ForIndex(b_, steps, [&](const Index& number) { step(number, t_.step()); });
      if (length % t_.step() > 0) step(steps, length % t_.step());
    });
    const int count = static_cast<int>(t_.tile_columns);
    for (int64 r = 0; r < t_.tile_rows; ++r) {
      std::vector<Value> values;
      for (int64 c = 0; c < count; ++c) values.push_back(sums[r * count + c].Get());
      sums_.Write(sums_.OffsetOf({row + r, in_panel + Index::Lane({count, count})}), LaneSums(std::move(values)));
    }
  }

  void Map(const Index& first_column, int64 skipped) {
    ForIndex(b_, t_.rows.size(), [&](const Index& row) {
      const int width = static_cast<int>(std::min<int64>(t_.width, t_.panel_columns));
      for (int64 at = skipped; at < t_.panel_columns; at += width) {
        const Index columns =
            Index::Lane({width, static_cast<int>(std::min<int64>(width, t_.panel_columns - at))}) + at;
        PointEvaluator evaluator(scope_, stage_);
        evaluator.set_product(sums_.Read(sums_.OffsetOf({row, columns})));
        evaluator.Map(PointAt(row, first_column + columns));
        evaluator.Flush();
      }
    });
  }

  Scope& scope_;
  kernel::Builder& b_;
  const plan::Stage& stage_;
  const Box& box_;
  const schedule::InnerTiling& t_;
  const ir::Node& dot_;
  const Scalar scalar_;
  const Factors factors_;
  const int64 column_axis_;
  const int64 columns_;
  const MemRef sums_;
  Indices corner_;
};

}  // namespace

void EmitInnerProducts(Scope& scope, const Assignment& job) {
  InnerProductEmitter(scope, job).Run(job.schedule.division);
}

}  // namespace ingot::cpu
