#include <gtest/gtest.h>

#include "cm/events.h"
#include "diagnosis/explain.h"

namespace rdmascope::cm {
namespace {

std::string cause_of(Call call, int error_number) {
  return diagnosis::explain(call_fault("failed", call, error_number)).cause;
}

// The stand-ins try again on this errno, so that a client may start before its server.
TEST(Faults, OnlyAMissingListenerIsARefusal) {
  EXPECT_EQ(fault_of(RDMA_CM_EVENT_REJECTED, 8).error_number, ECONNREFUSED);
  EXPECT_EQ(fault_of(RDMA_CM_EVENT_REJECTED, -ECONNREFUSED).error_number, ECONNREFUSED);
  EXPECT_EQ(fault_of(RDMA_CM_EVENT_REJECTED, 28).error_number, 0);
  EXPECT_EQ(fault_of(RDMA_CM_EVENT_UNREACHABLE, 8).error_number, 0);
}

TEST(Faults, ARejectionIsNotALostLink) {
  EXPECT_FALSE(diagnosis::is_link_down(fault_of(RDMA_CM_EVENT_REJECTED, 8)));
  EXPECT_TRUE(diagnosis::is_link_down(fault_of(RDMA_CM_EVENT_ADDR_ERROR, -EHOSTUNREACH)));
  EXPECT_TRUE(diagnosis::is_link_down(silence_fault(Step::cm_connect, 1s, true)));
}

TEST(Faults, ACallsKindDecidesItsDiagnosis) {
  EXPECT_EQ(cause_of({"rdma_bind_addr", CallKind::listens}, EADDRINUSE),
            "another program listens on that port");
  EXPECT_TRUE(cause_of("rdma_bind_addr", EADDRINUSE).ends_with("source ports are used up"));
  EXPECT_TRUE(cause_of(calls::kCreateQp, EINVAL).ends_with("max_qp_wr"));
  EXPECT_TRUE(cause_of(calls::kOpenDevice, ENOENT).ends_with("(RLIMIT_NOFILE)"));
  EXPECT_EQ(cause_of(calls::kCreateEventChannel, ENOENT).ends_with("is missing"),
            diagnosis::cm_node_error() != 0);
}

}  // namespace
}  // namespace rdmascope::cm
