#pragma once

#include <optional>
#include <string_view>

#include "base/stop.h"
#include "diagnosis/removal_watch.h"
#include "host/counters.h"
#include "result/result.h"
#include "verbs/endpoint.h"

namespace rdmascope {

/// What happens to one end's port while a run uses it. The removal of its device stops the run. An
/// outage of its link does not, since the traffic may outlast it: that is looked for afterwards.
class PortWatch {
 public:
  /// Both must outlive it.
  PortWatch(const verbs::Endpoint& endpoint, Stop& stop);

  /// The address of the other end's port, once it is known.
  void note_peer(const host::Address& address) { peer_ = address; }
  /// Gives the fault the cause and the remedy that fit this port.
  Fault diagnose(Fault fault) const;
  /// When the run has ended: adds the counters that moved and what they suggest, and revises the
  /// errors by what has become of the port.
  void report(std::string_view side, result::Result& result) const;

 private:
  host::Counters read_counters() const;
  void revise_errors(const host::Counters& moved, std::string_view side,
                     result::Result& result) const;
  void report_outage(const host::Counters& moved, std::string_view side,
                     result::Result& result) const;

  const verbs::Endpoint& endpoint_;
  std::string interface_;  // the Ethernet one under the port, if there is one
  std::optional<host::Address> peer_;
  diagnosis::RemovalWatch removal_;
  host::Counters counters_before_;
};

/// Once both ends' errors are in the result: lets what one end knows explain the other's.
void reconcile_errors(result::Result& result);

}  // namespace rdmascope
