#include "base/fault_json.h"

namespace rdmascope {

NLOHMANN_JSON_SERIALIZE_ENUM(FaultKind, {{FaultKind::failed, "failed"},
                                         {FaultKind::usage, "usage"},
                                         {FaultKind::unsupported, "unsupported"},
                                         {FaultKind::interrupted, "interrupted"}})

NLOHMANN_JSON_SERIALIZE_ENUM(Symptom, {{Symptom::none, nullptr},
                                       {Symptom::no_answer, "no_answer"},
                                       {Symptom::unresolved, "unresolved"},
                                       {Symptom::connection_ended, "connection_ended"},
                                       {Symptom::host_unreachable, "host_unreachable"},
                                       {Symptom::link_down, "link_down"},
                                       {Symptom::device_removed, "device_removed"}})

Json fault_to_json(const Fault& fault) {
  Json entry{{"step", fault.step},     {"side", fault.side},       {"host", fault.host},
             {"kind", fault.kind},     {"message", fault.message}, {"call", fault.call},
             {"status", fault.status}, {"cause", fault.cause},     {"remedy", fault.remedy},
             {"count", fault.count}};
  if (fault.symptom != Symptom::none) entry["symptom"] = fault.symptom;
  return entry;
}

Fault fault_from_json(const Json& entry) {
  const std::string step = entry.value("step", "");
  return {.kind = entry.value("kind", FaultKind::failed),
          .message = entry.value("message", ""),
          .call = entry.value("call", ""),
          .status = entry.value("status", ""),
          .cause = entry.value("cause", ""),
          .remedy = entry.value("remedy", ""),
          .step = step,
          .side = entry.value("side", ""),
          .host = entry.value("host", ""),
          .count = entry.value("count", uint64_t{1}),
          .is_fatal = step == kControlStep || step == kDeviceStep,
          .symptom = entry.value("symptom", Symptom::none)};
}

Json fault_to_wire(const Fault& fault) {
  Json entry = fault_to_json(fault);
  entry["error_number"] = fault.error_number;
  entry["call_kind"] = fault.call_kind;
  return entry;
}

Fault fault_from_wire(const Json& entry) {
  Fault fault = fault_from_json(entry);
  fault.error_number = entry.value("error_number", 0);
  fault.call_kind = entry.value("call_kind", CallKind::other);
  fault.is_relayed = true;
  return fault;
}

}  // namespace rdmascope
