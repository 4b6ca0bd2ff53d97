#include "bench/mesh/rank.h"

#include <fmt/format.h>

#include <list>

#include "bench/mesh/mesh_options.h"
#include "control/socket.h"
#include "host/facts.h"
#include "host/process.h"
#include "host/signals.h"

namespace rdmascope::bench::mesh {
namespace {

int serve_flow(Descriptor socket, Duration timeout, const AgentSettings& settings) {
  const Stop stop;
  control::Channel client(std::move(socket), "a flow's client", timeout, {});
  try {
    control::welcome(client, settings.token, stop);
    run_as_server(client, client.receive("run", stop), settings.server);
    return 0;
  } catch (const Error&) {
    return 1;  // The client reports it.
  }
}

/// Runs until its parent ends, with a process for each flow.
[[noreturn]] void serve_flows(Descriptor& listener, Duration timeout,
                              const AgentSettings& settings) {
  host::ignore_interruptions();
  const Stop stop;
  std::list<host::Child> sessions;
  while (true) {
    stop.wait_for(listener.get(), Deadline::after(1min));
    sessions.remove_if(
        [](host::Child& child) { return child.wait(Deadline::after(0s)).has_value(); });
    Descriptor socket = control::accept_from(listener);
    if (!socket || sessions.size() >= size_t{2} * kMostAtOnce) continue;
    sessions.emplace_back([&] {
      listener.reset();
      return serve_flow(std::move(socket), timeout, settings);
    });
  }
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
  const host::Child server([&]() -> int { serve_flows(listener, timeout, settings); });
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
