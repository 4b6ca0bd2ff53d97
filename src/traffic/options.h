#pragma once

#include "host/memory.h"
#include "run/common_options.h"
#include "verbs/memory_region.h"

namespace rdmascope::traffic {

enum class Operation { send, write, write_imm, read, fetch_add, cmp_swap };
enum class Transport { rc, uc, ud };
enum class Join { cm, manual };
enum class Wait { poll, event };

/// What was asked for. A Plan settles what is left open.
struct Options {
  std::optional<Operation> op;
  std::optional<uint64_t> size;
  std::optional<uint64_t> iterations;
  std::optional<Duration> duration;
  std::optional<uint64_t> warmup;
  std::optional<uint64_t> rate;
  bool verify = false;
  Transport qp_type = Transport::rc;
  uint32_t qps = 1;
  std::optional<Join> join;
  Wait wait = Wait::poll;
  std::optional<uint32_t> depth;
  std::optional<uint32_t> batch;
  std::optional<uint32_t> signal_every;
  std::optional<uint32_t> inline_bytes;
  std::optional<uint32_t> receive_depth;
  bool srq = false;
  std::string churn;

  // Only for latency.
  bool stream = false;
  bool cycles = false;
  // Only for bandwidth.
  bool bidirectional = false;
  std::optional<Duration> interval;

  host::MemoryOptions memory;
  verbs::RegistrationOptions registration;
  verbs::PathOptions path;
  CommonOptions common;

 protected:
  void describe_work(options::Table& table);
  void describe_queues(options::Table& table);
};

struct LatencyOptions : Options {
  void describe(options::Table& table);
};

struct BandwidthOptions : Options {
  void describe(options::Table& table);
};

/// As --op takes it.
std::string name_of(Operation operation);

enum class ChurnKind { connect, mr, qp };

struct ChurnOrder {
  ChurnKind kind = ChurnKind::connect;
  uint64_t rate = 0;  // a second; 0 is as fast as it goes
};

/// "mr" or "connect:100"; nothing for no text. Throws a usage error.
std::optional<ChurnOrder> parse_churn(const std::string& text);

}  // namespace rdmascope::traffic
