#include "compat/cmtime/table.h"

#include <fmt/format.h>

#include <array>

namespace rdmascope::compat {
namespace {

constexpr auto kRowsOf2024 = std::to_array<std::string_view>(
    {"full_connect", "create_id", "bind_addr", "resolve_addr", "resolve_route", "create_qp",
     "init_qp_attr", "init_qp", "rtr_qp_attr", "rtr_qp", "rts_qp_attr", "rts_qp", "cm_connect",
     "establish", "disconnect", "destroy_id", "destroy_qp"});

// Each row's label, and its step.
constexpr auto kRowsOf2013 = std::to_array<std::pair<std::string_view, std::string_view>>(
    {{"create id", "create_id"},
     {"bind addr", "bind_addr"},
     {"resolve addr", "resolve_addr"},
     {"resolve route", "resolve_route"},
     {"create qp", "create_qp"},
     {"connect", "cm_connect"},
     {"disconnect", "disconnect"},
     {"destroy", "destroy_id"}});

// The old tables have zeros for a step that did not run.
result::Step step_or_zeros(const result::Result& pass, std::string_view name) {
  const std::string side = pass.parameters.at("role");
  const bool is_tcp = pass.parameters.at("transport") == "tcp";
  // A server's row for the whole pass, which is no step of any one connection.
  if (side == "server" && name == (is_tcp ? "full_connect" : "cm_connect"))
    return {.span_ns = pass.elapsed_ns};
  // The TCP server closes each socket as its client does.
  if (side == "server" && is_tcp && name == "disconnect") return {};
  if (side == "server" && is_tcp && name == "destroy_id") name = "disconnect";
  const result::Step* step = pass.find_step(name, side);
  return step == nullptr ? result::Step() : *step;
}

std::string table_of_2013(const result::Result& pass, bool was_bound) {
  const double connections = pass.parameters.at("connections");
  std::string text = "step              total ms     max ms     min us  us / conn\n";
  for (const auto& [label, name] : kRowsOf2013) {
    if (name == "bind_addr" && !was_bound) continue;
    const result::Step step = step_or_zeros(pass, name);
    const auto span = static_cast<double>(step.span_ns);
    text += fmt::format("{:<13}: {:11.2f} {:10.2f} {:10.2f} {:10.2f}\n", label, span / 1e6,
                        static_cast<double>(step.samples.max) / 1e6,
                        static_cast<double>(step.samples.min) / 1e3, span / 1e3 / connections);
  }
  return text;
}

std::string heading_of_2024(const Json& parameters) {
  const bool is_client = parameters.at("role") == "client";
  if (parameters.at("transport") == "tcp")
    return fmt::format("{} baseline socket results:\n", is_client ? "Client" : "Server");
  std::string test = parameters.at("qp") == "real" ? "QPs test" : "test - no QPs";
  if (parameters.at("qp") == "mimic") {
    test = fmt::format("simulated QPs test (delay {} us)",
                       parameters.at("mimic_delay_ns").get<uint64_t>() / 1000);
  }
  return fmt::format("{} ({}) {}\n", is_client ? "Connect" : "Accept",
                     parameters.at("connections").get<uint64_t>(), test);
}

std::string table_of_2024(const result::Result& pass) {
  const Json& parameters = pass.parameters;
  const uint64_t connections = parameters.at("connections");
  std::string text = heading_of_2024(parameters);
  text += fmt::format("{}        {:10}\nthreads        {:10}\n",
                      parameters.at("qp") == "real" ? "qp_conn" : "cm_conn", connections,
                      parameters.at("threads").get<uint64_t>());
  text += fmt::format(
      "step             avg/{}  total(us)    us/conn    sum(us)    max(us)    min(us)\n",
      parameters.at("wire") == "mesh" ? "conn" : "iter");
  for (const std::string_view name : kRowsOf2024) {
    const result::Step step = step_or_zeros(pass, name);
    const uint64_t span = step.span_ns / 1000;
    // Whole connections overlap, and the old table leaves their sum at 0.
    const auto sum = name == "full_connect" ? 0 : static_cast<uint64_t>(step.samples.sum / 1000);
    std::string label(name);
    std::ranges::replace(label, '_', ' ');
    text +=
        fmt::format("{:<13}  {:10} {:10} {:10} {:10} {:10} {:10}\n", label, span / connections,
                    span, sum / connections, sum, step.samples.max / 1000, step.samples.min / 1000);
  }
  return text;
}

}  // namespace

std::string cmtime_table(const result::Result& pass, bool was_bound) {
  return pass.parameters.at("wire") == "2013" ? table_of_2013(pass, was_bound)
                                              : table_of_2024(pass);
}

}  // namespace rdmascope::compat
