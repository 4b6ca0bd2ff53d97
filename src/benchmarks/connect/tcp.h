#pragma once

#include <sys/epoll.h>

#include "cm/acceptor.h"
#include "cm/dialer.h"
#include "cm/free_slots.h"
#include "cm/link.h"

// The TCP baseline, under the same policies and step names as rdma_cm: create_id is socket(),
// cm_connect runs from connect() to the handshake's end, and destroy_id is close().
namespace rdmascope::benchmarks::connect {

/// Hands out an epoll set's events one at a time, though it fetches them in batches.
class Poller {
 public:
  explicit Poller(const Stop& stop) : stop_(stop), set_(epoll_create1(EPOLL_CLOEXEC)) {
    if (!set_) throw call_error("could not make an epoll set", "epoll_create1");
  }

  /// 0, or -1 with errno set.
  int add(int socket, uint32_t events, uint64_t tag) {
    epoll_event event{.events = events, .data = {.u64 = tag}};
    return epoll_ctl(set_.get(), EPOLL_CTL_ADD, socket, &event);
  }
  std::optional<epoll_event> next(cm::MaxWait max_wait);

 private:
  const Stop& stop_;
  Descriptor set_;
  std::array<epoll_event, 64> fetched_{};
  int count_ = 0;
  int taken_ = 0;
};

class TcpDialer : public cm::Dialer {
 public:
  TcpDialer(const host::Address& source, const host::Address& destination, size_t capacity,
            const cm::LinkSettings& settings, const Stop& stop);

  size_t phases() const override { return 3; }

 private:
  struct Socket {
    Descriptor descriptor;
    bool is_bound = false;
  };

  void take_step(size_t slot) override;
  void start_disconnect(size_t slot) override;
  void destroy(size_t slot) override;
  std::optional<size_t> handle_event(cm::MaxWait max_wait) override;
  void create(size_t slot);
  void request(size_t slot);
  /// Tells a slot's connection from those that had the slot before.
  uint64_t tag_of(size_t slot) const { return serial(slot) << 32 | slot; }

  host::Address source_;
  host::Address destination_;
  std::optional<uint8_t> tos_;
  bool server_hangs_up_;
  Poller poller_;
  std::vector<Socket> sockets_;
};

class TcpAcceptor : public cm::Acceptor {
 public:
  TcpAcceptor(const host::Address& address, size_t capacity, int backlog,
              const cm::LinkSettings& settings, const Stop& stop);

  uint16_t port() const override;
  void release_all() override;

 private:
  struct Socket {
    Descriptor descriptor;
    cm::Serial serial = 0;
  };

  bool handle_event(cm::MaxWait max_wait) override;
  void accept();

  Descriptor listener_;
  Poller poller_;
  std::vector<Socket> sockets_;
  cm::FreeSlots free_slots_;
};

}  // namespace rdmascope::benchmarks::connect
