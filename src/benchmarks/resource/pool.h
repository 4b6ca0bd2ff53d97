#pragma once

#include <array>
#include <map>
#include <span>

#include "base/clock.h"
#include "benchmarks/resource/limit.h"
#include "stats/recorder.h"

namespace rdmascope::benchmarks::resource {

/// Work that is timed apart from the named calls, such as page faults, by step name.
using SideSteps = std::map<std::string_view, stats::Recorder>;

/// What one thread makes its objects with.
struct ThreadSetup {
  const Options& options;
  /// Null for a kind that needs no device.
  std::shared_ptr<const OpenedDevice> opened;
  size_t thread;
  const Stop& stop;
  SideSteps& side_steps;
  /// Null in the warm-up, and without --profile.
  profile::Profiler* const& profiler;

  ibv_context* context() const { return opened->context.get(); }
  ibv_pd* pd() const { return opened->pd.get(); }
  const verbs::Port& port() const { return opened->endpoint.port; }
  void require_entries_within(std::string_view limit_name, uint64_t most) const {
    opened->require_within("entries", options.entries, limit_name, most);
  }

  template <typename Action>
  void time(std::string_view step, Action action) const {
    stats::Recorder& recorder = side_steps[step];
    const uint64_t start = Clock::now();
    action();
    const uint64_t end = Clock::now();
    recorder.record(start, end);
    if (profiler != nullptr) profiler->add_step(step, profile::Profiler::this_thread(), start, end);
  }
};

/// One call on the clock, in its ticks.
struct Timing {
  uint64_t start;
  uint64_t end;
};

/// What became of a batch of calls.
struct Batch {
  /// Those that succeeded.
  std::span<const Timing> timings;
  /// If not 0, the errno of the call after those, which ended the batch.
  int error_number = 0;
};

/// One thread's objects of one kind. Only the named call lies between a Timing's two readings.
/// Calls are made in batches and recorded afterwards, since a reading waits for all earlier work.
class Pool {
 public:
  virtual ~Pool() = default;

  virtual size_t size() const = 0;
  /// Makes what the first `objects` need, such as their pages. Throws.
  virtual void prepare(uint64_t objects) = 0;
  /// From 1 to `most` calls: a batch is short, and ends once it has taken a millisecond. It is
  /// valid until the next.
  virtual Batch create(uint64_t most) = 0;
  /// What the device said of a refusal beyond its errno, if anything.
  virtual std::string refusal_detail() const = 0;
  /// Called when all are created. Throws.
  virtual void finish_creating() = 0;
  /// A batch of the newest. One whose call fails leaves the pool too. Throws if one has no raw
  /// handle.
  virtual Batch destroy() = 0;
  /// Called when all are destroyed. Frees what prepare() made, but for memory that is to be kept.
  virtual void finish_round(bool keeps_memory) = 0;
};

/// The base of a kind's factory, which adds
///
///     Object* create();        // timed: null, with errno set, if it fails
///     int destroy(Object*);    // timed: as the call returns
///
/// and `uint32_t handle_of(Object&)` if it has a raw destroy. It hides those below that it needs.
class Factory {
 public:
  explicit Factory(ThreadSetup setup) : setup_(std::move(setup)) {}

  const ThreadSetup& setup() const { return setup_; }
  void prepare(uint64_t /*objects*/) {}
  /// Builds the arguments of the next create(), off the clock.
  void set_arguments(size_t /*index*/) {}
  std::string refusal_detail() const { return ""; }
  void finish_creating(const auto& /*objects*/) {}
  void finish_round(bool /*keeps_memory*/) {}

 private:
  ThreadSetup setup_;
};

template <typename KindFactory>
class PoolOf final : public Pool {
 public:
  explicit PoolOf(ThreadSetup setup) : factory_(std::move(setup)) {
    const Options& options = factory_.setup().options;
    if (options.destroy == Destroy::ioctl) raw_destroy_ = kind_of(options).raw_destroy;
  }
  PoolOf(const PoolOf&) = delete;
  PoolOf& operator=(const PoolOf&) = delete;
  ~PoolOf() override {
    for (Object* object : objects_) factory_.destroy(object);
  }

  size_t size() const override { return objects_.size(); }

  void prepare(uint64_t objects) override {
    if (objects_.empty()) objects_.reserve(std::min(objects, kMostReserved));
    factory_.prepare(objects);
  }

  Batch create(uint64_t most) override {
    const size_t first = objects_.size();
    objects_.resize(first + std::min<uint64_t>(most, timings_.size()));
    Object** made = &objects_[first];
    const Batch batch = run_batch(most, [this, first, made](size_t index, Timing& timing) {
      factory_.set_arguments(first + index);
      timing.start = Clock::ticks();
      Object* object = factory_.create();
      timing.end = Clock::ticks();
      made[index] = object;
      return object != nullptr ? 0 : -1;
    });
    objects_.resize(first + batch.timings.size());
    return batch;
  }

  std::string refusal_detail() const override { return factory_.refusal_detail(); }
  void finish_creating() override { factory_.finish_creating(objects_); }

  Batch destroy() override {
    if constexpr (requires(Object & object) { factory_.handle_of(object); }) {
      if (raw_destroy_) return destroy_raw(*raw_destroy_);
    }
    Object** newest = &objects_.back();
    const Batch batch = run_batch(objects_.size(), [this, newest](size_t index, Timing& timing) {
      Object* object = *(newest - index);
      timing.start = Clock::ticks();
      const int returned = factory_.destroy(object);
      timing.end = Clock::ticks();
      return returned;
    });
    objects_.resize(objects_.size() - batch.timings.size() - (batch.error_number != 0 ? 1 : 0));
    return batch;
  }

  void finish_round(bool keeps_memory) override { factory_.finish_round(keeps_memory); }

 private:
  using Object = std::remove_pointer_t<decltype(std::declval<KindFactory>().create())>;
  static constexpr uint64_t kMostReserved = 1U << 24;

  template <typename TimedCall>
  Batch run_batch(uint64_t most, TimedCall call) {
    const size_t calls = std::min<uint64_t>(most, timings_.size());
    const uint64_t deadline = Clock::ticks() + millisecond_;
    size_t done = 0;
    for (Timing timing{}; done < calls && timing.end < deadline; timings_[done++] = timing) {
      if (const int returned = call(done, timing); returned != 0) [[unlikely]] {
        const int error_number = error_number_of(returned);
        return {{timings_.data(), done}, error_number != 0 ? error_number : EIO};
      }
    }
    return {{timings_.data(), done}};
  }

  Batch destroy_raw(const DestroyMethod& method) {
    const OpenedDevice& opened = *factory_.setup().opened;
    return run_batch(objects_.size(), [&](size_t /*index*/, Timing& timing) {
      RawRequest request(opened, method.object, method.method);
      request.add(method.handle_attribute, factory_.handle_of(*objects_.back()));
      objects_.pop_back();
      timing.start = Clock::ticks();
      const int returned = request.send();
      timing.end = Clock::ticks();
      return returned;
    });
  }

  KindFactory factory_;
  std::optional<DestroyMethod> raw_destroy_;
  std::vector<Object*> objects_;
  std::array<Timing, 256> timings_{};
  uint64_t millisecond_ = static_cast<uint64_t>(Clock::ticks_per_second() / 1000);
};

template <typename KindFactory>
std::unique_ptr<Pool> make_pool_of(ThreadSetup setup) {
  return std::make_unique<PoolOf<KindFactory>>(std::move(setup));
}

/// Reads one of the limits in ibv_device_attr.
template <int ibv_device_attr::*kField>
uint64_t read_limit(const ibv_device_attr_ex& device) {
  return static_cast<uint64_t>(device.orig_attr.*kField);
}

}  // namespace rdmascope::benchmarks::resource
