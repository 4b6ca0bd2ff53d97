#pragma once

#include <infiniband/mlx5dv.h>
#include <rdma/ib_user_verbs.h>

#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <string_view>

#include "memory.h"
#include "port.h"

/// What the kernel keeps for programs. An object is busy while another holds a pointer to it.
namespace rdmascope::adapter {

constexpr uint32_t kPageBytes = 4096;
constexpr uint32_t kMtuBytes = 4096;
constexpr uint32_t kLargestMessage = 1 << 30;
constexpr uint32_t kMostWorkRequests = 32'768;
constexpr uint32_t kMostCqes = 4'194'303;
constexpr uint32_t kReadDepth = 16;

/// Appends "KIND TEXT" to the log.
[[gnu::format(printf, 2, 3)]] void record(const char* kind, const char* format, ...);
uint64_t now_ns();

/// A port, and until when its cable is taken in each direction.
struct Link {
  Port port;
  uint64_t sends_until = 0;
  uint64_t receives_until = 0;
};

/// The model's end of a completion channel, or of a context's asynchronous events.
class EventPipe {
 public:
  explicit EventPipe(int writer) : writer_(writer) {}
  EventPipe(const EventPipe&) = delete;
  EventPipe& operator=(const EventPipe&) = delete;
  ~EventPipe();

  bool has_reader() const;
  bool send(const void* event, size_t bytes) const;
  /// Takes back and counts an object's unread events. Each starts with its object's handle.
  uint32_t withdraw(uint64_t user_handle, size_t event_bytes) const;

 private:
  int writer_;
};

/// An open uverbs node.
struct Context {
  Link* link = nullptr;
  unsigned interface_index = 0;
  /// By inode.
  std::map<ino_t, std::shared_ptr<EventPipe>> pipes;
};

struct Object {
  Object() = default;
  Object(const Object&) = delete;
  Object& operator=(const Object&) = delete;
  virtual ~Object() = default;

  /// Its handle, and its PD, CQ, QP or SRQ number. No two in the cluster are alike.
  uint32_t id = 0;
  const char* kind = "";
  const Context* context = nullptr;
  AddressSpace space;
  uint64_t user_handle = 0;
  std::shared_ptr<EventPipe> async_pipe;
  uint32_t async_events = 0;

  const Port& port() const { return context->link->port; }
  void raise(ibv_event_type type);
  /// The events that its program has read, which it must acknowledge before the object is gone.
  uint32_t withdraw_async_events();
};

/// Pages that the model shares with a program.
struct Mapping {
  std::span<uint8_t> bytes;

  Mapping() = default;
  Mapping(const Mapping&) = delete;
  Mapping& operator=(const Mapping&) = delete;
  ~Mapping();
  bool map(int descriptor, size_t length);
};

struct Pd : Object {
  static constexpr const char* kKind = "pd";
};

/// An address handle or a memory window, of which the adapter needs nothing.
struct PdMember : Object {
  static constexpr const char* kKind = "ah_or_mw";
  std::shared_ptr<Pd> pd;
};

struct Mr : Object {
  static constexpr const char* kKind = "mr";
  std::shared_ptr<Pd> pd;
  /// Its address is 0 for a dma-buf that cannot be mapped, which carries no traffic.
  Extent memory;
  uint64_t iova = 0;
  uint32_t access = 0;
  Mapping dmabuf;

  uint32_t key() const { return id << 8 | 0x5a; }
};

struct Cq;
struct Qp;

/// A page of doorbells.
struct Uar : Object {
  static constexpr const char* kKind = "uar";
  ~Uar() override;
  int memfd = -1;
  Mapping page;
  std::set<Qp*> qps;
  std::set<Cq*> cqs;
};

struct Cq : Object {
  static constexpr const char* kKind = "cq";
  ~Cq() override;
  std::shared_ptr<Uar> uar;
  std::shared_ptr<EventPipe> channel;
  uint64_t ring = 0;
  /// Two words: how many CQEs are consumed, and the last request for an event.
  uint64_t doorbell_record = 0;
  uint32_t entries = 0;
  uint32_t stride = 0;
  uint32_t produced = 0;
  uint32_t known_consumed = 0;
  uint32_t produced_at_solicited = 0;
  uint32_t produced_at_event = 0;
  uint32_t events = 0;
  std::optional<uint32_t> arming;
  bool has_overrun = false;
};

/// Stands in a new CQ's record, where the first request for an event would write 0 over 0.
constexpr uint32_t kNeverArmed = ~0U;

struct ReceiveQueue {
  uint64_t ring = 0;
  uint64_t doorbell_record = 0;
  uint32_t entries = 0;
  uint32_t stride = 0;
  uint16_t consumed = 0;
  uint16_t known_posted = 0;
};

struct Srq : Object {
  static constexpr const char* kKind = "srq";
  std::shared_ptr<Pd> pd;
  ReceiveQueue queue;
  /// Its WQEs are a linked list.
  uint16_t next = 0;
};

/// Its positions count blocks of 64 bytes.
struct SendQueue {
  struct Doorbell {
    uint16_t end;
    uint64_t rung_at;
  };

  uint64_t ring = 0;
  uint64_t doorbell_record = 0;
  uint32_t blocks = 0;
  uint16_t consumed = 0;
  std::deque<Doorbell> doorbells;
  /// When the first WQE's last byte has crossed the cables; 0 until it has set out.
  uint64_t arrives_at = 0;
  /// Since when it has had no answer, or only "receiver not ready".
  uint64_t retries_since = 0;

  uint16_t rung() const { return doorbells.empty() ? consumed : doorbells.back().end; }
};

struct Qp : Object {
  static constexpr const char* kKind = "qp";
  ~Qp() override;
  std::shared_ptr<Pd> pd;
  std::shared_ptr<Uar> uar;
  std::shared_ptr<Cq> send_cq;
  std::shared_ptr<Cq> receive_cq;
  std::shared_ptr<Srq> srq;
  SendQueue sends;
  ReceiveQueue receives;
  uint32_t type = 0;
  uint32_t user_index = 0;
  /// The options of ECE that it has been given.
  uint32_t ece = 0;
  bool was_reset = false;
  bool takes_any_peer = false;
  bool scatters_receives = false;
  bool scatters_responses = false;
  ib_uverbs_query_qp_resp attributes{};

  void enter_error_state();
};

struct Kernel {
  /// By host and node.
  std::map<std::pair<unsigned, unsigned>, Link> links;
  std::set<Uar*> uars;
  /// Those with work that has been rung for, or with receives to flush.
  std::set<Qp*> busy_qps;
  std::map<uint32_t, std::shared_ptr<Object>> objects;
  uint32_t last_id = 0;

  template <class Kind>
  Kind* find(uint32_t id) const {
    const auto found = objects.find(id);
    return found == objects.end() ? nullptr : dynamic_cast<Kind*>(found->second.get());
  }
  void add(const std::shared_ptr<Object>& object);
  void close(const Context& context);
};

Kernel& kernel();

}  // namespace rdmascope::adapter
