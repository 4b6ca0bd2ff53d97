#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "host/address.h"

// The bytes of cmtime's TCP channel.
namespace rdmascope::compat::cmtime {

/// One byte, which every leaf sends and the root then echoes.
enum class Barrier : char { start = 0x00, prepared = 0x07, connected = 0x0c, disconnected = 0x0e };

/// On the many-hosts wire each leaf sends the root one record, and gets everyone's back. A record
/// is a sockaddr_storage, a 32-bit role (1 listens, 0 connects) and padding, in the host's order.
constexpr size_t kRecordBytes = 136;

/// A listener's record has its RDMA address and port. A connector's has none.
std::string encode_record(const std::optional<host::Address>& listener);

/// The listeners' addresses in a table of records, in order. Throws if it is malformed, or lacks
/// either a listener or a connector.
std::vector<host::Address> listeners_in(std::string_view table);

}  // namespace rdmascope::compat::cmtime
