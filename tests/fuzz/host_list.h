#pragma once

#include <set>

#include "fuzz/invariant.h"
#include "host/host_list.h"

namespace rdmascope::fuzz::host_list {

/// The bytes as a list on a command line, as a host file and as one peer. No name is looked up.
inline void exercise(std::string_view bytes) {
  using namespace host;
  accepts([&] { require(expand_hosts(bytes).size() <= kMostHosts, "a list is bounded"); });
  accepts([&] {
    const auto hosts = parse_host_file(bytes, "hosts", 7480);
    require(hosts.size() <= kMostHosts, "a file is bounded");
    std::set<std::string> seen;
    for (const ListedHost& listed : hosts) {
      const host::HostAndPort& entry = listed.address;
      require(!entry.host.empty() && entry.port != 0, "a host has a name and a port");
      require(seen.insert(entry.text()).second, "each host comes once");
    }
  });
  host::HostAndPort peer;
  if (!accepts([&] { peer = host::parse_peer(bytes, 7480); })) return;
  require(!peer.host.empty() && peer.port != 0, "a peer has a name and a port");
}

}  // namespace rdmascope::fuzz::host_list
