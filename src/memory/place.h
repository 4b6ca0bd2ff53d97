#pragma once

#include <optional>
#include <string>

namespace rdmascope::memory {

/// What --memory names: `host`, `cuda`, `cuda:1`, `rocm:0000:17:00.0`.
struct Place {
  /// Throws a usage error that names `option`. No text is the host.
  static Place parse(const std::string& text, std::string_view option = "--memory");

  bool is_gpu() const { return kind != "host"; }

  std::string kind = "host";
  /// Without either, the GPU nearest the port.
  std::optional<int> index;
  std::string address;
};

}  // namespace rdmascope::memory
