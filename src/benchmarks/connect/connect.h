#pragma once

#include "flow/benchmark.h"
#include "result/metric.h"

namespace rdmascope::benchmarks::connect {

inline constexpr Metric kConnectionsPerSecond{"connections_per_second", Unit::per_second,
                                              Merge::rate, Better::more};
inline constexpr Metric kHighestRatePerSecond{"highest_rate_per_second", Unit::per_second,
                                              Merge::none, Better::more};
inline constexpr Metric kResolveRetries{"resolve_retries", Unit::count, Merge::sum};
inline constexpr Metric kBatches{"batches"};
inline constexpr Metric kBacklogGrowthNs{"backlog_growth_ns", Unit::nanoseconds};

inline constexpr DeclaredStep kFullConnect{.name = "full_connect", .awaits_event = true};

constexpr DeclaredStep enclosed(std::string_view name) {
  return {.name = name, .is_enclosed = true};
}
constexpr DeclaredStep awaiting(std::string_view name) {
  return {.name = name, .awaits_event = true};
}
constexpr DeclaredStep tear_down(std::string_view name) {
  return {.name = name, .tears_down = true};
}

// clang-format off
inline const result::Declaration kDeclared{
    .metrics = {&kCompleted, &kFailed, &kConnectionsPerSecond, &kHighestRatePerSecond,
                &kResolveRetries, &kBatches, &kBacklogGrowthNs},
    .client_steps = {kFullConnect, {"start_delay"}, {"create_id"}, {"bind_addr"},
                     awaiting("resolve_addr"), awaiting("resolve_route"), {"create_qp"},
                     {"init_qp_attr"}, {"init_qp"}, enclosed("rtr_qp_attr"), enclosed("rtr_qp"),
                     enclosed("rts_qp_attr"), enclosed("rts_qp"), awaiting("cm_connect"),
                     enclosed("establish"),
                     {.name = "disconnect", .awaits_event = true, .tears_down = true},
                     tear_down("destroy_id"), tear_down("destroy_qp")},
    .server_steps = {{"request_to_accept"}, enclosed("create_qp"), enclosed("init_qp_attr"),
                     enclosed("init_qp"), enclosed("rtr_qp_attr"), enclosed("rtr_qp"),
                     enclosed("rts_qp_attr"), enclosed("rts_qp"), enclosed("accept"),
                     awaiting("accept_to_established"), tear_down("disconnect"),
                     tear_down("destroy_id"), tear_down("destroy_qp")},
    .principal_step = kFullConnect.name,
    .search_result = &kHighestRatePerSecond,
    .mesh = result::MatrixCell{&kConnectionsPerSecond, "connections/s"},
    .probed = {"batch"}};
// clang-format on

/// Connection set-up and tear-down, step by step.
extern const Benchmark kBenchmark;

void run_client(Session& session);
void run_server(Session& session);

}  // namespace rdmascope::benchmarks::connect
