#include "service/compilers.h"

#include <poll.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <fstream>
#include <thread>

#include "driver/prepare.h"
#include "driver/registry.h"
#include "formats/program.h"
#include "runtime/record.h"
#include "service/values.h"

namespace ingot::service {
namespace {

using Clock = std::chrono::steady_clock;

// Messages over a socket, each after its size. `wait` is called between reads and writes, and may throw. Both are false
// once the other end is gone.
class Link {
 public:
  Link(int socket, std::function<void()> wait) : socket_(socket), wait_(std::move(wait)) {}

  bool Send(std::string message) const {
    uint64 size = message.size();
    return Move(POLLOUT, reinterpret_cast<char*>(&size), sizeof size) && Move(POLLOUT, message.data(), size);
  }

  bool Receive(std::string& message) const {
    uint64 size = 0;
    if (!Move(POLLIN, reinterpret_cast<char*>(&size), sizeof size)) return false;
    message.resize(size);
    return Move(POLLIN, message.data(), size);
  }

 private:
  bool Move(short direction, char* bytes, size_t size) const {
    while (size > 0) {
      if (wait_) wait_();
      pollfd ready = {socket_, direction, 0};
      if (poll(&ready, 1, wait_ ? kPatienceMilliseconds : -1) <= 0) continue;
      const ssize_t count = direction == POLLIN ? recv(socket_, bytes, size, MSG_DONTWAIT)
                                                : send(socket_, bytes, size, MSG_DONTWAIT | MSG_NOSIGNAL);
      if (count < 0 && (errno == EAGAIN || errno == EINTR)) continue;
      if (count <= 0) return false;
      bytes += count;
      size -= count;
    }
    return true;
  }

  int socket_;
  std::function<void()> wait_;
};

std::string CompileHere(std::string_view request) {
  runtime::RecordReader reader(request);
  Options options{.backend = std::string(reader.Text()), .threads = static_cast<int>(reader.Number())};
  options.cpu = reader.Text();
  options.machine = reader.Text();
  const Source source = Source::Decoded(reader.Text());
  std::string saved;
  driver::FindBackend(options.backend)
      .CompileAndSave(driver::Prepare(source.Graph()), source.OptionsFrom(options), saved);
  return saved;
}

}  // namespace

std::string Source::Encoded() const {
  runtime::RecordWriter writer;
  writer.Add(text);
  writer.Add(int64{fast_math ? 1 : 0});
  writer.Add(std::ssize(argument_shapes));
  for (const std::string& shape : argument_shapes) writer.Add(shape);
  return writer.Take();
}

Source Source::Decoded(std::string_view encoded) {
  runtime::RecordReader reader(encoded);
  Source source{std::string(reader.Text()), {}, reader.Number() != 0};
  for (int64 left = reader.Number(); left > 0; --left) source.argument_shapes.emplace_back(reader.Text());
  return source;
}

ir::GraphPtr Source::Graph() const {
  const ir::GraphPtr graph = formats::ReadProgram(text, "<program>", "", formats::CustomCalls::kKeep);
  std::vector<Shape> shapes;
  for (const std::string& shape : argument_shapes) shapes.push_back(ParseShape(shape));
  return shapes.empty() ? graph : driver::WithArgumentLayouts(graph, shapes);
}

Options Source::OptionsFrom(Options options) const {
  options.fast_math = fast_math;
  options.tier = Tier::kOptimized;  // so that LLVM runs in the child, within its limits
  return options;
}

void ServeCompilations() {
  std::ofstream("/proc/self/oom_score_adj") << 1000;  // if memory runs out, this is the process to end
  // However the server ends, its end of the socket closes. PR_SET_PDEATHSIG would follow one of its threads instead.
  std::thread([] {
    for (pollfd closed = {STDIN_FILENO, POLLRDHUP, 0}; poll(&closed, 1, -1) <= 0;) {
    }
    std::_Exit(0);
  }).detach();
  const Link server(STDIN_FILENO, nullptr);
  for (std::string request; server.Receive(request);) {
    std::string saved;
    const Status status = Guard([&] { saved = CompileHere(request); });
    runtime::RecordWriter reply;
    reply.Add(static_cast<int64>(status.code()));
    reply.Add(status.ok() ? saved : status.message());
    if (!server.Send(reply.Take())) return;
  }
}

class Compilers::Process {
 public:
  Process() {
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0) TooLarge("the server has too many files open");
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDIN_FILENO);
    std::string name = "ingot-serve";
    std::string flag(kCompilerFlag);
    char* const arguments[] = {name.data(), flag.data(), nullptr};
    const int error = posix_spawn(&id_, "/proc/self/exe", &actions, nullptr, arguments, environ);
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);
    socket_ = ends[0];
    if (error == 0) return;
    close(socket_);
    TooLarge("the server cannot start a compiler: {}", std::generic_category().message(error));
  }
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  ~Process() {
    kill(id_, SIGKILL);
    waitpid(id_, nullptr, 0);
    close(socket_);
  }

  int socket() const { return socket_; }
  // While it is idle, it has nothing to say.
  bool has_died() const {
    pollfd ready = {socket_, POLLIN, 0};
    return poll(&ready, 1, 0) != 0;
  }

 private:
  pid_t id_ = 0;
  int socket_;
};

Compilers::Compilers(const Settings& settings) : settings_(settings) {}
Compilers::~Compilers() = default;

std::string Compilers::Compile(std::string_view encoded_source, const void* client, const CancelFlag& cancel) {
  runtime::RecordWriter request;
  request.Add(settings_.options.backend);
  request.Add(int64{settings_.options.threads});
  request.Add(settings_.options.cpu);
  request.Add(settings_.options.machine);
  request.Add(encoded_source);

  std::unique_lock lock(mutex_);
  while (std::ssize(clients_) == settings_.compilations || clients_.contains(client)) {
    freed_.wait_for(lock, std::chrono::milliseconds(kPatienceMilliseconds));
    ThrowIfCancelled(cancel);
  }
  clients_.insert(client);
  std::erase_if(idle_, [](const auto& process) { return process->has_died(); });
  std::unique_ptr<Process> process;
  if (!idle_.empty()) {
    process = std::move(idle_.back());
    idle_.pop_back();
  }
  lock.unlock();

  std::string reply;
  const Status status = Guard([&] {
    if (!process) process = std::make_unique<Process>();
    const Clock::time_point start = Clock::now();
    const Link link(process->socket(), [&] {
      ThrowIfCancelled(cancel);
      if (std::chrono::duration<double>(Clock::now() - start).count() > settings_.compile_seconds)
        TooLarge("compiling passed the limit of {} seconds (--compile-seconds)", settings_.compile_seconds);
    });
    if (!link.Send(request.Take()) || !link.Receive(reply))
      InternalError("the compiler's process ended, by a fault or for want of memory");
  });
  // An idle compiler would hold a context on the GPU, which no quota counts.
  if (!status.ok() || !driver::FindBackend(settings_.options.backend).memory().is_host()) process.reset();

  lock.lock();
  clients_.erase(client);
  if (process) idle_.push_back(std::move(process));
  freed_.notify_all();
  lock.unlock();
  if (!status.ok()) throw Error(status.code(), status.message());
  runtime::RecordReader reader(reply);
  const auto code = static_cast<StatusCode>(reader.Number());
  if (code != StatusCode::kOk) throw Error(code, std::string(reader.Text()));
  return std::string(reader.Text());
}

}  // namespace ingot::service
