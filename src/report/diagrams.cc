#include "report/diagrams.h"

#include <fmt/core.h>

#include <set>

#include "formats/hlo_printer.h"

namespace ingot::report {
namespace {

constexpr size_t kMaxTextBytes = 300;

std::string Shortened(const std::string& text) {
  return text.size() <= kMaxTextBytes ? text : text.substr(0, kMaxTextBytes) + "...";
}

// The graphs of a program, each once, outermost first.
class Regions {
 public:
  explicit Regions(const ir::Graph& top) : graphs_{&top}, blank_{{top.name()}}, numbers_{{&top, 0}} {
    for (size_t i = 0; i < graphs_.size(); ++i) {
      for (ir::Value node : graphs_[i]->nodes()) {
        for (size_t r = 0; r < node->regions.size(); ++r) {
          if (!numbers_.emplace(node->regions[r].get(), graphs_.size()).second) continue;
          graphs_.push_back(node->regions[r].get());
          blank_.push_back(Blank(*node, r));
        }
      }
    }
  }

  const std::vector<const ir::Graph*>& graphs() const { return graphs_; }
  const std::vector<Diagram>& blank() const { return blank_; }
  int NumberOf(const ir::Graph& graph) const { return numbers_.at(&graph); }
  std::vector<int> Of(const ir::Node& node) const {
    std::vector<int> numbers;
    for (const ir::GraphPtr& region : node.regions) numbers.push_back(NumberOf(*region));
    return numbers;
  }

 private:
  static Diagram Blank(const ir::Node& owner, size_t region) {
    const std::string place = owner.location.ToString();
    switch (owner.op) {
      case ir::Op::kWhile: return {fmt::format("{} of the loop at {}", region == 0 ? "condition" : "body", place)};
      case ir::Op::kConditional: return {fmt::format("branch {} at {}", region, place)};
      case ir::Op::kCall:
      case ir::Op::kPerDevice: return {owner.regions[region]->name()};
      default: return {fmt::format("function of the {} at {}", ir::InfoOf(owner.op).name, place), false};
    }
  }

  std::vector<const ir::Graph*> graphs_;
  std::vector<Diagram> blank_;
  std::unordered_map<const ir::Graph*, int> numbers_;
};

Box BoxOf(const ir::Node& node, const Regions& regions) {
  Box box{
      std::string(ir::InfoOf(node.op).name), Shortened(ToString(node.shape)), "", node.location, {}, regions.Of(node)};
  if (node.op == ir::Op::kParameter) {
    const auto& info = node.Get<ir::ParameterInfo>();
    box.title = info.name.empty() ? fmt::format("parameter {}", info.number) : Shortened(info.name);
    box.detail = fmt::format("parameter {}", info.number);
  } else if (node.op != ir::Op::kConstant) {
    box.detail = Shortened(formats::PrintAttributes(node));
    box.detail.erase(0, box.detail.find_first_not_of(", "));
  } else if (node.size() == 1) {
    box.title += " " + ElementToString(*node.Get<ir::ConstantValue>().literal, 0);
  }
  return box;
}

std::vector<Box> KernelBoxes(const plan::GraphPlan& graph, const KernelList& kernels, const Regions& regions) {
  std::vector<Box> boxes;
  std::vector<int> sources(graph.arrays.size(), -1);
  const auto inputs = [&](const std::vector<int>& arrays) {
    std::set<int> distinct;
    for (int array : arrays) {
      const ir::Value producer = graph.arrays.ProducerOf(array);
      if (sources[array] < 0 && producer->op == ir::Op::kParameter) {
        sources[array] = static_cast<int>(boxes.size());
        boxes.push_back(BoxOf(*producer, regions));
      }
      if (sources[array] >= 0) distinct.insert(sources[array]);
    }
    return std::vector<int>(distinct.begin(), distinct.end());
  };
  for (const plan::Kernel& kernel : graph.kernels) {
    const ir::Value anchor = kernel.stages[0].anchor();
    Box box{TitleOf(kernel), "", "", anchor->location, inputs(ArraysTaken(kernel))};
    if (const int number = kernels.WriterOf(anchor); number >= 0) {
      box.kernels = {number};
    } else {
      box.regions = regions.Of(*anchor);
    }
    for (int array : ArraysGiven(kernel)) {
      box.shape += (box.shape.empty() ? "" : ", ") + ToString(graph.arrays.ShapeOf(array));
      sources[array] = static_cast<int>(boxes.size());
    }
    box.shape = Shortened(box.shape);
    boxes.push_back(std::move(box));
  }
  const ir::Value root = graph.graph->root();
  Box result{"result", Shortened(ToString(root->shape)), "", root->location, inputs(graph.arrays.AllOf(root))};
  boxes.push_back(std::move(result));
  return boxes;
}

}  // namespace

std::vector<Diagram> DrawOperations(const ir::Graph& graph, const KernelList* kernels) {
  const Regions regions(graph);
  std::vector<Diagram> diagrams = regions.blank();
  for (size_t i = 0; i < diagrams.size(); ++i) {
    for (ir::Value node : regions.graphs()[i]->nodes()) {
      Box& box = diagrams[i].boxes.emplace_back(BoxOf(*node, regions));
      for (ir::Value operand : node->operands) box.inputs.push_back(operand->id);
      if (kernels != nullptr) box.kernels = kernels->KernelsComputing(node);
    }
  }
  return diagrams;
}

std::vector<Diagram> DrawKernels(const plan::ProgramPlan& plan, const KernelList& kernels) {
  const Regions regions(*plan.graphs.front().graph);
  std::vector<Diagram> diagrams = regions.blank();
  for (const plan::GraphPlan& graph : plan.graphs)
    diagrams[regions.NumberOf(*graph.graph)].boxes = KernelBoxes(graph, kernels, regions);
  return diagrams;
}

}  // namespace ingot::report
