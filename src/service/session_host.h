// Serves the host calls of one execution.
#pragma once

#include "service/session.h"

namespace ingot::service {

// Queues are the session's, traces go back to the client, and custom calls are only those that the operator allows.
class SessionHost : public runtime::DefaultHost {
 public:
  SessionHost(const Settings& settings, Session& session, const CancelFlag& cancel, std::string& traces)
      : DefaultHost(nullptr, nullptr, &cancel), settings_(settings), session_(session), traces_(traces) {}

  void Call(const ir::HostCallSite& site, const void* const* operands, void* const* results) override;

 private:
  void Infeed(const Shape& shape, void* const* results);
  void Outfeed(const Shape& shape, const void* const* operands);
  void Trace(const std::string& tag, const Shape& shape, const void* const* operands);

  const Settings& settings_;
  Session& session_;
  std::string& traces_;
};

}  // namespace ingot::service
