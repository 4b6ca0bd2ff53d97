#pragma once

#include "host/address.h"

namespace rdmascope::host {

constexpr size_t kMostHosts = 100'000;

/// "node[01-03,7],login" gives node01, node02, node03, node7 and login, as Slurm reads it. Brackets
/// around an IPv6 address stay. Throws a usage error.
std::vector<std::string> expand_hosts(std::string_view list);

struct ListedHost {
  /// Where a server is launched, its port is the first that it tries.
  HostAndPort address;
  std::string user;
  /// For "node7:64", which MPICH reads as 64 slots: the port to try if nothing answers on that one.
  std::optional<uint16_t> port_if_slots;
  /// Where a server that was launched there says that it is, for a name that does not resolve.
  std::string announced;

  HostAndPort name_to_dial(Deadline deadline, const Stop& stop) const;
};

/// Reads "[USER@]HOST[:PORT]". Throws a usage error.
ListedHost parse_login(std::string_view text, uint16_t default_port);

/// Trimmed, and without a byte-order mark.
std::vector<std::string> lines_of(std::string_view text);

/// The hosts of a host file, in order and each once. It may hold comments, blank lines, CRLF, a
/// byte-order mark, users, ports and ranges. The counts of slots that Open MPI, PBS and LSF write
/// are passed over. Throws a usage error that names the line of `file_name`.
std::vector<ListedHost> parse_host_file(std::string_view text, std::string_view file_name,
                                        uint16_t default_port);
/// What --hosts gives: a file, or else a list of two hosts or more, or if it `may_be_one` of any.
std::vector<ListedHost> read_hosts(const std::string& file_or_list, uint16_t default_port,
                                   bool may_be_one = false);

}  // namespace rdmascope::host
