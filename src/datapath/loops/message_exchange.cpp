#include "datapath/loops/message_exchange.h"

#include <algorithm>
#include <array>

#include "base/units.h"
#include "datapath/completion_fault.h"

namespace rdmascope::datapath {
namespace {

// The messages that a connection has in flight each way.
uint32_t window_for(const MessageExchange::Shape& shape) {
  constexpr uint64_t kBudget = 16 * kMiB;
  constexpr uint64_t kWidest = 32;
  if (!shape.transport->is_ordered) return 1;
  const uint64_t fitting = kBudget / std::max<uint64_t>(shape.connections * shape.size, 1);
  return static_cast<uint32_t>(std::clamp<uint64_t>(std::min(fitting, shape.messages), 1, kWidest));
}

uint64_t region_bytes(const MessageExchange::Shape& shape) {
  return uint64_t{shape.size} * (shape.verifies ? shape.connections * window_for(shape) : 1);
}

}  // namespace

MessageExchange::MessageExchange(const Shape& shape, const Stop& stop)
    : shape_(shape), stop_(stop), window_(window_for(shape)), connections_(shape.connections) {
  for (size_t slot = 0; slot < connections_.size(); ++slot) {
    connections_[slot].index = static_cast<uint32_t>(slot);
  }
}

uint64_t MessageExchange::memory_bytes(const Shape& shape) { return 2 * region_bytes(shape); }

void MessageExchange::prepare(ibv_context& device) {
  if (completions_) return;
  ibv_device_attr limits{};
  verbs::require(ibv_query_device(&device, &limits), "read the device's limits",
                 "ibv_query_device");
  const auto deepest = static_cast<uint64_t>(std::min(limits.max_qp_wr, limits.max_cqe / 2));
  receive_depth_ = shape_.verifies
                       ? window_
                       : static_cast<uint32_t>(std::clamp<uint64_t>(shape_.messages, 1, deepest));
  memory::require_memory(region_bytes(shape_), 2, {});
  if (!pd_) pd_ = verbs::allocate_pd(device);
  outgoing_.emplace(*pd_, region_bytes(shape_), 0, stop_);
  incoming_.emplace(*pd_, region_bytes(shape_), IBV_ACCESS_LOCAL_WRITE, stop_);
  completions_.emplace(
      device, limits.max_cqe,
      CompletionQueues::Demand{
          .qps = connections_.size(), .entries_per_qp = window_ + receive_depth_, .sleeps = true});
}

ibv_qp* MessageExchange::create(size_t slot, rdma_cm_id& id) {
  if (id.verbs != context()) {
    throw Error({.message = "a connection came through a second device",
                 .cause = "all of them must use the same one",
                 .remedy = "bind to one address"});
  }
  return connections_[slot].qp = verbs::try_create_qp(*pd_, shape_of_qp(slot));
}

verbs::QpShape MessageExchange::shape_of_qp(size_t slot) const {
  return {.type = shape_.transport->qp_type,
          .cq = &completions_->for_qp(slot),
          .send_depth = window_,
          .receive_depth = receive_depth_,
          .operations = shape_.transport->flags_for_sends()};
}

void MessageExchange::join(
    ibv_context& device, const Route& route,
    const std::function<std::vector<uint32_t>(std::vector<uint32_t>)>& swap) {
  prepare(device);
  ah_ = route.create_ah(*pd_);
  std::vector<uint32_t> numbers;
  for (size_t slot = 0; slot < connections_.size(); ++slot) {
    stop_.check();
    ibv_qp& qp = *joined_.emplace_back(verbs::create_qp(*pd_, shape_of_qp(slot)));
    route.join(qp, 0);
    initialised(slot, qp);
    numbers.push_back(qp.qp_num);
  }
  numbers = swap(std::move(numbers));
  for (size_t slot = 0; Connection & connection : connections_) {
    connection.qp = joined_[slot].get();
    connection.destination = {
        .qp_number = numbers.at(slot++), .ah = ah_.get(), .qkey = kDatagramKey};
    connection.is_connected = true;
  }
}

int MessageExchange::destroy(size_t slot, ibv_qp& qp) {
  const int returned = ibv_destroy_qp(&qp);
  if (returned != 0) return returned;
  connections_[slot].qp = nullptr;
  connections_[slot].is_connected = false;
  end(connections_[slot]);
  return 0;
}

Slots MessageExchange::slots_of(const Region& region, size_t slot) const {
  if (!shape_.verifies) return region.slots(0, 0);
  return region.slots(uint64_t{shape_.size} * window_ * slot, shape_.size);
}

void MessageExchange::initialised(size_t slot, ibv_qp& qp) {
  if (shape_.messages == 0) return;
  connections_[slot]
      .receives
      .emplace(&qp, nullptr,
               ReceiveQueue::Shape{.qp_index = static_cast<uint32_t>(slot),
                                   .depth = receive_depth_,
                                   // Soft-iWARP refuses a receive without a range.
                                   .bytes = std::max(shape_.size, 1U),
                                   .slots = slots_of(*incoming_, slot),
                                   .keeps_data = shape_.verifies})
      .post_all();
}

std::string_view MessageExchange::private_data(size_t slot) {
  private_data_ = shape_.verifies ? encode_index(connections_[slot].index) : "";
  return private_data_;
}

void MessageExchange::on_event(size_t slot, const cm::Event& event) {
  if (shape_.side == Side::client || !shape_.verifies) return;
  const uint32_t index = decode_index(event.private_data());
  if (index >= connections_.size())
    throw protocol_error("a request names no connection of this run");
  connections_[slot].index = index;
}

void MessageExchange::keep_only(std::string_view is_up) {
  for (Connection& connection : connections_) {
    if (is_up.at(connection.index) != '1') connection.is_connected = false;
  }
}

void MessageExchange::discard_completions() {
  std::array<ibv_wc, 32> completions{};
  while (completions_ && !completions_->poll(completions).empty()) continue;
}

void MessageExchange::run(bool sends_first, Duration timeout,
                          const std::function<void()>& while_idle) {
  sends_first_ = sends_first;
  for (size_t slot = 0; slot < connections_.size(); ++slot) {
    Connection& connection = connections_[slot];
    if (!connection.is_connected) continue;
    stop_.check();
    connection.is_running = true;
    ++running_;
    connection.sender.emplace(*connection.qp,
                              Sender::Shape{.qp_index = static_cast<uint32_t>(slot),
                                            .size = shape_.size,
                                            .depth = window_,
                                            .is_slotted = shape_.verifies,
                                            .is_built = shape_.transport->needs_builder},
                              slots_of(*outgoing_, slot), connection.destination);
    connection.sender->begin(shape_.messages, 0);
    send_more(connection);
  }
  std::array<ibv_wc, 32> completions{};
  for (Deadline silence = Deadline::after(timeout); running_ > 0;) {
    stop_.check();
    const auto found = completions_->poll(completions);
    for (const ibv_wc& completion : found) take(completion);
    if (!found.empty()) {
      silence.renew();
      continue;
    }
    if (silence.expired()) throw Error(silence_fault("message or completion", timeout));
    completions_->sleep(Deadline::after(100ms), stop_);
    if (while_idle) while_idle();
  }
}

void MessageExchange::take(const ibv_wc& completion) {
  const WorkId id{completion.wr_id};
  Connection& connection = connections_[id.qp_index()];
  if (!connection.is_running) return;
  if (completion.status != IBV_WC_SUCCESS) {
    Fault fault = completion_fault(completion, id.is_receive() ? "a receive" : "a SEND");
    fault.step = "exchange";
    failures_.add_error(std::move(fault));
    connection.has_failed = true;
    end(connection);
    return;
  }
  if (id.is_receive()) {
    receive(connection, id.qp_index(), completion);
  } else {
    connection.sender->window().complete(id.freed());
  }
  send_more(connection);
}

void MessageExchange::receive(Connection& connection, size_t slot, const ibv_wc& completion) {
  const uint32_t place = WorkId{completion.wr_id}.slot();
  const MessageId message{other(shape_.side), shape_.first_index + connection.index,
                          connection.received++};
  ++received_;
  const bool is_intact =
      verifier_.check_length(completion.byte_len, shape_.size, message) &&
      (!shape_.verifies ||
       verifier_.check({slots_of(*incoming_, slot).at(place), shape_.size}, message));
  if (!is_intact) connection.has_failed = true;
  if (connection.received + receive_depth_ <= shape_.messages) connection.receives->repost(place);
}

// A SEND that finds no receive ends an iWARP connection. Each end posts a receive again before it
// sends, so what has come from the peer shows how many it has.
uint64_t MessageExchange::sendable(const Connection& connection) const {
  if (!sends_first_) return std::min(shape_.messages, connection.received);
  // The original ucmatose posts them all beforehand, and answers only after the last message.
  if (!shape_.verifies) return shape_.messages;
  return std::min(shape_.messages, connection.received + receive_depth_);
}

void MessageExchange::send_more(Connection& connection) {
  Sender& sender = *connection.sender;
  const uint64_t due = sendable(connection);
  for (; connection.posted < due && sender.window().room() > 0; ++connection.posted) {
    const uint64_t place = connection.posted % window_;
    if (shape_.verifies) {
      verifier_.fill({sender.slots().at(place), shape_.size},
                     {shape_.side, shape_.first_index + connection.index, connection.posted});
    }
    sender.set_next_number(place);
    sender.post_batch(1);
  }
  if (sender.window().is_done() && connection.received >= shape_.messages) {
    connection.is_done = true;
    end(connection);
  }
}

void MessageExchange::end(Connection& connection) {
  if (std::exchange(connection.is_running, false)) --running_;
}

uint64_t MessageExchange::failed() const {
  return static_cast<uint64_t>(std::ranges::count(connections_, true, &Connection::has_failed));
}

std::vector<bool> MessageExchange::passed() const {
  std::vector<bool> passed(connections_.size());
  for (const Connection& connection : connections_) {
    if (connection.is_done && !connection.has_failed) passed[connection.index] = true;
  }
  return passed;
}

}  // namespace rdmascope::datapath
