#include "formats/mlir/bytecode_entries.h"

#include <bit>
#include <limits>

#include "base/limits.h"
#include "formats/array_text.h"
#include "formats/mlir/quantized.h"
#include "ops/compositions.h"

namespace ingot::formats::mlir {
namespace {

using Kind = Attribute::Kind;

// The numbers that each dialect gives its kinds of entry.
enum VhloType : std::uint8_t {
  kComplexType = 1,
  kFunctionType = 8,
  kTensorType = 20,
  kEncodedTensorType = 21,
  kTokenType = 22,
  kTupleType = 23,
  kQuantizedType = 24,
  kUnrankedType = 25,
  kQuantizedPerAxisType = 30,
  kNoneType = 33,
  kTf32Type = 34,
  kFutureType = 42,
};
constexpr std::pair<uint64, PrimitiveType> kVhloElementTypes[] = {
    {0, PRED},      {2, BF16}, {3, F16},     {4, F32},     {5, F64},         {6, F8E4M3FN},    {7, F8E5M2},
    {9, S64},       {10, S4},  {11, S8},     {12, S16},    {13, S32},        {14, S64},        {15, U4},
    {16, U8},       {17, U16}, {18, U32},    {19, U64},    {27, F8E4M3FNUZ}, {28, F8E5M2FNUZ}, {29, F8E4M3B11FNUZ},
    {31, S2},       {32, U2},  {35, F8E4M3}, {36, F8E3M4}, {37, F4E2M1FN},   {38, F6E2M3FN},   {39, F6E3M2FN},
    {40, F8E8M0FNU}};
enum VhloAttribute : std::uint8_t {
  kArray = 1,
  kBoolean,
  kDirection,
  kComparisonType,
  kDictionary = 6,
  kFftType,
  kFloat,
  kInteger,
  kAlias,
  kPrecision,
  kRngAlgorithm,
  kRngDistribution,
  kString,
  kTensor,
  kTranspose,
  kTypeAttribute,
  kAccuracyMode = 19,
  kAccuracy,
};
enum ShardyAttribute : std::uint8_t {
  kManualAxes,
  kMeshAxis,
  kMesh,
  kAxisReference = 4,
  kDimensionSharding,
  kSharding,
  kShardings,
  kUnreducedSharding = 15,
  kUnreducedShardings,
};
enum BuiltinAttribute : std::uint8_t {
  kBuiltinDictionary = 1,
  kBuiltinString,
  kSymbol = 4,
  kBuiltinInteger = 8,
  kCallSite = 10,
  kFilePosition,
  kFused,
  kFusedWithData,
  kNamed,
  kFileRange = 22,
};

bool IsIn(const BytecodeFile::Entry& entry, std::string_view dialect) {
  return entry.is_binary && entry.dialect == dialect;
}

Attribute Enumeration(ByteReader& in, const std::vector<std::string>& names) { return Attribute::String(in.Of(names)); }

}  // namespace

BytecodeEntries::BytecodeEntries(const BytecodeFile& file, int64 file_bytes, std::vector<ir::Location>& sources)
    : file_(file), budget_(100'000 + 20 * file_bytes), sources_(sources) {}

void BytecodeEntries::Spend(int64 amount, int depth) {
  if (depth > kMaxNesting) TooLarge("types or attributes are nested deeper than the limit of {}", kMaxNesting);
  budget_ -= amount;
  if (budget_ < 0) TooLarge("the bytecode's types and attributes expand to many times the size of the file");
}

PrimitiveType BytecodeEntries::ElementType(const Entry& entry, bool is_part) const {
  ByteReader in = entry.bytes;
  const uint64 code = IsIn(entry, "vhlo") ? in.Number() : ~uint64{0};
  for (const auto& [known, type] : kVhloElementTypes) {
    if (known == code) return type;
  }
  if (code == kComplexType && !is_part) {
    if (const PrimitiveType part = ElementType(in.Of(file_.types), true); part == F32 || part == F64)
      return ComplexTypeOf(part);
  }
  Unsupported("the element type with VHLO's code {} is not supported", static_cast<int64>(code));
}

ShapePtr BytecodeEntries::Tensor(const Entry& element, const Dims& dims) {
  ByteReader in = element.bytes;
  const uint64 code = IsIn(element, "vhlo") ? in.Number() : 0;
  if (code != kQuantizedType && code != kQuantizedPerAxisType) return Declared(ArrayShape(ElementType(element), dims));
  const bool is_signed = (in.Number() & 1) != 0;
  const PrimitiveType stored = ElementType(in.Of(file_.types));
  const auto storage = std::ranges::find_if(AllTypes(), [&](const TypeInfo& type) {
    return IsInteger(type.type) && type.bits == InfoOf(stored).bits && IsSigned(type.type) == is_signed;
  });
  if (!IsInteger(stored) || storage == AllTypes().end())
    Unsupported("quantized values cannot be stored as {}", InfoOf(stored).name);
  Quantization quantization{ElementType(in.Of(file_.types))};
  const bool has_axis = code == kQuantizedPerAxisType;
  const auto read_range = [&] {
    quantization.low = in.SignedNumber();
    quantization.high = in.SignedNumber();
  };
  if (has_axis) quantization.axis = static_cast<int64>(std::min<uint64>(in.Number(), kMaxRank));
  if (has_axis) read_range();
  quantization.scales.resize(has_axis ? in.Count() : 1);
  for (double& scale : quantization.scales) scale = std::bit_cast<double>(in.SignedNumber());
  quantization.zero_points.resize(has_axis ? in.Count() : 1);
  for (int64& zero : quantization.zero_points) zero = in.SignedNumber();
  if (!has_axis) read_range();
  Spend(std::ssize(quantization.scales) + std::ssize(quantization.zero_points), 0);
  const auto type =
      std::make_shared<const DeclaredType>(DeclaredType{ArrayShape(storage->type, dims), std::move(quantization)});
  CheckQuantization(*type);
  return type;
}

ShapePtr BytecodeEntries::Tuple(ByteReader& in, int depth) {
  const std::function<int64(const Shape&)> size_of = [&](const Shape& shape) {
    int64 size = 1;
    for (const Shape& element : shape.tuple_shapes()) size += size_of(element);
    return size;
  };
  std::vector<Shape> elements;
  for (uint64 left = in.Count(); left > 0; --left) {
    const ShapePtr element = Type(in.Of(file_.types), depth + 1);
    Spend(size_of(*element), depth);
    elements.push_back(*element);
  }
  return Declared(ShapeUtil::MakeTupleShape(elements));
}

ShapePtr BytecodeEntries::Type(const Entry& entry, int depth) {
  if (const auto found = shapes_.find(&entry); found != shapes_.end()) return found->second;
  Spend(1, depth);
  if (!IsIn(entry, "vhlo"))
    Unsupported(
        "only StableHLO's portable bytecode is supported, which jax.export and stablehlo-translate --serialize write");
  ByteReader in = entry.bytes;
  const uint64 code = in.Number();
  ShapePtr shape;
  if (code == kTokenType) {
    shape = Declared(ops::TokenShape());
  } else if (code == kFutureType) {  // it stands for its value, which is computed at once
    const ShapePtr values = Tuple(in, depth);
    shape = Declared(ir::PackedShape(values->tuple_shapes()));
  } else if (code == kTupleType) {
    shape = Tuple(in, depth);
  } else if (code == kTensorType || code == kUnrankedType) {
    Dims dims(code == kTensorType ? in.Count() : 0);
    for (int64& size : dims) {
      size = in.SignedNumber();
      if (size == kOpenSize) in.Damaged("a size is negative");
      if (size == std::numeric_limits<int64>::min()) size = kOpenSize;
    }
    if (code == kUnrankedType) Unsupported("arrays of unknown rank are not supported");
    shape = Tensor(in.Of(file_.types), dims);
  } else if (code == kEncodedTensorType) {
    Unsupported("tensor encodings (bounds and sparsity) are not supported");
  } else {
    Unsupported("values of the type with VHLO's code {} are not supported", code);
  }
  ValidateShape(Least(*shape));
  return shapes_[&entry] = shape;
}

Attribute BytecodeEntries::Number(ByteReader& in, std::string_view dialect) {
  const Entry& type_entry = in.Of(file_.types);
  if (dialect == "builtin") {
    // An integer type is the code 0, then its width above two bits for its sign.
    ByteReader type = type_entry.bytes;
    const uint64 width = type.Number() == 0 ? type.Number() >> 2 : 64;
    return width > 64 ? Attribute() : Attribute::Integer(width <= 8 ? in.Byte() : in.SignedNumber());
  }
  const PrimitiveType type = ElementType(type_entry);
  if (IsComplex(type)) in.Damaged("a number has a complex type");
  const Literal value = ScalarFromBits(type, InfoOf(type).bits <= 8 ? in.Byte() : in.SignedNumber());
  return Attribute::Number(value);
}

Attribute BytecodeEntries::Elements(ByteReader& in) {
  const ShapePtr shape = Type(in.Of(file_.types));
  if (shape->is_tuple() || HasOpenSizes(*shape)) in.Damaged("a constant is a tuple, or has an unknown size");
  const std::string_view data = in.Bytes(in.Number());
  std::optional<Literal> array = ElementsFromBytes(std::as_bytes(std::span(data)), *shape);
  if (!array) in.Damaged(fmt::format("a constant of {} has {} bytes", ToString(*shape), data.size()));
  return {.kind = Kind::kElements, .shape = shape, .elements = std::make_shared<const Literal>(std::move(*array))};
}

Attribute BytecodeEntries::Collection(ByteReader& in, Kind kind, int depth) {
  Attribute collection{.kind = kind};
  for (uint64 left = in.Count(); left > 0; --left) {
    const std::string key = kind == Kind::kDictionary ? Value(in.Of(file_.attributes), depth + 1).AsString() : "";
    collection.Set(key, Value(in.Of(file_.attributes), depth + 1));
  }
  return collection;
}

Attribute BytecodeEntries::Integers(ByteReader& in, int depth) {
  Dims values(in.Count());
  Spend(std::ssize(values), depth);
  for (int64& value : values) value = in.SignedNumber();
  return Attribute::List(values);
}

Attribute BytecodeEntries::Vhlo(ByteReader& in, int depth) {
  switch (in.Number()) {
    case kArray: return Collection(in, Kind::kList, depth);
    case kDictionary: return Collection(in, Kind::kDictionary, depth);
    case kBoolean: return Attribute::Integer(in.Number() != 0 ? 1 : 0);
    case kFloat:
    case kInteger: return Number(in, "vhlo");
    case kString: return Attribute::String(std::string(in.Of(file_.strings)));
    case kTensor: return Elements(in);
    case kDirection: return Enumeration(in, {"EQ", "NE", "GE", "GT", "LE", "LT"});
    case kComparisonType: return Enumeration(in, {"NOTYPE", "FLOAT", "TOTALORDER", "SIGNED", "UNSIGNED"});
    case kFftType: return Enumeration(in, {"FFT", "IFFT", "RFFT", "IRFFT"});
    case kPrecision: return Enumeration(in, {"DEFAULT", "HIGH", "HIGHEST"});
    case kRngAlgorithm: return Enumeration(in, {"DEFAULT", "THREE_FRY", "PHILOX"});
    case kRngDistribution: return Enumeration(in, {"", "UNIFORM", "NORMAL"});
    case kTranspose: return Enumeration(in, {"", "NO_TRANSPOSE", "TRANSPOSE", "ADJOINT"});
    case kAccuracyMode: return Enumeration(in, {"DEFAULT", "HIGHEST", "TOLERANCE"});
    case kAccuracy: {
      Attribute fields = Attribute::Dictionary();
      for (const char* key : {"atol", "rtol"})
        fields.Set(key, Attribute::Number(ScalarFromBits(F64, in.SignedNumber())));
      fields.Set("ulps", Attribute::Integer(in.SignedNumber()));
      fields.Set("mode", Value(in.Of(file_.attributes), depth + 1));
      return fields;
    }
    case kAlias: {
      Attribute fields = Attribute::Dictionary();
      fields.Set("output_tuple_indices", Integers(in, depth));
      fields.Set("operand_index", Attribute::Integer(in.SignedNumber()));
      fields.Set("operand_tuple_indices", Integers(in, depth));
      return fields;
    }
    case kTypeAttribute: {
      const Entry& entry = in.Of(file_.types);
      ByteReader type = entry.bytes;
      const uint64 code = IsIn(entry, "vhlo") ? type.Number() : ~uint64{0};
      if (code == kNoneType) return Attribute::List({});  // how an optional attribute is left out
      if (code == kTf32Type) return Attribute::String("tf32");
      for (const auto& [known, element] : kVhloElementTypes) {
        if (known == code) return Attribute::String(std::string(InfoOf(element).mlir_name));
      }
      if (code != kFunctionType) return {};
      Tuple(type, depth);  // the arguments, which the function's region declares again
      return {.kind = Kind::kFunctionType, .shape = Tuple(type, depth)};
    }
    default: return {};
  }
}

Attribute BytecodeEntries::Shardy(ByteReader& in, int depth) {
  const auto name = [&] { return Attribute::String(std::string(in.Of(file_.strings))); };
  Attribute fields = Attribute::Dictionary();
  switch (const uint64 code = in.Number()) {
    case kManualAxes:
    case kShardings:
    case kUnreducedShardings: return Collection(in, Kind::kList, depth);
    case kMeshAxis:
      fields.Set("name", name());
      fields.Set("size", Attribute::Integer(in.SignedNumber()));
      return fields;
    case kMesh:
      fields.Set("axes", Collection(in, Kind::kList, depth));
      fields.Set("device_ids", Integers(in, depth));
      return fields;
    case kAxisReference: {
      const Attribute axis = name();
      return in.Flagged().second ? Attribute() : axis;  // the flag marks a part of an axis
    }
    case kDimensionSharding:
      fields.Set("axes", Collection(in, Kind::kList, depth));
      fields.Set("closed", Attribute::Integer(in.Byte()));
      return fields;
    case kSharding:
    case kUnreducedSharding:
      fields.Set("mesh", Value(in.Of(file_.attributes), depth + 1));
      fields.Set("dimensions", Collection(in, Kind::kList, depth));
      Collection(in, Kind::kList, depth);  // the axes along which it must stay whole
      fields.Set("unreduced", code == kSharding ? Attribute::List({}) : Collection(in, Kind::kList, depth));
      return fields;
    default: return {};
  }
}

Attribute BytecodeEntries::Value(const Entry& entry, int depth) {
  Spend(1, depth);
  if (const auto found = elements_.find(&entry); found != elements_.end()) return found->second;
  ByteReader in = entry.bytes;
  Attribute value;
  if (IsIn(entry, "vhlo")) {
    value = Vhlo(in, depth);
  } else if (IsIn(entry, "sdy")) {
    value = Shardy(in, depth);
  } else if (IsIn(entry, "builtin")) {
    const uint64 code = in.Number();
    if (code == kBuiltinDictionary) value = Collection(in, Kind::kDictionary, depth);
    if (code == kBuiltinString) value = Attribute::String(std::string(in.Of(file_.strings)));
    if (code == kSymbol) value = Value(in.Of(file_.attributes), depth + 1);
    if (code == kBuiltinInteger) value = Number(in, "builtin");
  }
  Spend(std::ssize(value.text) / 64, depth);
  if (value.kind == Kind::kElements) elements_[&entry] = value;
  return value;
}

int BytecodeEntries::Source(const Entry& entry, int depth) {
  // Entered as unknown first, which also ends any cycle.
  const auto [known, is_new] = source_numbers_.try_emplace(&entry, -1);
  if (!is_new || depth > kMaxNesting || !IsIn(entry, "builtin")) return known->second;
  ByteReader in = entry.bytes;
  const uint64 code = in.Number();
  int found = -1;
  if (code == kFilePosition || code == kFileRange) {
    const Entry& name = in.Of(file_.attributes);
    std::shared_ptr<const std::string>& file = file_names_[&name];
    if (!file) file = std::make_shared<const std::string>(Value(name).AsString());
    const uint64 count = code == kFileRange ? in.Count() : 2;
    const auto next = [&] { return static_cast<int>(std::min<uint64>(in.Number(), std::numeric_limits<int>::max())); };
    found = static_cast<int>(sources_.size());
    sources_.push_back({file, count > 0 ? next() : 0, count > 1 ? next() : 0});
  } else if (code == kCallSite || code == kNamed || code == kFused || code == kFusedWithData) {
    if (code == kNamed) in.Number();
    for (uint64 left = code == kNamed ? 1 : code == kCallSite ? 2 : in.Count(); left > 0 && found < 0; --left) {
      found = Source(in.Of(file_.attributes), depth + 1);
    }
  }
  return source_numbers_[&entry] = found;
}

std::string BytecodeEntries::Name(const Entry& entry) {
  ByteReader in = entry.bytes;
  if (!IsIn(entry, "builtin") || in.Number() != kNamed || Source(entry) >= 0) return "";
  return Value(in.Of(file_.attributes)).AsString();
}

}  // namespace ingot::formats::mlir
