#include "formats/program.h"

#include "base/limits.h"
#include "formats/encodings.h"
#include "formats/files.h"
#include "formats/hlo_parser.h"
#include "formats/mlir/bytecode_parser.h"
#include "formats/mlir/convert.h"
#include "formats/mlir/text_parser.h"
#include "formats/onnx/reader.h"
#include "formats/scanner.h"

namespace ingot::formats {
namespace {

// Refuses what is not a program, and returns text in a form that the scanner reads.
std::string_view PlainText(std::string_view text, const std::string& file_name, std::string& storage) {
  if (std::ssize(text) > kMaxProgramBytes) TooLarge("{}: the program is larger than the limit of 2 GiB", file_name);
  if (mlir::IsBytecode(text)) return text;
  if (text.starts_with("\x93NUMPY") || text.starts_with("PK\x03\x04")) {
    Fail("{}: this file holds arrays, but a program was expected", file_name);
  }
  if (const Status status = Guard([&] { RefuseStandIns(text); }); !status.ok())
    Fail("{}: {}", file_name, status.message());
  text = AsUtf8(text, file_name, storage);
  if (Scanner(text, file_name).AtEnd()) Fail("{}: the program is empty", file_name);
  return text;
}

// MLIR starts with an operation of a dialect, a module or an alias. HLO starts with a module's or a computation's name.
bool IsHlo(std::string_view text) {
  Scanner in(text, "");
  in.AllowHyphensInWords();
  const bool percent = in.Accept('%');
  const std::string_view word = in.PeekWord();
  if (word.empty() || word == "module" || word == "builtin.module" || word == "func.func") return false;
  if (word == "HloModule" || word == "ENTRY") return true;
  in.Word("");
  return in.Peek() == '{' || (in.Peek() == '(' && (percent || !word.starts_with("stablehlo.")));
}

}  // namespace

DeviceProgram ReadDeviceProgram(std::string_view text, const std::string& file_name, const std::string& entry,
                                CustomCalls calls) {
  std::string storage;
  text = PlainText(text, file_name, storage);
  if (mlir::IsBytecode(text)) return mlir::ConvertEntry(mlir::ParseBytecode(text, file_name), entry, calls);
  if (IsHlo(text)) return ParseHlo(text, file_name, entry, calls);
  return mlir::ConvertEntry(mlir::ParseText(text, file_name), entry, calls);
}

ParsedProgram::ParsedProgram(std::string_view text, std::string file_name, std::string entry, CustomCalls calls)
    : file_name_(std::move(file_name)), entry_(std::move(entry)), calls_(calls) {
  if (onnx::IsModel(text)) {
    if (!entry_.empty() && entry_ != "main") Fail("{}: an ONNX model has no entry '{}'", file_name_, Excerpt(entry_));
    model_ = std::make_shared<const onnx::Model>(onnx::ParseModel(text, file_name_));
    return;
  }
  std::string storage;
  text = PlainText(text, file_name_, storage);
  if (!mlir::IsBytecode(text) && IsHlo(text)) {
    fixed_ = ParseHlo(text, file_name_, entry_, calls);
    return;
  }
  module_ = std::make_shared<const mlir::Module>(mlir::IsBytecode(text) ? mlir::ParseBytecode(text, file_name_)
                                                                        : mlir::ParseText(text, file_name_));
}

std::vector<ir::ParameterInfo> ParsedProgram::OpenParameters() const {
  std::vector<ir::ParameterInfo> parameters;
  if (module_ != nullptr) parameters = DeclaredParameters(*module_, entry_);
  if (std::ranges::none_of(parameters, mlir::HasOpenSizes, &ir::ParameterInfo::shape)) parameters.clear();
  return parameters;
}

DeviceProgram ParsedProgram::Read(const GivenSizes& sizes) const {
  if (model_ != nullptr) return onnx::Read(*model_, {sizes.axes}).program;
  if (module_ == nullptr && !sizes.axes.empty())
    Fail("{}: the program has no axis named '{}'", file_name_, Excerpt(sizes.axes.begin()->first));
  DeviceProgram program = module_ != nullptr ? ConvertEntry(*module_, entry_, calls_, sizes) : fixed_;
  if (const int64 count = program.replicas * program.partitions; count > 1)
    Unsupported("{}: the program is for several devices ({}), and those run only under JAX", file_name_, count);
  return program;
}

DeviceProgram ReadWithSignature(std::string_view text, const std::string& file_name, const std::string& entry,
                                CustomCalls calls, const AxisSizes& axes) {
  return ParsedProgram(text, file_name, entry, calls).Read({axes});
}

ir::GraphPtr ReadProgram(std::string_view text, const std::string& file_name, const std::string& entry,
                         CustomCalls calls) {
  return ReadWithSignature(text, file_name, entry, calls).graph;
}

std::vector<ir::GraphPtr> ReadTests(std::string_view text, const std::string& file_name) {
  std::string storage;
  text = PlainText(text, file_name, storage);
  if (mlir::IsBytecode(text)) return mlir::ConvertTests(mlir::ParseBytecode(text, file_name));
  std::vector<ir::GraphPtr> tests;
  for (int64 line = 1; !text.empty();) {
    // A separator is a comment, so it may stay at the start of the next part.
    const std::string_view part = text.substr(0, text.find("\n// -----", 1));
    if (!Scanner(part, file_name).AtEnd()) {
      const auto more = mlir::ConvertTests(mlir::ParseText(part, file_name, static_cast<int>(line)));
      tests.insert(tests.end(), more.begin(), more.end());
    }
    line += std::ranges::count(part, '\n');
    text.remove_prefix(part.size());
  }
  return tests;
}

}  // namespace ingot::formats
