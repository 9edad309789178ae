#include "pjrt/signature.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "ir/sharding.h"

namespace ingot::pjrt {
namespace {

std::string TypeText(const Shape& array) {
  std::string text = "tensor<";
  for (int64 size : array.dimensions()) text += fmt::format("{}x", size);
  return fmt::format("{}{}>", text, InfoOf(array.element_type()).mlir_name);
}

// A grid of devices with a dimension for each of the array's, then one for its terms and one for copies.
std::string ShardingText(const ir::Sharding& sharding, int64 partitions) {
  ir::Split piece;
  Dims grid;
  for (const ir::Split& split : sharding.splits) {
    piece = ir::Joint(piece, split);
    grid.push_back(ir::PieceCount(split));
  }
  const int64 terms = ir::PieceCount(sharding.unreduced);
  if (piece.empty() && terms == 1) return "{replicated}";
  if (terms == partitions) return "{unreduced}";
  piece = ir::Joint(piece, sharding.unreduced);
  if (terms > 1) grid.push_back(terms);
  const int64 copies = partitions / Product(grid);
  if (copies > 1) grid.push_back(copies);
  const std::string last = terms > 1 ? fmt::format(" last_tile_dims={{unreduced{}}}", copies > 1 ? ", replicated" : "")
                           : copies > 1 ? " last_tile_dim_replicate"
                                        : "";
  Dims devices = Sequence(partitions);
  std::ranges::stable_sort(devices, {}, [&](int64 device) { return piece[device]; });
  return fmt::format("{{devices=[{}]{}{}}}", fmt::join(grid, ","), fmt::join(devices, ","), last);
}

}  // namespace

std::string ShardedSignature(const passes::Partitioned& program, int64 partitions) {
  std::vector<std::string> parameters;
  std::vector<std::string> parameter_shardings;
  for (ir::Value parameter : program.graph->parameters()) {
    parameter_shardings.push_back('"' + ShardingText(program.parameters[parameters.size()], partitions) + '"');
    parameters.push_back(fmt::format("%argument{}: {}", parameters.size(), TypeText(parameter->shape)));
  }
  std::vector<std::string> names;
  std::vector<std::string> types;
  std::vector<std::string> shardings;
  std::string body;
  for (ir::Value result : program.graph->results()) {
    shardings.push_back(ShardingText(program.results[names.size()], partitions));
    names.push_back(fmt::format("%result{}", names.size()));
    types.push_back(TypeText(result->shape));
    body += fmt::format("    {} = stablehlo.custom_call @ingot() : () -> {}\n", names.back(), types.back());
  }
  const std::string result_sharding = shardings.size() == 1 ? shardings[0]
                                      : shardings.empty()   ? "{replicated}"
                                                            : fmt::format("{{{}}}", fmt::join(shardings, ","));
  return fmt::format(
      "module @ingot attributes {{mhlo.num_partitions = {0} : i32, mhlo.spmd_parameters_shardings = [{1}], "
      "mhlo.spmd_output_sharding = \"{2}\"}} {{\n  func.func @main({3}) -> ({4}) {{\n{5}    \"func.return\"({6}) : "
      "({4}) -> ()\n  }}\n}}\n",
      partitions, fmt::join(parameter_shardings, ", "), result_sharding, fmt::join(parameters, ", "),
      fmt::join(types, ", "), body, fmt::join(names, ", "));
}

}  // namespace ingot::pjrt
