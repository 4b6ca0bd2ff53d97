#pragma once

#include "fabric.h"
#include "result/document.h"

// Two hosts of a sound fabric, with the faults and harmless oddities that a seed plants at them.

namespace fabrics {

struct Quirk {
  enum class Needs { nothing, router, bridge, uplinks, leaf_subnet };

  const char* name;
  /// Two of one subject would undo each other.
  const char* subject;
  /// With the variables and functions of examine-in-lab.
  const char* commands;
  /// What a true cause matches; none for an oddity that does no harm.
  const char* cause = nullptr;
  Needs needs = Needs::nothing;
};

const std::vector<Quirk>& quirks();

struct HostTrial {
  /// The first seeds plant each quirk alone.
  explicit HostTrial(uint32_t seed);

  std::string lab_script() const;
  std::string summary() const;
  bool has_fault() const;

  /// Its first two ports are the client's and the server's.
  Fabric fabric;
  /// With the port at which each is.
  std::vector<std::pair<const Quirk*, uint32_t>> planted;
};

struct HostScore {
  /// Takes the results of doctor and of a benchmark, and prints what falls short.
  void add(const HostTrial& trial, const std::array<rdmascope::result::Document, 2>& documents);

  uint64_t trials = 0;
  uint64_t with_faults = 0;
  uint64_t faults_passed = 0;
  uint64_t sound_failed = 0;
  uint64_t wrong_causes = 0;
  uint64_t true_causes = 0;
  FIELDS(trials, with_faults, faults_passed, sound_failed, wrong_causes, true_causes)
};

}  // namespace fabrics
