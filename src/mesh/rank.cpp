#include <fmt/format.h>

#include "control/socket.h"
#include "host/facts.h"
#include "host/process.h"
#include "mesh/agent.h"
#include "mesh/mesh_options.h"
#include "serve/server.h"

namespace rdmascope::mesh {
namespace {

/// Runs until its parent ends. The job is the user's own, so only the host's memory limits it.
int serve_flows(Descriptor listener, Duration timeout, const AgentSettings& settings) {
  const Interrupt& interrupt = host::ignore_interruptions();
  constexpr Duration kForEver = 24h * 365;
  const serve::Limits limits{.sessions = 4 * kMostAtOnce,
                             .connections = UINT32_MAX,
                             .threads = UINT32_MAX,
                             .time = kForEver,
                             .idle = kForEver};
  const serve::Config config{.limits = limits,
                             .token = settings.token,
                             .timeout = timeout,
                             .local_parameters = settings.server.local_parameters};
  return serve::serve(std::move(listener), config, interrupt) ? 0 : 1;
}

Descriptor dial_root(const Place& place, const host::HostAndPort& root, Duration timeout,
                     const Stop& stop) {
  try {
    return control::dial(root, timeout, stop);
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
              const AgentSettings& settings, const Interrupt& interrupt) {
  Descriptor listener = control::listen_everywhere(0, kMostAtOnce);
  const uint16_t port = control::port_of(listener);
  const host::Child flow_server(
      [&] { return serve_flows(std::move(listener), timeout, settings); });
  listener.reset();

  const Stop stop(interrupt);
  control::Channel channel(dial_root(place, root, timeout, stop), "the root at " + root.text(),
                           timeout, control::kResultLimits, interrupt);
  control::client_handshake(channel, settings.token, timeout, stop);
  channel.send("rank", {{"rank", place.rank}, {"ranks", place.ranks}, {"port", port}});
  const Json request = channel.receive("mesh", stop);
  if (!request.value("is_late", false)) serve_root(channel, request, settings, interrupt);
}

}  // namespace rdmascope::mesh
