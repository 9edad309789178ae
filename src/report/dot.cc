// Diagrams in Graphviz's language.
#include <fmt/core.h>

#include "report/diagrams.h"

namespace ingot::report {
namespace {

// Graphviz gives a meaning to backslashes and to HTML entities in a label.
std::string DotEscaped(std::string_view text) {
  std::string escaped;
  for (const char c : text) {
    if (c == '"' || c == '\\') escaped += '\\';
    escaped += static_cast<unsigned char>(c) < ' ' ? ' ' : c;
    if (c == '&') escaped += "amp;";
  }
  return escaped;
}

}  // namespace

std::string ToDot(const std::vector<Diagram>& diagrams) {
  const auto is_drawn = [&](size_t d) { return diagrams[d].is_code && !diagrams[d].boxes.empty(); };
  std::string clusters;
  std::string links;
  for (size_t d = 0; d < diagrams.size(); ++d) {
    if (!is_drawn(d)) continue;
    clusters += fmt::format("  subgraph cluster{} {{\n    label=\"{}\";\n", d, DotEscaped(diagrams[d].name));
    for (size_t b = 0; b < diagrams[d].boxes.size(); ++b) {
      const Box& box = diagrams[d].boxes[b];
      const std::string colour =
          box.kernels.size() == 1 ? fmt::format(", fillcolor=\"/set312/{}\"", box.kernels[0] % 12 + 1) : "";
      clusters +=
          fmt::format("    n{}_{} [label=\"{}\\n{}\", tooltip=\"{} {}\"{}];\n", d, b, DotEscaped(box.title),
                      DotEscaped(box.shape), DotEscaped(box.location.ToString()), DotEscaped(box.detail), colour);
      for (int input : box.inputs) clusters += fmt::format("    n{0}_{1} -> n{0}_{2};\n", d, input, b);
      for (int region : box.regions) {
        if (is_drawn(region))
          links += fmt::format("  n{0}_{1} -> n{2}_{3} [style=dashed, ltail=cluster{0}];\n", region,
                               diagrams[region].boxes.size() - 1, d, b);
      }
    }
    clusters += "  }\n";
  }
  return "digraph {\n  compound=true;\n  fontname=sans;\n"
         "  node [shape=box, style=\"rounded,filled\", fillcolor=white, fontname=sans, fontsize=10];\n" +
         clusters + links + "}\n";
}

}  // namespace ingot::report
