#pragma once

#include <sys/types.h>

#include <filesystem>
#include <string>
#include <thread>

#include "base/stop.h"

namespace rdmascope::diagnosis {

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
  Fault fault() const;

 private:
  std::string device_;
  std::filesystem::path directory_;  // empty if sysfs does not show it
  ino_t inode_ = 0;                  // a new device may take the old one's name
  std::jthread thread_;
};

}  // namespace rdmascope::diagnosis
