#pragma once

#include "objects.h"

namespace rdmascope::adapter {

/// `kind` is an MLX5_CQE_* opcode, and `counter` names the WQE. Only an error has a syndrome.
mlx5_cqe64 completion_of(const Qp& qp, uint8_t kind, uint16_t counter, uint8_t opcode = 0,
                         uint8_t syndrome = 0);

/// Up to 32 bytes may travel in the CQE. libmlx5 then copies them to their place with the CPU.
bool scatter_to_cqe(const Extents& data, mlx5_cqe64& cqe);

void push(Cq& cq, const mlx5_cqe64& cqe, bool is_solicited);

/// Takes the request for an event that is in the CQ's doorbell record, if that is a new one.
void arm(Cq& cq);

}  // namespace rdmascope::adapter
