#pragma once

#include <pthread.h>
#include <rdma/rdma_cma.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <condition_variable>
#include <csignal>
#include <cstring>
#include <mutex>
#include <optional>
#include <string_view>
#include <thread>

#include "base/deadline.h"
#include "base/error.h"
#include "base/stop.h"
#include "cm/step_recorder.h"
#include "diagnosis/explain.h"
#include "host/address.h"
#include "verbs/device.h"

namespace rdmascope::cm {

using EventChannel = Handle<rdma_event_channel, rdma_destroy_event_channel>;
using Id = Handle<rdma_cm_id, rdma_destroy_id>;

inline bool is_iwarp(const ibv_context& device) {
  return device.device->transport_type == IBV_TRANSPORT_IWARP;
}

/// rdma_cm chooses a port without asking TCP, whose ports Soft-iWARP uses. So one that it chose
/// may be taken, and then another is tried, up to this many in all.
constexpr int kPortTries = 16;

inline bool is_tcp_port_taken(const rdma_cm_id& id, int error_number) {
  return (error_number == EADDRINUSE || error_number == EADDRNOTAVAIL) && id.verbs != nullptr &&
         is_iwarp(*id.verbs);
}

inline EventChannel create_event_channel() {
  if (rdma_event_channel* channel = rdma_create_event_channel()) return EventChannel(channel);
  int error_number = errno;
  if (error_number == ENODEV || error_number == ENOENT) {  // librdmacm's words for any trouble
    const int node_error = diagnosis::cm_node_error();
    if (node_error == 0 && verbs::device_names().empty()) throw verbs::no_device_error();
    if (node_error == EACCES) error_number = EACCES;
  }
  throw call_error("could not open the connection manager", calls::kCreateEventChannel,
                   error_number);
}

inline Id create_id(rdma_event_channel& channel, rdma_port_space space = RDMA_PS_TCP) {
  rdma_cm_id* id = nullptr;
  verbs::require(rdma_create_id(&channel, &id, nullptr, space), "create a CM id", "rdma_create_id");
  return Id(id);
}

/// For an id that may be its device's first, with which librdmacm opens that device.
inline void bind_id(rdma_cm_id& id, const host::Address& address, const char* action,
                    CallKind kind = CallKind::other) {
  if (rdma_bind_addr(&id, address.get()) == 0) return;
  const int error_number = errno;
  // If the kernel has bound the id, what failed is librdmacm's opening of the device.
  if (error_number == ENODEV && rdma_get_local_addr(&id)->sa_family != AF_UNSPEC)
    kind = CallKind::opens_cm;
  throw call_error(std::string("could not ") + action, {"rdma_bind_addr", kind}, error_number);
}

/// A request over AF_IB has no header of rdma_cm's, yet the kernel zeroes the first byte of its
/// private data, and reads an IP version from the second. So that data starts with as many zeros.
constexpr uint8_t kGidRequestPadding = 2;

/// What both ends of a connection over AF_IB can call it in a trace. Others go by the client's
/// port, which such a request does not carry.
inline uint16_t trace_name_of(const rdma_conn_param& request) {
  return static_cast<uint16_t>(request.qp_num % UINT16_MAX + 1);
}

/// An id's context holds its connection's slot, plus one so that a listener's null names none.
inline void* context_for(size_t slot) { return reinterpret_cast<void*>(slot + 1); }

/// Gives a blocking call a deadline without the poll() before it, which would cost every
/// connection system calls of ours. A call that has blocked for 100 to 200 ms gets a signal, and
/// fails with EINTR. The signal never reaches any other call.
class CallInterrupter {
 public:
  CallInterrupter() {
    struct sigaction action {};  // without SA_RESTART
    action.sa_handler = [](int /*signal*/) {};
    sigaction(SIGURG, &action, nullptr);
  }

  /// Around the call, on the thread that makes it. They leave errno alone.
  void enter() {
    thread_.store(pthread_self(), std::memory_order_relaxed);
    call_.store(calls_ += 2, std::memory_order_release);
  }
  void leave() {
    if ((call_.exchange(0) & kSignalled) != 0) absorb_signal();
  }

 private:
  static constexpr uint64_t kSignalled = 1;

  void watch(const std::stop_token& end) {
    std::unique_lock lock(mutex_);
    uint64_t last_seen = 0;
    while (!ending_.wait_for(lock, end, 100ms, [&] { return end.stop_requested(); })) {
      uint64_t call = call_.load(std::memory_order_acquire);
      const uint64_t seen = call & ~kSignalled;
      if (seen != 0 && seen == last_seen && call_.compare_exchange_strong(call, call | kSignalled))
        pthread_kill(thread_, SIGURG);
      last_seen = seen;
    }
  }

  // Once the lock is free the signal has been sent, and any system call takes delivery of it.
  [[gnu::cold, gnu::noinline]] void absorb_signal() {
    const int saved_errno = errno;
    const std::lock_guard lock(mutex_);
    sched_yield();
    errno = saved_errno;
  }

  uint64_t calls_ = 0;
  std::atomic<uint64_t> call_ = 0;  // the call under way, an even number, or 0
  std::atomic<pthread_t> thread_{};
  std::mutex mutex_;
  std::condition_variable_any ending_;
  std::jthread watcher_{[this](const std::stop_token& end) { watch(end); }};
};

/// A copy of an event that has been acknowledged already.
struct Event {
  uint64_t stamp = 0;
  rdma_cm_event_type type{};
  int status = 0;
  rdma_cm_id* id = nullptr;
  /// `conn` or `ud`, by the port space. Its pointer to private data is null.
  decltype(rdma_cm_event::param) param{};
  uint8_t private_size = 0;
  std::array<char, 256> private_bytes;

  /// The transport pads it with zeros.
  std::string_view private_data() const { return {private_bytes.data(), private_size}; }
  void drop_private_bytes(uint8_t count) {
    count = std::min(count, private_size);
    private_size -= count;
    std::memmove(private_bytes.data(), private_bytes.data() + count, private_size);
  }
  /// None for a listener's.
  std::optional<size_t> slot() const {
    if (id->context == nullptr) return {};
    return reinterpret_cast<size_t>(id->context) - 1;
  }
};

/// How long to wait for an event. Nothing means "a short while": the cheapest wait, which ends by
/// itself within 200 ms, so that the caller can look at its deadlines.
using MaxWait = std::optional<Duration>;

/// An event channel, used by one thread at a time.
class EventReader {
 public:
  explicit EventReader(const Stop& stop) : stop_(stop) {}

  rdma_event_channel& channel() const { return *channel_; }
  /// False if none came. Throws if the device is removed or its address changes.
  bool next(MaxWait max_wait, Event& event);
  /// Moves `anchor` and the `id` of each connection to a new channel.
  void migrate(rdma_cm_id& anchor, const auto& connections) {
    old_channel_ = std::exchange(channel_, create_event_channel());
    is_blocking_ = true;
    const auto move = [&](rdma_cm_id& id) {
      verbs::require(rdma_migrate_id(&id, channel_.get()), "move an id to a new event channel",
                     "rdma_migrate_id");
    };
    move(anchor);
    for (const auto& connection : connections) {
      if (connection.id) move(*connection.id);
    }
    old_channel_.reset();
  }

 private:
  bool take(bool blocking, Event& event);

  const Stop& stop_;
  EventChannel channel_ = create_event_channel();
  EventChannel old_channel_;  // stays open for ids that could not leave it
  bool is_blocking_ = true;
  CallInterrupter interrupter_;
};

/// What an unwelcome event means.
[[gnu::cold, gnu::noinline]] Fault fault_of(rdma_cm_event_type event, int status);
/// A step that got no answer within --timeout.
Fault silence_fault(Step step, Duration timeout, bool is_rdma);

}  // namespace rdmascope::cm
