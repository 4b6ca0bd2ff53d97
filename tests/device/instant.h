#pragma once

#include <infiniband/verbs.h>

/// Completes work as it is posted, moving no data, which leaves a tool's own cost per message.
/// Every instruction here is counted against the tool. A CQ and its QPs belong to one thread.
namespace rdmascope::test_device::instant {

void install(ibv_context_ops& ops);
bool is_on(const ibv_context& context);

/// `extended` is the same object, if it was created in the extended form, or null.
void add_cq(ibv_cq& cq, ibv_cq_ex* extended);
void remove_cq(ibv_cq& cq);
void add_srq(ibv_srq& srq);
void remove_srq(ibv_srq& srq);
void add_qp(ibv_qp& qp, ibv_qp_ex* extended, bool signal_all);

}  // namespace rdmascope::test_device::instant
