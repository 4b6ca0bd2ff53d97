#pragma once

#include <sys/types.h>

#include <filesystem>
#include <string>
#include <thread>

#include "base/stop.h"
#include "result/result.h"

// A device that goes, or a link that fails, makes many calls fail on both ends, and none of them
// says why.

namespace rdmascope::diagnosis {

Fault removal_fault(const std::string& device);
/// `interface` is empty on InfiniBand.
Fault outage_fault(const std::string& port, const std::string& interface, bool is_still_down);

/// Whether a link that is down could have caused it.
bool may_follow_outage(const Fault& fault);

/// Drops what follows from a device's removal. What follows from an outage gets that as its cause.
void attribute_effects(result::Result& result);

/// Stops a run whose device is being removed. Nothing else would: the removal of a software device
/// waits for the run to close it, and its QPs go on meanwhile.
///
/// A thread looks twice a second whether the device's uverbs folder is still there. That is one
/// stat(): it takes no descriptor, no heap, and no lock that the driver or a forked child needs.
class RemovalWatch {
 public:
  RemovalWatch(std::string device, Stop& stop);
  /// Without the thread: it looks only when it is asked.
  explicit RemovalWatch(std::string device);

  bool is_removed() const;
  /// Slower, but it knows from the removal's first moment, when rdma_cm may already have failed.
  bool is_being_removed() const;
  Fault fault() const { return removal_fault(device_); }

 private:
  std::string device_;
  std::filesystem::path directory_;  // empty if sysfs does not show it
  ino_t inode_ = 0;                  // a new device may take the old one's name
  std::jthread thread_;
};

}  // namespace rdmascope::diagnosis
