#include "host/threads.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <thread>

#include "base/error.h"
#include "base/text.h"
#include "base/units.h"
#include "host/sysfs.h"

namespace rdmascope::host {

std::optional<CpuList> parse_cpu_list(std::string_view text) {
  CpuList cpus;
  for (const std::string& item : split(text, ',')) {
    const auto ends = split(item, '-');
    const auto first = parse_count(ends.front());
    const auto last = parse_count(ends.back());
    if (ends.size() > 2 || !first || !last || *first > *last || *last >= CPU_SETSIZE) return {};
    for (uint64_t cpu = *first; cpu <= *last; ++cpu) cpus.push_back(static_cast<unsigned>(cpu));
    if (cpus.size() > CPU_SETSIZE) return {};
  }
  return cpus;
}

CpuList allowed_cpus() {
  cpu_set_t set{};
  sched_getaffinity(0, sizeof set, &set);
  CpuList cpus;
  for (unsigned cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
    if (CPU_ISSET(cpu, &set)) cpus.push_back(cpu);
  }
  return cpus;
}

std::optional<unsigned> numa_node_of(const std::string& device) {
  return read_number(device_directory(device) / "device/numa_node");
}

static CpuList allowed_cpus_in(const std::filesystem::path& file) {
  const CpuList allowed = allowed_cpus();
  CpuList listed = parse_cpu_list(read_line(file)).value_or(CpuList());
  std::erase_if(listed, [&](unsigned cpu) { return !std::ranges::binary_search(allowed, cpu); });
  return listed;
}

CpuList cpus_near(const std::string& device) {
  if (!numa_node_of(device)) return {};
  return allowed_cpus_in(device_directory(device) / "device/local_cpulist");
}

CpuList cpus_of_node(unsigned node) {
  return allowed_cpus_in(fmt::format("/sys/devices/system/node/node{}/cpulist", node));
}

std::string cpu_governor() {
  return read_line("/sys/devices/system/cpu/cpu0/cpufreq/scaling_governor");
}

void unbind_thread() {
  cpu_set_t all{};
  for (unsigned cpu = 0; cpu < CPU_SETSIZE; ++cpu) CPU_SET(cpu, &all);
  sched_setaffinity(0, sizeof all, &all);
}

Pinning::Pinning(const CpuList& cpus, std::string_view option) {
  if (cpus.empty()) return;
  sched_getaffinity(0, sizeof(cpu_set_t), &previous_.emplace());
  cpu_set_t wanted{};
  for (const unsigned cpu : cpus) CPU_SET(cpu, &wanted);
  if (CPU_EQUAL(&wanted, &*previous_)) {
    previous_.reset();
    return;
  }
  if (sched_setaffinity(0, sizeof wanted, &wanted) != 0) {
    throw usage_error(fmt::format("{} names CPU {}, which this process may not use", option,
                                  fmt::join(cpus, ",")),
                      fmt::format("choose from {}", fmt::join(allowed_cpus(), ",")));
  }
}

Pinning::~Pinning() {
  if (previous_) sched_setaffinity(0, sizeof *previous_, &*previous_);
}

void run_threads(size_t count, const Placement& placement, Stop& stop,
                 const std::function<void(size_t)>& work) {
  std::atomic<bool> failed = false;
  const auto fail = [&] {
    stop.request(current_fault());
    failed = true;
  };
  const auto run = [&](size_t index) {
    try {
      const CpuList& pinned = placement.pinned;
      const Pinning pinning(pinned.empty() ? placement.near
                                           : CpuList{pinned[index % pinned.size()]});
      work(index);
    } catch (const std::exception&) {
      fail();
    }
  };
  {
    std::vector<std::jthread> threads;
    try {
      for (size_t index = 1; index < count; ++index) threads.emplace_back(run, index);
      if (count > 0) run(0);
    } catch (const std::exception&) {
      fail();
    }
  }
  if (failed) stop.check();
}

void Rendezvous::arrive_and_wait() {
  std::unique_lock lock(mutex_);
  const uint64_t round = round_;
  if (++arrived_ == threads_) {
    arrived_ = 0;
    ++round_;
    all_arrived_.notify_all();
  }
  while (!all_arrived_.wait_for(lock, 100ms, [&] { return round_ != round; })) stop_.check();
}

}  // namespace rdmascope::host
