#include "profile/symbols.h"

#include <dlfcn.h>

#include <algorithm>
#include <filesystem>
#include <fstream>

#include "base/text.h"
#include "profile/recording.h"

namespace rdmascope::profile {

std::string name_in_this_process(uint64_t address) {
  Dl_info found{};
  if (dladdr(reinterpret_cast<void*>(address), &found) == 0) return "[user]";
  const std::string file = std::filesystem::path(found.dli_fname).filename();
  return found.dli_sname == nullptr ? file : file + ':' + found.dli_sname;
}

// A line reads "ffffffffc0a01000 t rxe_create_qp\t[rdma_rxe]".
KernelSymbols::KernelSymbols() {
  std::ifstream file("/proc/kallsyms");
  for (std::string line; std::getline(file, line);) {
    const size_t space = line.find(' ');
    if (space == std::string::npos || line.size() < space + 4) continue;
    const uint64_t address =
        parse_plain<uint64_t>(std::string_view(line).substr(0, space), 16).value_or(0);
    if (address == 0 || std::string_view("tTwW").find(line[space + 1]) == std::string::npos)
      continue;
    symbols_.emplace_back(address, line.substr(space + 3, line.find('\t') - space - 3));
  }
  std::ranges::sort(symbols_, {}, &std::pair<uint64_t, std::string>::first);
}

std::string KernelSymbols::name_of(uint64_t address) const {
  const auto after =
      std::ranges::upper_bound(symbols_, address, {}, &std::pair<uint64_t, std::string>::first);
  return (after == symbols_.begin() ? "[unknown]" : std::prev(after)->second) +
         std::string(kKernelMark);
}

}  // namespace rdmascope::profile
