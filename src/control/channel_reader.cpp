#include "control/channel_reader.h"

#include <sys/epoll.h>

#include <array>
#include <span>
#include <vector>

#include "control/channel.h"

namespace rdmascope::control {
namespace {

// Looking at every timer takes time, so with many channels it is done less punctually.
constexpr Duration kPauseForEachChannel = 5us;

void watch_for_input(const Descriptor& set, int descriptor) {
  epoll_event event{.events = EPOLLIN, .data = {.fd = descriptor}};
  if (!set || epoll_ctl(set.get(), EPOLL_CTL_ADD, descriptor, &event) != 0)
    throw call_error("could not watch a control connection", set ? "epoll_ctl" : "epoll_create1");
}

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

}  // namespace rdmascope::control
