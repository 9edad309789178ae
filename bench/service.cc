// usage: ingot_service_bench HOST:PORT
// Times a tiny execution beside an empty gRPC call, and transfers, against a server without TLS.
#include <fmt/core.h>
#include <grpcpp/grpcpp.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>

#include "ingot/ingot.h"
#include "service.grpc.pb.h"

namespace {

using Task = std::function<bool()>;

// The median seconds of each task. They take turns, so that a change in the machine's speed falls on all alike.
std::vector<double> Medians(const std::vector<Task>& tasks, int rounds, int runs) {
  std::vector<std::vector<double>> times(tasks.size());
  for (size_t turn = 0; turn < rounds * tasks.size(); ++turn) {
    for (int run = 0; run < runs; ++run) {
      const auto start = std::chrono::steady_clock::now();
      if (!tasks[turn % tasks.size()]()) throw std::runtime_error("a call failed");
      times[turn % tasks.size()].push_back(
          std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
    }
  }
  std::vector<double> medians;
  for (std::vector<double>& list : times) {
    std::ranges::sort(list);
    medians.push_back(list[list.size() / 2]);
  }
  return medians;
}

// Answers at once, and logs nothing.
struct EmptyService : ingot::v1::Compiler::Service {
  grpc::Status Release(grpc::ServerContext*, const ingot::v1::ReleaseRequest*, ingot::v1::ReleaseReply*) override {
    return {};
  }
};

// Gives the port of one in a child process, which lasts as long as this one. gRPC must not have started yet.
int StartEmptyServer() {
  int ends[2];
  int port = 0;
  if (socketpair(AF_UNIX, SOCK_STREAM, 0, ends) != 0) throw std::runtime_error("cannot make a socket");
  if (fork() != 0) {
    close(ends[1]);
    return read(ends[0], &port, sizeof port) > 0 ? port : 0;
  }
  close(ends[0]);
  EmptyService service;
  const auto server = grpc::ServerBuilder()
                          .AddListeningPort("127.0.0.1:0", grpc::InsecureServerCredentials(), &port)
                          .RegisterService(&service)
                          .BuildAndStart();
  _exit(write(ends[1], &port, sizeof port) > 0 && read(ends[1], &port, 1) == 0 ? 0 : 1);
}

}  // namespace

int main(int count, char** words) {
  using namespace ingot;
  if (count != 2) return 2;
  const int port = StartEmptyServer();
  const auto client = Client::Create({.remote = words[1]}).ConsumeValueOrDie();
  const auto x = client->TransferToServer(Literal::R1<float>({1, 2, 3, 4, 5, 6, 7, 8})).ConsumeValueOrDie();
  ComputationBuilder b(client.get(), "axpy");
  const auto parameter = b.Parameter(0, x->shape(), "x");
  b.Add(b.Mul(parameter, b.ConstantR0(2.0F)), parameter);
  const auto axpy = b.Build().ConsumeValueOrDie();

  const auto stub =
      v1::Compiler::NewStub(grpc::CreateChannel(fmt::format("127.0.0.1:{}", port), grpc::InsecureChannelCredentials()));
  const Task empty = [&] {
    grpc::ClientContext context;
    v1::ReleaseReply reply;
    return stub->Release(&context, {}, &reply).ok();
  };
  const std::vector<double> trips = Medians({empty, [&] { return client->ExecuteAndTransfer(*axpy, {x.get()}).ok(); },
                                             [&] { return client->Execute(*axpy, {x.get()}).ok(); }},
                                            20, 500);
  fmt::print("empty gRPC call     {:6.1f} us\n", trips[0] * 1e6);
  fmt::print("ExecuteAndTransfer  {:6.1f} us, {:.2f} times\n", trips[1] * 1e6, trips[1] / trips[0]);
  fmt::print("Execute             {:6.1f} us, {:.2f} times\n", trips[2] * 1e6, trips[2] / trips[0]);

  constexpr int64 kBytes = 256 << 20;
  Literal array(ShapeUtil::MakeShape(U8, {kBytes}));
  const auto held = client->TransferToServer(array).ConsumeValueOrDie();
  const std::vector<double> transfers = Medians({[&] { return client->TransferToServer(array).ok(); },
                                                 [&] { return client->TransferInProcess(*held, array.bytes()).ok(); }},
                                                5, 1);
  fmt::print("256 MiB to the server {:.2f} GB/s, and back {:.2f} GB/s\n", kBytes / transfers[0] / 1e9,
             kBytes / transfers[1] / 1e9);
}
