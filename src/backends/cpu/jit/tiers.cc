#include "backends/cpu/jit/tiers.h"

#include <future>

#include "base/machine.h"
#include "codegen/compile.h"
#include "codegen/jit.h"
#include "quick/quick.h"

namespace ingot::cpu {
namespace {

// The cost model does not see what quick code loses to latencies and moves.
constexpr double kLeastSlowdown = 1.15;
// A program is hot when it has run for this share of the time that LLVM would take, which is on another thread.
constexpr double kPatience = 0.25;
// In the background, functions are swapped in after about this much of LLVM's time.
constexpr double kStepSeconds = 0.02;

BackgroundJob::Clock::duration AsDuration(double seconds) {
  constexpr double kDay = 86400;
  return std::chrono::duration_cast<BackgroundJob::Clock::duration>(
      std::chrono::duration<double>(std::min(seconds, kDay)));
}

std::string NameOf(const std::string& digest) { return "ingot_" + digest; }
std::string SlotOf(const std::string& digest) { return "slot_" + digest; }

std::string ObjectOf(const Source& source, const std::vector<std::string>& callees, const codegen::Machine& machine) {
  kernel::Module module{.names = {NameOf(source.digest)}};
  module.functions.push_back(source.Decode());
  for (const std::string& callee : callees) module.slots.push_back(SlotOf(callee));
  return CompileToObject(module, machine);
}

void InParallel(size_t count, int threads, const std::function<void(size_t)>& work) {
  std::atomic<size_t> next = 0;
  const auto share = [&] {
    for (size_t item = next++; item < count; item = next++) work(item);
  };
  std::vector<std::future<void>> others;
  while (others.size() + 1 < std::min<size_t>(threads, count)) others.push_back(std::async(std::launch::async, share));
  share();
  for (std::future<void>& other : others) other.get();
}

}  // namespace

void OptimizeAll(std::vector<Source>& sources, const codegen::Machine& machine, int threads) {
  InParallel(sources.size(), threads, [&](size_t i) {
    std::vector<std::string> callees;
    for (const int64 callee : sources[i].callees) callees.push_back(sources[callee].digest);
    sources[i].object = ObjectOf(sources[i], callees, machine);
  });
}

TieredCode::TieredCode(std::vector<Source> sources, double seconds, codegen::Machine machine, const Options& options,
                       runtime::PhaseTimer& timer)
    : machine_(std::move(machine)),
      // LLVM alone decides which operations fast math contracts, and a profile is of the code that stays.
      tier_(!machine_.has_quick_tier || options.fast_math || options.profile ? Tier::kOptimized : options.tier),
      threads_(std::min(driver::ThreadsFor(machine_.target, options), DefaultThreadCount())),
      has_background_(options.threads != 1),
      cache_(options.cache_folder, {}),
      run_time_(AsDuration(seconds)) {
  timer.Begin("quick");
  std::vector<Function> functions;
  for (Source& source : sources) {
    std::vector<Routine::Ptr> callees;
    for (const int64 callee : source.callees) callees.push_back(functions.at(callee).routine);
    main_ = Routine::Find(source, std::move(callees));
    functions.push_back({std::move(source), main_});
  }
  std::vector<Function*> fresh;
  std::vector<Function*> at_once;
  for (Function& function : functions) {
    if (function.routine->is_optimized()) continue;
    std::string& object = function.source.object;
    if (object.empty()) object = cache_.Find(driver::KeyOfBuild(function.source.digest)).value_or("");
    (object.empty() && tier_ != Tier::kOptimized ? fresh : at_once).push_back(&function);
  }
  at_once = Joined(std::move(at_once), TranslateQuickly(fresh));
  timer.Begin("llvm");
  std::ranges::stable_sort(at_once, std::greater(), [](const Function* each) { return each->source.instructions; });
  Optimize(at_once, threads_);

  for (Function& function : functions) {
    if (function.routine->is_optimized() || tier_ == Tier::kQuick) continue;
    patience_ += AsDuration(kPatience * function.source.optimizing_seconds());
    quick_.push_back(std::move(function));
  }
  std::ranges::stable_sort(quick_, std::greater(), [](const Function& each) { return each.source.seconds; });
  is_final_ = quick_.empty();
}

// Gives those that are left to LLVM.
std::vector<TieredCode::Function*> TieredCode::TranslateQuickly(const std::vector<Function*>& functions) const {
  constexpr int64 kInstructionsPerThread = 1000;
  const auto repays = [&](const Source& source, double slowdown) {
    return tier_ == Tier::kAdaptive &&
           source.seconds * (std::max(slowdown, kLeastSlowdown) - 1) > source.optimizing_seconds();
  };
  int64 instructions = 0;
  for (const Function* function : functions) instructions += function->source.instructions;
  std::vector<std::string> pieces(functions.size());
  Dims entries(functions.size());
  const int64 threads = std::min<int64>(threads_, instructions / kInstructionsPerThread);
  InParallel(functions.size(), static_cast<int>(threads), [&](size_t i) {
    const auto& [source, routine] = *functions[i];
    if (repays(source, 1) || routine->entry() != nullptr) return;
    std::vector<const void*> slots;
    for (const Routine::Ptr& callee : routine->callees()) slots.push_back(callee->slot());
    std::optional<quick::Translation> made;
    if constexpr (quick::kIsBuilt) made = quick::Translate(source.Decode(), machine_.target, slots);
    if (made && !repays(source, made->slowdown))
      std::tie(pieces[i], entries[i]) = std::pair(std::move(made->bytes), made->entry);
  });
  const std::vector<std::shared_ptr<void>> owners = MapCode(pieces);
  std::vector<Function*> left;
  for (size_t i = 0; i < functions.size(); ++i) {
    const auto& [source, routine] = *functions[i];
    if (!pieces[i].empty()) routine->Install(static_cast<char*>(owners[i].get()) + entries[i], owners[i], false);
    if (routine->entry() == nullptr || repays(source, 1)) left.push_back(functions[i]);
  }
  return left;
}

void TieredCode::Optimize(const std::vector<Function*>& functions, int threads) const {
  if (functions.empty()) return;
  std::vector<std::string> made(functions.size());
  InParallel(functions.size(), threads, [&](size_t i) {
    const auto& [source, routine] = *functions[i];
    if (!source.object.empty()) return;
    std::vector<std::string> callees;
    for (const Routine::Ptr& callee : routine->callees()) callees.push_back(callee->digest());
    made[i] = ObjectOf(source, callees, machine_);
    cache_.Store(driver::KeyOfBuild(source.digest), made[i]);
  });
  std::vector<std::string_view> objects;
  std::map<std::string, const void*> slots;
  for (size_t i = 0; i < functions.size(); ++i) {
    objects.emplace_back(made[i].empty() ? functions[i]->source.object : made[i]);
    for (const Routine::Ptr& callee : functions[i]->routine->callees())
      slots[SlotOf(callee->digest())] = callee->slot();
  }
  const auto loaded = std::make_shared<codegen::LoadedCode>(objects, slots);
  for (const Function* function : functions)
    function->routine->Install(loaded->AddressOf(NameOf(function->source.digest)), loaded, true);
}

// A run that takes far longer than predicted, as a loop may, is looked at before it ends.
BackgroundJob::Clock::time_point TieredCode::Enter() {
  const Clock::time_point now = Clock::now();
  if (has_background_) static_cast<void>(Guard([&] { Schedule(now + patience_ + 4 * run_time_); }));
  ++running_;
  return now;
}

// If the background thread cannot start, the code only stays quick.
void TieredCode::Leave(Clock::time_point start) noexcept {
  const Clock::time_point now = Clock::now();
  --running_;
  spent_ += (now - start).count();
  if (spent_ < patience_.count()) return;
  if (has_background_) {
    static_cast<void>(Guard([&] { Schedule(now); }));
  } else if (!is_stepping_.exchange(true)) {
    static_cast<void>(Guard([&] { Step(); }));
    is_stepping_ = false;
  }
}

bool TieredCode::Step() {
  if (running_ == 0 && spent_ < patience_.count()) return false;
  spent_ += patience_.count();
  std::vector<Function*> some;
  double seconds = 0;
  for (Function& function : quick_) {
    if (function.routine->is_optimized()) continue;
    some.push_back(&function);
    seconds += function.source.optimizing_seconds();
    if (seconds > kStepSeconds) break;
  }
  // What LLVM fails on stays quick.
  is_final_ = some.empty() || !Guard([&] { Optimize(some, 1); }).ok();
  return !is_final_;
}

void TieredCode::Finish() {
  std::vector<Function*> all;
  for (Function& function : quick_) {
    if (!function.routine->is_optimized()) all.push_back(&function);
  }
  Optimize(all, threads_);
  is_final_ = true;
}

}  // namespace ingot::cpu
