#pragma once

#include "hosts/agents.h"
#include "hosts/launch.h"

namespace rdmascope {

/// The servers on a list of hosts, which it starts and ends if --launch says so.
class ListedServers {
 public:
  ListedServers(std::vector<host::ListedHost> hosts, LaunchOptions launch)
      : hosts_(std::move(hosts)), launch_(std::move(launch)) {}

  /// A member for each server, in order; one that does not answer has an absence. It may be called
  /// for one job after another. Launched servers get the `local_parameters` of the first.
  std::vector<Member> call(RootSettings root, const Json& local_parameters, Progress& progress,
                           const Interrupt& interrupt);

 private:
  std::vector<host::ListedHost> hosts_;
  LaunchOptions launch_;
  std::optional<LaunchedServers> launched_;
};

}  // namespace rdmascope
