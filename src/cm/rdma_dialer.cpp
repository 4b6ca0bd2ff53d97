#include "cm/rdma_dialer.h"

#include <cstring>

#include "cm/events.h"
#include "verbs/newer_calls.h"

namespace rdmascope::cm {

RdmaDialer::RdmaDialer(const host::Address& source, const host::Address& destination,
                       size_t capacity, const LinkSettings& settings, QpSupplier& supplier,
                       const Stop& stop)
    : Dialer(capacity, settings.timeout, true, stop),
      source_(source.with_port(0).in_port_space(settings.port_space)),
      destinations_{destination.in_port_space(settings.port_space)},
      events_(stop),
      anchor_(create_id(events_.channel(), settings.port_space)),
      calls_(settings, supplier, capacity, recorder(), stop),
      connections_(capacity) {
  // librdmacm opens the device and allocates a PD with a device's first id, and frees that with
  // its last. The anchor takes both off the clock.
  bind_id(*anchor_, source_, ("bind to " + source_.host()).c_str());
  if (anchor_->verbs != nullptr) calls_.prepare(*anchor_->verbs);
}

RdmaDialer::~RdmaDialer() {
  for (Connection& connection : connections_) calls_.discard(connection);
}

void RdmaDialer::spread_over(std::vector<host::Address> destinations) {
  destinations_ = std::move(destinations);
  for (host::Address& address : destinations_)
    address = address.in_port_space(calls_.settings().port_space);
}

void RdmaDialer::create(size_t slot) {
  rdma_cm_id* id = nullptr;
  time_first(slot, "rdma_create_id", [&] {
    return rdma_create_id(&events_.channel(), &id, context_for(slot), calls_.settings().port_space);
  });
  connections_[slot] = {.id = Id(id), .slot = slot, .serial = serial(slot)};
  calls_.set_options(*id);
}

int RdmaDialer::resolve(const Connection& connection) const {
  const auto milliseconds = static_cast<int>(calls_.settings().resolve_timeout / 1ms);
  const host::Address& destination = destinations_[connection.slot % destinations_.size()];
  return connection.state == State::resolving_address
             ? rdma_resolve_addr(connection.id.get(), source_.get(), destination.get(),
                                 milliseconds)
             : rdma_resolve_route(connection.id.get(), milliseconds);
}

void RdmaDialer::request(Connection& connection) {
  rdma_conn_param parameters = calls_.parameters(connection, calls_.settings().read_depth);
  if (source_.is_gid() && parameters.private_data_len > 0) {
    std::memcpy(&padded_private_data_[kGidRequestPadding], parameters.private_data,
                parameters.private_data_len);
    parameters.private_data = padded_private_data_.data();
    parameters.private_data_len += kGidRequestPadding;
  }
  begin_step(connection.slot, Step::cm_connect, "rdma_connect",
             [&] { return connect(connection, parameters); });
  if (recorder().traces(connection.serial)) {
    recorder().note_client_port(connection.serial,
                                source_.is_gid() ? trace_name_of(parameters)
                                                 : ntohs(rdma_get_src_port(connection.id.get())));
  }
}

int RdmaDialer::connect(Connection& connection, rdma_conn_param& parameters) {
  for (int tries = 1; rdma_connect(connection.id.get(), &parameters) != 0; ++tries) {
    if (tries == kPortTries || !is_tcp_port_taken(*connection.id, errno)) return -1;
    move_to_another_port(connection);
    count_retry();
  }
  return 0;
}

// An id without a channel waits for its own events, each for at most the timeout that it is given.
void RdmaDialer::move_to_another_port(Connection& connection) {
  constexpr const char* kAction = "move a connection to a free TCP port";
  const auto milliseconds = static_cast<int>(calls_.settings().resolve_timeout / 1ms);
  rdma_cm_id* made = nullptr;
  verbs::require(
      rdma_create_id(nullptr, &made, context_for(connection.slot), calls_.settings().port_space),
      kAction, "rdma_create_id");
  Id id(made);
  calls_.set_options(*id);
  verbs::require(
      rdma_resolve_addr(made, source_.get(), rdma_get_peer_addr(connection.id.get()), milliseconds),
      kAction, "rdma_resolve_addr");
  verbs::require(rdma_resolve_route(made, milliseconds), kAction, "rdma_resolve_route");
  verbs::require(rdma_migrate_id(made, &events_.channel()), kAction, "rdma_migrate_id");
  connection.id = std::move(id);
}

// Flattened, as are both sides' handle_event: a step is a few dozen instructions around its call.
[[gnu::flatten]] void RdmaDialer::take_step(size_t slot) {
  Connection& connection = connections_[slot];
  if (connection.state == State::fresh) create(slot);
  connection.state = static_cast<State>(static_cast<uint8_t>(connection.state) + 1);
  connection.retries = 0;
  switch (connection.state) {
    case State::bound:
      recorder().time(Step::bind_addr, connection.serial, "rdma_bind_addr",
                      [&] { return rdma_bind_addr(connection.id.get(), source_.get()); });
      break;
    case State::resolving_address:
      begin_step(slot, Step::resolve_addr, "rdma_resolve_addr",
                 [&] { return resolve(connection); });
      break;
    case State::resolving_route:
      begin_step(slot, Step::resolve_route, "rdma_resolve_route",
                 [&] { return resolve(connection); });
      break;
    case State::qp_created: calls_.create_qp(connection); break;
    case State::qp_initialised: calls_.initialise_qp(connection); break;
    case State::connecting: request(connection); break;
    default: break;
  }
}

void RdmaDialer::start_disconnect(size_t slot) {
  Connection& connection = connections_[slot];
  connection.state = State::disconnecting;
  if (calls_.is_datagram()) {
    mark_ended(slot);
  } else {
    begin_step(slot, Step::disconnect, "rdma_disconnect",
               [&] { return rdma_disconnect(connection.id.get()); });
  }
}

void RdmaDialer::destroy(size_t slot) {
  Connection& connection = connections_[slot];
  const Finally clear([&] { calls_.discard(connection); });
  calls_.destroy_id(connection);
}

void RdmaDialer::retry(Connection& connection, const Event& event) {
  if (connection.retries++ >= calls_.settings().resolve_retries || resolve(connection) != 0) {
    throw Error(fault_of(event.type, event.status));
  }
  count_retry();
}

void RdmaDialer::react(Connection& connection, const Event& event) {
  const size_t slot = connection.slot;
  auto [action, next] = transition(connection.state, event.type);
  // A disconnect that the kernel gave up on ends with the same event, and an error.
  if (action == Action::finish_step && event.status < 0) action = Action::fail;
  connection.state = next;
  switch (action) {
    case Action::ignore: break;
    case Action::retry_step: retry(connection, event); break;
    case Action::finish_step:
      if (next == State::established) {
        calls_.supplier().on_event(slot, event);
        calls_.supplier().connected(slot);
      }
      finish_step(slot, event.stamp);
      break;
    case Action::finish_handshake:
      calls_.supplier().on_event(slot, event);
      calls_.start_qp(connection,
                      std::min(calls_.settings().read_depth, event.param.conn.initiator_depth));
      finish_step(slot, recorder().time(Step::establish, connection.serial, "rdma_establish", [&] {
        return verbs::newer::kEstablish(connection.id.get());
      }));
      calls_.supplier().connected(slot);
      break;
    case Action::answer_disconnect:
      rdma_disconnect(connection.id.get());
      if (calls_.settings().server_hangs_up) {
        mark_ended(slot);
        break;
      }
      [[fallthrough]];
    case Action::fail: fail(slot, fault_of(event.type, event.status), event.status >= 0); break;
  }
}

[[gnu::flatten]] std::optional<size_t> RdmaDialer::handle_event(MaxWait max_wait) {
  if (!events_.next(max_wait, event_)) return {};
  const std::optional<size_t> slot = event_.slot();
  if (!slot) return {};
  try {
    react(connections_[*slot], event_);
  } catch (const Error&) {
    fail_with_exception(*slot);
  }
  return slot;
}

}  // namespace rdmascope::cm
