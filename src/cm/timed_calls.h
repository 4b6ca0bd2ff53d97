#pragma once

#include "cm/link.h"
#include "cm/qp_numbers.h"
#include "cm/step_recorder.h"
#include "cm/transitions.h"

namespace rdmascope::cm {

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
  verbs::Cq offset_cover_;
};

}  // namespace rdmascope::cm
