#include "compat/perftest/figures.h"

#include <cmath>
#include <numeric>
#include <sstream>

#include "host/sysfs.h"

namespace rdmascope::compat::perftest {
namespace {

// The rate of the post and the poll between which the traffic got furthest ahead of `rate`.
double rate_furthest_ahead_of(double rate, const datapath::perftest::Timeline& timeline) {
  const uint64_t origin = timeline.posts.front();
  const auto lead = [&](uint64_t messages, uint64_t time) {
    return static_cast<double>(messages) - rate * static_cast<double>(time - origin);
  };
  const auto lead_of_post = [&](size_t post) {
    return lead(post * timeline.batch, timeline.posts[post]);
  };
  double furthest = 0;
  double best_rate = 0;
  size_t last_behind = 0;
  size_t next = 0;
  for (const auto& [time, completed] : timeline.polls) {
    for (; next < timeline.posts.size() && next * timeline.batch < completed; ++next) {
      if (lead_of_post(next) < lead_of_post(last_behind)) last_behind = next;
    }
    const double ahead = lead(completed, time) - lead_of_post(last_behind);
    if (ahead <= furthest || time <= timeline.posts[last_behind]) continue;
    furthest = ahead;
    best_rate = static_cast<double>(completed - last_behind * timeline.batch) /
                static_cast<double>(time - timeline.posts[last_behind]);
  }
  return best_rate;
}

}  // namespace

// Trying every pair takes perftest minutes with many QPs. Dinkelbach's method finds the same pair
// in a few passes: each gives a better rate, until none is ahead of it.
double peak_rate(const datapath::perftest::Timeline& timeline) {
  double per_nanosecond = 0;
  while (!timeline.posts.empty()) {
    const double better = rate_furthest_ahead_of(per_nanosecond, timeline);
    if (better <= per_nanosecond) break;
    per_nanosecond = better;
  }
  return per_nanosecond * 1e9;
}

LatencyFigures::LatencyFigures(std::vector<double> samples) {
  std::ranges::sort(samples);
  const size_t count = samples.size() - 2;
  const auto percentile = [&](double fraction) {
    return samples[static_cast<size_t>(std::ceil(static_cast<double>(count) * fraction))];
  };
  min = samples.front();
  max = samples[count];
  median = (samples[count / 2] + samples[(count - 1) / 2]) / 2;
  p99 = percentile(0.99);
  p999 = percentile(0.999);
  samples.resize(count);
  kept = std::move(samples);
  mean = std::accumulate(kept.begin(), kept.end(), 0.0) / static_cast<double>(count);
  double squares = 0;
  for (const double sample : kept) squares += std::pow(std::trunc(mean - sample), 2);
  deviation = std::sqrt(squares / static_cast<double>(count));
}

CpuTimes CpuTimes::now() {
  CpuTimes times;
  std::string other;
  std::istringstream(host::read_line("/proc/stat")) >> other >> times.user >> other >> other >>
      times.idle;
  return times;
}

double CpuTimes::percent_since(const CpuTimes& earlier) const {
  const auto used = static_cast<double>(user - earlier.user);
  const double all = used + static_cast<double>(idle - earlier.idle);
  return all > 0 ? 100 * used / all : 0;
}

}  // namespace rdmascope::compat::perftest
