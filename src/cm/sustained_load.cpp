#include "cm/sustained_load.h"

#include <deque>

#include "base/units.h"
#include "cm/backlog_watch.h"
#include "cm/free_slots.h"

namespace rdmascope::cm {
namespace {

class SustainedDialing {
 public:
  SustainedDialing(Dialer& dialer, const SustainedLoad& load, const Observer& observer)
      : dialer_(dialer),
        load_(load),
        observer_(observer),
        due_times_(load),
        free_slots_(dialer.capacity()),
        held_until_(dialer.capacity()),
        due_at_(dialer.capacity()) {}

  void run() {
    const Finally keep([this] { note_lag(); });
    while (due_times_.due(Clock::now()) || !free_slots_.are_all_free()) {
      const bool had_room = has_room();
      // Finishing comes before starting, or an overloaded client would never answer.
      if (const auto slot = dialer_.await(time_to_next_move())) {
        follow(*slot);
      } else {
        if (!had_room && dialer_.count(SlotState::failed) > 0) skip_those_held_up();
        end_holds();
        start_next();
      }
      for (const size_t slot : dialer_.take_failed()) recycle(slot);
    }
    // A stall between the last connection and the end belongs to the run, as any other does.
    if (load_.rate == 0 && load_.duration && !dialer_.has_given_up()) {
      dialer_.recorder()[Step::full_connect].cover(load_.start,
                                                   load_.start + nanoseconds(*load_.duration));
    }
  }

 private:
  void note_lag() {
    Lag& lag = dialer_.recorder().lag();
    const uint64_t now = Clock::now();
    uint64_t oldest = now;
    if (load_.rate > 0) lag.backlog_growth_ns = backlog_.growth_ns(load_.gap_ns());
    lag.unfinished = due_times_.overdue(now);
    if (lag.unfinished > 0) oldest = due_times_.due(now).value_or(now);
    for (size_t slot = 0; slot < dialer_.capacity(); ++slot) {
      if (dialer_.state(slot) != SlotState::ready && dialer_.state(slot) != SlotState::waiting)
        continue;
      ++lag.unfinished;
      oldest = std::min(oldest, due_at_[slot]);
    }
    lag.longest_unfinished_ns = now - oldest;
  }

  // Their latency would be our own wait for an answer that never came.
  void skip_those_held_up() {
    if (load_.rate == 0 || dialer_.has_given_up()) return;
    dialer_.abandon(due_times_.drop_until(Clock::now()),
                    {.message = "did not start a connection in its time",
                     .cause = "all that may be in flight were waiting out --timeout for an answer",
                     .remedy = "mend what the error above names, or raise --window"});
  }

  bool has_room() const {
    return !free_slots_.empty() &&
           (load_.window == 0 || dialer_.count(SlotState::waiting) < load_.window);
  }

  Duration time_to_next_move() const {
    const uint64_t now = Clock::now();
    uint64_t next = now + nanoseconds(100ms);
    if (const auto due = due_times_.due(now); due && has_room()) next = std::min(next, *due);
    if (!held_.empty()) next = std::min(next, held_.front().second);
    return Duration(next > now ? next - now : 0);
  }

  void start_next() {
    const uint64_t now = Clock::now();
    const auto due = due_times_.due(now);
    if (!due) return;
    if (dialer_.has_given_up()) {
      dialer_.abandon(due_times_.drop_rest(), given_up_fault());
    } else if (now > *due + nanoseconds(load_.longest_delay)) {
      dialer_.abandon(
          due_times_.drop_rest(),
          {.message = "fell more than " + format_duration(load_.longest_delay) + " behind --rate",
           .cause = "connections fall due faster than they are made, or than their ports come free",
           .remedy = "lower --rate or --hold, or add --threads; --rate max finds the highest that "
                     "holds"});
    } else if (*due <= now && has_room()) {
      const size_t slot = free_slots_.take();
      due_times_.advance();
      dialer_.open(slot, load_.rate > 0 ? due : std::nullopt);
      held_until_[slot] = 0;
      due_at_[slot] = *due;
      follow(slot);
      if (observer_.progress) observer_.progress(1);
    }
  }

  void follow(size_t slot) {
    run_on(dialer_, slot);
    if (dialer_.state(slot) == SlotState::established && held_until_[slot] == 0) {
      const uint64_t now = Clock::now();
      backlog_.note(due_at_[slot] - load_.start, now - due_at_[slot]);
      held_until_[slot] = now + nanoseconds(load_.hold);
      held_.emplace_back(slot, held_until_[slot]);
    } else if (dialer_.state(slot) == SlotState::ended) {
      recycle(slot);
    }
  }

  void end_holds() {
    const uint64_t now = Clock::now();
    for (; !held_.empty() && (held_.front().second <= now || dialer_.has_given_up());
         held_.pop_front()) {
      const auto [slot, until] = held_.front();
      // It may have failed since, and its slot have gone to another.
      if (held_until_[slot] != until || dialer_.state(slot) != SlotState::established) continue;
      dialer_.disconnect(slot);
      follow(slot);
    }
  }

  void recycle(size_t slot) {
    dialer_.release(slot);
    free_slots_.give_back(slot);
  }

  Dialer& dialer_;
  const SustainedLoad& load_;
  const Observer& observer_;
  DueTimes due_times_;
  FreeSlots free_slots_;
  std::vector<uint64_t> held_until_;
  std::vector<uint64_t> due_at_;
  std::deque<std::pair<size_t, uint64_t>> held_;
  BacklogWatch backlog_;
};

}  // namespace

void dial_sustained(Dialer& dialer, const SustainedLoad& load, const Observer& observer) {
  SustainedDialing(dialer, load, observer).run();
}

}  // namespace rdmascope::cm
