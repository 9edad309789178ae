// Reads a module's declarations and resolves its names. Statement decodes the instructions.
#include <algorithm>
#include <cstring>
#include <unordered_map>

#include "lexer.h"
#include "simulator.h"
#include "statement.h"

namespace simulator {
namespace {

struct Declaration {
  std::string name;
  Space space;
  Type type;
  size_t alignment = 0;
  size_t size = 0;
  bool is_unsized = false;
};

class Parser {
 public:
  Parser(std::string_view text, Memory& memory, Program& program)
      : text_(text), lexer_(text), memory_(memory), program_(program) {}

  void ParseModule() {
    while (!lexer_.Peek().empty()) {
      const std::string_view word = lexer_.Next();
      if (word == ".version" || word == ".target") {
        lexer_.Next();
      } else if (word == ".address_size") {
        lexer_.Expect("64");
      } else if (word == ".entry") {
        ParseKernel();
      } else if (word == ".global" || word == ".const") {
        ParseGlobal();
      } else if (word == ".shared") {
        const Declaration declaration = ParseDeclaration(Space::kShared);
        module_shared_[declaration.name] = declaration;
        lexer_.Expect(";");
      } else if (word != ".visible" && word != ".extern" && word != ".weak") {
        lexer_.Fail("unknown directive " + std::string(word));
      }
    }
  }

 private:
  struct Scope {
    std::unordered_map<std::string, Operand> names;
    std::unordered_map<std::string_view, uint32_t> labels;
    std::unordered_map<std::string_view, std::vector<std::string_view>> target_lists;
    // Instructions and their targets. Those that are not in this scope pass to the one around it.
    std::vector<std::pair<size_t, std::string_view>> branches;
  };

  Kernel& kernel() { return program_.kernels.back(); }

  Declaration ParseDeclaration(Space space) {
    Declaration declaration{.space = space};
    bool is_pointer = false;  // if so, the space and the alignment that follow are those of what it points to
    while (lexer_.Peek().starts_with('.')) {
      const std::string_view word = lexer_.Next().substr(1);
      if (word == "align" || (word.starts_with("ptr") && word.ends_with(".align"))) {
        const size_t alignment = lexer_.Number().value;
        if (word == "align" && !is_pointer) declaration.alignment = alignment;
      } else if (const std::optional<Type> type = TypeNamed(word)) {
        declaration.type = *type;
      } else if (word == "ptr" || (is_pointer && SpaceNamed(word))) {
        is_pointer = true;
      } else {
        lexer_.Fail("unknown attribute ." + std::string(word));
      }
    }
    declaration.name = lexer_.Next();
    declaration.size = declaration.type.bits / (declaration.type.is_pair ? 4 : 8);
    if (declaration.size == 0) lexer_.Fail(declaration.name + " has no type");
    declaration.alignment = std::max(declaration.alignment, declaration.size);
    while (lexer_.Accept("[")) {
      declaration.is_unsized = lexer_.Peek() == "]";
      declaration.size *= declaration.is_unsized ? 0 : lexer_.Number().value;
      lexer_.Expect("]");
    }
    return declaration;
  }

  void ParseGlobal() {
    const Declaration declaration = ParseDeclaration(Space::kGlobal);
    const uint64_t start = program_.allocations.emplace_back(memory_.Allocate(declaration.size));
    scopes_[0].names[declaration.name] = {Operand::kInteger, start};
    std::vector<std::byte>& bytes = memory_.Near(start)->bytes;
    std::ranges::fill(bytes, std::byte{0});
    if (lexer_.Accept("=")) {
      const bool is_list = lexer_.Accept("{");
      const size_t width = declaration.type.bits / 8;
      size_t offset = 0;
      do {
        const uint64_t value = BitsOf(lexer_.Number(), declaration.type);
        if (offset + width > bytes.size()) lexer_.Fail(declaration.name + " has too many values");
        std::memcpy(&bytes[offset], &value, width);
        offset += width;
      } while (lexer_.Accept(","));
      if (is_list) lexer_.Expect("}");
    }
    lexer_.Expect(";");
  }

  // A variable gets no more alignment than it asks for, so that relying on more shows. All unsized arrays are one.
  Operand Place(const Declaration& declaration) {
    std::vector<Variable>& variables = kernel().variables;
    const auto dynamic = std::ranges::find(variables, true, &Variable::is_dynamic);
    if (declaration.is_unsized && dynamic != variables.end()) return {Operand::kInteger, dynamic->start};
    if (declaration.size >> (kVariableShift - 1) != 0) lexer_.Fail(declaration.name + " is too large");
    const uint64_t start = ((variables.size() + 1) << kVariableShift) + declaration.alignment;
    variables.push_back({declaration.space, start, declaration.size, declaration.is_unsized});
    if (declaration.space == Space::kShared) kernel().static_shared_bytes += declaration.size;
    return {Operand::kInteger, start};
  }

  void ParseKernel() {
    program_.kernels.push_back({.name = std::string(lexer_.Next()), .source = text_});
    registers_.emplace(kernel());
    scopes_.emplace_back();
    lexer_.Expect("(");
    while (lexer_.Accept(".param")) {
      const Declaration declaration = ParseDeclaration(Space::kParameter);
      const size_t start = (kernel().parameter_bytes + declaration.alignment - 1) & -declaration.alignment;
      kernel().parameters.push_back({Space::kParameter, start, declaration.size});
      kernel().parameter_bytes = start + declaration.size;
      scopes_.back().names[declaration.name] = {Operand::kInteger, start};
      lexer_.Accept(",");
    }
    lexer_.Expect(")");
    while (!lexer_.Accept("{")) ParseKernelDirective();
    ParseBlock();
    if (!scopes_.back().branches.empty()) lexer_.Fail("no label " + std::string(scopes_.back().branches[0].second));
    scopes_.pop_back();
    kernel().code.push_back({.flow = Flow::kExit});
    if (kernel().code.size() >> Access::kInstructionBits != 0) lexer_.Fail(kernel().name + " is too long");
  }

  void ParseKernelDirective() {
    const std::string_view word = lexer_.Next();
    if (word != ".maxntid" && word != ".reqntid" && word != ".minnctapersm" && word != ".maxnreg")
      lexer_.Fail("unknown directive " + std::string(word));
    uint32_t product = lexer_.Number().value;
    while (lexer_.Accept(",")) product *= lexer_.Number().value;
    if (word == ".maxntid") kernel().most_threads = std::min(product, kernel().most_threads);
    if (word == ".reqntid") kernel().required_threads = product;
  }

  void ParseBlock() {
    scopes_.emplace_back();
    while (!lexer_.Accept("}")) ParseStatement();
    const Scope scope = std::move(scopes_.back());
    scopes_.pop_back();
    for (const auto& branch : scope.branches) {
      if (const auto label = scope.labels.find(branch.second); label != scope.labels.end()) {
        kernel().code[branch.first].number = label->second;
      } else {
        scopes_.back().branches.push_back(branch);
      }
    }
  }

  void ParseStatement() {
    Instruction common{.line = lexer_.line()};
    if (lexer_.Accept("@")) {
      const Operand guard = ParseOperand();
      if (guard.bits != 1) lexer_.Fail("a guard is not a predicate");
      common.guard = guard.slot;
      common.is_guard_negated = guard.is_negated;
    }
    const std::string_view word = lexer_.Next();
    if (word == "{") return ParseBlock();
    if (lexer_.Accept(":")) return ParseLabel(word);
    if (word == ".reg" || word.starts_with(".reg.")) {
      ParseRegisters(word == ".reg" ? lexer_.Next().substr(1) : word.substr(std::strlen(".reg.")));
    } else if (word == ".shared" || word == ".local") {
      const Declaration declaration = ParseDeclaration(*SpaceNamed(word.substr(1)));
      scopes_.back().names[declaration.name] = Place(declaration);
    } else if (word == ".pragma") {
      lexer_.Next();
    } else if (word == "bra" || word == "bra.uni") {
      common.starts_statement = true;
      EmitBranch(common, lexer_.Next());
    } else if (word == "brx.idx" || word == "brx.idx.uni") {
      ParseIndexedBranch(common);
    } else {
      std::vector<Operand> operands;
      if (lexer_.Peek() != ";") operands = ParseOperands();
      Statement(word, std::move(operands), common, kernel(), *registers_).Decode();
    }
    lexer_.Expect(";");
  }

  void ParseLabel(std::string_view name) {
    if (!lexer_.Accept(".branchtargets")) {
      scopes_.back().labels[name] = kernel().code.size();
      return;
    }
    do {
      scopes_.back().target_lists[name].push_back(lexer_.Next());
    } while (lexer_.Accept(","));
    lexer_.Expect(";");
  }

  void EmitBranch(Instruction branch, std::string_view target) {
    branch.flow = Flow::kBranch;
    scopes_.back().branches.emplace_back(kernel().code.size(), target);
    kernel().code.push_back(branch);
  }

  // As a chain of comparisons, with a trap for an index that is out of range.
  void ParseIndexedBranch(const Instruction& common) {
    const Operand index = ParseOperand();
    lexer_.Expect(",");
    const auto targets = scopes_.back().target_lists.find(lexer_.Next());
    if (common.guard != kSink || targets == scopes_.back().target_lists.end()) lexer_.Fail("unknown form of brx.idx");
    const Operand chosen = {Operand::kRegister, 0, registers_->Add(1), 1};
    for (size_t i = 0; i < targets->second.size(); ++i) {
      Statement("setp.eq.u32", {chosen, index, {Operand::kInteger, i}}, common, kernel(), *registers_).Decode();
      kernel().code.back().starts_statement = i == 0;
      EmitBranch({.guard = chosen.slot, .line = common.line}, targets->second[i]);
    }
    Statement("trap", {}, common, kernel(), *registers_).Decode();
  }

  void ParseRegisters(std::string_view type_name) {
    const std::optional<Type> type = TypeNamed(type_name);
    if (!type) lexer_.Fail("unknown type " + std::string(type_name));
    const int bits = type->bits * (type->is_pair ? 2 : 1);
    // A register gets its slot when it is first used, since many never are.
    const Operand unused = {Operand::kRegister, 0, kSink, bits};
    do {
      const std::string name(lexer_.Next());
      if (lexer_.Accept("<")) {
        for (uint64_t i = lexer_.Number().value; i-- > 0;) scopes_.back().names[name + std::to_string(i)] = unused;
        lexer_.Expect(">");
      } else {
        scopes_.back().names[name] = unused;
      }
    } while (lexer_.Accept(","));
  }

  std::vector<Operand> ParseOperands() {
    std::vector<Operand> operands;
    do {
      operands.push_back(ParseOperand());
      if (lexer_.Accept("|")) operands.back() = {.kind = Operand::kList, .parts = {operands.back(), ParseOperand()}};
    } while (lexer_.Accept(","));
    return operands;
  }

  Operand ParseOperand() {
    if (lexer_.IsAtNumber()) return lexer_.Number();
    if (lexer_.Accept("_")) return {Operand::kRegister};
    if (lexer_.Accept("{")) {
      Operand list = {.kind = Operand::kList, .parts = ParseOperands()};
      lexer_.Expect("}");
      return list;
    }
    if (lexer_.Accept("[")) {
      Operand address = {.kind = Operand::kAddress, .parts = {ParseOperand()}};
      if (lexer_.Accept("+") || lexer_.Peek() == "-") address.value = lexer_.Number().value;
      lexer_.Expect("]");
      return address;
    }
    const bool is_negated = lexer_.Accept("!");
    Operand named = Resolve(std::string(lexer_.Next()));
    named.is_negated = is_negated;
    if (named.kind == Operand::kInteger && lexer_.Accept("+")) named.value += lexer_.Number().value;
    return named;
  }

  Operand Resolve(const std::string& name) {
    for (size_t depth = scopes_.size(); depth-- > 0;) {
      const auto found = scopes_[depth].names.find(name);
      if (found == scopes_[depth].names.end()) continue;
      Operand& operand = found->second;
      if (operand.kind == Operand::kRegister && operand.slot == kSink) operand.slot = registers_->Add(operand.bits);
      return operand;
    }
    const auto shared = module_shared_.find(name);
    return scopes_[1].names[name] = shared != module_shared_.end() ? Place(shared->second) : AddSpecial(name);
  }

  Operand AddSpecial(const std::string& name) {
    if (name == "WARP_SZ") return {Operand::kInteger, kLanes};
    const size_t axis = std::string_view("xyz").find(name.back());
    const bool has_axis = axis != std::string_view::npos;
    for (const auto& [known, kind] : {std::pair("%tid.", Special::kThread),
                                      {"%ntid.", Special::kBlockSize},
                                      {"%ctaid.", Special::kGroup},
                                      {"%nctaid.", Special::kGridSize},
                                      {"%laneid", Special::kLane},
                                      {"%warpid", Special::kWarp},
                                      {"%lanemask_lt", Special::kLanesBelow},
                                      {"%lanemask_le", Special::kLanesUpTo}}) {
      if (name.substr(0, name.size() - (has_axis ? 1 : 0)) != known) continue;
      kernel().specials.push_back({registers_->Add(32), kind, has_axis ? static_cast<int>(axis) : 0});
      return {Operand::kRegister, 0, kernel().specials.back().slot, 32};
    }
    lexer_.Fail("unknown name " + name);
  }

  std::string_view text_;
  Lexer lexer_;
  Memory& memory_;
  Program& program_;
  std::vector<Scope> scopes_ = std::vector<Scope>(1);  // the module's, the kernel's, then those of its blocks
  std::unordered_map<std::string, Declaration> module_shared_;
  std::optional<Registers> registers_;
};

}  // namespace

Module::Module(std::string ptx, Memory& memory) : ptx_(std::move(ptx)), memory_(memory) {
  Parser(ptx_, memory, program_).ParseModule();
}

Module::~Module() {
  for (const uint64_t start : program_.allocations) memory_.Free(start);
}

const Kernel* Module::Find(const std::string& name) const {
  const auto found = std::ranges::find(program_.kernels, name, &Kernel::name);
  return found == program_.kernels.end() ? nullptr : &*found;
}

}  // namespace simulator
