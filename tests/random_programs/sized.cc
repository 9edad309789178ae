#include "random_programs/sized.h"

#include "base/error.h"
#include "formats/hlo_printer.h"
#include "support/bounded.h"

namespace ingot::testing {
namespace {

using ir::Op;
using ir::Value;

// What a dimension is made of: fixed sizes, and these two.
constexpr int64 kBatch = -1;
constexpr int64 kLength = -2;

struct Size {
  Dims factors;
  int64 added = 0;
  bool operator==(const Size&) const = default;
};

struct Sized {
  Value value;
  std::vector<Size> dims;
};

// Its choices depend on the seed alone. Every value is a small whole number, so sums are exact in any order.
class SizedGenerator {
 public:
  SizedGenerator(uint64 seed, int64 batch, int64 length) : random_(seed), batch_(batch), length_(length), b_("sized") {}

  ir::GraphPtr Run() {
    type_ = random_.OneOf({F32, F32, F32, S32, F64});
    Sized x =
        Input(random_.Percent(70) ? std::vector{Size{{kBatch}}, Size{{kLength}}, Fixed()} : std::vector{Any(), Any()});
    ir::Values results;
    for (int64 steps = random_.Between(1, 7); steps > 0; --steps) {
      Sized next = Step(x);
      if (Cost(next.dims) > kMostElements) continue;
      if (random_.Percent(15)) results.push_back(x.value);
      x = std::move(next);
    }
    results.push_back(x.value);
    return b_.Finish(b_.Tuple(results));
  }

 private:
  static constexpr int64 kMostElements = 300'000;

  static int64 Cost(const std::vector<Size>& dims) {
    int64 cost = 1;
    for (const Size& size : dims) {
      for (const int64 factor : size.factors) cost *= factor == kBatch ? 6 : factor == kLength ? 100 : factor;
    }
    return cost;
  }

  int64 Of(const Size& size) const {
    int64 product = 1;
    for (const int64 factor : size.factors) product *= factor == kBatch ? batch_ : factor == kLength ? length_ : factor;
    return product + size.added;
  }

  Dims Of(const std::vector<Size>& dims) const {
    Dims sizes;
    for (const Size& size : dims) sizes.push_back(Of(size));
    return sizes;
  }

  Size Fixed() { return {{random_.OneOf<int64>({2, 3, 8, 16, 20, 48, 64})}}; }
  Size Any() { return random_.Percent(50) ? Fixed() : Size{{random_.OneOf({kBatch, kLength})}}; }
  Sized Input(const std::vector<Size>& dims) { return {b_.Parameter(ArrayShape(type_, Of(dims))), dims}; }
  Value Number(double value) { return b_.Full(type_, {}, value); }
  Value Tamed(Value x) { return b_.Binary(Op::kRem, x, b_.FullLike(x, 7)); }
  ir::GraphPtr Combiner(Op op) const { return ir::BinaryRegion(op, type_); }

  Sized Reduced(const Sized& x, const Dims& dims) {
    const bool sums = random_.Percent(60);
    return {Tamed(b_.Reduce(sums ? Op::kAdd : Op::kMax, x.value, Number(sums ? 0 : -5), dims)),
            Pick(x.dims, Complement(x.value->rank(), dims))};
  }

  Sized Product(const Sized& x) {
    const Dims order = random_.Permutation(x.value->rank());
    const int64 summed = random_.Between(1, std::min<int64>(2, x.value->rank()));
    const int64 batch = random_.Between(0, x.value->rank() - summed) * (random_.Percent(50) ? 1 : 0);
    ir::DotSpec spec{
        {order.begin(), order.begin() + batch}, Sequence(batch), {order.end() - summed, order.end()}, {}, type_};
    const bool is_transposed = random_.Percent(40);
    spec.rhs_contracting = Sequence(summed, batch + (is_transposed ? 1 : 0));
    const Size columns = Any();
    std::vector<Size> other = Pick(x.dims, Joined(spec.lhs_batch, spec.lhs_contracting));
    other.insert(is_transposed ? other.begin() + batch : other.end(), columns);
    if (Cost(x.dims) * Cost({columns}) > 20 * kMostElements) return x;
    const Dims rows = Complement(x.value->rank(), Joined(spec.lhs_batch, spec.lhs_contracting));
    const Value product = b_.Emit(Op::kDot, {x.value, Input(other).value}, spec);
    return {Tamed(product), Joined(Pick(x.dims, Joined(spec.lhs_batch, rows)), {columns})};
  }

  Sized Convolved(const Sized& x) {
    if (x.dims.size() != 3 || x.dims[2].factors[0] < 0 || x.dims[2].factors.size() > 1) return x;
    const Size features = Fixed();
    const ir::ConvolutionSpec spec{{0, 2, 1}, {2, 1, 0}, {0, 2, 1}, {{.size = 3, .pad_low = 1, .pad_high = 1}},
                                   1,         1,         type_};
    const Value kernel = Input({Size{{3}}, x.dims[2], features}).value;
    return {Tamed(b_.Emit(Op::kConvolution, {x.value, kernel}, spec)), {x.dims[0], x.dims[1], features}};
  }

  // Positions from -3 to 3, scaled so that some are past the end.
  Value Positions(const Size& count) {
    const Value small = b_.Convert(Input({count}).value, S32);
    return b_.Binary(Op::kMul, small, b_.FullLike(small, static_cast<double>(random_.OneOf({1, 9}))));
  }

  Sized Indexed(const Sized& x, int64 d) {
    Sized picked = x;
    picked.dims[d] = Any();
    if (Cost(picked.dims) > kMostElements) return x;
    ir::IndexingSpec spec{Complement(x.value->rank(), {d}), {d}, {}, {}, {d}, 1};
    const Value positions = Positions(picked.dims[d]);
    if (random_.Percent(50))
      return {Tamed(b_.Emit(Op::kScatter, {x.value, positions, Input(picked.dims).value}, spec, {Combiner(Op::kAdd)})),
              x.dims};
    spec.slice_sizes = x.value->dims();
    spec.slice_sizes[d] = 1;
    picked.value = b_.Emit(Op::kGather, {x.value, positions}, spec);
    return picked;
  }

  Sized Resized(Sized x, int64 d) {
    const Dims dims = x.value->dims();
    ir::PadSpec pad{Dims(dims.size()), Dims(dims.size()), Dims(dims.size())};
    std::vector<Size> other = x.dims;
    switch (random_.Below(4)) {
      case 0:
        x.dims[d].added += (pad.low[d] = random_.Below(3)) + (pad.high[d] = random_.Below(3));
        return {b_.Emit(Op::kPad, {x.value, Number(2)}, pad), x.dims};
      case 1:
        other[d] = {{2}};
        x.dims[d].added += 2;
        return {b_.Concatenate(random_.Percent(50) ? ir::Values{x.value, Input(other).value}
                                                   : ir::Values{Input(other).value, x.value},
                               d),
                x.dims};
      case 2:
        other[d] = {{1}};
        return {random_.Percent(50) ? b_.SliceInDim(x.value, d, 0, 1) : b_.SliceInDim(x.value, d, dims[d] - 1, dims[d]),
                other};
      default:
        if (x.dims[d] != Size{{kLength}}) return x;
        x.dims[d].added = -1;
        return {random_.Percent(50) ? b_.SliceInDim(x.value, d, 1, dims[d]) : b_.SliceInDim(x.value, d, 0, dims[d] - 1),
                x.dims};
    }
  }

  Sized Regrouped(Sized x, int64 d) {
    if (x.dims[d].added != 0) return x;
    if (x.dims[d].factors.size() > 1) {
      const Size last = {{x.dims[d].factors.back()}};
      x.dims[d].factors.pop_back();
      x.dims.insert(x.dims.begin() + d + 1, last);
    } else if (d > 0 && x.dims[d - 1].added == 0) {
      x.dims[d - 1].factors.push_back(x.dims[d].factors[0]);
      x.dims.erase(x.dims.begin() + d);
    }
    return {b_.Reshape(x.value, Of(x.dims)), x.dims};
  }

  Sized Step(const Sized& x) {
    const int64 rank = x.value->rank();
    const auto with = [&](Value y) {
      return Sized{Tamed(b_.Binary(random_.OneOf({Op::kAdd, Op::kMul, Op::kMax}), x.value, y)), x.dims};
    };
    const int64 d = rank > 0 ? random_.Below(rank) : 0;
    switch (rank == 0 ? 0 : random_.Below(18)) {
      case 0: {
        std::vector<Size> dims = x.dims;
        dims.insert(dims.begin() + d, Any());
        return {b_.Broadcast(x.value, Of(dims), Complement(rank + 1, {d})), dims};
      }
      case 1: return with(Input(x.dims).value);
      case 2: return with(b_.Convert(b_.Iota(S32, x.value->dims(), d), type_));
      case 3: return with(b_.FullLike(x.value, static_cast<double>(Of(x.dims[d]))));
      case 4: return Reduced(x, random_.Subset(rank));
      case 5:
      case 6: return with(b_.Broadcast(Reduced(x, {d}).value, x.value->dims(), Complement(rank, {d})));
      case 7: {
        const Dims order = random_.Permutation(rank);
        return {b_.Transpose(x.value, order), Pick(x.dims, order)};
      }
      case 8:
        return {
            Tamed(b_.Emit(Op::kScan, {x.value, Number(0)}, ir::ScanSpec{d, random_.Percent(40)}, {Combiner(Op::kAdd)})),
            x.dims};
      case 9: {
        ir::Window window(rank);
        window[d] = {.size = 3, .pad_low = 1, .pad_high = 1};
        return {b_.Emit(Op::kReduceWindow, {x.value, Number(-1)}, window, {Combiner(Op::kMax)}), x.dims};
      }
      case 10: return Convolved(x);
      case 11: return Indexed(x, d);
      case 12: return Resized(x, d);
      case 13:
      case 14: return Regrouped(x, d);
      default: return Product(x);
    }
  }

  Random random_;
  int64 batch_;
  int64 length_;
  ir::Builder b_;
  PrimitiveType type_ = F32;
};

}  // namespace

std::optional<std::string> CheckSizedProgram(uint64 seed, Options options) {
  Random random(~seed);
  const int64 batches = random.Between(3, 6);
  const int64 longest = random.OneOf<int64>({9, 32, 64, 77, 128});
  options.threads = static_cast<int>(random.Between(1, 4));
  if (options.cpu.empty()) options.cpu = random.OneOf<std::string>({"", "", "baseline"});
  const auto at = [&](int64 batch, int64 length) { return SizedGenerator(seed, batch, length).Run(); };
  const ir::GraphPtr bound = at(batches, longest);
  const ir::GraphPtr probe = at(batches - 1, longest - 2);
  std::optional<passes::BoundedGraph> bounded;
  if (const Status status = Guard([&] { bounded.emplace(bound, probe); }); !status.ok())
    return status.code() == StatusCode::kUnimplemented ? std::nullopt : std::optional("error: " + status.message());
  for (int trial = 0; trial < 4; ++trial) {
    const int64 batch = trial == 0 ? batches : random.Between(1, batches);
    const int64 length = trial == 1 ? 2 : random.Between(2, longest);
    const ir::GraphPtr graph = at(batch, length);
    if (!bounded->Bind(graph)) continue;
    if (const std::string fault = CompareBounded(*bounded, graph, options, seed + trial); !fault.empty())
      return fmt::format("at {} by {}: {}\n{}", batch, length, fault, formats::PrintHlo(*bound));
  }
  return "";
}

}  // namespace ingot::testing
