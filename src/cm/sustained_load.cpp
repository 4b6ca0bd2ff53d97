#include "cm/sustained_load.h"

#include <deque>

#include "base/units.h"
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
        held_until_(dialer.capacity()) {}

  void run() {
    while (due_times_.due(Clock::now()) || !free_slots_.are_all_free()) {
      // Finishing comes before starting, or an overloaded client would never answer.
      if (const auto slot = dialer_.await(time_to_next_move())) {
        follow(*slot);
      } else {
        end_holds();
        start_next();
      }
      for (const size_t slot : dialer_.take_failed()) recycle(slot);
    }
  }

 private:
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
      follow(slot);
      if (observer_.progress) observer_.progress(1);
    }
  }

  void follow(size_t slot) {
    run_on(dialer_, slot);
    if (dialer_.state(slot) == SlotState::established && held_until_[slot] == 0) {
      held_until_[slot] = Clock::now() + nanoseconds(load_.hold);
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
  std::deque<std::pair<size_t, uint64_t>> held_;
};

}  // namespace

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
  const uint64_t time = load_.rate == 0 ? now : load_.start + static_cast<uint64_t>(offset_ns_);
  if (is_dropped_ || (load_.connections && taken_ >= *load_.connections) ||
      (load_.duration && time > load_.start + nanoseconds(*load_.duration))) {
    return {};
  }
  return time;
}

uint64_t DueTimes::drop_rest() {
  is_dropped_ = true;
  if (!load_.duration) return load_.connections.value_or(taken_) - taken_;
  if (load_.rate == 0) return 0;
  const double left_ns = static_cast<double>(load_.duration->count()) - offset_ns_;
  const double gap_ns = 1e9 * static_cast<double>(load_.shards) / load_.rate;
  return 1 + static_cast<uint64_t>(std::max(0.0, left_ns / gap_ns + 1e-6));
}

void dial_sustained(Dialer& dialer, const SustainedLoad& load, const Observer& observer) {
  SustainedDialing(dialer, load, observer).run();
}

}  // namespace rdmascope::cm
