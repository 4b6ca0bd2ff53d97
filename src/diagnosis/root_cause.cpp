#include "diagnosis/root_cause.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <utility>

#include "host/facts.h"

namespace rdmascope::diagnosis {
namespace {

bool may_follow_removal(const Fault& fault) {
  constexpr std::array kOfAGoneDevice{EIO, ENXIO, ENOENT, EINVAL, EBADF, ETIMEDOUT};
  if (fault.kind == FaultKind::interrupted || fault.step == kControlStep) return false;
  // A device that is not listed any more reads as one that this host does not have.
  return may_follow_outage(fault) || fault.kind == FaultKind::unsupported ||
         fault.call_kind == CallKind::polls ||
         std::ranges::count(kOfAGoneDevice, fault.error_number) > 0;
}

void keep_removals(result::Result& result) {
  const std::vector<Fault> errors = std::exchange(result.errors, {});
  for (Fault fault : errors) {
    fault.count = 1;
    // Two ends on one host lose the same device.
    if (fault.symptom == Symptom::device_removed &&
        std::ranges::count(result.errors, fault.host, &Fault::host) == 0)
      result.add_error(std::move(fault));
  }
  for (const Fault& fault : errors) {
    if (!may_follow_removal(fault)) result.add_error(fault);
  }
}

}  // namespace

Fault removal_fault(const std::string& device) {
  return {.message = "the device was removed",
          .cause = fmt::format("{} was deleted (rdma link delete), its driver was unloaded, or its "
                               "adapter was reset or unplugged",
                               device),
          .remedy = "read dmesg, and run again once rdma link show lists the device",
          .step = kDeviceStep,
          .is_fatal = true,
          .symptom = Symptom::device_removed};
}

Fault outage_fault(const std::string& port, const std::string& interface, bool is_still_down) {
  const std::string look = interface.empty() ? "ibstat" : "ip link show " + interface;
  return {.message = "the link went down",
          .cause = fmt::format("the link of {}{} on {} went down during the run, and {}", port,
                               interface.empty() ? "" : " (" + interface + ")", host::name(),
                               is_still_down ? "is still down" : "came up again"),
          .remedy = fmt::format("see {} and dmesg on {}; check its cable and its switch's port",
                                look, host::name()),
          .step = kDeviceStep,
          .is_fatal = true,
          .symptom = Symptom::link_down};
}

bool may_follow_outage(const Fault& fault) {
  // A port that is down loses its GIDs, and its interface its routes.
  constexpr std::array kOfAGoneAddress{ENODEV, ENODATA, EADDRNOTAVAIL};
  return fault.symptom != Symptom::none ||
         std::ranges::count(kOfAGoneAddress, fault.error_number) > 0;
}

void attribute_effects(result::Result& result) {
  const auto first_with = [&](Symptom symptom) {
    return std::ranges::find(result.errors, symptom, &Fault::symptom);
  };
  if (first_with(Symptom::device_removed) != result.errors.end()) return keep_removals(result);
  for (const Symptom symptom : {Symptom::link_down, Symptom::host_unreachable}) {
    if (first_with(symptom) == result.errors.end()) continue;
    const Fault root = *first_with(symptom);
    for (Fault& fault : result.errors) {
      if (fault.symptom == symptom || !may_follow_outage(fault)) continue;
      fault.cause = root.cause;
      fault.remedy = root.remedy;
      fault.symptom = symptom;
    }
    return;
  }
}

}  // namespace rdmascope::diagnosis
