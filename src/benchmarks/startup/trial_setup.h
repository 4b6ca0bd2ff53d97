#pragma once

#include <infiniband/verbs.h>

#include "base/units.h"
#include "flow/joining.h"
#include "memory/source.h"
#include "ports/common_options.h"
#include "profile/profiler.h"

namespace rdmascope::benchmarks::startup {

enum class Process { fresh, warm };
enum class Join { cm, manual, pool };

/// The first message is the number of its trial.
using TrialNumber = uint64_t;

/// For the READ that follows it on iWARP, whose answer arrives as a WRITE does.
constexpr unsigned kReadBackAccess = IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE;

struct Options {
  std::optional<Process> process;
  std::optional<Join> join;
  uint32_t iterations = 10;
  uint64_t size = kMiB;
  uint32_t queue_depth = 128;
  memory::Options memory;
  profile::Options profile;
  verbs::PathOptions path;
  CommonOptions common;

  void describe(options::Table& table) {
    table
        .choice("process", process, {"fresh", "warm"},
                "use a new process for each trial, or reuse one; both by default")
        .sweep();
    table
        .choice("join", join, {"cm", "manual", "pool"},
                "connect through rdma_cm, without it, or on a QP from a pool; all by default")
        .sweep();
    table
        .count("iterations", iterations, "the number of trials, after one that warms the server up")
        .range(1, 100'000);
    table.size("size", size, "the memory to register")
        .range(sizeof(TrialNumber), 1024 * kGiB)
        .sweep();
    table.count("queue-depth", queue_depth, "send and receive requests that the QP holds")
        .range(1, 65'536);
    memory.describe_place(table);
    profile.describe(table);
    path.describe(table);
    common.describe(table);
  }

  /// The first is not measured.
  uint64_t trials() const { return uint64_t{iterations} + 1; }
};

/// All that one end must know for a trial, so that a fresh process can be handed it without asking
/// the device anything. Of its port it has only what a Route and the CM read.
struct TrialFacts {
  Json parameters = Json::object();
  ExchangedPorts ports;
  std::string device;
  uint8_t port_number = 0;
  bool is_iwarp = false;
  uint32_t vendor = 0;
  uint32_t part = 0;
  uint8_t link_layer = 0;
  uint8_t port_flags = 0;
  uint32_t gid_index = 0;
  std::optional<host::Address> address;
  std::optional<host::Address> listener;
  uint16_t listener_port = 0;
  FIELDS(parameters, ports, device, port_number, is_iwarp, vendor, part, link_layer, port_flags,
         gid_index, address, listener, listener_port)

  /// Exchanges the ports, and gives all but the listener.
  static TrialFacts agree(Session& session) {
    std::optional<host::Address> address;
    const ExchangedPorts ports = exchange_ports(session, 0, [&](const verbs::Endpoint& own) {
      if (session.options<Options>().join == Join::cm) address = own.cm_address();
    });
    const verbs::Port& port = session.endpoint().port;
    return {session.result().parameters,
            ports,
            port.device,
            port.number,
            port.is_iwarp,
            port.limits.vendor_id,
            port.limits.vendor_part_id,
            port.attributes.link_layer,
            port.attributes.flags,
            session.endpoint().gid.index,
            address};
  }
};

class TrialSetup {
 public:
  explicit TrialSetup(const TrialFacts& facts)
      : options_(options::from_json<Options>(facts.parameters)),
        ports_(facts.ports),
        endpoint_{.port = {facts.device, facts.port_number, facts.is_iwarp},
                  .gid = {.index = facts.gid_index}} {
    endpoint_.port.limits = {.vendor_id = facts.vendor, .vendor_part_id = facts.part};
    endpoint_.port.attributes.link_layer = facts.link_layer;
    endpoint_.port.attributes.flags = facts.port_flags;
    if (facts.address)
      endpoint_.address = facts.address->on_interface(host::interface_of(*facts.address));
    if (facts.listener) listener_ = facts.listener->with_port(facts.listener_port);
  }

  const Options& options() const { return options_; }
  Join join() const { return options_.join.value_or(Join::cm); }
  const verbs::Endpoint& endpoint() const { return endpoint_; }
  uint32_t mtu_bytes() const { return ports_.mtu_bytes(options_.path); }

  /// For joining without rdma_cm.
  const ExchangedPorts& ports() const { return ports_; }
  datapath::Route route() const {
    return {endpoint_,
            ports_.own.port,
            ports_.remote.port,
            options_.path,
            datapath::default_transport_of(endpoint_.port.provider()),
            options_.common.timeout};
  }

  /// For rdma_cm.
  cm::LinkSettings link() const {
    cm::LinkSettings link{.path = options_.path,
                          .required_gid_index = options_.common.port.gid_index,
                          .remote_access = endpoint_.port.is_iwarp ? kReadBackAccess : 0,
                          .timeout = options_.common.timeout};
    link.path.mtu = mtu_bytes();
    return link;
  }

  host::Address listener() const {
    const host::Address local = endpoint_.cm_address();
    if (!listener_ || listener_->family() != local.family()) {
      throw Error({.message = "the two ends' addresses are not of one family",
                   .cause = "this end has " + local.host(),
                   .remedy = "give PEER, --bind and --gid-index all in IPv4, or all in IPv6"});
    }
    return *listener_;
  }

 private:
  Options options_;
  ExchangedPorts ports_;
  verbs::Endpoint endpoint_;
  std::optional<host::Address> listener_;
};

}  // namespace rdmascope::benchmarks::startup
