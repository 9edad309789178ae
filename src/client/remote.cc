#include "client/remote.h"

#include <cstdio>
#include <cstdlib>

#include "base/installation.h"
#include "base/library.h"
#include "client/connection.h"
#include "driver/prepare.h"
#include "formats/array_text.h"
#include "formats/files.h"
#include "formats/hlo_printer.h"

namespace ingot::internal {
namespace {

using Cancel = Connection::Cancel;

// Something that a server holds. It does not keep its session open.
class Lease {
 public:
  Lease(const std::shared_ptr<Connection>& connection, Connection::Handle handle)
      : connection_(connection), handle_(handle) {}
  Lease(const Lease&) = delete;
  Lease& operator=(const Lease&) = delete;
  ~Lease() {
    if (const std::shared_ptr<Connection> connection = connection_.lock()) connection->Release(handle_);
  }

  Connection::Handle handle() const { return handle_; }
  bool IsOf(const std::shared_ptr<Connection>& connection) const { return connection_.lock() == connection; }
  bool expired() const { return connection_.expired(); }

 private:
  std::weak_ptr<Connection> connection_;
  Connection::Handle handle_;
};

struct RemoteData : DataState {
  RemoteData(Shape of, const std::shared_ptr<Connection>& connection, Connection::Handle handle)
      : DataState(std::move(of)), lease(connection, handle) {}

  Lease lease;
};

}  // namespace

struct RemoteProgram {
  RemoteProgram(const std::shared_ptr<Connection>& connection, Connection::Compiled reply, std::vector<Shape> shapes)
      : lease(connection, reply.program), compiled(reply), arguments(std::move(shapes)) {}

  Lease lease;
  Connection::Compiled compiled;
  std::vector<Shape> arguments;
};

namespace {

template <class Byte, class Pointer>
std::vector<std::span<Byte>> PiecesOf(const Shape& shape, std::span<Pointer const> arrays) {
  std::vector<std::span<Byte>> pieces;
  for (const Shape& array : Leaves(shape))
    pieces.emplace_back(static_cast<Byte*>(arrays[pieces.size()]), ByteSize(array));
  return pieces;
}

class RemoteClient : public ClientState {
 public:
  using Program = std::shared_ptr<const RemoteProgram>;

  RemoteClient(std::shared_ptr<Connection> connection, bool fast_math)
      : connection_(std::move(connection)), fast_math_(fast_math) {}

  bool HasCustomCall(std::string_view name) const override {
    return std::ranges::count(connection_->custom_calls(), name) > 0;
  }

  Data Upload(const Shape& shape, std::span<const void* const> arrays) override {
    return Upload(shape, arrays, nullptr);
  }

  Data Upload(const Shape& shape, std::span<const void* const> arrays, Cancel cancel) {
    return std::make_shared<RemoteData>(
        shape, connection_,
        connection_->Upload(formats::PrintHloShape(shape), PiecesOf<const std::byte>(shape, arrays), false, cancel));
  }

  void Download(const DataState& data, std::span<void* const> arrays) override { Download(data, arrays, nullptr); }

  void Infeed(const Literal& item) override {
    const std::vector<const void*> arrays = ArraysOf(item);
    connection_->Upload(formats::PrintHloShape(item.shape()),
                        PiecesOf<const std::byte>(item.shape(), std::span(arrays)), true, nullptr);
  }

  Literal Outfeed(const Cancellation* cancellation) override {
    Shape shape;
    std::vector<Literal> arrays;
    const auto place = [&](const std::string& text) {
      formats::Scanner in(text, "the outfeed's shape");
      shape = formats::ParseHloShape(in);
      Connection::Pieces pieces;
      for (const Shape& array : Leaves(shape)) pieces.push_back(arrays.emplace_back(AllocateLiteral(array)).bytes());
      return pieces;
    };
    connection_->Download(0, place, Access::FlagOf(cancellation));
    return FromLeaves(shape, std::move(arrays));
  }

  Data Execute(const Computation& computation, Arguments arguments, const RunOptions& run) override {
    const Program program = ProgramFor(computation, ShapesOf(arguments), Access::FlagOf(run.cancellation));
    return std::make_shared<RemoteData>(computation.result_shape(), connection_,
                                        Run(*program, arguments, run, false).value);
  }

  Literal ExecuteAndTransfer(const Computation& computation, Arguments arguments, const RunOptions& run) override {
    const Program program = ProgramFor(computation, ShapesOf(arguments), Access::FlagOf(run.cancellation));
    return FilledLiteral(computation.result_shape(), [&](std::span<void* const> outputs) {
      RunInto(*program, arguments, run, computation.result_shape(), outputs);
    });
  }

  std::shared_ptr<const ExecutableState> Compile(const Computation& computation,
                                                 const std::vector<Shape>& arguments) override;

  // The computation keeps the program, so that it is sent once and released with it.
  Program ProgramFor(const Computation& computation, const std::vector<Shape>& arguments, Cancel cancel,
                     bool afresh = false) {
    ComputationState& state = *Access::StateOf(computation);
    const auto fits = [&](const Program& known) {
      return known->lease.IsOf(connection_) && known->arguments == arguments;
    };
    if (!afresh) {
      const std::lock_guard lock(state.mutex);
      if (const auto found = std::ranges::find_if(state.remote_programs, fits); found != state.remote_programs.end())
        return *found;
    }
    driver::CheckArguments(*GraphOf(computation), arguments);
    const std::string text = formats::PrintHlo(*GraphOf(computation));
    Connection::Source source{text, {}, fast_math_, afresh};
    if (arguments != computation.parameter_shapes()) {
      for (const Shape& shape : arguments) source.argument_shapes.push_back(formats::PrintHloShape(shape));
    }
    Program program = std::make_shared<RemoteProgram>(connection_, connection_->Compile(source, cancel), arguments);
    const std::lock_guard lock(state.mutex);
    std::erase_if(state.remote_programs, [&](const Program& known) { return known->lease.expired() || fits(known); });
    state.remote_programs.push_back(program);
    return program;
  }

  void RunInto(const RemoteProgram& program, Arguments arguments, const RunOptions& run, const Shape& result,
               std::span<void* const> outputs) {
    const Connection::Executed executed = Run(program, arguments, run, true);
    if (executed.value != 0)
      return Download(RemoteData(result, connection_, executed.value), outputs, Access::FlagOf(run.cancellation));
    Require(std::ssize(executed.data) == ByteSize(result), "the server sent a result of the wrong size");
    size_t at = 0;
    for (const std::span<char> piece : PiecesOf<char>(result, outputs))
      at += executed.data.copy(piece.data(), piece.size(), at);
  }

 private:
  Connection::Handle HandleOf(const DataState& data) const {
    const auto* remote = dynamic_cast<const RemoteData*>(&data);
    if (remote == nullptr || !remote->lease.IsOf(connection_))
      Fail("this {} is another client's; transfer it with that one, and then with this", ToString(data.shape));
    return remote->lease.handle();
  }

  void Download(const DataState& data, std::span<void* const> arrays, Cancel cancel) {
    connection_->Download(
        HandleOf(data), [&](const std::string&) { return PiecesOf<std::byte>(data.shape, arrays); }, cancel);
  }

  Connection::Executed Run(const RemoteProgram& program, Arguments arguments, const RunOptions& run,
                           bool return_if_small) {
    std::vector<Connection::Handle> handles;
    for (const DataState* argument : arguments) handles.push_back(HandleOf(*argument));
    Connection::Executed executed =
        connection_->Execute(program.lease.handle(), handles, program.compiled.uses_seed ? TakeSeed(run) : 0,
                             return_if_small, Access::FlagOf(run.cancellation));
    if (!executed.traces.empty()) std::fputs(executed.traces.c_str(), stderr);
    return executed;
  }

  const std::shared_ptr<Connection> connection_;
  const bool fast_math_;
};

class RemoteExecutable : public ExecutableState {
 public:
  RemoteExecutable(std::shared_ptr<RemoteClient> client, RemoteClient::Program program, const Computation& computation)
      : ExecutableState(computation, program->arguments), client_(std::move(client)), program_(std::move(program)) {}

  void Run(std::span<const void* const> inputs, std::span<void* const> outputs, std::byte* /*scratch*/,
           const RunOptions& run) const override {
    std::vector<ClientState::Data> uploaded;
    std::vector<const DataState*> values;
    for (const Shape& shape : parameter_shapes) {
      values.push_back(uploaded.emplace_back(client_->Upload(shape, inputs, Access::FlagOf(run.cancellation))).get());
      inputs = inputs.subspan(Leaves(shape).size());
    }
    client_->RunInto(*program_, values, run, result_shape, outputs);
  }

 private:
  std::shared_ptr<RemoteClient> client_;
  RemoteClient::Program program_;
};

std::shared_ptr<const ExecutableState> RemoteClient::Compile(const Computation& computation,
                                                             const std::vector<Shape>& arguments) {
  return std::make_shared<RemoteExecutable>(std::static_pointer_cast<RemoteClient>(shared_from_this()),
                                            ProgramFor(computation, arguments, nullptr), computation);
}

std::string OrVariable(const std::string& given, const char* variable) {
  const char* value = std::getenv(variable);
  return given.empty() && value != nullptr ? value : given;
}

ConnectionSettings SettingsOf(const ClientOptions& options) {
  constexpr int64 kMaxCertificateBytes = 16 << 20;
  constexpr double kLongestTimeout = 1e9;
  ConnectionSettings settings{options.remote, OrVariable(options.backend, "INGOT_BACKEND"),
                              OrVariable(options.remote_token, "INGOT_REMOTE_TOKEN")};
  if (!std::ranges::all_of(settings.token, [](char c) { return c > ' ' && c <= '~'; }))
    Fail("the token has a space or a character that is not printable ASCII");
  if (const std::string path = OrVariable(options.remote_ca_file, "INGOT_REMOTE_CA"); !path.empty()) {
    settings.authorities = formats::ReadFile(path, kMaxCertificateBytes, "certificates could take");
    if (settings.authorities.find("-----BEGIN") == std::string::npos) Fail("{}: expected certificates in PEM", path);
  }
  settings.timeout_seconds = options.remote_timeout_seconds;
  if (const std::string text = OrVariable("", "INGOT_REMOTE_TIMEOUT"); settings.timeout_seconds == 0 && !text.empty()) {
    char* end = nullptr;
    settings.timeout_seconds = std::strtod(text.c_str(), &end);
    if (*end != '\0') Fail("INGOT_REMOTE_TIMEOUT is '{}', expected a number of seconds", text);
  }
  if (!(settings.timeout_seconds >= 0 && settings.timeout_seconds <= kLongestTimeout))
    Fail("the timeout is {} seconds, expected 0 to {}", settings.timeout_seconds, kLongestTimeout);
  return settings;
}

}  // namespace

std::shared_ptr<ClientState> MakeRemoteClient(const ClientOptions& options) {
  const std::string path = FindInstalled(kConnectionLibrary);
  if (path.empty()) {
    Unsupported("reaching the server at {} needs {} beside Ingot, which `make` builds where gRPC is installed",
                options.remote, kConnectionLibrary);
  }
  auto* connect = SharedLibrary::Open({path}, "the remote client's library").Get<ConnectFunction>(kConnectSymbol);
  return std::make_shared<RemoteClient>(std::shared_ptr<Connection>(connect(SettingsOf(options))), options.fast_math);
}

RemoteCompilation CompileAfresh(Client& client, const Computation& computation) {
  const auto program = dynamic_cast<RemoteClient&>(*Access::StateOf(client))
                           .ProgramFor(computation, computation.parameter_shapes(), nullptr, true);
  return {program->compiled.scratch_bytes, program->compiled.kernels};
}

}  // namespace ingot::internal
