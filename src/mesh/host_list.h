#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "host/address.h"

namespace rdmascope::mesh {

constexpr size_t kMostHosts = 100'000;

/// "node[01-03,7],login" gives node01, node02, node03, node7 and login, as Slurm reads it. Brackets
/// around an IPv6 address stay. Throws a usage error.
std::vector<std::string> expand_hosts(std::string_view list);

/// The hosts of a host file, in order and each once. It may hold comments, blank lines, CRLF, a
/// byte-order mark, ports, ranges and attributes such as `slots=8`, which are passed over. Throws a
/// usage error that names the line of `file_name`.
std::vector<host::HostAndPort> parse_host_file(std::string_view text, std::string_view file_name,
                                               uint16_t default_port);
std::vector<host::HostAndPort> read_host_file(const std::string& path, uint16_t default_port);

}  // namespace rdmascope::mesh
