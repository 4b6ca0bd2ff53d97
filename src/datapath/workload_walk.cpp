#include <fmt/format.h>

#include "base/units.h"
#include "datapath/workload.h"
#include "host/threads.h"

namespace rdmascope::datapath {
namespace {

uint64_t divided_up(uint64_t whole, uint64_t parts) { return (whole + parts - 1) / parts; }

}  // namespace

void Workload::settle_working_set() {
  if (!asked.regions && !asked.working_set) return;
  regions = std::max(asked.regions.value_or(1), threads);
  if (regions > asked.regions.value_or(regions)) {
    adjustments.push_back(fmt::format("--regions is {}, not {}: each thread has its own", regions,
                                      asked.regions.value_or(0)));
  }
  const uint64_t thread_regions = regions / threads;
  const uint64_t thread_qps = divided_up(qps, threads);
  if (!asked.working_set) {
    // Each region has a page of its own, and every one is used.
    const uint64_t places =
        thread_qps *
        std::max<uint64_t>(slots, divided_up(divided_up(regions, threads), thread_qps));
    const uint64_t each = walks_exclusively() ? divided_up(places, thread_regions) : 1;
    region_bytes = divided_up(each * stride, 4 * kKiB) * 4 * kKiB;
    return;
  }
  region_bytes = *asked.working_set / regions / stride * stride;
  const uint64_t room = thread_regions * (region_bytes / stride) / thread_qps;
  const uint64_t fewest = asked.verify && has(Operation::send)
                              ? asked.receive_depth.value_or(is_slotted() ? 1 : receive_depth)
                              : 1;
  if (region_bytes == 0 || (walks_exclusively() && room < fewest)) {
    const uint64_t each = walks_exclusively() ? divided_up(fewest * thread_qps, thread_regions) : 1;
    throw usage_error(fmt::format("--working-set {} has too little room for {} and messages of {}",
                                  format_size(*asked.working_set), format_count(regions, "region"),
                                  format_size(largest_size())),
                      fmt::format("give at least {}, or leave it out", each * stride * regions));
  }
  if (!is_slotted() || room >= slots) return;
  slots = static_cast<uint32_t>(room);
  receive_depth = asked.receive_depth.value_or(slots);
}

WorkingSet Workload::working_set_of(size_t thread, uint64_t address, const uint32_t* keys) const {
  return {address, keys, regions_of(thread), region_bytes, stride};
}

uint32_t Workload::regions_of(size_t thread) const {
  return static_cast<uint32_t>(host::share_of(regions, thread, threads));
}

}  // namespace rdmascope::datapath
