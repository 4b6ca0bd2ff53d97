#pragma once

#include <list>
#include <thread>

#include "control/listener.h"
#include "mesh/member.h"
#include "run/progress.h"

namespace rdmascope::mesh {

/// Throws if the root may not open a connection to that many.
void check_open_files(size_t members, uint64_t files_each);

/// Where the ranks of a launched job register with the root. It keeps listening, so that a rank
/// that comes too late is told to leave quietly: were it to fail, the launcher would end the job.
class RankRegistry {
 public:
  RankRegistry(Descriptor socket, uint32_t ranks, RootSettings settings,
               const Interrupt& interrupt);
  ~RankRegistry() { stop_.request({.message = "the mesh has ended"}); }

  /// All the ranks, in order, once they have come or none has for the timeout. Call it once.
  std::vector<Member> await_ranks(Progress& progress);

 private:
  void serve_until(Deadline deadline);
  void accept(control::AcceptedClient client);
  bool advance(Member& member);
  bool identify(Member& member, const Json& hello);
  bool is_taken(uint32_t rank) const { return !has_begun_ && members_[rank].channel; }

  const uint32_t ranks_;
  const RootSettings settings_;
  control::Listener listener_;
  Stop stop_;
  std::shared_ptr<control::ChannelReader> reader_ =
      std::make_shared<control::ChannelReader>(control::ChannelReader::Use::one_receiver);
  std::list<Member> pending_;  // past the handshake, and yet to give their rank or their offers
  std::vector<Member> members_;
  uint32_t registered_ = 0;
  bool has_begun_ = false;
  std::jthread late_thread_;  // once it runs, it alone uses the members above, but for stop_
};

}  // namespace rdmascope::mesh
