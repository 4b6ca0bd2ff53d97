#pragma once

#include "base/stop.h"
#include "host/counters.h"
#include "result/result.h"
#include "verbs/endpoint.h"

namespace rdmascope {

/// What happens to one end's port while a run uses it.
class PortWatch {
 public:
  /// Both must outlive it.
  PortWatch(const verbs::Endpoint& endpoint, Stop& stop);

  /// The address of the other end's port, once it is known.
  void note_peer(const host::Address& address) { peer_ = address; }
  host::Counters counters_moved() const;
  /// Gives the fault the cause and the remedy that fit this port.
  Fault diagnose(Fault fault) const;
  /// Adds the counters that moved, and what they suggest.
  void report(std::string_view side, result::Result& result) const;

 private:
  const verbs::Endpoint& endpoint_;
  std::optional<host::Address> peer_;
  host::Counters counters_before_;
};

}  // namespace rdmascope
