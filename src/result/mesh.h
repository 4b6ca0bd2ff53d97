#pragma once

#include "options/settings.h"
#include "result/metric.h"

namespace rdmascope::result {

// What only a result of several flows has: a mesh's, and in part that of several ports.

/// What a mesh's result has as its `benchmark`. Its parameter of that name says what the flows ran.
inline constexpr std::string_view kMeshName = "mesh";

inline constexpr Metric kEndpoints{"endpoints"};
inline constexpr Metric kRounds{"rounds"};
inline constexpr Metric kFlows{"flows"};
inline constexpr Metric kFailedFlows{"failed_flows"};
inline constexpr Metric kSkippedFlows{"skipped_flows"};
inline constexpr Metric kRepeatedFlows{"repeated_flows"};
inline constexpr Metric kClearedFlows{"cleared_flows"};
inline constexpr Metric kUndecidedFlows{"undecided_flows"};
inline constexpr Metric kStartSpreadNs{"start_spread_ns", Unit::nanoseconds};

inline constexpr Metric kCollidedFlows{"collided_flows"};
inline constexpr Metric kNoticeableLoss{"noticeable_loss_fraction", Unit::fraction};
inline constexpr Metric kNoticeablePathLoss{"noticeable_path_loss_fraction", Unit::fraction};
/// Only `compare` has it, of one port.
inline constexpr Metric kBestRoundTrip{"round_trip_p50_ns", Unit::nanoseconds, Merge::none,
                                       Better::less};

/// Beside the steps of the flows' benchmark, and those of its metrics that merge.
inline const Declaration kMeshDeclared{
    .metrics = {&kEndpoints, &kRounds, &kFlows, &kFailedFlows, &kSkippedFlows, &kRepeatedFlows,
                &kClearedFlows, &kUndecidedFlows, &kStartSpreadNs, &kCollidedFlows,
                &kNoticeableLoss, &kNoticeablePathLoss, &kBestRoundTrip}};

enum class Pattern { all_to_all, incast, fan_out, ring, pairs, screen };

constexpr uint32_t kMostAtOnce = 1024;

/// Which flows run, and how they are judged.
struct MeshOptions {
  Pattern pattern = Pattern::pairs;
  uint32_t at_once = 16;
  std::optional<uint32_t> rounds;
  std::optional<double> slow_factor;
  std::string topology;
  std::string suspects;
  std::optional<double> min_ceiling;

  void describe(options::Table& table) {
    table.choice("pattern", pattern, {"all-to-all", "incast", "fan-out", "ring", "pairs", "screen"},
                 "which endpoints exchange traffic, and in which order");
    table.count("at-once", at_once, "the most flows that leave or enter an endpoint in one round")
        .range(1, kMostAtOnce);
    table.count("rounds", rounds, "stop after this many rounds, to sample a large cluster")
        .at_least(1);
    table.number(
        "slow-factor", slow_factor,
        "how much worse than a good flow counts as slow; by default what the noise allows");
    table.text("topology", "FILE", topology,
               "the ports' switches: Slurm's topology.conf, the output of ibnetdiscover, or lines "
               "of HOST[/DEVICE] SWITCH");
    table.text("suspects", "LIST", suspects,
               "test only these hosts, against sound partners: a file, or a list");
    table.number("min-ceiling", min_ceiling,
                 "blame an adapter's port that stays under this percentage of its ceiling, with "
                 "more QPs too");
  }
};

/// Why a flow is run. Up to `crowd`, it runs the benchmark as it was asked for.
enum class Purpose { first, control, again, crowd, leaf_load, more_qps, loopback, small_packets };
constexpr auto names_of(Purpose /*purpose*/) {
  return std::array{"first",     "control",  "again",    "crowd",
                    "leaf_load", "more_qps", "loopback", "small_packets"};
}

/// Which way the data of a flow moves. With `both_ways`, a bad flow does not tell which is at
/// fault.
enum class Direction { both_ways, to_server, to_client };

/// The parameters of a mesh's result that say how to read it.
struct MeshShape {
  std::string benchmark;
  std::string pattern;
  std::string op;
  bool bidirectional = false;
  bool stream = false;
  Json rate;  // a number, "max" or null
  FIELDS(benchmark, pattern, op, bidirectional, stream, rate)

  Direction direction() const {
    // An atomic's answer is about as large as its request.
    if (bidirectional || op == "fetch-add" || op == "cmp-swap") return Direction::both_ways;
    if (op == "read") return Direction::to_client;
    // The others wait for an answer as large as the message.
    return benchmark == "bandwidth" || stream ? Direction::to_server : Direction::both_ways;
  }
};

struct MeshEndpoint {
  std::string name;
  std::string host;
  std::string device;
  std::string address;
  std::optional<uint32_t> rank;
  std::optional<uint32_t> rail;
  std::optional<uint32_t> leaf;
  std::optional<uint32_t> gid_index;
  FIELDS(name, host, device, address, rank, rail, leaf, gid_index)
};

struct MeshLeaf {
  std::vector<std::string> names;
  uint32_t pod = 0;
  uint64_t ports = 0;
  /// The most that it has sent to another leaf, and received from one.
  std::optional<double> out_bytes_per_second;
  std::optional<double> in_bytes_per_second;
  /// What its ports carry together, over the lower of those.
  std::optional<double> oversubscription;
  FIELDS(names, pod, ports, out_bytes_per_second, in_bytes_per_second, oversubscription)
};

/// A run of a flow that the matrix does not have.
struct LaterRun {
  uint32_t client = 0;
  uint32_t server = 0;
  uint32_t flow_label = 0;
  uint32_t round = 0;
  Purpose purpose = Purpose::again;
  std::optional<double> figure;
  FIELDS(client, server, flow_label, round, purpose, figure)
};

struct MeshRail {
  std::string name;
  FIELDS(name)
};

/// A flow's client and server, as places among the endpoints, and its value; none if it failed.
using Cell = std::tuple<uint32_t, uint32_t, std::optional<double>>;

struct Matrix {
  std::string figure;
  bool higher_is_better = false;
  std::vector<Cell> cells;
  /// For each cell; none where flows have none.
  std::optional<std::vector<uint32_t>> flow_labels;
  FIELDS(figure, higher_is_better, cells, flow_labels)
};

/// How some flows fare against one expectation.
struct BoundTally {
  std::string expect;
  std::string figure;
  uint64_t flows = 0;
  uint64_t without_figure = 0;
  std::vector<Cell> unmet;
  std::optional<Cell> worst;
  /// Those that meet it on too few samples, and those that miss it and were disturbed.
  uint64_t too_few_samples = 0;
  uint64_t disturbed = 0;
  FIELDS(expect, figure, flows, without_figure, unmet, worst, too_few_samples, disturbed)
};

/// What can be a culprit. A `port` is one pair of a run on several ports.
enum class Part { host, endpoint, link, rail, port, uplink, a_switch };
constexpr auto names_of(Part /*part*/) {
  return std::array{"host", "endpoint", "link", "rail", "port", "uplink", "switch"};
}

enum class Problem { lost, broken, slow, down, miscabled, failed, lossy, differs };
constexpr auto names_of(Problem /*problem*/) {
  return std::array{"lost", "broken", "slow", "down", "miscabled", "failed", "lossy", "differs"};
}

/// A culprit in words.
struct Finding {
  Part kind = Part::host;
  Problem problem = Problem::lost;
  std::vector<std::string> names;
  Fault fault;  // of which a file has only the headline
  std::string text = fault.headline();
  /// Of a link: it is bad only for data from the first name to the second.
  std::optional<bool> one_way;
  /// Of an uplink: "up" from its leaf, "down" to it, or "both".
  std::optional<std::string> direction;
  /// Of an uplink that no trace has shown: the endpoints on its two sides.
  std::optional<std::vector<std::vector<std::string>>> between;
  /// The routers of one of its bad flows.
  std::optional<std::vector<std::string>> path;
  /// Those to take out of service.
  std::vector<std::string> hosts;
  /// A command line that shows the fault again.
  std::string check;
  /// Where one flow does that: its two hosts, the client first, and the options that choose it.
  std::vector<std::string> hosts_to_check;
  options::Settings options_to_check;
  FIELDS(kind, problem, names, text, one_way, direction, between, path, hosts, check)
};

}  // namespace rdmascope::result
