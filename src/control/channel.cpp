#include "control/channel.h"

#include <fmt/format.h>

#include <array>

#include "base/fault_json.h"

namespace rdmascope::control {
namespace {

constexpr size_t kMostUnread = 65'536;
constexpr uint64_t kMostUnreadAtFullSize = 4;
constexpr Duration kPatienceAfterSignal = 500ms;

bool wait_once(int descriptor, short events, Duration longest, int other = -1) {
  std::array<pollfd, 2> watched{{{descriptor, events, 0}, {other, POLLIN, 0}}};
  const timespec wait = to_timespec(longest);
  return ppoll(watched.data(), watched.size(), &wait, nullptr) > 0 && watched[0].revents != 0;
}

}  // namespace

Channel::Channel(Descriptor socket, std::string peer_name, Duration timeout, MessageLimits limits,
                 const Interrupt& interrupt)
    : socket_(std::move(socket)),
      peer_name_(std::move(peer_name)),
      interrupt_(interrupt),
      peer_address_(host::Address::remote_end(socket_.get())),
      timeout_(timeout),
      most_unread_bytes_(limits.bytes * kMostUnreadAtFullSize),
      decoder_(limits),
      pump_([this] { pump(); }) {}

Channel::~Channel() {
  closing_ = true;
  raise_event(wake_pump_.get());
  pump_.join();
}

void Channel::pump() {
  using Steady = std::chrono::steady_clock;
  auto last_heard = Steady::now();
  auto last_beat = last_heard;
  try {
    while (!closing_) {
      const Duration timeout = timeout_;
      const auto next_beat = last_beat + std::min<Duration>(timeout / 4, 2s);
      const Duration pause = std::min<Duration>(
          std::min(next_beat, last_heard + timeout) - Steady::now(), ring_alarm());
      if (wait_once(socket_.get(), POLLIN, std::max(pause, 0ns), wake_pump_.get())) {
        if (read_available()) last_heard = Steady::now();
      } else if (Steady::now() >= last_heard + timeout_.load()) {
        throw Error(silent());
      } else {
        clear_event(wake_pump_.get());
      }
      if (Steady::now() >= next_beat) {
        send_heartbeat();
        last_beat = Steady::now();
      }
    }
  } catch (const std::exception&) {
    fail(current_fault());
  }
}

// Gives the time until it is due.
Duration Channel::ring_alarm() {
  const std::lock_guard lock(mutex_);
  if (!alarm_) return Duration::max();
  if (!alarm_->deadline.expired()) return alarm_->deadline.remaining();
  if (watcher_ != nullptr) watcher_->request(alarm_->reason);
  return Duration::max();
}

bool Channel::read_available() {
  std::array<char, 16 * kKiB> bytes{};
  const ssize_t count = recv(socket_.get(), bytes.data(), bytes.size(), 0);
  if (count < 0 && (errno == EAGAIN || errno == EINTR)) return false;
  if (count <= 0)
    throw Error(lost("it closed the control connection: it ended, crashed or was killed"));
  decoder_.feed({bytes.data(), static_cast<size_t>(count)});
  size_t before = decoder_.pending().size();
  while (auto message = decoder_.next()) {
    const size_t after = decoder_.pending().size();
    deliver(std::move(*message), std::exchange(before, after) - after);
  }
  return true;
}

void Channel::deliver(Json message, size_t bytes) {
  if (message["type"] == "refusal") {
    Fault reason = fault_from_json(message.at("reason"));
    // The peer's signal or command line is not this end's, and must not set its exit code.
    if (reason.kind != FaultKind::unsupported) reason.kind = FaultKind::failed;
    throw Error(reason);
  }
  const std::lock_guard lock(mutex_);
  if (message["type"] == "abort") {
    if (watcher_ != nullptr) watcher_->request({.kind = FaultKind::stopped_by_peer});
  }
  if (inbox_.size() >= kMostUnread || unread_bytes_ > most_unread_bytes_)
    throw Error(lost("it sends messages that nobody asked for"));
  unread_bytes_ += bytes;
  inbox_.push_back({std::move(message), bytes});
  raise_event(arrived_.get());
}

void Channel::send_heartbeat() {
  // A send under way is a sign of life already, and reading must not wait for it.
  const std::unique_lock lock(sending_, std::try_to_lock);
  if (lock && wait_once(socket_.get(), POLLOUT, 0ns)) write_all(heartbeat_frame());
}

void Channel::write_all(std::string_view bytes) {
  Deadline deadline = Deadline::after(timeout_);
  while (!bytes.empty()) {
    const ssize_t sent = ::send(socket_.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL);
    if (sent > 0) {
      bytes.remove_prefix(static_cast<size_t>(sent));
      deadline = Deadline::after(timeout_);
    } else if (errno != EAGAIN && errno != EINTR) {
      return;  // The reader reports the hang-up, after any reason that the peer gave for it.
    } else if (const auto reason = failure()) {
      throw Error(*reason);
    } else if (!wait_once(socket_.get(), POLLOUT,
                          std::min(deadline.remaining(), kPatienceAfterSignal)) &&
               (deadline.expired() || interrupt_.is_raised())) {
      fail(lost("it takes no more messages: it is stopped, or the link to it is down"));
    }
  }
}

void Channel::send(std::string_view type, Json body) {
  if (const auto reason = failure()) throw Error(*reason);
  body["type"] = type;
  const std::lock_guard lock(sending_);
  write_all(encode_frame(body));
}

void Channel::send_quietly(std::string_view type, Json body) {
  body["type"] = type;
  const std::lock_guard lock(sending_);
  try {
    write_all(encode_frame(body));
  } catch (const Error&) {
    return;  // It is this channel's failure() now.
  }
}

void Channel::abort_run() { send_quietly("abort", {}); }

void Channel::refuse(const Fault& reason) {
  send_quietly("refusal", {{"reason", fault_to_json(reason)}});
}

std::optional<Json> Channel::take() {
  const std::lock_guard lock(mutex_);
  if (inbox_.empty()) {
    if (failure_) throw Error(*failure_);
    clear_event(arrived_.get());
    return {};
  }
  std::optional<Json> message(std::in_place, std::move(inbox_.front().message));
  unread_bytes_ -= inbox_.front().bytes;
  inbox_.pop_front();
  return message;
}

std::optional<Json> Channel::receive_until(Deadline deadline, const Stop& stop) {
  do {
    if (auto message = take()) return message;
  } while (stop.wait_for(arrived_.get(), deadline));
  return {};
}

std::optional<Json> Channel::receive_regardless(Deadline deadline) {
  while (true) {
    if (auto message = take()) return message;
    if (deadline.expired()) return {};
    wait_once(arrived_.get(), POLLIN, deadline.remaining());
  }
}

Json Channel::receive(std::string_view type, const Stop& stop) {
  std::optional<Json> message;
  // The pump's own deadline ends this, once the heartbeats stop.
  while (!message) message = receive_until(Deadline::after(timeout_), stop);
  const std::string received = (*message)["type"];
  if (received == type) return std::move(*message);
  if (received == "abort") throw Error({.kind = FaultKind::stopped_by_peer});
  const Fault fault{
      .message = "the two ends are out of step",
      .cause = fmt::format("{} sent '{:.40}' where '{}' was due", peer_name_, received, type),
      .remedy = "use the same version of rdmascope on both ends",
      .step = "control"};
  refuse(fault);
  fail(fault);
  throw Error(fault);
}

void Channel::barrier(std::string_view name, const Stop& stop) {
  send(name);
  receive(name, stop);
}

void Channel::watch(Stop* stop) {
  const std::lock_guard lock(mutex_);
  watcher_ = stop;
  if (stop == nullptr) return;
  if (failure_) stop->request(*failure_);
  if (alarm_ && alarm_->deadline.expired()) stop->request(alarm_->reason);
  for (const Unread& unread : inbox_) {
    if (unread.message["type"] == "abort") stop->request({.kind = FaultKind::stopped_by_peer});
  }
}

void Channel::stop_run_at(Deadline deadline, Fault reason) {
  const std::lock_guard lock(mutex_);
  alarm_ = {deadline, std::move(reason)};
  raise_event(wake_pump_.get());
}

void Channel::set_timeout(Duration timeout) {
  timeout_ = timeout;
  raise_event(wake_pump_.get());
}

std::optional<Fault> Channel::failure() const {
  const std::lock_guard lock(mutex_);
  return failure_;
}

void Channel::fail(Fault reason) {
  const std::lock_guard lock(mutex_);
  if (!failure_) failure_ = std::move(reason);
  if (watcher_ != nullptr) watcher_->request(*failure_);
  raise_event(arrived_.get());
}

Fault Channel::lost(std::string cause) const {
  return {.message = "lost " + peer_name_,
          .call = "recv",
          .call_kind = CallKind::receives,
          .cause = std::move(cause),
          .remedy = "see that it still runs, and read its output; then run again",
          .step = "control"};
}

Fault Channel::silent() const {
  Fault fault =
      lost(fmt::format("it has been silent for {}: it is stopped, or the link to it is down",
                       format_duration(timeout_)));
  fault.remedy = "check the peer's process and the link; on an overloaded host raise --timeout";
  return fault;
}

}  // namespace rdmascope::control
