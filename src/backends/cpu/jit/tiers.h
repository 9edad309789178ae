// A program's machine code. Functions start in the quick tier unless LLVM repays at once, and are optimized in the
// background when the program has run for long enough.
#pragma once

#include "backends/cpu/jit/routines.h"
#include "base/background.h"
#include "driver/cache.h"
#include "runtime/phases.h"

namespace ingot::cpu {

class TieredCode : public BackgroundJob {
 public:
  // Stands for one run, as long as it lives.
  class Running {
   public:
    explicit Running(TieredCode& code) : code_(code.is_final_ ? nullptr : &code) {
      if (code_ != nullptr) start_ = code_->Enter();
    }
    Running(const Running&) = delete;
    Running& operator=(const Running&) = delete;
    ~Running() {
      if (code_ != nullptr) code_->Leave(start_);
    }

   private:
    TieredCode* code_;
    Clock::time_point start_;
  };

  // A run is predicted to take `seconds`. It must be owned by a shared_ptr.
  TieredCode(std::vector<Source> sources, double seconds, codegen::Machine machine, const Options& options,
             runtime::PhaseTimer& timer);

  void* entry() const { return main_->entry(); }
  // Optimizes now what is still quick.
  void Finish();

 private:
  struct Function {
    Source source;
    Routine::Ptr routine;
  };

  std::vector<Function*> TranslateQuickly(const std::vector<Function*>& functions) const;
  void Optimize(const std::vector<Function*>& functions, int threads) const;
  Clock::time_point Enter();
  void Leave(Clock::time_point start) noexcept;
  bool Step() override;

  const codegen::Machine machine_;
  const Tier tier_;
  const int threads_;
  const bool has_background_;  // without, a run that finds the code hot optimizes some of it
  const driver::DiskCache cache_;
  const Clock::duration run_time_;
  Routine::Ptr main_;
  std::vector<Function> quick_;  // the busiest first; it does not change once the program can run
  Clock::duration patience_ = {};
  std::atomic<Clock::rep> spent_ = 0;
  std::atomic<int> running_ = 0;
  std::atomic<bool> is_stepping_ = false;
  std::atomic<bool> is_final_ = false;
};

// Gives each its object.
void OptimizeAll(std::vector<Source>& sources, const codegen::Machine& machine, int threads);

}  // namespace ingot::cpu
