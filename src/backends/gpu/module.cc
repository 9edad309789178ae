#include "backends/gpu/module.h"

#include <unordered_map>

#include "backends/emit/functions.h"
#include "backends/gpu/resident_loop.h"
#include "backends/gpu/schedules.h"
#include "base/error.h"

namespace ingot::gpu {
namespace {

using plan::Space;
using plan::Step;
using Commands = std::vector<Command>;

class ModuleBuilder {
 public:
  ModuleBuilder(const driver::Choices& choices, bool profile, Module& module)
      : choices_(choices),
        plan_(choices.plan),
        schedule_(choices.schedule),
        profile_(profile),
        module_(module),
        functions_(module.code) {}

  void Run() {
    module_.launches = schedule_.launches;
    module_.argument_count = plan_.argument_count;
    module_.result_count = plan_.result_count;
    module_.scratch_bytes = plan_.arena_bytes;
    module_.constants.resize(plan_.constant_bytes);
    for (const auto& [offset, literal] : plan_.constants)
      std::ranges::copy(literal->bytes(), std::as_writable_bytes(std::span(module_.constants)).data() + offset);
    module_.commands = CommandsOf(plan_.steps);
  }

 private:
  Place PlaceOf(int number) const {
    const plan::Buffer& buffer = plan_.buffers[number];
    switch (buffer.space) {
      case Space::kArena: return {kScratch, buffer.offset};
      case Space::kConstant: return {kConstants, buffer.offset};
      case Space::kArgument: return {kFirstArgument + buffer.number, 0};
      case Space::kResult: return {kFirstArgument + plan_.argument_count + buffer.number, buffer.offset};
      default: InternalError("a GPU's array was planned for a register");
    }
  }

  std::vector<Place> PlacesOf(const Step& step) const {
    std::vector<Place> places;
    places.reserve(step.buffers.size());
    for (int number : step.buffers) places.push_back(PlaceOf(number));
    return places;
  }

  // Joins the batch that the commands end with, unless each kernel is timed by itself.
  void Append(Commands& commands, std::vector<Work> work, std::optional<runtime::KernelReport> report = {}) {
    if (profile_ || commands.empty() || commands.back().kind != Command::Kind::kBatch) {
      commands.push_back({Command::Kind::kBatch, std::ssize(module_.batches)});
      module_.batches.push_back({{}, profile_ && report ? std::ssize(module_.reports) : -1});
    }
    std::ranges::move(work, std::back_inserter(module_.batches[commands.back().number].work));
    if (report) module_.reports.push_back(std::move(*report));
  }

  Work ProductOf(const Step& step, const schedule::KernelSchedule& schedule, const schedule::LibraryProduct& product) {
    const std::vector<int>& arrays = schedule.step->kernel->arrays;
    Work work{Work::Kind::kProduct, {}, std::ssize(module_.products)};
    const auto add = [&](const schedule::LibraryProduct::Matrix& matrix, PrimitiveType type) {
      const Place start = matrix.array < 0
                              ? Workspace()
                              : PlaceOf(step.buffers[std::ranges::find(arrays, matrix.array) - arrays.begin()]);
      work.places.push_back({start.allocation, start.offset + matrix.offset * ByteWidth(type)});
    };
    add(product.a, product.type);
    add(product.b, product.type);
    add(product.result, product.result_type);
    if (product.addend) add(*product.addend, product.result_type);
    module_.products.push_back(product);
    return work;
  }

  Place Workspace() const { return {kScratch, plan_.arena_bytes}; }

  void AddKernel(const Step& step, Commands& commands) {
    const schedule::StepSchedule& scheduled = schedule_.steps.at(&step);
    const schedule::KernelSchedule& kernel = *scheduled.kernel;
    const auto [entry, is_new] = launches_.try_emplace(&kernel);
    if (is_new) {
      Launcher launcher(*kernel.step->graph, *kernel.step->kernel, module_.target,
                        [&](kernel::Function function) { return functions_.Add(std::move(function)); });
      EmitKernel(launcher, kernel);
      entry->second = launcher.launches();
      module_.scratch_bytes = std::max(module_.scratch_bytes, plan_.arena_bytes + launcher.workspace_bytes());
    }
    std::vector<Work> work;
    const auto* product = std::get_if<schedule::LibraryProduct>(&kernel.stages[0].form);
    if (product != nullptr) work.push_back(ProductOf(step, kernel, *product));
    const std::vector<Place> places = Joined(PlacesOf(step), {Workspace()});
    for (const Launcher::Launch& launch : entry->second)
      work.push_back({Work::Kind::kLaunch, places, launch.function, launch.groups, launch.numbers});
    // The schedule counts one for each kernel.
    module_.launches += std::llround(scheduled.calls * static_cast<double>(std::ssize(work) - 1));
    if (work.empty()) return;
    std::string name = product != nullptr ? "library" : module_.code.names[work.back().number];
    Append(commands, std::move(work), emit::ReportOf(step, std::move(name)));
  }

  void AddResidentLoop(const Step& loop, Commands& commands) {
    ResidentLoop resident = EmitResidentLoop(choices_, loop);
    Work work{Work::Kind::kLaunch, {}, functions_.Add(std::move(resident.function)), resident.groups};
    runtime::KernelReport report{
        module_.code.names[work.number], "while", loop.node->location.ToString(), 0, 0, loop.time};
    for (const int number : resident.buffers) {
      work.places.push_back(PlaceOf(number));
      report.bytes += plan_.buffers[number].bytes;
    }
    if (resident.polls) work.places.push_back({kCancelFlag, 0});
    Append(commands, {std::move(work)}, std::move(report));
    module_.batches[commands.back().number].polls |= resident.polls;
  }

  // A counted loop needs no answer from the device between its steps.
  Command LoopOf(const Step& step) {
    const ir::Graph& condition = *step.node->regions[0];
    const ir::Graph& body = *step.node->regions[1];
    if (const std::optional<int64> steps = ir::ConstantSteps(condition, body, step.node->operands))
      return {Command::Kind::kRepeat, *steps, {}, {CommandsOf(step.blocks[1])}};
    Command command{Command::Kind::kWhile,
                    0,
                    PlacesOf(step),
                    {CommandsOf(step.blocks[0]), CommandsOf(step.blocks[1])},
                    step.node,
                    ir::AsCountedLoop(condition, body)};
    if (!command.loop) return command;
    command.places.push_back(PlaceOf(step.states[command.loop->counter]));
    if (const ir::Value bound = command.loop->bound; bound->op == ir::Op::kParameter)
      command.places.push_back(PlaceOf(step.states[bound->parameter_number()]));
    return command;
  }

  Commands CommandsOf(const std::vector<Step>& steps) {
    Commands commands;
    for (const Step& step : steps) {
      switch (step.kind) {
        case Step::Kind::kKernel: AddKernel(step, commands); break;
        case Step::Kind::kCopy:
          Append(commands, {{Work::Kind::kCopy, PlacesOf(step), 0, plan_.buffers[step.buffers[0]].bytes}});
          break;
        case Step::Kind::kWhile:
          schedule_.steps.at(&step).residence ? AddResidentLoop(step, commands) : commands.push_back(LoopOf(step));
          break;
        case Step::Kind::kConditional:
          commands.push_back({Command::Kind::kConditional, 0, PlacesOf(step), {}, step.node});
          for (const std::vector<Step>& block : step.blocks) commands.back().blocks.push_back(CommandsOf(block));
          break;
        case Step::Kind::kHostCall:
          commands.push_back({Command::Kind::kHostCall, 0, PlacesOf(step), {}, step.node});
          break;
      }
    }
    return commands;
  }

  const driver::Choices& choices_;
  const plan::ProgramPlan& plan_;
  const schedule::Schedule& schedule_;
  const bool profile_;
  Module& module_;
  emit::FunctionSet functions_;
  std::unordered_map<const schedule::KernelSchedule*, std::vector<Launcher::Launch>> launches_;
};

}  // namespace

Module BuildModule(const driver::Choices& choices, bool profile) {
  Module module{choices.target, choices.graph};
  ModuleBuilder(choices, profile, module).Run();
  return module;
}

}  // namespace ingot::gpu
