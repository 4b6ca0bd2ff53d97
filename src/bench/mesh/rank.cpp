#include "bench/mesh/rank.h"

#include <fmt/format.h>

#include "bench/mesh/mesh_options.h"
#include "bench/server/server.h"
#include "control/socket.h"
#include "host/facts.h"
#include "host/process.h"
#include "host/signals.h"

namespace rdmascope::bench::mesh {
namespace {

/// Runs until its parent ends. The job is the user's own, so only the host's memory limits it.
int serve_flows(Descriptor listener, Duration timeout, const AgentSettings& settings) {
  host::ignore_interruptions();
  constexpr Duration kForEver = 24h * 365;
  const server::Limits limits{.sessions = 4 * kMostAtOnce,
                              .connections = UINT32_MAX,
                              .threads = UINT32_MAX,
                              .time = kForEver,
                              .idle = kForEver};
  const server::Config config{.limits = limits,
                              .token = settings.token,
                              .timeout = timeout,
                              .local_parameters = settings.server.local_parameters};
  return server::serve(std::move(listener), config) ? 0 : 1;
}

Descriptor dial_root(const Place& place, const host::HostAndPort& root, Duration timeout) {
  try {
    return control::dial(root, timeout, Stop());
  } catch (const Error& error) {
    Fault fault = error.fault();
    if (fault.kind == FaultKind::interrupted) throw;
    fault.message = fmt::format("rank {} on {} could not reach the root at {}", place.rank,
                                host::name(), root.text());
    fault.remedy = "give --root HOST[:PORT] as the other hosts reach rank 0, and open that port";
    throw Error(fault);
  }
}

}  // namespace

void run_rank(const Place& place, const host::HostAndPort& root, Duration timeout,
              const AgentSettings& settings) {
  Descriptor listener = control::listen_everywhere(0, kMostAtOnce);
  const uint16_t port = control::port_of(listener);
  const host::Child flow_server(
      [&] { return serve_flows(std::move(listener), timeout, settings); });
  listener.reset();

  const Stop stop;
  control::Channel channel(dial_root(place, root, timeout), "the root at " + root.text(), timeout,
                           control::kResultLimits);
  control::greet(channel, settings.token, timeout, stop);
  channel.send("rank", {{"rank", place.rank}, {"ranks", place.ranks}, {"port", port}});
  const Json request = channel.receive("mesh", stop);
  if (!request.value("is_late", false)) serve_root(channel, request, settings);
}

}  // namespace rdmascope::bench::mesh
