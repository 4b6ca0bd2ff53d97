#include "flow/servers.h"

#include "flow/examination.h"
#include "flow/monitor.h"
#include "wire/handshake.h"
#include "wire/socket.h"

namespace rdmascope {
namespace {

/// What the local server is told before each run, and says back.
struct LocalSettings {
  Duration timeout{};
  Json local_parameters = Json::object();
  MESSAGE("settings", timeout, local_parameters)
};

int serve_parent(Descriptor socket, const BenchmarkList& benchmarks) {
  const Stop stop(host::ignore_interruptions());
  // The child dies with its parent, so it has no need to give up on it.
  wire::Channel parent(std::move(socket), "the client", 24h * 365, wire::kResultLimits,
                       stop.interrupt());
  try {
    while (true) {
      const auto settings = parent.receive<LocalSettings>(stop);
      parent.set_timeout(settings.timeout);
      parent.send(settings);
      run_as_server(parent, parent.receive<StartRun>(stop),
                    {.local_parameters = settings.local_parameters, .benchmarks = benchmarks},
                    stop.interrupt());
    }
  } catch (const Error&) {
    return 0;  // The parent has hung up, and reports any failure itself.
  }
}

}  // namespace

LocalServer::LocalServer(const BenchmarkList& benchmarks)
    : ends_(wire::socket_pair()), process_([&] {
        ends_.first.reset();
        return serve_parent(std::move(ends_.second), benchmarks);
      }) {
  ends_.second.reset();
}

LocalServer::~LocalServer() {
  const bool is_well = !channel_ || !channel_->failure();
  channel_.reset();
  ends_.first.reset();
  if (is_well) process_.wait(Deadline::after(200ms));
}

wire::Channel& LocalServer::channel_for(const Json& parameters, Duration timeout,
                                        const Stop& stop) {
  if (!channel_) {
    channel_ = std::make_unique<wire::Channel>(std::move(ends_.first), "the local server", timeout,
                                               wire::kResultLimits, stop.interrupt());
  }
  channel_->set_timeout(timeout);
  const auto port = options::from_json<verbs::PortOptions>(parameters);
  channel_->exchange(LocalSettings{timeout, options::to_json(port)}, stop);
  return *channel_;
}

std::vector<wire::Channel*> Servers::channels_for(const Benchmark& benchmark, const Json& point,
                                                  const Interrupt& interrupt, Progress& progress,
                                                  std::optional<Duration> dial_time) {
  const Stop stop(interrupt);
  stop.check();
  const Duration timeout = timeout_of(point);
  std::vector<wire::Channel*> channels;
  for (size_t index = 0; index < names_.size(); ++index) {
    if (index == channels_.size()) {
      progress.begin("waiting for " + names_[index].text());
      channels_.push_back(wire::open_channel(names_[index], token_, timeout, stop, dial_time));
    }
    channels.push_back(channels_[index].get());
  }
  if (channels.empty() && benchmark.peers != PeerCount::none && local_ != nullptr) {
    channels.push_back(&local_->channel_for(point, timeout, stop));
  }
  return channels;
}

RunResult Servers::measure(const Benchmark& benchmark, const Json& point, RunContext context) {
  const Interrupt& interrupt = context.interrupt;
  RunResult run = measure_long_run(benchmark, point, std::move(context),
                                   std::bind_front(&Servers::attempt, this, std::cref(benchmark)));
  if (channels_.size() == 1 && !benchmark.examines_path &&
      !examine_after(run, *channels_[0], interrupt))
    channels_.clear();
  return run;
}

RunResult Servers::attempt(const Benchmark& benchmark, const Json& point, RunContext context,
                           bool follows_failure) {
  try {
    if (follows_failure) channels_.clear();
    const auto channels = channels_for(benchmark, point, context.interrupt, context.progress,
                                       follows_failure ? std::optional(kRedialTime) : std::nullopt);
    context.progress.begin(std::string(benchmark.name));
    return run_as_client(benchmark, point, channels, std::move(context));
  } catch (const std::exception&) {
    return never_started(benchmark, point, control_fault(current_fault()));
  }
}

}  // namespace rdmascope
