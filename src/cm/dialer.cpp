#include "cm/dialer.h"

#include "cm/events.h"

namespace rdmascope::cm {

Dialer::Dialer(size_t capacity, Duration timeout, bool is_rdma, const Stop& stop)
    : stop_(stop), timeout_(timeout), is_rdma_(is_rdma), slots_(capacity), give_up_rule_(timeout) {
  counts_[static_cast<size_t>(SlotState::unused)] = capacity;
}

void Dialer::set(size_t slot, SlotState state) {
  Slot& entry = slots_[slot];
  if (entry.state == SlotState::waiting && entry.awaited == Step::cm_connect) --requests_out_;
  --counts_[static_cast<size_t>(entry.state)];
  ++counts_[static_cast<size_t>(state)];
  entry.state = state;
}

void Dialer::open(size_t slot, std::optional<uint64_t> due) {
  set(slot, SlotState::ready);
  slots_[slot].moves = 0;
  slots_[slot].serial = opened_++;
  slots_[slot].start = due.value_or(0);
}

void Dialer::note_start(size_t slot) {
  Slot& entry = slots_[slot];
  const uint64_t now = Clock::now();
  if (entry.start == 0) {
    entry.start = now;
  } else {
    recorder_.record(Step::start_delay, entry.serial, entry.start, now);
  }
  // The window opens with the first call, even if that connection fails.
  recorder_[Step::full_connect].cover(entry.start, 0);
}

void Dialer::advance(size_t slot) {
  stop_.check();
  try {
    ++slots_[slot].moves;
    take_step(slot);
    if (state(slot) == SlotState::ready) give_up_rule_.note_passed(slots_[slot].moves);
  } catch (const Error&) {
    fail_with_exception(slot);
  }
}

void Dialer::expect(size_t slot, Step step) {
  // One timeout after another is a single silence.
  if (pending() == 0 && !last_timed_out_) quiet_since_ = 0;
  set(slot, step == Step::disconnect ? SlotState::disconnecting : SlotState::waiting);
  slots_[slot].awaited = step;
  if (step == Step::cm_connect) ++requests_out_;
}

void Dialer::note_answer(uint64_t when) {
  quiet_since_ = when;
  give_up_rule_.note_answer();
}

void Dialer::finish_step(size_t slot, uint64_t end) {
  const Slot& entry = slots_[slot];
  recorder_.record(entry.awaited, entry.serial, entry.step_start, end);
  last_timed_out_ = false;
  if (entry.awaited == Step::cm_connect) {
    recorder_.record(Step::full_connect, entry.serial, entry.start, end);
    ++completed_;
    set(slot, SlotState::established);
    note_answer(end);
  } else if (entry.awaited == Step::disconnect) {
    set(slot, SlotState::ended);
    note_answer(end);
  } else {
    set(slot, SlotState::ready);
    give_up_rule_.note_passed(entry.moves);
    // Resolving is local, so it says nothing of a peer that leaves requests unanswered.
    if (requests_out_ == 0) quiet_since_ = end;
  }
}

void Dialer::fail(size_t slot, Fault fault, bool is_answer) {
  const Slot& entry = slots_[slot];
  const bool was_pending = is_pending(entry.state);
  if (was_pending) recorder_[entry.awaited].fail();
  if (entry.state == SlotState::ready || entry.state == SlotState::waiting)
    recorder_[Step::full_connect].fail();
  if (fault.step.empty()) fault.step = name_of(was_pending ? entry.awaited : Step::full_connect);
  last_timed_out_ = fault.error_number == ETIMEDOUT || fault.error_number == EHOSTUNREACH;
  if (is_answer) {
    note_answer(Clock::now());
  } else {
    give_up_rule_.note_failure(entry.moves, Clock::now());
  }
  recorder_.add_fault(std::move(fault));
  disregard(slot);
  set(slot, SlotState::failed);
  newly_failed_.push_back(slot);
}

void Dialer::fail_with_exception(size_t slot) {
  stop_.check();
  fail(slot, current_fault());
}

std::optional<size_t> Dialer::await(MaxWait max_wait) {
  stop_.check();
  if (quiet_since_ == 0) quiet_since_ = Clock::now();
  const std::optional<size_t> slot = handle_event(max_wait);
  if (slot || pending() == 0) return slot;
  if (Clock::now() > quiet_since_ + nanoseconds(give_up_rule_.longest_silence())) expire();
  return {};
}

void Dialer::expire() {
  for (size_t slot = 0; slot < slots_.size(); ++slot) {
    if (is_pending(state(slot)))
      fail(slot, silence_fault(slots_[slot].awaited, timeout_, is_rdma_));
  }
  give_up_rule_.note_silence(Clock::now());
  quiet_since_ = 0;
}

void Dialer::disconnect(size_t slot) {
  stop_.check();
  try {
    if (has_given_up()) {
      expect(slot, Step::disconnect);
      throw Error(silence_fault(Step::disconnect, timeout_, is_rdma_));
    }
    start_disconnect(slot);
  } catch (const Error&) {
    fail_with_exception(slot);
  }
}

void Dialer::release_qp(size_t slot) {
  stop_.check();
  try {
    destroy_qp(slot);
  } catch (const Error& error) {
    stop_.check();
    recorder_.add_fault(error.fault());
  }
}

void Dialer::release(size_t slot) {
  release_qp(slot);
  try {
    destroy(slot);
  } catch (const Error& error) {
    recorder_.add_fault(error.fault());
  }
  set(slot, SlotState::unused);
}

}  // namespace rdmascope::cm
