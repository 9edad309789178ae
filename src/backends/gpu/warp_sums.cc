#include "backends/gpu/warp_sums.h"

#include "backends/gpu/runs.h"
#include "kernel/elementwise.h"

namespace ingot::gpu {

WarpSums::WarpSums(Group& group, PrimitiveType type, int64 rows, int64 columns)
    : group_(group), type_(type), rows_(rows), columns_(columns) {
  kernel::Builder& b = group.builder();
  for (int64 i = 0; i < rows * columns / target::kWarpSize; ++i)
    sums_.push_back(b.NewVariable(b.Number(kernel::ScalarOf(type), 0)));
}

Index WarpSums::RowOf(int64 i, bool is_interleaved) const {
  const Index g = group_.thread() % target::kWarpSize / 4;
  return is_interleaved ? g * 2 + (i / 2 * kFragmentSide + i % 2) : g + i * 8;
}

Index WarpSums::ColumnOf(int64 j, bool is_interleaved) const {
  const Index own = group_.thread() % 4 * 2 + j % 2;
  return is_interleaved ? own * 2 + (j / 4 * kFragmentSide + j / 2 % 2) : own + j / 2 * 8;
}

void WarpSums::Multiply(const std::function<Fragment(int64 row, int64 step)>& a, const Operand& b,
                        bool in_pairs) const {
  kernel::Builder& builder = group_.builder();
  const PrimitiveType type = b.tile.type();
  for (int64 step = 0; step < b.tile.staging().block[b.summed]; step += kFragmentBytes / ByteWidth(type)) {
    std::vector<Value> down;
    for (int64 row = 0; row < rows_; row += kFragmentSide) {
      const Fragment own = a(row, step);
      down.push_back(builder.Vector({own.begin(), own.end()}));
    }
    for (int64 column = 0; column < columns_; column += kFragmentSide) {
      const Fragment across = b.tile.Load(b.slot, b.summed, b.position + column, step, in_pairs);
      for (int64 at = 0; at < 2 * std::ssize(down); ++at) {
        const int64 half = at % 2;
        const auto sum = [&](int lane) { return At(at / 2 * 2 + lane / 2, column / 4 + 2 * half + lane % 2); };
        const Value next =
            builder.MultiplyMatrices(type, down[at / 2], builder.Vector({across[half], across[2 + half]}),
                                     builder.Vector({sum(0).Get(), sum(1).Get(), sum(2).Get(), sum(3).Get()}));
        for (int lane = 0; lane < 4; ++lane) sum(lane).Set(builder.Lane(next, lane));
      }
    }
  }
}

void WarpSums::Add(const Operand& a, const Operand& b, bool by_instructions) const {
  if (by_instructions)
    return Multiply([&](int64 row, int64 step) { return a.tile.Load(a.slot, a.summed, a.position + row, step); }, b,
                    false);
  ForIndex(group_.builder(), b.tile.staging().block[b.summed], [&](const Index& step) {
    const auto read = [&](const Operand& x, const Index& position) {
      const Value element = x.tile.Read(
          x.slot, x.summed == 1 ? std::array{x.position + position, step} : std::array{step, x.position + position});
      return kernel::ConvertElement(element, x.tile.type(), type_);
    };
    std::vector<Value> down;
    for (int64 i = 0; i < rows(); ++i) down.push_back(read(a, RowOf(i)));
    for (int64 j = 0; j < columns(); ++j) {
      const Value across = read(b, ColumnOf(j));
      for (int64 i = 0; i < rows(); ++i) At(i, j).Set(MulAdd(down[i], across, At(i, j).Get()));
    }
  });
}

void WarpSums::Add(const std::function<Value(int64 i, int64 j)>& a, const Operand& b) const {
  const auto fragment = [&](int64 row, int64 step) {
    Fragment words;
    for (int w = 0; w < 4; ++w) {
      const int64 i = row / 8 + w % 2;
      if (b.tile.type() == F32) {
        words[w] = Bitcast(Apply(kernel::Opcode::kToTf32, {a(i, step / 4 + w / 2)}), Scalar::kI32);
      } else {
        words[w] = Packed(std::array{a(i, step / 4 + w / 2 * 2), a(i, step / 4 + w / 2 * 2 + 1)});
      }
    }
    return words;
  };
  Multiply(fragment, b, true);
}

}  // namespace ingot::gpu
