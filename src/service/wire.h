// What both ends of a connection agree on, beyond service.proto.
#pragma once

#include <grpcpp/support/status.h>

#include "base/error.h"

namespace ingot::service {

inline constexpr int kMaxMessageBytes = 2 << 20;
// Small enough to stay in cache between the copies that each end makes.
inline constexpr int64 kPieceBytes = 256 << 10;
inline constexpr int64 kMaxReturnedBytes = 1 << 20;

// Each end pings a silent peer, and gives it up if there is no answer: a machine that vanishes closes no socket.
inline constexpr int kPingAfterMilliseconds = 10'000;
inline constexpr int kPingPatienceMilliseconds = 20'000;

struct StatusName {
  StatusCode code;
  grpc::StatusCode wire;
  const char* name;
};

// The last stands for any other.
inline constexpr StatusName kStatusNames[] = {
    {StatusCode::kOk, grpc::OK, "OK"},
    {StatusCode::kInvalidArgument, grpc::INVALID_ARGUMENT, "INVALID_ARGUMENT"},
    {StatusCode::kNotFound, grpc::NOT_FOUND, "NOT_FOUND"},
    {StatusCode::kUnimplemented, grpc::UNIMPLEMENTED, "UNIMPLEMENTED"},
    {StatusCode::kResourceExhausted, grpc::RESOURCE_EXHAUSTED, "RESOURCE_EXHAUSTED"},
    {StatusCode::kCancelled, grpc::CANCELLED, "CANCELLED"},
    {StatusCode::kDeadlineExceeded, grpc::DEADLINE_EXCEEDED, "DEADLINE_EXCEEDED"},
    {StatusCode::kPermissionDenied, grpc::PERMISSION_DENIED, "PERMISSION_DENIED"},
    {StatusCode::kUnauthenticated, grpc::UNAUTHENTICATED, "UNAUTHENTICATED"},
    {StatusCode::kUnavailable, grpc::UNAVAILABLE, "UNAVAILABLE"},
    {StatusCode::kInternal, grpc::INTERNAL, "INTERNAL"},
};

template <class Code>
const StatusName& FindStatus(Code StatusName::*field, Code code) {
  const StatusName* found = kStatusNames;
  while (found->*field != code && found + 1 != std::end(kStatusNames)) ++found;
  return *found;
}

}  // namespace ingot::service
