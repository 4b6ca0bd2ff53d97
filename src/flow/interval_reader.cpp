#include "flow/interval_reader.h"

#include <pthread.h>

#include "base/clock.h"
#include "ports/open_port.h"

namespace rdmascope {

void IntervalReader::follow(std::shared_ptr<WorkerCounts> counts, const verbs::Port& port,
                            Duration planned) {
  if (!port_) counters_ = read_counters_of(port_.emplace(port));
  const std::lock_guard lock(mutex_);
  if (counts_) {
    for (datapath::LiveCounts& worker : *counts_) worker.read_into(next_);
  }
  counts_ = std::move(counts);
  planned_ = planned;
}

void IntervalReader::resume() {
  const std::lock_guard lock(mutex_);
  const uint64_t now = Clock::now();
  if (paused_since_ != 0) paused_ns_ += now - std::exchange(paused_since_, 0);
  if (start_ != 0) return;
  next_.start = start_ = now;
  changed_.notify_one();
}

void IntervalReader::pause() {
  const std::lock_guard lock(mutex_);
  if (start_ != 0 && paused_since_ == 0) paused_since_ = Clock::now();
}

void IntervalReader::finish() {
  {
    const std::lock_guard lock(mutex_);
    is_finishing_ = true;
    changed_.notify_one();
  }
  if (thread_.joinable()) thread_.join();
}

uint64_t IntervalReader::start() const {
  const std::lock_guard lock(mutex_);
  return start_;
}

uint64_t IntervalReader::last_message() const {
  const std::lock_guard lock(mutex_);
  uint64_t last = 0;
  if (!counts_) return last;
  for (const datapath::LiveCounts& worker : *counts_) last = std::max(last, worker.last_message());
  return last;
}

uint64_t IntervalReader::measured_until(uint64_t time) const {
  return (paused_since_ != 0 ? paused_since_ : time) - start_ - paused_ns_;
}

// False if it is the last.
bool IntervalReader::await_end_of_interval(std::unique_lock<std::mutex>& lock) {
  const uint64_t period = nanoseconds(schedule_.period);
  const uint64_t origin = start_ - nanoseconds(schedule_.phase);
  // One that ended late is not followed by a sliver.
  const uint64_t end = origin + ((Clock::now() - origin + period / 4) / period + 1) * period;
  for (uint64_t now = Clock::now(); now < end && !is_finishing_; now = Clock::now())
    changed_.wait_for(lock, Duration(end - now));
  const uint64_t planned = nanoseconds(planned_);
  const uint64_t measured = measured_until(Clock::now());
  if (planned > 0 && measured + period / 8 >= planned && sampled_ns_ + period / 8 < planned) {
    changed_.wait_for(lock, std::min<Duration>(schedule_.period, 2s),
                      [&] { return is_finishing_; });
  }
  return !is_finishing_;
}

IntervalReader::Sample IntervalReader::read() {
  for (datapath::LiveCounts& worker : *counts_) worker.read_into(next_);
  const uint64_t now = Clock::now();
  next_.end = is_finishing_ && paused_since_ != 0 ? std::max(paused_since_, next_.start) : now;
  const uint64_t measured = measured_until(now);
  next_.measured_ns = measured - std::exchange(sampled_ns_, measured);
  next_.is_last = is_finishing_;
  Sample sample = std::exchange(next_, {});
  next_.start = sample.end;
  return sample;
}

void IntervalReader::run() {
  pthread_setname_np(pthread_self(), "intervals");
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&] { return start_ != 0 || is_finishing_; });
  for (bool goes_on = start_ != 0; goes_on; lock.lock()) {
    goes_on = await_end_of_interval(lock);
    Sample sample = read();
    lock.unlock();
    host::Counters counters = read_counters_of(port_.value());
    sample.counters = host::moved(counters_, counters);
    counters_ = std::move(counters);
    if (sample.measured_ns > 0 || sample.messages > 0) take_(sample);
  }
}

}  // namespace rdmascope
