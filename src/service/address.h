#pragma once

#include <string>

namespace ingot::service {

struct Address {
  // Throws unless the text is HOST:PORT, with an IPv6 host in brackets.
  explicit Address(const std::string& text);

  // Only for a literal address or "localhost": what another name resolves to could change.
  bool is_loopback() const;
  // Throws unless it is loopback, or the server has both.
  void CheckMayListen(bool has_tls, bool has_token) const;
  std::string ToString() const { return host + ":" + std::to_string(port); }

  std::string host;
  int port = 0;
};

}  // namespace ingot::service
