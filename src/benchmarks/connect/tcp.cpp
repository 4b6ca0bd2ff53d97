#include "benchmarks/connect/tcp.h"

#include "wire/socket.h"

namespace rdmascope::benchmarks::connect {
namespace {

using cm::SlotState;
using cm::Step;

constexpr uint64_t kListenerTag = ~uint64_t{0};

void set_tos(int socket, int family, std::optional<uint8_t> tos) {
  if (!tos) return;
  const int value = *tos;
  const bool is_ipv4 = family == AF_INET;
  verbs::require(setsockopt(socket, is_ipv4 ? IPPROTO_IP : IPPROTO_IPV6,
                            is_ipv4 ? IP_TOS : IPV6_TCLASS, &value, sizeof value),
                 "set --tos", "setsockopt");
}

uint16_t port_or_zero(const std::optional<host::Address>& address) {
  return address ? address->port() : 0;
}

}  // namespace

std::optional<epoll_event> Poller::next(cm::MaxWait max_wait) {
  if (taken_ >= count_) {
    // epoll_wait counts in milliseconds, which is too coarse for pacing.
    if (max_wait > 0ns && !stop_.wait_for(set_.get(), Deadline::after(max_wait.value_or(0ns))))
      return {};
    taken_ = 0;
    count_ = epoll_wait(set_.get(), fetched_.data(), static_cast<int>(fetched_.size()),
                        max_wait ? 0 : 100);
    if (count_ <= 0) return {};
  }
  return fetched_.at(static_cast<size_t>(taken_++));
}

TcpDialer::TcpDialer(const host::Address& source, const host::Address& destination, size_t capacity,
                     const cm::LinkSettings& settings, const Stop& stop)
    : Dialer(capacity, settings.timeout, false, stop),
      source_(source.with_port(0)),
      destination_(destination),
      tos_(settings.path.tos),
      server_hangs_up_(settings.server_hangs_up),
      poller_(stop),
      sockets_(capacity) {}

void TcpDialer::create(size_t slot) {
  Descriptor& descriptor = sockets_[slot].descriptor;
  time_first(slot, "socket", [&] {
    descriptor =
        Descriptor(socket(source_.family(), SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
    return descriptor ? 0 : -1;
  });
  set_tos(descriptor.get(), source_.family(), tos_);
}

void TcpDialer::request(size_t slot) {
  const int socket = sockets_[slot].descriptor.get();
  begin_step(slot, Step::cm_connect, "connect", [&] {
    if (::connect(socket, destination_.get(), destination_.size()) != 0 && errno != EINPROGRESS)
      return -1;
    return poller_.add(socket, EPOLLOUT | EPOLLRDHUP | EPOLLET, tag_of(slot));
  });
  if (recorder().traces(serial(slot)))
    recorder().note_client_port(serial(slot), port_or_zero(host::Address::local_end(socket)));
}

void TcpDialer::take_step(size_t slot) {
  Socket& entry = sockets_[slot];
  if (!entry.descriptor) {
    create(slot);
  } else if (!std::exchange(entry.is_bound, true)) {
    recorder().time(Step::bind_addr, serial(slot), "bind",
                    [&] { return bind(entry.descriptor.get(), source_.get(), source_.size()); });
  } else {
    request(slot);
  }
}

void TcpDialer::start_disconnect(size_t slot) {
  begin_step(slot, Step::disconnect, "shutdown",
             [&] { return shutdown(sockets_[slot].descriptor.get(), SHUT_WR); });
}

void TcpDialer::destroy(size_t slot) {
  Socket entry = std::exchange(sockets_[slot], {});
  if (entry.descriptor)
    recorder().time(Step::destroy_id, serial(slot), "close",
                    [&] { return close(entry.descriptor.release()); });
}

std::optional<size_t> TcpDialer::handle_event(cm::MaxWait max_wait) {
  const auto event = poller_.next(max_wait);
  if (!event) return {};
  const uint64_t stamp = Clock::now();
  const size_t slot = static_cast<uint32_t>(event->data.u64);
  if (event->data.u64 != tag_of(slot)) return slot;
  const bool has_ended = (event->events & (EPOLLERR | EPOLLHUP | EPOLLRDHUP)) != 0;
  if (state(slot) == (has_ended ? SlotState::disconnecting : SlotState::waiting)) {
    finish_step(slot, stamp);
  } else if (has_ended && server_hangs_up_ && (event->events & EPOLLERR) == 0) {
    if (state(slot) == SlotState::waiting) finish_step(slot, stamp);
    if (state(slot) == SlotState::established) mark_ended(slot);
  } else if (has_ended &&
             (state(slot) == SlotState::waiting || state(slot) == SlotState::established)) {
    int reason = 0;
    socklen_t size = sizeof reason;
    getsockopt(sockets_[slot].descriptor.get(), SOL_SOCKET, SO_ERROR, &reason, &size);
    fail(slot, call_fault("the connection failed", "connect", reason == 0 ? ECONNRESET : reason),
         reason != ETIMEDOUT);
  }
  return slot;
}

TcpAcceptor::TcpAcceptor(const host::Address& address, size_t capacity, int backlog,
                         const cm::LinkSettings& settings, const Stop& stop)
    : Acceptor(stop),
      listener_(wire::listen_on(address, backlog)),
      poller_(stop),
      sockets_(capacity),
      free_slots_(capacity) {
  // Accepted sockets inherit both. Closing with a reset leaves no port in TIME_WAIT, where the
  // next batch would run out of them.
  set_tos(listener_.get(), address.family(), settings.path.tos);
  const linger reset{.l_onoff = 1, .l_linger = 0};
  setsockopt(listener_.get(), SOL_SOCKET, SO_LINGER, &reset, sizeof reset);
  verbs::require(poller_.add(listener_.get(), EPOLLIN, kListenerTag), "watch the listener",
                 "epoll_ctl");
}

uint16_t TcpAcceptor::port() const { return wire::port_of(listener_); }

void TcpAcceptor::accept() {
  const uint64_t start = Clock::now();
  Descriptor socket(accept4(listener_.get(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC));
  const uint64_t end = Clock::now();
  if (!socket && (errno == EAGAIN || errno == ECONNABORTED)) return;
  if (!socket) throw cm::StepRecorder::step_error(Step::accept, "accept4", errno);
  const cm::Serial serial = counts_.requested++;
  if (free_slots_.empty()) {
    ++counts_.failed;
    return;
  }
  const size_t slot = free_slots_.take();
  verbs::require(poller_.add(socket.get(), EPOLLRDHUP, slot), "watch a connection", "epoll_ctl");
  recorder_.record(Step::accept, serial, start, end);
  if (recorder_.traces(serial))
    recorder_.note_client_port(serial, port_or_zero(host::Address::remote_end(socket.get())));
  sockets_[slot] = {std::move(socket), serial};
  ++counts_.established;
}

bool TcpAcceptor::handle_event(cm::MaxWait max_wait) {
  const auto event = poller_.next(max_wait);
  if (!event) return false;
  if (const uint64_t slot = event->data.u64; slot == kListenerTag) {
    accept();
  } else {
    Socket& entry = sockets_[slot];
    recorder_.time(Step::disconnect, entry.serial, "close",
                   [&] { return close(entry.descriptor.release()); });
    free_slots_.give_back(slot);
    ++counts_.ended;
  }
  return true;
}

void TcpAcceptor::release_all() {
  for (Socket& entry : sockets_) entry.descriptor.reset();
}

}  // namespace rdmascope::benchmarks::connect
