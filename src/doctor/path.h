#pragma once

#include "doctor/doctor.h"
#include "flow/joining.h"

namespace rdmascope::doctor {

// The checks of the way to a peer. The client asks, and the server answers each question.

constexpr auto kStages =
    std::to_array<const char*>({"control channel", "route", "GID match", "rdma_cm", "small message",
                                "full-MTU message", "every path"});

/// Goes through the stages, adding a check for each, until one fails. If a check of either host
/// has failed, it stops after the first.
void check_path(Session& session, Checks& checks);
/// The server's half.
void answer_path_checks(Session& session);

/// What the other end's TestQp needs of this one.
struct TestTarget {
  uint32_t qp = 0;
  uint64_t buffer = 0;
  uint32_t key = 0;
  FIELDS(qp, buffer, key)
};

struct Question {
  enum class About {
    end,          // no answer
    checks,       // its host's checks
    port,         // given the client's port: its own, with its facts
    listen,       // given the MTU: an rdma_cm listener; given a target too, for a new QP of its own
    accepted,     // nothing, once its side of the connection is established
    test_qp,      // given the MTU and the client's target: a new QP, joined to that
    experiments,  // no answer; it assists in them
  };

  About about = About::end;
  uint32_t mtu = 0;
  std::optional<TestTarget> target;
  PortDescription port;
  MESSAGE("question", about, mtu, target, port)
};

/// With the members that its question asks for, or else with a fault.
struct Answer {
  std::optional<Fault> fault;
  Checks checks;
  PortDescription port;
  host::PortFacts facts;

  host::HostAndPort listener;
  TestTarget target;

  MESSAGE("answer", fault, checks, port, facts, listener, target)
};

/// One end of a pair of QPs. The client writes to the server's buffer and
/// reads it back, which tries both directions of the path. An EFA may have neither operation, so
/// there it sends, and the acknowledgement comes back. A loss ends the QP, so each try takes a
/// new one.
class TestQp {
 public:
  /// More than a jumbo frame.
  static constexpr size_t kLargestMessage = 16 * kKiB;
  static constexpr unsigned kTargetAccess = IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ;

  /// `is_target`: the peer may write and read its buffer.
  TestQp(const verbs::Port& port, bool is_target, const Stop& stop);

  /// What the other end's join() or aim() takes.
  TestTarget describe() const;
  void join(const TestTarget& remote, const datapath::Route& route);
  /// In place of join(), where rdma_cm joins qp().
  void aim(const TestTarget& remote);
  ibv_qp& qp() const { return *qp_; }
  /// How long `bytes` took to go and come back. Throws if they did not, or came back changed.
  Duration echo(size_t bytes, Duration longest_wait);

 private:
  void transfer(datapath::Operation operation, size_t offset, size_t bytes, Duration longest_wait);

  const Stop& stop_;
  const datapath::Transport& transport_;
  const unsigned remote_access_;

  verbs::Device device_;
  verbs::Pd pd_;
  datapath::Region region_;
  datapath::CompletionQueues completions_;
  verbs::Ah ah_;
  verbs::Qp qp_;
  datapath::Destination destination_;
};

}  // namespace rdmascope::doctor
