#include "app/mesh_command.h"

#include <cstdlib>

#include "app/mesh_request.h"
#include "control/socket.h"
#include "host/process.h"
#include "host/signals.h"
#include "mesh/coordinator.h"
#include "mesh/gathering.h"
#include "mesh/host_list.h"
#include "mesh/rank.h"
#include "report/progress_line.h"
#include "run/exit_code.h"
#include "run/repeat_rule.h"

namespace rdmascope::app {
namespace {

/// Beside that of `serve`, which may be running on the root's host.
constexpr uint16_t kMeshRootPort = control::kDefaultPort + 1;

using Gather = std::function<std::vector<mesh::Member>(Progress&)>;

int lead_mesh(const MeshRequest& request, const Invocation& invocation, const Gather& gather) {
  result::Document document = result::start_document(invocation.command_line);
  Progress progress;
  std::optional<report::ProgressLine> progress_line(std::in_place, progress, request.output);
  mesh::Roster roster(gather(progress));
  document.hosts = roster.hosts();
  mesh::Coordinator coordinator(roster, request.mesh, progress, invocation.interrupt);
  const size_t points = request.points.size();
  RepeatRule repeat_rule(request.invitation.timeout);
  for (size_t run = 0; run < points * request.command.repeat; ++run) {
    document.results.push_back(coordinator.measure(*request.figure, request.points[run % points]));
    document.results.back().repetition = run / points;
    if (!coordinator.can_go_on()) break;
    const bool ends_repetition = (run + 1) % points == 0;
    if (ends_repetition && !repeat_rule.goes_on_after(std::span(document.results).last(points)))
      break;
  }
  progress_line.reset();
  // Before the ranks are sent home: a launcher may end the job as soon as one has left.
  report::publish(document, request.output);
  return exit_code_of(document.results, invocation.interrupt);
}

int lead_servers(const MeshRequest& request, const Invocation& invocation) {
  const auto servers = mesh::read_host_file(request.command.hosts,
                                            request.command.port.value_or(control::kDefaultPort));
  request.output.check();
  return lead_mesh(request, invocation, [&](Progress& progress) {
    return mesh::call_servers(servers, request.invitation, progress, invocation.interrupt);
  });
}

mesh::Place find_own_place(const MeshRequest& request, const Interrupt& interrupt) {
  const auto variable = [](const char* name) -> std::string {
    const char* value = std::getenv(name);  // NOLINT(concurrency-mt-unsafe): no thread runs yet
    return value == nullptr ? "" : value;
  };
  const auto pmix = [&] {
    return mesh::ask_pmix(Deadline::after(request.invitation.timeout), Stop(interrupt));
  };
  return mesh::find_place(request.command.place, {variable, pmix});
}

int join_launched_job(const MeshRequest& request, const Invocation& invocation) {
  const mesh::Place place = find_own_place(request, invocation.interrupt);
  const host::HostAndPort root = host::parse_peer(place.root.empty() ? "0.0.0.0" : place.root,
                                                  request.command.port.value_or(kMeshRootPort));
  const mesh::AgentSettings settings{.server = {.local_parameters = request.local_parameters},
                                     .token = request.invitation.token,
                                     .allowed = mesh::AllowList("any", invocation.interrupt)};
  const Duration timeout = request.invitation.timeout;
  if (place.rank != 0) {
    mesh::run_rank(place, root, timeout, settings, invocation.interrupt);
    return 0;  // The verdict is the root's.
  }

  request.output.check();
  const auto address = host::Address::parse(root.host);
  const bool is_local = address && address->is_loopback();
  Descriptor listener = is_local ? control::listen_on(address->with_port(root.port), SOMAXCONN)
                                 : control::listen_everywhere(root.port, SOMAXCONN);
  host::Child own_rank([&] {
    listener.reset();

    mesh::run_rank(place, {is_local ? root.host : "127.0.0.1", root.port}, timeout, settings,
                   host::ignore_interruptions());
    return 0;
  });
  mesh::Lobby lobby(std::move(listener), place.ranks, request.invitation, invocation.interrupt);
  const int exit_code =
      lead_mesh(request, invocation, [&](Progress& progress) { return lobby.gather(progress); });
  own_rank.wait(Deadline::after(500ms));
  return exit_code;
}

int run_mesh(const Invocation& invocation) {
  const MeshRequest request = read_mesh_request(invocation.settings, invocation.interrupt);
  Clock::calibrate();
  return request.command.hosts.empty() ? join_launched_job(request, invocation)
                                       : lead_servers(request, invocation);
}

}  // namespace

Command mesh_command() {
  return {.name = "mesh",
          .summary = "many hosts at once, under mpirun or srun or from a host list",
          .example = "mpirun -n 64 rdmascope mesh --benchmark bandwidth --pattern pairs",
          .options = describe_mesh_options(),
          .run = run_mesh};
}

}  // namespace rdmascope::app
