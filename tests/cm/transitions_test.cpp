#include <gtest/gtest.h>

#include "cm/timed_calls.h"

namespace rdmascope::cm {
namespace {

TEST(Transitions, TheActiveSideOverInfiniBandAndRoce) {
  EXPECT_EQ(transition(State::resolving_address, RDMA_CM_EVENT_ADDR_RESOLVED),
            (Transition{Action::finish_step, State::address_resolved}));
  EXPECT_EQ(transition(State::resolving_route, RDMA_CM_EVENT_ROUTE_RESOLVED),
            (Transition{Action::finish_step, State::route_resolved}));
  EXPECT_EQ(transition(State::connecting, RDMA_CM_EVENT_CONNECT_RESPONSE),
            (Transition{Action::finish_handshake, State::established}));
  EXPECT_EQ(transition(State::disconnecting, RDMA_CM_EVENT_DISCONNECTED),
            (Transition{Action::finish_step, State::disconnected}));
}

TEST(Transitions, IwarpIsEstablishedWithoutAResponse) {
  EXPECT_EQ(transition(State::connecting, RDMA_CM_EVENT_ESTABLISHED),
            (Transition{Action::finish_step, State::established}));
}

TEST(Transitions, OnlyResolvingIsRetried) {
  EXPECT_EQ(transition(State::resolving_address, RDMA_CM_EVENT_ADDR_ERROR).action,
            Action::retry_step);
  EXPECT_EQ(transition(State::resolving_route, RDMA_CM_EVENT_ROUTE_ERROR).action,
            Action::retry_step);
  for (const auto event :
       {RDMA_CM_EVENT_REJECTED, RDMA_CM_EVENT_UNREACHABLE, RDMA_CM_EVENT_CONNECT_ERROR}) {
    EXPECT_EQ(transition(State::connecting, event).action, Action::fail);
    EXPECT_EQ(transition(State::accepting, event).action, Action::fail);
  }
}

TEST(Transitions, ADisconnectMayOvertakeTheHandshakeOnThePassiveSideAlone) {
  EXPECT_EQ(transition(State::accepting, RDMA_CM_EVENT_DISCONNECTED),
            (Transition{Action::answer_disconnect, State::disconnected}));
  EXPECT_EQ(transition(State::connecting, RDMA_CM_EVENT_DISCONNECTED).action, Action::fail);
}

TEST(Transitions, ALateEventCannotReviveAFailedConnection) {
  for (int event = 0; event <= RDMA_CM_EVENT_TIMEWAIT_EXIT; ++event) {
    EXPECT_EQ(transition(State::failed, static_cast<rdma_cm_event_type>(event)),
              (Transition{Action::ignore, State::failed}));
  }
}

}  // namespace
}  // namespace rdmascope::cm
