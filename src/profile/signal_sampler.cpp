#include <sys/syscall.h>
#include <sys/time.h>
#include <ucontext.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <map>

#include "base/clock.h"
#include "base/deadline.h"
#include "base/error.h"
#include "profile/recording.h"

namespace rdmascope::profile {
namespace {

struct Hit {
  uint64_t time;
  uint64_t address;
  uint32_t thread;
};

// A handler may still run on another thread when sampling stops, so these are never freed.
constexpr size_t kMostHits = 1 << 20;
Hit* hits = nullptr;
std::atomic<size_t> hit_count = 0;

void take_hit(int /*signal*/, siginfo_t* /*info*/, void* context) {
  const mcontext_t& machine = static_cast<const ucontext_t*>(context)->uc_mcontext;
#if defined(__aarch64__)
  const uint64_t address = machine.pc;
#else
  const auto address = static_cast<uint64_t>(machine.gregs[REG_RIP]);
#endif
  const size_t index = hit_count.fetch_add(1);
  if (index < kMostHits)
    hits[index] = {Clock::now(), address, static_cast<uint32_t>(syscall(SYS_gettid))};
}

void set_profiling_timer(Duration period) {
  const timeval time{.tv_usec = period / 1us};
  const itimerval timer{time, time};
  if (setitimer(ITIMER_PROF, &timer, nullptr) != 0)
    throw call_error("could not start the profile's timer", "setitimer");
}

class SignalSampler : public Sampler {
 public:
  SignalSampler() {
    if (hits == nullptr) hits = new Hit[kMostHits];
    hit_count = 0;
    struct sigaction action {};
    action.sa_sigaction = take_hit;
    action.sa_flags = SA_SIGINFO | SA_RESTART;
    sigaction(SIGPROF, &action, nullptr);
    // The timer goes by the kernel's ticks.
    clock_getres(CLOCK_MONOTONIC_COARSE, &tick_);
    set_profiling_timer(Duration(tick_.tv_nsec));
  }

  Recording stop() override {
    set_profiling_timer(0ns);
    Recording recording{.period_ns = static_cast<uint64_t>(tick_.tv_nsec)};
    std::map<uint64_t, uint32_t> stacks;
    for (size_t index = 0; index < std::min(hit_count.load(), kMostHits); ++index) {
      const Hit& hit = hits[index];
      const auto [known, is_new] = stacks.emplace(hit.address, stacks.size());
      if (is_new) recording.stacks.push_back({name_in_this_process(hit.address)});
      recording.samples.push_back({hit.time, hit.thread, known->second});
    }
    return recording;
  }

 private:
  timespec tick_{};
};

}  // namespace

std::unique_ptr<Sampler> start_signal_sampler() { return std::make_unique<SignalSampler>(); }

}  // namespace rdmascope::profile
