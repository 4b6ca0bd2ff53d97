#pragma once

#include <map>

#include "mesh/member_channels.h"
#include "mesh/probe.h"

namespace rdmascope::mesh {

/// The root's half of the probes.
class ProbeRounds {
 public:
  ProbeRounds(const Membership& membership, MemberChannels& channels)
      : membership_(membership), channels_(channels) {}

  /// As RunProbes.
  std::vector<ProbeOutcome> run(const std::vector<Probe>& probes, Duration wait);
  /// Why a flow between two endpoints that no probe joins would fail.
  Fault fault_between(uint32_t one, uint32_t other) const;

 private:
  /// What one end of a probe has to do.
  struct Half {
    size_t probe = 0;
    uint32_t own = 0;
    uint32_t peer = 0;
  };

  Json describe(const Half& half, const Probe& probe, Duration wait) const;

  const Membership& membership_;
  MemberChannels& channels_;
  /// By endpoint, as its member explained its first probe that went unanswered.
  std::map<uint32_t, Fault> faults_;
};

}  // namespace rdmascope::mesh
