#include "mesh/member_channels.h"

#include <fmt/format.h>

namespace rdmascope::mesh {

MemberChannels::~MemberChannels() {
  for (Member& member : members_) {
    try {
      if (member.channel) member.channel->send("bye");
    } catch (const std::exception&) {
      continue;  // It has left already.
    }
  }
}

void MemberChannels::tell(uint32_t member, std::string_view type, const Json& body) {
  try {
    if (!members_[member].absence) members_[member].channel->send(type, body);
  } catch (const Error& error) {
    lose(members_[member], error.fault());
  }
}

void MemberChannels::tell_all(std::string_view type, const Json& body) {
  for (uint32_t member = 0; member < members_.size(); ++member) tell(member, type, body);
}

bool MemberChannels::await(uint32_t member, std::string_view type,
                           const std::function<void(const Json&)>& read) {
  // The member's heartbeat bounds this, and its flows have deadlines of their own.
  while (!members_[member].absence) {
    try {
      const auto message = members_[member].channel->receive_until(Deadline::after(100ms), stop_);
      if (message && message->at("type") == type) {
        if (read) read(*message);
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

void MemberChannels::notice_losses() {
  next_loss_check_ = Deadline::after(100ms);
  for (Member& member : members_) {
    if (member.absence) continue;
    if (const auto failure = member.channel->failure()) lose(member, *failure);
  }
}

void MemberChannels::lose(Member& member, Fault reason) {
  if (reason.kind == FaultKind::interrupted) {
    if (stop_.requested()) return;  // One signal to the whole job is no member's fault.
    reason = {.message = "was told to stop",
              .cause = "it got SIGINT or SIGTERM",
              .remedy = "start it again, and run the mesh anew"};
  }
  progress_.announce({{"text", fmt::format("{} has dropped out", member.title())}});
  member.absence = std::move(reason);
}

}  // namespace rdmascope::mesh
