#pragma once

#include <memory>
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
  /// The port as it was when the watch began.
  struct Baseline {
    std::shared_ptr<const diagnosis::RemovalWatch> removal;
    std::shared_ptr<const host::Counters> counters;
  };

  /// Both must outlive it.
  PortWatch(const verbs::Endpoint& endpoint, Stop& stop);
  /// For one of many runs, whose counters another reports: it reads them only after a failure.
  PortWatch(const verbs::Endpoint& endpoint, Baseline shared);

  /// The address of the other end's port, once it is known.
  void note_peer(const host::Address& address) { peer_ = address; }
  /// Gives the fault the cause and the remedy that fit this port.
  Fault diagnose(Fault fault) const;
  /// The fault to report if the link is down now. Any thread may call it.
  std::optional<Fault> present_outage(std::string_view side) const;
  /// When the run has ended: adds the counters that moved and what they suggest, and revises the
  /// errors by what has become of the port.
  void report(std::string_view side, result::Result& result) const;

 private:
  void revise_errors(const host::Counters& moved, std::string_view side,
                     result::Result& result) const;
  void report_outage(const host::Counters& moved, std::string_view side,
                     result::Result& result) const;

  const verbs::Endpoint& endpoint_;
  std::string interface_;  // the Ethernet one under the port, if there is one
  std::optional<host::Address> peer_;
  Baseline baseline_;
  bool shares_baseline_ = false;
};

/// The port's own, and those of the Ethernet interface under it.
host::Counters read_counters_of(const verbs::Port& port);
/// Waits until a reading of the counters holds all that has happened.
void await_fresh_counters(const verbs::Port& port);

/// Once both ends' errors are in the result: lets what one end knows explain the other's.
void reconcile_errors(result::Result& result);

}  // namespace rdmascope
