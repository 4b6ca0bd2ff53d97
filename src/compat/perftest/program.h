#pragma once

#include "datapath/operation.h"

namespace rdmascope::compat::perftest {

using datapath::Operation;

/// One of the eight.
struct Program {
  std::string_view name;
  Operation op;
  bool is_latency;
};

inline constexpr auto kPrograms = std::to_array<Program>({
    {"ib_write_bw", Operation::write, false},
    {"ib_read_bw", Operation::read, false},
    {"ib_send_bw", Operation::send, false},
    {"ib_atomic_bw", Operation::fetch_add, false},
    {"ib_write_lat", Operation::write, true},
    {"ib_read_lat", Operation::read, true},
    {"ib_send_lat", Operation::send, true},
    {"ib_atomic_lat", Operation::fetch_add, true},
});

}  // namespace rdmascope::compat::perftest
