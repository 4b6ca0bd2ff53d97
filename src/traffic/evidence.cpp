#include "traffic/evidence.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "datapath/completion_fault.h"

namespace rdmascope::traffic {

Fault with_evidence(Fault fault, Session& session, ibv_context& context) {
  const std::vector<std::string> events = datapath::take_async_events(context);
  if (events.empty()) return fault;
  const std::string reported = fmt::format("device reported: {}", fmt::join(events, ", "));
  // The cause of a fault with a symptom is yet to be found.
  if (fault.call_kind == CallKind::polls && !fault.cause.empty() &&
      fault.symptom == Symptom::none) {
    fault.cause += "; the " + reported;
  } else {
    session.result().warn(
        fmt::format("the {}'s {}; read its dmesg", session.side_name(), reported));
  }
  return fault;
}

}  // namespace rdmascope::traffic
