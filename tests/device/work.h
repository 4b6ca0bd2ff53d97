#pragma once

#include <infiniband/verbs.h>

/// Follows every work request from its post to its completion, on its way through the provider:
/// to plant faults in it and, in strict mode, to hold it to the rules of hardware.
namespace rdmascope::test_device::work {

void install(ibv_context_ops& ops);

void add_cq(ibv_cq& cq, int entries);
void remove_cq(ibv_cq& cq);
void count_event(ibv_cq& cq);

void add_srq(ibv_srq& srq, uint32_t slots);
void remove_srq(ibv_srq& srq);

void add_qp(ibv_qp& qp, const ibv_qp_cap& capacity, bool signal_all, uint64_t send_ops);
void note_modified(ibv_qp& qp, const ibv_qp_attr& attr, int mask);
void remove_qp(ibv_qp& qp);
ibv_qp_cap capacity(ibv_qp& qp);
/// The `IBV_QP_EX_WITH_*` flags that the QP was created with.
uint64_t send_ops(ibv_qp& qp);

}  // namespace rdmascope::test_device::work
