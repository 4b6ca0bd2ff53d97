#pragma once

#include "result/metric.h"

namespace rdmascope::benchmarks::startup {

inline constexpr Metric kUnaccountedNs{"unaccounted_ns", Unit::nanoseconds};

inline constexpr DeclaredStep kFirstByte{"first_byte"};
inline constexpr DeclaredStep kFillPool{"fill_pool"};

// clang-format off
inline const result::Declaration kDeclared{
    .metrics = {&kCompleted, &kFailed, &kUnaccountedNs},
    .client_steps = {kFirstByte, {"list_devices"}, {"open_device"}, {"alloc_pd"},
                     {"export_dmabuf"}, {"reg_mr"},
                     {"create_cq"}, {"open_cm"}, {"resolve_addr"}, {"resolve_route"},
                     {"query_port"}, {"create_qp"}, {"init_qp"}, {"cm_connect"}, {"exchange"},
                     {"rtr_qp"}, {"rts_qp"}, {"create_ah"}, {"first_message"}, kFillPool},
    .principal_step = kFirstByte.name,
    .probed = {"gpu_registration"}};
// clang-format on

}  // namespace rdmascope::benchmarks::startup
