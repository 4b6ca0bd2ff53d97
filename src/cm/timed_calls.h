#pragma once

#include <rdma/rdma_cma.h>

#include <cstdint>
#include <vector>

#include "base/handle.h"
#include "cm/link.h"
#include "cm/step_recorder.h"

// A connection's state machine, on either side. It touches no device.

namespace rdmascope::cm {

/// Made-up QP numbers that no other rdmascope on this host is using: a clash would read as a stale
/// connection and take down the live one. They lie in the upper half of the 24-bit range, since
/// devices count real ones up from the bottom.
class QpNumbers {
 public:
  explicit QpNumbers(size_t count);

  uint32_t operator[](size_t index) const {
    return blocks_[index / kBlockSize].first + static_cast<uint32_t>(index % kBlockSize);
  }

 private:
  static constexpr uint32_t kBlockSize = 4096;

  struct Block {
    uint32_t first;
    Descriptor claim;
  };
  std::vector<Block> blocks_;
};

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

/// One connection, on either side.
struct Connection {
  Id id;
  ibv_qp* qp = nullptr;  // the supplier's
  size_t slot = 0;
  Serial serial = 0;
  uint64_t step_start = 0;  // of the step that awaits an event
  uint32_t retries = 0;
  State state = State::fresh;
  bool has_qp = false;  // a real or a mimicked one
};

/// The timed calls that both sides make. Each throws when it fails.
class TimedCalls {
 public:
  TimedCalls(const LinkSettings& settings, QpSupplier& supplier, size_t capacity,
             StepRecorder& recorder, const Stop& stop);

  const LinkSettings& settings() const { return settings_; }
  QpSupplier& supplier() const { return supplier_; }
  bool is_datagram() const { return settings_.port_space == RDMA_PS_UDP; }

  void prepare(ibv_context& device);
  /// The TOS and the acknowledgement timeout, if they were asked for.
  void set_options(rdma_cm_id& id) const;
  void create_qp(Connection& connection);
  void initialise_qp(Connection& connection);
  /// Through RTR to RTS.
  void start_qp(Connection& connection, uint8_t read_depth);
  /// For the request or its acceptance, which then also offers the QP's ECE if that is wanted.
  rdma_conn_param parameters(const Connection& connection, uint8_t read_depth) const;
  void destroy_qp(Connection& connection);
  void destroy_id(Connection& connection);
  /// Both, untimed and unchecked.
  void discard(Connection& connection);

 private:
  void move_qp(Connection& connection, ibv_qp_state state, Step query, Step modify,
               uint8_t read_depth);
  void adjust(ibv_qp_attr& attributes, int& mask, const ibv_qp& qp, uint8_t read_depth) const;
  void mimic(Step step, const Connection& connection);

  LinkSettings settings_;
  QpSupplier& supplier_;
  StepRecorder& recorder_;
  const Stop& stop_;
  QpNumbers numbers_;
  ibv_context* prepared_ = nullptr;
  uint8_t retries_ = 0;
  verbs::Cq offset_cover_;
};

}  // namespace rdmascope::cm
