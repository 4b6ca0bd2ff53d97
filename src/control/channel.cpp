#include "control/channel.h"

#include <fmt/format.h>
#include <netinet/tcp.h>

#include <array>

#include "base/fault_json.h"

namespace rdmascope::control {
namespace {

constexpr size_t kMostUnread = 65'536;
constexpr uint64_t kMostUnreadAtFullSize = 4;
constexpr Duration kSendWaitAfterSignal = 500ms;

/// The messages that the channel itself acts on.
enum class Notice { none, abort, refusal, interval, outage };
NLOHMANN_JSON_SERIALIZE_ENUM(Notice, {{Notice::none, nullptr},
                                      {Notice::abort, "abort"},
                                      {Notice::refusal, "refusal"},
                                      {Notice::interval, "interval"},
                                      {Notice::outage, "outage"}})

Notice notice_in(const Json& message) { return message.at("type").get<Notice>(); }

bool wait_once(int descriptor, short events, Duration longest) {
  pollfd watched{descriptor, events, 0};
  const timespec wait = to_timespec(longest);
  return ppoll(&watched, 1, &wait, nullptr) > 0;
}

}  // namespace

Channel::Channel(Descriptor socket, std::string peer_name, Duration timeout, MessageLimits limits,
                 const Interrupt& interrupt, std::shared_ptr<ChannelReader> reader)
    : socket_(std::move(socket)),
      peer_name_(std::move(peer_name)),
      interrupt_(interrupt),
      peer_address_(host::Address::remote_end(socket_.get())),
      timeout_(timeout),
      most_unread_bytes_(limits.bytes * kMostUnreadAtFullSize),
      reader_(reader ? std::move(reader) : std::make_shared<ChannelReader>()),
      arrived_(reader_->arrival_event()),
      decoder_(limits) {
  reader_->add(*this);
}

bool Channel::read(Wakes wakes) {
  const std::lock_guard lock(reading_);
  if (failure()) return false;
  try {
    read_available(wakes);
    return true;
  } catch (const std::exception&) {
    fail(current_fault());
    return false;
  }
}

std::optional<Duration> Channel::keep_time() {
  const std::lock_guard lock(reading_);
  if (failure()) return {};
  try {
    silence_ = silence_.with_wait(timeout_);
    // This process may have been the one that was stopped.
    if (silence_.expired() && !read_available(Wakes::receiver)) {
      if (const auto fault = outage()) throw Error(*fault);
      throw Error(
          lost(fmt::format("it has been silent for {}: it is stopped, or the link to it is down",
                           format_duration(timeout_)),
               "check the peer's process and the link; on an overloaded host raise --timeout"));
    }
    // A little early will do, so that the heartbeats of many channels come to fall together.
    heartbeat_ = heartbeat_.with_wait(heartbeat_period());
    if (heartbeat_.remaining() < heartbeat_period() / 4) {
      send_if_free(heartbeat_frame());
      heartbeat_.renew();
    }
    return std::min({silence_.remaining(), heartbeat_.remaining(), enforce_time_limit()});
  } catch (const std::exception&) {
    fail(current_fault());
    return {};
  }
}

// Gives the time until it is due.
Duration Channel::enforce_time_limit() {
  const std::lock_guard lock(mutex_);
  if (!time_limit_) return Duration::max();
  if (!time_limit_->deadline.expired()) return time_limit_->deadline.remaining();
  stop_watcher(time_limit_->reason);
  return Duration::max();
}

bool Channel::read_available(Wakes wakes) {
  std::array<char, 16 * kKiB> bytes;  // NOLINT(*-member-init): only what recv fills is read
  const ssize_t count = recv(socket_.get(), bytes.data(), bytes.size(), 0);
  if (count < 0 && (errno == EAGAIN || errno == EINTR)) return false;
  if (count <= 0)
    throw Error(lost("it closed the control connection: it ended, crashed or was killed"));
  silence_.renew();
  decoder_.feed({bytes.data(), static_cast<size_t>(count)});
  size_t before = decoder_.pending().size();
  while (auto message = decoder_.next()) {
    const size_t after = decoder_.pending().size();
    deliver(std::move(*message), std::exchange(before, after) - after, wakes);
  }
  return true;
}

void Channel::deliver(Json message, size_t bytes, Wakes wakes) {
  const Notice notice = notice_in(message);
  if (notice == Notice::refusal) {
    Fault reason = fault_from_wire(message.at("reason"));
    // The peer's signal or command line is not this end's, and must not set its exit code.
    if (reason.kind != FaultKind::unsupported) reason.kind = FaultKind::failed;
    throw Error(reason);
  }
  if (notice == Notice::abort && look_for_outage_) {
    if (const auto fault = look_for_outage_())
      send_if_free(encode_frame("outage", {{"reason", fault_to_wire(*fault)}}));
  }
  const std::lock_guard lock(mutex_);
  if (notice == Notice::outage) {
    told_outage_ = fault_from_wire(message.at("reason"));
    told_outage_->kind = FaultKind::failed;
    return;
  }
  if (notice == Notice::interval) {
    if (interval_listener_) interval_listener_(message);
    return;
  }
  if (notice == Notice::abort) stop_watcher({.kind = FaultKind::stopped_by_peer});
  if (inbox_.size() >= kMostUnread || unread_bytes_ > most_unread_bytes_)
    throw Error(lost("it sends messages that nobody asked for"));
  unread_bytes_ += bytes;
  inbox_.push_back({std::move(message), bytes});
  if (!std::exchange(is_awaited_, false) || wakes == Wakes::nobody) return;
  has_raised_arrival_ = true;
  raise_event(arrived_->get());
}

// Reading must not wait for a send, and one that is under way is a sign of life already.
void Channel::send_if_free(std::string_view frame) {
  const std::unique_lock lock(sending_, std::try_to_lock);
  if (lock && wait_once(socket_.get(), POLLOUT, 0ns)) write_all(frame);
}

void Channel::write_all(std::string_view bytes, int flags) {
  Deadline deadline = Deadline::after(timeout_);
  while (!bytes.empty()) {
    const ssize_t sent = ::send(socket_.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL | flags);
    if (sent > 0) {
      bytes.remove_prefix(static_cast<size_t>(sent));
      deadline.renew();
    } else if (errno != EAGAIN && errno != EINTR) {
      return;  // The reader reports the hang-up, after any reason that the peer gave for it.
    } else if (const auto reason = failure()) {
      throw Error(*reason);
    } else if (!wait_once(socket_.get(), POLLOUT,
                          std::min(deadline.remaining(), kSendWaitAfterSignal)) &&
               (deadline.expired() || interrupt_.is_raised())) {
      fail(lost("it takes no more messages: it is stopped, or the link to it is down"));
    }
  }
}

void Channel::send(std::string_view type, const Json& body) {
  if (const auto reason = failure()) throw Error(*reason);
  const std::lock_guard lock(sending_);
  write_all(encode_frame(type, body));
}

void Channel::send_ahead(std::string_view type, const Json& body) {
  if (const auto reason = failure()) throw Error(*reason);
  const std::lock_guard lock(sending_);
  write_all(encode_frame(type, body), MSG_MORE);
}

void Channel::send_quietly(std::string_view type, const Json& body) {
  const std::lock_guard lock(sending_);
  try {
    write_all(encode_frame(type, body));
  } catch (const Error&) {
    return;  // It is this channel's failure() now.
  }
}

void Channel::refuse(const Fault& reason) {
  send_quietly("refusal", {{"reason", fault_to_wire(reason)}});
}

std::optional<Json> Channel::take() {
  const std::lock_guard lock(mutex_);
  if (inbox_.empty()) {
    if (failure_) throw Error(*failure_);
    is_awaited_ = true;
    if (std::exchange(has_raised_arrival_, false) ||
        reader_->use_ == ChannelReader::Use::one_receiver)
      clear_event(arrived_->get());
    return {};
  }
  std::optional<Json> message(std::in_place, std::move(inbox_.front().message));
  unread_bytes_ -= inbox_.front().bytes;
  inbox_.pop_front();
  return message;
}

bool Channel::await_arrival(Deadline deadline, const Stop* stop) {
  const bool reads = reader_->use_ == ChannelReader::Use::receivers_read;
  std::array<pollfd, 4> watched{
      {{reads ? socket_.get() : -1, POLLIN, 0}, {arrived_->get(), POLLIN, 0}, {-1}, {-1}}};
  if (stop != nullptr) {
    stop->check();
    std::ranges::copy(stop->stop_events(), &watched[2]);
  }
  const timespec wait = to_timespec(deadline.remaining());
  const int ready = ppoll(watched.data(), watched.size(), &wait, nullptr);
  if (watched[0].revents != 0) read(Wakes::nobody);
  return ready != 0;
}

std::optional<Json> Channel::receive_until(Deadline deadline, const Stop& stop) {
  do {
    if (auto message = take()) return message;
  } while (await_arrival(deadline, &stop) && !deadline.expired());
  return take();
}

std::optional<Json> Channel::receive_regardless(Deadline deadline) {
  while (true) {
    if (auto message = take()) return message;
    if (deadline.expired()) return {};
    await_arrival(deadline, nullptr);
  }
}

std::optional<Json> Channel::skip_to(std::string_view type, Deadline deadline) {
  // What has come by the deadline counts, and the inbox has a limit.
  for (size_t late = 0; late < kMostUnread; late += deadline.expired() ? 1 : 0) {
    auto message = receive_regardless(deadline);
    if (!message || message->at("type") == type) return message;
  }
  return {};
}

Json Channel::receive(std::string_view type, const Stop& stop) {
  while (true) {
    if (auto message = try_receive(type)) return std::move(*message);
    // The reader's own deadline ends this, once the heartbeats stop.
    await_arrival(Deadline::after(timeout_), &stop);
  }
}

std::optional<Json> Channel::try_receive(std::string_view type) {
  std::optional<Json> message = take();
  if (!message) return {};
  const std::string received = message->at("type");
  if (received == type) return message;
  if (notice_in(*message) == Notice::abort) throw Error({.kind = FaultKind::stopped_by_peer});
  const Fault fault = control_fault(
      {.message = "the two ends are out of step",
       .cause = fmt::format("{} sent '{:.40}' where '{}' was due", peer_name_, received, type),
       .remedy = kSameVersion});
  refuse(fault);
  fail(fault);
  throw Error(fault);
}

void Channel::watch(Stop* stop) {
  const std::lock_guard lock(mutex_);
  watcher_ = stop;
  told_outage_.reset();
  if (failure_) stop_watcher(*failure_);
  if (time_limit_ && time_limit_->deadline.expired()) stop_watcher(time_limit_->reason);
  for (const Unread& unread : inbox_) {
    if (notice_in(unread.message) == Notice::abort)
      stop_watcher({.kind = FaultKind::stopped_by_peer});
  }
}

void Channel::stop_run_at(Deadline deadline, Fault reason) {
  {
    const std::lock_guard lock(mutex_);
    time_limit_ = {deadline, std::move(reason)};
  }
  reader_->look_within(deadline.remaining());
}

void Channel::fail(Fault reason) {
  const std::lock_guard lock(mutex_);
  if (!failure_) failure_ = std::move(reason);
  stop_watcher(*failure_);
  raise_event(arrived_->get());
}

std::optional<Fault> Channel::outage() const {
  if (const std::lock_guard lock(mutex_); told_outage_) return told_outage_;
  // The kernel of a process that is stopped, or stuck, still acknowledges.
  constexpr uint32_t kLongerThanOneLossMs = 400;
  tcp_info state{};
  socklen_t size = sizeof state;
  if (getsockopt(socket_.get(), IPPROTO_TCP, TCP_INFO, &state, &size) != 0 ||
      state.tcpi_retransmits + state.tcpi_probes == 0 ||
      state.tcpi_last_ack_recv < kLongerThanOneLossMs)
    return {};
  Fault fault =
      lost("its host has stopped answering even TCP: a link on the way is down, or that host is",
           "ping that host; see ip link on both, and the switch's log; then run again");
  fault.symptom = Symptom::host_unreachable;
  return fault;
}

Fault Channel::lost(std::string cause, const char* remedy) const {
  return control_fault({.message = "lost " + peer_name_,
                        .call = "recv",
                        .call_kind = CallKind::receives,
                        .cause = std::move(cause),
                        .remedy = remedy});
}

}  // namespace rdmascope::control
