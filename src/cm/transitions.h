#pragma once

#include <rdma/rdma_cma.h>

#include <cstdint>

// A connection's state machine, on either side. It touches no device.
namespace rdmascope::cm {

enum class State : uint8_t {
  // The active side. Each call that it makes leads to the next of these.
  fresh,
  created,
  bound,
  resolving_address,
  address_resolved,
  resolving_route,
  route_resolved,
  qp_created,
  qp_initialised,
  connecting,
  // The passive side.
  accepting,
  // Both.
  established,
  disconnecting,
  disconnected,
  failed,
};

enum class Action : uint8_t {
  ignore,
  finish_step,        // the awaited answer came
  retry_step,         // resolve again, if retries are left
  finish_handshake,   // move the QP to RTS, then rdma_establish
  answer_disconnect,  // the peer disconnects first
  fail,
};

struct Transition {
  Action action;
  State next;

  bool operator==(const Transition&) const = default;
};

constexpr Transition transition(State state, rdma_cm_event_type event) {
  const Transition failure{Action::fail, State::failed};
  const Transition disconnect{Action::answer_disconnect, State::disconnected};
  const auto awaits = [&](rdma_cm_event_type wanted, State next) {
    return event == wanted ? Transition{Action::finish_step, next} : failure;
  };
  if (event == RDMA_CM_EVENT_TIMEWAIT_EXIT) return {Action::ignore, state};
  switch (state) {
    case State::resolving_address:
      if (event == RDMA_CM_EVENT_ADDR_ERROR) return {Action::retry_step, state};
      return awaits(RDMA_CM_EVENT_ADDR_RESOLVED, State::address_resolved);
    case State::resolving_route:
      if (event == RDMA_CM_EVENT_ROUTE_ERROR) return {Action::retry_step, state};
      return awaits(RDMA_CM_EVENT_ROUTE_RESOLVED, State::route_resolved);
    case State::connecting:
      if (event == RDMA_CM_EVENT_CONNECT_RESPONSE)
        return {Action::finish_handshake, State::established};
      // iWARP and datagrams have no response of their own.
      return awaits(RDMA_CM_EVENT_ESTABLISHED, State::established);
    case State::accepting:
      // Only an established peer can disconnect, and that can overtake the handshake's last
      // message, which the kernel then drops.
      if (event == RDMA_CM_EVENT_DISCONNECTED) return disconnect;
      return awaits(RDMA_CM_EVENT_ESTABLISHED, State::established);
    case State::established: return event == RDMA_CM_EVENT_DISCONNECTED ? disconnect : failure;
    case State::disconnecting: return awaits(RDMA_CM_EVENT_DISCONNECTED, State::disconnected);
    case State::disconnected:
    case State::failed: return {Action::ignore, state};
    default: return failure;
  }
}

}  // namespace rdmascope::cm
