#include "base/fault_json.h"

#include <gtest/gtest.h>

namespace rdmascope {
namespace {

TEST(FaultJson, OnlyTheWireCarriesTheErrnoAndTheKindOfCall) {
  const Fault fault = call_fault("could not register", calls::kRegMr, ENOMEM);
  const Fault received = fault_from_wire(fault_to_wire(fault));
  EXPECT_EQ(received.error_number, ENOMEM);
  EXPECT_EQ(received.call_kind, CallKind::registers_memory);
  EXPECT_EQ(fault_to_json(received), fault_to_json(fault));
  EXPECT_FALSE(fault_to_json(fault).contains("error_number"));
  EXPECT_FALSE(fault_to_json(fault).contains("call_kind"));
}

TEST(FaultJson, APeersTimeoutIsNotThisEnds) {
  const Fault timeout = call_fault("no completion", calls::kPollCq, ETIMEDOUT);
  EXPECT_TRUE(has_timeout({timeout}));
  EXPECT_FALSE(has_timeout({fault_from_wire(fault_to_wire(timeout))}));
}

TEST(FaultJson, AnOlderPeersStepSaysWhetherItIsFatal) {
  EXPECT_TRUE(fault_from_wire({{"step", "control"}}).is_fatal);
  EXPECT_TRUE(fault_from_wire({{"step", "device"}}).is_fatal);
  EXPECT_FALSE(fault_from_wire({{"step", "round_trip"}}).is_fatal);
}

}  // namespace
}  // namespace rdmascope
