#pragma once

#include "fabric/tracer.h"
#include "flow/run.h"
#include "result/figure.h"

namespace rdmascope::agent {

// What a root says to its agents, and what they answer. Every agent follows rounds:
//
//     PrepareRound      RoundReady, once all its flows are set up or have failed
//     StartRound        RoundStarted; if it is called off, the round ends here
//     CollectRound      RoundReport, once all have ended
//
// After an Abort it sends the report of what it has so far. A mesh's member also follows:
//
//     AskForPorts       PortsOffered      first of all
//     OpenPorts         PortsOpened
//     BeginPoint
//     SendProbes        ProbeFindings, unless there are no pairs
//     SendTraces        TracedPaths
//     CountEvents       EventCounts
//     Bye

/// A flow, as its client is told of it.
struct FlowOrder {
  /// For the agent of a port: all that it needs, since it has its servers already.
  std::optional<Json> parameters;
  /// For a member: where its server listens, the management network first, and what to ask for.
  std::vector<std::string> addresses;
  uint16_t port = 0;
  uint64_t key = 0;
  /// The number of its own offer, and its server's port, which over TCP is none.
  uint32_t offer = 0;
  std::optional<PortOffer> peer;
  bool is_inside_a_host = false;
  /// To the point's parameters.
  Json changes = Json::object();
  SPARSE_FIELDS(parameters, addresses, port, key, offer, peer, is_inside_a_host, changes)
};

struct PrepareRound {
  std::vector<FlowOrder> flows;
  MESSAGE("round", flows)
};

struct RoundReady {
  /// By the flow's place in the order.
  std::vector<std::pair<uint32_t, Fault>> failures;
  MESSAGE("ready", failures)
};

struct StartRound {
  bool is_called_off = false;
  MESSAGE("go", is_called_off)
};

struct RoundStarted {
  MESSAGE("started")
};

struct CollectRound {
  MESSAGE("collect")
};

struct FlowReport {
  /// For the matrix. A flow that failed may have one too.
  std::optional<double> figure;
  /// What it is judged by, if that is not the figure.
  std::optional<double> judged_figure;
  std::optional<Fault> fault;
  /// Of the figures that the root asked for, in order, each with whether it lacks samples.
  std::vector<std::pair<std::optional<double>, bool>> asked;
  /// Its fault is only that it was too slow, so its figures stand.
  bool fell_short = false;
  bool is_disturbed = false;
  bool is_loopback = false;
  /// The 99th percentile of a time.
  std::optional<double> tail;
  /// What was lost or sent again, among how many messages.
  std::optional<std::pair<uint64_t, uint64_t>> losses;
  /// Of its ceiling.
  std::optional<double> share;
  SPARSE_FIELDS(figure, judged_figure, fault, asked, fell_short, is_disturbed, is_loopback, tail,
                losses, share)
  void after_decoding() {
    for (std::optional<double>* value : {&figure, &judged_figure, &tail}) {
      if (value->value_or(0) <= 0) value->reset();
    }
  }
};

struct RoundReport {
  std::vector<FlowReport> flows;
  /// A member merges its flows. The agent of a port has one, and gives all of it.
  RunResult total;
  MESSAGE("report", flows, total)
};

struct AskForPorts {
  std::string devices;
  bool needs_device = false;
  /// The mesh has begun without this rank, which is to leave quietly.
  bool is_late = false;
  std::string gid_rule;
  MESSAGE("mesh", devices, needs_device, is_late, gid_rule)
};

struct PortsOffered {
  host::Facts host;
  Survey survey;
  /// Why the survey has no offers.
  std::optional<Fault> fault;
  /// Alike for two members that are one server under two names. Empty for a rank.
  std::string server;
  MESSAGE("offer", host, survey, fault, server)
};

struct OpenPorts {
  /// Each offer's number, and the partition for its probes.
  std::vector<std::pair<uint32_t, std::optional<uint16_t>>> ports;
  Json path = Json::object();
  bool probes = false;
  /// How many members of its host come before it.
  uint32_t place = 0;
  /// Those that all the members of its host open.
  std::vector<std::string> devices;
  MESSAGE("open", ports, path, probes, place, devices)
};

struct OpenedPort {
  std::optional<host::PortFacts> facts;
  std::optional<Fault> fault;
  /// What probes are sent to; none if the tables alone must say for this port.
  std::optional<uint32_t> probe_number;
  bool has_labels = false;
  FIELDS(facts, fault, probe_number, has_labels)
};

struct PortsOpened {
  std::vector<OpenedPort> ports;
  /// Where it serves flows; 0 for the port at which the root has reached it.
  uint16_t port = 0;
  uint64_t key = 0;
  std::vector<std::string> warnings;
  MESSAGE("opened", ports, port, key, warnings)
};

struct BeginPoint {
  std::string benchmark;
  Json parameters = Json::object();
  std::vector<result::Figure> figures;
  MESSAGE("point", benchmark, parameters, figures)
};

struct ProbeOrder {
  uint32_t offer = 0;
  PortOffer peer;
  std::optional<uint32_t> peers_number;
  uint64_t id = 0;
  bool ignores_routes = false;
  FIELDS(offer, peer, peers_number, id, ignores_routes)
};

struct SendProbes {
  std::string secret;
  Duration wait{};
  std::vector<ProbeOrder> pairs;
  MESSAGE("probe", secret, wait, pairs)
};

struct ProbeFinding {
  std::optional<Duration> heard_after;
  /// Nothing could be sent, and the tables say that there is a route.
  bool is_assumed = false;
  std::optional<Fault> fault;
  std::optional<uint8_t> routers;
  FIELDS(heard_after, is_assumed, fault, routers)
};

struct ProbeFindings {
  std::vector<ProbeFinding> findings;
  MESSAGE("probed", findings)
};

struct SendTraces {
  struct Path {
    uint32_t offer = 0;
    std::optional<host::Address> target;
    uint32_t label = 0;
    uint8_t routers = 0;
    FIELDS(offer, target, label, routers)
  };

  bool with_first_hop = false;
  std::vector<Path> paths;
  MESSAGE("trace", with_first_hop, paths)
};

struct TracedPaths {
  std::vector<fabric::Hops> paths;
  MESSAGE("traced", paths)
};

struct CountEvents {
  MESSAGE("count")
};

struct EventCounts {
  /// By port: the counters that have moved, and the warnings that they suggest.
  std::map<std::string, std::pair<host::Counters, std::vector<std::string>>> by_port;
  MESSAGE("counters", by_port)
};

struct Bye {
  MESSAGE("bye")
};

}  // namespace rdmascope::agent
