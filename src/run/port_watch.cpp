#include "run/port_watch.h"

#include "diagnosis/explain.h"
#include "diagnosis/suspicions.h"

namespace rdmascope {

PortWatch::PortWatch(const verbs::Endpoint& endpoint, Stop& /*stop*/)
    : endpoint_(endpoint),
      counters_before_(host::read_port_counters(endpoint.port.device, endpoint.port.number)) {}

host::Counters PortWatch::counters_moved() const {
  return host::moved(counters_before_,
                     host::read_port_counters(endpoint_.port.device, endpoint_.port.number));
}

Fault PortWatch::diagnose(Fault fault) const { return diagnosis::explain(std::move(fault)); }

void PortWatch::report(std::string_view side, result::Result& result) const {
  diagnosis::report_counters(counters_moved(), side, result);
}

}  // namespace rdmascope
