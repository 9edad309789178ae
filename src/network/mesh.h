// How processes find each other.
#pragma once

#include <asio/io_context.hpp>
#include <asio/ip/tcp.hpp>

#include "runtime/network.h"

namespace ingot::network {

using Socket = asio::ip::tcp::socket;

// A socket for each process, of which this one's own is closed. Each process puts its address and a secret in the
// store, and accepts only those who know the secret. Nothing listens afterwards.
std::vector<Socket> ConnectMesh(asio::io_context& io, const runtime::NetworkSettings& settings);

}  // namespace ingot::network
