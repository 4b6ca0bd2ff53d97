#pragma once

#include "judge/cases.h"
#include "judge/standards.h"

namespace rdmascope::judge {

/// In the order in which culprits are looked for.
enum class Symptom { failure, loss, slowness_under_load, slowness, tail, capacity, ceiling };

/// What best explains some bad flows.
struct Culprit {
  using Way = Suspect::Way;
  /// What more QPs and a loopback have told of a slow port.
  enum class Place { unknown, cable, host };

  result::Part kind = result::Part::endpoint;
  Symptom symptom = Symptom::slowness;
  Way way = Way::both;
  /// An endpoint of a host or a rail, or a switch. `second` is the other end of a link.
  uint32_t first = fabric::kUnknown;
  uint32_t second = fabric::kUnknown;
  /// Of an uplink: those that it may be. Several cables carried just the same flows.
  std::vector<fabric::Link> links;
  /// Of an uplink that no trace has shown: the endpoints on its two sides.
  std::array<std::vector<uint32_t>, 2> between;
  /// A link that stands for several pairs of endpoints on the same two hosts.
  bool between_hosts = false;
  /// No flow did well, and it is blamed as the hub of them all.
  bool stands_alone = false;
  /// The last run of each, the plainest first.
  std::vector<Observation> bad_flows;
  size_t flows = 0;
  /// The median of its bad flows'.
  double slowdown = 0;
  /// Half way between the first of those and a good one: a cost, or a tail.
  double bound = 0;
  /// Of a capacity, in the flows' unit: the most that it has carried, and that its peers have.
  double carried = 0;
  double peers_carried = 0;
  bool passes_small_packets = false;
  Place place = Place::unknown;
  /// In so many runs.
  size_t kept_up_with_more_qps = 0;

  bool is_an_end() const { return kind == result::Part::host || kind == result::Part::endpoint; }
};

/// What would settle more.
struct Leads {
  struct Port {
    uint32_t endpoint = 0;
    bool as_client = false;
    bool has_failed = false;
    size_t tries = 0;
  };
  struct Rerun : Trial {
    size_t tries = 0;
    /// The higher, the sooner.
    double urgency = 0;
    /// No other flow can have been why it was bad.
    bool is_sure = false;
  };

  bool empty() const {
    return ports.empty() && reruns.empty() && crowds.empty() && leaves.empty() &&
           open_links.empty();
  }

  /// They have had no good flow in that role, and need a partner that has.
  std::vector<Port> ports;
  /// To be run with their labels, apart from each other.
  std::vector<Rerun> reruns;
  /// Rounds of a loaded pattern in which a port looked slow.
  std::set<uint32_t> loaded_rounds;
  /// Each is flows that shared a link and were slow together.
  std::vector<std::vector<Trial>> crowds;
  /// They carried little when they sent, or if false when they received.
  std::vector<std::pair<uint32_t, bool>> leaves;
  /// Links that have carried just the same bad flows as another.
  std::set<uint64_t> open_links;

  /// The leaves and pods of paths that are still under suspicion.
  std::set<uint32_t> open_zones;

  /// By role, the client first, and endpoint: whether it has had a good flow.
  std::array<std::vector<bool>, 2> is_sound;
  /// Flows that did well.
  std::vector<Trial> controls;
};

/// What the runs of some flows show.
struct Judgement {
  /// By symptom, and then the worst first.
  std::vector<Culprit> culprits;
  /// Flows that looked slow, and then did well.
  std::vector<Flow> cleared;
  /// Flows that look wrong, but whose runs are too few to tell them from the noise.
  size_t undecided = 0;
  /// Ports that were slow with the QPs that were asked for, and not with more.
  std::vector<uint32_t> need_more_qps;
  /// Those that have had no flow at the share of their ceiling that the rules ask for.
  std::vector<Leads::Port> under_ceiling;
  /// By run: it was slow, and other flows of its round may be why.
  std::vector<bool> has_collided;
  /// The least slowdown of a port, and of a path, that would have been noticed; 0 if none would.
  double noticeable = 0;
  double noticeable_on_paths = 0;
  /// By leaf: the most that it has sent to another, and received.
  std::map<uint32_t, std::array<double, 2>> capacities;
  Leads leads;
};

Judgement judge(const Evidence& evidence);

// The parts of judge(), in their order.

/// Explains the bad flows by as few parts as it can. Blame takes contrast: where every flow is bad,
/// only a hub is named.
void find_culprits(const Evidence& evidence, std::span<const Reading> readings,
                   Judgement& judgement);
/// Finds the links and leaves that carry less than their peers when they are loaded.
void judge_capacities(const Evidence& evidence, std::span<const Reading> readings,
                      Judgement& judgement);

/// Finds the ports that are too slow, however well their peers do.
void judge_by_ceilings(const Evidence& evidence, Judgement& judgement);

/// A suspect with its `bad` flows, as a culprit. `links` are those that it cannot be told from.
Culprit culprit_of(const Evidence& evidence, const Suspect& suspect, std::vector<Observation> bad,
                   std::vector<fabric::Link> links);
/// Makes one of two that are the same part.
void add_culprit(Culprit culprit, std::vector<Culprit>& culprits);

}  // namespace rdmascope::judge
