#pragma once

#include "datapath/transport.h"
#include "memory/source.h"
#include "verbs/fabric_options.h"

namespace rdmascope::datapath {

enum class Join { cm, manual };
enum class Wait { poll, event };
enum class Post { list, builder };
enum class Access { sequential, random };

/// The traffic that was asked for. A Workload settles what is left open.
struct WorkloadOptions {
  std::optional<Operation> op;
  std::optional<uint64_t> size;
  std::optional<uint64_t> iterations;
  std::optional<Duration> duration;
  std::optional<uint64_t> warmup;
  std::optional<uint64_t> rate;
  bool verify = false;
  bool bidirectional = false;
  std::optional<Duration> interval;
  /// The peer may be another program, so no message gains an immediate that tells of a loss.
  bool is_plain = false;

  /// As a Mix reads it, in place of `op` and `size`.
  std::string mix;
  std::optional<uint64_t> reply_size;
  std::optional<uint32_t> ranges;
  std::optional<uint32_t> regions;
  std::optional<uint64_t> working_set;
  std::optional<Access> access;
  std::optional<uint8_t> reads_in_flight;
  std::optional<uint32_t> flow_label;
  /// What each QP adds to the flow label of the one before it.
  std::optional<uint32_t> flow_label_step;
  bool keep_going = false;
  /// In percent.
  std::optional<double> precision;
  std::optional<Post> post;

  TransportIndex qp_type{};
  uint32_t qps = 1;
  std::optional<Join> join;
  Wait wait = Wait::poll;
  std::optional<uint32_t> depth;
  std::optional<uint32_t> batch;
  std::optional<uint32_t> signal_every;
  std::optional<uint32_t> inline_bytes;
  std::optional<uint32_t> receive_depth;
  bool srq = false;

  memory::Options memory;
  /// The server's Place; without one, the client's kind.
  std::string peer_memory;
  verbs::RegistrationOptions registration;
  bool no_relaxed_ordering = false;
  verbs::PathOptions path;
};

/// Of kOperations or kTransports, as an option's choices.
template <typename Rows>
std::vector<std::string> names_in(const Rows& rows) {
  std::vector<std::string> names;
  names.reserve(rows.size());
  for (const auto& row : rows) names.emplace_back(row.name);
  return names;
}

}  // namespace rdmascope::datapath
