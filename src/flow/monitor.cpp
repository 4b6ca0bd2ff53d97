#include "flow/monitor.h"

#include <fmt/format.h>

#include <cmath>

#include "diagnosis/suspicions.h"
#include "result/result.h"

namespace rdmascope {
namespace {

// Shorter ones would say more of this thread's waking than of the traffic.
constexpr Duration kShortestPeriod = 10ms;

Duration period_of(const LongRunOptions& options) {
  const Duration asked = options.interval_ns.value_or(1s);
  return (kShortestPeriod + asked - 1ns) / asked * asked;
}

void join_rows(result::TimelineRow& row, const result::TimelineRow& next) {
  if (next.measured_ns) {
    const uint64_t measured = row.measured_ns.value_or(0) + *next.measured_ns;
    const double weight = static_cast<double>(*next.measured_ns) / static_cast<double>(measured);
    row.messages_per_second = std::lerp(row.messages_per_second.value_or(0),
                                        next.messages_per_second.value_or(0), weight);
    if (!row.measured_ns || next.lowest_messages_per_second < row.lowest_messages_per_second)
      row.lowest_messages_per_second = next.lowest_messages_per_second;
    row.measured_ns = measured;
  }
  row.length_ns = next.start_ns + next.length_ns - row.start_ns;
  row.messages += next.messages;
  row.p50_ns = std::max(row.p50_ns, next.p50_ns);
  row.p99_ns = std::max(row.p99_ns, next.p99_ns);
  row.max_ns = std::max(row.max_ns, next.max_ns);
  result::add_counters(row.counters, next.counters);
}

result::TimelineRow row_of(const Interval& interval) {
  const IntervalFigures& figures = interval.metrics;
  result::TimelineRow row{interval.end_ns - interval.interval_ns,
                          interval.interval_ns,
                          figures.messages.value_or(0),
                          figures.messages_per_second ? interval.measured_ns : std::nullopt,
                          figures.messages_per_second,
                          figures.messages_per_second,
                          figures.p50_ns,
                          figures.p99_ns,
                          figures.max_ns};
  for (const auto& [side, moved] : interval.counters.value_or(result::CountersBySide())) {
    if (host::Counters troubles = diagnosis::troubles_among(moved); !troubles.empty())
      row.counters[side] = std::move(troubles);
  }
  return row;
}

constexpr Duration kPauseBetweenAttempts = 50ms;
constexpr size_t kMostProblemsKept = 32;

bool was_cut_off(const result::Result& result, const Monitor& monitor) {
  return result.status != result::Status::ok && result.status != result::Status::interrupted &&
         !result.errors.empty() && !monitor.has_finished_traffic();
}

void add_errors(result::Result& total, const result::Result& later) {
  for (Fault fault : later.errors) {
    if (fault.kind == FaultKind::unsupported) fault.kind = FaultKind::failed;
    const bool is_known = std::ranges::count(total.errors, fault.message, &Fault::message) > 0;
    if (is_known || total.errors.size() < kMostProblemsKept || fault.kind == FaultKind::interrupted)
      total.add_error(std::move(fault));
  }
}

void add_attempt(RunResult& total, const RunResult& later, const result::Declaration& declared) {
  result::Result& result = total.result;
  merge(result, later.result, declared, result::Timing::in_turn);
  result::add_unlike_warnings(result, later.result.warnings);
  add_errors(result, later.result);
  // The rest of the details are those of one connection.
  if (later.result.elapsed_ns > 0) {
    const result::Details first = std::exchange(result.details, {});
    result.details.client_gpu = first.client_gpu;
    result.details.server_gpu = first.server_gpu;
  }
  total.span.end_ns = later.span.end_ns;
  for (const host::Facts& host : later.hosts) {
    if (total.hosts.size() < kMostProblemsKept) total.hosts.push_back(host);
  }
}

void keep_going(const Benchmark& benchmark, const Json& point, const RunContext& context,
                const Attempt& attempt, RunResult& total) {
  Monitor& monitor = *context.monitor;
  // Another rail may answer while this one is down, and is not what is being measured.
  const auto first = decode<PathInForce>(total.result.parameters);
  Json same_ports = point;
  same_ports.update(encode(PathInForce{.device = first.device, .peer_device = first.peer_device}));
  RunResult last = total;
  bool has_measured = true;
  while (was_cut_off(last.result, monitor)) {
    // Damaged data is reported before the failure that ended the checking.
    const std::vector<Fault>& errors = last.result.errors;
    monitor.note_failure(errors.at(errors.size() > 1 && errors.front().step == "verify" ? 1 : 0));
    if (monitor.time_left() <= 0ns) break;
    pollfd signal{context.interrupt.descriptor(), POLLIN, 0};
    poll(&signal, 1, static_cast<int>(kPauseBetweenAttempts / 1ms));
    last = attempt(same_ports, context, true);
    has_measured = !monitor.is_down();
    if (has_measured) add_attempt(total, last, *benchmark.declared);
  }
  // Of the attempts that came to nothing, the last says why the outage lasts.
  if (!has_measured) add_errors(total.result, last.result);
  total.ends_job = last.ends_job;
}

}  // namespace

void TimelineWriter::add(const result::TimelineRow& interval) {
  std::vector<result::TimelineRow>& rows = timeline_.rows;
  if (!rows.empty() && in_last_row_ < timeline_.intervals_in_a_row) {
    ++in_last_row_;
    return join_rows(rows.back(), interval);
  }
  if (rows.size() == kMostRows) {
    for (size_t row = 0; row < kMostRows / 2; ++row) {
      rows[row] = result::TimelineRow(rows[2 * row]);
      join_rows(rows[row], rows[2 * row + 1]);
    }
    rows.resize(kMostRows / 2);
    timeline_.intervals_in_a_row *= 2;
  }
  rows.push_back(interval);
  in_last_row_ = 1;
}

void Gaps::add(result::Gap gap) {
  ++count;
  listed.push_back(std::move(gap));
  if (listed.size() > kMostListed)
    listed.erase(std::ranges::min_element(listed, {}, &result::Gap::length_ns));
}

uint64_t Gaps::longest_ns() const {
  return listed.empty() ? 0 : std::ranges::max(listed, {}, &result::Gap::length_ns).length_ns;
}

Monitor::Monitor(std::string_view benchmark, const LongRunOptions& options, Progress& progress)
    : benchmark_(benchmark),
      options_(options),
      period_(period_of(options)),
      progress_(progress),
      reader_({period_}, [this](const IntervalReader::Sample& sample) { take(sample); }) {}

Duration Monitor::time_left() const {
  return options_.duration_ns - Duration(has_started() ? Clock::now() - reader_.start() : 0);
}

IntervalReader::Schedule Monitor::schedule_for_server() const {
  return {period_, (options_.duration_ns - time_left()) % period_};
}

void Monitor::follow(const Traffic& traffic) {
  reader_.follow(traffic.counts, traffic.port, traffic.planned);
  std::unique_lock lock(mutex_);
  connected_ = Clock::now();
  subject_ = traffic.subject;
  subject_.benchmark = benchmark_;
  subject_.device = traffic.port.name();
  message_bytes_ = traffic.message_bytes;
  counts_at_server_ = traffic.counts_at_server;
  reported_.resize(traffic.peers);
  if (!outage_) return;
  const result::Gap ended = end_outage(true);
  lock.unlock();
  progress_.announce({fmt::format("{}: connected again, after an outage of {}", traffic.port.name(),
                                  format_time(ended.length_ns))});
}

void Monitor::add_report(size_t peer, const ServerInterval& report) {
  constexpr size_t kMostCounters = 4096;
  const std::lock_guard lock(mutex_);
  Reported& so_far = reported_.at(peer);
  ++so_far.reports;
  so_far.messages += report.messages;
  so_far.measured_ns += report.measured_ns;
  for (const auto& [name, moved] : report.counters) {
    if (servers_counters_.size() < kMostCounters) servers_counters_[name] += moved;
  }
  reported_one_.notify_one();
}

void Monitor::note_failure(const Fault& fault) {
  const uint64_t last_message = std::max({reader_.last_message(), connected_, reader_.start()});
  reader_.resume();
  std::unique_lock lock(mutex_);
  if (outage_) return;
  outage_.emplace(fault, last_message);
  const std::string device = subject_.device;
  lock.unlock();
  progress_.announce({fmt::format("{}: an outage since {}; the {} says: {}", device,
                                  Clock::date_of(last_message), fault.side, fault.headline())});
}

bool Monitor::is_down() const {
  const std::lock_guard lock(mutex_);
  return outage_.has_value();
}

result::Gap Monitor::gap_between(uint64_t start, uint64_t end) const {
  return {Clock::date_of(start), start - std::min(start, reader_.start()), end - start};
}

result::Gap Monitor::end_outage(bool is_connected) {
  const auto [fault, start] = std::exchange(outage_, {}).value();
  const uint64_t end = Clock::now();
  result::Gap outage = gap_between(start, end);
  if (is_connected) {
    outage.down_ns = path_found_ - start;
    outage.reconnect_ns = end - path_found_;
  }
  outage.side = fault.side;
  outage.error = fault.headline();
  outage.cause = fault.cause;
  outages_.add(outage);
  return outage;
}

// Each thread has seen the same stall.
void Monitor::add_stalls(const IntervalReader::Sample& sample) {
  std::vector<datapath::Stall> stalls = sample.stalls;
  std::ranges::sort(stalls, {}, &datapath::Stall::start);
  for (auto next = stalls.begin(); next != stalls.end();) {
    datapath::Stall whole = *next;
    for (; next != stalls.end() && next->start < whole.end; ++next)
      whole.end = std::max(whole.end, next->end);
    stalls_.add(gap_between(whole.start, whole.end));
  }
  stalls_.count += sample.unlisted_stalls;
}

// It uses up what the servers have reported.
Interval Monitor::interval_of(const IntervalReader::Sample& sample) {
  uint64_t messages = sample.messages;
  uint64_t measured_ns = sample.measured_ns;
  double rate = per_second(messages, measured_ns);
  for (Reported& entry : reported_) {
    const Reported server = std::exchange(entry, {});
    if (!counts_at_server_) continue;
    messages += server.messages;
    rate += per_second(server.messages, server.measured_ns);
    if (server.measured_ns == 0 && !outage_) measured_ns = 0;
  }

  Interval interval = subject_;
  interval.time = Clock::date_of(sample.end);
  interval.end_ns = sample.end - reader_.start();
  interval.interval_ns = sample.end - sample.start;
  interval.measured_ns = measured_ns;
  interval.is_down = outage_.has_value();
  result::add_counters(
      interval.counters.emplace(),
      {{"client", sample.counters}, {"server", std::exchange(servers_counters_, {})}});
  IntervalFigures& figures = interval.metrics;
  figures.messages = messages;
  if (measured_ns > 0) figures.messages_per_second = rate;
  if (message_bytes_) figures.bytes = std::llround(static_cast<double>(messages) * *message_bytes_);
  if (message_bytes_ && measured_ns > 0) {
    figures.bytes_per_second = rate * *message_bytes_;
    figures.bits_per_second = rate * *message_bytes_ * 8;
  }
  if (const stats::Distribution& trips = sample.round_trips; trips.count > 0) {
    figures.p50_ns = trips.percentile(50);
    figures.p90_ns = trips.percentile(90);
    figures.p99_ns = trips.percentile(99);
    figures.p999_ns = trips.percentile(99.9);
    figures.max_ns = trips.max;
  }
  figures.stalls = stalls_.count;
  if (options_.keep_going) figures.outages = outages_.count + (outage_ ? 1 : 0);
  return interval;
}

void Monitor::take(const IntervalReader::Sample& sample) {
  std::unique_lock lock(mutex_);
  reported_one_.wait_for(lock, std::min<Duration>(period_ / 2, 250ms), [&] {
    return sample.is_last || outage_ || std::ranges::count(reported_, 0U, &Reported::reports) == 0;
  });
  add_stalls(sample);
  const Interval interval = interval_of(sample);
  timeline_.add(row_of(interval));
  lock.unlock();
  if (options_.interval_ns) progress_.announce({.interval = interval});
}

void Monitor::write_into(result::Result& result) {
  reader_.finish();
  if (!has_started()) return;
  const std::lock_guard lock(mutex_);
  if (outage_) end_outage(false);
  result.details.timeline = timeline_.timeline();
  result.details.stalls = stalls_.listed;
  result.set(result::kStalls, stalls_.count);
  result.set(result::kLongestStall, stalls_.longest_ns());
  if (!options_.keep_going) return;
  result.details.outages = outages_.listed;
  result.set(result::kOutages, outages_.count);
  result.set(result::kLongestOutage, outages_.longest_ns());
}

RunResult measure_long_run(const Benchmark& benchmark, const Json& point, RunContext context,
                           const Attempt& attempt) {
  const auto options = decode<LongRunOptions>(point);
  // Nobody sees the intervals of a mesh's flow.
  const bool is_watched = options.interval_ns && context.flow_ports == nullptr;
  if (!benchmark.is_monitored || !(is_watched || options.keep_going))
    return attempt(point, std::move(context), false);

  Monitor monitor(benchmark.name, options, context.progress);
  context.monitor = &monitor;
  RunResult total = attempt(point, context, false);
  context.start_barrier = nullptr;
  // What never worked is no outage.
  if (options.keep_going && monitor.has_started())
    keep_going(benchmark, point, context, attempt, total);
  monitor.write_into(total.result);
  return total;
}

}  // namespace rdmascope
