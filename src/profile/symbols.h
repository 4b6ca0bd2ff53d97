#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace rdmascope::profile {

/// "libc.so.6:ioctl", or only the file where the function is not exported.
std::string name_in_this_process(uint64_t address);

/// The functions of the kernel and its modules.
class KernelSymbols {
 public:
  KernelSymbols();

  /// The kernel shows this user no addresses.
  bool are_hidden() const { return symbols_.empty(); }
  std::string name_of(uint64_t address) const;

 private:
  std::vector<std::pair<uint64_t, std::string>> symbols_;
};

}  // namespace rdmascope::profile
