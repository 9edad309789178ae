// All that a server holds for one client. Safe to use from several threads.
#pragma once

#include <unordered_map>

#include "service/programs.h"
#include "service/values.h"

namespace ingot::service {

using Handle = uint64;

// From the system's source, so that no client can predict them.
std::string RandomBytes(size_t count);

class Session {
 public:
  Session(const Settings& settings, std::shared_ptr<Quota> all_memory, int64 number);

  int64 number() const { return number_; }  // for the log
  const std::shared_ptr<Quota>& memory() const { return memory_; }
  Queue& infeed() { return infeed_; }
  Queue& outfeed() { return outfeed_; }

  // Transfers are counted apart, so that executions that wait for the infeed cannot keep it from being fed.
  Share AdmitWork() const { return {work_, 1, "another execution or compilation"}; }
  Share AdmitTransfer() const { return {transfers_, 1, "another transfer"}; }

  Handle Keep(ValuePtr value) { return Add({std::move(value), nullptr, {}}); }
  Handle Keep(ProgramPtr program);
  ValuePtr FindValue(Handle handle) const;
  ProgramPtr FindProgram(Handle handle) const;
  // Ignores a handle that it does not have, since clients repeat releases until they are confirmed.
  void Release(Handle handle);

  ValuePtr Execute(const Program& program, const std::vector<ValuePtr>& arguments, uint64 seed,
                   const CancelFlag& cancel, std::string& traces);

  // Its calls are then cancelled, and it is freed with the last of them.
  void Close() { is_closed_ = true; }
  bool is_closed() const { return is_closed_; }

 private:
  struct Held {
    ValuePtr value;
    ProgramPtr program;
    Share program_share;
  };

  Handle Add(Held held);

  const Settings& settings_;
  const int64 number_;
  const std::shared_ptr<Quota> memory_;
  const std::shared_ptr<Quota> work_;
  const std::shared_ptr<Quota> transfers_;
  Queue infeed_;
  Queue outfeed_;
  std::atomic<bool> is_closed_ = false;
  mutable std::mutex mutex_;
  std::unordered_map<Handle, Held> held_;
};

}  // namespace ingot::service
