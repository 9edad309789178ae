#include "backends/cpu/nest.h"

#include <set>

#include "backends/cpu/margins.h"
#include "target/cost.h"

namespace ingot::cpu {
namespace {

using schedule::LoopAxis;

constexpr int64 kMaxBorder = 16;

class NestEmitter {
 public:
  NestEmitter(Scope& scope, const schedule::Nest& nest, const Indices& origin, const NestBody& body)
      : scope_(scope), builder_(scope.builder()), nest_(nest), origin_(origin), body_(body), owned_(nest.axes.size()) {}

  void Run(const schedule::Division& division) {
    Dims parts;
    for (const LoopAxis& axis : nest_.axes) parts.push_back(axis.parts);
    scope_.ForEachItem(division, [&](const Index& item) {
      const Indices part = index::Unflatten(item, parts);
      for (size_t a = 0; a < parts.size(); ++a) {
        if (parts[a] == 1) continue;
        const LoopAxis& axis = nest_.axes[a];
        const auto bound = [&](const Index& p) {
          return EmitIndex(builder_, p * axis.steps() / parts[a] * (axis.width * axis.unroll));
        };
        owned_[a] = {bound(part[a]), bound(part[a] + 1)};
      }
      Descend(0, {Point{Indices(nest_.axes.size())}}, nest_.peeling_budget, false);
    });
  }

 private:
  // From loop indices to the stage's.
  Points Placed(Points points) const {
    for (Point& point : points) {
      Indices index = origin_;
      for (size_t d = 0; d < index.size(); ++d) index[d] = index[d] + nest_.position[d].Substitute(point.index);
      point.index = std::move(index);
    }
    return points;
  }

  void Descend(size_t level, Points points, int64 budget, bool is_reducing) {
    if (body_.reduce && !is_reducing && (level == nest_.axes.size() || nest_.axes[level].reduced)) {
      for (size_t i = 0; i < points.size(); ++i) points[i].output = static_cast<int>(i);
      const auto summed =
          std::ranges::find_if(nest_.axes, [](const LoopAxis& axis) { return axis.reduced && axis.width > 1; });
      const bool any = summed != nest_.axes.end();
      return body_.reduce(Placed(points), any ? static_cast<int>(summed->unroll) : 1, any ? summed->width : 1,
                          [&] { Descend(level, points, budget, true); });
    }
    if (level == nest_.axes.size()) return body_.visit(Placed(std::move(points)));

    const Dims cuts = Borders(level, budget, nest_.cost * std::ssize(points));
    for (size_t i = 0; i + 1 < cuts.size(); ++i) {
      // A thin border is not worth peeling further.
      const bool is_thin = 4 * (cuts[i + 1] - cuts[i]) < nest_.axes[level].extent;
      Segment(level, cuts[i], cuts[i + 1], points,
              [&](Points next) { Descend(level + 1, std::move(next), is_thin ? 0 : budget, is_reducing); });
    }
  }

  // The places along an axis where a test becomes certain, its ends included.
  Dims Borders(size_t level, int64& budget, int64 cost) const {
    const LoopAxis& axis = nest_.axes[level];
    std::set<int64> cuts = {0, axis.extent};
    for (const Index& test : nest_.tests) {
      const int64 stride = test.StrideOf(static_cast<int64>(level)).value_or(0);
      if (stride == 0 || axis.is_unrolled()) continue;
      const Index rest = test - Index::Symbol(static_cast<int64>(level), 0, axis.extent - 1) * stride;
      if (rest.max() - rest.min() > kMaxBorder * std::abs(stride)) continue;
      const auto flip = [&](int64 other) {
        return stride > 0 ? CeilDiv(-other, stride) : FloorDiv(other, -stride) + 1;
      };
      for (int64 other : {rest.min(), rest.max()}) cuts.insert(std::clamp<int64>(flip(other), 0, axis.extent));
    }
    // The parts of a long concatenation each get only their own share of the cost, so they are always cut apart.
    const int64 added = std::ssize(cuts) - 2;
    const bool is_short_vector = axis.width > 1 && axis.extent <= 2 * int64{axis.width};
    if (added <= 3 && (added * cost > budget || is_short_vector)) return {0, axis.extent};
    budget -= added * cost;
    return {cuts.begin(), cuts.end()};
  }

  // A margin is tested in the innermost loop that moves through it. If it does so in even steps, the loop ends early
  // instead: this gives those margins with their steps, and the others.
  std::pair<std::vector<std::pair<plan::Margin, int64>>, plan::Margins> MarginsAt(size_t level,
                                                                                  const Points& points) const {
    std::vector<std::pair<plan::Margin, int64>> ending;
    plan::Margins tested;
    for (const plan::Margin& margin : body_.idle) {
      const Index& position = nest_.position[margin.axis];
      const Index coordinate = CoordinateOf(margin, nest_.position);
      // A box may start anywhere in a margin that repeats.
      const bool is_plain = origin_[margin.axis] == Index(0) ||
                            (margin.stride == 1 && origin_[margin.axis].max() + position.max() < margin.size);
      const Index& moving = is_plain ? coordinate : position;
      int64 last = std::ssize(nest_.axes) - 1;
      while (last >= 0 && !moving.Uses(last)) --last;
      if (last != static_cast<int64>(level)) continue;
      const int64 stride = is_plain && !nest_.axes[level].streams ? moving.StrideOf(last).value_or(0) : 0;
      const auto starts_alike = [&](const Point& point) {
        return moving.Substitute(point.index) == moving.Substitute(points[0].index);
      };
      stride > 0 && std::ranges::all_of(points, starts_alike) ? ending.push_back({margin, stride})
                                                              : tested.push_back(margin);
    }
    return {ending, tested};
  }

  void Segment(size_t level, int64 begin, int64 end, const Points& points, const std::function<void(Points)>& inner) {
    const LoopAxis& axis = nest_.axes[level];
    const auto margins = MarginsAt(level, points);
    const auto spread = [&](const Index& start, int64 length, int64 apart) {
      Points next;
      for (const Point& outer : points) {
        for (int64 at = 0; at < length; at += axis.width) {
          Point& point = next.emplace_back(outer);
          const int active = static_cast<int>(std::min<int64>(axis.width, length - at));
          // The tail of a widened map takes only the registers that it needs.
          int width = axis.width;
          while (!body_.reduce && width > nest_.width && width >= 2 * active) width /= 2;
          point.index[level] = start + at * apart + Index::Lane({width, active});
          if (axis.width > 1) point.lanes = {width, active};
          if (axis.width > 1 && axis.reduced) point.partial = static_cast<int>(at / axis.width);
          if (axis.transposes)
            std::tie(point.row, point.rows) = std::pair(static_cast<int>(at), static_cast<int>(length));
        }
      }
      std::vector<Indices> places;
      for (const Point& point : margins.second.empty() ? Points() : Placed(next)) places.push_back(point.index);
      UnlessIdle(scope_, margins.second, places, [&] { inner(std::move(next)); });
    };
    // A task runs the steps that start in its part of the axis.
    const int64 step = axis.width * axis.unroll;
    const auto [low, high] = owned_[level];
    const auto run = [&, low = low, high = high](int64 first, int64 steps, int64 length) {
      const auto steps_before = [&](Value bound) {
        return Min(Apply(kernel::Opcode::kUDiv, {Max(bound - first, 0) + (step - 1), step}), steps);
      };
      Value last = high ? steps_before(high) : builder_.Int(steps);
      for (const auto& [margin, stride] : margins.first) {
        Point start = points[0];
        start.index[level] = first;
        last = Min(last, StepsBefore(scope_, margin, CoordinateOf(margin, Placed({start})[0].index), stride * step));
      }
      ForIndex(builder_, low ? steps_before(low) : builder_.Int(0), last, steps, [&](const Index& i) {
        axis.streams ? spread(i + first, length, steps) : spread(i * step + first, length, 1);
      });
    };
    const int64 whole = (end - begin) / step;
    if (whole > 0) run(begin, whole, step);
    if (const int64 rest = (end - begin) % step; rest > 0) run(end - rest, 1, rest);
  }

  Scope& scope_;
  kernel::Builder& builder_;
  const schedule::Nest& nest_;
  const Indices& origin_;
  const NestBody& body_;
  std::vector<std::pair<Value, Value>> owned_;  // by axis: this task's part, or null for all of it
};

void Prefetch(const MemRef& buffer, const Index& over_domain, const Point& point) {
  kernel::Builder& builder = buffer.pointer.builder();
  const Index offset = over_domain.Substitute(point.index);
  const Index varying = offset.VaryingPart();
  const int64 stride = varying.terms().size() == 1 ? varying.terms()[0].scale : 1;
  // Each row of a transposed square asks for the line of one lane.
  if (stride != 1) return builder.Prefetch(buffer.AddressOf(offset - varying + (stride - 1) * point.row), 1);
  for (int64 at = 0; at < point.lanes.active; at += target::kLineBytes / BytesOf(buffer.scalar))
    builder.Prefetch(buffer.AddressOf(offset - varying + at), 1);
}

}  // namespace

void EmitNest(Scope& scope, const schedule::Nest& nest, const Indices& origin, const NestBody& body,
              const schedule::Division& division) {
  NestEmitter(scope, nest, origin, body).Run(division);
}

void EmitNest(Scope& scope, const Assignment& job, NestBody body) {
  const StageSchedule& schedule = job.schedule;
  if (!scope.is_inlined()) body.idle = job.stage.idle;
  body.visit = [&, visit = std::move(body.visit)](const Points& points) {
    for (const schedule::Prefetch& prefetch : schedule.prefetches) {
      for (const Point& point : points) Prefetch(scope.BufferOf(prefetch.array), prefetch.offset, point);
    }
    visit(points);
  };
  EmitNest(scope, std::get<schedule::Nest>(schedule.form), job.box.origin, body, schedule.division);
}

const Indices& PointEvaluator::Enter(const Point& point) {
  row_ = point.row;
  rows_ = point.rows;
  return point.index;
}

Value PointEvaluator::Read(const index::Element& element) const {
  if (rows_ > 1) {
    const MemRef buffer = scope().BufferOf(element.node);
    const Index offset = buffer.OffsetOf(element.index);
    const Index varying = offset.VaryingPart();
    const bool jumps = varying.terms().size() == 1 && std::abs(varying.terms()[0].scale) > target::kMaxShuffledVectors;
    if (jumps) return buffer.ReadTransposed(offset, row_, rows_);
  }
  return StageEvaluator::Read(element);
}

}  // namespace ingot::cpu
