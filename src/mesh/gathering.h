#pragma once

#include <condition_variable>
#include <list>
#include <thread>

#include "mesh/roster.h"
#include "run/progress.h"

namespace rdmascope::mesh {

/// Calls all the servers at once. One that does not answer becomes a member with an absence.
std::vector<Member> call_servers(const std::vector<host::HostAndPort>& servers,
                                 const Invitation& invitation, Progress& progress,
                                 const Interrupt& interrupt);

/// Where the ranks of a launched job report to the root. It stays open, so that a rank that comes
/// too late is sent home quietly: were it to fail, the launcher would end the whole job.
class Lobby {
 public:
  Lobby(Descriptor listener, uint32_t ranks, Invitation invitation, const Interrupt& interrupt);
  Lobby(const Lobby&) = delete;
  Lobby& operator=(const Lobby&) = delete;
  ~Lobby();

  /// All the ranks, in order, once they have come or none has for the timeout.
  std::vector<Member> gather(Progress& progress);

 private:
  struct Reception {
    std::atomic<bool> is_over = false;
    std::jthread thread;
  };

  void keep_door();
  void receive_rank(Descriptor socket);
  void seat(Member member);

  Descriptor listener_;
  const uint32_t ranks_;
  const Invitation invitation_;
  Stop closing_;

  std::mutex mutex_;  // guards the three below
  std::vector<Member> members_;
  uint32_t arrivals_ = 0;
  bool has_begun_ = false;
  std::condition_variable arrived_;

  std::jthread doorkeeper_;
};

}  // namespace rdmascope::mesh
