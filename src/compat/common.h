#pragma once

#include <vector>

#include "base/stop.h"
#include "cm/acceptor.h"
#include "flow/session.h"
#include "options/command.h"
#include "report/destinations.h"
#include "result/document.h"

// The stand-ins: an old tool's flags, output and wire, over this program's engines.

// Their peers have no control channel, so each end keeps its own result.

namespace rdmascope::compat {

namespace cmtime {
Command command();
}
namespace ucmatose {
/// The tool goes by two names, ucmatose and cmatose.
Command command(std::string name);
}  // namespace ucmatose
Command resource_lat_command();
/// ib_write_bw and its seven siblings.
std::vector<Command> perftest_commands();

/// Whether poll() gives one of `events` for the socket at this moment.
bool shows(const Descriptor& socket, short events);

/// The connections that come to a listener of an old tool's wire. One that hangs up, stays silent
/// or starts with a byte that the wire does not, as a port scanner would, holds no peer up.
class Callers {
 public:
  Callers(const Descriptor& listener, size_t wanted, bool (*may_start_with)(char))
      : listener_(listener), wanted_(wanted), may_start_with_(may_start_with) {}

  /// Waits a few milliseconds, and adds those that have spoken until there are enough.
  void take_speakers(std::vector<Descriptor>& spoken, const Stop& stop);

 private:
  const Descriptor& listener_;
  size_t wanted_;
  bool (*may_start_with_)(char);
  std::vector<Descriptor> silent_;
};

constexpr uint16_t kOldPort = 7471;
/// The kernel lowers it to its own limit.
constexpr int kOldBacklog = 65'535;

/// The flags that cmtime and ucmatose share.
struct SharedFlags {
  /// Empty on the server.
  std::string server;
  std::string bind;
  uint16_t port = kOldPort;
  Duration timeout = 10s;
  std::string json;

  /// What else the tool writes.
  report::Destinations other_files;

  void describe_addresses(options::Table& table, const char* port_help);
  void describe_timeout_and_json(options::Table& table);
  /// On standard output, unless the JSON goes there.
  void print(const std::string& text) const;
};

/// Has `measure` fill a document of `benchmark`'s results, publishes it, and gives the exit code.
int run_and_publish(const Invocation& invocation, const SharedFlags& flags, const char* benchmark,
                    const std::function<void(result::Document&)>& measure);

/// Runs `work` in a session without peers, and adds the host's facts to `document`. What it throws
/// becomes an error of the result. `rdma_address` says which port's facts and counters are kept.
result::Result measure_alone(result::Result result, Side side, const Interrupt& interrupt,
                             const std::optional<host::Address>& rdma_address,
                             result::Document& document, const std::function<void(Session&)>& work);

/// A name or a number. IPv4 comes first, as in the old tools, unless `family` says otherwise.
host::Address address_of(const std::string& name, Duration timeout, const Stop& stop,
                         int family = AF_INET);

/// The address on which an RDMA server listens: `bind`, or a wildcard for every family.
/// Throws, with the reason, if no RDMA port could be reached through it.
host::Address listening_address(const std::string& bind, Duration timeout, const Stop& stop);

struct CmAddresses {
  host::Address source;
  host::Address destination;
};

/// How a client reaches `server` by RDMA, from `bind` and `device` if they are given. A loopback
/// server stands for this host's own port. Throws with the reason if no RDMA port leads there.
CmAddresses route_to(const host::HostAndPort& server, const std::string& bind, Duration timeout,
                     const Stop& stop, const std::string& device = "", int family = AF_INET);

/// Whether a connection was refused because its server does not listen yet.
bool found_no_listener(const cm::StepRecorder& recorder);

/// The old tools do not tell each other their counts, so a difference shows only in what follows.
Fault other_count_fault(std::string message, bool is_certain, std::string_view flags = "-c");
Error too_few_made(uint64_t made, uint64_t wanted);
/// Throws if more connections than `expected` have been requested.
void refuse_surplus(const cm::Acceptor& acceptor, uint64_t expected);

}  // namespace rdmascope::compat
