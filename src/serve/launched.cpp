#include "serve/launched.h"

#include <fmt/format.h>
#include <unistd.h>

#include <csignal>

#include "control/socket.h"
#include "run/launch.h"

namespace rdmascope::serve {
namespace {

constexpr size_t kLongestOrders = 16 * kKiB;

/// Nothing at the end of the input, or at the deadline.
std::optional<char> next_input(Deadline deadline, const Stop& stop) {
  char letter = 0;
  if (!stop.wait_for(STDIN_FILENO, deadline) || read(STDIN_FILENO, &letter, 1) != 1) return {};
  return letter;
}

}  // namespace

LaunchOrders read_launch_orders(Duration timeout, const Stop& stop) {
  const Deadline deadline = Deadline::after(timeout);
  std::string line;
  while (line.size() < kLongestOrders && !line.ends_with('\n')) {
    const auto letter = next_input(deadline, stop);
    if (!letter) break;
    line += *letter;
  }
  const Json orders = Json::parse(line, nullptr, false);
  if (!orders.is_object() || orders.value("token", "").empty()) {
    throw usage_error("--launched got no orders on standard input",
                      "use a launcher that passes standard input on, as ssh does without -n");
  }
  return {{orders.at("token")},
          orders.at("port"),
          orders.at("local_parameters"),
          Duration(orders.at("silence_ns").get<int64_t>())};
}

void serve_while_wanted(const LaunchOrders& orders, const Config& config, const Stop& stop) {
  std::vector<uint16_t> ports;
  for (uint32_t port = orders.port; port <= UINT16_MAX && ports.size() < control::kPortRange;
       ++port)
    ports.push_back(static_cast<uint16_t>(port));
  Descriptor listener = control::listen_on_first_free(ports, SOMAXCONN);
  const uint16_t port = control::port_of(listener);
  // The server forks, so it can have no thread that watches the input.
  host::Child server([&] {
    try {
      return serve(std::move(listener), config, host::catch_interruptions()) ? 0 : 1;
    } catch (const Error&) {
      return 0;  // It was told to end.
    }
  });
  listener.reset();
  fmt::print("\n{}{}\n", kListensMarker, port);
  std::fflush(stdout);
  while (next_input(Deadline::after(orders.silence), stop)) continue;
  server.signal(SIGTERM);
  server.wait(Deadline::after(500ms));
}

}  // namespace rdmascope::serve
