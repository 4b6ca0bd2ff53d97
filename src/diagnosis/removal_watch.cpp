#include "diagnosis/removal_watch.h"

#include <sys/stat.h>

#include <algorithm>
#include <condition_variable>
#include <future>

#include "diagnosis/root_cause.h"
#include "host/device_nodes.h"
#include "host/sysfs.h"
#include "verbs/device.h"

namespace rdmascope::diagnosis {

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

Fault RemovalWatch::fault() const { return removal_fault(device_); }

}  // namespace rdmascope::diagnosis
