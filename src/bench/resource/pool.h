#pragma once

#include <map>

#include "base/clock.h"
#include "bench/resource/workbench.h"
#include "stats/recorder.h"

namespace rdmascope::bench::resource {

/// Work that is timed apart from the named calls, such as page faults, by step name.
using SideSteps = std::map<std::string_view, stats::Recorder>;

/// What one thread makes its objects with.
struct Station {
  const Options& options;
  /// Null for a kind that needs no device.
  std::shared_ptr<const Workbench> workbench;
  size_t thread;
  const Stop& stop;
  SideSteps& side_steps;

  ibv_context* context() const { return workbench->context.get(); }
  ibv_pd* pd() const { return workbench->pd.get(); }
  const verbs::Port& port() const { return workbench->endpoint.port; }

  template <typename Action>
  void time(std::string_view step, Action action) const {
    stats::Recorder& recorder = side_steps[step];
    const uint64_t start = Clock::now();
    action();
    recorder.record(start, Clock::now());
  }
};

/// One call on the clock.
struct Timing {
  uint64_t start;
  uint64_t end;
  int error_number;  // 0 if it succeeded
};

/// One thread's objects of one kind. Only the named call lies between a Timing's two readings.
class Pool {
 public:
  virtual ~Pool() = default;

  /// Makes what the first `objects` need, such as their pages. Throws.
  virtual void prepare(uint64_t objects) = 0;
  virtual Timing create() = 0;
  /// What the device said of a refusal beyond its errno, if anything.
  virtual std::string refusal_detail() const = 0;
  /// Called when all are created. Throws.
  virtual void finish_creating() = 0;
  /// The newest. It leaves the pool even if the call fails. Throws if it has no raw handle.
  virtual Timing destroy() = 0;
  /// Called when all are destroyed. Frees what prepare() made, but for memory that is to be kept.
  virtual void finish_round(bool keeps_memory) = 0;
};

/// The base of a kind's maker, which adds
///
///     Object* create();        // timed: null, with errno set, if it fails
///     int destroy(Object*);    // timed: as the call returns
///
/// and `uint32_t handle_of(Object&)` if it has a raw destroy. It hides those below that it needs.
class Maker {
 public:
  explicit Maker(Station station) : station_(std::move(station)) {}

  const Station& station() const { return station_; }
  void prepare(uint64_t /*objects*/) {}
  /// Builds the arguments of the next create(), off the clock.
  void aim(size_t /*index*/) {}
  std::string refusal_detail() const { return ""; }
  void finish_creating(const auto& /*objects*/) {}
  void finish_round(bool /*keeps_memory*/) {}

 private:
  Station station_;
};

template <typename KindMaker>
class PoolOf final : public Pool {
 public:
  explicit PoolOf(Station station) : maker_(std::move(station)) {
    const Options& options = maker_.station().options;
    if (options.destroy == Destroy::ioctl) raw_destroy_ = kind_of(options).raw_destroy;
  }
  PoolOf(const PoolOf&) = delete;
  PoolOf& operator=(const PoolOf&) = delete;
  ~PoolOf() override {
    for (Object* object : objects_) maker_.destroy(object);
  }

  void prepare(uint64_t objects) override {
    if (objects_.empty()) objects_.reserve(std::min(objects, kMostReserved));
    maker_.prepare(objects);
  }

  Timing create() override {
    maker_.aim(objects_.size());
    objects_.push_back(nullptr);
    const uint64_t start = Clock::ticks();
    Object* object = maker_.create();
    const uint64_t end = Clock::ticks();
    if (object == nullptr) [[unlikely]] {
      objects_.pop_back();
      return timing(start, end, -1);
    }
    objects_.back() = object;
    return timing(start, end, 0);
  }

  std::string refusal_detail() const override { return maker_.refusal_detail(); }
  void finish_creating() override { maker_.finish_creating(objects_); }

  Timing destroy() override {
    Object* object = objects_.back();
    if constexpr (requires { maker_.handle_of(*object); }) {
      if (raw_destroy_) return destroy_raw(*raw_destroy_, maker_.handle_of(*object));
    }
    objects_.pop_back();
    const uint64_t start = Clock::ticks();
    const int returned = maker_.destroy(object);
    return timing(start, Clock::ticks(), returned);
  }

  void finish_round(bool keeps_memory) override { maker_.finish_round(keeps_memory); }

 private:
  using Object = std::remove_pointer_t<decltype(std::declval<KindMaker>().create())>;
  static constexpr uint64_t kMostReserved = 1U << 24;

  static Timing timing(uint64_t start, uint64_t end, int returned) {
    int error_number = returned == 0 ? 0 : error_number_of(returned);
    if (returned != 0 && error_number == 0) error_number = EIO;
    return {Clock::to_nanoseconds(start), Clock::to_nanoseconds(end), error_number};
  }

  Timing destroy_raw(const DestroyMethod& method, uint32_t handle) {
    objects_.pop_back();
    const Workbench& workbench = *maker_.station().workbench;
    RawRequest request(*workbench.context, workbench.driver_id, method.object, method.method);
    request.add(method.handle_attribute, handle);
    const uint64_t start = Clock::ticks();
    const int returned = request.send();
    return timing(start, Clock::ticks(), returned);
  }

  KindMaker maker_;
  std::optional<DestroyMethod> raw_destroy_;
  std::vector<Object*> objects_;
};

template <typename KindMaker>
std::unique_ptr<Pool> make_pool_of(Station station) {
  return std::make_unique<PoolOf<KindMaker>>(std::move(station));
}

/// Reads one of the limits in ibv_device_attr.
template <int ibv_device_attr::*kField>
uint64_t read_limit(const ibv_device_attr_ex& device) {
  return static_cast<uint64_t>(device.orig_attr.*kField);
}

}  // namespace rdmascope::bench::resource
