#include "aot/header.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "base/error.h"

namespace ingot::aot {
namespace {

constexpr std::string_view kPoolHeader =
#include "ingot_pool.h.inc"
    ;

constexpr std::string_view kHeader = R"(/* {name}, compiled ahead of time by Ingot for {machine}.
 * Link its object file and libm. It allocates nothing and keeps no state, so threads may run it at once, each with
 * scratch of its own. */
#ifndef INGOT_MODEL_{name}_H
#define INGOT_MODEL_{name}_H

#include <stddef.h>
#include <stdint.h>
{mapping_includes}
#define {NAME}_MAX_THREADS {threads} /* further workers of a pool stay unused */
#define {NAME}_SCRATCH_BYTES {scratch} /* for that many workers; align it to 64 bytes */

/* Arrays are dense and row-major, with their elements' alignment. A result must not overlap another array, unless it is
 * said here that it may be an argument. That is then updated in place. */
{arrays}#ifdef __cplusplus
extern "C" {{
#endif

{pool}
/* Whether this processor has the instructions that {name} uses. */
int {name}_supported(void);
{weights}
/* With a NULL pool it runs on this thread, and gives the same bits. Returns 0 when done, {no_scratch} if it needs scratch and
 * has NULL, {bad_input} if a check of its inputs fails, as for an index out of range, {bad_size} if a size is outside its
 * range, or else the status of a function that the application supplied. */
{functions}{imports}
#ifdef __cplusplus
}}

extern "C++" {{
{includes}#include <memory>

/* Owns the scratch for one run at a time. */
class {name}_model {{
 public:
  explicit {name}_model({weights_parameter}const ingot_pool* pool = nullptr)
      : memory_(new unsigned char[{NAME}_SCRATCH_BYTES + size_t(64)]), pool_(pool){keep_weights} {{}}

  static bool supported() {{ return {name}_supported() != 0; }}
  void* scratch() const {{ return memory_.get() + (0 - reinterpret_cast<uintptr_t>(memory_.get())) % 64; }}
{methods}
 private:
  std::unique_ptr<unsigned char[]> memory_;
  const ingot_pool* pool_;
{weights_member}}};
}}
#endif

#endif
)";

constexpr std::string_view kMethod = R"(
  int {method}({parameters}) {{
    const void* const args[] = {{{arguments}nullptr}};
    void* const results[] = {{{results}nullptr}};
    return {symbol}({weights}args, results, scratch(), pool_);
  }}
)";

constexpr std::string_view kMappingIncludes = R"(#ifndef __wasm__
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>
#endif
)";

constexpr std::string_view kWeights = R"(
/* The bytes of the file of weights that was written with this header. */
typedef struct {name}_weights {name}_weights;
#define {NAME}_WEIGHTS_BYTES {bytes}
#define {NAME}_UNREADABLE_WEIGHTS ({unreadable}) /* errno says why */
#define {NAME}_OTHER_WEIGHTS ({other}) /* not the file of this very compilation; runs return it too */
#define {NAME}_DAMAGED_WEIGHTS ({damaged})

/* Reads all of a file that is in memory, aligned to 64 bytes. Returns 0 if it is whole, or else one of the last two. */
int {name}_check_weights(const void* file, size_t bytes);

#ifndef __wasm__
/* Maps the file and checks it. Returns 0, or else one of the three and sets *weights to NULL. */
static inline int {name}_map_weights(const char* path, const {name}_weights** weights) {{
  const int file = open(path, O_RDONLY);
  const off_t bytes = file < 0 ? -1 : lseek(file, 0, SEEK_END);
  void* const start = bytes <= 0 ? MAP_FAILED : mmap(NULL, (size_t)bytes, PROT_READ, MAP_PRIVATE, file, 0);
  const int status = start != MAP_FAILED ? {name}_check_weights(start, (size_t)bytes)
                     : bytes == 0        ? {NAME}_OTHER_WEIGHTS
                                         : {NAME}_UNREADABLE_WEIGHTS;
  if (file >= 0) close(file);
  if (status != 0 && start != MAP_FAILED) munmap(start, (size_t)bytes);
  *weights = status == 0 ? (const {name}_weights*)start : NULL;
  return status;
}}

static inline void {name}_unmap_weights(const {name}_weights* weights) {{
  if (weights != NULL) munmap((void*)(uintptr_t)weights, {NAME}_WEIGHTS_BYTES);
}}
#endif
)";

constexpr std::string_view kImports = R"(
/* The application defines these. Each is called on the thread that called run, with that run's scratch to tell runs
 * apart. It returns 0, or any other status to end the run. */
)";

// Without what could end a comment, start one, or be a trigraph.
std::string ForComment(std::string_view text, size_t longest = 200) {
  std::string safe(text.substr(0, longest));
  std::ranges::replace_if(
      safe, [](unsigned char c) { return c < ' ' || c > '~' || c == '*' || c == '?' || c == '\\'; }, '_');
  return safe;
}

// A type that C++ lacks is given as the unsigned integer that holds its bits.
std::string CppType(PrimitiveType type) {
  if (type == PRED) return "bool";
  if (type == F32 || type == F64) return type == F32 ? "float" : "double";
  if (IsComplex(type)) return "std::complex<" + CppType(RealTypeOf(type)) + ">";
  return fmt::format("{}int{}_t", IsSigned(type) && InfoOf(type).bits >= 8 ? "" : "u", 8 * ByteWidth(type));
}

// The declarations that the pool's header shares with every model's.
std::string_view PoolDeclarations() {
  const std::string_view rest = kPoolHeader.substr(kPoolHeader.find("#ifndef INGOT_POOL_DEFINED"));
  constexpr std::string_view kEnd = "#endif\n";
  return rest.substr(0, rest.find(kEnd) + kEnd.size());
}

std::string ImportsText(const std::vector<Import>& imports) {
  const auto list = [](const std::vector<Shape>& shapes) { return ToString(ShapeUtil::MakeTupleShape(shapes)); };
  std::string text(imports.empty() ? "" : kImports);
  for (const Import& import : imports) {
    const ir::HostCallSite& site = import.site;
    std::string aliases;
    for (size_t i = 0; i < site.aliases.size(); ++i) {
      if (site.aliases[i] >= 0) aliases += fmt::format(", result {} is operand {}", i, site.aliases[i]);
    }
    text += fmt::format(
        "\n/* {}operands {}, results {}{}{} */\n"
        "int {}(void* scratch, const void* const* operands, void* const* results);\n",
        site.name.empty() ? "" : ForComment(site.name) + ": ", list(import.operands), list(import.results), aliases,
        site.config.empty() ? "" : ", settings " + ForComment(site.config, site.config.size()), import.symbol);
  }
  return text;
}

// The places where one list of arrays shows.
struct ArraysText {
  // `word` starts every identifier, which keeps the program's names from being keywords or macros.
  ArraysText(const std::vector<Array>& arrays, const std::string& model, const std::string& word, const char* qualifier,
             const Dims& donors = {}) {
    const std::string macro = Upper(model + "_" + word);
    macros = fmt::format("#define {}_COUNT {}\n", macro, arrays.size());
    for (size_t i = 0; i < arrays.size(); ++i) {
      const auto& [shape, name, sizes] = arrays[i];
      const std::string type =
          sizes.empty() ? ToString(shape)
                        : ForComment(fmt::format("{}[{}]", InfoOf(shape.element_type()).name, fmt::join(sizes, ",")));
      const std::string identifier = Identifier(fmt::format("{}{} {}", word, i, name));
      macros += fmt::format("#define {}{}_BYTES {} /* {}s[{}]: {}{}{} */\n", macro, i, ByteSize(shape), word, i,
                            name.empty() ? "" : ForComment(name) + ", ", type,
                            i < donors.size() && donors[i] >= 0 ? fmt::format("; may be args[{}]", donors[i]) : "");
      parameters.push_back(
          fmt::format("\n      {}{}* {} /* {} */", qualifier, CppType(shape.element_type()), identifier, type));
      values += identifier + ", ";
      has_complex = has_complex || IsComplex(shape.element_type());
    }
  }

  std::string macros;
  std::vector<std::string> parameters;
  std::string values;
  bool has_complex = false;
};

}  // namespace

std::string HeaderText(const Interface& interface) {
  using fmt::arg;
  const std::string& name = interface.name;
  const auto with_file = [&](std::string_view text) { return interface.weights_file ? std::string(text) : ""; };
  const std::string weights_parameter = with_file(fmt::format("const {}_weights* weights, ", name));
  std::string macros;
  std::string functions;
  std::string methods;
  bool has_complex = false;
  for (const EntryInterface& entry : interface.entries) {
    const ArraysText arguments(entry.arguments, interface.StemOf(entry), "arg", "const ");
    const ArraysText results(entry.results, interface.StemOf(entry), "result", "", entry.donors);
    const std::vector<std::string> parameters = Joined(arguments.parameters, results.parameters);
    if (entry.variants)
      macros += "/* Arrays are dense at the sizes that a run is given. These bytes are for the largest. */\n";
    macros += arguments.macros + results.macros + "\n";
    functions +=
        fmt::format("int {}({}const void* const* args, void* const* results, void* scratch, const ingot_pool* pool);\n",
                    interface.RunSymbol(entry), weights_parameter);
    methods += fmt::format(fmt::runtime(kMethod), arg("method", entry.name.empty() ? "run" : "run_" + entry.name),
                           arg("parameters", fmt::to_string(fmt::join(parameters, ","))),
                           arg("arguments", arguments.values), arg("results", results.values),
                           arg("symbol", interface.RunSymbol(entry)), arg("weights", with_file("weights_, ")));
    has_complex = has_complex || arguments.has_complex || results.has_complex;
  }
  const std::string weights = fmt::format(fmt::runtime(kWeights), arg("name", name), arg("NAME", Upper(name)),
                                          arg("bytes", interface.weights_file.value_or(WeightsHead()).file_bytes),
                                          arg("unreadable", int{kUnreadableWeights}), arg("other", int{kOtherWeights}),
                                          arg("damaged", int{kDamagedWeights}));
  return fmt::format(
      fmt::runtime(kHeader), arg("name", name), arg("NAME", Upper(name)), arg("machine", ForComment(interface.machine)),
      arg("threads", interface.max_threads), arg("scratch", interface.scratch_bytes), arg("arrays", macros),
      arg("pool", PoolDeclarations()), arg("no_scratch", int{kNoScratch}), arg("bad_input", int{kBadInput}),
      arg("bad_size", int{kBadSize}), arg("functions", functions), arg("imports", ImportsText(interface.imports)),
      arg("includes", has_complex ? "#include <complex>\n" : ""), arg("methods", methods),
      arg("mapping_includes", with_file(kMappingIncludes)), arg("weights", with_file(weights)),
      arg("weights_parameter", weights_parameter), arg("keep_weights", with_file(", weights_(weights)")),
      arg("weights_member", with_file(fmt::format("  const {}_weights* weights_;\n", name))));
}

std::string_view PoolHeaderText() { return kPoolHeader; }

}  // namespace ingot::aot
