#include "backends/cpu/factors.h"

#include "kernel/elementwise.h"
#include "kernel/tables.h"

namespace ingot::cpu {
namespace {

bool IsNarrowedToHalves(Value value) {
  const kernel::Instruction& instruction = value.builder().At(value.id());
  return instruction.opcode == kernel::Opcode::kConvert && value.scalar() == Scalar::kI16 &&
         value.builder().At(instruction.operands[0]).type.scalar == Scalar::kI32;
}

}  // namespace

Factors::Factors(kernel::Builder& builder, const ir::Node& dot, int64 count, int unpacked_lanes)
    : b_(builder),
      dot_(dot),
      count_(static_cast<int>(count)),
      unpacked_lanes_(unpacked_lanes),
      scalar_(count == 1   ? kernel::ScalarOf(dot.type())
              : count == 8 ? Scalar::kI64
                           : Scalar::kI32) {}

Value Factors::Element(kernel::Evaluator& evaluator, int side, const Indices& point) const {
  const Value value = evaluator.At(index::DotOperand(dot_, side, point));
  return side == 1 && unpacked_lanes_ > 0 ? kernel::Tabulated(value) : value;
}

Value Factors::At(kernel::Evaluator& evaluator, int side, Indices point) const {
  if (count_ == 1) return Element(evaluator, side, point);
  point.back() = point.back() * count_ + Index::Lane({count_, count_});
  return b_.Reinterpret(b_.Splat(Element(evaluator, side, point), count_), scalar_);
}

Value Factors::AcrossColumns(kernel::Evaluator& evaluator, const std::function<Indices(const Index&)>& point_at,
                             index::Lanes lanes, bool are_runs) const {
  if (count_ == 1) return Element(evaluator, 1, point_at(Index::Lane(lanes)));
  if (are_runs) {
    const Index lane = Index::Lane({lanes.width * count_, lanes.active * count_});
    Indices point = point_at(lane / count_);
    point.back() = point.back() * count_ + lane % count_;
    return b_.Reinterpret(b_.Splat(Element(evaluator, 1, point), lanes.width * count_), scalar_);
  }
  Value words = b_.Splat(b_.Int(scalar_, 0), lanes.width);
  for (int factor = 0; factor < count_; ++factor) {
    Indices point = point_at(Index::Lane(lanes));
    point.back() = point.back() * count_ + factor;
    words = words | (UConvert(Element(evaluator, 1, point), scalar_) << (factor * BitsOf(scalar_) / count_));
  }
  return words;
}

Value Factors::AlongSum(kernel::Evaluator& evaluator, int side, Indices point, int64 axis, int width,
                        int64 elements) const {
  const int lanes = side == 1 && unpacked_lanes_ > 0 ? std::min(unpacked_lanes_, width * count_) : width * count_;
  const Value zeros = b_.Splat(b_.Int(kernel::ScalarOf(dot_.operands[side]->type()), 0), lanes);
  const Index start = point[axis];
  std::vector<Value> pieces;
  for (int first = 0; first < width * count_; first += lanes) {
    const index::Lanes used{lanes, static_cast<int>(std::clamp<int64>(elements - first, 0, lanes))};
    if (used.active == 0) {
      pieces.push_back(zeros);
      continue;
    }
    point[axis] = start + first + Index::Lane(used);
    const Value piece = b_.Splat(Element(evaluator, side, point), lanes);
    pieces.push_back(used.active < lanes ? Select(ActiveMask(b_, used), piece, zeros) : piece);
  }
  // Narrowing two vectors and joining them is one shuffle.
  if (pieces.size() == 2 && b_.target().has_fast_lookup && std::ranges::all_of(pieces, IsNarrowedToHalves)) {
    Dims low_halves = Sequence(int64{2} * lanes);
    for (int64& lane : low_halves) lane *= 2;
    for (Value& piece : pieces) piece = b_.Reinterpret({&b_, b_.At(piece.id()).operands[0]}, Scalar::kI16);
    return b_.Reinterpret(b_.Shuffle(pieces[0], pieces[1], low_halves), scalar_);
  }
  const Value all = Concatenated(std::move(pieces));
  return count_ == 1 ? all : b_.Reinterpret(all, scalar_);
}

Value Factors::MulAdd(Value a, Value b, Value sum) const {
  if (count_ == 1) return kernel::MulAdd(a, b, sum);
  a = b_.Splat(a, b.lanes());
  return is_swapped() ? b_.DotWords({U8, S8}, b, a, sum)
                      : b_.DotWords({dot_.operands[0]->type(), dot_.operands[1]->type()}, a, b, sum);
}

Value Concatenated(std::vector<Value> vectors) {
  for (size_t i = 0; i + 1 < vectors.size(); i += 2) {
    const int64 lanes = vectors[i].lanes();
    vectors.push_back(
        vectors[i].builder().Shuffle(vectors[i], vectors[i + 1], lanes == 1 ? Dims{0, 2} : Sequence(2 * lanes)));
  }
  return vectors.back();
}

}  // namespace ingot::cpu
