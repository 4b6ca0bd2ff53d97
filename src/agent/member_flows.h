#pragma once

#include <csignal>
#include <list>

#include "agent/admission.h"
#include "agent/orders.h"
#include "agent/round.h"
#include "flow/run.h"
#include "wire/listener.h"

namespace rdmascope::agent {

// Both ends of the flows of a mesh's member. A flow's control connection starts with a handshake
// that names the member, and the ports. Then comes a run, without a choice of ports.

/// Where the clients of the flows that a member serves come from.
struct FlowSource {
  /// 0 for the port at which the root has reached it.
  uint16_t port = 0;
  /// Nothing if none came by the deadline. Throws when the stop is requested.
  std::function<std::optional<wire::AcceptedClient>(Deadline, const Stop&)> next;
};

struct MemberSettings {
  /// Its local options and its limits hold for all its flows, at either end.
  ServerSettings server;
  wire::Token token;
  AllowList allowed;
  /// Its clients ask for `key`. `place` counts the members of its host before this one.
  std::function<FlowSource(uint64_t key, uint32_t place)> open_flow_source;
  /// As PortsOffered::server.
  std::string identity;
  /// srun and mpirun may bind it to one CPU, however many ports it drives.
  bool is_bound_by_launcher = false;
};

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

  explicit FlowContext(const MemberSettings& its_settings) : settings(its_settings) {}

  /// Throws if it is not open.
  const KeptPort& port(uint32_t number) const;

  const MemberSettings& settings;
  /// They stay open for the whole mesh, each with CPUs of its own. By the offer's number.
  std::map<uint32_t, KeptPort> ports;
  const std::shared_ptr<wire::ChannelReader> reader =
      std::make_shared<wire::ChannelReader>(wire::ChannelReader::Use::receivers_read);

 private:
  std::mutex mutex_;
  uint64_t flows_ = 0;
};

/// Makes ready to be the client of a flow. Its port has `flows_before` others in this round.
/// `order` must outlive what it gives.
RunFlow client_of(const FlowOrder& order, const Benchmark& benchmark, Json parameters,
                  size_t flows_before, const FlowContext& context);

/// Serves the other members' flows on this one's open ports, each on a thread. It heeds no signal,
/// so that their clients can still collect the results after one.
class FlowServer {
 public:
  FlowServer(FlowContext& context, FlowSource source, uint64_t key)
      : context_(context), source_(std::move(source)), key_(key), acceptor_([this] { accept(); }) {}
  ~FlowServer() { closing_.raise(SIGTERM); }

  uint16_t port() const { return source_.port; }

 private:
  struct ServedFlow {
    std::atomic<bool> has_ended = false;
    std::jthread thread;
  };

  void accept();
  void start(wire::AcceptedClient& client);
  void serve(wire::Channel& client, size_t position);

  FlowContext& context_;
  FlowSource source_;
  uint64_t key_;
  Interrupt closing_;
  std::list<ServedFlow> flows_;  // the acceptor's alone
  std::jthread acceptor_;
};

}  // namespace rdmascope::agent
