#include "cm/policies.h"

namespace rdmascope::cm {
namespace {

// How many calls go out between two polls for events. Without them a long phase would
// leave the peer's replies unanswered until it sends them again.
constexpr size_t kCallsBetweenPolls = 64;

// The longest listen backlog that the kernel allows by default. With thousands of requests beyond
// it, the CM's retries crowd out the answers until most connections fail.
constexpr size_t kMostAwaited = 1024;

void report(const Observer& observer, uint64_t moved) {
  if (observer.progress) observer.progress(moved);
}

template <typename Move>
void move_each(Dialer& dialer, SlotState state, const Observer& observer, Move move) {
  for (size_t slot = 0; slot < dialer.capacity(); ++slot) {
    if (dialer.state(slot) == SlotState::ready && dialer.has_given_up()) {
      dialer.release(slot);
      dialer.abandon(1, given_up_fault());
    }
    if (dialer.state(slot) == state) move(slot);
    while (dialer.pending() >= kMostAwaited) dialer.await();
    if ((slot + 1) % kCallsBetweenPolls != 0) continue;
    while (dialer.pending() > 0 && dialer.await(0ns)) continue;
    report(observer, kCallsBetweenPolls);
  }
  while (dialer.pending() > 0) dialer.await();
  report(observer, dialer.capacity() % kCallsBetweenPolls);
}

void await_room(Dialer& dialer, size_t window) {
  while (dialer.pending() >= window) {
    if (const auto slot = dialer.await()) run_on(dialer, *slot);
  }
}

}  // namespace

void run_on(Dialer& dialer, size_t slot) {
  while (dialer.state(slot) == SlotState::ready) dialer.advance(slot);
}

Fault given_up_fault() {
  return {.message = "did not start a connection",
          .error_number = ETIMEDOUT,
          .cause = "the ones before it failed, or got no answer, for all of --timeout",
          .remedy = "mend what the error above names"};
}

void dial_phased(Dialer& dialer, const Observer& observer) {
  for (size_t slot = 0; slot < dialer.capacity(); ++slot) dialer.open(slot);
  for (size_t phase = 0; phase < dialer.phases(); ++phase) {
    if (observer.before_phase) observer.before_phase(phase);
    move_each(dialer, SlotState::ready, observer, [&](size_t slot) { dialer.advance(slot); });
  }
}

void dial_windowed(Dialer& dialer, size_t window, const Observer& observer) {
  size_t slot = 0;
  for (; slot < dialer.capacity() && !dialer.has_given_up(); ++slot) {
    dialer.open(slot);
    run_on(dialer, slot);
    await_room(dialer, window);
    report(observer, 1);
  }
  await_room(dialer, 1);
  dialer.abandon(dialer.capacity() - slot, given_up_fault());
}

void disconnect_all(Dialer& dialer, size_t window, const Observer& observer) {
  move_each(dialer, SlotState::established, observer, [&](size_t slot) {
    dialer.disconnect(slot);
    if (window > 0) await_room(dialer, window);
  });
}

void release_all(Dialer& dialer) {
  for (size_t slot = 0; slot < dialer.capacity(); ++slot) dialer.release_qp(slot);
  for (size_t slot = 0; slot < dialer.capacity(); ++slot) dialer.release(slot);
}

void throw_first_fault(const StepRecorder& recorder) {
  if (!recorder.faults().empty()) throw Error(recorder.faults().front());
}

}  // namespace rdmascope::cm
