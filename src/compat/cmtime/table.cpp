#include <fmt/format.h>

#include <array>

#include "compat/cmtime/run.h"

namespace rdmascope::compat::cmtime {
namespace {

using cm::Step;

constexpr std::array kRowsOf2024{Step::full_connect, Step::create_id,     Step::bind_addr,
                                 Step::resolve_addr, Step::resolve_route, Step::create_qp,
                                 Step::init_qp_attr, Step::init_qp,       Step::rtr_qp_attr,
                                 Step::rtr_qp,       Step::rts_qp_attr,   Step::rts_qp,
                                 Step::cm_connect,   Step::establish,     Step::disconnect,
                                 Step::destroy_id,   Step::destroy_qp};

constexpr auto kRowsOf2013 =
    std::to_array<std::pair<std::string_view, Step>>({{"create id", Step::create_id},
                                                      {"bind addr", Step::bind_addr},
                                                      {"resolve addr", Step::resolve_addr},
                                                      {"resolve route", Step::resolve_route},
                                                      {"create qp", Step::create_qp},
                                                      {"connect", Step::cm_connect},
                                                      {"disconnect", Step::disconnect},
                                                      {"destroy", Step::destroy_id}});

// The old tables have zeros for a step that did not run.
result::Step step_or_zeros(const result::Result& pass, const Settings& settings, Step row) {
  if (settings.side == Side::server) {
    // Its row for the whole pass, which is no step of any one connection.
    if (row == (settings.over_tcp ? Step::full_connect : Step::cm_connect))
      return {.span_ns = pass.elapsed_ns};
    // The TCP server closes each socket as its client does.
    if (settings.over_tcp && row == Step::disconnect) return {};
    if (settings.over_tcp && row == Step::destroy_id) row = Step::disconnect;
  }
  const result::Step* step = pass.find_step(name_of(row), settings.side);
  return step == nullptr ? result::Step() : *step;
}

std::string table_of_2013(const result::Result& pass, const Settings& settings) {
  const double connections = pass.parameters.at("connections");
  std::string text = "step              total ms     max ms     min us  us / conn\n";
  for (const auto& [label, row] : kRowsOf2013) {
    if (row == Step::bind_addr && settings.bind.empty()) continue;
    const result::Step step = step_or_zeros(pass, settings, row);
    const auto span = static_cast<double>(step.span_ns);
    text += fmt::format("{:<13}: {:11.2f} {:10.2f} {:10.2f} {:10.2f}\n", label, span / 1e6,
                        static_cast<double>(step.samples.max) / 1e6,
                        static_cast<double>(step.samples.min) / 1e3, span / 1e3 / connections);
  }
  return text;
}

std::string heading_of_2024(const Settings& settings, cm::QpMode qp, uint64_t connections) {
  const bool is_client = settings.side == Side::client;
  if (settings.over_tcp)
    return fmt::format("{} baseline socket results:\n", is_client ? "Client" : "Server");
  std::string test = qp == cm::QpMode::real ? "QPs test" : "test - no QPs";
  if (qp == cm::QpMode::mimic)
    test = fmt::format("simulated QPs test (delay {} us)", settings.link.mimic_delay / 1us);
  return fmt::format("{} ({}) {}\n", is_client ? "Connect" : "Accept", connections, test);
}

}  // namespace

std::string table_of(const result::Result& pass, const Settings& settings, cm::QpMode qp) {
  if (settings.wire == Wire::of_2013) return table_of_2013(pass, settings);
  const uint64_t connections = pass.parameters.at("connections");
  std::string text = heading_of_2024(settings, qp, connections);
  text += fmt::format("{}        {:10}\nthreads        {:10}\n",
                      qp == cm::QpMode::real ? "qp_conn" : "cm_conn", connections,
                      pass.parameters.at("threads").get<uint64_t>());
  text += fmt::format(
      "step             avg/{}  total(us)    us/conn    sum(us)    max(us)    min(us)\n",
      settings.wire == Wire::mesh ? "conn" : "iter");
  for (const Step row : kRowsOf2024) {
    const result::Step step = step_or_zeros(pass, settings, row);
    const uint64_t span = step.span_ns / 1000;
    // Whole connections overlap, and the old table leaves their sum at 0.
    const auto sum = row == Step::full_connect ? 0 : static_cast<uint64_t>(step.samples.sum / 1000);
    std::string label(name_of(row));
    std::ranges::replace(label, '_', ' ');
    text +=
        fmt::format("{:<13}  {:10} {:10} {:10} {:10} {:10} {:10}\n", label, span / connections,
                    span, sum / connections, sum, step.samples.max / 1000, step.samples.min / 1000);
  }
  return text;
}

}  // namespace rdmascope::compat::cmtime
