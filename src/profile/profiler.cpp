#include "profile/profiler.h"

#include <fmt/format.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/units.h"
#include "host/sysfs.h"
#include "profile/samplers.h"

namespace rdmascope::profile {
namespace {

std::string explain_refusal(const Fault& fault) {
  const std::string level = host::read_line("/proc/sys/kernel/perf_event_paranoid");
  const bool is_forbidden = fault.error_number == EACCES || fault.error_number == EPERM;
  const bool is_by_setting = is_forbidden && parse_count(level) > 1U;
  return fmt::format(
      "{}, so the profile has only this process's user space, where a system call's time goes to "
      "the function that made it{}",
      fault.headline(),
      is_by_setting  ? fmt::format("; kernel.perf_event_paranoid is {}: run as root, or: sudo "
                                    "sysctl kernel.perf_event_paranoid=0",
                                   level)
      : is_forbidden ? "; in a container, add the capability PERFMON"
                     : "");
}

}  // namespace

Profiler::Profiler() {
  try {
    sampler_ = start_perf_sampler();
  } catch (const Error& error) {
    refusal_ = explain_refusal(error.fault());
    sampler_ = start_signal_sampler();
  }
}

uint32_t Profiler::this_thread() { return static_cast<uint32_t>(syscall(SYS_gettid)); }

void Profiler::add_step(std::string_view name, uint32_t thread, uint64_t start, uint64_t end) {
  const std::lock_guard lock(mutex_);
  if (spans_.size() == kMostRecords) return;
  const auto step = static_cast<uint32_t>(std::ranges::find(steps_, name) - steps_.begin());
  if (step == steps_.size()) steps_.emplace_back(name);
  spans_.push_back({start, end, thread, step});
}

void Profiler::write_into(result::Result& result) {
  Recording recording = sampler_->stop();
  if (spans_.empty()) return;
  if (!refusal_.empty()) result.warn(refusal_);
  for (std::string& warning : recording.warnings) result.warn(std::move(warning));
  if (spans_.size() == kMostRecords)
    result.warn("the profile has only the first " + format_count(kMostRecords, "call"));
  result.warn("sampling slows every step a little; for the times alone, leave --profile out");
  result.details.profile = attribute(std::move(spans_), steps_, std::move(recording));
}

}  // namespace rdmascope::profile
