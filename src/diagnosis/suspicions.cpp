#include "diagnosis/suspicions.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/units.h"
#include "diagnosis/counter_meanings.h"

namespace rdmascope::diagnosis {
namespace {

uint64_t total_of(const host::Counters& moved, std::initializer_list<std::string_view> prefixes) {
  uint64_t total = 0;
  for (const auto& counter : moved) {
    const auto matches = [&](std::string_view prefix) { return counter.first.starts_with(prefix); };
    if (std::ranges::any_of(prefixes, matches)) total += counter.second;
  }
  return total;
}

}  // namespace

void warn_about_host(const host::Facts& host, result::Result& result) {
  if (host.device && host.device->software) {
    result.warn(
        fmt::format("{} is a software device: these are the kernel's costs, not an adapter's",
                    host.device->name));
  }
  if (!host.governor.empty() && host.governor != "performance") {
    result.warn(
        fmt::format("the CPU frequency on {} can change (governor {}); for steady figures: sudo "
                    "cpupower frequency-set -g performance",
                    host.name, host.governor));
  }
}

void report_counters(const host::Counters& moved, std::string_view side, result::Result& result) {
  if (!moved.empty()) result.counters[std::string(side)] = moved;
  if (const uint64_t retries = total_of(moved, {"cm_tx_retries"}); retries > 0) {
    result.warn(
        fmt::format("the {}'s port made {} CM retries, each seconds late and so in the tail: "
                    "messages were lost, or requests were dropped by a full listen backlog; use "
                    "--window, or raise net.rdma_ucm.max_backlog",
                    side, format_count(retries)));
  }
  if (const uint64_t dropped = total_of(moved, {"ListenOverflows", "TCPSynRetrans"}); dropped > 0) {
    result.warn(fmt::format(
        "the {}'s host counted {} dropped or repeated TCP requests, each a second late; "
        "use --window, or raise --backlog and net.core.somaxconn",
        side, format_count(dropped)));
  }
  for (std::string& warning : counter_warnings(moved, side)) result.warn(std::move(warning));
}

}  // namespace rdmascope::diagnosis
