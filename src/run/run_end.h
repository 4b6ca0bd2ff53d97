#pragma once

#include "datapath/run_end.h"
#include "run/session.h"

namespace rdmascope {

/// The session as the data path sees it. The session must outlive it.
inline datapath::RunEnd end_of(Session& session) {
  datapath::RunEnd end{
      .side = session.side(),
      .stop = session.stop(),
      .timeout = session.common().timeout,
      .required_gid_index = session.common().port.gid_index,
      .choose_endpoint = [&](int family) -> const verbs::Endpoint& {
        return session.endpoint(family);
      },
      .require_reachable =
          [&](const datapath::Target& target) { session.require_reachable(target); },
      .note_peer = [&](const host::Address& address) { session.note_peer(address); },
      .kept_device = session.kept_device()};
  for (const Peer& peer : session.peers()) end.channels.push_back(peer.channel);
  return end;
}

}  // namespace rdmascope
