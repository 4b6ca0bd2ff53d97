#include "benchmarks/resource/worker.h"

#include <fmt/format.h>

#include "base/units.h"

namespace rdmascope::benchmarks::resource {
namespace {

constexpr uint64_t kProgressPeriodNs = 10'000'000;
constexpr uint64_t kMemoryCheckPeriodNs = 100'000'000;
// Fewer cannot use up a host's memory, and a look at it would show in their rate.
constexpr uint64_t kWatchedPopulation = 100;
constexpr Duration kTimeToDestroyAfterSignal = 500ms;

std::string interval_text(std::string_view step, const RunningStats& figures) {
  if (figures.count == 0) return fmt::format("0 {}", step);
  return fmt::format("{} {}, mean {}, max {}", format_count(figures.count), step,
                     format_time(figures.sum / figures.count), format_time(figures.max));
}

}  // namespace

void ActiveTime::cover(uint64_t round, uint64_t start, uint64_t end, uint64_t objects) {
  const std::lock_guard lock(mutex_);
  if (round != round_) {
    earlier_rounds_ns_ += end_ - start_;
    round_ = round;
    start_ = end_ = objects_ = 0;
  }
  if (objects == 0) return;
  start_ = objects_ == 0 ? start : std::min(start_, start);
  end_ = std::max(end_, end);
  objects_ += objects;
  thread_ns_ += end - start;
}

void ThreadGroup::refuse(uint64_t round, Fault fault, bool is_of_create) {
  const std::lock_guard lock(mutex_);
  if (refused_round_.exchange(round) == round) return;
  refusal_ = std::move(fault);
  refusal_is_of_create_ = is_of_create;
}

Fault ThreadGroup::name_limit(Fault fault, uint64_t held, const OpenedDevice& opened) {
  const std::lock_guard lock(mutex_);
  limit = find_limit(fault, held, options, opened);
  held_at_limit = held;
  if (limit) {
    fault.cause = limit->cause;
    fault.remedy = limit->remedy;
  }
  return fault;
}

void ThreadGroup::classify_refusal(const OpenedDevice& opened) {
  const uint64_t held = creating.objects_in_last_round();
  Fault fault = name_limit(refusal_, held, opened);
  if (limit && options.seeks_ceiling() && held > 0) return;
  if (held > 0) {
    fault.kind = FaultKind::failed;
    fault.message += " after " + format_count(held);
    if (!options.seeks_ceiling()) fault.message += " of " + format_count(options.count);
  }
  if (!failure()) create_failed = refusal_is_of_create_ && fault.kind == FaultKind::failed;
  fail(std::move(fault));
}

void ThreadGroup::fail(Fault fault) {
  const std::lock_guard lock(mutex_);
  if (!failure_) failure_ = std::move(fault);
}

std::optional<Fault> ThreadGroup::failure() const {
  const std::lock_guard lock(mutex_);
  return failure_;
}

void wait_for_enter(std::string_view before, const Progress& progress, const Stop& stop) {
  progress.announce({fmt::format("paused: press Enter to {} the objects", before)});
  char typed = 0;
  // A person may take any time, and a signal ends the wait.
  while (typed != '\n' && stop.wait_for(STDIN_FILENO, Deadline::after(24h))) {
    if (read(STDIN_FILENO, &typed, 1) <= 0) return;
  }
}

Worker::Worker(ThreadGroup& group, size_t thread)
    : group_(group),
      options_(group.options),
      kind_(kind_of(options_)),
      thread_(thread),
      share_(options_.seeks_ceiling()
                 ? options::kMax
                 : host::share_of(options_.count, thread, options_.common.threads)) {}

void Worker::run(std::shared_ptr<const OpenedDevice> opened) {
  opened_ = std::move(opened);
  const Finally keep_last_interval([this] {
    if (interval_creates_.count + interval_destroys_.count > 0) end_interval(last_end_);
  });
  try {
    pool_ = kind_.make_pool({options_, opened_, thread_, group_.stop, side_steps, profiler_});
    warm_up();
    profiler_ = group_.profiler;
    cpu_wait_before_ = host::ThreadUsage::now();
    const Finally keep_cpu_wait([this] { note_cpu_wait(); });
    started_ = Clock::now();
    next_interval_ = started_ + nanoseconds(options_.interval.value_or(0s));
    for (bool failed = false; !failed && round_ < options_.iterations;) {
      run_round();
      group_.barrier();
      failed = group_.failure().has_value();
    }
  } catch (const std::exception&) {
    group_.stop.request(current_fault());
    if (held_ > 0) destroy_all();
    throw;
  }
  pool_.reset();
  opened_.reset();
}

void Worker::warm_up() {
  const Finally off_the_record([&] { side_steps.clear(); });
  for (uint32_t done = 0; share_ > 0 && done < options_.warm_up; ++done) {
    group_.stop.check();
    pool_->prepare(1);
    if (const int error_number = pool_->create(1).error_number) {
      throw Error(group_.name_limit(refusal(error_number), 0, *opened_));
    }
    pool_->finish_creating();
    if (const int error_number = pool_->destroy().error_number) {
      throw Error(destroy_failure(error_number));
    }
    pool_->finish_round(false);
  }
}

void Worker::run_round() {
  ++round_;
  if (!options_.seeks_ceiling()) {
    creates.reserve(options_.count);
    destroys.reserve(options_.count);
    pool_->prepare(share_);
  }
  group_.barrier();
  if (options_.pause) {
    if (thread_ == 0) wait_for_enter("create", group_.progress, group_.stop);
    group_.barrier();
  }
  create_all();
  pool_->finish_creating();
  if (group_.while_holding) note_cpu_wait();  // which may publish, and never return
  group_.barrier();
  hold();
  destroy_all();
  group_.stop.check();
  pool_->finish_round(options_.keep_memory);
}

void Worker::create_all() {
  first_start_ = 0;
  try {
    while (held_ < share_ && !group_.is_refused(round_) && !group_.stop.requested()) create_batch();
  } catch (const Error& error) {
    // What an object needs can meet a limit as well as the object can.
    if (!group_.stop.requested()) group_.refuse(round_, error.fault(), false);
  }
  group_.creating.cover(round_, first_start_, last_end_, held_);
  group_.stop.check();
}

void Worker::create_batch() {
  if (options_.seeks_ceiling()) pool_->prepare(held_ + 1);
  const Batch batch = pool_->create(options_.seeks_ceiling() ? 1 : share_ - held_);
  record(batch.timings, held_ + 1, 1, creates, interval_creates_);
  held_ += batch.timings.size();
  unreported_ += batch.timings.size();
  if (batch.error_number != 0) {
    group_.refuse(round_, refusal(batch.error_number), true);
    return;
  }
  report_progress(last_end_);
  if (last_end_ >= next_memory_check_ && population(held_) > kWatchedPopulation) {
    next_memory_check_ = last_end_ + kMemoryCheckPeriodNs;
    if (kind_.needs_device) require_memory_reserve(group_.memory_reserve);
  }
}

void Worker::record(std::span<const Timing> timings, uint64_t own, int direction,
                    PopulationRecorder& step, RunningStats& interval) {
  if (timings.empty()) return;
  if (first_start_ == 0) first_start_ = Clock::to_nanoseconds(timings.front().start);
  last_end_ = Clock::to_nanoseconds(timings.back().end);
  const auto sample_of = [](const Timing& timing) {
    return Clock::to_nanoseconds(std::max(timing.end, timing.start) - timing.start);
  };
  step.at(population(own)).cover(first_start_, last_end_);
  for (std::span<const Timing> rest = timings; !rest.empty();) {
    const uint64_t alive = population(own);
    PopulationRecorder::Band& band = step.band_of(alive);
    const uint64_t to_edge = direction > 0 ? band.last - alive : alive - band.first;
    const size_t within = std::min<uint64_t>(rest.size(), to_edge / options_.common.threads + 1);
    band.recorder.add_each(rest.first(within), sample_of);
    rest = rest.subspan(within);
    own = direction > 0 ? own + within : own - within;
  }
  if (options_.interval) {
    for (const Timing& timing : timings) interval.add(sample_of(timing));
  }
  if (group_.profiler == nullptr) return;
  const uint32_t thread = profile::Profiler::this_thread();
  for (const auto& [start, end] : timings) {
    group_.profiler->add_step(direction > 0 ? "create" : "destroy", thread,
                              Clock::to_nanoseconds(start), Clock::to_nanoseconds(end));
  }
}

void Worker::hold() {
  if (!group_.is_refused(round_) && !options_.pause && !group_.while_holding) return;
  if (thread_ == 0) {
    if (group_.is_refused(round_)) group_.classify_refusal(*opened_);
    if (options_.pause) wait_for_enter("destroy", group_.progress, group_.stop);
    if (group_.while_holding) group_.while_holding();
  }
  group_.barrier();
}

void Worker::destroy_all() {
  const uint64_t held_before = held_ = pool_->size();
  first_start_ = 0;
  std::optional<Deadline> give_up;
  while (held_ > 0 && !(give_up && give_up->expired())) {
    const Batch batch = pool_->destroy();
    record(batch.timings, held_, -1, destroys, interval_destroys_);
    held_ = pool_->size();
    if (batch.error_number != 0) {
      destroys.at(population(held_ + 1)).fail();
      group_.fail(destroy_failure(batch.error_number));
    }
    report_progress(last_end_);
    if (!give_up && group_.stop.interrupt().is_raised())
      give_up = Deadline::after(kTimeToDestroyAfterSignal);
  }
  if (first_start_ != 0)
    group_.destroying.cover(round_, first_start_, last_end_, held_before - held_);
  if (held_ > 0) {
    // The process is about to end: write the results first, and leave the rest to the kernel.
    [[maybe_unused]] const Pool* abandoned = pool_.release();
    held_ = 0;
  }
}

void Worker::report_progress(uint64_t now) {
  if (now < next_progress_) return;
  next_progress_ = now + kProgressPeriodNs;
  group_.progress.advance(std::exchange(unreported_, 0));
  if (options_.interval && now >= next_interval_) report_interval(now);
}

void Worker::report_interval(uint64_t now) {
  const uint64_t period = nanoseconds(options_.interval.value_or(1s));
  next_interval_ += ((now - next_interval_) / period + 1) * period;
  const std::string text = fmt::format(
      "{:>8}  {}, thread {}: {}; {}", format_time(now - started_), kind_.name, thread_,
      interval_text("created", interval_creates_), interval_text("destroyed", interval_destroys_));
  const uint64_t before = intervals.empty() ? 0 : intervals.back().end_ns.value_or(0);
  end_interval(now);
  const result::ThreadTimes& ended = intervals.back();
  group_.progress.announce(
      {text, Interval{.time = Clock::date_of(now),
                      .end_ns = now - started_,
                      .interval_ns = now - started_ - before,
                      .benchmark = "resource",
                      .metrics = {.created = ended.create.count, .destroyed = ended.destroy.count},
                      .kind = std::string(kind_.name),
                      .thread = thread_,
                      .iterations = round_,
                      .create = ended.create,
                      .destroy = ended.destroy}});
}

void Worker::end_interval(uint64_t now) {
  intervals.push_back({thread_, now - started_, round_,
                       std::exchange(interval_creates_, {}).times(),
                       std::exchange(interval_destroys_, {}).times()});
}

Fault Worker::refusal(int error_number) const {
  const std::string size = kind_.is_memory ? " of " + format_size(options_.size) : "";
  Fault fault = call_fault(fmt::format("could not create {}s{}", kind_.noun, size),
                           kind_.create_call, error_number);
  if (error_number == ENOSYS || error_number == EPROTONOSUPPORT)
    fault.kind = FaultKind::unsupported;
  if (const std::string detail = pool_->refusal_detail(); !detail.empty()) {
    fault.status += ", " + detail;
  }
  if (const memory::Gpu* gpu = options_.memory.gpu) {
    if (options_.memory.is_dmabuf())
      fault.call =
          verbs::dmabuf_call(options_.memory.gpu_registration == memory::GpuRegistration::direct)
              .name;
    fault = memory::gpu_registration_fault(*gpu, std::move(fault));
  }
  fault.step = "create";
  return fault;
}

Fault Worker::destroy_failure(int error_number) const {
  const bool is_raw = options_.destroy == Destroy::ioctl;
  Fault fault = call_fault(fmt::format("could not destroy {}s", kind_.noun),
                           is_raw ? "ioctl" : kind_.destroy_call, error_number);
  if (is_raw && error_number == EPROTONOSUPPORT) fault.kind = FaultKind::unsupported;
  fault.step = "destroy";
  return fault;
}

}  // namespace rdmascope::benchmarks::resource
