#include "base/fault_json.h"

namespace rdmascope {

NLOHMANN_JSON_SERIALIZE_ENUM(FaultKind, {{FaultKind::failed, "failed"},
                                         {FaultKind::usage, "usage"},
                                         {FaultKind::unsupported, "unsupported"},
                                         {FaultKind::interrupted, "interrupted"}})

Json fault_to_json(const Fault& fault) {
  return {{"step", fault.step},     {"side", fault.side},       {"host", fault.host},
          {"kind", fault.kind},     {"message", fault.message}, {"call", fault.call},
          {"status", fault.status}, {"cause", fault.cause},     {"remedy", fault.remedy},
          {"count", fault.count}};
}

Fault fault_from_json(const Json& entry) {
  return {.kind = entry.value("kind", FaultKind::failed),
          .message = entry.value("message", ""),
          .call = entry.value("call", ""),
          .status = entry.value("status", ""),
          .cause = entry.value("cause", ""),
          .remedy = entry.value("remedy", ""),
          .step = entry.value("step", ""),
          .side = entry.value("side", ""),
          .host = entry.value("host", ""),
          .count = entry.value("count", uint64_t{1})};
}

}  // namespace rdmascope
