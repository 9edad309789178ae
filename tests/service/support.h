// A server of the test's own, on loopback, and programs to send it.
#pragma once

#include <gmock/gmock.h>

#include <functional>

#include "ingot/ingot.h"
#include "support/folder.h"

// The Status or StatusOr must have this code, and a message that holds `part`.
#define EXPECT_STATUS(result, status_code, part)                                  \
  do {                                                                            \
    const ::ingot::Status found = ::ingot::testing::StatusOf(result);             \
    EXPECT_EQ(found.code(), ::ingot::StatusCode::status_code) << found.message(); \
    EXPECT_THAT(found.message(), ::testing::HasSubstr(part));                     \
  } while (false)

namespace ingot::testing {

inline Status StatusOf(const Status& status) { return status; }
template <class T>
Status StatusOf(const StatusOr<T>& result) {
  return result.status();
}

template <class T>
T Must(StatusOr<T> result) {
  if (!result.ok()) Fail("{}", result.status().message());
  return result.ConsumeValueOrDie();
}

// Whether it comes to hold, within far more time than it should need.
bool Eventually(const std::function<bool()>& holds);

// A shell command, killed on destruction.
class Process {
 public:
  explicit Process(const std::string& command);
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  ~Process();

  int id() const { return id_; }
  std::string ReadLine() const;
  void Signal(int signal) const;
  // The status that waitpid gives.
  int Wait();

 private:
  int id_ = 0;
  int output_;
};

class Server {
 public:
  explicit Server(const std::string& flags = "");

  std::unique_ptr<Client> Connect(ClientOptions options = {}) const { return Must(TryConnect(std::move(options))); }
  StatusOr<std::unique_ptr<Client>> TryConnect(ClientOptions options = {}) const;
  std::string Log() const { return folder.Read("log"); }
  // Waits until that many lines of the log hold the text.
  bool Logs(const std::string& text, int lines = 1) const;

  Folder folder;
  Process process;
  std::string address;
};

// x * factor + y on f32[size].
std::unique_ptr<Computation> Axpy(int64 size, float factor = 2);
// Tells the outfeed that it has started, and never ends.
std::unique_ptr<Computation> Endless();
// Tells the outfeed that it has started, and gives the infeed's next s32[].
std::unique_ptr<Computation> AwaitInfeed();
Literal Zeros(int64 bytes);
// Whether the client gets a right answer.
bool Works(Client& client);

}  // namespace ingot::testing
