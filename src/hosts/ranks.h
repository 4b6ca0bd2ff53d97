#pragma once

#include <list>

#include "agent/member_flows.h"
#include "hosts/agents.h"
#include "hosts/job_place.h"
#include "wire/listener.h"

namespace rdmascope {

// The ranks of a launched job, and how they find their root.

/// What a rank says first.
struct RankArrives {
  uint32_t rank = 0;
  uint32_t ranks = 0;
  std::map<std::string, std::string> job;
  MESSAGE("rank", rank, ranks, job)
};

/// One rank. `settings` needs no flow source. Throws if it cannot reach the root, or loses it.
void run_rank(const JobPlace& place, const host::HostAndPort& root, const RootSettings& times,
              agent::MemberSettings settings, const Interrupt& interrupt);

/// Where the ranks of a launched job reach the root. It keeps listening, so that a rank
/// that comes too late is told to leave quietly: were it to fail, the launcher would end the job.
class RankListener {
 public:
  RankListener(Descriptor socket, uint32_t ranks, RootSettings settings,
               const Interrupt& interrupt);
  ~RankListener() { stop_.request({.message = "the mesh has ended"}); }

  /// All the ranks, in order, once they have come or none has for the timeout. Call it once.
  std::vector<Member> await_ranks(Progress& progress);

 private:
  void serve_until(Deadline deadline);
  void accept(wire::AcceptedClient client);
  bool advance(Member& member);
  bool identify(Member& member, const RankArrives& hello);
  bool is_taken(uint32_t rank) const { return !has_begun_ && members_[rank].channel; }

  const uint32_t ranks_;
  const RootSettings settings_;
  wire::Listener listener_;
  Stop stop_;
  std::shared_ptr<wire::ChannelReader> reader_ =
      std::make_shared<wire::ChannelReader>(wire::ChannelReader::Use::one_receiver);
  std::list<Member> pending_;  // past the handshake, and yet to give their rank or their offers
  std::vector<Member> members_;
  uint32_t arrived_ = 0;
  bool has_begun_ = false;
  std::jthread late_thread_;  // once it runs, it alone uses the members above, but for stop_
};

}  // namespace rdmascope
