// Compiles random programs and judges their results. The compiler only ever runs in child processes, so a crash or a
// hang is one more failure to shrink.
#include <sys/mman.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <chrono>
#include <cstdio>
#include <cstring>
#include <map>
#include <sstream>

#include "base/error.h"
#include "base/limits.h"
#include "formats/files.h"
#include "formats/hlo_printer.h"
#include "formats/program.h"
#include "interpreter/interpreter.h"
#include "ir/builder.h"
#include "random_programs/differentiable.h"
#include "random_programs/program.h"
#include "random_programs/sized.h"
#include "support/compare.h"
#include "support/oracle.h"

namespace ingot::testing {
namespace {

constexpr const char* kUsage = R"(usage: ingot_random_programs [OPTION VALUE]...
  --count N         how many programs (1000)
  --seed N          the first one's seed; the others follow (0)
  --backend NAME    cpu; "decomposed" or "blocked" to test those passes; "linked" or "frozen" for object files (cpu)
  --target TRIPLE   for object files: x86_64-linux-gnu, aarch64-linux-gnu or wasm32-wasi (this machine)
  --cpu NAME        the processor (any that this machine can stand in for; with a target, its baseline)
  --focus narrow    every program starts with a product of narrow types
  --focus sizes     programs with bounded axes, each at several sizes
  --focus gradients programs in f64, whose derivatives and batches are checked
  --output FOLDER   where failures go, as SEED.hlo and SEED.inputs.hlo (random_failures)
  --failures N      stop after this many (10)
  --shrink SECONDS  the time for shrinking each (20)
  --replay FILE     instead, run a saved failure in this process
)";

// Processor time, so that a busy machine makes no failures; and far more real time, for a deadlock.
constexpr int kCpuSeconds = 30;
constexpr int kRealSeconds = 600;

// What a child tells its parent, in shared memory.
struct Report {
  uint64 seed;
  std::array<char, 2000> failure;
};

void RestartTimers() {
  const itimerval limit{{}, {kCpuSeconds, 0}};
  setitimer(ITIMER_PROF, &limit, nullptr);
  alarm(kRealSeconds);
}

// Empty if the program runs correctly.
std::string Check(const Program& program) {
  std::string failure;
  const Status status = Guard([&] {
    Options options = program.options;
    options.tier = Tier::kOptimized;
    const Literal result = RunGuarded(program.graph, program.arguments, options, program.guard_ends);
    failure = Judge(*program.graph, program.arguments, result);
    options.tier = Tier::kQuick;
    if (failure.empty() && options.backend == "cpu") {
      failure = Difference(RunGuarded(program.graph, program.arguments, options, program.guard_ends), result);
      if (!failure.empty()) failure = "in the quick tier: " + failure;
    }
    if (!failure.empty() || program.other_threads == 0) return;
    options.threads = program.other_threads;
    if (options.backend == "cpu") options.machine = MachinePath(program.machine + 1);
    failure = Difference(RunGuarded(program.graph, program.arguments, options, !program.guard_ends), result);
    if (!failure.empty()) failure = "with other threads and caches: " + failure;
  });
  return status.ok() ? failure : "error: " + status.message();
}

std::string InChild(Report& report, const std::function<std::string()>& body) {
  report.failure.fill(0);
  std::fflush(stdout);
  const pid_t child = fork();
  Require(child >= 0, "fork failed");
  if (child == 0) {
    RestartTimers();
    const Status status = Guard([&] { body().copy(report.failure.data(), report.failure.size() - 1); });
    status.message().copy(report.failure.data(), report.failure.size() - 1);
    _exit(0);
  }
  int status = 0;
  waitpid(child, &status, 0);
  if (WIFSIGNALED(status)) return fmt::format("crash: {}", strsignal(WTERMSIG(status)));
  return WEXITSTATUS(status) == 0 ? report.failure.data() : "crash: the process exited";
}

// The first line has the settings, and the inputs are a program of their own.
void Save(const Program& program, const std::string& failure, const std::string& stem) {
  ir::Builder inputs("inputs");
  ir::Values constants;
  for (const Literal& argument : program.arguments) {
    for (const Literal* array : Leaves(argument)) constants.push_back(inputs.Constant(*array));
  }
  formats::FileWriter writer;
  writer.Add(stem + ".hlo",
             {fmt::format("// cpu={} {} threads {} other {} guard_ends {} machine\n// {}\n", program.options.cpu,
                          program.options.threads, program.other_threads, static_cast<int>(program.guard_ends),
                          program.machine, failure.substr(0, failure.find('\n'))),
              formats::PrintHlo(*program.graph)});
  writer.Add(stem + ".inputs.hlo", {formats::PrintHlo(*inputs.Finish(inputs.Tuple(constants)))});
  writer.Commit();
}

Program Load(const std::string& path) {
  const auto read = [](const std::string& file) { return formats::ReadFile(file, kMaxProgramBytes, "a program"); };
  const std::string text = read(path);
  const std::string inputs_path = path.substr(0, path.rfind('.')) + ".inputs.hlo";
  const Literal inputs = interpreter::Evaluate(*formats::ReadProgram(read(inputs_path), inputs_path), {});
  Program program{formats::ReadProgram(text, path)};
  int64 next = 0;
  for (ir::Value parameter : program.graph->parameters()) {
    const Shape& shape = parameter->Get<ir::ParameterInfo>().shape;
    std::vector<Literal> arrays;
    for (const Shape& leaf : Leaves(shape)) arrays.push_back(StoredAs(inputs.element(next++), leaf));
    program.arguments.push_back(FromLeaves(shape, std::move(arrays)));
  }
  std::string word;
  std::istringstream(text) >> word >> program.options.cpu >> program.options.threads >> word >> program.other_threads >>
      word >> program.guard_ends >> word >> program.machine;
  program.options.cpu.erase(0, std::strlen("cpu="));
  return program;
}

// For the checks that make their own programs, which cannot be shrunk. `skipped` says why one gives no verdict.
int RunChecks(decltype(CheckSizedProgram) check, const char* skipped, const std::map<std::string, std::string>& flags) {
  const uint64 first = std::stoull(flags.at("--seed"));
  const uint64 count = std::stoull(flags.at("--count"));
  uint64 failures = 0;
  uint64 refusals = 0;
  for (uint64 seed = first; seed < first + count; ++seed) {
    std::optional<std::string> failure;
    if (const Status status = Guard([&] { failure = check(seed, {.cpu = flags.at("--cpu")}); }); !status.ok())
      failure = status.message();
    refusals += failure ? 0 : 1;
    if (!failure || failure->empty()) continue;
    ++failures;
    fmt::print("FAIL seed {}: {}\n", seed, *failure);
  }
  fmt::print("{} passed, {} failed, {} {}\n", count - failures - refusals, failures, refusals, skipped);
  return failures == 0 && 2 * refusals <= count ? 0 : 1;
}

int Run(const std::map<std::string, std::string>& flags) {
  const auto configured = [&](Program program) {
    program.options.backend = flags.at("--backend");
    program.options.target = flags.at("--target");
    if (!program.options.target.empty() || !flags.at("--cpu").empty()) program.options.cpu = flags.at("--cpu");
    if (program.options.backend == "cpu") program.options.machine = MachinePath(program.machine);
    program.options.dump_folder = Options::FromEnvironment().dump_folder;
    return program;
  };
  if (!flags.at("--replay").empty()) {
    const std::string failure = Check(configured(Load(flags.at("--replay"))));
    fmt::print("{}\n", failure.empty() ? "passed" : failure);
    return failure.empty() ? 0 : 1;
  }

  if (flags.at("--focus") == "sizes") return RunChecks(CheckSizedProgram, "cannot follow their axes", flags);
  if (flags.at("--focus") == "gradients") return RunChecks(CheckDerivatives, "have a kink at their arguments", flags);

  void* shared = mmap(nullptr, sizeof(Report), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  Require(shared != MAP_FAILED, "mmap failed");
  Report& report = *static_cast<Report*>(shared);
  const uint64 first = std::stoull(flags.at("--seed"));
  const uint64 end = first + std::stoull(flags.at("--count"));
  const Focus focus = flags.at("--focus") == "narrow" ? Focus::kNarrowProducts : Focus::kNone;
  uint64 seed = first;
  int failures = 0;
  while (seed < end && failures < std::stoi(flags.at("--failures"))) {
    std::string failure = InChild(report, [&] {
      for (report.seed = seed; report.seed < end; ++report.seed) {
        RestartTimers();
        if (std::string found = Check(configured(GenerateProgram(report.seed, focus))); !found.empty()) return found;
      }
      return std::string();
    });
    seed = report.seed;
    if (failure.empty()) break;
    ++failures;
    const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(std::stoi(flags.at("--shrink")));
    const std::string stem = fmt::format("{}/{}", flags.at("--output"), seed);
    const Status saved = Guard([&] {
      const Program small = Shrink(configured(GenerateProgram(seed, focus)), [&](const Program& candidate) {
        if (std::chrono::steady_clock::now() >= deadline) return false;
        const std::string found = InChild(report, [&] { return Check(candidate); });
        if (!found.empty()) failure = found;
        return !found.empty();
      });
      Save(small, failure, stem);
    });
    fmt::print("FAIL {}.hlo: {}{}\n", stem, failure, saved.ok() ? "" : " (not saved)");
    ++seed;
  }
  fmt::print("{} passed, {} failed\n", seed - first - failures, failures);
  return failures == 0 ? 0 : 1;
}

}  // namespace
}  // namespace ingot::testing

int main(int argc, char** argv) {
  std::map<std::string, std::string> flags = {
      {"--count", "1000"},  {"--seed", "0"},    {"--backend", "cpu"}, {"--output", "random_failures"},
      {"--failures", "10"}, {"--shrink", "20"}, {"--replay", ""},     {"--target", ""},
      {"--cpu", ""},        {"--focus", ""}};
  for (int i = 1; i < argc; i += 2) {
    if (i + 1 == argc || !flags.contains(argv[i])) {
      std::fputs(ingot::testing::kUsage, stderr);
      return 2;
    }
    flags[argv[i]] = argv[i + 1];
  }
  int exit_code = 1;
  const ingot::Status status = ingot::Guard([&] { exit_code = ingot::testing::Run(flags); });
  if (!status.ok()) fmt::print(stderr, "{}\n", status.message());
  return exit_code;
}
