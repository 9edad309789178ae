#include "report/sources.h"

#include <filesystem>

#include "base/error.h"
#include "formats/files.h"

namespace ingot::report {
namespace {

std::vector<std::string_view> SplitLines(std::string_view text) {
  std::vector<std::string_view> lines;
  for (size_t start = 0; start < text.size(); start += lines.back().size() + 1)
    lines.push_back(text.substr(start, text.find('\n', start) - start));
  return lines;
}

// A program can name any path, and a report gets passed on. So only source code is quoted.
bool IsSourceCode(const std::string& path) {
  std::error_code error;
  const std::filesystem::path real = std::filesystem::canonical(path, error);
  constexpr std::array kEndings = {".py", ".cc", ".cpp", ".cxx", ".h", ".hpp", ".mlir", ".hlo"};
  return !error && std::filesystem::is_regular_file(real, error) &&
         std::ranges::count(kEndings, real.extension().string()) > 0;
}

}  // namespace

SourceLines::SourceLines(const std::string& program_name, std::string_view program_text) {
  const bool is_text = program_text.find('\0') == std::string_view::npos;
  files_[program_name].lines = SplitLines(is_text ? program_text : "");
}

const SourceLines::File& SourceLines::FileAt(const std::string& path) {
  constexpr int64 kMaxBytes = 16 << 20;
  const auto [entry, is_new] = files_.try_emplace(path);
  File& file = entry->second;
  if (is_new && IsSourceCode(path) && Guard([&] { file.content = formats::ReadFile(path, kMaxBytes, "a limit"); }).ok())
    file.lines = SplitLines(file.content);
  return file;
}

int SourceLines::NumberOf(const ir::Location& location) {
  constexpr size_t kMaxLineBytes = 200;
  const auto [entry, is_new] =
      numbers_.try_emplace(ir::Location{location.file, location.line}.ToString(), lines_.size());
  if (!is_new) return entry->second;
  std::string_view text;
  if (location.file != nullptr && location.line > 0) {
    const std::vector<std::string_view>& lines = FileAt(*location.file).lines;
    if (location.line <= std::ssize(lines)) text = lines[location.line - 1];
  }
  text.remove_prefix(std::min(text.find_first_not_of(" \t"), text.size()));
  lines_.push_back({entry->first, std::string(text.substr(0, std::min(text.find('\r'), kMaxLineBytes)))});
  return entry->second;
}

}  // namespace ingot::report
