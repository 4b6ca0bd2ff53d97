#pragma once

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <pthread.h>

#include <algorithm>
#include <mutex>

#include "mesh/agent.h"
#include "mesh/member_ports.h"

// A flow's control connection starts with a handshake that names the member. Then:
//
//     client: flow {offer, peer, pair}       empty over TCP
//     ... a run, without a choice of ports ...
namespace rdmascope::mesh {

/// What all the flows of a member share, at either end.
class FlowContext {
 public:
  /// Counts flows against a server's limits while it lives.
  class Admission {
   public:
    /// Throws if they are too many. Each of the member's flows has the same `needs`.
    Admission(FlowContext& context, const Needs& needs, uint64_t flows)
        : context_(context), flows_(flows) {
      const std::lock_guard lock(context_.mutex_);
      Needs total = needs;
      for (uint64_t* need : {&total.memory_bytes, &total.connections, &total.threads}) {
        if (__builtin_mul_overflow(*need, context_.flows_ + flows, need)) *need = UINT64_MAX;
      }
      if (context_.settings.server.admit) context_.settings.server.admit(total);
      context_.flows_ += flows;
    }
    Admission(const Admission&) = delete;
    Admission& operator=(const Admission&) = delete;
    ~Admission() {
      const std::lock_guard lock(context_.mutex_);
      context_.flows_ -= flows_;
    }

   private:
    FlowContext& context_;
    uint64_t flows_;
  };

  explicit FlowContext(const AgentSettings& its_settings) : settings(its_settings) {}

  const AgentSettings& settings;
  MemberPorts ports;
  const std::shared_ptr<control::ChannelReader> reader =
      std::make_shared<control::ChannelReader>(control::ChannelReader::Use::receivers_read);

 private:
  std::mutex mutex_;
  uint64_t flows_ = 0;
};

/// As top and perf show it.
inline void name_flow_thread() { pthread_setname_np(pthread_self(), "mesh flow"); }

/// Gives a flow `cpus` as its --cpus, from the one at `first` on, so that not all share one.
inline void pin_flow(Json& parameters, host::CpuList cpus, size_t first) {
  if (cpus.empty()) return;
  std::rotate(cpus.begin(), cpus.begin() + static_cast<ptrdiff_t>(first % cpus.size()), cpus.end());
  parameters["cpus"] = fmt::format("{}", fmt::join(cpus, ","));
}

}  // namespace rdmascope::mesh
