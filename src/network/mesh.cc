#include "network/mesh.h"

#include <ifaddrs.h>

#include <asio/read.hpp>
#include <asio/write.hpp>
#include <cstring>
#include <deque>
#include <random>
#include <sstream>

#include "base/error.h"

namespace ingot::network {
namespace {

using asio::ip::tcp;

// The first bytes on a connection.
struct Greeting {
  uint64 secret = 0;  // the listener's
  int64 process = 0;  // the caller
};

// IPv4 first.
std::vector<tcp::endpoint> EndpointsOfInterface(const std::string& name) {
  ifaddrs* first = nullptr;
  if (getifaddrs(&first) != 0) Fail("the network interfaces cannot be listed");
  const std::unique_ptr<ifaddrs, void (*)(ifaddrs*)> owner(first, freeifaddrs);
  std::vector<tcp::endpoint> endpoints;
  for (const tcp protocol : {tcp::v4(), tcp::v6()}) {
    for (const ifaddrs* each = first; each != nullptr; each = each->ifa_next) {
      if (each->ifa_name != name || each->ifa_addr == nullptr || each->ifa_addr->sa_family != protocol.family())
        continue;
      tcp::endpoint& endpoint = endpoints.emplace_back(protocol, 0);
      std::memcpy(endpoint.data(), each->ifa_addr, endpoint.size());
    }
  }
  return endpoints;
}

tcp::acceptor Listen(asio::io_context& io, const runtime::NetworkSettings& settings) {
  std::vector<tcp::endpoint> endpoints;
  if (!settings.interface.empty()) {
    endpoints = EndpointsOfInterface(settings.interface);
  } else {
    for (const auto& entry : tcp::resolver(io).resolve(settings.address, "0")) endpoints.push_back(entry.endpoint());
  }
  for (const tcp::endpoint& endpoint : endpoints) {
    try {
      return {io, endpoint};
    } catch (const std::system_error&) {
      if (&endpoint == &endpoints.back()) throw;
    }
  }
  Fail("it has no address");
}

// Waits for the processes after this one. A stranger's connection delays none of them.
void AcceptPeers(asio::io_context& io, tcp::acceptor& listener, uint64 secret, const runtime::NetworkSettings& settings,
                 std::vector<Socket>& sockets) {
  int missing = settings.processes - 1 - settings.process;
  std::deque<std::pair<Socket, Greeting>> callers;
  std::function<void(asio::error_code, Socket)> accepted = [&](asio::error_code error, Socket socket) {
    if (error || !listener.is_open()) return;
    auto& caller = callers.emplace_back(std::move(socket), Greeting());
    asio::async_read(caller.first, asio::buffer(&caller.second, sizeof(Greeting)),
                     [&](asio::error_code failure, size_t) {
                       const auto [known, process] = caller.second;
                       if (failure || known != secret || process <= settings.process || process >= settings.processes ||
                           sockets[process].is_open())
                         return static_cast<void>(caller.first.close(failure));
                       sockets[process] = std::move(caller.first);
                       --missing;
                     });
    listener.async_accept(accepted);
  };
  listener.async_accept(accepted);
  const auto deadline = std::chrono::steady_clock::now() + settings.timeout;
  while (missing > 0 && io.run_one_until(deadline) > 0) continue;

  // The handlers that are left refer to this frame.
  listener.close();
  for (auto& [socket, greeting] : callers) socket.close();
  io.restart();
  io.run();
  io.restart();
  if (missing > 0) Fail("{} of the others did not connect in time", missing);
}

}  // namespace

std::vector<Socket> ConnectMesh(asio::io_context& io, const runtime::NetworkSettings& settings) {
  tcp::acceptor listener = Listen(io, settings);
  std::random_device entropy;
  const uint64 secret = std::uniform_int_distribution<uint64>()(entropy);
  const auto key = [](int process) { return fmt::format("tcp/{}", process); };
  settings.put(key(settings.process), fmt::format("{} {} {}", listener.local_endpoint().address().to_string(),
                                                  listener.local_endpoint().port(), secret));

  // Reading all the entries also waits for the last process to start.
  std::vector<Socket> sockets;
  for (int process = 0; process < settings.processes; ++process) {
    Socket& socket = sockets.emplace_back(io);
    std::istringstream entry(settings.get(key(process)));
    if (process >= settings.process) continue;
    std::string address;
    std::uint16_t port = 0;
    Greeting greeting{.process = settings.process};
    entry >> address >> port >> greeting.secret;
    socket.connect({asio::ip::make_address(address), port});
    asio::write(socket, asio::buffer(&greeting, sizeof(greeting)));
  }
  AcceptPeers(io, listener, secret, settings, sockets);
  for (Socket& socket : sockets) {
    if (socket.is_open()) socket.set_option(tcp::no_delay(true));
  }
  return sockets;
}

}  // namespace ingot::network
