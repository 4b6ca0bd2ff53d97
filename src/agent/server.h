#pragma once

#include "agent/admission.h"
#include "wire/listener.h"

namespace rdmascope::agent {

struct ServerConfig {
  Limits limits;
  wire::Token token;
  AllowList allowed;
  /// Tells a root that two of its names are this one server.
  std::string identity = wire::make_challenge();
  /// How long a handshake may take, and how long an overdue session has to end by itself.
  Duration timeout = 10s;
  /// Take no more clients once one that asked for something has left.
  bool once = false;
  /// As in ServerSettings.
  Json local_parameters = Json::object();
  /// Both are called in the sessions' processes too.
  std::function<void(const std::string& line)> log = [](const std::string& /*line*/) {};
  std::function<void(const Fault& fault)> log_fault = [](const Fault& /*fault*/) {};
};

/// Serves each client in a process of its own, so call it before opening a device or starting a
/// thread. Under `once` it returns whether every run went well. On a signal it lets the sessions
/// report, and throws.
bool serve(Descriptor listener, const ServerConfig& config, const Interrupt& interrupt);

// A command starts servers for itself with `rdmascope serve --launched`, over its standard streams:
//
//     in:  LaunchOrders on one line, and an empty line each second
//     out: rdmascope-listens PORT
//
// The server leaves when its input ends or falls silent, so it cannot outlive the command.

constexpr std::string_view kListensMarker = "rdmascope-listens ";

struct LaunchOrders {
  std::string token;
  uint16_t port = 0;
  Json local_parameters = Json::object();
  Duration silence_ns{};
  /// What tells apart the servers that are wanted on one host.
  std::string place;
  FIELDS(token, port, local_parameters, silence_ns, place)
};

/// From standard input. Throws if they are malformed, or do not come within `timeout`.
LaunchOrders read_launch_orders(Duration timeout, const Stop& stop);

/// Serves on the first free port of the range, until standard input ends or falls silent.
void serve_while_wanted(const LaunchOrders& orders, const ServerConfig& config, const Stop& stop);

}  // namespace rdmascope::agent
