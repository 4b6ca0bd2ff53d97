#include "traffic/intervals.h"

#include "datapath/protocol.h"

namespace rdmascope::traffic {

Intervals::Intervals(Session& session, const Config& work) : session_(session), work_(work) {
  const bool is_client = session.side() == Side::client;
  if (is_client ? session.monitor() == nullptr : !work.asked.interval && !work.asked.keep_going)
    return;
  counts_ = std::make_shared<WorkerCounts>();
  while (counts_->size() < work.threads)
    counts_->emplace_back(is_client && work.mode == datapath::Mode::ping_pong);
}

Json Intervals::start_as_client() {
  Monitor* monitor = session_.monitor();
  if (monitor == nullptr) return Json::object();
  const bool is_bandwidth = work_.mode == datapath::Mode::bandwidth;
  monitor->follow(
      {.counts = counts_,
       .port = session_.endpoint().port,
       .parameters = session_.result().parameters,
       .peers = session_.peers().size(),
       .message_bytes = is_bandwidth ? std::optional(work_.mean_size()) : std::nullopt,
       .counts_at_server = is_bandwidth && (work_.may_lose_messages() || work_.asked.bidirectional),
       .planned = work_.needs().duration});
  for (size_t peer = 0; peer < session_.peers().size(); ++peer)
    session_.channel(peer).on_interval([=](const Json& report) { monitor->hear(peer, report); });
  sampler_ = &monitor->sampler();
  const Sampler::Schedule schedule = monitor->schedule_for_server();
  return {{"period_ns", nanoseconds(schedule.period)}, {"phase_ns", nanoseconds(schedule.phase)}};
}

// A client of the first release asks for no reports, and would not know one.
void Intervals::take_order(const Json& pass) {
  if (!counts_ || sampler_ != nullptr || !pass.contains("period_ns")) return;
  const Sampler::Schedule schedule{Duration(pass["period_ns"].get<int64_t>()),
                                   Duration(pass.at("phase_ns").get<int64_t>())};
  if (schedule.period < 1ms || schedule.period > 24h * 366 || schedule.phase < 0ns ||
      schedule.phase >= schedule.period)
    throw datapath::protocol_error("its intervals have no sensible length");
  sampler_ = &servers_sampler_.emplace(schedule, [this](const Sampler::Sample& sample) {
    session_.channel().send_interval(report_of(sample));
  });
  sampler_->follow(counts_, session_.endpoint().port);
}

}  // namespace rdmascope::traffic
