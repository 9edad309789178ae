// The ingot program: its arguments and its exit status.
#include <CLI/CLI.hpp>
#include <cstdio>

#include "backends/builtin.h"
#include "base/error.h"
#include "base/limits.h"
#include "cli/commands.h"
#include "cli/completion.h"
#include "cli/remote.h"
#include "cli/values.h"
#include "driver/generator.h"
#include "driver/registry.h"
#include "ingot/version.h"
#include "target/machines.h"

namespace ingot::cli {
namespace {

enum ExitStatus : std::uint8_t { kDone = 0, kFailed = 1, kWrongUsage = 2 };

const std::map<std::string, const char*>& CompletionScripts() {
  static const std::map<std::string, const char*> scripts = {{
                                                                 "bash",
#include "ingot.bash.inc"
                                                             },
                                                             {
                                                                 "fish",
#include "ingot.fish.inc"
                                                             },
                                                             {
                                                                 "zsh",
#include "ingot.zsh.inc"
                                                             }};
  return scripts;
}

std::vector<std::string> ChoicesFor(const std::string& name) {
  if (name == "--backend") return driver::BackendNames();
  if (name == "--stage") return StageNames();
  if (name == "--machine") return target::MachineNames();
  if (name == "--cpu") return {"native", "baseline", "avx2", "avx512"};
  if (name == "--target") {
    return {"x86_64-linux-gnu",  "x86_64-linux-android",  "x86_64-apple-macos",
            "aarch64-linux-gnu", "aarch64-linux-android", "arm64-apple-macos",
            "arm64-apple-ios",   "wasm32-wasi",           "wasm32-unknown-unknown"};
  }
  if (name == "SHELL") return {"bash", "fish", "zsh"};
  return {};
}

void AddBackendOptions(CLI::App& command, Options& options) {
  command.add_option("--backend", options.backend, "What runs the program; 'ingot devices' lists them (default: cpu)")
      ->option_text("NAME");
  command.add_option("--threads", options.threads, "Threads to use (default: all that affinity and quotas allow)")
      ->check(CLI::Range(1, kMaxThreads))
      ->option_text("N");
  command
      .add_option("--cpu", options.cpu, "Generate code for this LLVM processor, such as haswell (default: this one)")
      ->option_text("NAME");
  command
      .add_option("--machine", options.machine, "Choose schedules for a built-in machine, such as zen3, or one in JSON")
      ->option_text("NAME|FILE");
  command.add_flag("--fast-math", options.fast_math, "Allow fusing multiplies and adds, and flushing subnormals");
}

void AddTargetOption(CLI::App& command, Options& options) {
  command.add_option("--target", options.target, "Generate code for another system, such as aarch64-linux-gnu")
      ->option_text("TRIPLE");
}

// NAME=N, or NAME=LOW..HIGH.
std::pair<std::string, aot::Range> ParseAxis(const std::string& setting) {
  const size_t equals = setting.rfind('=');
  const std::string sizes = equals == std::string::npos ? "" : setting.substr(equals + 1);
  const size_t dots = sizes.find("..");
  aot::Range range = {-1, -1};
  if (sizes.empty() || !CLI::detail::lexical_cast(sizes.substr(0, dots), range.low) ||
      !CLI::detail::lexical_cast(sizes.substr(dots == std::string::npos ? 0 : dots + 2), range.high) || range.low < 0 ||
      range.high < range.low || sizes.starts_with(".."))
    throw CLI::ValidationError("--dim", "expected NAME=N, as in batch=4, or for compile a range, as in batch=1..64");
  return {setting.substr(0, equals), range};
}

void AddAxisOption(CLI::App& command, Request& request, bool takes_ranges) {
  const auto add = [&request, takes_ranges](const std::vector<std::string>& settings) {
    for (const std::string& setting : settings) {
      const auto [name, range] = ParseAxis(setting);
      if (range.low != range.high && !takes_ranges) throw CLI::ValidationError("--dim", "only compile takes a range");
      request.axes[name] = range.high;
      request.ranges[name] = range;
    }
  };
  const std::string description =
      takes_ranges ? "The size of a symbolic axis, or a range such as 1..64" : "The size of a symbolic axis";
  command.add_option_function<std::vector<std::string>>("--dim", add, description + "; may be repeated")
      ->allow_extra_args(false)
      ->option_text("NAME=N");
}

CLI::App& AddReadingCommand(CLI::App& app, Request& request, const std::string& name, const std::string& description) {
  CLI::App& command = *app.add_subcommand(name, description);
  command
      .add_option("PROGRAM", request.program, "StableHLO (text or bytecode), HLO text or ONNX; '-' is standard input")
      ->required()
      ->option_text(" ");
  command.add_option("--entry", request.entry, "The function to start from (default: main)")->option_text("NAME");
  AddAxisOption(command, request, false);
  return command;
}

CLI::App& AddProgramCommand(CLI::App& app, Request& request, const std::string& name, const std::string& description) {
  CLI::App& command = AddReadingCommand(app, request, name, description);
  AddBackendOptions(command, request.options);
  return command;
}

void AddInputOptions(CLI::App& command, driver::InputRequest& inputs) {
  command.add_option("INPUT", inputs.words, "A .npy, .npz or .safetensors file, or a literal: 2.5, 'f32[3] {1,2,3}'")
      ->option_text("...");
  command.add_flag("--random-inputs", inputs.random, "Make up the inputs that are not given");
  command.add_flag("--convert-inputs", inputs.convert, "Convert inputs to the element types of their parameters");
}

void AddCompileCommand(CLI::App& app, Request& request) {
  CLI::App& compile = *app.add_subcommand("compile", "Write programs as an object file and a C header");
  compile
      .add_option("PROGRAM", request.files,
                  "StableHLO, HLO or ONNX; '-' is standard input. Several become entries, named as their files are")
      ->required()
      ->option_text("...");
  compile
      .add_option("--entry", request.entries,
                  "The function to start from (default: main); repeat it for several entries")
      ->allow_extra_args(false)
      ->option_text("NAME");
  AddAxisOption(compile, request, true);
  AddBackendOptions(compile, request.options);
  compile.add_option("-o,--output", request.output, "Writes DIR/NAME.o and DIR/NAME.h")
      ->required()
      ->option_text("DIR/NAME");
  AddTargetOption(compile, request.options);
  compile.get_option("--threads")
      ->description("The most threads it will use (default: this machine's; 4 with --target)");
  compile.get_option("--cpu")->description(
      "native, baseline, avx2, avx512 or an LLVM name (default: native; baseline with --target)");
  compile.add_option("--weights", request.inputs.words, "Freeze this file's arrays in as constants; may be repeated")
      ->allow_extra_args(false)
      ->option_text("FILE");
  compile.add_flag("--convert-inputs", request.inputs.convert, "Convert weights to their parameters' element types");
  compile.add_flag("--separate-weights", request.separate_weights,
                   "Write the constants to DIR/NAME.weights, not into the object");
  compile.add_flag("--pool-header", request.with_pool, "Also write DIR/ingot_pool.h, a small pthread pool");
  compile.footer(
      "Examples:\n"
      "  ingot compile model.mlir --weights model.safetensors -o out/model\n"
      "  ingot compile model.onnx --dim batch=1 -o out/model\n"
      "  ingot compile model.mlir --target aarch64-linux-android -o out/model\n"
      "  ingot compile prompt.mlir next.mlir --weights model.safetensors -o out/model\n"
      "  cc main.c out/model.o -lm");
}

void AddRunCommand(CLI::App& app, Request& request) {
  CLI::App& run = AddProgramCommand(app, request, "run", "Compile a program, run it and print its results");
  AddInputOptions(run, request.inputs);
  run.add_option("--output-dir", request.output, "Also write the results there, as 0.npy, 1.npy, ...")
      ->option_text("DIR");
  run.add_option("--seed", request.seed, "For stateful random operations (default: INGOT_SEED, or else a fresh one)")
      ->check(CLI::NonNegativeNumber)
      ->option_text("N");
  run.add_flag("--verify", request.verify,
               "Compare each operation with the interpreter, and name the first that differs");
  run.footer(
      "Examples:\n"
      "  ingot run model.mlir weights.safetensors x.npy --output-dir out\n"
      "  ingot run axpy.mlir 2.5 'f32[3] {1,2,3}' '{10,20,30}'\n"
      "  ingot run model.mlir --random-inputs --verify");
}

void AddSecondsOption(CLI::App& command, double& seconds) {
  command.add_option("--seconds", seconds, "How long to keep running it (default: 1)")
      ->check(Seconds())
      ->option_text("S");
}

void AddBenchCommand(CLI::App& app, Request& request) {
  CLI::App& bench = AddProgramCommand(app, request, "bench", "Measure a program's compile time, run time and memory");
  AddInputOptions(bench, request.inputs);
  AddSecondsOption(bench, request.seconds);
  bench.add_flag("--json", request.json, "Print one JSON object");
  bench.add_flag("--profile", request.options.profile, "Add a line for each kernel");
  bench.add_option("--trace", request.trace_file, "Profile, and write the timeline of one run for Perfetto")
      ->option_text("FILE");
  bench.footer(
      "Examples:\n"
      "  ingot bench model.mlir --random-inputs --profile\n"
      "  ingot bench model.mlir inputs.npz --threads 1 --seconds 5 --json");
}

void AddReportCommand(CLI::App& app, Request& request) {
  CLI::App& report =
      AddProgramCommand(app, request, "report", "Write a web page on a program's kernels, fusion and memory");
  report.add_option("-o,--output", request.output, "The page (default: report.html)")->option_text("FILE");
  report.preparse_callback([&](size_t) { request.output = "report.html"; });
  AddInputOptions(report, request.inputs);
  AddSecondsOption(report, request.seconds);
  report.add_flag("!--no-run", request.runs, "Only compile it, and leave out the times");
  report.footer(
      "With no INPUT, all the inputs are made up.\n\n"
      "Examples:\n"
      "  ingot report model.mlir -o report.html\n"
      "  ingot report model.mlir inputs.npz --threads 1 -o report.html");
}

void AddShowCommand(CLI::App& app, Request& request) {
  CLI::App& show = AddProgramCommand(app, request, "show", "Print a program at one stage of its compilation");
  show.add_option("--stage", request.stage, "graph (the default), optimized, memory, schedule, kernels, llvm or asm")
      ->check(CLI::IsMember(StageNames()))
      ->option_text("STAGE");
  show.add_flag("--dot", request.dot, "Print it as a picture, in Graphviz's language");
  show.callback([&] {
    if (request.dot && (request.stage == "schedule" || request.stage == "llvm" || request.stage == "asm"))
      throw CLI::ValidationError("--dot", "it draws the stages graph, optimized, memory and kernels");
  });
  AddTargetOption(show, request.options);
  show.footer(
      "Examples:\n"
      "  ingot show model.mlir --stage optimized\n"
      "  ingot show model.mlir --stage asm --cpu haswell\n"
      "  ingot show model.mlir --stage kernels --dot | dot -Tsvg > kernels.svg");
}

void AddEstimateCommand(CLI::App& app, Request& request) {
  CLI::App& estimate =
      AddProgramCommand(app, request, "estimate", "Predict a program's run time and memory, without running it");
  estimate.add_flag("--json", request.json, "Print one JSON object");
  estimate.footer(
      "Examples:\n"
      "  ingot estimate model.mlir --machine sapphire-rapids\n"
      "  ingot estimate model.mlir --machine h100 --json");
}

void AddGradCommand(CLI::App& app, Request& request) {
  CLI::App& grad = AddReadingCommand(app, request, "grad", "Print the gradient of a program, as HLO");
  grad.add_flag("--with-results", request.with_results, "Return the program's own results before the cotangents");
  grad.add_option("--max-steps", request.max_steps, "The most steps of a loop whose length depends on its data")
      ->check(CLI::Range(int64{1}, std::numeric_limits<int64>::max()))
      ->option_text("N");
  grad.add_option("--weights-to", request.output,
                  "Make an ONNX model's weights parameters, and save them as .safetensors")
      ->option_text("FILE");
  grad.footer(
      "The new program takes PROGRAM's parameters, and then a cotangent for each floating-point result.\n"
      "It returns a cotangent for each floating-point parameter.\n\n"
      "Examples:\n"
      "  ingot grad loss.mlir > gradient.hlo\n"
      "  ingot grad model.onnx --dim batch=32 --weights-to weights.safetensors > gradient.hlo");
}

void AddCommands(CLI::App& app, Request& request, std::string& shell) {
  AddRunCommand(app, request);
  AddBenchCommand(app, request);
  AddReportCommand(app, request);
  AddCompileCommand(app, request);
  AddShowCommand(app, request);
  AddEstimateCommand(app, request);
  AddGradCommand(app, request);

  CLI::App& check = *app.add_subcommand("check", "Run self-checking StableHLO programs");
  check.add_option("FILE", request.files, "Programs with check.expect_* operations")->required()->option_text("...");
  AddBackendOptions(check, request.options);
  check.footer("Example:\n  ingot check stablehlo/testdata/*.mlir");

  for (const char* command : {"run", "bench", "check"}) {
    app.get_subcommand(command)
        ->add_option("--remote", request.remote, "Compile and run on that 'ingot serve' (default: INGOT_REMOTE)")
        ->envname("INGOT_REMOTE")
        ->option_text("HOST:PORT");
  }

  app.add_subcommand("serve", "Compile and run programs for other processes or machines");
  app.add_subcommand("devices", "List the back ends and their devices")->footer("");
  CLI::App& completion =
      *app.add_subcommand("completion", "Print the script that completes ingot's arguments in a shell");
  completion.add_option("SHELL", shell, "bash, fish or zsh")
      ->required()
      ->check(CLI::IsMember(ChoicesFor("SHELL")))
      ->option_text(" ");
  completion.footer("Example:\n  source <(ingot completion bash)");
}

// In reverse, as CLI11 takes them. It would split "[1,2]" into two arguments, so such a literal gets braces.
std::vector<std::string> Arguments(int count, char** words) {
  std::vector<std::string> arguments;
  for (int i = count - 1; i > 0; --i) {
    std::string& argument = arguments.emplace_back(words[i]);
    if (!argument.starts_with('[') || !argument.ends_with(']')) continue;
    std::ranges::replace(argument, '[', '{');
    std::ranges::replace(argument, ']', '}');
  }
  return arguments;
}

ExitStatus Main(int count, char** words) {
  const bool completes = count > 1 && words[1] == kCompleteCommand;
  const int command_word = completes ? 2 : 1;
  if (count > command_word + (completes ? 1 : 0) && words[command_word] == std::string_view("serve")) {
    if (completes) std::swap(words[1], words[2]);
    BecomeServer(count, words);
  }
  backends::RegisterBuiltins();
  Request request{.options = Options::FromEnvironment()};
  std::string shell;
  CLI::App app("Ingot compiles linear algebra (StableHLO, HLO or ONNX) to native code.", "ingot");
  app.set_version_flag("--version", "ingot " INGOT_VERSION);
  app.require_subcommand(0, 1);
  AddCommands(app, request, shell);
  app.footer(
      "Examples:\n"
      "  ingot run model.mlir inputs.npz\n"
      "  ingot bench model.mlir --random-inputs --profile\n"
      "  ingot run --help\n\n"
      "Exit status: 0 done, 1 bad input or a failed check, 2 wrong usage.");
  if (completes) {
    PrintCompletions(app, {words + 2, words + count}, ChoicesFor);
    return kDone;
  }
  try {
    app.parse(Arguments(count, words));
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? kDone : kWrongUsage;
  }
  if (app.get_subcommands().empty()) {
    std::fputs(app.help().c_str(), stderr);
    return kWrongUsage;
  }
  if (!request.remote.empty()) {
    const CLI::App& command = *app.get_subcommands().front();
    request.names_backend = command.count("--backend") > 0;
    if (command.count("--threads") > 0) std::fputs("ingot: the server chooses the threads, not --threads\n", stderr);
  }
  // The other commands are about the compiler, so they always compile.
  if (!app.got_subcommand("run") && !app.got_subcommand("compile")) request.options.cache_folder.clear();
  // A described GPU says which back end is meant.
  const CLI::Option* backend = app.get_subcommands().front()->get_option_no_throw("--backend");
  if (backend != nullptr && backend->empty() && request.options.backend == "cpu" &&
      driver::DescribedHardware({}, request.options).is_gpu())
    request.options.backend = "cuda";

  if (app.got_subcommand("check")) return Check(request) ? kDone : kFailed;
  if (app.got_subcommand("run")) Run(request);
  if (app.got_subcommand("bench")) Bench(request);
  if (app.got_subcommand("report")) Report(request);
  if (app.got_subcommand("completion")) std::fputs(CompletionScripts().at(shell), stdout);
  if (app.got_subcommand("compile")) Compile(request);
  if (app.got_subcommand("show")) Show(request);
  if (app.got_subcommand("estimate")) Estimate(request);
  if (app.got_subcommand("grad")) Grad(request);
  if (app.got_subcommand("devices")) Devices();
  return kDone;
}

}  // namespace
}  // namespace ingot::cli

int main(int count, char** words) {
  int exit_status = ingot::cli::kFailed;
  const ingot::Status status = ingot::Guard([&] {
    try {
      exit_status = ingot::cli::Main(count, words);
    } catch (const std::system_error&) {
      if (std::ferror(stdout) == 0) throw;
    }
    if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0) ingot::Fail("cannot write to standard output");
  });
  if (status.ok()) return exit_status;
  std::fprintf(stderr, "ingot: %s\n", status.message().c_str());
  return ingot::cli::kFailed;
}
