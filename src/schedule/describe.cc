// Schedules as text.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include "schedule/schedule.h"

namespace ingot::schedule {
namespace {

std::string WordsText(int64 factors) { return factors > 1 ? fmt::format(" and words of {}", factors) : ""; }

struct FormText {
  std::string operator()(std::monostate) const { return ""; }

  std::string operator()(const Nest& nest) const {
    std::vector<std::string> loops;
    for (const LoopAxis& axis : nest.axes) {
      std::string& text = loops.emplace_back(fmt::format("{}{}", axis.extent, axis.reduced ? " reduced" : ""));
      if (axis.width > 1) text += fmt::format(" in vectors of {}", axis.width);
      if (axis.unroll > 1) text += fmt::format(" unrolled by {}", axis.unroll);
      if (axis.transposes) text += " transposed";
      if (axis.parts > 1) text += fmt::format(" in {} parts", axis.parts);
    }
    return loops.empty() ? "" : fmt::format(": loops of {}", fmt::join(loops, ", "));
  }

  std::string operator()(const Tiling& t) const {
    return fmt::format(": tiles of {} by {}, the sum in blocks of {}{}, {}{}{}, {} by {} tasks", t.tile_rows,
                       t.panel_columns, Product(t.SumBlockExtents()) * t.factors, WordsText(t.factors),
                       t.packs ? "B packed" : "B in place", t.b_source != nullptr ? " and prefetched" : "",
                       t.packed_tiles > 0 ? ", A packed" : "", t.row_chunks, t.column_blocks);
  }

  std::string operator()(const InnerTiling& t) const {
    return fmt::format(": tiles of {} by {}, along the sum in steps of {}{}", t.tile_rows, t.tile_columns, t.step(),
                       WordsText(t.factors));
  }

  std::string operator()(const Scattering& s) const {
    return (s.chunk > 0 ? fmt::format(": in chunks of {}", s.chunk) : (*this)(s.window)) +
           (s.divides_rows      ? "; rows divided"
            : s.batch_axis >= 0 ? "; batch divided"
                                : "");
  }

  std::string operator()(Ordering ordering) const {
    constexpr const char* kNames[] = {": by ranks",  ": by radix",     ": by merging",
                                      ": by a heap", ": by a network", ": by selection"};
    return kNames[static_cast<int>(ordering)];
  }

  std::string operator()(const Factoring& f) const {
    if (f.lanes > 1) return fmt::format(": a matrix in each of {} lanes", f.lanes);
    if (f.is_group) return ": a group for each matrix";
    return fmt::format(": {}{} in vectors of {}{}", f.tries_lapack ? "by LAPACK, or else " : "",
                       f.is_blocked ? "blocks" : "rows", f.width, f.threads > 1 ? ", which threads share" : "");
  }
  std::string operator()(const GroupMap& map) const {
    if (!map.transposed_reads.empty()) return fmt::format(": transposed in squares of {}", map.square);
    return fmt::format(": {} for each thread", map.run);
  }

  std::string operator()(const GroupLines& lines) const {
    return fmt::format(": each {} shared by {}, {} at a time{}", lines.are_rows ? "row" : "column", lines.lanes,
                       lines.run * lines.lines, lines.is_chained ? ", in chained tiles" : "");
  }

  static std::string Text(const Staging& staging) {
    return fmt::format("{} in runs of {}", staging.is_copied ? "copied" : "loaded", staging.run);
  }

  std::string operator()(const MatrixTiling& t) const {
    const auto& [a, b] = t.sides;
    return fmt::format(": matrix instructions on tiles of {} by {}, {} by {} for each warp, {} blocks of {} {} and {}",
                       a.tile(), b.tile(), a.per_warp, b.per_warp, t.slots, a.staging.block[1], Text(a.staging),
                       Text(b.staging));
  }

  std::string operator()(const LibraryProduct& product) const {
    return product.result.array < 0 ? ": by the library, then the maps" : ": by the library";
  }

  std::string operator()(const StreamTiling& t) const {
    return fmt::format(": {} rows for each of {} warps, in blocks of {}{}", t.per_warp, t.warps, t.block,
                       t.first_blocks.empty() ? "" : ", skipping the margins");
  }

  std::string operator()(const GroupScatter& s) const { return s.sorting ? (*this)(*s.sorting) : ": in turn"; }

  std::string operator()(const GroupTiling& t) const {
    if (t.depth == 0) return ": 1 for each thread";
    return fmt::format(": tiles of {} by {}, {} by {} for each thread", t.sides[0].tile(), t.sides[1].tile(),
                       t.sides[0].per_thread, t.sides[1].per_thread);
  }
};

std::string LosersOf(const Decision& decision, const std::string& indent) {
  std::vector<std::string> losers;
  for (size_t i = 1; i < decision.candidates.size(); ++i) {
    losers.push_back(fmt::format("{} ({:.2f}x)", decision.candidates[i].ToString(),
                                 decision.candidates[i].cycles / std::max(decision.candidates[0].cycles, 1e-9)));
  }
  if (losers.empty()) return "";
  return fmt::format("{}{}: {}, not {}\n", indent, decision.question, decision.candidates[0].ToString(),
                     fmt::join(losers, ", "));
}

std::string SharingOf(const Division& division) {
  return division.threads == 1 ? "" : fmt::format(", {} tasks on {} threads", division.tasks(), division.threads);
}

void AppendSteps(const Schedule& schedule, const std::vector<plan::Step>& steps, const std::string& indent,
                 std::string& out) {
  using Kind = plan::Step::Kind;
  for (const plan::Step& step : steps) {
    const StepSchedule& own = schedule.steps.at(&step);
    const std::string_view name = step.kind == Kind::kCopy     ? "copy"
                                  : step.kind != Kind::kKernel ? ir::InfoOf(step.node->op).name
                                  : step.inlined               ? "inlined"
                                                               : "kernel";
    if (step.kind == Kind::kKernel && own.division.threads > 1)
      out +=
          fmt::format("{}the next {} side by side, on {} threads\n", indent, own.division.items, own.division.threads);
    out += fmt::format("{}{} {}{}  {}\n", indent, name, Duration(own.seconds),
                       SharingOf(own.kernel != nullptr ? own.kernel->division : own.division),
                       step.node->location.ToString());
    if (const std::optional<Residence>& one = own.residence)
      out += fmt::format("{}  one kernel, on {} {}{}\n", indent, one->teams, one->is_in_group ? "group" : "thread",
                         one->teams > 1 ? "s" : "");
    if (own.kernel != nullptr) out += ToString(*own.kernel, indent + "  ");
    for (const std::vector<plan::Step>& block : step.blocks) {
      out += indent + "{\n";
      AppendSteps(schedule, block, indent + "  ", out);
      out += indent + "}\n";
    }
  }
}

}  // namespace

std::string Duration(double seconds) {
  if (seconds >= 0.9995) return fmt::format("{:.2f} s", seconds);
  if (seconds >= 0.9995e-3) return fmt::format("{:.3g} ms", seconds * 1e3);
  return seconds >= 0.9995e-6 ? fmt::format("{:.3g} us", seconds * 1e6) : fmt::format("{:.0f} ns", seconds * 1e9);
}

std::string ToString(const KernelSchedule& kernel, const std::string& indent) {
  const plan::Kernel& planned = *kernel.step->kernel;
  std::vector<std::string> blocks;
  for (const plan::TiledAxis& axis : planned.axes) blocks.push_back(fmt::format("{} of {}", axis.block, axis.units));
  std::string out = blocks.empty() ? "" : fmt::format("{}pipeline in steps of {}\n", indent, fmt::join(blocks, " by "));
  for (size_t s = 0; s < kernel.stages.size(); ++s) {
    out += fmt::format("{}{} over {}{}{}\n", indent, Summary(planned.stages[s]), ListToString(planned.stages[s].domain),
                       std::visit(FormText(), kernel.stages[s].form),
                       kernel.stages[s].prefetches.empty() ? "" : "; prefetching");
    for (const Decision& decision : kernel.stages[s].decisions) out += LosersOf(decision, indent + "  ");
  }
  return out + LosersOf(kernel.threads, indent);
}

std::string ToString(const Schedule& schedule, const plan::ProgramPlan& plan) {
  std::string out = fmt::format("predicted: {}\n", Duration(schedule.seconds));
  AppendSteps(schedule, plan.steps, "", out);
  return out;
}

}  // namespace ingot::schedule
