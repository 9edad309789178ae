// How a group's threads are dealt to the lines along a stage's reduced axes.
#pragma once

#include "backends/gpu/group.h"
#include "schedule/group_forms.h"

namespace ingot::gpu {

class Lines {
 public:
  Lines(Group& group, const plan::Stage& stage, const Box& box, const schedule::GroupLines& sharing)
      : group_(group),
        box_(box),
        kept_(AxisGroup::Of(box, Complement(std::ssize(box.extents), stage.reduced))),
        reduced_(AxisGroup::Of(box, stage.reduced)),
        sharing_(sharing) {}

  int64 length() const { return reduced_.size(); }
  int64 count() const { return kept_.size() / sharing_.lines; }
  // The threads of one line, how far apart they are, this one's number among them, and where lane `other` is.
  int64 lanes() const { return sharing_.lanes; }
  int64 spacing() const { return sharing_.are_rows ? 1 : per_group(); }
  Index lane() const { return group_.thread() / spacing() % lanes(); }
  Index ThreadOf(const Index& other) const { return other * spacing() + slot() * (sharing_.are_rows ? lanes() : 1); }

  // All threads run the body. Those of the last group may be given lines past the end.
  void ForEach(const std::function<void(const Index& line)>& body) const {
    group_.ForEachBatch(CeilDiv(count(), per_group()), [&](const Index& batch) { body(batch * per_group() + slot()); });
  }

  // On the line's neighbour `beside`, where a thread has several.
  Indices PointAt(const Index& line, const Index& position, int64 beside = 0) const {
    Indices point = box_.origin;
    kept_.Place(line * sharing_.lines + beside, point);
    if (length() > 0) reduced_.Place(position, point);
    return point;
  }
  Indices OutputAt(const Index& line, int64 beside) const { return Pick(PointAt(line, 0, beside), kept_.axes); }

 private:
  int64 per_group() const { return group_.size() / lanes(); }
  Index slot() const { return sharing_.are_rows ? group_.thread() / lanes() : group_.thread() % per_group(); }

  Group& group_;
  const Box& box_;
  AxisGroup kept_;
  AxisGroup reduced_;
  const schedule::GroupLines& sharing_;
};

}  // namespace ingot::gpu
