#pragma once

#include <map>

#include "mesh/offer.h"
#include "run/kept_port.h"

namespace rdmascope::mesh {

/// The ports that a member keeps open for the whole mesh, each with CPUs of its own.
class MemberPorts {
 public:
  /// Opens these offers. Gives for each its facts, or the fault that kept it shut.
  Json open(const std::vector<const Offer*>& offers, const host::CpuList& pinned);
  /// Why the CPUs that it may use do not suit its ports.
  const std::vector<std::string>& warnings() const { return warnings_; }

  /// By the offer's number. Null if it is not open.
  const KeptPort* find(uint32_t number) const;
  /// By device: the counters that have moved since the last call, and what they suggest.
  Json take_counters();

 private:
  std::map<uint32_t, KeptPort> ports_;
  std::vector<std::string> warnings_;
};

/// What is wrong with `usable` CPUs for that many ports; empty if nothing is.
std::string too_few_cpus_warning(size_t usable, size_t ports);

}  // namespace rdmascope::mesh
