#include "diagnosis/root_cause.h"

#include <gmock/gmock.h>

#include "cm/events.h"
#include "datapath/completion_fault.h"
#include "diagnosis/explain.h"
#include "ports/open_port.h"

namespace rdmascope::diagnosis {
namespace {

result::Result failed_with(const std::vector<Fault>& faults) {
  result::Result result;
  for (const Fault& fault : faults) result.add_error(explain(fault));
  return result;
}

Fault from_the_server(Fault fault) {
  fault.side = "server";
  return decode<Fault>(encode(fault));
}

TEST(RootCause, ARemovalReplacesItsEffectsAndNothingElse) {
  result::Result result = failed_with({cm::fault_of(RDMA_CM_EVENT_DISCONNECTED, 0),
                                       cm::silence_fault(cm::Step::cm_connect, 1s, true),
                                       call_fault("could not make a QP", calls::kCreateQp, EIO),
                                       unsupported_error("there is no device", "c", "r").fault(),
                                       {.message = "message 5 is corrupt"},
                                       call_fault("could not register", calls::kRegMr, ENOMEM),
                                       from_the_server(removal_fault("rxe1")),
                                       cm::fault_of(RDMA_CM_EVENT_DEVICE_REMOVAL, 0)});
  attribute_effects(result);
  std::vector<std::string> messages;
  for (const Fault& fault : result.errors) messages.push_back(fault.message);
  EXPECT_THAT(messages, testing::ElementsAre("the device was removed", "message 5 is corrupt",
                                             "could not register"));
  EXPECT_EQ(result.status, result::Status::failed);
  EXPECT_TRUE(result.errors.front().is_fatal);
}

TEST(RootCause, ThePeersOutageExplainsThisEndsSilence) {
  const Fault outage = outage_fault("mlx5_0:1", "", true);
  result::Result result = failed_with({datapath::silence_fault("completion", 1s),
                                       call_fault("could not register", calls::kRegMr, ENOMEM),
                                       from_the_server(outage)});
  reconcile_errors(result);
  EXPECT_EQ(result.errors.at(0).cause, outage.cause);
  EXPECT_TRUE(result.errors.at(0).is_own_timeout());
  EXPECT_NE(result.errors.at(1).cause, outage.cause);
}

TEST(RootCause, AnOutageThatTheServerOutlastedExplainsAnUnansweredRequest) {
  Fault flap = outage_fault("mlx5_0:1", "", false);
  flap.is_fatal = false;
  for (const bool has_flapped : {true, false}) {
    result::Result result = failed_with({cm::silence_fault(cm::Step::cm_connect, 1s, true)});
    if (has_flapped) result.add_error(from_the_server(flap));
    reconcile_errors(result);
    EXPECT_EQ(result.errors.at(0).symptom, has_flapped ? Symptom::link_down : Symptom::no_answer);
  }
}

TEST(RootCause, OnlyTrafficThatPassedRulesOutTheSetUp) {
  for (const uint64_t messages : {0, 5}) {
    result::Result result = failed_with({datapath::silence_fault("completion", 1s)});
    result.set(kCompleted, 1);
    result.set(kMessages, messages);
    reconcile_errors(result);
    EXPECT_EQ(result.errors.at(0).cause.starts_with("RDMA packets passed at first"), messages > 0);
  }
}

}  // namespace
}  // namespace rdmascope::diagnosis
