#pragma once

#include <unordered_map>

#include "fabric/topology.h"
#include "fabric/tracer.h"
#include "ports/rails.h"

namespace rdmascope::fabric {

/// A switch goes by a number: a leaf by its first endpoint. A *pod* is the leaves that share
/// spines, and has kPod added to its first leaf.
constexpr uint32_t kUnknown = UINT32_MAX;
constexpr uint32_t kPod = 1U << 30;

enum class Distance { in_leaf, in_pod, between_pods };

constexpr uint64_t hash_of(uint64_t one, uint64_t other) {
  const uint64_t mixed = ((one ^ one >> 29) * 0xbf58476d1ce4e5b9 + other + 1) * 0x94d049bb133111eb;
  return mixed ^ mixed >> 31;
}

/// One direction of a cable between two switches.
struct Link {
  /// The leaf or the pod that it leaves, if it goes up, or enters.
  uint32_t zone = kUnknown;
  bool is_up = false;
  /// Alike for the paths that cross it. If it is not known, only for those that look the same.
  uint64_t id = 0;
  bool is_known = false;
  /// Both of its ends have answered, so the paths with its id do cross it, and maybe others too.
  bool is_seen = false;
  /// Alike for both directions; 0 if one of its ends is not known.
  uint64_t cable = 0;
  uint32_t from = kUnknown;
  uint32_t to = kUnknown;
  /// Where `to` answers from the address of the link.
  uint32_t address = kUnknown;
  /// The trace ends before it, though the last leaf answers others.
  bool is_dead_end = false;

  bool may_be(const Link& other) const {
    return zone == other.zone && (cable == other.cable || cable == 0 || other.cable == 0);
  }
};

/// The switches between a mesh's endpoints, as far as --topology and traces show them. Where
/// nothing does, a rail is one leaf.
class Map {
 public:
  /// Each rail has addresses and switches of its own.
  explicit Map(std::vector<uint32_t> rail_of = {});

  void place(uint32_t endpoint, const std::string& leaf, const Topology& topology);
  void add_trace(Flow flow, uint32_t label, const Hops& hops);
  /// Works out what has been added. All that follows goes by the last call.
  void settle();

  bool has_trace(Flow flow, uint32_t label) const { return find_trace(flow, label) != nullptr; }
  /// Whether a router after the first has not answered its trace.
  bool has_gap(Flow flow, uint32_t label) const;
  /// From the first leaf to the last; none without a trace.
  std::vector<Link> links_of(Flow flow, uint32_t label) const;
  Hops hops_of(Flow flow, uint32_t label) const;

  uint32_t leaf_of(uint32_t endpoint) const { return switch_of_[endpoint]; }
  uint32_t pod_of(uint32_t endpoint) const { return kPod + pod_of_[endpoint]; }
  Distance distance(Flow flow) const;
  size_t ports_on(uint32_t leaf) const { return switches_[leaf].ports; }
  size_t leaves_on_rail_of(uint32_t endpoint) const { return leaves_[rail_of_[endpoint]]; }
  size_t leaves_in_pod_of(uint32_t endpoint) const { return leaves_in_pod_[pod_of_[endpoint]]; }
  /// Whether its rail has paths that cross routers between leaves.
  bool is_routed(uint32_t endpoint) const { return routed_rails_.contains(rail_of_[endpoint]); }
  /// Whether all its addresses are known to be one switch's.
  bool is_whole(uint32_t number) const { return number != kUnknown && switches_[number].is_whole; }

  std::vector<std::string> topology_names_of(uint32_t leaf) const;
  /// Its names from --topology, and then every address that it has answered from.
  std::vector<std::string> names_of(uint32_t number) const;
  /// Its own addresses, or else those of its switches.
  std::vector<std::string> names_of(const Link& link) const;

 private:
  struct Switch {
    std::vector<uint32_t> addresses;
    size_t ports = 0;
    /// It answers from the address of the link that a packet came in on.
    bool answers_by_link = false;
    bool is_whole = false;
  };
  struct Address {
    std::string text;
    /// How far it is from the leaves.
    size_t tier = 0;
    /// The other end of its /30 or /31, if that has answered too.
    uint32_t peer = kUnknown;
  };
  struct Trace {
    Flow flow;
    size_t length = 0;
    std::array<uint32_t, kMostRouters> all{};

    std::span<const uint32_t> routers() const { return std::span(all).first(length); }
  };

  const Trace* find_trace(Flow flow, uint32_t label) const;

  uint32_t number_of(uint32_t rail, const std::string& address, size_t tier);
  const Address& address(uint32_t number) const { return addresses_[number - rail_of_.size()]; }
  void join_leaves(DisjointSets& switches);
  void join_switches_before(size_t hops_from_end, DisjointSets& switches);
  void take_stock(DisjointSets& switches);
  void find_links_below_cores();
  void find_pods();

  std::vector<uint32_t> rail_of_;
  /// Numbered after the endpoints.
  std::vector<Address> addresses_;
  std::map<std::pair<uint32_t, std::string>, uint32_t> numbers_;
  std::vector<Trace> traces_;
  std::unordered_map<uint64_t, size_t> trace_numbers_;
  /// Most traces show nothing new, so it takes a quarter more of those to settle again.
  size_t settled_until_ = 0;
  /// By endpoint, from --topology: its leaf's names, and the switches above that.
  std::map<uint32_t, std::pair<std::vector<std::string>, std::set<std::string>>> placed_;

  std::vector<uint32_t> switch_of_;  // by endpoint, and by address
  std::vector<Switch> switches_;
  std::vector<uint32_t> pod_of_;
  std::vector<size_t> leaves_;  // by rail
  std::vector<size_t> leaves_in_pod_;
  std::set<uint32_t> routed_rails_;
  bool spines_answer_by_link_ = false;
  /// By leaf, the addresses from which it has answered its own ports.
  std::map<uint32_t, std::set<uint32_t>> gateways_;
};

}  // namespace rdmascope::fabric
