#include <fmt/format.h>
#include <linux/perf_event.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <deque>
#include <functional>
#include <map>
#include <span>
#include <thread>
#include <vector>

#include "base/clock.h"
#include "base/error.h"
#include "base/handle.h"
#include "base/stop.h"
#include "base/units.h"
#include "host/limits.h"
#include "profile/recording.h"

namespace rdmascope::profile {
namespace {

/// One perf event on one CPU, and the ring in which the kernel leaves its records.
class PerfRing {
 public:
  using Take = std::function<void(const perf_event_header& header, std::span<const uint64_t> body)>;

  /// `process` is 0 for this thread, or -1 for all. Throws.
  PerfRing(perf_event_attr attributes, int process, int cpu)
      : event_(static_cast<int>(
            syscall(SYS_perf_event_open, &attributes, process, cpu, -1, PERF_FLAG_FD_CLOEXEC))) {
    // Two rings fit what kernel.perf_event_mlock_kb allows for each CPU by default.
    if (!event_) throw call_error("could not sample the kernel", "perf_event_open");
    bytes_ = (process == 0 ? 256 : 128) * kKiB + host::page_size();
    void* mapped = mmap(nullptr, bytes_, PROT_READ | PROT_WRITE, MAP_SHARED, event_.get(), 0);
    if (mapped == MAP_FAILED) throw call_error("could not sample the kernel", "mmap");
    page_ = static_cast<perf_event_mmap_page*>(mapped);
  }

  PerfRing(const PerfRing&) = delete;
  PerfRing& operator=(const PerfRing&) = delete;
  ~PerfRing() { munmap(page_, bytes_); }

  void disable() const { ioctl(event_.get(), PERF_EVENT_IOC_DISABLE, 0); }

  void drain(const Take& take) {
    // Records are whole words, and one may wrap around the ring's end.
    const auto* words = reinterpret_cast<const uint64_t*>(reinterpret_cast<const char*>(page_) +
                                                          page_->data_offset);
    const uint64_t ring_words = page_->data_size / sizeof(uint64_t);
    const uint64_t head = __atomic_load_n(&page_->data_head, __ATOMIC_ACQUIRE);
    for (uint64_t next = page_->data_tail / sizeof(uint64_t); next < head / sizeof(uint64_t);) {
      const auto header = std::bit_cast<perf_event_header>(words[next++ % ring_words]);
      body_.resize(header.size / sizeof(uint64_t) - 1);
      for (uint64_t& word : body_) word = words[next++ % ring_words];
      take(header, body_);
    }
    __atomic_store_n(&page_->data_tail, head, __ATOMIC_RELEASE);
  }

 private:
  Descriptor event_;
  size_t bytes_;
  perf_event_mmap_page* page_;
  std::vector<uint64_t> body_;
};

// Near 4 kHz, and in step with no timer.
constexpr uint64_t kPeriodNs = 251'003;
// The workers' timer also interrupts the measuring threads, so it is slower.
constexpr uint64_t kWorkerWeight = 4;

// The kernel's own timer is there in every guest, as a CPU's counters are not.
perf_event_attr sampling_attributes(bool is_for_workers) {
  perf_event_attr attributes{
      .type = PERF_TYPE_SOFTWARE, .size = sizeof attributes, .config = PERF_COUNT_SW_CPU_CLOCK};
  attributes.sample_period = kPeriodNs * (is_for_workers ? kWorkerWeight : 1);
  attributes.sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_CALLCHAIN;
  attributes.use_clockid = attributes.sample_id_all = attributes.exclude_idle = 1;
  attributes.clockid = CLOCK_MONOTONIC_RAW;
  attributes.inherit = attributes.context_switch = is_for_workers ? 0 : 1;
  attributes.exclude_user = is_for_workers ? 1 : 0;
  return attributes;
}

void open_rings(std::deque<PerfRing>& rings, bool is_for_workers) {
  for (int cpu = 0; cpu < get_nprocs_conf(); ++cpu) {
    try {
      rings.emplace_back(sampling_attributes(is_for_workers), is_for_workers ? -1 : 0, cpu);
    } catch (const Error& error) {
      if (error.fault().error_number != ENODEV) throw;  // That CPU is offline.
    }
  }
}

class PerfSampler : public Sampler {
 public:
  // The draining thread comes first, so that it inherits no event.
  PerfSampler() : drainer_([this](const std::stop_token& ends) { keep_draining(ends); }) {
    const std::lock_guard lock(mutex_);
    open_rings(own_, false);
    try {
      open_rings(workers_, true);
    } catch (const Error& error) {
      workers_.clear();
      recording_.warnings.push_back(fmt::format(
          "the profile lacks the kernel's workers ({}); for those run as root, or: sudo sysctl "
          "kernel.perf_event_paranoid=0",
          error.fault().status));
    }
  }

  Recording stop() override {
    for (const auto* rings : {&own_, &workers_}) std::ranges::for_each(*rings, &PerfRing::disable);
    drainer_ = {};
    drain();
    convert_times();
    name_stacks();
    if (lost_ > 0) {
      recording_.warnings.push_back(
          fmt::format("the profile lacks {}, for which there was no room; profile a shorter run",
                      format_count(lost_, "record")));
    }
    recording_.has_workers = !workers_.empty();
    return std::move(recording_);
  }

 private:
  /// The kernel's frames from the innermost out, then the one in user space or a stand-in for it.
  using Addresses = std::vector<uint64_t>;
  static constexpr uint64_t kNoUserFrame = 0;
  static constexpr uint64_t kInAChild = 1;

  void keep_draining(const std::stop_token& ends) {
    const Descriptor ended = make_event();
    const std::stop_callback wake(ends, [&] { raise_event(ended.get()); });
    for (pollfd event{ended.get(), POLLIN, 0}; poll(&event, 1, 40) <= 0;) drain();
  }

  void drain() {
    const std::lock_guard lock(mutex_);
    for (PerfRing& ring : own_) ring.drain([&](const auto&... record) { take(record..., false); });
    for (PerfRing& ring : workers_)
      ring.drain([&](const auto&... record) { take(record..., true); });
  }

  void take(const perf_event_header& header, std::span<const uint64_t> body, bool is_for_workers) {
    if (header.type == PERF_RECORD_LOST) lost_ += body[1];
    if (header.type != PERF_RECORD_SAMPLE && header.type != PERF_RECORD_SWITCH) return;
    const auto [process, thread] = std::bit_cast<std::array<uint32_t, 2>>(body[0]);
    if (header.type == PERF_RECORD_SWITCH) {
      using enum Recording::Move;
      const bool leaves = (header.misc & PERF_RECORD_MISC_SWITCH_OUT) != 0;
      const bool could_run = (header.misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT) != 0;
      return keep(recording_.switches, {body[1], thread,
                                        !leaves     ? runs
                                        : could_run ? is_preempted
                                                    : sleeps});
    }
    const Addresses addresses = addresses_in(body.subspan(3, body[2]), process);
    if (is_for_workers && (addresses.back() != kNoUserFrame || process == 0)) return;
    const uint32_t stack = stacks_.emplace(addresses, stacks_.size()).first->second;
    keep(is_for_workers ? recording_.worker_samples : recording_.samples, {body[1], thread, stack});
  }

  template <typename Record>
  void keep(std::vector<Record>& records, const Record& record) {
    if (records.size() < kMostRecords) return records.push_back(record);
    ++lost_;
  }

  // The libraries have no frame pointers, so only the first frame in user space can be trusted.
  Addresses addresses_in(std::span<const uint64_t> chain, uint32_t process) const {
    Addresses addresses;
    uint64_t user_frame = kNoUserFrame;
    for (size_t index = 0; index < chain.size() && user_frame == kNoUserFrame; ++index) {
      if (chain[index] == PERF_CONTEXT_USER) {
        user_frame = process == process_ && index + 1 < chain.size() ? chain[index + 1] : kInAChild;
      } else if (chain[index] < PERF_CONTEXT_MAX) {
        // A caller's address is that of the instruction after its call.
        addresses.push_back(chain[index] - (addresses.empty() ? 0 : 1));
      }
    }
    addresses.push_back(user_frame);
    return addresses;
  }

  // The Clock's rate is known only roughly, so the line goes through two pairs of readings.
  void convert_times() {
    const Clock::SystemPair last = Clock::beside_system();
    const double rate = static_cast<double>(last.own - first_.own) /
                        static_cast<double>(last.system - first_.system);
    const auto convert = [&](auto& records) {
      for (auto& record : records)
        record.time = first_.own + static_cast<uint64_t>(
                                       static_cast<double>(record.time - first_.system) * rate);
    };
    convert(recording_.samples);
    convert(recording_.worker_samples);
    convert(recording_.switches);
  }

  void name_stacks() {
    const KernelSymbols kernel;
    if (kernel.are_hidden()) {
      recording_.warnings.emplace_back(
          "the kernel hides its functions' names from this user; run as root, or: sudo sysctl "
          "kernel.kptr_restrict=0");
    }
    std::map<uint64_t, std::string> user_names{{kInAChild, "[user]"}};
    recording_.stacks.resize(stacks_.size());
    for (const auto& [addresses, index] : stacks_) {
      std::vector<std::string>& frames = recording_.stacks[index];
      if (const uint64_t user = addresses.back(); user != kNoUserFrame) {
        if (!user_names.contains(user)) user_names[user] = name_in_this_process(user);
        frames.push_back(user_names[user]);
      }
      for (size_t frame = addresses.size() - 1; frame-- > 0;)
        frames.push_back(kernel.name_of(addresses[frame]));
    }
  }

  const Clock::SystemPair first_ = Clock::beside_system();
  const uint32_t process_ = static_cast<uint32_t>(getpid());
  std::mutex mutex_;
  std::deque<PerfRing> own_;
  std::deque<PerfRing> workers_;
  std::map<Addresses, uint32_t> stacks_;
  Recording recording_{.period_ns = kPeriodNs, .worker_weight = kWorkerWeight, .has_kernel = true};
  uint64_t lost_ = 0;
  std::jthread drainer_;
};

}  // namespace

std::unique_ptr<Sampler> start_perf_sampler() { return std::make_unique<PerfSampler>(); }

}  // namespace rdmascope::profile
