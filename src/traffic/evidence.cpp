#include "traffic/evidence.h"

#include <fmt/format.h>

#include "datapath/completion_fault.h"

namespace rdmascope::traffic {

Fault with_evidence(Fault fault, Session& session, ibv_context& context) {
  const std::vector<std::string> events = datapath::take_async_events(context);
  const std::string reported = fmt::format("{}", fmt::join(events, ", "));
  if (fault.call_kind != CallKind::polls || fault.cause.empty()) {
    if (!events.empty()) {
      session.result().warn(fmt::format("the {}'s device reported: {}; read its dmesg",
                                        session.side_name(), reported));
    }
    return fault;
  }
  std::vector<std::string> moved;
  for (const auto& [name, count] : session.watch()->counters_moved()) {
    moved.push_back(fmt::format("{} +{}", name, count));
  }
  if (!events.empty()) fault.cause += "; the device reported: " + reported;
  if (!moved.empty())
    fault.cause += fmt::format("; counters that moved: {}", fmt::join(moved, ", "));
  return fault;
}

}  // namespace rdmascope::traffic
