#include "cm/rdma_acceptor.h"

#include "base/units.h"
#include "cm/events.h"

namespace rdmascope::cm {

RdmaAcceptor::RdmaAcceptor(const host::Address& address, size_t capacity, int backlog,
                           const LinkSettings& settings, QpSupplier& supplier, const Stop& stop)
    : Acceptor(stop),
      is_by_gid_(address.is_gid()),
      events_(stop),
      calls_(settings, supplier, capacity, recorder_, stop),
      connections_(capacity),
      free_slots_(capacity) {
  listen(address.in_port_space(settings.port_space), backlog);
}

void RdmaAcceptor::listen(const host::Address& address, int backlog) {
  const std::string action = "listen on " + address.text();
  for (int tries = 1;; ++tries) {
    listener_ = create_id(events_.channel(), calls_.settings().port_space);
    calls_.set_options(*listener_);  // requests inherit them
    bind_id(*listener_, address, action.c_str(), CallKind::listens);
    if (listener_->verbs != nullptr) calls_.prepare(*listener_->verbs);
    const int returned = rdma_listen(listener_.get(), backlog);
    if (returned != 0 && address.port() == 0 && tries < kPortTries &&
        is_tcp_port_taken(*listener_, errno))
      continue;
    return verbs::require(returned, action.c_str(), {"rdma_listen", CallKind::listens});
  }
}

RdmaAcceptor::~RdmaAcceptor() {
  for (Connection& connection : connections_) calls_.discard(connection);
}

template <typename Work>
bool RdmaAcceptor::counting_failure(Work work) {
  try {
    work();
    return true;
  } catch (const Error& error) {
    stop_.check();
    Fault fault = error.fault();
    if (fault.step.empty()) fault.step = name_of(Step::accept);
    recorder_.add_fault(std::move(fault));
    return false;
  }
}

[[gnu::flatten]] bool RdmaAcceptor::handle_event(MaxWait max_wait) {
  if (!events_.next(max_wait, event_)) return false;
  if (event_.type == RDMA_CM_EVENT_CONNECT_REQUEST) {
    if (is_by_gid_) event_.drop_private_bytes(kGidRequestPadding);
    take_request(event_);
  } else if (const auto slot = event_.slot()) {
    react(connections_[*slot], event_);
  }
  return true;
}

void RdmaAcceptor::take_request(const Event& request) {
  Connection arrival{
      .id = Id(request.id), .serial = counts_.requested++, .state = State::accepting};
  Connection* connection = &arrival;
  const bool is_accepted = counting_failure([&] {
    if (free_slots_.empty()) {
      throw Error(
          {.message = "refused a connection",
           .cause = "this end expected only " + format_count(connections_.size(), "connection"),
           .remedy = "start both ends with the same count"});
    }
    arrival.slot = free_slots_.take();
    arrival.id->context = context_for(arrival.slot);
    connection = &(connections_[arrival.slot] = std::move(arrival));
    accept(*connection, request);
  });
  if (is_accepted) return;
  recorder_[Step::request_to_accept].fail();
  ++counts_.failed;
  rdma_reject(request.id, nullptr, 0);
  connection->state = State::failed;
  if (connection != &arrival) release(*connection);
}

void RdmaAcceptor::accept(Connection& connection, const Event& request) {
  if (recorder_.traces(connection.serial)) {
    recorder_.note_client_port(connection.serial, is_by_gid_
                                                      ? trace_name_of(request.param.conn)
                                                      : ntohs(rdma_get_dst_port(request.id)));
  }
  calls_.supplier().on_event(connection.slot, request);
  calls_.create_qp(connection);
  calls_.initialise_qp(connection);
  uint8_t read_depth = 0;
  if (!calls_.is_datagram()) {
    read_depth = std::min({calls_.settings().read_depth, request.param.conn.initiator_depth,
                           request.param.conn.responder_resources});
    calls_.start_qp(connection, read_depth);
  }
  rdma_conn_param parameters = calls_.parameters(connection, read_depth);
  connection.step_start = recorder_.time(Step::accept, connection.serial, "rdma_accept",
                                         [&] { return rdma_accept(request.id, &parameters); });
  recorder_.record(Step::request_to_accept, connection.serial, request.stamp,
                   connection.step_start);
  calls_.supplier().connected(connection.slot);
  if (calls_.is_datagram()) {
    connection.state = State::disconnected;
    ++counts_.established;
    ++counts_.ended;
  }
}

void RdmaAcceptor::react(Connection& connection, const Event& event) {
  const auto [action, next] = transition(connection.state, event.type);
  if (action == Action::ignore) return;
  if (action == Action::fail || event.status < 0) {
    fail(connection, fault_of(event.type, event.status));
  } else if (next == State::established) {
    recorder_.record(Step::accept_to_established, connection.serial, connection.step_start,
                     event.stamp);
    ++counts_.established;
    connection.state = next;
    return;
  } else {
    if (action == Action::answer_disconnect) {
      if (connection.state == State::accepting) ++counts_.established;  // with no event to time
      counting_failure([&] {
        recorder_.time(Step::disconnect, connection.serial, "rdma_disconnect",
                       [&] { return rdma_disconnect(event.id); });
      });
    } else {
      recorder_.record(Step::disconnect, connection.serial, connection.step_start, event.stamp);
    }
    ++counts_.ended;
    connection.state = next;
  }
  if (releases_at_once_) release(connection);
}

void RdmaAcceptor::fail(Connection& connection, Fault fault) {
  const bool was_accepting = connection.state == State::accepting;
  const Step step = was_accepting ? Step::accept_to_established : Step::disconnect;
  ++(was_accepting ? counts_.failed : counts_.ended);
  recorder_[step].fail();
  fault.step = name_of(step);
  recorder_.add_fault(std::move(fault));
  connection.state = State::failed;
}

void RdmaAcceptor::disconnect_all() {
  for (Connection& connection : connections_) {
    if (connection.state != State::established) continue;
    connection.state = State::disconnecting;
    connection.step_start = Clock::now();
    if (rdma_disconnect(connection.id.get()) != 0) {
      fail(connection,
           StepRecorder::step_error(Step::disconnect, "rdma_disconnect", errno).fault());
    }
  }
}

void RdmaAcceptor::expire_requests() {
  for (Connection& connection : connections_) {
    if (connection.state == State::accepting) {
      fail(connection, silence_fault(Step::accept_to_established, calls_.settings().timeout, true));
    }
  }
}

void RdmaAcceptor::release(Connection& connection) {
  free_slots_.give_back(connection.slot);
  counting_failure([&] { calls_.destroy_qp(connection); });
  counting_failure([&] { calls_.destroy_id(connection); });
  calls_.discard(connection);
}

void RdmaAcceptor::release_all() {
  for (Connection& connection : connections_) {
    stop_.check();
    if (connection.state == State::established || connection.state == State::disconnecting) {
      fail(connection, silence_fault(Step::disconnect, calls_.settings().timeout, true));
    }
    counting_failure([&] { calls_.destroy_qp(connection); });
  }
  for (Connection& connection : connections_) {
    stop_.check();
    if (connection.id) release(connection);
  }
  free_slots_ = FreeSlots(connections_.size());
}

}  // namespace rdmascope::cm
