// The lines of source that locations name.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "ir/graph.h"

namespace ingot::report {

// Numbers the distinct lines.
class SourceLines {
 public:
  struct Line {
    std::string place;  // "file:line"
    std::string text;   // empty if it cannot be had
  };

  // The text must outlive this.
  SourceLines(const std::string& program_name, std::string_view program_text);

  int NumberOf(const ir::Location& location);
  const std::vector<Line>& lines() const { return lines_; }

 private:
  struct File {
    std::string content;
    std::vector<std::string_view> lines;
  };

  const File& FileAt(const std::string& path);

  std::map<std::string, File> files_;
  std::map<std::string, int> numbers_;
  std::vector<Line> lines_;
};

}  // namespace ingot::report
