// A session on a server, as src/service/service.proto describes it. The implementation is in a library of its own,
// which keeps gRPC out of this one. The two always come from one build.
#pragma once

#include <atomic>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include "ingot/types.h"

namespace ingot::internal {

struct ConnectionSettings {
  std::string address;
  std::string backend;
  std::string token;
  std::string authorities;  // certificates, in PEM
  double timeout_seconds = 0;
};

// Safe to call from several threads. Errors are thrown. A call ends early once its `cancel`, if not null, is set.
class Connection {
 public:
  using Handle = uint64;
  using Cancel = const std::atomic<int32>*;
  using Pieces = std::vector<std::span<std::byte>>;

  struct Source {
    std::string_view text;
    std::vector<std::string> argument_shapes;
    bool fast_math = false;
    bool skip_cache = false;
  };
  struct Compiled {
    Handle program;
    bool uses_seed;
    int64 scratch_bytes;
    int64 kernels;
  };
  struct Executed {
    Handle value;  // 0 if it is in `data`
    std::string data;
    std::string traces;
  };

  virtual ~Connection() = default;

  virtual const std::vector<std::string>& custom_calls() const = 0;
  virtual Handle Upload(const std::string& shape, const std::vector<std::span<const std::byte>>& arrays, bool to_infeed,
                        Cancel cancel) = 0;
  // Of a value, or with 0 of the outfeed's next item. `place` gives the memory for a value of that shape.
  virtual void Download(Handle value, const std::function<Pieces(const std::string& shape)>& place, Cancel cancel) = 0;
  virtual Compiled Compile(const Source& source, Cancel cancel) = 0;
  virtual Executed Execute(Handle program, const std::vector<Handle>& arguments, uint64 seed, bool return_if_small,
                           Cancel cancel) = 0;
  // Does not wait. The server hears of it before any later call.
  virtual void Release(Handle handle) = 0;
};

inline constexpr const char* kConnectionLibrary = "libingot_remote.so";
inline constexpr const char* kConnectSymbol = "ingot_open_connection_v1";
using ConnectFunction = Connection*(const ConnectionSettings& settings);

}  // namespace ingot::internal
