// The choice of ops, types, shapes and operands.
#include "random_programs/generator.h"

#include <fmt/core.h>

#include <cmath>

namespace ingot::testing {
namespace {

constexpr int64 kSmall = 200;
constexpr int64 kMedium = 5'000;   // vector loops with tails, GEMM tiles
constexpr int64 kLarge = 200'000;  // cache blocks, threads

PrimitiveType UsualType(Random& random) {
  if (random.Percent(75)) return random.OneOf({F32, F32, F32, F32, F32, S32, S32, F64, BF16, F16, PRED, U8, S64, C64});
  const PrimitiveType type = AllTypes()[random.Below(std::ssize(AllTypes()))].type;
  return type == TUPLE ? C128 : type;
}

std::vector<std::string> Processors() {
  std::vector<std::string> names = {"", ""};
#if defined(__x86_64__)
  names.emplace_back("x86-64");
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) names.emplace_back("haswell");
#endif
  return names;
}

// An empty array passes every limit on size, but reducing its empty dimensions may give gigabytes.
bool HidesHugeSize(Dims dims) { return std::erase(dims, 0) > 0 && Product(dims) > 1 << 20; }

}  // namespace

bool InTypeSet(PrimitiveType type, int type_set) {
  return (type_set & (type == PRED      ? ir::kPreds
                      : IsInteger(type) ? ir::kInts
                      : IsFloat(type)   ? ir::kFloats
                                        : ir::kComplexes)) != 0;
}

std::string MachinePath(int number) {
  constexpr std::array<std::string_view, 4> kNames = {"", "free_threads", "small_caches", "large_caches"};
  const std::string_view name = kNames[number % kNames.size()];
  return name.empty() ? "" : fmt::format("{}/tests/data/machines/{}.json", INGOT_SOURCE_DIR, name);
}

Program GenerateProgram(uint64 seed, Focus focus) {
  Theme theme{Random(HashCombine(0, seed))};
  Random& random = theme.random;
  theme.type = UsualType(random);
  theme.elements = random.Percent(65) ? kSmall : random.Percent(88) ? kMedium : kLarge;
  const auto side = static_cast<int64>(std::sqrt(theme.elements));
  theme.sizes = {random.Between(2, side), random.Between(2, side), random.OneOf<int64>({4, 8, 16, 32, 64})};
  Program program = Generator(theme, 0).Entry(focus);
  program.options.cpu = random.OneOf(Processors());
  program.options.threads = static_cast<int>(random.Between(1, 4));
  program.machine = random.OneOf({0, 1, 1, 2, 3});
  if (theme.elements == kLarge || (theme.elements == kMedium && random.Percent(20)))
    program.other_threads = program.options.threads % 4 + 1;
  program.guard_ends = random.Percent(75);
  return program;
}

Program Generator::Entry(Focus focus) {
  if (focus == Focus::kNarrowProducts) Offer(NarrowProduct());
  Grow(focus == Focus::kNone ? random_.Between(1, 6) : random_.Between(0, 1));
  std::unordered_set<ir::Value> used;
  for (ir::Value node : builder_.nodes()) used.insert(node->operands.begin(), node->operands.end());
  ir::Values results = ValuesOf(witnesses_);
  for (Expr value : pool_) {
    const bool listed = std::ranges::count(results, value.value) > 0;
    if (random_.Percent(4) || (!listed && !used.contains(value))) results.push_back(value);
  }
  if (random_.Percent(5)) results.push_back(builder_.Tuple({Any(), builder_.Tuple({})}));
  return {builder_.Finish(builder_.Tuple(results)), std::move(arguments_)};
}

void Generator::Grow(int64 steps) {
  struct Choice {
    Expr (Generator::*add)();
    int weight;
  };
  const int entry = depth_ == 0 ? 1 : 0;
  const int nests = depth_ < 2 ? 1 : 0;
  const std::vector<Choice> choices = {{&Generator::Elementwise, 36},
                                       {&Generator::Chain, 10},
                                       {&Generator::Conversion, 12},
                                       {&Generator::Rearrange, 28},
                                       {&Generator::Cut, 10},
                                       {&Generator::Extend, 14},
                                       {&Generator::DynamicWindow, 12},
                                       {&Generator::GatherOrScatter, 12},
                                       {&Generator::StridedScatter, 3},
                                       {&Generator::Reduction, 22},
                                       {&Generator::Normalization, 6},
                                       {&Generator::SelectAndScatter, 2},
                                       {&Generator::Sort, 5},
                                       {&Generator::Dot, 14},
                                       {&Generator::Convolution, 6},
                                       {&Generator::RngBits, 1},
                                       {&Generator::Fft, entry},
                                       {&Generator::Triangular, entry},
                                       {&Generator::Loop, 8 * nests},
                                       {&Generator::ControlFlow, 5 * nests},
                                       {&Generator::Map, nests},
                                       {&Generator::IndependentSteps, 2 * nests},
                                       {&Generator::Network, 2 * entry},
                                       {&Generator::NarrowProduct, entry},
                                       {&Generator::LargeMatrix, theme_.elements > kSmall ? entry : 0}};
  int total = 0;
  for (const Choice& choice : choices) total += choice.weight;
  for (int64 step = 0; step < steps; ++step) {
    auto choice = choices.begin();
    for (int64 ticket = random_.Below(total); ticket >= choice->weight; ++choice) ticket -= choice->weight;
    Offer((this->*choice->add)());
  }
}

void Generator::Offer(Expr value) {
  if (!value->shape.is_tuple() && !HidesHugeSize(value->dims())) pool_.push_back(value);
  for (int64 i = 0; i < std::ssize(value->shape.tuple_shapes()); ++i) {
    if (i == 0 || random_.Percent(85)) Offer(value.With(builder_.Element(value, i)));
  }
}

Expr Generator::Emit(Op op, const Exprs& operands, ir::Attributes attributes, std::vector<ir::GraphPtr> regions) {
  return {builder_, builder_.Emit(op, ValuesOf(operands), std::move(attributes), std::move(regions))};
}

PrimitiveType Generator::AnyType(int type_set) {
  PrimitiveType type = random_.Percent(70) ? theme_.type : UsualType(random_);
  while (!InTypeSet(type, type_set)) type = UsualType(random_);
  return type;
}

int64 Generator::AnySize(int64 limit) {
  limit = std::max<int64>(limit, 1);
  const int64 ticket = random_.Below(100);
  if (ticket < 10) return ticket == 0 && random_.Percent(70) ? 0 : 1;
  const int64 size = ticket < 45   ? random_.OneOf(theme_.sizes)
                     : ticket < 65 ? random_.Between(2, 5)
                                   : random_.Between(1, limit);
  return size <= limit ? size : random_.Between(1, limit);
}

Dims Generator::AnyDims(int64 rank, int64 elements) {
  Dims dims(rank);
  int64 left = rank;
  for (int64 i : random_.Permutation(rank)) {
    const auto share = static_cast<int64>(std::pow(elements, 1 / (0.4 + 0.6 * static_cast<double>(left--))));
    dims[i] = left == 0 && random_.Percent(50) ? random_.Between(CeilDiv(elements, 3), elements) : AnySize(share);
    elements = std::max<int64>(elements / std::max<int64>(dims[i], 1), 1);
  }
  return dims;
}

Dims Generator::AnyDims() {
  return AnyDims(random_.OneOf<int64>({0, 1, 1, 1, 2, 2, 2, 2, 2, 3, 3, 3, 4, 4, 5, 7}), theme_.elements);
}

Expr Generator::Given(const Literal& value) {
  if (depth_ > 0 || random_.Percent(ElementCount(value.shape()) <= kSmall ? 15 : 0))
    return {builder_, builder_.Constant(value)};
  Layout layout = value.shape().layout();
  if (random_.Percent(8)) layout.minor_to_major = random_.Permutation(value.shape().rank());
  if (random_.Percent(4)) {
    for (int64 size : value.shape().dimensions()) layout.padded_dimensions.push_back(size + random_.Between(0, 2));
    layout.padding_value = PaddingValue::kHighest;
  }
  arguments_.push_back(value.Relayout(layout).ConsumeValueOrDie());
  if (random_.Percent(3)) arguments_.back() = Literal::Tuple({Literal(), arguments_.back()});
  ir::Value parameter = builder_.Parameter(arguments_.back().shape());
  return {builder_, parameter->shape.is_tuple() ? builder_.Element(parameter, 1) : parameter};
}

Expr Generator::Input(PrimitiveType type, const Dims& dims, Flavor flavor) {
  const Expr input = Given(RandomLiteral(random_, ArrayShape(type, dims), flavor));
  if (flavor == Flavor::kTame) tame_.insert(input);
  return input;
}

Expr Generator::Any(int type_set, int64 least_rank) {
  for (int64 i = std::ssize(pool_) - 1; i >= 0; --i) {
    const Expr x = pool_[i];
    const bool fits =
        InTypeSet(x->type(), type_set) && x->rank() >= least_rank && x->rank() <= 8 && x->size() <= 2 * theme_.elements;
    if (fits && random_.Percent(70)) return x;
  }
  Dims dims = AnyDims();
  if (std::ssize(dims) < least_rank) dims = AnyDims(least_rank, theme_.elements);
  const Expr x = Shaped(AnyType(type_set), dims);
  pool_.push_back(x);
  return x;
}

Expr Generator::Adapted(Expr x, const Dims& dims) {
  if (x->dims() == dims) return x;
  if (std::ranges::is_permutation(x->dims(), dims) || x->size() != Product(dims)) {
    Dims mapping;
    for (int64 size : x->dims()) {
      for (int64 i : random_.Permutation(std::ssize(dims))) {
        if (dims[i] != size || Contains(mapping, i)) continue;
        mapping.push_back(i);
        break;
      }
    }
    if (std::ssize(mapping) == x->rank()) return x.With(builder_.Broadcast(x, dims, mapping));
  }
  if (x->size() == Product(dims)) return Reshape(x, dims);
  if (x->rank() != std::ssize(dims) || !std::ranges::equal(x->dims(), dims, std::greater_equal())) return {};
  for (int64 i = 0; i < x->rank(); ++i) {
    const int64 start = random_.Between(0, x->dims()[i] - dims[i]);
    x = Slice(x, i, start, start + dims[i]);
  }
  return x;
}

Expr Generator::Shaped(PrimitiveType type, const Dims& dims) {
  for (int64 i = std::ssize(pool_) - 1; i >= 0; --i) {
    if (!random_.Percent((pool_[i]->type() == type ? 55 : 15) + (depth_ > 0 ? 30 : 0))) continue;
    const Expr x = Adapted(pool_[i], dims);
    if (x.value != nullptr) return Convert(x, type);
  }
  const int64 rank = std::ssize(dims);
  if (random_.Percent(8))
    return {builder_, builder_.Full(type, dims, random_.OneOf({0.0, -0.0, 1.0, -1.0, 2.0, 0.5, 3.0, 7.0, HUGE_VAL}))};
  if (rank > 0 && random_.Percent(6)) return {builder_, builder_.Iota(type, dims, random_.Below(rank))};
  const Flavor flavor = random_.OneOf({Flavor::kTame, Flavor::kModerate, Flavor::kModerate, Flavor::kWild});
  if (random_.Percent(85) && (depth_ == 0 || Product(dims) <= kMedium)) return Input(type, dims, flavor);
  const Dims mapping = random_.Subset(rank, random_.Between(0, std::max<int64>(rank - 1, 0)));
  return Broadcast(Input(type, Pick(dims, mapping), flavor), dims, mapping);
}

Expr Generator::Indices(const Dims& dims, int64 limit) {
  const PrimitiveType type = random_.Percent(75) ? S32 : AnyType(ir::kInts);
  if (counter_.value != nullptr && dims.empty() && random_.Percent(70))
    return random_.Percent(70) ? counter_ : counter_ * 2 - 1;
  if (random_.Percent(15)) return random_.Percent(30) ? Shaped(type, dims) : Shaped(type, dims) % (limit + 1);
  Literal indices(ArrayShape(type, dims));
  for (int64 i = 0; i < Product(dims); ++i)
    SetElementBits(indices, i, random_.Percent(85) ? random_.Between(0, limit) : random_.Between(-2, limit + 2));
  return Given(indices);
}

Expr Generator::Tame(Expr x) {
  if (tame_.contains(x) || !InTypeSet(x->type(), ir::kInexacts)) return x;
  if (IsComplex(x->type())) return Apply(Op::kComplex, Tame(Apply(Op::kReal, x)), Tame(Apply(Op::kImag, x)));
  // One NaN spoils a whole sum, and with it the test.
  if (random_.Percent(80)) x = Where(Equal(x, x), x, 1);
  return Apply(Op::kRoundEven, Max(Min(x, 3), -3));
}

Expr Generator::Canonical(Expr x) {
  if ((x->op == Op::kParameter && depth_ == 0) || !IsFloat(x->type())) return x;
  return Where(Equal(x, x), x, NAN);
}

Expr Generator::Witness(Expr x) {
  witnesses_.push_back(x);
  return x;
}

bool Generator::Rounds(PrimitiveType type) {
  return depth_ == 0 && InTypeSet(type, ir::kInexacts) && InfoOf(type).bits >= 16 && random_.Percent(30);
}

}  // namespace ingot::testing
