#include "run/monitor.h"

#include <fmt/format.h>

#include <cmath>

#include "base/units.h"
#include "diagnosis/counter_meanings.h"

namespace rdmascope {
namespace {

// Shorter ones would say more of this thread's waking than of the traffic.
constexpr Duration kShortestPeriod = 10ms;

Duration period_of(const LongRunOptions& options) {
  const Duration asked = options.interval.value_or(1s);
  return (kShortestPeriod + asked - 1ns) / asked * asked;
}

Json only_trouble(const Json& counters) {
  Json trouble = Json::object();
  for (const auto& side : counters.items()) {
    const host::Counters shown = diagnosis::troubles_among(side.value().get<host::Counters>());
    if (!shown.empty()) trouble[side.key()] = shown;
  }
  return trouble;
}

}  // namespace

LongRunOptions::LongRunOptions(const Json& point)
    : keeps_going(point.value("keep_going", false)),
      duration(point.value("duration_ns", nanoseconds(1s))) {
  if (point.contains("interval_ns")) interval = Duration(point["interval_ns"].get<int64_t>());
}

Json report_of(const Sampler::Sample& sample) {
  return {{"messages", sample.messages},
          {"measured_ns", sample.measured_ns},
          {"counters", sample.counters}};
}

Monitor::Monitor(std::string_view benchmark, const LongRunOptions& options, Progress& progress)
    : benchmark_(benchmark),
      options_(options),
      period_(period_of(options)),
      progress_(progress),
      sampler_({period_}, [this](const Sampler::Sample& sample) { take(sample); }) {}

Duration Monitor::time_left() const {
  return options_.duration - Duration(has_started() ? Clock::now() - sampler_.start() : 0);
}

Sampler::Schedule Monitor::schedule_for_server() const {
  return {period_, (options_.duration - time_left()) % period_};
}

void Monitor::follow(const Traffic& traffic) {
  sampler_.follow(traffic.counts, traffic.port, traffic.planned);
  std::unique_lock lock(mutex_);
  connected_ = Clock::now();
  subject_ = {{"benchmark", benchmark_}, {"device", traffic.port.name()}};
  for (const char* key : {"op", "size", "mix"}) {
    if (traffic.parameters.contains(key)) subject_[key] = traffic.parameters[key];
  }
  message_bytes_ = traffic.message_bytes;
  counts_at_server_ = traffic.counts_at_server;
  heard_.resize(traffic.peers);
  if (!outage_) return;
  const Json ended = end_outage(true);
  lock.unlock();
  progress_.announce(
      {{"text", fmt::format("{}: connected again, after an outage of {}", traffic.port.name(),
                            format_time(ended["length_ns"].get<uint64_t>()))}});
}

void Monitor::hear(size_t peer, const Json& report) {
  constexpr size_t kMostCounters = 4096;
  const Json counters{{"server", report.at("counters").get<host::Counters>()}};
  const std::lock_guard lock(mutex_);
  Heard& heard = heard_.at(peer);
  ++heard.reports;
  heard.messages += report.at("messages").get<uint64_t>();
  heard.measured_ns += report.at("measured_ns").get<uint64_t>();
  if (servers_counters_.value("server", Json()).size() + counters["server"].size() <= kMostCounters)
    result::add_counters(servers_counters_, counters);
  heard_one_.notify_one();
}

void Monitor::note_failure(const Fault& fault) {
  const uint64_t last_message = std::max({sampler_.last_message(), connected_, sampler_.start()});
  sampler_.resume();
  std::unique_lock lock(mutex_);
  if (outage_) return;
  outage_.emplace(fault, last_message);
  const std::string device = subject_.value("device", "");
  lock.unlock();
  progress_.announce(
      {{"text", fmt::format("{}: an outage since {}; the {} says: {}", device,
                            Clock::date_of(last_message), fault.side, fault.headline())}});
}

bool Monitor::is_down() const {
  const std::lock_guard lock(mutex_);
  return outage_.has_value();
}

Json Monitor::describe_gap(uint64_t start, uint64_t end) const {
  return {{"start", Clock::date_of(start)},
          {"start_ns", start - std::min(start, sampler_.start())},
          {"length_ns", end - start}};
}

Json Monitor::end_outage(bool is_connected) {
  const auto [fault, start] = std::exchange(outage_, {}).value();
  const uint64_t end = Clock::now();
  Json outage = describe_gap(start, end);
  if (is_connected)
    outage.update({{"down_ns", path_found_ - start}, {"reconnect_ns", end - path_found_}});
  outage.update({{"side", fault.side}, {"error", fault.headline()}, {"cause", fault.cause}});
  outages_.add(outage);
  return outage;
}

// Each thread has seen the same stall.
void Monitor::add_stalls(const Sampler::Sample& sample) {
  std::vector<datapath::Stall> stalls = sample.stalls;
  std::ranges::sort(stalls, {}, &datapath::Stall::start);
  for (auto next = stalls.begin(); next != stalls.end();) {
    datapath::Stall whole = *next;
    for (; next != stalls.end() && next->start < whole.end; ++next)
      whole.end = std::max(whole.end, next->end);
    stalls_.add(describe_gap(whole.start, whole.end));
  }
  stalls_.add_unlisted(sample.unlisted_stalls);
}

// It uses up what the servers have reported.
result::Interval Monitor::interval_of(const Sampler::Sample& sample) {
  result::Interval interval{.start_ns = sample.start - sampler_.start(),
                            .length_ns = sample.end - sample.start,
                            .measured_ns = sample.measured_ns,
                            .messages = sample.messages,
                            .messages_per_second = per_second(sample.messages, sample.measured_ns),
                            .p50_ns = sample.round_trips.percentile(50),
                            .p99_ns = sample.round_trips.percentile(99),
                            .max_ns = sample.round_trips.max,
                            .counters = std::exchange(servers_counters_, Json::object())};
  for (Heard& entry : heard_) {
    const Heard heard = std::exchange(entry, {});
    if (!counts_at_server_) continue;
    interval.messages += heard.messages;
    interval.messages_per_second += per_second(heard.messages, heard.measured_ns);
    if (heard.measured_ns == 0 && !outage_) interval.measured_ns = 0;
  }
  interval.lowest_messages_per_second = interval.messages_per_second;
  if (!sample.counters.empty()) interval.counters["client"] = sample.counters;
  return interval;
}

Json Monitor::notice_of(const Sampler::Sample& sample, const result::Interval& interval) const {
  Json metrics{{"messages", interval.messages}};
  if (interval.measured_ns > 0) metrics["messages_per_second"] = interval.messages_per_second;
  if (message_bytes_)
    metrics["bytes"] = std::llround(static_cast<double>(interval.messages) * *message_bytes_);
  if (message_bytes_ && interval.measured_ns > 0) {
    metrics["bytes_per_second"] = interval.messages_per_second * *message_bytes_;
    metrics["bits_per_second"] = interval.messages_per_second * *message_bytes_ * 8;
  }
  if (const stats::Distribution& trips = sample.round_trips; trips.count > 0) {
    metrics.update({{"p50_ns", interval.p50_ns},
                    {"p90_ns", trips.percentile(90)},
                    {"p99_ns", interval.p99_ns},
                    {"p999_ns", trips.percentile(99.9)},
                    {"max_ns", interval.max_ns}});
  }
  metrics[result::kStalls.name] = stalls_.count();
  if (options_.keeps_going) metrics[result::kOutages.name] = outages_.count() + (outage_ ? 1 : 0);
  Json notice{{"time", Clock::date_of(sample.end)},
              {"end_ns", interval.start_ns + interval.length_ns},
              {"interval_ns", interval.length_ns},
              {"measured_ns", interval.measured_ns},
              {"is_down", outage_.has_value()}};
  notice.update(subject_);
  notice.update({{"metrics", metrics}, {"counters", interval.counters}});
  return notice;
}

void Monitor::take(const Sampler::Sample& sample) {
  std::unique_lock lock(mutex_);
  heard_one_.wait_for(lock, std::min<Duration>(period_ / 2, 250ms), [&] {
    return sample.is_last || outage_ || std::ranges::count(heard_, 0U, &Heard::reports) == 0;
  });
  add_stalls(sample);
  result::Interval interval = interval_of(sample);
  const Json notice = notice_of(sample, interval);
  interval.counters = only_trouble(interval.counters);
  timeline_.add(interval);
  lock.unlock();
  if (options_.interval) progress_.announce(notice);
}

void Monitor::write_into(result::Result& result) {
  sampler_.finish();
  if (!has_started()) return;
  const std::lock_guard lock(mutex_);
  if (outage_) end_outage(false);
  result.details["timeline"] = timeline_.describe();
  stalls_.write_into(result, result::kStalls, result::kLongestStall);
  if (options_.keeps_going) outages_.write_into(result, result::kOutages, result::kLongestOutage);
}

}  // namespace rdmascope
