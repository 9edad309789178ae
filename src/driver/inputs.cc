#include "driver/inputs.h"

#include <cstring>
#include <filesystem>
#include <map>
#include <optional>
#include <random>
#include <set>

#include "base/machine.h"
#include "driver/conversion.h"
#include "formats/array_text.h"
#include "formats/arrays/arrays.h"
#include "formats/files.h"
#include "formats/python_text.h"
#include "ir/builder.h"

namespace ingot::driver {
namespace {

// One array of one parameter.
struct Slot {
  Shape shape;
  std::string dotted_name;
  std::string description;
  std::optional<Literal> value = {};
  std::string origin = {};  // of the value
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

Parameters ParametersOf(const ir::Graph& graph) {
  Parameters parameters;
  for (const ir::Value parameter : graph.parameters())
    parameters.push_back({std::ssize(parameters), parameter->shape, parameter->Get<ir::ParameterInfo>().name});
  return parameters;
}

std::vector<Slot> SlotsOf(const Parameters& parameters) {
  std::vector<Slot> slots;
  for (const ir::ParameterInfo& info : parameters) {
    const std::string description =
        fmt::format("parameter {}{}", info.number, info.name.empty() ? "" : fmt::format(" ({})", info.name));
    int64 index = 0;
    for (const Shape& shape : Leaves(info.shape)) {
      if (info.shape.is_tuple()) {
        slots.push_back({shape, "", fmt::format("array {} of {}", index++, description)});
      } else {
        slots.push_back({shape, DottedName(info.name), description});
      }
    }
  }
  return slots;
}

// Names such as arr_0, Arg_1.2 and args[3] only count.
bool IsName(std::string_view dotted) {
  const std::string_view stem = dotted.substr(0, dotted.find_last_not_of("0123456789._") + 1);
  const bool is_numbered = dotted.find_first_of("0123456789", stem.size()) != std::string_view::npos;
  constexpr std::string_view kPlaceholders[] = {"", "arr", "arg", "args", "Arg", "param", "parameter"};
  return !dotted.empty() && (!is_numbered || std::ranges::count(kPlaceholders, stem) == 0);
}

// What comes before the first bracket, as "f32" or "np.array" does.
std::string_view PrefixOf(std::string_view word) { return word.substr(0, word.find_first_of("[({")); }

bool HasShapeInFront(std::string_view word) {
  const std::string_view prefix = PrefixOf(word);
  return !prefix.empty() && std::isalpha(static_cast<unsigned char>(word[0])) != 0 &&
         word.substr(prefix.size()).starts_with('[');
}

bool IsLiteral(const std::string& word) {
  std::error_code ignored;
  if (word.empty() || word == "-" || std::filesystem::exists(word, ignored)) return false;
  char* end = nullptr;
  std::strtod(word.c_str(), &end);
  const bool is_number = *end == '\0' || (end != word.c_str() && word.ends_with('j'));
  const bool is_truth =
      std::ranges::count(std::array{"true", "false", "True", "False", "np.True_", "np.False_"}, word) > 0;
  return is_number || is_truth || PrefixOf(word).empty() || word.ends_with(')') || word.ends_with(']') ||
         word.find('{') != std::string::npos || word.find("[]") != std::string::npos;
}

// Without a shape in front, the literal has its parameter's.
Literal ParseLiteral(const std::string& word, const Shape& usual) {
  const bool has_shape = HasShapeInFront(word);
  const std::string text = has_shape ? word : formats::FromPythonText(word, IsComplex(usual.element_type()));
  formats::Scanner in(text, fmt::format("the input '{}'", Excerpt(text)));
  const Shape shape = has_shape ? formats::ParseHloShape(in) : usual;
  Literal literal = formats::ParseElements(in, in.Peek() == '{' ? shape : ArrayShape(shape.element_type()), '{', '}');
  if (!in.AtEnd()) in.Expected("the end of the literal");
  return literal;
}

void Fill(Slot& slot, Input input, bool convert) {
  const bool is_open = Contains(slot.shape.dimensions(), kOpenSize);
  if (is_open && !input.array && !HasShapeInFront(input.origin))
    Fail("{} has symbolic axes, so its literal needs a shape in front, as in 'f32[2] {{1, 2}}'", slot.description);
  Literal array = input.array ? std::move(input.array->literal) : ParseLiteral(input.origin, slot.shape);
  const PrimitiveType wanted = slot.shape.element_type();
  if (is_open) slot.shape = ArrayShape(wanted, array.shape().dimensions());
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
    array = ConvertedInput(array, wanted, input.origin);
  }
  slot.value = std::move(array);
  slot.origin = input.origin;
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

std::string Listed(const std::vector<std::string>& names) {
  constexpr size_t kListed = 12;
  std::string list;
  for (size_t i = 0; i < std::min(names.size(), kListed); ++i)
    list += fmt::format("{}'{}'", i == 0 ? "" : ", ", Excerpt(names[i]));
  return names.size() > kListed ? fmt::format("{} and {} more", list, names.size() - kListed) : list;
}

[[noreturn]] void FailOnNames(const std::vector<std::string>& arrays, const std::vector<Slot>& slots) {
  std::vector<std::string> open;
  for (const Slot& slot : slots) {
    if (!slot.value && IsName(slot.dotted_name)) open.push_back(slot.dotted_name);
  }
  Fail(
      "the names differ: no one parameter is named like the arrays {}, and no array like the parameters {}. Rename the "
      "arrays, or save them without names to give them in order",
      Listed(arrays), open.empty() ? "(none is left)" : Listed(open));
}

// Gives the inputs to the open slots in order, unless both have names. Returns how many were taken.
size_t FillInOrder(std::vector<Slot>& slots, std::vector<Input>& inputs, bool convert) {
  std::vector<std::string> names;
  for (const Input& input : inputs) {
    if (input.array && IsName(DottedName(input.array->name))) names.push_back(input.array->name);
  }
  std::vector<Slot*> open;
  for (Slot& slot : slots) {
    if (slot.value || open.size() == inputs.size()) continue;
    const Input& input = inputs[open.size()];
    if (input.array && IsName(DottedName(input.array->name)) && IsName(slot.dotted_name)) FailOnNames(names, slots);
    open.push_back(&slot);
  }
  for (size_t i = 0; i < open.size(); ++i) Fill(*open[i], std::move(inputs[i]), convert);
  return open.size();
}

// Fills the slots that the file's arrays name, or else adds the arrays to `unnamed`. Arrays that name no slot, beside
// some that do, go to `unused`.
void ReadFileInputs(const std::string& path, bool convert, std::vector<Slot>& slots, std::vector<Input>& unnamed,
                    std::vector<Input>& unused) {
  std::vector<formats::StoredArray> arrays = formats::ReadArrayFile(path);
  std::vector<Slot*> named;
  named.reserve(arrays.size());
  for (const formats::StoredArray& array : arrays) named.push_back(FindSlot(slots, array.name));
  const auto matched = std::ranges::find_if(named, [](const Slot* slot) { return slot != nullptr; });
  for (size_t i = 0; i < arrays.size(); ++i) {
    const std::string origin = arrays[i].name.empty() ? path : fmt::format("'{}' in {}", Excerpt(arrays[i].name), path);
    Input input{origin, std::move(arrays[i])};
    if (named[i] == nullptr && matched != named.end()) {
      unused.push_back(std::move(input));
    } else if (named[i] == nullptr) {
      unnamed.push_back(std::move(input));
    } else if (named[i]->value) {
      Fail("{} is a second value for {}", origin, named[i]->description);
    } else {
      Fill(*named[i], std::move(input), convert);
    }
  }
}

std::vector<std::string> NamesOf(const std::vector<Input>& arrays) {
  std::vector<std::string> names;
  names.reserve(arrays.size());
  for (const Input& input : arrays) names.push_back(input.array->name);
  return names;
}

[[noreturn]] void FailOnCount(const std::vector<Slot>& slots, size_t given) {
  constexpr size_t kListed = 12;
  std::string shapes;
  for (size_t i = 0; i < std::min(slots.size(), kListed); ++i)
    shapes += (i == 0 ? " (" : ", ") + (Contains(slots[i].shape.dimensions(), kOpenSize) ? Excerpt(slots[i].dotted_name)
                                                                                         : ToString(slots[i].shape));
  if (!slots.empty()) shapes += slots.size() > kListed ? ", ...)" : ")";
  Fail("the program takes {} input{}{}, but {} {} given{}", slots.size(), slots.size() == 1 ? "" : "s", shapes, given,
       given == 1 ? "was" : "were", given < slots.size() ? "; --random-inputs makes up the rest" : "");
}

}  // namespace

GivenArrays ReadGivenInputs(const Parameters& parameters, const InputRequest& request) {
  std::vector<Slot> slots = SlotsOf(parameters);
  std::vector<Input> unnamed;
  std::vector<Input> unused;
  for (const std::string& word : request.words) {
    if (IsLiteral(word)) {
      unnamed.push_back({word});
    } else {
      ReadFileInputs(word, request.convert, slots, unnamed, unused);
    }
  }
  if (!unused.empty()) FailOnNames(NamesOf(unused), slots);
  const size_t given =
      unnamed.size() + std::ranges::count_if(slots, [](const Slot& slot) { return slot.value.has_value(); });
  FillInOrder(slots, unnamed, request.convert);
  if (given > slots.size() || (given < slots.size() && !request.random)) FailOnCount(slots, given);

  GivenArrays arrays;
  for (Slot& slot : slots) arrays.push_back(std::move(slot.value));
  return arrays;
}

std::vector<Literal> CompleteInputs(const ir::Graph& graph, GivenArrays given) {
  std::mt19937_64 random(0);  // the same inputs every time
  std::vector<Literal> arguments;
  auto next = given.begin();
  for (const ir::Value parameter : graph.parameters()) {
    std::vector<Literal> leaves;
    for (const Shape& shape : Leaves(parameter->shape)) {
      std::optional<Literal>& array = *next++;
      leaves.push_back(array ? std::move(*array) : RandomArray(shape, random));
    }
    arguments.push_back(FromLeaves(parameter->shape, std::move(leaves)));
  }
  return arguments;
}

std::vector<Literal> ReadInputs(const ir::Graph& graph, const InputRequest& request) {
  return CompleteInputs(graph, ReadGivenInputs(ParametersOf(graph), request));
}

std::vector<Weights> ReadWeights(const std::vector<ir::GraphPtr>& graphs, const InputRequest& request) {
  std::vector<Weights> weights;
  std::map<std::pair<std::string, PrimitiveType>, std::shared_ptr<const Literal>> shared;
  std::set<std::string> taken;
  std::vector<Slot> open;
  std::vector<Input> unused;
  for (const ir::GraphPtr& graph : graphs) {
    std::vector<Slot> slots = SlotsOf(ParametersOf(*graph));
    std::vector<Input> unnamed;
    unused.clear();
    for (const std::string& path : request.words) ReadFileInputs(path, request.convert, slots, unnamed, unused);
    // A file may be all for other entries.
    const auto rest = std::ranges::stable_partition(
        unnamed, [&](const Input& input) { return graphs.size() == 1 || !IsName(DottedName(input.array->name)); });
    std::ranges::move(rest, std::back_inserter(unused));
    unnamed.erase(rest.begin(), rest.end());
    if (const size_t count = FillInOrder(slots, unnamed, request.convert); count < unnamed.size())
      Fail("no parameter is named like {}, and none is left to take it", unnamed[count].origin);

    Weights& own = weights.emplace_back();
    for (Slot& slot : slots) {
      if (!slot.value) {
        own.emplace_back();
        open.push_back(std::move(slot));
        continue;
      }
      std::shared_ptr<const Literal>& literal = shared[{slot.origin, slot.shape.element_type()}];
      if (!literal) literal = std::make_shared<const Literal>(std::move(*slot.value));
      own.push_back(literal);
      taken.insert(slot.origin);
    }
  }

  // A checkpoint may hold more than the program needs. But an array that would fit an open parameter is likely
  // misspelt.
  std::erase_if(unused, [&](const Input& input) { return taken.contains(input.origin); });
  for (const Input& input : unused) {
    const Shape& shape = input.array->literal.shape();
    const auto would_take = [&](const Slot& slot) {
      return slot.shape.dimensions() == shape.dimensions() &&
             (input.array->untyped || IsFloat(slot.shape.element_type()) == IsFloat(shape.element_type()));
    };
    if (std::ranges::any_of(open, would_take)) FailOnNames(NamesOf(unused), open);
  }
  if (!unused.empty()) {
    const std::string note =
        fmt::format("ingot: these weights match no parameter, and are left out: {}\n", Listed(NamesOf(unused)));
    std::fputs(note.c_str(), stderr);
  }
  return weights;
}

}  // namespace ingot::driver
