#pragma once

#include "mesh/membership.h"
#include "run/progress.h"

namespace rdmascope::mesh {

/// The root's talk with its members. One that breaks its channel, or sends nonsense, gets an
/// absence, and the others go on. Its destructor tells them all to leave.
class MemberChannels {
 public:
  MemberChannels(std::vector<Member>& members, Progress& progress, const Stop& stop)
      : members_(members), progress_(progress), stop_(stop) {}
  MemberChannels(const MemberChannels&) = delete;
  MemberChannels& operator=(const MemberChannels&) = delete;
  ~MemberChannels();

  void tell(uint32_t member, std::string_view type, const Json& body = {});
  void tell_all(std::string_view type, const Json& body = {});
  /// Gives the next message of that type to `read`. False if the member is lost instead. Throws
  /// only when interrupted.
  bool await(uint32_t member, std::string_view type,
             const std::function<void(const Json&)>& read = {});
  void notice_losses();

 private:
  void lose(Member& member, Fault reason);

  std::vector<Member>& members_;
  Progress& progress_;
  const Stop& stop_;
  Deadline next_loss_check_ = Deadline::after(0s);
};

}  // namespace rdmascope::mesh
