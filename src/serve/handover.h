#pragma once

#include "control/listener.h"
#include "host/descriptor_passing.h"
#include "serve/limits.h"

namespace rdmascope::serve {

/// The server's side: gives the client to the session at the other end of `pair_end`.
inline void hand_over(const Descriptor& pair_end, const control::AcceptedClient& client) {
  host::send_descriptor(pair_end, client.socket,
                        Json{client.name, nanoseconds(client.timeout)}.dump());
}

/// How a session that is a member of a mesh takes the clients that ask for it. So its flows need
/// no port but the server's, and no process of their own.
class Handover {
 public:
  Handover(Descriptor pair_end, Usage& usage) : pair_end_(std::move(pair_end)), usage_(usage) {}

  void take_clients_with(uint64_t member_key) { usage_.member_key = member_key; }

  /// Nothing if none came by the deadline. Throws when `stop` is requested.
  std::optional<control::AcceptedClient> next(Deadline deadline, const Stop& stop) {
    if (!stop.wait_for(pair_end_.get(), deadline)) return {};
    std::string text;
    Descriptor socket = host::receive_descriptor(pair_end_, text);
    if (!socket) return {};
    const Json note = Json::parse(text);
    return control::AcceptedClient{std::move(socket), note.at(0),
                                   Duration(note.at(1).get<int64_t>()), usage_.member_key};
  }

 private:
  Descriptor pair_end_;
  Usage& usage_;
};

}  // namespace rdmascope::serve
