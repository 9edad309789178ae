#include "service/address.h"

#include <arpa/inet.h>

#include <algorithm>
#include <charconv>

#include "base/error.h"

namespace ingot::service {

Address::Address(const std::string& text) : host(text.substr(0, text.rfind(':'))) {
  const char* end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(std::min(text.data() + host.size() + 1, end), end, port);
  const bool is_bracketed = host.starts_with('[') && host.ends_with(']');
  // gRPC takes these for the schemes of socket files.
  const bool is_scheme = host == "unix" || host == "unix-abstract";
  if (error != std::errc() || stop != end || port < 0 || port > 65535 || host.empty() || is_scheme ||
      host.find_first_of(is_bracketed ? "/ " : ":/ ") != std::string::npos) {
    Fail("'{}' is not an address; expected HOST:PORT, such as 127.0.0.1:7800 or [::1]:7800", text);
  }
}

bool Address::is_loopback() const {
  in_addr old = {};
  in6_addr modern = {};
  if (inet_pton(AF_INET, host.c_str(), &old) == 1) return ntohl(old.s_addr) >> 24 == IN_LOOPBACKNET;
  if (!host.starts_with('[')) return host == "localhost";
  return inet_pton(AF_INET6, host.substr(1, host.size() - 2).c_str(), &modern) == 1 && IN6_IS_ADDR_LOOPBACK(&modern);
}

void Address::CheckMayListen(bool has_tls, bool has_token) const {
  if (!is_loopback() && !(has_tls && has_token))
    Fail("{} is not a loopback address, so it needs --tls-cert, --tls-key and --token-file", host);
}

}  // namespace ingot::service
