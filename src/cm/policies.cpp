#include "cm/policies.h"

#include <deque>

#include "base/units.h"
#include "cm/free_slots.h"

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

/// Tells a backlog that grows from a stall that passed. It keeps the least latency in each stretch
/// of a schedule: a stall raises those at once, and overload raises each above the last.
class BacklogWatch {
 public:
  BacklogWatch() { least_.fill(kNone); }

  /// `due_ns` counts from the schedule's start.
  void note(uint64_t due_ns, uint64_t latency_ns) {
    while (due_ns / width_ns_ >= least_.size()) widen();
    uint64_t& least = least_[due_ns / width_ns_];
    least = std::min(least, latency_ns);
  }

  /// How far the latency has risen, if it was still rising at the end; otherwise 0. `gap_ns` is the
  /// mean time between two arrivals.
  uint64_t growth_ns(double gap_ns) const {
    constexpr size_t kFewestRises = 4;
    const uint64_t least_rise = width_ns_ / 200;
    uint64_t first = kNone;
    uint64_t last = kNone;
    size_t rises = 0;
    for (const uint64_t least : least_) {
      if (least == kNone) continue;
      rises = last != kNone && least > last + least_rise ? rises + 1 : 0;
      if (rises == 0) first = least;
      last = least;
    }
    const uint64_t growth = last - first;
    const bool is_a_queue = growth > first && static_cast<double>(growth) > 2 * gap_ns;
    return rises >= kFewestRises && is_a_queue ? growth : 0;
  }

 private:
  static constexpr uint64_t kNone = UINT64_MAX;

  void widen() {
    width_ns_ *= 2;
    for (size_t index = 0; index < least_.size(); ++index) {
      least_[index] =
          2 * index < least_.size() ? std::min(least_[2 * index], least_[2 * index + 1]) : kNone;
    }
  }

  uint64_t width_ns_ = 1;
  std::array<uint64_t, 16> least_{};
};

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

void DueTimes::draw() {
  if (load_.rate == 0) return;
  const auto shards = static_cast<double>(load_.shards);
  if (load_.arrivals == Arrivals::poisson) {
    offset_ns_ += std::exponential_distribution<double>(load_.rate / shards)(random_) * 1e9;
  } else {
    offset_ns_ = static_cast<double>(taken_ * load_.shards + load_.shard + 1) * 1e9 / load_.rate;
  }
}

std::optional<uint64_t> DueTimes::due(uint64_t now) const {
  if (is_dropped_ || (load_.connections && taken_ >= *load_.connections)) return {};
  // A thread that starts late still measures something.
  if (load_.rate == 0 && taken_ == 0) return now;
  const uint64_t time = load_.rate == 0 ? now : load_.start + static_cast<uint64_t>(offset_ns_);
  if (load_.duration && time > load_.start + nanoseconds(*load_.duration)) return {};
  return time;
}

uint64_t DueTimes::count_until(double offset_ns) const {
  return 1 + static_cast<uint64_t>(std::max(0.0, (offset_ns - offset_ns_) / load_.gap_ns() + 1e-6));
}

uint64_t DueTimes::count_rest() const {
  if (!load_.duration) return load_.connections.value_or(taken_) - taken_;
  return load_.rate == 0 ? 0 : count_until(static_cast<double>(load_.duration->count()));
}

uint64_t DueTimes::overdue(uint64_t now) const {
  const auto next = due(now);
  if (load_.rate == 0 || !next || *next > now) return 0;
  return std::min(count_rest(), count_until(static_cast<double>(now - load_.start)));
}

uint64_t DueTimes::drop_until(uint64_t now) {
  const uint64_t taken_before = taken_;
  while (due(now).value_or(now) < now) advance();
  return taken_ - taken_before;
}

uint64_t DueTimes::drop_rest() {
  is_dropped_ = true;
  return count_rest();
}

void dial_sustained(Dialer& dialer, const SustainedLoad& load, const Observer& observer) {
  SustainedDialing(dialer, load, observer).run();
}

}  // namespace rdmascope::cm
