// Compilation in child processes. A thread cannot be stopped at a time limit, and a fault in the compiler would end
// every client's session with it.
#pragma once

#include <condition_variable>
#include <mutex>
#include <set>
#include <vector>

#include "ir/graph.h"
#include "service/quota.h"
#include "service/settings.h"

namespace ingot::service {

// All that a client says about what to compile.
struct Source {
  std::string text;
  std::vector<std::string> argument_shapes;
  bool fast_math = false;

  std::string Encoded() const;
  static Source Decoded(std::string_view encoded);
  ir::GraphPtr Graph() const;
  Options OptionsFrom(Options options) const;
};

// The only argument with which this program is one of the children.
inline constexpr std::string_view kCompilerFlag = "--compiler-process";
// A child's whole life: it answers the requests on standard input until that ends.
void ServeCompilations();

class Compilers {
 public:
  explicit Compilers(const Settings& settings);
  ~Compilers();

  // What Backend::Restore takes. Waits for a free process, of which each `client` has one at most.
  std::string Compile(std::string_view encoded_source, const void* client, const CancelFlag& cancel);

 private:
  class Process;

  const Settings& settings_;
  std::mutex mutex_;
  std::condition_variable freed_;
  std::set<const void*> clients_;  // that have a process
  std::vector<std::unique_ptr<Process>> idle_;
};

}  // namespace ingot::service
