#include "index/element.h"

#include "base/error.h"
#include "ir/shapes.h"

namespace ingot::index {
namespace {

using ir::Op;

Index ReadStart(const Element& element, int64 max, const IndexReader& read) {
  if (element.node->op != Op::kConstant || element.node->rank() != 0) return read(element, 0, max);
  return ClampedStart(*element.node->Get<ir::ConstantValue>().literal, max);
}

Indices ShiftedByStarts(const ir::Node& node, size_t first_start, const Dims& sizes, Indices index,
                        const IndexReader& read) {
  for (size_t d = 0; d < index.size(); ++d) {
    index[d] = index[d] + ReadStart({node.operands[first_start + d], {}}, node.operands[0]->dims()[d] - sizes[d], read);
  }
  return index;
}

// Adds the test `value < 0` unless it always holds. Returns whether it can hold.
bool AddTest(Index value, Indices& tests) {
  if (value.min() >= 0) return false;
  if (value.max() >= 0) tests.push_back(std::move(value));
  return true;
}

std::vector<Input> PadInputs(const ir::Node& node, const Indices& index) {
  const auto& spec = node.Get<ir::PadSpec>();
  const Input padding{{node.operands[1], {}}};
  Input inside{{node.operands[0], {}}};
  for (size_t d = 0; d < index.size(); ++d) {
    const int64 step = spec.interior[d] + 1;
    const int64 size = node.operands[0]->dims()[d];
    const Index position = index[d] - spec.low[d];
    // An index outside the result is never used, so an edge without padding needs no test.
    if ((spec.low[d] > 0 && !AddTest(position * -1 - 1, inside.tests)) ||
        (spec.high[d] > 0 && !AddTest(position - (size - 1) * step - 1, inside.tests)) ||
        !AddTest(position % step - 1, inside.tests)) {
      return {padding};
    }
    inside.element.index.push_back(position / step);
  }
  if (inside.tests.empty()) return {inside};
  return {inside, padding};
}

std::vector<Input> ConcatenateInputs(const ir::Node& node, const Indices& index) {
  const int64 d = node.Get<int64>();
  std::vector<Input> inputs;
  int64 start = 0;
  for (size_t i = 0; i < node.operands.size(); ++i) {
    const int64 end = start + node.operands[i]->dims()[d];
    Indices tests;
    if (i + 1 == node.operands.size() || AddTest(index[d] - end, tests)) {
      inputs.push_back({{node.operands[i], index}, std::move(tests)});
      inputs.back().element.index[d] = index[d] - start;
      if (inputs.back().tests.empty()) break;
    }
    start = end;
  }
  return inputs;
}

Indices ViewIndex(const ir::Node& node, const Indices& index) {
  const Dims& source = node.operands[0]->dims();
  Indices result(source.size());
  switch (node.op) {
    case Op::kReshape: return Reshaped(index, node.dims(), source);
    case Op::kTranspose: return Pick(index, InversePermutation(node.Get<Dims>()));
    case Op::kReverse:
      result = index;
      for (int64 d : node.Get<Dims>()) result[d] = Index(source[d] - 1) - index[d];
      return result;
    case Op::kBroadcast:
      for (size_t d = 0; d < source.size(); ++d) {
        if (source[d] != 1) result[d] = index[node.Get<ir::BroadcastSpec>().mapping[d]];
      }
      return result;
    case Op::kSlice:
      for (size_t d = 0; d < source.size(); ++d) {
        const auto& spec = node.Get<ir::SliceSpec>();
        result[d] = index[d] * (node.dims()[d] == 1 ? 0 : spec.strides[d]) + spec.starts[d];
      }
      return result;
    case Op::kWindows:
      for (size_t d = 0; d < source.size(); ++d) {
        const ir::WindowDimension& window = node.Get<ir::Window>()[d];
        result[d] = index[d] * window.stride + index[source.size() + d] * window.dilation;
      }
      return result;
    default: InternalError("not a view");
  }
}

// The positions in `indices`, its vector dimension aside, that an index of the result or the updates belongs to.
Indices BatchPosition(const ir::IndexingSpec& spec, const Indices& index) {
  return Pick(index, Complement(std::ssize(index), spec.window_dims));
}

}  // namespace

size_t ElementHash::operator()(const Element& element) const {
  uint64 hash = element.node->id;
  for (const Index& component : element.index) hash = HashCombine(hash, component.Hash());
  return hash;
}

int64 ClampedStart(const Literal& start, int64 max) {
  const int64 value = ElementAsInteger(start, 0);
  return value < 0 && IsUnsigned(start.shape().element_type()) ? max : std::clamp<int64>(value, 0, max);
}

bool IsView(Op op) {
  return op == Op::kBroadcast || op == Op::kReshape || op == Op::kTranspose || op == Op::kReverse || op == Op::kSlice ||
         op == Op::kWindows;
}

bool IsFusible(const ir::Node& node) {
  const Op op = node.op;
  return ir::IsElementwise(op) || IsView(op) || op == Op::kBitcast || op == Op::kIota || op == Op::kPad ||
         op == Op::kConcatenate || op == Op::kDynamicSlice || op == Op::kGather ||
         (op == Op::kConstant && node.rank() == 0);
}

std::vector<Input> InputsOf(const Element& element, const IndexReader& read) {
  const ir::Node& node = *element.node;
  const Indices& index = element.index;
  if (IsView(node.op)) return {{{node.operands[0], ViewIndex(node, index)}}};
  switch (node.op) {
    case Op::kPad: return PadInputs(node, index);
    case Op::kConcatenate: return ConcatenateInputs(node, index);
    case Op::kDynamicSlice: return {{{node.operands[0], ShiftedByStarts(node, 1, node.dims(), index, read)}}};
    case Op::kGather: {
      const auto& spec = node.Get<ir::IndexingSpec>();
      const ir::Value source = node.operands[0];
      Indices starts;
      for (const Element& start : WindowStarts(spec, node.operands[1], index)) {
        const int64 d = spec.index_map[starts.size()];
        starts.push_back(ReadStart(start, source->dims()[d] - std::max<int64>(spec.slice_sizes[d], 1), read));
      }
      return {{{source, WindowElement(spec, source->rank(), index, starts)}}};
    }
    default: {
      std::vector<Input> inputs;
      inputs.reserve(node.operands.size());
      for (ir::Value operand : node.operands) inputs.push_back({{operand, index}});
      return inputs;
    }
  }
}

Indices UpdatedIndex(const ir::Node& node, const Indices& index, const IndexReader& read) {
  return ShiftedByStarts(node, 2, node.operands[1]->dims(), index, read);
}

Dims DotDomain(const ir::Node& dot) {
  return Joined(dot.dims(), Pick(dot.operands[0]->dims(), dot.Get<ir::DotSpec>().lhs_contracting));
}

Element DotOperand(const ir::Node& dot, int side, const Indices& point) {
  const auto& spec = dot.Get<ir::DotSpec>();
  const Dims& batch = side == 0 ? spec.lhs_batch : spec.rhs_batch;
  const Dims& contracting = side == 0 ? spec.lhs_contracting : spec.rhs_contracting;
  const ir::Value operand = dot.operands[side];
  const Dims free = Complement(operand->rank(), Joined(batch, contracting));
  const Dims position = spec.permutation.empty() ? Sequence(dot.rank()) : InversePermutation(spec.permutation);
  const size_t first_free = side == 0 ? batch.size() : dot.rank() - free.size();
  Indices index(operand->rank());
  for (size_t i = 0; i < batch.size(); ++i) index[batch[i]] = point[position[i]];
  for (size_t i = 0; i < free.size(); ++i) index[free[i]] = point[position[first_free + i]];
  for (size_t i = 0; i < contracting.size(); ++i) index[contracting[i]] = point[dot.rank() + i];
  return {operand, std::move(index)};
}

Index OpaqueIndex(const Element& element, int64 min, int64 max) {
  return Index::Opaque(element.node->id, RowMajorOffset(element.index, element.node->dims()), min, max);
}

bool IsReadInPlace(Op op) { return IsView(op) || op == Op::kDynamicSlice; }

bool IsReadWhilePacking(Op op) { return IsReadInPlace(op) || op == Op::kConvert || op == Op::kPad; }

ir::Value MainOperand(const ir::Node& node) {
  const auto found = std::ranges::find_if(node.operands, [](ir::Value x) { return x->op != Op::kBroadcast; });
  return ir::IsElementwise(node.op) && found != node.operands.end() ? *found : node.operands[0];
}

Element SourceOf(Element element, const std::function<bool(ir::Value)>& through) {
  while (!IsTooComplex(element.index) && through(element.node)) {
    if (ir::IsElementwise(element.node->op)) {
      element.node = MainOperand(*element.node);
    } else {
      element = std::move(InputsOf(element, OpaqueIndex)[0].element);
    }
  }
  return element;
}

std::optional<Input> CopiedFrom(Element element, const std::function<bool(ir::Value)>& is_in_memory,
                                const IndexReader& read) {
  Input copied{std::move(element)};
  while (!is_in_memory(copied.element.node)) {
    const ir::Node& node = *copied.element.node;
    const bool pads_with_zeros = node.op == Op::kPad && node.operands[1]->op == Op::kConstant &&
                                 ElementBits(*node.operands[1]->Get<ir::ConstantValue>().literal, 0) == 0;
    if ((!IsReadInPlace(node.op) && !pads_with_zeros) || IsTooComplex(copied.element.index)) return std::nullopt;
    Input input = std::move(InputsOf(copied.element, read)[0]);
    if (input.element.node != node.operands[0]) return std::nullopt;
    copied = {std::move(input.element), Joined(std::move(copied.tests), input.tests)};
  }
  return copied;
}

std::vector<Element> WindowStarts(const ir::IndexingSpec& spec, ir::Value indices, const Indices& index) {
  std::vector<Element> starts;
  for (int64 k = 0; k < std::ssize(spec.index_map); ++k) {
    Indices position = BatchPosition(spec, index);
    if (spec.index_vector_dim < indices->rank()) position.insert(position.begin() + spec.index_vector_dim, k);
    starts.push_back({indices, std::move(position)});
  }
  return starts;
}

Indices WindowElement(const ir::IndexingSpec& spec, int64 operand_rank, const Indices& index, const Indices& starts) {
  Indices result(operand_rank);
  const Dims window = spec.SpannedDims(operand_rank);
  for (size_t i = 0; i < window.size(); ++i) result[window[i]] = index[spec.window_dims[i]];
  const Indices batch = BatchPosition(spec, index);
  for (size_t i = 0; i < spec.operand_batching_dims.size(); ++i) {
    const int64 d = spec.indices_batching_dims[i];
    result[spec.operand_batching_dims[i]] = batch[d < spec.index_vector_dim ? d : d - 1];
  }
  for (size_t k = 0; k < starts.size(); ++k) result[spec.index_map[k]] = result[spec.index_map[k]] + starts[k];
  return result;
}

Dims ScatterWindow(const ir::IndexingSpec& spec, int64 operand_rank, const Dims& update_dims) {
  Dims sizes(operand_rank, 1);
  const Dims window = spec.SpannedDims(operand_rank);
  for (size_t i = 0; i < window.size(); ++i) sizes[window[i]] = update_dims[spec.window_dims[i]];
  return sizes;
}

}  // namespace ingot::index
