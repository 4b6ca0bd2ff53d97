#pragma once

#include <string>
#include <vector>

#include "base/json.h"

namespace rdmascope::result {

struct Difference {
  std::string key;  // "client.device.firmware"
  Json old_value;   // null where absent
  Json new_value;

  /// "client.kernel: 6.1.0 -> 6.12.0"
  std::string text() const;
};

/// Between two objects, at any depth.
std::vector<Difference> differences_between(const Json& old_object, const Json& new_object);

/// Between two results' `hosts`, paired by role and order, but for what is measured anew each run.
std::vector<Difference> host_differences(const Json& old_hosts, const Json& new_hosts);

}  // namespace rdmascope::result
