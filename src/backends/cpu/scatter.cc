// A scatter's windows, one after another.

#include "backends/cpu/nest.h"
#include "backends/cpu/stages.h"

namespace ingot::cpu {
namespace {

class ScatterEmitter {
 public:
  ScatterEmitter(Scope& scope, const Assignment& job, const Index& part)
      : scope_(scope),
        b_(scope.builder()),
        stage_(job.stage),
        form_(job.form<schedule::Scattering>()),
        node_(*stage_.members[0]),
        spec_(node_.Get<ir::IndexingSpec>()),
        outer_(Complement(std::ssize(stage_.domain), spec_.window_dims)),
        parts_(job.schedule.division.items),
        part_(part),
        origin_(stage_.domain.size()) {}

  void Run() {
    if (!form_.divides_rows || parts_ == 1) return Descend(0);
    const int64 rows = node_.operands[0]->dims()[spec_.index_map[0]];
    const auto border = [&](int64 next) {
      return Convert(EmitIndex(b_, (part_ + next) * rows / parts_), Scalar::kI64);
    };
    // If chunks mostly reach the rows of several threads, the first takes all rows.
    const Value is_shared = form_.chunk > 0 ? AreChunksNarrow(rows / parts_) : b_.Bool(true);
    low_ = Select(is_shared, border(0), 0);
    high_ = Select(is_shared, border(1), Select(Eq(EmitIndex(b_, part_), 0), b_.Int(rows), 0));
    b_.If(low_ < high_, [&] { Descend(0); });
  }

 private:
  // By the ends of a few, which every thread finds the same.
  Value AreChunksNarrow(int64 share) {
    constexpr int64 kSamples = 16;
    const int64 extent = stage_.domain[form_.long_axis];
    const kernel::Variable wide = b_.NewVariable(b_.Int(0));
    ForIndex(b_, kSamples, [&](const Index& sample) {
      const auto row = [&](int64 offset) {
        Indices point = origin_;
        point[form_.long_axis] = sample * (extent / kSamples) + offset;
        return Convert(EmitIndex(b_, LandingOf(scope_, stage_, point).starts[0]), Scalar::kI64);
      };
      const Value reach = Abs(row(form_.chunk / 2) - row(0)) + Abs(row(form_.chunk - 1) - row(0));
      wide.Set(wide.Get() + UConvert(reach > share / 8, Scalar::kI64));
    });
    return wide.Get() < kSamples / 4;
  }

  void Descend(size_t level) {
    if (level == outer_.size()) return UpdateWindow();
    const int64 axis = outer_[level];
    const int64 extent = stage_.domain[axis];
    if (axis == form_.long_axis)
      return b_.For(b_.Int(0), b_.Int(extent), form_.chunk,
                    [&](Value start) { UpdateChunk(start, Min(start + form_.chunk, extent)); });
    const auto bound = [&](int64 end) {
      return EmitIndex(b_, axis == form_.batch_axis ? (part_ + end) * extent / parts_ : Index(end * extent));
    };
    ForIndex(b_, bound(0), bound(1), extent, [&](const Index& position) {
      origin_[axis] = position;
      Descend(level + 1);
    });
  }

  // A window that is not this thread's does not fit.
  emit::Landing OwnLanding(const Indices& point) const {
    emit::Landing landing = LandingOf(scope_, stage_, point);
    if (!low_) return landing;
    const Value row = EmitIndex(b_, landing.starts[0]);
    landing.fits = landing.fits & ULt(row - Convert(low_, row.scalar()), Convert(high_ - low_, row.scalar()));
    return landing;
  }

  void UpdateWindow() {
    const emit::Landing landing = OwnLanding(origin_);
    b_.If(landing.fits, [&] {
      EmitNest(scope_, form_.window, origin_, {[&](const Points& points) {
                 PointEvaluator evaluator(scope_, stage_);
                 for (const Point& point : points) evaluator.Scatter(evaluator.Enter(point), landing.starts);
                 evaluator.Flush();
               }});
    });
  }

  // The last vector overlaps the one before, so each list has room for one before the chunk's start.
  void UpdateChunk(Value start, Value end) {
    const int width = form_.width;
    const int64 last = stage_.domain[form_.long_axis] - width;
    const Dims& dims = node_.operands[0]->dims();
    const auto slot = [&](const MemRef& list, Value position) {
      return b_.Offset(b_.Offset(list.pointer, width - start, BytesOf(list.scalar)), position, BytesOf(list.scalar));
    };
    const auto in_vectors = [&](const std::function<void(Value, Indices)>& body) {
      b_.For(start, end, width, [&](Value next) {
        const Value position = last % width == 0 ? next : Min(next, last);
        Indices point = origin_;
        point[form_.long_axis] = kernel::AsIndex(position, 0, last) + Index::Lane({width, width});
        body(position, std::move(point));
      });
    };
    const auto offset_of = [&](const Indices& point, const Indices& starts) {
      return index::RowMajorOffset(index::WindowElement(spec_, std::ssize(dims), point, starts), dims);
    };

    const MemRef offsets = scope_.Scratch(Scalar::kI32, {form_.chunk + width});
    const kernel::Variable is_reached = b_.NewVariable(b_.Splat(b_.Bool(!low_), width));
    in_vectors([&](Value position, const Indices& point) {
      const emit::Landing landing = OwnLanding(point);
      const Value offset = Convert(EmitIndex(b_, offset_of(point, landing.starts)), Scalar::kI32);
      b_.Store(slot(offsets, position), b_.Splat(Select(landing.fits, offset, -1), width));
      if (low_) is_reached.Set(is_reached.Get() | landing.fits);
    });

    b_.If(b_.Any(is_reached.Get()), [&] {
      const size_t count = stage_.writes.size();
      const Dims extents = Pick(stage_.domain, spec_.window_dims);
      const auto in_window = [&](Indices point, int64 element) {
        const Indices cell = index::Unflatten(element, extents);
        for (size_t d = 0; d < cell.size(); ++d) point[spec_.window_dims[d]] = cell[d];
        return point;
      };
      std::vector<MemRef> updates;  // by the window's element, and then by array
      for (size_t i = 0; i < Product(extents) * count; ++i)
        updates.push_back(
            scope_.Scratch(scope_.BufferOf(stage_.writes[i % count].array).scalar, {form_.chunk + width}));
      in_vectors([&](Value position, const Indices& point) {
        kernel::Evaluator evaluator = scope_.NewEvaluator(stage_);
        for (size_t i = 0; i < updates.size(); ++i) {
          const Value update =
              evaluator.At({node_.operands[count + 1 + i % count], in_window(point, static_cast<int64>(i / count))});
          b_.Store(slot(updates[i], position), b_.Splat(update, width));
        }
      });
      b_.For(start, end, 1, [&](Value position) {
        const Value offset = Convert(b_.Load({Scalar::kI32}, slot(offsets, position)), Scalar::kI64);
        b_.If(offset >= 0, [&] {
          for (int64 element = 0; element < Product(extents); ++element) {
            const Index within =
                offset_of(in_window(Indices(origin_.size()), element), Indices(spec_.index_map.size()));
            Combine(kernel::AsIndex(offset, 0, Product(dims) - 1 - within.constant()) + within, [&](size_t array) {
              const MemRef& list = updates[element * count + array];
              return b_.Load({list.scalar}, slot(list, position));
            });
          }
        });
      });
    });
  }

  void Combine(const Index& offset, const std::function<Value(size_t)>& update) {
    std::vector<Value> arguments;
    for (const plan::Access& write : stage_.writes) {
      const MemRef& buffer = scope_.BufferOf(write.array);
      arguments.push_back(b_.Load({buffer.scalar}, buffer.AddressOf(offset)));
    }
    for (size_t i = 0; i < stage_.writes.size(); ++i) arguments.push_back(update(i));
    const std::vector<Value> results = kernel::ApplyRegion(*node_.regions[0], arguments);
    for (size_t i = 0; i < results.size(); ++i)
      b_.Store(scope_.BufferOf(stage_.writes[i].array).AddressOf(offset), results[i]);
  }

  Scope& scope_;
  kernel::Builder& b_;
  const plan::Stage& stage_;
  const schedule::Scattering& form_;
  const ir::Node& node_;
  const ir::IndexingSpec& spec_;
  const Dims outer_;
  const int64 parts_;
  const Index part_;
  Indices origin_;
  Value low_;  // of this thread's rows, if they are divided
  Value high_;
};

}  // namespace

void EmitScatter(Scope& scope, const Assignment& job) {
  scope.ForEachItem(job.schedule.division, [&](const Index& part) { ScatterEmitter(scope, job, part).Run(); });
}

}  // namespace ingot::cpu
