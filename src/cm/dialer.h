#pragma once

#include <algorithm>
#include <cstdint>
#include <utility>

#include "base/deadline.h"
#include "cm/events.h"
#include "cm/step_recorder.h"

namespace rdmascope::cm {

/// When there is no use in starting more connections. A failure leaves --timeout for something to
/// work, and a silence leaves a second. No later failure or silence adds to what is left.
/// Times are the Clock's; `moves` says how far a connection has come.
class GiveUpRule {
 public:
  explicit GiveUpRule(Duration timeout) : timeout_(timeout) {}

  bool has_given_up() const { return has_given_up_; }
  Duration longest_silence() const {
    return was_silent_ ? std::min<Duration>(timeout_, 1s) : timeout_;
  }

  /// Whatever the peer says, a rejection too, shows that it lives.
  void note_answer() {
    deadline_ = kNever;
    was_silent_ = false;
    has_given_up_ = false;
  }

  /// A phased run has no answers until its last phase, so a step that works again must count too.
  void note_passed(uint8_t moves) {
    if (moves >= furthest_failure_) deadline_ = kNever;
  }

  void note_failure(uint8_t moves, uint64_t now) {
    furthest_failure_ = deadline_ == kNever ? moves : std::max(furthest_failure_, moves);
    if (now > deadline_) has_given_up_ = true;
    deadline_ = std::min(deadline_, now + nanoseconds(timeout_));
  }

  /// After the failures of the connections that waited through it.
  void note_silence(uint64_t now) {
    if (std::exchange(was_silent_, true)) has_given_up_ = true;
    deadline_ = std::min(deadline_, now + nanoseconds(longest_silence()));
  }

 private:
  static constexpr uint64_t kNever = UINT64_MAX;

  Duration timeout_;
  uint64_t deadline_ = kNever;
  uint8_t furthest_failure_ = 0;  // since the deadline was set
  bool was_silent_ = false;
  bool has_given_up_ = false;
};

/// A connection's state, as a policy sees it.
enum class SlotState { unused, ready, waiting, established, disconnecting, ended, failed };

/// The active side of one shard: slots for connections, used by one thread at a time. A policy
/// (policies.h) says which moves when; a transport makes the calls. A connection that fails is
/// counted in the recorder while the rest go on. Only a Stop, or the loss of the device, throws.
class Dialer {
 public:
  virtual ~Dialer() = default;

  size_t capacity() const { return slots_.size(); }
  SlotState state(size_t slot) const { return slots_[slot].state; }
  size_t count(SlotState state) const { return counts_[static_cast<size_t>(state)]; }
  /// Connections that await an event.
  size_t pending() const { return count(SlotState::waiting) + count(SlotState::disconnecting); }
  /// How many times advance() takes a connection to its request, the last included.
  virtual size_t phases() const = 0;

  /// unused -> ready. Its time counts from `due`, or else from its first call.
  void open(size_t slot, std::optional<uint64_t> due = {});
  /// ready -> ready, waiting or failed.
  void advance(size_t slot);
  /// Handles at most one event, and gives its connection's slot. After a silence of the timeout it
  /// fails every pending connection.
  std::optional<size_t> await(MaxWait max_wait = {});
  /// established -> disconnecting, ended or failed.
  void disconnect(size_t slot);
  void release_qp(size_t slot);
  /// Anything -> unused.
  void release(size_t slot);

  bool has_given_up() const { return give_up_rule_.has_given_up(); }
  /// The path has been silent for all of the timeout already, so the next silence is a short one.
  void note_silence() { give_up_rule_.note_silence(Clock::now()); }
  void abandon(uint64_t connections, Fault why) {
    recorder_.add_unstarted(connections, std::move(why));
  }
  /// Slots that have failed since the last call.
  std::vector<size_t> take_failed() { return std::exchange(newly_failed_, {}); }

  uint64_t completed() const { return completed_; }
  uint64_t failed() const { return recorder_.failed(Step::full_connect); }
  uint64_t resolve_retries() const { return resolve_retries_; }
  StepRecorder& recorder() { return recorder_; }

 protected:
  Dialer(size_t capacity, Duration timeout, bool is_rdma, const Stop& stop);

  // A transport's part. The first four may throw, which fails that connection.
  virtual void take_step(size_t slot) = 0;
  virtual void start_disconnect(size_t slot) = 0;
  virtual void destroy_qp(size_t /*slot*/) {}
  virtual void destroy(size_t slot) = 0;
  virtual std::optional<size_t> handle_event(MaxWait max_wait) = 0;
  /// It has failed, so its later events mean nothing.
  virtual void disregard(size_t /*slot*/) {}

  Serial serial(size_t slot) const { return slots_[slot].serial; }
  /// Times a connection's first call.
  template <typename Work>
  void time_first(size_t slot, const char* name, Work call) {
    note_start(slot);
    recorder_.time(Step::create_id, serial(slot), name, call);
  }
  /// Makes a call whose step ends with an event.
  template <typename Work>
  void begin_step(size_t slot, Step step, const char* name, Work call) {
    expect(slot, step);
    slots_[slot].step_start = Clock::now();
    if (call() != 0) throw StepRecorder::step_error(step, name, errno);
  }
  void finish_step(size_t slot, uint64_t end);
  /// For a datagram QP, which has nothing to disconnect, or when the peer did it.
  void mark_ended(size_t slot) { set(slot, SlotState::ended); }
  /// `is_answer`: the peer said so, which shows that it lives.
  [[gnu::cold, gnu::noinline]] void fail(size_t slot, Fault fault, bool is_answer = false);
  /// Call it in a catch block.
  void fail_with_exception(size_t slot);
  void count_retry() { ++resolve_retries_; }

 private:
  struct Slot {
    SlotState state = SlotState::unused;
    Step awaited = Step::full_connect;
    uint8_t moves = 0;
    Serial serial = 0;
    uint64_t start = 0;
    uint64_t step_start = 0;
  };

  static bool is_pending(SlotState state) {
    return state == SlotState::waiting || state == SlotState::disconnecting;
  }
  void set(size_t slot, SlotState state);
  void note_start(size_t slot);
  void expect(size_t slot, Step step);
  void note_answer(uint64_t when);
  void expire();

  const Stop& stop_;
  Duration timeout_;
  bool is_rdma_;
  std::vector<Slot> slots_;
  std::array<size_t, static_cast<size_t>(SlotState::failed) + 1> counts_{};
  std::vector<size_t> newly_failed_;
  StepRecorder recorder_;
  Serial opened_ = 0;
  uint64_t completed_ = 0;
  uint64_t resolve_retries_ = 0;

  GiveUpRule give_up_rule_;
  uint64_t quiet_since_ = 0;
  size_t requests_out_ = 0;
  bool last_timed_out_ = false;
};

}  // namespace rdmascope::cm
