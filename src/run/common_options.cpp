#include "run/common_options.h"

namespace rdmascope {

host::CpuList CommonOptions::pinned_cpus() const {
  if (cpus.empty()) return {};
  const auto list = host::parse_cpu_list(cpus);
  if (!list) throw usage_error("--cpus cannot be '" + cpus + "'", "give a list such as 0,2,4-7");
  return *list;
}

}  // namespace rdmascope
