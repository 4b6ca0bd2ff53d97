#include "traffic/intervals.h"

#include "flow/monitor.h"

namespace rdmascope::traffic {

Intervals::Intervals(Session& session, const Config& work) : session_(session), work_(work) {
  const bool is_client = session.side() == Side::client;
  if (is_client ? session.monitor() == nullptr : !work.asked.interval && !work.asked.keep_going)
    return;
  counts_ = std::make_shared<WorkerCounts>();
  while (counts_->size() < work.threads)
    counts_->emplace_back(is_client && work.mode == datapath::Mode::ping_pong);
}

std::optional<IntervalSchedule> Intervals::start_as_client() {
  Monitor* monitor = session_.monitor();
  if (monitor == nullptr) return {};
  const bool is_bandwidth = work_.mode == datapath::Mode::bandwidth;
  monitor->follow(
      {.counts = counts_,
       .port = session_.endpoint().port,
       .subject = work_.mix
                      ? Interval{.mix = work_.asked.mix}
                      : Interval{.op = std::string(traits_of(work_.op).name), .size = work_.size},
       .peers = session_.peers().size(),
       .message_bytes = is_bandwidth ? std::optional(work_.mean_size()) : std::nullopt,
       .counts_at_server = is_bandwidth && (work_.may_lose_messages() || work_.asked.bidirectional),
       .planned = work_.needs().duration});
  for (size_t peer = 0; peer < session_.peers().size(); ++peer)
    session_.channel(peer).on_aside(
        [=](const wire::Message& aside) { monitor->add_report(peer, aside.as<ServerInterval>()); });
  reader_ = &monitor->reader();
  return monitor->schedule_for_server();
}

void Intervals::start_as_server(const IntervalSchedule& schedule) {
  if (!counts_ || reader_ != nullptr) return;
  if (schedule.period < 1ms || schedule.period > 24h * 366 || schedule.phase >= schedule.period)
    throw protocol_error("its intervals have no sensible length");
  reader_ = &servers_reader_.emplace(schedule, [this](const IntervalReader::Sample& sample) {
    session_.channel().send_aside(
        ServerInterval{sample.messages, sample.measured_ns, sample.counters});
  });
  reader_->follow(counts_, session_.endpoint().port);
}

}  // namespace rdmascope::traffic
