#include <fmt/format.h>
#include <fmt/ranges.h>
#include <linux/capability.h>

#include "base/units.h"
#include "diagnosis/explain.h"
#include "doctor/check.h"
#include "host/cgroup.h"
#include "host/cpus.h"
#include "host/limits.h"
#include "host/sysfs.h"

namespace rdmascope::doctor {
namespace {

Check check_locked_memory() {
  const auto limit = host::locked_memory_limit();
  if (!limit) return Check::passed("memlock", "locked memory is unlimited");
  if (host::has_capability(CAP_IPC_LOCK)) {
    if (std::filesystem::exists("/sys/module/siw")) {
      return Check::passed(
          "memlock",
          fmt::format("CAP_IPC_LOCK lifts the limit of {}, unless the device is Soft-iWARP",
                      format_size(*limit)),
          "ulimit -l unlimited");
    }
    return Check::passed("memlock", "CAP_IPC_LOCK lifts the limit on locked memory");
  }
  const std::string finding = fmt::format("only {} may be locked", format_size(*limit));
  if (*limit >= kGiB) return Check::passed("memlock", finding);
  Fault fault = diagnosis::explain({.message = finding,
                                    .call = "mlock",
                                    .call_kind = CallKind::locks_memory,
                                    .error_number = ENOMEM});
  fault.call.clear();
  // Below this, even the default runs cannot make their queues and buffers.
  return *limit < kMiB ? Check::failed("memlock", fault)
                       : Check::warned("memlock", finding, fault.remedy);
}

// One that allows no handle has made the check of the ports fail already.
Check check_cgroup() {
  const std::vector<host::RdmaLimit> limits = host::rdma_limits();
  if (limits.empty()) return Check::passed("cgroup", "no rdma.max in sight limits this process");
  std::vector<std::string> findings;
  findings.reserve(limits.size());
  for (const host::RdmaLimit& limit : limits) findings.push_back(limit.finding());
  return Check::warned("cgroup", fmt::format("{}", fmt::join(findings, "; ")),
                       limits.front().remedy());
}

Check check_open_files() {
  constexpr uint64_t kEnoughFiles = 4096;
  const uint64_t limit = host::open_file_limit();
  const std::string finding = "the hard limit is " + format_count(limit, "open file");
  if (limit >= kEnoughFiles) return Check::passed("open files", finding);
  return Check::warned("open files", finding, diagnosis::explain({.error_number = EMFILE}).remedy);
}

Check check_huge_pages() {
  const std::filesystem::path pools = "/sys/kernel/mm/hugepages";
  std::vector<std::string> free_pages;
  for (const std::string& pool : host::list_directory(pools)) {  // "hugepages-2048kB"
    const uint64_t pages = host::read_number(pools / pool / "free_hugepages").value_or(0);
    const uint64_t bytes =
        std::strtoull(pool.substr(pool.find('-') + 1).c_str(), nullptr, 10) * kKiB;
    if (pages > 0) free_pages.push_back(format_count(pages) + " of " + format_size(bytes));
  }
  if (free_pages.empty()) {
    return Check::passed("huge pages", "none is free, and only --huge-pages needs them",
                         "sudo sysctl vm.nr_hugepages=512");
  }
  return Check::passed("huge pages", fmt::format("free: {}", fmt::join(free_pages, ", ")));
}

Check check_governor() {
  const std::string governor = host::cpu_governor();
  if (governor.empty())
    return Check::passed("CPU governor", "this kernel does not set the frequency");
  if (governor == "performance") return Check::passed("CPU governor", governor);
  return Check::warned("CPU governor", governor + " lets the frequency, and so the figures, change",
                       "sudo cpupower frequency-set -g performance");
}

}  // namespace

Checks check_limits() {
  return {check_locked_memory(), check_cgroup(), check_open_files(), check_huge_pages(),
          check_governor()};
}

}  // namespace rdmascope::doctor
