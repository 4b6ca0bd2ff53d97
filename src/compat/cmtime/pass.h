#pragma once

#include "cm/acceptor.h"
#include "compat/cmtime/party.h"
#include "compat/cmtime/run.h"

namespace rdmascope::compat {

/// One of cmtime's passes: so many connections are made, disconnected and destroyed.
struct Pass {
  /// Of this end, with all of its peers.
  uint64_t connections = 0;
  cm::LinkSettings link;
  /// Null where the wire has no TCP channel.
  Party* party = nullptr;

  void meet(Barrier barrier, const WhileWaiting& while_waiting = {}) const {
    if (party != nullptr) party->meet(barrier, link.timeout, while_waiting);
  }
  /// For a peer that makes or destroys the QPs of `connections`, and is silent meanwhile.
  Duration patience_with_busy_peer() const {
    return link.timeout + (5ms + 2 * link.mimic_delay) * static_cast<int64_t>(connections);
  }
};

// These fill the session's result, also when they throw.

/// The connecting end, from its first id on. Connections go to `listeners` in turn.
void dial_pass(Session& session, const Cmtime& cmtime, const Pass& pass,
               const host::Address& source, const std::vector<host::Address>& listeners);
/// The listening end, likewise.
void accept_pass(Session& session, const Cmtime& cmtime, const Pass& pass, cm::Acceptor& acceptor);
/// Adds what an acceptor measured. Its window runs from the first request to the last established.
void report_accepted(Session& session, cm::Acceptor& acceptor);
/// The 2013 server, which takes any number of clients and ends only by a signal.
void accept_for_ever(Session& session, cm::Acceptor& acceptor);

}  // namespace rdmascope::compat
