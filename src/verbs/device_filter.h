#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace rdmascope::verbs {

/// A list of devices as NCCL_IB_HCA takes it: "mlx5_0,mlx5_1:2". A leading ^ excludes them. A name
/// is a prefix, unless the list starts with =, or the name is a whole one: mlx5_1 is not mlx5_10.
/// An empty list, and "all", allow every port.
class DeviceFilter {
 public:
  struct PortName {
    std::string device;
    uint8_t number = 1;
  };

  /// Throws a usage error that names `option`.
  explicit DeviceFilter(const std::string& list, const std::string& option = "--device");

  /// `devices`, here and below, are the names of all of the host's.
  bool allows(const PortName& port, const std::vector<std::string>& devices) const;
  /// Whether some port of it might be allowed.
  bool may_allow(const std::string& device, const std::vector<std::string>& devices) const;
  /// The entries, as they were typed, that name none of the devices, or none of the `ports` that
  /// are known of a device.
  std::vector<std::string> unmatched(const std::vector<PortName>& ports,
                                     const std::vector<std::string>& devices) const;

 private:
  struct Entry {
    std::string text;
    std::string name;
    std::optional<uint8_t> port;
  };

  bool names(const Entry& entry, const std::string& device,
             const std::vector<std::string>& devices) const;

  std::vector<Entry> entries_;
  bool excludes_ = false;
  bool is_exact_ = false;
};

/// Whether it is written as a choice of several: "all", an exclusion, or a list with a comma.
bool names_several(const std::string& list);

}  // namespace rdmascope::verbs
