// What the server does for each request.
#pragma once

#include <memory>

#include "service.grpc.pb.h"
#include "service/settings.h"

namespace ingot::service {

class Handlers : public v1::Compiler::Service {
 public:
  // gRPC tells of a deadline or a lost client only when asked, so this is called all the time. Gives how many calls are
  // under way, without those that only hold a session open.
  virtual int64 PassOnCancellations(bool cancel_all) = 0;
  // Refuses new clients and new work from now on.
  virtual void Drain() = 0;
  // Whether a session has ended since the last time.
  virtual bool TakeSessionEnded() = 0;
};

// The settings must outlive them.
std::unique_ptr<Handlers> MakeHandlers(const Settings& settings);

}  // namespace ingot::service
