#include "diagnosis/root_cause.h"

#include <fmt/format.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <condition_variable>
#include <future>
#include <utility>

#include "host/facts.h"
#include "host/sysfs.h"
#include "verbs/device.h"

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

RemovalWatch::RemovalWatch(std::string device) : device_(std::move(device)) {
  const auto directory = host::uverbs_directory_of(device_);
  struct stat status {};
  if (!directory || stat(directory->c_str(), &status) != 0) return;
  directory_ = *directory;
  inode_ = status.st_ino;
}

RemovalWatch::RemovalWatch(std::string device, Stop& stop) : RemovalWatch(std::move(device)) {
  if (directory_.empty()) return;
  // The thread's start must not fall in a measurement.
  std::promise<void> has_started;
  const std::future<void> start = has_started.get_future();
  thread_ = std::jthread(
      [this, &stop, has_started = std::move(has_started)](const std::stop_token& ended) mutable {
        std::mutex unshared;
        std::unique_lock lock(unshared);
        std::condition_variable_any pause;
        has_started.set_value();
        while (!pause.wait_for(lock, ended, 500ms, [&] { return ended.stop_requested(); })) {
          if (is_removed()) return stop.request(fault());
        }
      });
  start.wait();
}

bool RemovalWatch::is_removed() const {
  if (directory_.empty()) return false;
  struct stat status {};
  return stat(directory_.c_str(), &status) == 0 ? status.st_ino != inode_ : errno == ENOENT;
}

bool RemovalWatch::is_being_removed() const {
  if (directory_.empty()) return false;
  try {
    const std::vector<std::string> listed = verbs::device_names();
    const std::string name = host::read_line(directory_ / "ibdev");  // it may have been renamed
    // libibverbs also leaves out a device whose node this process cannot use.
    if (!name.empty() && std::ranges::count(listed, name) == 0 &&
        !host::node_trouble(directory_.filename()))
      return true;
  } catch (const Error&) {
    return is_removed();
  }
  return is_removed();
}

}  // namespace rdmascope::diagnosis
