#include "hosts/agents.h"

#include <fmt/format.h>

#include "host/limits.h"

namespace rdmascope {

std::string Member::title() const {
  if (!rank) return port == 0 ? host : host::HostAndPort{host, port}.text();
  return fmt::format("rank {}{}{}", *rank, host.empty() ? "" : " on ", host);
}

void Member::take(agent::PortsOffered offered) {
  facts = std::move(offered.host);
  survey = std::move(offered.survey);
  server = std::move(offered.server);
  if (host.empty()) host = facts.name;
  if (survey.offers.size() > kMostOffers) throw protocol_error("it lists too many ports");
  if (survey.offers.empty())
    absence = offered.fault.value_or(protocol_error("it has no port").fault());
}

void check_open_files(size_t members, uint64_t files_each) {
  constexpr uint64_t kFilesBeside = 64;
  if (const uint64_t need = files_each * members + kFilesBeside; need > host::open_file_limit()) {
    throw call_error(fmt::format("the root needs {} for {}", format_count(need, "open file"),
                                 format_count(members, "member")),
                     "getrlimit", EMFILE);
  }
}

Agents::~Agents() {
  for (Member& member : members_) {
    try {
      if (member.channel) member.channel->send(agent::Bye());
    } catch (const std::exception&) {
      continue;  // It has left already.
    }
  }
}

bool Agents::await(uint32_t member, std::string_view type,
                   const std::function<void(const wire::Message&)>& read) {
  // The member's heartbeat bounds this, and its flows have deadlines of their own.
  while (!members_[member].absence) {
    try {
      const auto message = members_[member].channel->receive_until(Deadline::after(100ms), stop_);
      if (message && message->type == type) {
        read(*message);
        return true;
      }
    } catch (const std::exception&) {
      stop_.check();
      lose(members_[member], current_fault());
    }
    if (next_loss_check_.expired()) notice_losses();
  }
  return false;
}

void Agents::notice_losses() {
  next_loss_check_ = Deadline::after(100ms);
  for (Member& member : members_) {
    if (member.absence) continue;
    if (const auto failure = member.channel->failure()) lose(member, *failure);
  }
}

void Agents::lose(Member& member, Fault reason) {
  if (reason.kind == FaultKind::interrupted) {
    if (stop_.requested()) return;  // One signal to the whole job is no member's fault.
    reason = {.message = "was told to stop",
              .cause = "it got a signal to end",
              .remedy = "start it again, and run the mesh anew"};
  }
  progress_.announce({member.title() + " has dropped out"});
  member.absence = std::move(reason);
}

}  // namespace rdmascope
