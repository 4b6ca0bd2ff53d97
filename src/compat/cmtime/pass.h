#pragma once

#include "cm/acceptor.h"
#include "compat/cmtime/run.h"
#include "compat/cmtime/sync_channel.h"

namespace rdmascope::compat::cmtime {

/// One of cmtime's passes: so many connections are made, disconnected and destroyed.
struct PassSettings {
  /// Of this end, with all of its peers.
  uint64_t connections = 0;
  cm::LinkSettings link;
  /// Null where the wire has no TCP channel.
  SyncChannel* channel = nullptr;

  void wait_at(Barrier barrier, const WhileWaiting& while_waiting = {}) const {
    if (channel != nullptr) channel->wait_at(barrier, link.timeout, while_waiting);
  }
  /// For a peer that makes or destroys the QPs of `connections`, and is silent meanwhile.
  Duration timeout_for_busy_peer() const {
    return link.timeout + (5ms + 2 * link.mimic_delay) * static_cast<int64_t>(connections);
  }
};

// These fill the session's result, also when they throw.

/// The connecting end, from its first id on. Connections go to `listeners` in turn.
void dial_pass(Session& session, const Settings& settings, const PassSettings& pass,
               const host::Address& source, const std::vector<host::Address>& listeners);
/// The listening end, likewise.
void accept_pass(Session& session, const Settings& settings, const PassSettings& pass,
                 cm::Acceptor& acceptor);
/// The 2013 server, which takes any number of clients and ends only by a signal.
void accept_for_ever(Session& session, cm::Acceptor& acceptor);

}  // namespace rdmascope::compat::cmtime
