#include "doctor/check.h"

#include "base/fault_json.h"
#include "diagnosis/explain.h"

namespace rdmascope::doctor {

NLOHMANN_JSON_SERIALIZE_ENUM(Verdict, {{Verdict::failed, "failed"},
                                       {Verdict::ok, "ok"},
                                       {Verdict::warning, "warning"},
                                       {Verdict::skipped, "skipped"},
                                       {Verdict::unknown, "unknown"}})

Check Check::failed(std::string name, Fault fault) {
  return {std::move(name), Verdict::failed, diagnosis::explain(std::move(fault))};
}

Json check_to_json(const Check& check) {
  return {{"name", check.name},         {"side", check.fault.side},
          {"status", check.verdict},    {"finding", check.fault.message},
          {"cause", check.fault.cause}, {"remedy", check.fault.remedy}};
}

Json check_to_message(const Check& check) {
  return {{"name", check.name}, {"status", check.verdict}, {"fault", fault_to_json(check.fault)}};
}

Check check_from_message(const Json& entry) {
  Check check{entry.at("name"), entry.at("status").get<Verdict>(),
              fault_from_json(entry.at("fault"))};
  check.fault.side = "server";
  return check;
}

}  // namespace rdmascope::doctor
