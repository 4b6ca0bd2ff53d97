#pragma once

#include "flow/benchmark.h"
#include "host/address.h"

namespace rdmascope::agent {

/// The hosts that a mesh may have a server reach. An empty list allows no mesh at all.
class AllowList {
 public:
  AllowList() = default;
  /// "192.0.2.0/24,2001:db8::/64,node[01-16]", or "any". Names are looked up now, once. Throws a
  /// usage error.
  AllowList(const std::string& list, const Interrupt& interrupt);

  bool empty() const { return subnets_.empty(); }
  bool allows(const host::Address& address) const;
  /// For the operator: "no mesh is allowed", "a mesh may reach 192.0.2.0/24".
  std::string describe() const;

 private:
  struct Subnet {
    int family;
    std::array<uint8_t, 16> bytes;
    size_t bits;
  };

  static Subnet subnet_of(const host::Address& address);
  void add(const std::string& entry, const Stop& stop);

  std::string text_;
  std::vector<Subnet> subnets_;
};

/// What a server grants. Memory, connections and threads are for all of its sessions together.
struct Limits {
  uint32_t sessions = 64;
  std::optional<uint64_t> memory;
  uint64_t connections = 1'000'000;
  uint64_t threads = 1024;
  Duration time = 1h;
  Duration idle = 1min;
  uint64_t message = 4 * kMiB;
  uint32_t nesting = 32;
  bool allows_implicit_odp = false;

  void describe(options::Table& table) {
    table.count("max-sessions", sessions, "clients served at once").range(1, 65'536);
    table
        .size("max-memory", memory,
              "memory for all runs together; by default three quarters of this host's")
        .at_least(1);
    table.count("max-connections", connections, "connections or QPs for all runs together")
        .at_least(1);
    table.count("max-threads", threads, "worker threads for all runs together").at_least(1);
    table.duration("max-time", time, "the longest run").at_least(nanoseconds(10ms));
    table.duration("max-idle", idle, "how long a client may keep a session without a run")
        .at_least(nanoseconds(10ms));
    table.size("max-message", message, "the largest control message").range(4 * kKiB, kGiB);
    table.count("max-nesting", nesting, "the deepest nesting in a control message").range(4, 256);
    table.flag("allow-implicit-odp", allows_implicit_odp,
               "let one-sided runs use --odp implicit, which opens all of a session's memory to "
               "its client");
  }

  /// --max-memory, or its default, which heeds a control group's limit.
  uint64_t memory_bytes() const;
  wire::MessageLimits for_messages() const { return {.bytes = message, .depth = nesting}; }
};

/// Throws for a run that would open all of this process to its peer. `command` is what would take
/// --allow-implicit-odp.
void refuse_exposure(const Needs& needs, std::string_view command);

/// Why a server does not do what a client asks: the limit that `option` sets.
Fault over_limit(std::string message, std::string cause, std::string_view option);

/// What one session holds. Its process writes it; the server and the other sessions read it.
struct Usage {
  std::atomic<uint64_t> memory = 0;
  std::atomic<uint64_t> connections = 0;
  std::atomic<uint64_t> threads = 0;
  /// When the server takes the session for stuck, and kills it.
  SharedDeadline overdue;
  std::atomic<bool> has_asked = false;
  /// As a member of a mesh, what its flows' clients ask for; otherwise 0.
  std::atomic<uint64_t> member_key = 0;

  /// Hashes of its client and of the port in use, where 0 is any; how many of its runs use that,
  /// and when the last one ended, by the Clock.
  std::atomic<size_t> client = 0;
  std::atomic<size_t> port = 0;
  std::atomic<uint32_t> runs = 0;
  std::atomic<uint64_t> last_run_ended = 0;

  void release() { memory = connections = threads = 0; }
};

/// The usage of each session, in memory that forked children share. It has no lock, so a session
/// may be killed at any moment.
class UsageTable {
 public:
  explicit UsageTable(const Limits& limits);
  UsageTable(const UsageTable&) = delete;
  UsageTable& operator=(const UsageTable&) = delete;
  ~UsageTable();

  std::span<Usage> entries() const { return entries_; }
  /// Makes `needs` what the session holds. Throws, and leaves it nothing, if that passes a limit.
  void claim(Usage& usage, const Needs& needs) const;
  /// As ServerSettings::occupy.
  std::function<bool()> occupy(Usage& usage, const std::string& client,
                               const std::string& port) const;

 private:
  Limits limits_;
  uint64_t memory_limit_;
  std::span<Usage> entries_;
};

}  // namespace rdmascope::agent
