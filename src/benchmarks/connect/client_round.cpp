#include "benchmarks/connect/client_round.h"

#include <fmt/format.h>

#include "benchmarks/connect/tcp.h"
#include "cm/rdma_dialer.h"
#include "result/format.h"

namespace rdmascope::benchmarks::connect {
namespace {

void add_to(Json& metrics, const char* name, uint64_t amount) {
  metrics[name] = metrics.value(name, uint64_t{0}) + amount;
}

}  // namespace

ClientRound::ClientRound(Session& session, const Options& options, const Site& site, RoundPlan plan,
                         result::Result& into)
    : session_(session), options_(options), site_(site), plan_(std::move(plan)), into_(into) {
  const uint64_t shards = std::min({uint64_t{options.common.threads}, plan_.slots,
                                    plan_.window == 0 ? plan_.slots : plan_.window});
  while (shards_.size() < shards)
    shards_.push_back({cm::IdleQps(options.queue_depth, options.private_data)});
}

ClientRound::~ClientRound() {
  cm::Tally total;
  for (size_t shard = 0; shard < shards_.size(); ++shard) {
    if (!shards_[shard].dialer) continue;
    cm::Dialer& dialer = *shards_[shard].dialer;
    total.merge(dialer.tally());
    add_to(into_.metrics, "completed", dialer.completed());
    add_to(into_.metrics, "failed", dialer.failed());
    add_to(into_.metrics, "resolve_retries", dialer.resolve_retries());
    if (plan_.trace != nullptr)
      plan_.trace->add(dialer.tally().trace(),
                       shard < server_traces_.size() ? server_traces_[shard] : Json());
  }
  stats::Recorder window = total[cm::Step::full_connect];
  if (plan_.storm && plan_.storm->start != 0) window.cover(plan_.storm->start, 0);
  into_.elapsed_ns += window.span();
  total.report("client", into_);
  for (result::Step& step : from_server_.steps) into_.add_step(std::move(step));
  for (Fault& fault : from_server_.errors) into_.add_error(std::move(fault));
}

void ClientRound::on_each_shard(const std::function<void(size_t)>& work) {
  host::run_threads(shards_.size(), session_.placement(), session_.stop(), work);
}

size_t ClientRound::window_of(size_t shard) const {
  return host::share_of(plan_.window, shard, shards_.size());
}

cm::Storm ClientRound::storm_of(size_t shard) const {
  cm::Storm storm = plan_.storm.value_or(cm::Storm());
  storm.shard = shard;
  storm.shards = shards_.size();
  storm.window = window_of(shard);
  if (storm.connections)
    storm.connections = host::share_of(*storm.connections, shard, shards_.size());
  return storm;
}

void ClientRound::set_up(size_t shard, uint16_t port) {
  const size_t slots = host::share_of(plan_.slots, shard, shards_.size());
  const host::Address listener = site_.remote.with_port(port);
  auto& [qps, dialer] = shards_[shard];
  if (options_.is_rdma()) {
    dialer = std::make_unique<cm::RdmaDialer>(site_.local, listener, slots, site_.link, qps,
                                              session_.stop());
  } else {
    dialer = std::make_unique<TcpDialer>(site_.local, listener, slots, site_.link, session_.stop());
  }
  if (plan_.trace != nullptr)
    dialer->tally().trace_first(traced_by_each(plan_.trace->room(), shards_.size()));
  if (options_.is_rdma()) warm_heap(slots);
}

void ClientRound::dial(size_t shard, host::Rendezvous& together) {
  cm::Dialer& dialer = *shards_[shard].dialer;
  Progress& progress = session_.progress();
  together.arrive_and_wait();
  if (shard == 0) {
    if (plan_.before_start) plan_.before_start();
    // Late enough for every thread to be running by then.
    if (plan_.storm)
      plan_.storm->start = Clock::now() + nanoseconds(plan_.storm->rate > 0 ? 5ms : 0ms);
  }
  together.arrive_and_wait();
  cm::Observer observer{.progress = [&](uint64_t moved) { progress.advance(moved); }};
  if (plan_.storm) {
    cm::dial_storm(dialer, storm_of(shard), observer);
  } else if (plan_.window > 0) {
    cm::dial_windowed(dialer, window_of(shard), observer);
  } else {
    observer.before_phase = [&](size_t phase) {
      if (shards_.size() > 1) together.arrive_and_wait();
      if (shard == 0)
        progress.begin(fmt::format("connecting, phase {} of {}", phase + 1, dialer.phases()),
                       plan_.slots);
    };
    cm::dial_phased(dialer, observer);
  }
}

void ClientRound::open() {
  control::Channel& server = session_.channel();
  server.send("open", {{"slots", plan_.slots},
                       {"shards", shards_.size()},
                       {"is_storm", plan_.storm.has_value()},
                       {"is_measured", &into_ == &session_.result()},
                       {"traced", plan_.trace == nullptr ? 0 : plan_.trace->room()}});
  const std::vector<uint16_t> ports = server.receive("listening", session_.stop()).at("ports");
  session_.progress().begin("connecting",
                            plan_.storm ? plan_.storm->connections.value_or(0) : plan_.slots);
  host::Rendezvous together(shards_.size(), session_.stop());
  on_each_shard([&](size_t shard) {
    set_up(shard, ports.at(shard));
    dial(shard, together);
  });
  std::vector<uint64_t> established;
  for (const Shard& shard : shards_) established.push_back(shard.dialer->completed());
  server.send("dialed", {{"established", established}});
  server.receive("established", session_.stop());
}

bool ClientRound::is_whole() const {
  return std::ranges::all_of(shards_,
                             [](const Shard& shard) { return shard.dialer->failed() == 0; });
}

void ClientRound::close() {
  control::Channel& server = session_.channel();
  server.send("close");
  server.receive("closing", session_.stop());
  session_.progress().begin("disconnecting", plan_.slots);
  const cm::Observer observer{
      .progress = [&](uint64_t moved) { session_.progress().advance(moved); }};
  on_each_shard(
      [&](size_t shard) { cm::hang_up_all(*shards_[shard].dialer, window_of(shard), observer); });
  session_.progress().begin("destroying");
  on_each_shard([&](size_t shard) { cm::release_all(*shards_[shard].dialer); });
  server.send("released");
  const Json closed = server.receive("closed", session_.stop());
  from_server_ = result::result_from_json(closed.at("result"));
  server_traces_ = closed.at("traces");
}

}  // namespace rdmascope::benchmarks::connect
