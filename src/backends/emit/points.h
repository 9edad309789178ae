// What a stage does at the points of its domain. In which order and on which thread is a back end's choice.
#pragma once

#include "backends/emit/scope.h"

namespace ingot::emit {

// Evaluates a stage's elements at a few points, sharing what they have in common.
class StageEvaluator {
 public:
  StageEvaluator(const Scope& scope, const plan::Stage& stage);
  StageEvaluator(const StageEvaluator&) = delete;
  StageEvaluator& operator=(const StageEvaluator&) = delete;
  virtual ~StageEvaluator() = default;

  Value At(const index::Element& element) { return evaluator_.At(element); }
  // Stands for the stage's Dot from now on.
  void set_product(Value value) { set_product(stage_.anchor(), value); }
  void set_product(ir::Value dot, Value value) { products_[dot] = value; }

  // Each of these computes results that the next Flush stores.
  void Put(int array, const Indices& index, Value value);
  void Map(const Indices& point);
  void Unrolled();
  // `corner` is where the update's first element lands, and `starts` where a scatter's window does.
  void Update(const Indices& point, const Indices& corner);
  void Scatter(const Indices& point, const Indices& starts);
  // All the points that differ from this one along the reduced axis.
  void Butterfly(Indices point);

  // Stores come after all loads, so that a result may take an operand's place.
  void Flush();

 protected:
  const Scope& scope() const { return scope_; }
  virtual Value Read(const index::Element& element) const { return scope_.Load(stage_, element); }
  // The offsets are in order of their constants.
  virtual void Write(const MemRef& buffer, const Indices& offsets, const std::vector<Value>& values) const {
    buffer.Write(offsets, values);
  }

 private:
  const Scope& scope_;
  const plan::Stage& stage_;
  kernel::Evaluator evaluator_;
  std::map<ir::Value, Value> products_;
  std::vector<std::pair<int, std::vector<std::pair<Index, Value>>>> pending_;
};

// Where one of a scatter's windows goes.
struct Landing {
  Indices starts;  // along the dimensions of its index map; meaningless unless it fits
  Value fits;
};
// `point` is any point of the window.
Landing LandingOf(const Scope& scope, const plan::Stage& scatter, const Indices& point);

}  // namespace ingot::emit
