#pragma once

#include <infiniband/verbs.h>

/// EFA's SRD, as an RC QP underneath. The Nth that the client makes ready is joined to the server's
/// Nth, so both ends must be on one host and share a log.
namespace rdmascope::test_device::efa {

/// Whether the QP that is being made is the one underneath.
bool is_making_srd();
bool is_srd(const ibv_qp& qp);
void forget(const ibv_qp& qp);
/// ibv_modify_qp, for a QP of the type IBV_QPT_DRIVER.
int modify_srd(ibv_qp& qp, const ibv_qp_attr& attr, int mask);
void note_address(const ibv_ah* ah, const ibv_ah_attr& attr);

}  // namespace rdmascope::test_device::efa
