#pragma once

#include <array>
#include <optional>
#include <random>
#include <string>
#include <vector>

// A seeded fabric of leaves, spines and cores, with the faults that are planted in it.

namespace fabrics {

/// What a packet meets in one direction of a cable. A sound port's rate is 1.
struct Way {
  double rate = 1;
  double loss = 0;
  bool is_dead = false;
  bool drops_large_packets = false;
};

struct Switch {
  /// From which address it answers a trace.
  enum class Answer { link, loopback, way_back, none };

  std::string name;
  uint32_t tier = 0;
  uint32_t pod = 0;  // of all rails; a core's is its rail's first
  Answer answer = Answer::link;
  std::string loopback;
  std::vector<uint32_t> uplinks;
  std::vector<uint32_t> downlinks;
};

struct Cable {
  /// The lower end first.
  std::array<uint32_t, 2> ends{};
  std::array<std::string, 2> addresses;
  /// Up, and down.
  std::array<Way, 2> ways;
  bool is_missing = false;
};

struct Port {
  uint32_t host = 0;  // its place in the host list
  uint32_t rail = 0;
  uint32_t leaf = 0;
  uint32_t address = 0;
  /// What it sends, and what it receives.
  std::array<Way, 2> ways;
  /// Its host is slow, and so its loopback too.
  double hosts_rate = 1;
};

struct Planted {
  enum class Part { port, host, rail, uplink, spine, leaf };

  Part part = Part::port;
  uint32_t number = 0;
  /// As a culprit has it.
  std::string problem;
  std::string how;
};

struct Fabric {
  enum class Kind { routed, bridged, infiniband };
  enum class Addressing { subnet_for_a_leaf, subnet_for_a_port, scattered };

  /// For the lab it has two tiers and up to 12 ports.
  Fabric(uint32_t seed, uint32_t most_ports, bool is_for_lab);

  std::string host_name(uint32_t host) const;
  std::string device_name(const Port& port) const;
  std::string endpoint_name(const Port& port) const;
  /// Where its leaf answers it from.
  uint32_t gateway_of(const Port& port) const;
  /// As --topology takes it; empty if the mesh gets none.
  std::string topology() const;
  std::string summary() const;

  uint32_t seed;
  Kind kind = Kind::routed;
  Addressing addressing = Addressing::subnet_for_a_leaf;
  bool has_topology = false;
  bool reads = false;
  /// As a subnet manager does on a fat tree: it gives each target an uplink, in turn.
  bool deals_routes_out = false;
  /// Without flow control, flows that collide lose packets.
  bool is_lossless = true;
  /// The standard deviation of a flow's rate, and the share of a trace's answers that are dropped.
  double noise = 0;
  double unanswered = 0;
  uint32_t rails = 1;
  uint32_t pods = 1;
  uint32_t leaves_in_a_pod = 2;
  uint32_t ports_on_a_leaf = 2;
  uint32_t spines_in_a_pod = 1;
  double uplink_rate = 1;
  /// By place in the host list, the host's number.
  std::vector<uint32_t> hosts;
  /// By host, and then by rail.
  std::vector<Port> ports;
  std::vector<Switch> switches;
  std::vector<Cable> cables;
  std::vector<Planted> faults;
};

std::string address_text(uint32_t address);

}  // namespace fabrics
