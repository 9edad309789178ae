#include "backends/cpu/jit/routines.h"

#include <sys/mman.h>
#include <unistd.h>

#include <deque>

#include "base/fork.h"

namespace ingot::cpu {

class Routines {
 public:
  static Routines& Get() {
    static auto* const routines = new Routines;  // never destroyed, since programs may outlive main
    return *routines;
  }

  // Routines that no program uses are kept in the order of their arrival, up to this many instructions and routines.
  static constexpr int64 kRecentInstructions = 1 << 20;
  static constexpr size_t kRecentRoutines = 1024;

  // Gives those that make room, to be destroyed without the lock.
  std::vector<Routine::Ptr> Keep(const Routine::Ptr& routine, int64 instructions) {
    std::vector<Routine::Ptr> dropped;
    if (std::exchange(routine->is_recent_, true)) return dropped;
    recent_.emplace_back(routine, instructions);
    for (recent_instructions_ += instructions;
         recent_instructions_ > kRecentInstructions || recent_.size() > kRecentRoutines; recent_.pop_front()) {
      recent_instructions_ -= recent_.front().second;
      dropped.emplace_back(std::move(recent_.front().first))->is_recent_ = false;
    }
    return dropped;
  }

  std::mutex mutex;
  std::unordered_map<std::string, std::weak_ptr<Routine>> by_digest;

 private:
  Routines() { ProtectFromFork(mutex); }

  std::deque<std::pair<Routine::Ptr, int64>> recent_;
  int64 recent_instructions_ = 0;
};

Routine::~Routine() {
  Routines& all = Routines::Get();
  const std::lock_guard lock(all.mutex);
  const auto found = all.by_digest.find(digest_);
  if (found != all.by_digest.end() && found->second.expired()) all.by_digest.erase(found);
}

Routine::Ptr Routine::Find(const Source& source, std::vector<Ptr> callees) {
  Routines& all = Routines::Get();
  std::vector<Ptr> dropped;
  Ptr routine;
  const std::lock_guard lock(all.mutex);
  std::weak_ptr<Routine>& known = all.by_digest[source.digest];
  routine = known.lock();
  if (routine == nullptr) known = routine = std::make_shared<Routine>(source.digest, std::move(callees));
  dropped = all.Keep(routine, source.instructions);
  return routine;
}

void Routine::Install(void* entry, std::shared_ptr<void> owner, bool is_optimized) {
  const std::lock_guard lock(Routines::Get().mutex);
  if (is_optimized ? is_optimized_.load() : entry_ != nullptr) return;
  owners_.push_back(std::move(owner));
  entry_.store(entry, std::memory_order_release);
  is_optimized_ = is_optimized;
}

int64 RoutineCount() {
  const std::lock_guard lock(Routines::Get().mutex);
  return std::ssize(Routines::Get().by_digest);
}

std::vector<std::shared_ptr<void>> MapCode(std::span<const std::string> pieces) {
  const auto room = [page = sysconf(_SC_PAGESIZE)](const std::string& piece) {
    return RoundUp(std::ssize(piece), page);
  };
  int64 total = 0;
  for (const std::string& piece : pieces) total += room(piece);
  std::vector<std::shared_ptr<void>> owners;
  if (total == 0) return owners;
  void* start = mmap(nullptr, total, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
  if (start == MAP_FAILED) throw std::bad_alloc();
  auto* at = static_cast<char*>(start);
  for (const std::string& piece : pieces) {
    std::ranges::copy(piece, at);
    owners.emplace_back(at, [bytes = room(piece)](void* own) { munmap(own, bytes); });
    at += room(piece);
  }
  if (mprotect(start, total, PROT_READ | PROT_EXEC) != 0)
    Fail("the system does not let this process run generated code");
  return owners;
}

}  // namespace ingot::cpu
