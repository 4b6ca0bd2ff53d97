#include <fmt/format.h>

#include <deque>

#include "benchmarks/connect/connect.h"
#include "benchmarks/connect/options.h"
#include "benchmarks/connect/rate_search.h"
#include "benchmarks/connect/tcp.h"
#include "benchmarks/connect/trace.h"
#include "cm/rdma_dialer.h"
#include "diagnosis/suspicions.h"
#include "host/thread_usage.h"
#include "result/document.h"

namespace rdmascope::benchmarks::connect {
namespace {

struct RoundSettings {
  /// How many connections it can hold; unless it is a sustained load, also how many it makes.
  uint64_t slots = 0;
  /// Of all shards together; 0 runs in phases.
  size_t window = 0;
  /// Its counts are those of all shards together.
  std::optional<cm::SustainedLoad> load;
  /// Null for no trace.
  TraceFile* trace = nullptr;
  /// Whether it passes the session's start barrier, just before its first connection.
  bool awaits_start = false;
};

/// The client's side of one round. What it measures is added to `into` when it is destroyed, so a
/// round that is cut short counts too: its steps, its errors, its window (to elapsed_ns) and the
/// metrics completed, failed and resolve_retries.
class ClientRound {
 public:
  ClientRound(Session& session, const Options& options, const Agreement& agreed,
              const RoundSettings& round, result::Result& into)
      : session_(session), options_(options), agreed_(agreed), round_(round), into_(into) {
    const uint64_t shards = std::min({uint64_t{options.common.threads}, round_.slots,
                                      round_.window == 0 ? round_.slots : round_.window});
    while (shards_.size() < shards)
      shards_.push_back({cm::IdleQps(options.queue_depth, options.private_data)});
  }

  ~ClientRound() {
    cm::StepRecorder total;
    for (size_t shard = 0; shard < shards_.size(); ++shard) {
      if (!shards_[shard].dialer) continue;
      cm::Dialer& dialer = *shards_[shard].dialer;
      total.merge(dialer.recorder());
      session_.note_starvation(shards_[shard].cpu_wait, into_);
      into_.add(kCompleted, dialer.completed());
      into_.add(kFailed, dialer.failed());
      into_.add(kResolveRetries, dialer.resolve_retries());
      if (round_.trace != nullptr)
        round_.trace->add(dialer.recorder().trace(), shard < from_server_.traces.size()
                                                         ? from_server_.traces[shard]
                                                         : ServerTrace());
    }
    stats::Recorder window = total[cm::Step::full_connect];
    if (round_.load && round_.load->start != 0) window.cover(round_.load->start, 0);
    into_.elapsed_ns += window.span();
    if (round_.load && round_.load->rate > 0 && into_.count(kCompleted) > 0)
      into_.set(kBacklogGrowthNs, total.lag().backlog_growth_ns);
    total.report(Side::client, into_);
    for (result::Step& step : from_server_.steps) into_.add_step(std::move(step));
    for (Fault& fault : from_server_.errors) into_.add_error(std::move(fault));
  }

  /// Makes the connections. False if one of them failed.
  bool open() {
    wire::Channel& server = session_.channel();
    server.send(OpenRound{round_.slots, shards_.size(), round_.load.has_value(),
                          &into_ == &session_.result(),
                          round_.trace == nullptr ? 0 : round_.trace->room()});
    const std::vector<uint16_t> ports = server.receive<RoundListens>(session_.stop()).ports;
    session_.progress().begin("connecting",
                              round_.load ? round_.load->connections.value_or(0) : round_.slots);
    host::Rendezvous together(shards_.size(), session_.stop());
    on_each_shard([&](size_t shard) {
      set_up(shard, ports.at(shard));
      dial(shard, together);
    });
    std::vector<uint64_t> established;
    for (const DialerShard& shard : shards_) established.push_back(shard.dialer->completed());
    server.send(RoundDialled{established});
    server.receive<RoundEstablished>(session_.stop());
    return std::ranges::all_of(shards_, [](auto& shard) { return shard.dialer->failed() == 0; });
  }

  /// Disconnects and destroys them, and collects the server's steps.
  void close() {
    wire::Channel& server = session_.channel();
    server.exchange(CloseRound(), session_.stop());
    session_.progress().begin("disconnecting", round_.slots);
    const cm::Observer observer{
        .progress = [&](uint64_t moved) { session_.progress().advance(moved); }};
    on_each_shard([&](size_t shard) {
      cm::disconnect_all(*shards_[shard].dialer, window_of(shard), observer);
    });
    session_.progress().begin("destroying");
    on_each_shard([&](size_t shard) { cm::release_all(*shards_[shard].dialer); });
    server.send(RoundReleased());
    from_server_ = server.receive<RoundClosed>(session_.stop());
  }

 private:
  struct DialerShard {
    cm::IdleQps qps;
    std::unique_ptr<cm::Dialer> dialer;
    host::ThreadUsage cpu_wait;
    /// How many of its traced steps the profiler has.
    size_t profiled = 0;
  };

  void set_up(size_t shard, uint16_t port) {
    const size_t slots = host::share_of(round_.slots, shard, shards_.size());
    const host::Address listener = agreed_.remote.with_port(port);
    auto& [qps, dialer, cpu_wait, profiled] = shards_[shard];
    if (options_.is_rdma()) {
      dialer = std::make_unique<cm::RdmaDialer>(agreed_.local, listener, slots, agreed_.link, qps,
                                                session_.stop());
    } else {
      dialer = std::make_unique<TcpDialer>(agreed_.local, listener, slots, agreed_.link,
                                           session_.stop());
    }
    if (round_.trace != nullptr) {
      dialer->recorder().trace_first(traced_by_each(round_.trace->room(), shards_.size()));
    } else if (is_profiled()) {
      dialer->recorder().trace_first(traced_by_each(
          round_.load ? kMostTraced : std::min(round_.slots, kMostTraced), shards_.size()));
    }
    if (options_.is_rdma()) warm_heap(slots);
  }

  void dial(size_t shard, host::Rendezvous& together) {
    cm::Dialer& dialer = *shards_[shard].dialer;
    Progress& progress = session_.progress();
    together.arrive_and_wait();
    if (shard == 0 && round_.awaits_start) session_.await_start();
    const Finally keep([&, before = host::ThreadUsage::now()] {
      shards_[shard].cpu_wait = host::ThreadUsage::now() - before;
    });
    // Late enough for every thread to be running by then.
    if (shard == 0 && round_.load)
      round_.load->start = Clock::now() + nanoseconds(round_.load->rate > 0 ? 5ms : 0ms);
    together.arrive_and_wait();
    cm::Observer observer{.progress = [&](uint64_t moved) { progress.advance(moved); }};
    if (round_.load) {
      cm::dial_sustained(dialer, load_of(shard), observer);
    } else if (round_.window > 0) {
      cm::dial_windowed(dialer, window_of(shard), observer);
    } else {
      observer.before_phase = [&](size_t phase) {
        if (shards_.size() > 1) together.arrive_and_wait();
        if (shard == 0)
          progress.begin(fmt::format("connecting, phase {} of {}", phase + 1, dialer.phases()),
                         round_.slots);
      };
      cm::dial_phased(dialer, observer);
    }
  }

  cm::SustainedLoad load_of(size_t shard) const {
    cm::SustainedLoad load = round_.load.value_or(cm::SustainedLoad());
    load.shard = shard;
    load.shards = shards_.size();
    load.window = window_of(shard);
    if (load.connections)
      load.connections = host::share_of(*load.connections, shard, shards_.size());
    return load;
  }

  size_t window_of(size_t shard) const {
    return host::share_of(round_.window, shard, shards_.size());
  }

  void on_each_shard(const std::function<void(size_t)>& work) {
    host::run_threads(shards_.size(), session_.placement(), session_.stop(), [&](size_t shard) {
      const Finally keep([&] { profile_steps(shards_[shard]); });
      work(shard);
    });
  }

  bool is_profiled() const {
    return session_.profiler() != nullptr && &into_ == &session_.result();
  }

  // Each part of a round has threads of its own.
  void profile_steps(DialerShard& shard) const {
    if (!is_profiled() || !shard.dialer) return;
    const uint32_t thread = profile::Profiler::this_thread();
    const std::span slices(shard.dialer->recorder().trace().slices);
    for (const auto& slice : slices.subspan(std::exchange(shard.profiled, slices.size()))) {
      if (slice.step != cm::Step::full_connect && slice.step != cm::Step::start_delay)
        session_.profiler()->add_step(name_of(slice.step), thread, slice.start, slice.end);
    }
  }

  Session& session_;
  const Options& options_;
  const Agreement& agreed_;
  RoundSettings round_;
  result::Result& into_;
  std::deque<DialerShard> shards_;
  RoundClosed from_server_;
};

class Client {
 public:
  Client(Session& session, const Options& options)
      : session_(session),
        result_(session.result()),
        options_(options),
        agreed_(agree(session, options)) {
    result_.settle(PathInForce{.mtu = agreed_.link.path.mtu});
    if (options.standing >= agreed_.room) {
      throw unsupported_error(
          fmt::format("--standing {} leaves no room for other connections", options.standing),
          "source ports and file limits allow only " + format_count(agreed_.room) + " at once",
          "lower it, or widen net.ipv4.ip_local_port_range and raise ulimit -n");
    }
    room_ = std::min<uint64_t>(options.batch, agreed_.room - options.standing);
  }

  void run() {
    if (options_.warmup > 0)
      hold_unmeasured("warm-up", std::min<uint64_t>(options_.warmup, room_), [] {});
    if (result_.status == result::Status::ok && options_.standing > 0) {
      hold_unmeasured("standing population", options_.standing, [&] { measure_and_trace(); });
    } else if (result_.status == result::Status::ok) {
      measure_and_trace();
    }
    session_.channel().send(NoMoreRounds());
  }

 private:
  // Holds connections that are not measured open during `work`. If one fails, so does the run.
  void hold_unmeasured(std::string_view purpose, uint64_t connections,
                       const std::function<void()>& work) {
    constexpr size_t kWithinAnyBacklog = 64;
    result::Result unmeasured;
    const Finally keep_errors([&] {
      for (Fault fault : unmeasured.errors) {
        fault.message += fmt::format(", in the {}", purpose);
        result_.add_error(std::move(fault));
      }
    });
    ClientRound round(
        session_, options_, agreed_,
        {.slots = connections, .window = std::min<size_t>(kWithinAnyBacklog, options_.backlog)},
        unmeasured);
    if (round.open()) work();
    round.close();
  }

  void measure_and_trace() {
    if (!options_.trace.empty()) trace_.emplace(session_);
    try {
      measure();
    } catch (const Error&) {
      if (trace_) trace_->write(options_.trace, false);
      throw;
    }
    if (trace_) trace_->write(options_.trace, true);
  }

  void measure() {
    const Finally conclude([&] {
      // Amid the phases, the time so far was spent on all connections, and few are established.
      if (result_.elapsed_ns > 0 && !is_amid_phases_)
        result_.set(kConnectionsPerSecond,
                    per_second(result_.count(kCompleted), result_.elapsed_ns));
    });
    if (options_.searches()) {
      search_rate(Limit::parse(options_.limit), options_.duration.value_or(0s), result_,
                  [&](uint64_t rate, Duration longest_delay, result::Result& trial) {
                    run_sustained(rate, longest_delay, trial);
                  });
      return;
    }
    if (options_.is_sustained()) {
      run_sustained(options_.rate.value_or(0), options_.common.timeout, result_);
      require_a_connection();
      check_rate();
    } else {
      batches();
    }
    check_limit();
  }

  void run_round(RoundSettings settings, result::Result& into) {
    settings.window = options_.window.value_or(0);
    settings.trace = trace_ ? &*trace_ : nullptr;
    settings.awaits_start = true;
    ClientRound round(session_, options_, agreed_, settings, into);
    is_amid_phases_ = !settings.load && settings.window == 0;
    round.open();
    is_amid_phases_ = false;
    round.close();
  }

  void run_sustained(uint64_t rate, Duration longest_delay, result::Result& into) {
    run_round({.slots = std::min<uint64_t>(room_, options_.connections.value_or(room_)),
               .load = cm::SustainedLoad{.rate = static_cast<double>(rate),
                                         .arrivals = options_.arrivals.value_or(cm::Arrivals::even),
                                         .connections = options_.connections,
                                         .duration = options_.duration,
                                         .hold = options_.hold.value_or(0s),
                                         .longest_delay = longest_delay}},
              into);
  }

  void batches() {
    const uint64_t total = options_.connection_count();
    const uint64_t count = (total + room_ - 1) / room_;
    result_.parameters["batch"] = host::share_of(total, 0, count);
    result_.set(kBatches, count);
    if (count > 1) {
      result_.warn(
          fmt::format("{} were made in {} batches, each torn down off the clock: --batch, source "
                      "ports and file limits allow {} at once",
                      format_count(total, "connection"), count, format_count(room_)));
    }
    uint64_t unstarted = total;
    Deadline to_complete_one = Deadline::after(options_.common.timeout);
    for (uint64_t batch = 0; batch < count; ++batch) {
      const uint64_t completed_before = result_.count(kCompleted);
      const uint64_t slots = host::share_of(total, batch, count);
      run_round({.slots = slots}, result_);
      unstarted -= slots;
      if (result_.count(kCompleted) > completed_before) to_complete_one.renew();
      // Every later batch would wait out the same timeout, or fail in the same way.
      if (has_timeout(result_.errors) || to_complete_one.expired()) break;
    }
    if (unstarted == 0) return;
    cm::StepRecorder abandoned;
    abandoned.add_unstarted(unstarted, cm::given_up_fault());
    abandoned.report(Side::client, result_);
    result_.add(kFailed, unstarted);
  }

  void require_a_connection() {
    if (result_.status != result::Status::ok || result_.count(kCompleted) > 0) return;
    session_.add_error({.message = "nothing was measured",
                        .cause = "at this --rate no connection falls due within --duration",
                        .remedy = "raise one of them, or give --connections in place of --duration",
                        .step = "full_connect"});
  }

  void check_rate() {
    if (!options_.rate || result_.status != result::Status::ok) return;
    // Random arrivals may be few by chance, and then nothing piles up.
    if (options_.arrivals != cm::Arrivals::even && result_.count(kBacklogGrowthNs) == 0) return;
    const uint64_t made = result_.count(kCompleted);
    // The last one's own time is no part of the pace.
    const uint64_t elapsed_ns = result_.elapsed_ns - latencies_of(result_).min;
    if (const auto fault =
            diagnosis::rate_shortfall(*options_.rate, made, 1, elapsed_ns, "connections"))
      session_.add_error(*fault);
  }

  void check_limit() {
    const stats::Distribution samples = latencies_of(result_);
    if (options_.limit.empty() || samples.count == 0) return;
    const Limit limit = Limit::parse(options_.limit);
    if (!limit.holds_for(samples)) {
      session_.add_error(
          {.message = "--limit " + options_.limit + " was not met",
           .cause = fmt::format("the {} of full_connect was {}", limit.statistic,
                                format_time(limit.value_of(samples))),
           .remedy = "see which step dominates; --rate max finds the highest rate that meets it",
           .step = "full_connect",
           .is_shortfall = true});
    } else if (samples.count < fewest_samples(limit.which, 1)) {
      result_.details.doubts.push_back(
          fmt::format("--limit {} cannot be judged on {}; give more --connections", options_.limit,
                      format_count(samples.count, "sample")));
    }
  }

  Session& session_;
  result::Result& result_;
  const Options& options_;
  Agreement agreed_;
  uint64_t room_ = 0;
  bool is_amid_phases_ = false;
  std::optional<TraceFile> trace_;
};

}  // namespace

void run_client(Session& session) {
  const auto asked = session.options<Options>();
  const Options options = asked.in_force();
  result::Result& result = session.result();
  result.parameters = options::to_json(options);
  if (options.common.threads < asked.common.threads) {
    result.warn(fmt::format("only {} ran, since each needs a connection in flight of its own",
                            format_count(options.common.threads, "thread")));
  }
  const host::Counters tcp_before =
      options.is_rdma() ? host::Counters() : host::read_tcp_counters();
  Client(session, options).run();
  diagnosis::report_counters(host::moved(tcp_before, host::read_tcp_counters()), "client", result);
}

}  // namespace rdmascope::benchmarks::connect
