#include "formats/hlo_printer.h"

#include <fmt/ranges.h>

#include <unordered_map>

#include "formats/array_text.h"
#include "formats/spellings.h"

namespace ingot::formats {
namespace {

using ir::Op;

template <class Item>
std::string Join(size_t count, std::string_view separator, const Item& item) {
  std::string text;
  for (size_t i = 0; i < count; ++i) {
    if (i > 0) text += separator;
    text += item(i);
  }
  return text;
}

std::string Braces(const Dims& values) {
  return "{" + Join(values.size(), ",", [&](size_t i) { return std::to_string(values[i]); }) + "}";
}

std::string Braces(const std::vector<Dims>& lists) {
  return "{" + Join(lists.size(), ",", [&](size_t i) { return Braces(lists[i]); }) + "}";
}

std::string Quoted(std::string_view text) {
  std::string quoted = "\"";
  for (const char c : text) {
    const auto code = static_cast<unsigned char>(c);
    if (c == '"' || c == '\\') quoted += '\\';
    quoted += code < ' ' || code == 127 ? fmt::format("\\{:03o}", code) : std::string(1, c);
  }
  return quoted + '"';
}

std::string Identifier(std::string_view name) {
  std::string identifier(name.empty() ? "computation" : name);
  for (char& c : identifier) {
    if ((c < 'a' || c > 'z') && (c < 'A' || c > 'Z') && (c < '0' || c > '9') && c != '.') c = '_';
  }
  return identifier;
}

std::string WindowText(const ir::Window& window) {
  using Dimension = ir::WindowDimension;
  std::string text;
  const auto field = [&](std::string_view name, std::string_view usual, std::string (*print)(const Dimension&)) {
    if (std::ranges::all_of(window, [&](const Dimension& d) { return print(d) == usual; })) return;
    text += fmt::format("{}{}={}", text.empty() ? "" : " ", name,
                        Join(window.size(), "x", [&](size_t i) { return print(window[i]); }));
  };
  field("size", "", [](const Dimension& d) { return std::to_string(d.size); });
  field("stride", "1", [](const Dimension& d) { return std::to_string(d.stride); });
  field("pad", "0_0", [](const Dimension& d) { return fmt::format("{}_{}", d.pad_low, d.pad_high); });
  field("lhs_dilate", "1", [](const Dimension& d) { return std::to_string(d.base_dilation); });
  field("rhs_dilate", "1", [](const Dimension& d) { return std::to_string(d.dilation); });
  field("rhs_reversal", "0", [](const Dimension& d) { return std::string(d.reversed ? "1" : "0"); });
  return "{" + text + "}";
}

// One character for each dimension.
std::string Labels(const Dims& numbers, std::string_view first_two) {
  const std::string symbols = std::string(first_two) + std::string(kSpatialLabels);
  std::string labels(numbers.size(), '?');
  for (size_t i = 0; i < numbers.size(); ++i) labels[numbers[i]] = symbols[i];
  return labels;
}

// Appends a node's attributes to a line, with one overload for each kind.
class AttributePrinter {
 public:
  AttributePrinter(const ir::Node& node, std::string& line) : node_(node), line_(line) {}

  template <class T>
  void Add(std::string_view key, const T& value) {
    line_ += fmt::format(", {}={}", key, value);
  }

  // These are all in the node's shape or between its parentheses.
  void operator()(std::monostate) {}
  void operator()(PrimitiveType) {}
  void operator()(const ir::ConstantValue&) {}
  // It changes no value, and HLO has no way to say it.
  void operator()(const ir::Derivative&) {}

  void operator()(int64 value) {
    switch (node_.op) {
      case Op::kGetTupleElement: return Add("index", value);
      case Op::kTopK: return Add("k", value);
      case Op::kMap: return Add("mapped", value);
      default: return Add("dimensions", Braces(Dims{value}));
    }
  }
  void operator()(const Dims& dims) {
    if (node_.op != Op::kReshape)
      Add(node_.op == Op::kDynamicSlice ? "dynamic_slice_sizes" : "dimensions", Braces(dims));
  }
  void operator()(const ir::ParameterInfo& info) {
    if (!info.name.empty()) Add("name", Quoted(info.name));
    if (info.aliased_result >= 0) Add("aliased_result", info.aliased_result);
  }
  void operator()(const ir::IotaSpec& spec) { Add("iota_dimension", spec.dimension); }
  void operator()(const ir::Comparison& comparison) {
    Add("direction", Spell(kDirections, comparison.direction));
    if (comparison.total_order) Add("type", "TOTALORDER");
  }
  void operator()(const ir::Precision& precision) {
    Add("exponent_bits", precision.exponent_bits);
    Add("mantissa_bits", precision.mantissa_bits);
  }
  void operator()(const ir::BroadcastSpec& spec) { Add("dimensions", Braces(spec.mapping)); }
  void operator()(const ir::SliceSpec& spec) {
    const auto range = [&](size_t i) {
      return spec.strides[i] == 1 ? fmt::format("[{}:{}]", spec.starts[i], spec.limits[i])
                                  : fmt::format("[{}:{}:{}]", spec.starts[i], spec.limits[i], spec.strides[i]);
    };
    Add("slice", "{" + Join(spec.starts.size(), ", ", range) + "}");
  }
  void operator()(const ir::PadSpec& spec) {
    const auto edges = [&](size_t i) { return fmt::format("{}_{}_{}", spec.low[i], spec.high[i], spec.interior[i]); };
    if (!spec.low.empty()) Add("padding", Join(spec.low.size(), "x", edges));
  }
  void operator()(const ir::Window& window) { Add("window", WindowText(window)); }
  void operator()(const ir::IndexingSpec& spec) {
    const bool gather = node_.op == Op::kGather;
    Add(gather ? "offset_dims" : "update_window_dims", Braces(spec.window_dims));
    Add(gather ? "collapsed_slice_dims" : "inserted_window_dims", Braces(spec.collapsed_dims));
    Add(gather ? "start_index_map" : "scatter_dims_to_operand_dims", Braces(spec.index_map));
    AddIfAny(gather ? "operand_batching_dims" : "input_batching_dims", spec.operand_batching_dims);
    AddIfAny(gather ? "start_indices_batching_dims" : "scatter_indices_batching_dims", spec.indices_batching_dims);
    Add("index_vector_dim", spec.index_vector_dim);
    AddIfAny("slice_sizes", spec.slice_sizes);
  }
  void operator()(const ir::DotSpec& spec) {
    AddIfAny("lhs_batch_dims", spec.lhs_batch);
    Add("lhs_contracting_dims", Braces(spec.lhs_contracting));
    AddIfAny("rhs_batch_dims", spec.rhs_batch);
    Add("rhs_contracting_dims", Braces(spec.rhs_contracting));
    AddIfAny("permutation", spec.permutation);
    if (spec.allows_tf32) Add("allows_tf32", "true");
  }
  void operator()(const ir::ConvolutionSpec& spec) {
    (*this)(spec.window);
    Add("dim_labels", Labels(spec.input, "bf") + "_" + Labels(spec.kernel, "oi") + "->" + Labels(spec.output, "bf"));
    if (spec.feature_groups != 1) Add("feature_group_count", spec.feature_groups);
    if (spec.batch_groups != 1) Add("batch_group_count", spec.batch_groups);
    if (spec.allows_tf32) Add("allows_tf32", "true");
  }
  void operator()(const ir::StreamSpec& spec) {
    Add("margins", "{" + Join(spec.margins.size(), ",", [&](size_t i) { return Braces(spec.margins[i]); }) + "}");
  }
  void operator()(ir::IndependentSteps) { Add("independent", true); }
  void operator()(const ir::ScanSpec& spec) {
    Add("dimensions", Braces(Dims{spec.dimension}));
    if (spec.reverse) Add("reverse", true);
  }
  void operator()(const ir::FftSpec& spec) {
    Add("fft_type", Spell(kFftKinds, spec.kind));
    Add("fft_length", Braces(spec.lengths));
  }
  void operator()(const ir::MatrixSpec& spec) {
    const bool solves = node_.op == Op::kTriangularSolve;
    if (solves || node_.op == Op::kCholesky || node_.op == Op::kTridiagonal || node_.op == Op::kEigh)
      Add("lower", spec.lower);
    if (solves) Add("left_side", spec.left_side);
    if (solves) Add("unit_diagonal", spec.unit_diagonal);
    if (solves || spec.transposition != ir::Transposition::kNone)
      Add("transpose_a", Spell(kTranspositions, spec.transposition));
    if (spec.pivoting) Add("pivoting", true);
    if (spec.full_matrices) Add("full_matrices", true);
    if (spec.perturbs) Add("perturbs", true);
    if (spec.planes > 0) Add("planes", spec.planes);
  }
  void operator()(const ir::RngBitsSpec& spec) { Add("algorithm", Spell(kHloRngAlgorithms, spec.algorithm)); }
  void operator()(const ir::RngSpec& spec) { Add("distribution", Spell(kHloDistributions, spec.distribution)); }
  void operator()(const ir::HostCallSpec& spec) {
    const ir::HostCallSite& site = spec.site;
    Add("kind", Spell(kHostCallKinds, site.kind));
    if (!site.name.empty()) Add("name", Quoted(site.name));
    if (!site.config.empty()) Add("config", Quoted(site.config));
    Add("operand_shapes", "{" + PrintHloShape(ShapeUtil::MakeTupleShape(site.operand_shapes)) + "}");
    Add("result_shape", "{" + PrintHloShape(site.result_shape) + "}");
    Add("has_effects", site.has_effects);
    if (!site.aliases.empty()) Add("aliases", Braces(site.aliases));
    if (!site.groups.empty()) Add("groups", Braces(site.groups));
  }
  void operator()(const ir::CollectiveSpec& spec) {
    Add(node_.op == Op::kCollectivePermute ? "source_target_pairs" : "groups", Braces(spec.groups));
    if (node_.op == Op::kAllGather) Add("dimensions", Braces(Dims{spec.concat_dimension}));
    if (node_.op == Op::kAllToAll || node_.op == Op::kReduceScatter)
      Add("dimensions", Braces(Dims{spec.split_dimension}));
    if (node_.op == Op::kAllToAll) Add("concat_dimension", spec.concat_dimension);
  }
  void operator()(const ir::Sharding& sharding) {
    Add("splits", Braces(sharding.splits));
    AddIfAny("open", sharding.open);
  }
  void operator()(const ir::PerDeviceSpec& spec) {
    for (const auto& [key, list] : {std::pair("operand_splits", &spec.operands), {"result_splits", &spec.results}}) {
      const std::vector<ir::Sharding>& shardings = *list;
      Add(key, "{" + Join(shardings.size(), ",", [&](size_t i) { return Braces(shardings[i].splits); }) + "}");
    }
    Add("instances", Braces(spec.instances));
  }

 private:
  void AddIfAny(std::string_view key, const Dims& values) {
    if (!values.empty()) Add(key, Braces(values));
  }

  const ir::Node& node_;
  std::string& line_;
};

// The way to each array through nested tuples.
void AppendPaths(const Shape& shape, const Dims& path, std::vector<Dims>& paths) {
  if (!shape.is_tuple()) paths.push_back(path);
  for (int64 i = 0; i < std::ssize(shape.tuple_shapes()); ++i)
    AppendPaths(shape.tuple_shapes()[i], Joined(path, {i}), paths);
}

std::string DonationsText(const ir::Graph& graph, const std::vector<DeviceProgram::Donation>& donations) {
  if (donations.empty()) return "";
  std::vector<Dims> arguments;
  std::vector<Dims> results;
  AppendPaths(ShapeUtil::MakeTupleShape(ir::ShapesOf(graph.parameters())), {}, arguments);
  AppendPaths(graph.root()->shape, {}, results);
  std::vector<std::string> aliases;
  std::vector<std::string> donors;
  for (const auto& [parameter, result] : donations) {
    const Dims& path = arguments[parameter];
    const std::string array = fmt::format("{}, {{{}}}", path[0], fmt::join(path.begin() + 1, path.end(), ","));
    if (result >= 0 && result < std::ssize(results)) {
      aliases.push_back(fmt::format("{{{}}}: ({}, may-alias)", fmt::join(results[result], ","), array));
    } else {
      donors.push_back(fmt::format("({})", array));
    }
  }
  return (aliases.empty() ? "" : fmt::format(", input_output_alias={{ {} }}", fmt::join(aliases, ", "))) +
         (donors.empty() ? "" : fmt::format(", buffer_donor={{ {} }}", fmt::join(donors, ", ")));
}

class Printer {
 public:
  std::string Print(const ir::Graph& entry, const std::string& attributes) && {
    text_ = fmt::format("HloModule {}{}\n", Identifier(entry.name()), attributes);
    PrintGraph(entry, /*is_entry=*/true);
    return std::move(text_);
  }

 private:
  static std::string Name(ir::Value node) { return fmt::format("%{}.{}", InfoOf(node->op).name, node->id); }

  void PrintGraph(const ir::Graph& graph, bool is_entry) {
    for (const ir::Value node : graph.nodes()) {
      for (const ir::GraphPtr& region : node->regions) {
        if (!names_.contains(region.get())) PrintGraph(*region, /*is_entry=*/false);
      }
    }
    // The parser drops the number that keeps the names apart.
    const std::string name = fmt::format("%{}.{}", Identifier(graph.name()), names_.size());
    names_[&graph] = name;
    text_ += fmt::format("\n{}{} {{\n", is_entry ? "ENTRY " : "", name);
    for (const ir::Value node : graph.nodes()) PrintNode(*node, node == graph.root());
    text_ += "}\n";
  }

  void PrintNode(const ir::Node& node, bool is_root) {
    const Shape* shape = &node.shape;
    std::string inside = Join(node.operands.size(), ", ", [&](size_t i) { return Name(node.operands[i]); });
    if (node.op == Op::kConstant) inside = PrintElements(*node.Get<ir::ConstantValue>().literal);
    if (node.op == Op::kParameter) {
      shape = &node.Get<ir::ParameterInfo>().shape;
      inside = std::to_string(node.parameter_number());
    }
    text_ += fmt::format("  {}{} = {} {}({})", is_root ? "ROOT " : "", Name(&node), PrintHloShape(*shape),
                         InfoOf(node.op).name, inside);
    AttributePrinter attributes(node, text_);
    std::visit(attributes, node.attributes);
    const auto region = [&](size_t i) { return names_.at(node.regions[i].get()); };
    if (node.op == Op::kConditional) {  // not XLA's branch_computations, which have one operand each
      attributes.Add("branches", "{" + Join(node.regions.size(), ", ", region) + "}");
    } else if (node.regions.size() == 2) {
      attributes.Add(node.op == Op::kWhile ? "condition" : "select", region(0));
      attributes.Add(node.op == Op::kWhile ? "body" : "scatter", region(1));
    } else if (node.regions.size() == 1) {
      attributes.Add("to_apply", region(0));
    }
    if (const ir::Location& at = node.location; at.file && !at.file->empty()) {
      attributes.Add("metadata", fmt::format("{{source_file={} source_line={} source_column={}}}", Quoted(*at.file),
                                             at.line, at.column));
    }
    text_ += '\n';
  }

  std::string text_;
  std::unordered_map<const ir::Graph*, std::string> names_;
};

}  // namespace

std::string PrintHlo(const ir::Graph& graph, const std::vector<DeviceProgram::Donation>& donations) {
  return Printer().Print(graph, DonationsText(graph, donations));
}

std::string PrintAttributes(const ir::Node& node) {
  std::string text;
  AttributePrinter attributes(node, text);
  std::visit(attributes, node.attributes);
  return text.erase(0, 2);  // each follows a comma
}

}  // namespace ingot::formats
