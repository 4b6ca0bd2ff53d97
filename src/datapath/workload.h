#pragma once

#include "datapath/mix.h"
#include "datapath/transport.h"
#include "datapath/walk.h"
#include "memory/source.h"
#include "verbs/fabric_options.h"

namespace rdmascope::datapath {

enum class Join { cm, manual };
enum class Wait { poll, event };
enum class Post { list, builder };
enum class Ece { on, off };
enum class Access { sequential, random };

/// The traffic that was asked for. A Workload settles what is left open.
struct WorkloadOptions {
  std::optional<Operation> op;
  std::optional<uint64_t> size;
  std::optional<uint64_t> iterations;
  std::optional<Duration> duration;
  std::optional<uint64_t> warmup;
  std::optional<uint64_t> rate;
  bool verify = false;
  bool bidirectional = false;
  std::optional<Duration> interval;
  /// The peer may be another program, so no message gains an immediate that tells of a loss.
  bool is_plain = false;
  /// Each SEND has one all the same.
  bool sends_immediates = false;

  /// As a Mix reads it, in place of `op` and `size`.
  std::string mix;
  std::optional<uint64_t> reply_size;
  std::optional<uint32_t> ranges;
  std::optional<uint32_t> regions;
  std::optional<uint64_t> working_set;
  std::optional<Access> access;
  std::optional<uint8_t> reads_in_flight;
  std::optional<uint32_t> flow_label;
  /// What each QP adds to the flow label of the one before it.
  std::optional<uint32_t> flow_label_step;
  bool keep_going = false;
  /// In percent.
  std::optional<double> precision;
  std::optional<Post> post;
  std::optional<Ece> ece;

  std::optional<TransportIndex> qp_type;
  std::optional<uint32_t> qps;
  std::optional<Join> join;
  Wait wait = Wait::poll;
  std::optional<uint32_t> depth;
  std::optional<uint32_t> batch;
  std::optional<uint32_t> signal_every;
  std::optional<uint32_t> inline_bytes;
  std::optional<uint32_t> receive_depth;
  bool srq = false;

  memory::Options memory;
  /// The server's Place; without one, the client's kind.
  std::string peer_memory;
  verbs::RegistrationOptions registration;
  bool no_relaxed_ordering = false;
  verbs::PathOptions path;
};

/// Of kOperations or kTransports, as an option's choices.
template <typename Rows>
std::vector<std::string> names_in(const Rows& rows) {
  std::vector<std::string> names;
  names.reserve(rows.size());
  for (const auto& row : rows) names.emplace_back(row.name);
  return names;
}

enum class Mode { bandwidth, ping_pong, stream };

/// What the two ends' ports make of the options that were left open.
struct Hardware {
  const verbs::Provider* provider = &verbs::kProviders.front();
  /// Of the wider of two bonds.
  uint32_t cables = 1;
  bool has_writes = true;
};

/// The values in force. They follow from the options and the hardware alone, so both ends work out
/// the same.
struct Workload {
  /// Throws a usage error for options that do not go together.
  Workload(const WorkloadOptions& options, Mode chosen_mode, uint32_t thread_count,
           const Hardware& its_hardware = {});

  WorkloadOptions asked;
  Hardware hardware;
  Mode mode;
  Transport transport;
  std::optional<Mix> mix;
  /// Of the client's messages. A mix has its first operation and its largest size here.
  Operation op;
  uint32_t size = 0;
  /// The most ranges in one request.
  uint32_t ranges = 1;
  uint32_t qps = 1;  // to each peer
  uint32_t threads = 1;
  /// One of these two is 0.
  uint64_t iterations = 0;
  Duration duration{};
  uint64_t warmup = 0;
  uint32_t depth = 1;
  uint32_t batch = 1;
  uint32_t signal_every = 1;
  uint32_t receive_depth = 1;
  /// Without --inline, the device may take less.
  uint32_t inline_bytes = 0;
  /// The places for messages in each QP's buffers, and the bytes from one to the next.
  uint32_t slots = 1;
  uint64_t stride = 0;
  /// Above 0, each QP has at least so many bytes to itself, and small messages walk through them.
  uint64_t walked_bytes = 0;
  /// Above 0, each buffer is a working set of so many regions, over all threads.
  uint32_t regions = 0;
  uint64_t region_bytes = 0;
  /// The receives in one post; by default fitted to their queue.
  std::optional<uint32_t> receive_batch;
  verbs::RegistrationOptions registration;
  /// Each QP has a FlowControl.
  bool has_flow_control = false;
  /// This end posts through ibv_wr_*.
  bool is_built = false;
  /// Each thread's QPs have a thread domain, where the provider has those.
  bool is_lock_free = true;
  /// Each QP's part of a buffer is registered by itself.
  bool has_region_for_each_qp = false;

  /// Where a value in force is not the one asked for, and why.
  std::vector<std::string> adjustments;

  /// Only the receiver knows what arrived.
  bool may_lose_messages() const { return !transport.is_reliable; }
  /// As set_of() gives them.
  unsigned operations() const { return mix ? mix->operations() : set_of(op); }
  bool has(Operation operation) const { return has_any(set_of(operation)); }
  bool has_any(unsigned set) const { return (operations() & set) != 0; }
  // These two hold for all its messages.
  bool is_atomic() const { return !has_any(~kAtomics); }
  bool fetches() const { return !has_any(~kFetches); }
  uint32_t size_from(Side source) const {
    return source == Side::client ? size : static_cast<uint32_t>(asked.reply_size.value_or(size));
  }
  uint32_t largest_size() const { return std::max(size, size_from(Side::server)); }
  double mean_size() const { return mix ? mix->mean_size() : size; }
  Message message(Side source, uint64_t number) const {
    return mix ? mix->at(number) : Message{op, size_from(source)};
  }
  /// The flow label of the QP with this index, if the options give any.
  std::optional<uint32_t> flow_label_of(uint32_t index) const;
  bool uses_marker() const { return mode != Mode::bandwidth && op == Operation::write; }
  /// Messages carry their number as an immediate, so that a loss or a change of order can be told
  /// from damage.
  bool is_numbered() const {
    if (uses_marker() || !uses_receives() || asked.is_plain) return false;
    if (may_lose_messages()) return asked.verify || mode == Mode::ping_pong;
    return asked.verify && !transport.is_ordered && mode == Mode::bandwidth;
  }
  /// Whether messages carry an immediate, which a receive then delivers.
  bool has_immediate() const {
    if (mix) return has(Operation::write_imm);
    return op == Operation::send ? is_numbered() || asked.sends_immediates : uses_receives();
  }
  bool uses_receives() const;
  bool needs_credits() const { return has_flow_control && uses_receives(); }
  /// Each message of a pass has a slot of its own, so a pass holds at most `slots` for each QP.
  bool is_slotted() const {
    return mode == Mode::stream || (asked.verify && (mode == Mode::bandwidth || fetches())) ||
           checks_later();
  }
  /// The CPU may not touch that end's memory. It is known before take_side().
  bool is_untouchable(Side side) const { return untouchable_[static_cast<size_t>(side)]; }
  bool has_untouchable_end() const {
    return is_untouchable(Side::client) || is_untouchable(Side::server);
  }
  /// A copy from a GPU takes longer than a message, so both ends check once the pass is over.
  bool checks_later() const { return asked.verify && has_untouchable_end(); }
  /// A thread's QPs use the same memory, since it is large and nobody reads it.
  bool shares_slots() const;
  /// Each atomic acts on a word of its own, and not all of a QP's on one.
  bool spreads_atomics() const { return walked_bytes > 0 || regions > 0 || mix; }
  bool walks_exclusively() const { return asked.verify || uses_marker() || is_slotted(); }
  Walk::Order walk_order() const { return {asked.access == Access::random, walks_exclusively()}; }
  uint32_t regions_of(size_t thread) const;
  WorkingSet working_set_of(size_t thread, uint64_t address, const uint32_t* keys) const;
  /// SENDs land apart from the messages that name their own place.
  bool has_inbox() const { return asked.verify && has(Operation::send) && remote_access() != 0; }

  /// It sends unprompted, which the server of a ping-pong does not.
  bool leads(Side side) const { return side == Side::client || asked.bidirectional; }
  bool posts(Side side) const { return leads(side) || (mode == Mode::ping_pong && !fetches()); }
  bool is_target(Side side) const { return posts(other(side)); }
  bool receives(Side side) const { return is_target(side) && uses_receives(); }
  bool spins(Side side) const;
  uint32_t send_slots(Side side) const {
    return posts(side) ? depth + (has_flow_control ? 1 : 0) : 1;
  }
  /// The IBV_QP_EX_WITH_* flags of a QP that is driven through ibv_wr_*, or else 0.
  uint64_t built_operations() const;

  /// What the peer may do to a target's memory: IBV_ACCESS_REMOTE_*.
  unsigned remote_access() const;
  /// The places that receives take in turn, if nobody reads them.
  uint32_t receive_slots() const;
  uint64_t qp_bytes() const {
    return std::max(stride * std::max(slots, receive_slots()), walked_bytes);
  }
  /// The bytes of each of a thread's buffers.
  uint64_t buffer_bytes(size_t thread, uint64_t peers) const;
  uint64_t buffers(Side side) const {
    return (posts(side) ? 1 : 0) + (!is_target(side) ? 0 : has_inbox() ? 2 : 1);
  }
  /// The memory that it takes of its server.
  uint64_t server_bytes() const;

  /// From now on `asked.memory` is this end's. Until then it is the client's.
  void take_side(Side side);
  /// For iWARP. A ping-pong and a READ need none, since their answers do the same.
  void use_flow_control() { has_flow_control = mode != Mode::ping_pong && !fetches(); }
  /// For messages of another size in the same buffers, which `walked_bytes` must hold. Aim the QPs
  /// anew after it.
  void resize(uint32_t message_bytes);

 private:
  void settle_amount();
  void settle_slots();
  void settle_working_set();
  void settle_queues();
  uint32_t settle(const char* name, std::optional<uint32_t> wanted, uint64_t preferred,
                  uint32_t most, std::string_view why);
  void settle_inline(Side side);

  std::array<bool, 2> untouchable_{};
};

}  // namespace rdmascope::datapath
