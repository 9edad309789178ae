#include "runtime/inputs.h"

#include <cstring>
#include <filesystem>
#include <optional>
#include <random>

#include "base/machine.h"
#include "formats/array_text.h"
#include "formats/arrays/arrays.h"
#include "formats/files.h"
#include "interpreter/interpreter.h"
#include "ir/builder.h"

namespace ingot::runtime {
namespace {

// One array of one parameter.
struct Slot {
  Shape shape;
  std::string dotted_name;
  std::string description;
  std::optional<Literal> value = {};
};

// A word of the command line, or one array of the file that it names.
struct Input {
  std::string origin;
  std::optional<formats::StoredArray> array = {};  // a literal is read once its parameter is known
};

// JAX names a parameter "params['dense']['w']", where a file has "params.dense.w" or "params/dense/w".
std::string DottedName(std::string_view name) {
  std::string dotted;
  for (const char c : name) {
    if (c != '\'' && c != ']') dotted += c == '[' || c == '/' ? '.' : c;
  }
  return dotted;
}

std::vector<Slot> SlotsOf(const ir::Graph& graph) {
  std::vector<Slot> slots;
  for (const ir::Value parameter : graph.parameters()) {
    const auto& info = parameter->Get<ir::ParameterInfo>();
    const std::string description =
        fmt::format("parameter {}{}", info.number, info.name.empty() ? "" : fmt::format(" ({})", info.name));
    int64 index = 0;
    for (const Shape& shape : Leaves(parameter->shape)) {
      if (parameter->shape.is_tuple()) {
        slots.push_back({shape, "", fmt::format("array {} of {}", index++, description)});
      } else {
        slots.push_back({shape, DottedName(info.name), description});
      }
    }
  }
  return slots;
}

bool IsLiteral(const std::string& word) {
  std::error_code ignored;
  if (word == "-" || std::filesystem::exists(word, ignored)) return false;
  char* end = nullptr;
  std::strtod(word.c_str(), &end);
  const bool number = !word.empty() && *end == '\0';
  return number || word == "true" || word == "false" || word.find('{') != std::string::npos || word.starts_with('(') ||
         word.find("[]") != std::string::npos;
}

// Without a shape in front, the literal has its parameter's.
Literal ParseLiteral(const std::string& word, const Shape& usual) {
  formats::Scanner in(word, fmt::format("the input '{}'", formats::Excerpt(word)));
  const Shape shape = word.find('[') != std::string::npos ? formats::ParseHloShape(in) : usual;
  if (shape.is_tuple()) formats::FailAt(in.Here(), "give the arrays of a tuple as separate inputs");
  Literal literal = formats::ParseElements(in, in.Peek() == '{' ? shape : ArrayShape(shape.element_type()), '{', '}');
  if (!in.AtEnd()) in.Expected("the end of the literal");
  return literal;
}

Literal Converted(const Literal& array, PrimitiveType type) {
  ir::Builder b("convert");
  return interpreter::EvaluateNode(*b.Convert(b.Parameter(array.shape()), type), {&array});
}

void Fill(Slot& slot, Input input, bool convert) {
  Literal array = input.array ? std::move(input.array->literal) : ParseLiteral(input.origin, slot.shape);
  const PrimitiveType wanted = slot.shape.element_type();
  const PrimitiveType found = array.shape().element_type();
  if (array.shape().dimensions() != slot.shape.dimensions()) {
    Fail("{} is {}, but {} is {}", input.origin, ToString(array.shape()), slot.description, ToString(slot.shape));
  }
  if (input.array && input.array->untyped) {
    if (formats::HasNumpyType(wanted) || ByteWidth(wanted) != ByteWidth(found)) {
      Fail("{} holds {}-byte elements of a type that it does not name, but {} is {}", input.origin, ByteWidth(found),
           slot.description, ToString(slot.shape));
    }
    array = formats::ArrayFromBytes(slot.shape,
                                    {reinterpret_cast<const char*>(array.bytes().data()), array.bytes().size()});
  } else if (found != wanted) {
    if (!convert) {
      Fail("{} is {}{}, but {} is {}; --convert-inputs converts {} to {}", input.origin, ToString(array.shape()),
           found == F64 && input.array ? " (NumPy's float64)" : "", slot.description, ToString(slot.shape),
           InfoOf(found).name, InfoOf(wanted).name);
    }
    array = Converted(array, wanted);
  }
  slot.value = std::move(array);
}

// Floats are in (0, 1), where most functions are defined. Integers are small, since many are indices or counts.
Literal RandomArray(const Shape& shape, std::mt19937_64& random) {
  Literal array = AllocateLiteral(shape);
  const TypeInfo& type = InfoOf(RealTypeOf(shape.element_type()));
  for (size_t at = 0; at < array.bytes().size(); at += type.bytes) {
    const uint64 bits = IsFloat(type.type)
                            ? EncodeFloat(type.type, (static_cast<double>(random() >> 44) + 0.5) * 0x1p-20)
                            : random() % (type.bits <= 2 ? 2 : 8);
    std::memcpy(&array.bytes()[at], &bits, type.bytes);
  }
  return array;
}

// The open slot with this name, or else the only one whose name ends with it. A path from the top of an argument
// outranks a deeper one: "conv.w" is "params.conv.w" although there is a "params.layer1.conv.w".
Slot* FindSlot(std::vector<Slot>& slots, const std::string& name) {
  const std::string wanted = DottedName(name);
  const std::string ending = "." + wanted;
  std::vector<Slot*> endings;
  for (Slot& slot : slots) {
    if (wanted.empty() || slot.value) continue;
    if (slot.dotted_name == wanted) return &slot;
    if (slot.dotted_name.ends_with(ending)) endings.push_back(&slot);
  }
  const auto is_deep = [&](const Slot* slot) {
    return slot->dotted_name.find('.') + ending.size() < slot->dotted_name.size();
  };
  if (!std::ranges::all_of(endings, is_deep)) std::erase_if(endings, is_deep);
  return endings.size() == 1 ? endings[0] : nullptr;
}

// Fills the slots that the file's arrays name, or else adds the arrays to `unnamed`. Arrays that name no slot, beside
// some that do, are listed in `unused`, or refused if that is null.
void ReadFileInputs(const std::string& path, bool convert, std::vector<Slot>& slots, std::vector<Input>& unnamed,
                    std::vector<std::string>* unused = nullptr) {
  std::vector<formats::StoredArray> arrays =
      formats::ReadArrayFile(formats::ReadFile(path, MemoryLimit(), "this machine's memory"), path);
  std::vector<Slot*> named;
  named.reserve(arrays.size());
  for (const formats::StoredArray& array : arrays) named.push_back(FindSlot(slots, array.name));
  const auto missing = std::ranges::find(named, nullptr);
  const auto matched = std::ranges::find_if(named, [](const Slot* slot) { return slot != nullptr; });
  if (missing != named.end() && matched != named.end() && unused == nullptr) {
    Fail("{}: its array '{}' is named like a parameter, but '{}' is not; name all of them so, or none", path,
         formats::Excerpt(arrays[matched - named.begin()].name),
         formats::Excerpt(arrays[missing - named.begin()].name));
  }
  for (size_t i = 0; i < arrays.size(); ++i) {
    const std::string origin =
        arrays[i].name.empty() ? path : fmt::format("'{}' in {}", formats::Excerpt(arrays[i].name), path);
    Input input{origin, std::move(arrays[i])};
    if (named[i] == nullptr && matched != named.end()) {
      unused->push_back(input.array->name);
    } else if (named[i] == nullptr) {
      unnamed.push_back(std::move(input));
    } else if (named[i]->value) {
      Fail("{} is a second value for {}", origin, named[i]->description);
    } else {
      Fill(*named[i], std::move(input), convert);
    }
  }
}

[[noreturn]] void FailOnCount(const std::vector<Slot>& slots, size_t given) {
  constexpr size_t kListed = 12;
  std::string shapes;
  for (size_t i = 0; i < std::min(slots.size(), kListed); ++i)
    shapes += (i == 0 ? " (" : ", ") + ToString(slots[i].shape);
  if (!slots.empty()) shapes += slots.size() > kListed ? ", ...)" : ")";
  Fail("the program takes {} input{}{}, but {} {} given{}", slots.size(), slots.size() == 1 ? "" : "s", shapes, given,
       given == 1 ? "was" : "were", given < slots.size() ? "; --random-inputs makes up the rest" : "");
}

}  // namespace

std::vector<Literal> ReadInputs(const ir::Graph& graph, const InputRequest& request) {
  std::vector<Slot> slots = SlotsOf(graph);
  std::vector<Input> unnamed;
  for (const std::string& word : request.words) {
    if (IsLiteral(word)) {
      unnamed.push_back({word});
    } else {
      ReadFileInputs(word, request.convert, slots, unnamed);
    }
  }
  const size_t given =
      unnamed.size() + std::ranges::count_if(slots, [](const Slot& slot) { return slot.value.has_value(); });
  if (given > slots.size() || (given < slots.size() && !request.random)) FailOnCount(slots, given);

  std::mt19937_64 random(0);  // the same inputs every time
  auto next = unnamed.begin();
  for (Slot& slot : slots) {
    if (!slot.value && next != unnamed.end()) Fill(slot, std::move(*next++), request.convert);
    if (!slot.value) slot.value = RandomArray(slot.shape, random);
  }
  std::vector<Literal> arguments;
  auto slot = slots.begin();
  for (const ir::Value parameter : graph.parameters()) {
    std::vector<Literal> leaves(Leaves(parameter->shape).size());
    for (Literal& leaf : leaves) leaf = std::move(*(slot++)->value);
    arguments.push_back(FromLeaves(parameter->shape, std::move(leaves)));
  }
  return arguments;
}

Weights ReadWeights(const ir::Graph& graph, const InputRequest& request) {
  std::vector<Slot> slots = SlotsOf(graph);
  std::vector<Input> unnamed;
  Weights weights;
  for (const std::string& path : request.words) ReadFileInputs(path, request.convert, slots, unnamed, &weights.unused);
  auto next = unnamed.begin();
  for (Slot& slot : slots) {
    if (!slot.value && next != unnamed.end()) Fill(slot, std::move(*next++), request.convert);
    weights.arrays.push_back(std::move(slot.value));
  }
  if (next != unnamed.end()) Fail("no parameter is named like {}, and none is left to take it", next->origin);
  return weights;
}

}  // namespace ingot::runtime
