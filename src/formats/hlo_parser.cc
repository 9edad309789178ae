#include "formats/hlo_parser.h"

#include <limits>

#include "base/limits.h"
#include "formats/array_text.h"
#include "formats/hlo_instructions.h"

namespace ingot::formats {
namespace {

using ir::Value;

// Printers add a number to keep names apart.
std::string_view WithoutNumber(std::string_view name) {
  const size_t last = name.find_last_not_of("0123456789");
  return last != std::string_view::npos && last + 1 < name.size() && name[last] == '.' ? name.substr(0, last) : name;
}

bool AtShape(Scanner ahead) {
  if (ahead.PeekWord().empty()) return ahead.Peek() == '(';
  ahead.Word("");
  return ahead.PeekAdjacent() == '[';
}

void SkipValue(Scanner& in) {
  if (in.Peek() == '"') {
    in.RawString();
  } else if (in.Peek() == '{' || in.Peek() == '(') {
    in.SkipBrackets();
  } else if (AtShape(in)) {
    ParseHloShape(in);
  } else {
    in.Chunk();
  }
}

class Parser {
 public:
  Parser(std::string_view text, const std::string& file_name, CustomCalls calls) : in_(text, file_name), calls_(calls) {
    in_.AllowHyphensInWords();
  }

  DeviceProgram Parse(const std::string& entry_name) {
    const ir::Location start = in_.Here();
    ParseHeader();
    ir::GraphPtr entry;
    ir::GraphPtr last;
    ir::GraphPtr named;
    while (!in_.AtEnd()) {
      if (ParseTable()) continue;
      const bool is_entry = in_.AcceptWord("ENTRY");
      if (is_entry && entry) FailAt(in_.Here(), "there is a second ENTRY computation");
      const ir::Location place = in_.Here();
      const std::string_view name = Name();
      last = ParseComputation(WithoutNumber(name), is_entry, place);
      if (!computations_.emplace(name, last).second) FailAt(place, "%{} is defined twice", Excerpt(name));
      if (is_entry) entry = last;
      if (name == entry_name || (!named && last->name() == entry_name)) named = last;
    }
    if (!last) FailAt(start, "the module has no computation");
    if (!entry) entry = last;
    if (!entry_name.empty() && !named) FailAt(start, "there is no computation '{}'", entry_name);
    DeviceProgram program{entry_name.empty() ? entry : named};
    for (size_t i = 0; program.graph == entry && i < donations_.size(); ++i) ParseDonations(donations_[i], program);
    return program;
  }

 private:
  struct Definition {
    Value value;
    Shape shape;  // as declared: a bitcast needs its operand's layout
  };
  using Definitions = std::unordered_map<std::string_view, Definition, NameHash>;

  std::string_view Name() {
    in_.Accept('%');
    return in_.Word("a name");
  }

  std::vector<HloAttribute> ParseAttributes() {
    std::vector<HloAttribute> attributes;
    while (in_.Accept(',')) {
      const std::string_view key = in_.Word("an attribute's name");
      in_.Expect('=');
      attributes.push_back({key, in_});
      SkipValue(in_);
    }
    return attributes;
  }

  void ParseHeader() {
    if (!in_.AcceptWord("HloModule")) return;
    Name();
    for (HloAttribute& attribute : ParseAttributes()) {
      if (attribute.key == "input_output_alias" || attribute.key == "buffer_donor") donations_.push_back(attribute);
      if (attribute.key != "num_partitions" && attribute.key != "replica_count") continue;
      const ir::Location place = attribute.value.Here();
      if (const int64 count = attribute.value.Integer(); count > 1) {
        UnsupportedAt(place, "programs for several devices ({}={}) are not supported", attribute.key, count);
      }
    }
  }

  // "{1,0}" picks an array from nested tuples. Gives its number, depth first.
  static int64 ParseArrayPath(Scanner& in, const Shape& whole, Dims path = {}) {
    const ir::Location place = in.Here();
    in.Expect('{');
    in.ListUntil('}', [&] { path.push_back(in.Integer()); });
    const Shape* shape = &whole;
    int64 number = 0;
    for (const int64 step : path) {
      if (step < 0 || step >= std::ssize(shape->tuple_shapes()))
        FailAt(place, "{} has no element {}", ToString(*shape), step);
      for (int64 i = 0; i < step; ++i) number += std::ssize(Leaves(shape->tuple_shapes()[i]));
      shape = &shape->tuple_shapes()[step];
    }
    if (shape->is_tuple()) FailAt(place, "an alias names the tuple {}, expected an array", ToString(*shape));
    return number;
  }

  // "{ {result}: (parameter, {array}, may-alias), ... }", or for donors without the results.
  static void ParseDonations(HloAttribute attribute, DeviceProgram& program) {
    Scanner& in = attribute.value;
    const Shape parameters = ShapeUtil::MakeTupleShape(ir::ShapesOf(program.graph->parameters()));
    in.Expect('{');
    in.ListUntil('}', [&] {
      const int64 result = in.Peek() == '{' ? ParseArrayPath(in, program.graph->root()->shape) : -1;
      in.Accept(':');
      in.Expect('(');
      const int64 parameter = in.Integer();
      in.Expect(',');
      program.donations.push_back({ParseArrayPath(in, parameters, {parameter}), result});
      if (in.Accept(',')) in.Word("may-alias or must-alias");
      in.Expect(')');
    });
  }

  std::shared_ptr<const std::string> File(const std::string& name) {
    std::shared_ptr<const std::string>& file = files_[name];
    if (!file) file = std::make_shared<const std::string>(name);
    return file;
  }

  // The place that "{key=value ...}" gives, in an instruction's metadata or in a row of the tables that it refers to.
  ir::Location ParsePlace(Scanner& in) {
    const auto small = [&] {
      return static_cast<int>(std::clamp<int64>(in.Integer(), 0, std::numeric_limits<int>::max()));
    };
    ir::Location place;
    in.Expect('{');
    while (!in.Accept('}')) {
      const std::string_view key = in.Word("a field's name");
      in.Expect('=');
      if (key == "source_file") {
        place.file = File(in.String(/*octal_escapes=*/true));
      } else if (key == "file_name_id") {
        place.file = file_names_[in.Integer()];
      } else if (key == "source_line" || key == "line") {
        place.line = small();
      } else if (key == "source_column" || key == "column") {
        place.column = small();
      } else if (key == "file_location_id" || key == "stack_frame_id") {
        const ir::Location& known = (key == "stack_frame_id" ? stack_frames_ : file_locations_)[in.Integer()];
        if (known.file) place = known;
      } else {
        SkipValue(in);
      }
      in.Accept(',');
    }
    return place;
  }

  bool ParseTable() {
    const std::string_view table = in_.PeekWord();
    if (table != "FileNames" && table != "FunctionNames" && table != "FileLocations" && table != "StackFrames") {
      return false;
    }
    in_.Word("");
    while (in_.AtInteger()) {
      const int64 id = in_.Integer();
      if (table == "FileNames") {
        file_names_[id] = File(in_.String(/*octal_escapes=*/true));
      } else if (table == "FunctionNames") {
        in_.RawString();
      } else {
        const ir::Location place = ParsePlace(in_);
        (table == "StackFrames" ? stack_frames_ : file_locations_)[id] = place;
      }
    }
    return true;
  }

  ir::GraphPtr ParseComputation(std::string_view name, bool is_entry, const ir::Location& place) {
    std::optional<Shape> declared;
    if (in_.Peek() == '(') {
      in_.SkipBrackets();  // the parameter instructions say the same
      in_.Expect("->");
      declared = WithDefaultLayout(ParseHloShape(in_));
    }
    ir::Builder b{std::string(name)};
    Definitions definitions;
    Value root = nullptr;
    Value last = nullptr;
    in_.Expect('{');
    do {
      const bool is_root = in_.AcceptWord("ROOT");
      if (is_root && root != nullptr) FailAt(in_.Here(), "there is a second ROOT");
      last = ParseInstruction(b, definitions, is_entry);
      if (is_root) root = last;
    } while (!in_.Accept('}'));
    ParseAttributes();
    if (root == nullptr) root = last;
    if (declared && *declared != root->shape) {
      FailAt(place, "it is declared to return {}, but its root is {}", ToString(*declared), ToString(root->shape));
    }
    try {
      return b.Finish(root);
    } catch (const Error& error) {
      RethrowAt(error, place);
    }
  }

  void ParseOperand(ir::Builder& b, HloInstruction& instruction, const Definitions& definitions) {
    const std::optional<Shape> shape = AtShape(in_) ? std::optional(ParseHloShape(in_)) : std::nullopt;
    const ir::Location place = in_.Here();
    const std::string_view name = Name();
    const auto found = definitions.find(name);
    if (found == definitions.end()) FailAt(place, "%{} is not defined", Excerpt(name));
    Value value = found->second.value;
    const Shape* declared = &found->second.shape;
    while (in_.Accept('#')) {  // short for get-tuple-element
      const int64 index = in_.Integer();
      value = b.Element(value, index);
      declared = &declared->tuple_shapes()[index];
    }
    if (shape && !ShapeUtil::Compatible(*shape, *declared)) {
      FailAt(place, "%{} is {}, but is used as {}", Excerpt(name), ToString(*declared), ToString(*shape));
    }
    instruction.operands.push_back(value);
    instruction.operand_shapes.push_back(declared);
  }

  Literal ParseConstant(const Shape& shape) {
    if (!shape.is_tuple()) return ParseElements(in_, shape, '{', '}');
    std::vector<Literal> elements;
    in_.Expect('(');
    for (const Shape& element : shape.tuple_shapes()) {
      if (!elements.empty()) in_.Expect(',');
      if (in_.Peek() != '(' && AtShape(in_)) ParseHloShape(in_);
      elements.push_back(ParseConstant(element));
    }
    in_.Expect(')');
    return Literal::Tuple(std::move(elements));
  }

  static Value EmitConstant(ir::Builder& b, Literal literal) {
    if (!literal.shape().is_tuple()) return b.Constant(std::move(literal));
    ir::Values elements;
    for (int64 i = 0; i < std::ssize(literal.shape().tuple_shapes()); ++i) {
      elements.push_back(EmitConstant(b, literal.element(i)));
    }
    return b.Tuple(elements);
  }

  Value ParseInstruction(ir::Builder& b, Definitions& definitions, bool in_entry) {
    const ir::Location place = in_.Here();
    if (++instruction_count_ > kMaxInstructions) {
      throw PlacedError(StatusCode::kResourceExhausted, place,
                        fmt::format("the program has more than the limit of {} instructions", kMaxInstructions));
    }
    const std::string_view name = Name();
    in_.Expect('=');
    HloInstruction instruction{.shape = ParseHloShape(in_), .calls = calls_};
    instruction.opcode = in_.Word("an operation");
    ir::Location source;
    try {
      RequireKnownOpcode(instruction.opcode);
      b.set_location(place);
      in_.Expect('(');
      std::optional<int64> number;
      std::optional<Literal> literal;
      if (instruction.opcode == "parameter") number = in_.Integer();
      if (instruction.opcode == "constant") literal = ParseConstant(instruction.shape);
      if (number || literal) {
        in_.Expect(')');
      } else {
        in_.ListUntil(')', [&] { ParseOperand(b, instruction, definitions); });
      }
      instruction.attributes = ParseAttributes();
      if (Scanner* metadata = instruction.Find("metadata")) source = ParsePlace(*metadata);
      if (source.file) b.set_location(source);

      const Shape plain = WithDefaultLayout(instruction.shape);
      Value value = nullptr;
      if (number) {
        Scanner* own_name = instruction.Find("name");
        value = b.Emit(ir::Op::kParameter, {},
                       ir::ParameterInfo{*number, in_entry ? instruction.shape : plain,
                                         own_name != nullptr ? own_name->String(/*octal_escapes=*/true) : ""});
      } else {
        value = literal ? EmitConstant(b, std::move(*literal)) : ConvertInstruction(b, instruction, computations_);
      }
      RequireAttributesUsed(instruction);
      if (value->shape != plain)
        Fail("it is declared as {}, but its operands give {}", ToString(plain), ToString(value->shape));
      if (!definitions.try_emplace(name, Definition{value, std::move(instruction.shape)}).second) {
        Fail("%{} is defined twice", Excerpt(name));
      }
      return value;
    } catch (const Error& error) {
      RethrowAt(error, place, instruction.opcode, source);
    }
  }

  Scanner in_;
  CustomCalls calls_;
  std::vector<HloAttribute> donations_;  // read once the entry is known
  HloComputations computations_;
  std::unordered_map<std::string, std::shared_ptr<const std::string>> files_;
  std::unordered_map<int64, std::shared_ptr<const std::string>> file_names_;
  std::unordered_map<int64, ir::Location> file_locations_;
  std::unordered_map<int64, ir::Location> stack_frames_;
  int64 instruction_count_ = 0;
};

}  // namespace

DeviceProgram ParseHlo(std::string_view text, const std::string& file_name, const std::string& entry,
                       CustomCalls calls) {
  return Parser(text, file_name, calls).Parse(entry);
}

}  // namespace ingot::formats
