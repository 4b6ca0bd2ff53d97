#pragma once

#include <vector>

#include "cm/acceptor.h"
#include "cm/link.h"
#include "run/session.h"

// Control messages that the traffic benchmarks share.
namespace rdmascope::traffic {

/// For a message that a peer of this version would not send.
Error protocol_error(std::string what);
/// A peer's array, which must have exactly `count` whole numbers.
std::vector<uint64_t> read_numbers(const Json& sent, size_t count);

/// The server tells its client where to dial.
void announce_listener(Session& session, const cm::Acceptor& acceptor);
host::Address hear_listener(Session& session, size_t peer = 0);

/// What the options that every benchmark has ask of rdma_cm.
cm::LinkSettings link_settings(const Session& session, const verbs::PathOptions& path);

/// The private data by which a request names its QP, and its reading.
std::string encode_index(uint32_t index);
uint32_t decode_index(std::string_view private_data);

}  // namespace rdmascope::traffic
