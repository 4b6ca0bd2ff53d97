#include <fmt/format.h>

#include "benchmarks/connect/client_round.h"
#include "benchmarks/connect/connect.h"
#include "benchmarks/connect/metrics.h"
#include "benchmarks/connect/rate_search.h"
#include "diagnosis/suspicions.h"

namespace rdmascope::benchmarks::connect {
namespace {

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

  void check_limit() {
    const stats::Distribution samples = latencies_of(result_);
    if (options_.limit.empty() || samples.count == 0) return;
    if (const Limit limit = Limit::parse(options_.limit); !limit.holds_for(samples)) {
      session_.add_error(
          {.message = "--limit " + options_.limit + " was not met",
           .cause = fmt::format("the {} of full_connect was {}", limit.statistic,
                                format_time(limit.value_of(samples))),
           .remedy = "see which step dominates; --rate max finds the highest rate that meets it",
           .step = "full_connect"});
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
