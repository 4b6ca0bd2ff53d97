#include "wire/channel.h"

#include <fmt/format.h>
#include <netinet/tcp.h>
#include <sys/epoll.h>

namespace rdmascope::wire {
namespace {

constexpr size_t kMostUnread = 65'536;
constexpr uint64_t kMostUnreadAtFullSize = 4;
constexpr Duration kSendWaitAfterSignal = 500ms;

bool wait_once(int descriptor, short events, Duration longest) {
  pollfd watched{descriptor, events, 0};
  const timespec wait = to_timespec(longest);
  return ppoll(&watched, 1, &wait, nullptr) > 0;
}

// Looking at every timer takes time, so with many channels it is done less punctually.
constexpr Duration kPauseForEachChannel = 5us;

void watch_for_input(const Descriptor& set, int descriptor) {
  epoll_event event{.events = EPOLLIN, .data = {.fd = descriptor}};
  if (!set || epoll_ctl(set.get(), EPOLL_CTL_ADD, descriptor, &event) != 0)
    throw call_error("could not watch a control connection", set ? "epoll_ctl" : "epoll_create1");
}

/// The answer to an abort, from an end whose link is down.
struct Outage {
  Fault reason;
  MESSAGE("outage", reason)
};

}  // namespace

ChannelReader::ChannelReader(Use use)
    : use_(use),
      shared_arrival_(use == Use::one_receiver ? std::make_shared<Descriptor>(make_event())
                                               : nullptr) {
  sockets_ = Descriptor(epoll_create1(EPOLL_CLOEXEC));
  watch_for_input(sockets_, wake_.get());
  thread_ = std::jthread([this](const std::stop_token& closing) { run(closing); });
}

ChannelReader::~ChannelReader() {
  thread_.request_stop();
  raise_event(wake_.get());
}

std::shared_ptr<const Descriptor> ChannelReader::arrival_event() const {
  return shared_arrival_ ? shared_arrival_ : std::make_shared<Descriptor>(make_event());
}

void ChannelReader::add(Channel& channel) {
  {
    const std::lock_guard lock(mutex_);
    if (use_ != Use::receivers_read) watch_for_input(sockets_, channel.socket_.get());
    channels_[channel.socket_.get()] = &channel;
  }
  look_within(use_ == Use::receivers_read ? std::min(channel.heartbeat_period(), kBetweenLateReads)
                                          : channel.heartbeat_period());
}

void ChannelReader::remove(Channel& channel) {
  const std::lock_guard lock(mutex_);
  forget(channel);
}

void ChannelReader::forget(Channel& channel) {
  if (channels_.erase(channel.socket_.get()) > 0 && use_ != Use::receivers_read)
    epoll_ctl(sockets_.get(), EPOLL_CTL_DEL, channel.socket_.get(), nullptr);
}

void ChannelReader::look_within(Duration wait) {
  const std::lock_guard lock(mutex_);
  if (next_look_.remaining() <= wait) return;
  next_look_ = Deadline::after(wait);
  raise_event(wake_.get());
}

void ChannelReader::look_at_timers() {
  Duration pause = 2s;
  std::vector<Channel*> broken;
  for (const auto& [socket, channel] : channels_) {
    if (use_ == Use::receivers_read) {
      pause = std::min(pause, kBetweenLateReads);
      channel->read(Channel::Wakes::receiver);
    }
    if (const auto until_due = channel->keep_time()) {
      pause = std::min(pause, *until_due);
    } else {
      broken.push_back(channel);
    }
  }
  for (Channel* channel : broken) forget(*channel);
  next_look_ = Deadline::after(std::max(pause, kPauseForEachChannel * std::ssize(channels_)));
}

void ChannelReader::run(const std::stop_token& closing) {
  std::array<epoll_event, 64> events{};
  for (Duration pause{}; !closing.stop_requested();) {
    const auto milliseconds = std::chrono::ceil<std::chrono::milliseconds>(pause).count();
    const int ready =
        epoll_wait(sockets_.get(), events.data(), events.size(), static_cast<int>(milliseconds));
    const std::lock_guard lock(mutex_);
    for (const epoll_event& event :
         std::span(events).first(static_cast<size_t>(std::max(ready, 0)))) {
      if (event.data.fd == wake_.get()) clear_event(wake_.get());
      const auto entry = channels_.find(event.data.fd);
      if (entry != channels_.end() && !entry->second->read(Channel::Wakes::receiver))
        forget(*entry->second);
    }
    if (next_look_.expired()) look_at_timers();
    pause = next_look_.remaining();
  }
}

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

void Channel::deliver(Message message, size_t bytes, Wakes wakes) {
  if (message.is<Refusal>()) {
    Fault reason = message.as<Refusal>().reason;
    // The peer's signal or command line is not this end's, and must not set its exit code.
    if (reason.kind != FaultKind::unsupported) reason.kind = FaultKind::failed;
    throw Error(reason);
  }
  if (message.is<Abort>() && look_for_outage_) {
    if (const auto fault = look_for_outage_()) send_if_free(frame_of(Outage{*fault}));
  }
  const std::lock_guard lock(mutex_);
  if (message.is<Outage>()) {
    told_outage_ = message.as<Outage>().reason;
    told_outage_->kind = FaultKind::failed;
    return;
  }
  if (message.type == kAside) {
    if (aside_listener_) aside_listener_(message);
    return;
  }
  if (message.is<Abort>()) stop_watcher({.kind = FaultKind::stopped_by_peer});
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

void Channel::send_frame(std::string_view frame, int flags) {
  if (const auto reason = failure()) throw Error(*reason);
  const std::lock_guard lock(sending_);
  write_all(frame, flags);
}

void Channel::send_quietly(std::string_view frame) {
  const std::lock_guard lock(sending_);
  try {
    write_all(frame);
  } catch (const Error&) {
    return;  // It is this channel's failure() now.
  }
}

std::optional<Message> Channel::take() {
  const std::lock_guard lock(mutex_);
  if (inbox_.empty()) {
    if (failure_) throw Error(*failure_);
    is_awaited_ = true;
    if (std::exchange(has_raised_arrival_, false) ||
        reader_->use_ == ChannelReader::Use::one_receiver)
      clear_event(arrived_->get());
    return {};
  }
  std::optional<Message> message(std::in_place, std::move(inbox_.front().message));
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

std::optional<Message> Channel::receive_until(Deadline deadline, const Stop& stop) {
  do {
    if (auto message = take()) return message;
  } while (await_arrival(deadline, &stop) && !deadline.expired());
  return take();
}

std::optional<Message> Channel::receive_regardless(Deadline deadline) {
  while (true) {
    if (auto message = take()) return message;
    if (deadline.expired()) return {};
    await_arrival(deadline, nullptr);
  }
}

std::optional<Message> Channel::skip_to(std::string_view type, Deadline deadline) {
  // What has come by the deadline counts, and the inbox has a limit.
  for (size_t late = 0; late < kMostUnread; late += deadline.expired() ? 1 : 0) {
    auto message = receive_regardless(deadline);
    if (!message || message->type == type) return message;
  }
  return {};
}

Message Channel::receive(std::string_view type, const Stop& stop) {
  while (true) {
    if (auto message = try_receive(type)) return std::move(*message);
    // The reader's own deadline ends this, once the heartbeats stop.
    await_arrival(Deadline::after(timeout_), &stop);
  }
}

std::optional<Message> Channel::try_receive(std::string_view type) {
  std::optional<Message> message = take();
  if (!message) return {};
  const std::string& received = message->type;
  if (received == type) return message;
  if (message->is<Abort>()) throw Error({.kind = FaultKind::stopped_by_peer});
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
    if (unread.message.is<Abort>()) stop_watcher({.kind = FaultKind::stopped_by_peer});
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

}  // namespace rdmascope::wire
