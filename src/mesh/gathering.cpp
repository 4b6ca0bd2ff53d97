#include "mesh/gathering.h"

#include <fmt/format.h>

#include "base/units.h"
#include "control/socket.h"
#include "diagnosis/explain.h"
#include "host/limits.h"
#include "host/threads.h"

namespace rdmascope::mesh {
namespace {

void check_open_files(size_t members) {
  constexpr uint64_t kFilesEach = 4;
  constexpr uint64_t kFilesBeside = 32;
  if (const uint64_t need = kFilesEach * members + kFilesBeside; need > host::open_file_limit()) {
    throw call_error(fmt::format("the root needs {} for {}", format_count(need, "open file"),
                                 format_count(members, "member")),
                     "getrlimit", EMFILE);
  }
}

}  // namespace

std::vector<Member> call_servers(const std::vector<host::HostAndPort>& servers,
                                 const Invitation& invitation, Progress& progress,
                                 const Interrupt& interrupt) {
  check_open_files(servers.size());
  progress.begin("calling the servers", servers.size());
  std::vector<Member> members(servers.size());
  Stop stop(interrupt);
  host::run_threads(servers.size(), {}, stop, [&](size_t index) {
    Member& member = members[index];
    member.host = servers[index].host;
    member.port = servers[index].port;
    try {
      member.channel =
          control::open_channel(servers[index], invitation.token, invitation.timeout, stop);
      member.invite(invitation, stop);
    } catch (const std::exception&) {
      member.absence = diagnosis::explain(current_fault());
      // A name that is unknown costs one host, not the run.
      if (member.absence->kind == FaultKind::usage) member.absence->kind = FaultKind::failed;
    }
    progress.advance();
  });
  return members;
}

Lobby::Lobby(Descriptor listener, uint32_t ranks, Invitation invitation, const Interrupt& interrupt)
    : listener_(std::move(listener)),
      ranks_(ranks),
      invitation_(std::move(invitation)),
      closing_(interrupt),
      members_(ranks) {
  check_open_files(ranks);
  doorkeeper_ = std::jthread([this] { keep_door(); });
}

Lobby::~Lobby() { closing_.request({.message = "the mesh has ended"}); }

void Lobby::keep_door() {
  std::list<Reception> receptions;
  while (!closing_.requested()) {
    try {
      closing_.wait_for(listener_.get(), Deadline::after(1s));
      receptions.remove_if([](const Reception& reception) {
        return reception.is_over || !reception.thread.joinable();
      });
      while (Descriptor socket = control::accept_from(listener_)) {
        // On a thread, so that a caller who says nothing holds nobody up.
        Reception& reception = receptions.emplace_back();
        reception.thread = std::jthread([this, &reception, own = std::move(socket)]() mutable {
          receive_rank(std::move(own));
          reception.is_over = true;
        });
      }
    } catch (const std::exception&) {
      continue;  // It is closing, or that caller is named as missing.
    }
  }
}

void Lobby::receive_rank(Descriptor socket) {
  Member member;
  try {
    member.channel = std::make_unique<control::Channel>(std::move(socket), "its control connection",
                                                        invitation_.timeout, control::kResultLimits,
                                                        closing_.interrupt());
    control::welcome(*member.channel, invitation_.token, closing_);
    const Json hello = member.channel->receive("rank", closing_);
    member.rank = hello.at("rank").get<uint32_t>();
    member.port = hello.at("port");
    std::unique_lock lock(mutex_);
    const bool is_late = has_begun_;
    if (hello.at("ranks") != ranks_ || *member.rank >= ranks_ ||
        (!is_late && members_[*member.rank].channel)) {
      throw Error(
          {.message = fmt::format("the root has no place for rank {}", *member.rank),
           .cause = fmt::format("that rank is taken, or its job is not of {} ranks", ranks_),
           .remedy = "give each job its own --port, and each process its own --rank"});
    }
    lock.unlock();
    if (is_late) return member.channel->send("mesh", {{"is_late", true}});
    member.invite(invitation_, closing_);
    seat(std::move(member));
  } catch (const std::exception&) {
    if (member.channel) member.channel->refuse(current_fault());
  }
}

void Lobby::seat(Member member) {
  const std::lock_guard lock(mutex_);
  const uint32_t rank = member.rank.value_or(0);
  if (has_begun_ || members_[rank].channel) return member.channel->abort_run();
  members_[rank] = std::move(member);
  ++arrivals_;
  arrived_.notify_one();
}

std::vector<Member> Lobby::gather(Progress& progress) {
  progress.begin("waiting for the ranks", ranks_);
  std::unique_lock lock(mutex_);
  Deadline deadline = Deadline::after(invitation_.timeout);
  for (uint32_t seen = 0; seen < ranks_ && !deadline.expired() && !closing_.requested();) {
    arrived_.wait_for(lock, 50ms, [&] { return arrivals_ > seen; });
    if (arrivals_ > seen) deadline = Deadline::after(invitation_.timeout);
    progress.advance(arrivals_ - std::exchange(seen, arrivals_));
  }
  has_begun_ = true;
  for (uint32_t rank = 0; rank < ranks_; ++rank) {
    if (members_[rank].channel) continue;
    members_[rank].rank = rank;
    members_[rank].absence =
        Fault{.message = "never arrived",
              .cause = "it did not start, has another token, or could not reach the root in time",
              .remedy =
                  "read the launcher's output; give --root as the other hosts reach rank 0, and "
                  "raise --timeout if ranks start slowly"};
  }
  return std::move(members_);
}

}  // namespace rdmascope::mesh
