#pragma once

#include "diagnosis/path_advice.h"
#include "experiments/lanes.h"

// Finds why packets do not pass between two ports, by varying one thing at a time.

namespace rdmascope::experiments {

/// The steps of the faults that it finds, by what decides whether a packet arrives.
constexpr const char* kAlways = "reach";
constexpr const char* kBySize = "size";
constexpr const char* kByLabel = "flow label";
constexpr const char* kByClass = "class";
constexpr const char* kByChance = "loss";

struct Conclusion {
  /// Its cause is one that the fault came and went with, or that the hosts' tables prove. Otherwise
  /// it lists what is left, and what was ruled out.
  std::optional<Fault> fault;
  /// What was tried, for a path without a fault.
  std::string summary;
  /// What is odd, and does no harm.
  std::string note;
  /// Of the packets on paths that carry any, in both directions.
  uint64_t sent = 0;
  uint64_t lost = 0;
  /// Packets may pass on a link without a route, but rdma_cm needs one.
  std::optional<diagnosis::Candidate> missing_route;
};

struct Scope {
  /// With it, only that path is tried. Otherwise enough labels to meet one dead path of eight.
  std::optional<uint32_t> only_label;
  /// That of a run that has failed, to be among them.
  uint32_t first_label = 0;
  /// The silence after which a packet counts as lost, when a fault is confirmed.
  Duration patience{};
};

/// Whether such a port has anything to vary. iWARP has only TCP.
inline bool can_examine(verbs::Fabric fabric) { return fabric != verbs::Fabric::iwarp; }

/// The client's half, and the server's.
Conclusion examine(const Bench& bench, const Scope& scope);
void assist(const Bench& bench);

/// `chosen`, and then the other addresses of its port among `offers`.
PortOffers addresses_beside(const PortOffer& chosen, const PortOffers& offers);

}  // namespace rdmascope::experiments
