#include "formats/hlo_instructions.h"

#include <cmath>
#include <map>

#include "base/limits.h"
#include "formats/array_text.h"
#include "formats/factorizations.h"
#include "formats/host_calls.h"
#include "formats/spellings.h"
#include "ops/compositions.h"
#include "ops/precision.h"

namespace ingot::formats {
namespace {

using ir::Op;
using ir::Value;
using ir::Values;

// These say where, in what order or how fast to compute, and not what.
constexpr std::string_view kHints[] = {"aliased_result",
                                       "api_version",
                                       "backend_config",
                                       "called_computations",
                                       "control-predecessors",
                                       "custom_call_has_side_effect",
                                       "frontend_attributes",
                                       "indices_are_sorted",
                                       "is_composite",
                                       "is_stable",
                                       "kind",
                                       "operand_layout_constraints",
                                       "operand_precision",
                                       "origin",
                                       "outfeed_shape",
                                       "output_to_operand_aliasing",
                                       "parameter_replication",

                                       "schedule",
                                       "sharding",
                                       "statistics",
                                       "unique_indices"};

// An instruction with typed access to its attributes.
class Site {
 public:
  Site(ir::Builder& builder, HloInstruction& instruction, const HloComputations& computations)
      : b(builder), shape(instruction.shape), instruction_(instruction), computations_(computations) {}

  ir::Builder& b;
  const Shape& shape;

  const Values& operands() const { return instruction_.operands; }
  CustomCalls calls() const { return instruction_.calls; }
  const Values& Operands(size_t count) const {
    if (operands().size() != count) Fail("it has {} operands, expected {}", operands().size(), count);
    return operands();
  }
  const Shape& OperandShape(size_t index) const { return *instruction_.operand_shapes[index]; }
  const Shape& Array() const {
    if (shape.is_tuple()) Fail("expected an array as the result, found {}", ToString(shape));
    return shape;
  }
  const Shape& ResultElement(size_t index) const {
    if (index >= shape.tuple_shapes().size()) Fail("expected a tuple as the result, found {}", ToString(shape));
    return shape.tuple_shapes()[index];
  }

  bool Has(std::string_view key) const { return instruction_.Find(key) != nullptr; }
  Scanner At(std::string_view key) const {
    if (!Has(key)) Fail("the attribute '{}' is missing", key);
    return *instruction_.Find(key);
  }
  int64 Integer(std::string_view key) const { return At(key).Integer(); }
  int64 IntegerOr(std::string_view key, int64 fallback) const { return Has(key) ? Integer(key) : fallback; }
  std::string String(std::string_view key) const { return Has(key) ? At(key).String(/*octal_escapes=*/true) : ""; }
  bool Is(std::string_view key, std::string_view word) const { return Has(key) && At(key).PeekWord() == word; }
  bool Flag(std::string_view key) const {
    static constexpr std::string_view kBooleans[] = {"false", "true"};
    return Has(key) && Enumeration<bool>(key, kBooleans);
  }
  template <class Enum>
  Enum Enumeration(std::string_view key, Spellings spellings) const {
    return FromSpelling<Enum>(spellings, At(key).Chunk());
  }

  // "{1,2}"; empty if it is missing.
  Dims List(std::string_view key) const {
    Dims values;
    Braced(key, [&](Scanner& in) { values.push_back(in.Integer()); });
    return values;
  }
  template <class Item>
  void Braced(std::string_view key, const Item& item) const {
    if (!Has(key)) return;
    Scanner in = At(key);
    in.Expect('{');
    in.ListUntil('}', [&] { item(in); });
  }
  int64 Dimension() const {
    const Dims dimensions = List("dimensions");
    if (dimensions.size() != 1) Fail("'dimensions' has {} values, expected 1", dimensions.size());
    return dimensions[0];
  }

  ir::GraphPtr Computation(Scanner& in) const {
    const ir::Location place = in.Here();
    in.Accept('%');
    const std::string_view name = in.Word("a computation's name");
    const auto found = computations_.find(name);
    if (found == computations_.end()) FailAt(place, "the computation %{} is not defined above", Excerpt(name));
    return found->second;
  }
  std::vector<ir::GraphPtr> Regions(std::initializer_list<std::string_view> keys) const {
    std::vector<ir::GraphPtr> regions;
    for (const std::string_view key : keys) {
      Scanner in = At(key);
      regions.push_back(Computation(in));
    }
    return regions;
  }

  Value Emit(Op op, ir::Attributes attributes = {}, std::initializer_list<std::string_view> regions = {}) const {
    return b.Emit(op, operands(), std::move(attributes), Regions(regions));
  }

 private:
  HloInstruction& instruction_;
  const HloComputations& computations_;
};

// "1_2x3_4" gives {{1, 2}, {3, 4}}.
std::vector<Dims> ParseGroups(Scanner& in) {
  std::vector<Dims> groups;
  do {
    if (std::ssize(groups) == kMaxRank) FailAt(in.Here(), "more dimensions than the limit of {}", kMaxRank);
    groups.emplace_back();
    do {
      groups.back().push_back(in.Integer());
    } while (in.PeekAdjacent() == '_' && in.Accept('_'));
  } while (in.PeekAdjacent() == 'x' && in.Accept('x'));
  return groups;
}

ir::Window ParseWindow(const Site& s) {
  ir::Window window;
  if (!s.Has("window")) return window;
  Scanner in = s.At("window");
  in.Expect('{');
  while (!in.Accept('}')) {
    const ir::Location place = in.Here();
    const std::string_view field = in.Word("a field of the window");
    in.Expect('=');
    const std::vector<Dims> groups = ParseGroups(in);
    if (window.empty()) window.resize(groups.size());
    if (groups.size() != window.size()) FailAt(place, "the window's fields differ in their number of dimensions");
    for (size_t i = 0; i < groups.size(); ++i) {
      const Dims& values = groups[i];
      if (values.size() != (field == "pad" ? 2 : 1)) FailAt(place, "malformed '{}' in the window", Excerpt(field));
      if (field == "size") {
        window[i].size = values[0];
      } else if (field == "stride") {
        window[i].stride = values[0];
      } else if (field == "pad") {
        window[i].pad_low = values[0];
        window[i].pad_high = values[1];
      } else if (field == "lhs_dilate") {
        window[i].base_dilation = values[0];
      } else if (field == "rhs_dilate") {
        window[i].dilation = values[0];
      } else if (field == "rhs_reversal") {
        window[i].reversed = values[0] != 0;
      } else {
        FailAt(place, "a window has no field '{}'", Excerpt(field));
      }
    }
  }
  return window;
}

Dims ParseLabels(std::string_view labels, std::string_view first_two) {
  const std::string symbols = std::string(first_two) + std::string(kSpatialLabels);
  Dims numbers;
  for (const char symbol : symbols.substr(0, std::max<size_t>(labels.size(), 2))) {
    if (labels.find(symbol) == std::string_view::npos) Fail("the labels '{}' lack '{}'", Excerpt(labels), symbol);
    numbers.push_back(static_cast<int64>(labels.find(symbol)));
  }
  return numbers;
}

Value ConvertConvolution(const Site& s) {
  const std::string_view labels = s.At("dim_labels").Chunk();
  const size_t underscore = labels.find('_');
  const size_t arrow = labels.find("->");
  if (arrow == std::string_view::npos || underscore > arrow) Fail("expected dim_labels such as b01f_01io->b01f");
  const ir::ConvolutionSpec spec{ParseLabels(labels.substr(0, underscore), "bf"),
                                 ParseLabels(labels.substr(underscore + 1, arrow - underscore - 1), "oi"),
                                 ParseLabels(labels.substr(arrow + 2), "bf"),
                                 ParseWindow(s),
                                 s.IntegerOr("feature_group_count", 1),
                                 s.IntegerOr("batch_group_count", 1),
                                 s.Array().element_type(),
                                 s.Flag("allows_tf32")};
  return ops::Convolution(s.b, s.Operands(2)[0], s.Operands(2)[1], spec);
}

Value ConvertSlice(const Site& s) {
  ir::SliceSpec spec;
  s.Braced("slice", [&](Scanner& in) {
    in.Expect('[');
    spec.starts.push_back(in.Integer());
    in.Expect(':');
    spec.limits.push_back(in.Integer());
    spec.strides.push_back(in.Accept(':') ? in.Integer() : 1);
    in.Expect(']');
  });
  return s.Emit(Op::kSlice, spec);
}

Value ConvertPad(const Site& s) {
  ir::PadSpec spec;
  if (s.Has("padding")) {
    Scanner in = s.At("padding");
    for (const Dims& group : ParseGroups(in)) {
      if (group.size() != 2 && group.size() != 3) Fail("expected low_high or low_high_interior in the padding");
      spec.low.push_back(group[0]);
      spec.high.push_back(group[1]);
      spec.interior.push_back(group.size() == 3 ? group[2] : 0);
    }
  }
  return s.Emit(Op::kPad, spec);
}

// Reads the same bytes in another shape and layout.
Value ConvertBitcast(const Site& s) {
  const auto major_to_minor = [](const Shape& shape) {
    return Dims(shape.layout().minor_to_major.rbegin(), shape.layout().minor_to_major.rend());
  };
  Value x = s.Operands(1)[0];
  const PrimitiveType type = s.Array().element_type();
  x = s.b.Transpose(x, major_to_minor(s.OperandShape(0)));
  const int from = InfoOf(x->type()).bits;
  const int to = InfoOf(type).bits;
  if (from < to) x = s.b.Reshape(x, {x->size() / (to / from), to / from});
  if (x->type() != type) x = s.b.Bitcast(x, type);
  const Dims order = major_to_minor(s.shape);
  return s.b.Transpose(s.b.Reshape(x, Pick(s.shape.dimensions(), order)), InversePermutation(order));
}

// XLA gives each branch one operand of its own. In the graph, every branch takes them all.
Value ConvertDot(const Site& s) {
  const ir::DotSpec spec{s.List("lhs_batch_dims"),       s.List("rhs_batch_dims"), s.List("lhs_contracting_dims"),
                         s.List("rhs_contracting_dims"), s.Array().element_type(), s.List("permutation"),
                         s.Flag("allows_tf32")};
  const Values& x = s.Operands(2);
  if (!s.Has("algorithm") || s.Is("algorithm", "unset")) return ops::Dot(s.b, x[0], x[1], spec);
  // Such as dot_bf16_bf16_f32. With _x3 it approximates the full product, and any_f8 takes operands as they are.
  std::vector<std::string> words(1);
  for (const char c : s.At("algorithm").Chunk()) c == '_' ? words.push_back("") : words.back().push_back(c);
  if (words.size() < 4) Unsupported("its algorithm is not supported");
  return ops::DotByAlgorithm(
      s.b, x[0], x[1], spec,
      words.size() == 4 ? ops::DotAlgorithm{words[1], words[2], words[3]} : ops::DotAlgorithm{"", "", "f32"});
}

// "{mode=highest}" or "{tolerance={atol=0,rtol=0,ulps=2}}". Nothing for the default.
std::optional<ops::Accuracy> ParseAccuracy(const Site& s) {
  std::optional<ops::Accuracy> accuracy;
  s.Braced("result_accuracy", [&](Scanner& in) {
    const bool is_mode = in.Word("mode or tolerance") == "mode";
    in.Expect('=');
    if (is_mode && in.Word("a mode") == "default") return;
    accuracy = {.is_required = !is_mode};
    if (is_mode) return;
    in.Expect('{');
    in.ListUntil('}', [&] {
      const std::string_view key = in.Word("a tolerance");
      in.Expect('=');
      Literal value(ArrayShape(F64));
      ParseElement(in, value, 0);
      if (key == "rtol") accuracy->relative = ElementAsDouble(value, 0);
      if (key == "ulps") accuracy->ulps = std::lround(std::clamp(ElementAsDouble(value, 0), 0.0, 1e9));
    });
  });
  return accuracy;
}

Value ConvertConditional(const Site& s) {
  std::vector<ir::GraphPtr> branches;
  const auto add = [&](Scanner& in) { branches.push_back(s.Computation(in)); };
  if (s.Has("branches")) {
    s.Braced("branches", add);
    return s.b.Emit(Op::kConditional, s.operands(), {}, branches);
  }
  if (s.Has("true_computation")) branches = s.Regions({"true_computation", "false_computation"});
  s.Braced("branch_computations", add);
  const Values& operands = s.Operands(branches.size() + 1);
  std::vector<ops::Branch> calls;
  for (const ir::GraphPtr& branch : branches) {
    const Value operand = operands[1 + calls.size()];
    ir::Builder wrapper("branch");
    wrapper.set_location(s.b.location());
    calls.push_back(
        {wrapper.Finish(wrapper.Emit(Op::kCall, {wrapper.Parameter(operand->shape)}, {}, {branch})), {operand}});
  }
  return ops::Switch(s.b, operands[0], calls);
}

Value ConvertHostCall(const Site& s) {
  const auto shape = [&](std::string_view key) {
    Scanner in = s.At(key);
    in.Expect('{');
    return ParseHloShape(in);
  };
  ir::HostCallSite site{s.Enumeration<ir::HostCallKind>("kind", kHostCallKinds),
                        s.String("name"),
                        s.String("config"),
                        shape("operand_shapes").tuple_shapes(),
                        shape("result_shape"),
                        s.Flag("has_effects")};
  if (const auto settings = PrimitiveSettings(site.name, site.config))
    return s.b.Pack(JaxPrimitive(s.b, *settings, s.operands()));
  // The host trusts the site's shapes when it reads and writes the arrays.
  const auto check_bytes = [](const Shape& declared, const Shape& actual) {
    const auto bytes = [](const Shape& array) { return ByteSize(array); };
    if (declared != WithDefaultLayout(declared) ||
        !std::ranges::equal(Leaves(declared), Leaves(actual), {}, bytes, bytes))
      Fail("it declares {}, which does not have the bytes of {}", PrintHloShape(declared), ToString(actual));
  };
  site.aliases = s.List("aliases");
  CheckAliases(site);
  CheckResultIsWritten(site);
  check_bytes(ShapeUtil::MakeTupleShape(site.operand_shapes), ShapeUtil::MakeTupleShape(ir::ShapesOf(s.operands())));
  check_bytes(site.result_shape, WithDefaultLayout(s.shape));
  return s.Emit(Op::kHostCall, ir::HostCallSpec{site, WithDefaultLayout(s.shape)});
}

Value ConvertCustomCall(const Site& s) {
  const std::string target = s.String("custom_call_target");
  if (IsAnnotation(target)) return s.b.Pack(s.operands());
  if (target == "TopK" && s.ResultElement(0).rank() > 0)
    return s.Emit(Op::kTopK, s.ResultElement(0).dimensions().back());
  if (IsLapackCall(target)) {
    // "{mode = 86 : ui8, uplo = 76 : ui8}"
    std::map<std::string_view, int64> settings;
    const bool is_text = s.Has("backend_config") && s.At("backend_config").Peek() == '"';
    const auto read_setting = [&](Scanner& in) {
      int64& value = settings[in.Word("a setting's name")];
      in.Expect('=');
      value = in.PeekWord() == "true" || in.PeekWord() == "false" ? int64{in.Word("a flag") == "true"} : in.Integer();
      if (in.Accept(':')) in.Word("a type");
    };
    if (!is_text) s.Braced("backend_config", read_setting);
    const auto setting = [&](std::string_view key) {
      if (!settings.contains(key)) Fail("the setting '{}' is missing", key);
      return settings.at(key);
    };
    return s.b.Pack(
        LapackCall(s.b, {target, s.operands(), Leaves(s.shape), is_text ? s.String("backend_config") : "", setting}));
  }
  if (s.calls() != CustomCalls::kKeep) RefuseCustomCall(target);
  bool is_row_major = s.shape == WithDefaultLayout(s.shape);
  for (size_t i = 0; i < s.operands().size(); ++i)
    is_row_major = is_row_major && s.OperandShape(i) == s.operands()[i]->shape;
  ir::HostCallSite site{.name = target,
                        .operand_shapes = ir::ShapesOf(s.operands()),
                        .result_shape = s.shape,
                        .has_effects = s.Flag("custom_call_has_side_effect")};
  for (const std::string_view key : {"backend_config", "frontend_attributes"}) {
    if (s.Has(key)) site.config += s.At(key).Peek() == '"' ? s.String(key) : std::string(s.At(key).SkipBrackets());
  }
  // "{0}: (1, {2})" for each.
  s.Braced("output_to_operand_aliasing", [&](Scanner& in) {
    const auto path = [&](Dims steps) {
      in.Expect('{');
      in.ListUntil('}', [&] { steps.push_back(in.Integer()); });
      return steps;
    };
    const Dims in_result = path({});
    in.Expect(':');
    in.Expect('(');
    const int64 operand = in.Integer();
    in.Expect(',');
    AddAlias(site, in_result, path({operand}));
    in.Expect(')');
  });
  if (s.Has("called_computations") && s.At("called_computations").SkipBrackets() != "{}") RefuseCustomCall(target);
  return CustomCall(s.b, site, s.operands(), is_row_major);
}

Value ConvertTopK(const Site& s) {
  if (s.Has("largest") && !s.Flag("largest")) Unsupported("largest=false is not supported");
  return s.Emit(Op::kTopK, s.Integer("k"));
}

Value ConvertCompare(const Site& s) {
  const bool by_type = s.Is("type", "TOTALORDER");
  const bool total_order = (s.Is("order", "TOTAL") || by_type) && IsFloat(s.Operands(2)[0]->type());
  return s.Emit(Op::kCompare, ir::Comparison{s.Enumeration<ir::Direction>("direction", kDirections), total_order});
}

Value ConvertMap(const Site& s) {
  s.List("dimensions");  // always all of them
  return s.Emit(Op::kMap, s.IntegerOr("mapped", std::ssize(s.operands())), {"to_apply"});
}

Value ConvertMatrixOp(const Site& s, Op op) {
  const bool solves = op == Op::kTriangularSolve;
  ir::MatrixSpec spec{.planes = s.IntegerOr("planes", 0)};
  if (solves || op == Op::kCholesky || op == Op::kTridiagonal || op == Op::kEigh) spec.lower = s.Flag("lower");
  if (solves) spec.left_side = s.Flag("left_side");
  if (solves) spec.unit_diagonal = s.Flag("unit_diagonal");
  if ((solves || op == Op::kHouseholderProduct) && s.Has("transpose_a"))
    spec.transposition = s.Enumeration<ir::Transposition>("transpose_a", kTranspositions);
  if (!solves && spec.transposition == ir::Transposition::kTranspose)
    Unsupported("only its adjoint can be applied, not its transpose");
  if (op == Op::kQr) spec.pivoting = s.Flag("pivoting");
  if (op == Op::kSvd) spec.full_matrices = s.Flag("full_matrices");
  if (op == Op::kTridiagonalSolve) spec.perturbs = s.Flag("perturbs");
  return s.Emit(op, spec);
}

double Epsilon(const Site& s) {
  Scanner in = s.At("epsilon");
  return ElementAsDouble(ParseElements(in, ArrayShape(F32), '{', '}'), 0);
}

using Rule = Value (*)(const Site&);

// Any other op of the graph is a matrix op, or has no attribute.
Rule FindRule(std::string_view opcode) {
  using S = const Site&;
  static const std::unordered_map<std::string_view, Rule> rules = {
      {"compare", ConvertCompare},
      {"convert", [](S s) { return s.Emit(Op::kConvert, s.Array().element_type()); }},
      {"bitcast-convert", [](S s) { return s.Emit(Op::kBitcast, s.Array().element_type()); }},
      {"reduce-precision",
       [](S s) {
         return s.Emit(Op::kReducePrecision, ir::Precision{s.Integer("exponent_bits"), s.Integer("mantissa_bits")});
       }},
      {"exp2", [](S s) { return ops::Exp2(s.b, s.Operands(1)[0]); }},
      {"log2", [](S s) { return ops::Log2(s.b, s.Operands(1)[0]); }},
      {"clamp", [](S s) { return ops::HloClamp(s.b, s.Operands(3)[0], s.Operands(3)[1], s.Operands(3)[2]); }},

      {"iota",
       [](S s) {
         return s.Emit(Op::kIota, ir::IotaSpec{WithDefaultLayout(s.Array()), s.Integer("iota_dimension")});
       }},
      {"broadcast",
       [](S s) {
         return s.Emit(Op::kBroadcast, ir::BroadcastSpec{s.Array().dimensions(), s.List("dimensions")});
       }},
      {"reshape", [](S s) { return s.Emit(Op::kReshape, s.Array().dimensions()); }},
      {"bitcast", ConvertBitcast},
      {"copy", [](S s) { return s.Operands(1)[0]; }},
      {"transpose", [](S s) { return s.Emit(Op::kTranspose, s.List("dimensions")); }},
      {"reverse", [](S s) { return s.Emit(Op::kReverse, s.List("dimensions")); }},
      {"slice", ConvertSlice},
      {"windows", [](S s) { return s.Emit(Op::kWindows, ParseWindow(s)); }},
      {"pad", ConvertPad},
      {"concatenate", [](S s) { return s.Emit(Op::kConcatenate, s.Dimension()); }},
      {"dynamic-slice", [](S s) { return s.Emit(Op::kDynamicSlice, s.List("dynamic_slice_sizes")); }},
      {"gather",
       [](S s) {
         return s.Emit(Op::kGather, ir::IndexingSpec{s.List("offset_dims"), s.List("collapsed_slice_dims"),
                                                     s.List("operand_batching_dims"),
                                                     s.List("start_indices_batching_dims"), s.List("start_index_map"),
                                                     s.Integer("index_vector_dim"), s.List("slice_sizes")});
       }},
      {"scatter",
       [](S s) {
         return s.Emit(Op::kScatter,
                       ir::IndexingSpec{s.List("update_window_dims"), s.List("inserted_window_dims"),
                                        s.List("input_batching_dims"), s.List("scatter_indices_batching_dims"),
                                        s.List("scatter_dims_to_operand_dims"), s.Integer("index_vector_dim")},
                       {"to_apply"});
       }},
      {"get-dimension-size", [](S s) { return ops::DimensionSize(s.b, s.Operands(1)[0], s.Dimension()); }},
      {"set-dimension-size",
       [](S s) { return ops::SetDimensionSize(s.Operands(2)[0], s.Operands(2)[1], s.Dimension()); }},

      {"dot", ConvertDot},
      {"convolution", ConvertConvolution},
      {"reduce", [](S s) { return s.Emit(Op::kReduce, s.List("dimensions"), {"to_apply"}); }},
      {"reduce-window", [](S s) { return s.Emit(Op::kReduceWindow, ParseWindow(s), {"to_apply"}); }},
      {"scan",
       [](S s) {
         return s.Emit(Op::kScan, ir::ScanSpec{s.Dimension(), s.Flag("reverse")}, {"to_apply"});
       }},
      {"select-and-scatter",
       [](S s) {
         return s.Emit(Op::kSelectAndScatter, ParseWindow(s), {"select", "scatter"});
       }},
      {"map", ConvertMap},
      {"sort", [](S s) { return s.Emit(Op::kSort, s.Dimension(), {"to_apply"}); }},
      {"topk", ConvertTopK},
      {"fft",
       [](S s) {
         return s.Emit(Op::kFft, ir::FftSpec{s.Enumeration<ir::FftKind>("fft_type", kFftKinds), s.List("fft_length")});
       }},
      {"rng-bit-generator",
       [](S s) {
         return s.Emit(Op::kRngBits, ir::RngBitsSpec{s.Enumeration<ir::RngAlgorithm>("algorithm", kHloRngAlgorithms),
                                                     WithDefaultLayout(s.ResultElement(1))});
       }},
      {"rng",
       [](S s) {
         return s.Emit(Op::kRng, ir::RngSpec{s.Enumeration<ir::Distribution>("distribution", kHloDistributions),
                                             WithDefaultLayout(s.Array())});
       }},
      {"batch-norm-inference",
       [](S s) { return ops::BatchNormInference(s.b, s.Operands(5), Epsilon(s), s.Integer("feature_index")); }},
      {"batch-norm-training",
       [](S s) {
         return s.b.Tuple(ops::BatchNormTraining(s.b, s.Operands(3), Epsilon(s), s.Integer("feature_index")));
       }},
      {"batch-norm-grad",
       [](S s) {
         return s.b.Tuple(ops::BatchNormGradient(s.b, s.Operands(5), Epsilon(s), s.Integer("feature_index")));
       }},

      {"get-tuple-element", [](S s) { return s.Emit(Op::kGetTupleElement, s.Integer("index")); }},
      {"call", [](S s) { return s.Emit(Op::kCall, {}, {"to_apply"}); }},
      {"fusion", [](S s) { return s.Emit(Op::kCall, {}, {"calls"}); }},
      {"while",
       [](S s) {
         return s.Emit(Op::kWhile, {}, {"condition", "body"});
       }},
      {"conditional", ConvertConditional},
      {"host-call", ConvertHostCall},
      {"custom-call", ConvertCustomCall},
      {"after-all", [](S s) { return ops::Token(s.b); }},
      {"add-dependency", [](S s) { return s.Operands(2)[0]; }},
      {"infeed",
       [](S s) {
         return s.b.Tuple(
             {Infeed(s.b, WithDefaultLayout(s.ResultElement(0)), s.String("infeed_config")), ops::Token(s.b)});
       }},
      {"outfeed",
       [](S s) {
         Outfeed(s.b, s.Operands(2)[0], s.String("outfeed_config"));
         return ops::Token(s.b);
       }},
      {"replica-id", [](S s) { return s.b.Full(U32, {}, 0); }},
      {"partition-id", [](S s) { return s.b.Full(U32, {}, 0); }},
  };
  const auto found = rules.find(opcode);
  return found == rules.end() ? nullptr : found->second;
}

Op OpNamed(std::string_view opcode) {
  const auto found = std::ranges::find(ir::AllOps(), opcode, &ir::OpInfo::name);
  if (found == ir::AllOps().end() || found->op >= Op::kDeviceId) RefuseOperation(opcode);
  return found->op;
}

}  // namespace

Scanner* HloInstruction::Find(std::string_view key) {
  const auto found = std::ranges::find(attributes, key, &HloAttribute::key);
  if (found == attributes.end()) return nullptr;
  found->used = true;
  return &found->value;
}

Value ConvertInstruction(ir::Builder& b, HloInstruction& instruction, const HloComputations& computations) {
  const Site site(b, instruction, computations);
  const Rule rule = FindRule(instruction.opcode);
  const auto convert = [&] {
    if (rule != nullptr) return rule(site);
    const Op op = OpNamed(instruction.opcode);
    return ir::IsMatrixOp(op) ? ConvertMatrixOp(site, op) : site.Emit(op);
  };
  const std::optional<ops::Accuracy> accuracy = ParseAccuracy(site);
  if (!accuracy) return convert();
  return ops::WithAccuracy(b, instruction.opcode, site.Operands(1)[0], *accuracy, [&](Value x) {
    instruction.operands[0] = x;
    return convert();
  });
}

void RequireKnownOpcode(std::string_view opcode) {
  if (FindRule(opcode) == nullptr) OpNamed(opcode);
}

void RequireAttributesUsed(const HloInstruction& instruction) {
  for (const HloAttribute& attribute : instruction.attributes) {
    if (!attribute.used && std::ranges::find(kHints, attribute.key) == std::end(kHints)) {
      Unsupported("the attribute '{}' is unknown, repeated or not supported", Excerpt(attribute.key));
    }
  }
}

}  // namespace ingot::formats
