// The client of a server.
#pragma once

#include "client/state.h"

namespace ingot::internal {

// What the options leave open comes from the environment.
std::shared_ptr<ClientState> MakeRemoteClient(const ClientOptions& options);

struct RemoteCompilation {
  int64 scratch_bytes;
  int64 kernels;
};

// For measuring: has the server of a remote client compile past its cache. Executions then use that code.
RemoteCompilation CompileAfresh(Client& client, const Computation& computation);

}  // namespace ingot::internal
