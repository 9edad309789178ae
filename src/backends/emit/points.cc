#include "backends/emit/points.h"

#include "kernel/elementwise.h"
#include "kernel/fourier.h"

namespace ingot::emit {

StageEvaluator::StageEvaluator(const Scope& scope, const plan::Stage& stage)
    : scope_(scope), stage_(stage), evaluator_(scope.builder(), [this](const index::Element& element) {
        if (scope_.plan().IsLoaded(element.node, stage_)) return Read(element);
        return element.node->op == ir::Op::kDot ? products_[element.node] : Value();
      }) {}

void StageEvaluator::Put(int array, const Indices& index, Value value) {
  auto found = std::ranges::find_if(pending_, [&](const auto& entry) { return entry.first == array; });
  if (found == pending_.end()) found = pending_.insert(found, {array, {}});
  found->second.emplace_back(scope_.BufferOf(array).OffsetOf(index), value);
}

void StageEvaluator::Map(const Indices& point) {
  for (const plan::Access& write : stage_.writes) {
    if (write.element.node->op == ir::Op::kReduce) continue;
    const index::Element element = stage_.MapElement(write.element.node, point);
    Put(write.array, element.index, At(element));
  }
}

void StageEvaluator::Unrolled() {
  for (const plan::Access& write : stage_.writes) {
    const ir::Value node = write.element.node;
    Dims at(node->rank());
    do {
      const Indices index(at.begin(), at.end());
      Put(write.array, index, At({node, index}));
    } while (NextIndex(at, node->dims()));
  }
}

void StageEvaluator::Update(const Indices& point, const Indices& corner) {
  Indices index = corner;
  for (size_t d = 0; d < index.size(); ++d) index[d] = index[d] + point[d];
  Put(stage_.writes[0].array, index, At({stage_.members[0]->operands[1], point}));
}

void StageEvaluator::Scatter(const Indices& point, const Indices& starts) {
  const ir::Node& node = *stage_.members[0];
  const size_t count = stage_.writes.size();
  const Indices index = index::WindowElement(node.Get<ir::IndexingSpec>(), node.operands[0]->rank(), point, starts);
  std::vector<Value> arguments;
  for (const plan::Access& write : stage_.writes) {
    MemRef current = scope_.BufferOf(write.array);
    current.changes = true;
    arguments.push_back(current.Read(current.OffsetOf(index)));
  }
  for (size_t i = 0; i < count; ++i) arguments.push_back(At({node.operands[count + 1 + i], point}));
  const std::vector<Value> results = kernel::ApplyRegion(*node.regions[0], arguments);
  for (size_t i = 0; i < count; ++i) Put(stage_.writes[i].array, index, results[i]);
}

void StageEvaluator::Butterfly(Indices point) {
  const ir::Node& dot = *stage_.members[0];
  const int64 axis = stage_.reduced[0];
  const int64 radix = stage_.domain[axis] / 2;
  const auto row = [&](int64 number) -> const Indices& {
    point[axis] = number;
    return point;
  };
  std::vector<kernel::Complex> signal;
  for (int64 k = 0; k < radix; ++k)
    signal.push_back({At({dot.operands[1], row(k)}), At({dot.operands[1], row(radix + k)})});
  signal = kernel::Fourier(std::move(signal), dot.Get<ir::DotSpec>().fourier);
  for (int64 k = 0; k < radix; ++k) {
    Put(stage_.writes[0].array, row(k), signal[k].real);
    Put(stage_.writes[0].array, row(radix + k), signal[k].imaginary);
  }
}

void StageEvaluator::Flush() {
  for (auto& [array, stores] : pending_) {
    std::ranges::stable_sort(stores, {}, [](const auto& store) { return store.first.constant(); });
    Indices offsets;
    std::vector<Value> values;
    for (auto& [offset, value] : stores) {
      offsets.push_back(std::move(offset));
      values.push_back(value);
    }
    Write(scope_.BufferOf(array), offsets, values);
  }
  pending_.clear();
}

Landing LandingOf(const Scope& scope, const plan::Stage& scatter, const Indices& point) {
  const ir::Node& node = *scatter.members[0];
  const auto& spec = node.Get<ir::IndexingSpec>();
  const Dims& dims = node.operands[0]->dims();
  const Dims window = index::ScatterWindow(spec, std::ssize(dims), scatter.domain);
  kernel::Evaluator evaluator = scope.NewEvaluator(scatter);
  Landing landing{{}, scope.builder().Bool(true)};
  for (const index::Element& element : index::WindowStarts(spec, node.operands[scatter.writes.size()], point)) {
    const int64 d = spec.index_map[landing.starts.size()];
    const int64 places = dims[d] - window[d] + 1;
    const Value given = evaluator.At(element);
    const bool stays_narrow =
        given.lanes() > 1 && element.node->type() == S32 && places <= std::numeric_limits<int32>::max();
    const Value start = stays_narrow ? given : kernel::ConvertElement(given, element.node->type(), S64);
    landing.fits = landing.fits & ULt(start, places);
    landing.starts.push_back(kernel::AsIndex(start, 0, places - 1, start.lanes()));
  }
  return landing;
}

}  // namespace ingot::emit
