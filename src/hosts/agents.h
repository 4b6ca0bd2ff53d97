#pragma once

#include "agent/orders.h"
#include "flow/progress.h"
#include "ports/offer.h"
#include "wire/channel.h"
#include "wire/token.h"

namespace rdmascope {

/// How the root connects to a mesh's members, and which of their ports it asks for.
struct RootSettings {
  wire::Token token;
  Duration timeout{};
  /// The longest wait for the next rank.
  Duration start_timeout{};
  agent::AskForPorts request;
  /// Under a launcher, as JobPlace has it.
  std::map<std::string, std::string> job;
};

/// An agent as the root knows it: a rank, a server of the host list, or the process of a port.
struct Member {
  std::optional<uint32_t> rank;
  std::string host;    // as the host list has it, or else as it calls itself
  uint16_t port = 0;   // where it serves flows
  uint64_t key = 0;    // what the clients of those flows ask for
  std::string server;  // as it has offered it
  std::unique_ptr<wire::Channel> channel;
  host::Facts facts;
  Survey survey;
  /// About the CPUs that it was given.
  std::vector<std::string> warnings;
  /// Why it takes no part, or no longer.
  std::optional<Fault> absence;

  /// "rank 3 on node7", "node7:7480"
  std::string title() const;
  void take(agent::PortsOffered offered);
};

/// Throws if the root may not open a connection to that many.
void check_open_files(size_t members, uint64_t files_each);

/// The root's talk with its agents. One that breaks its channel, or sends nonsense, gets an
/// absence, and the others go on. Its destructor tells them all to leave.
class Agents {
 public:
  Agents(std::vector<Member>& members, Progress& progress, const Interrupt& interrupt)
      : members_(members), progress_(progress), stop_(interrupt) {}
  Agents(const Agents&) = delete;
  Agents& operator=(const Agents&) = delete;
  ~Agents();

  uint32_t size() const { return static_cast<uint32_t>(members_.size()); }
  const Member& operator[](uint32_t member) const { return members_[member]; }

  template <typename Order>
  void send(uint32_t member, const Order& order) {
    try {
      if (!members_[member].absence) members_[member].channel->send(order);
    } catch (const Error& error) {
      lose(members_[member], error.fault());
    }
  }
  template <typename Order>
  void send_to_all(const Order& order) {
    for (uint32_t member = 0; member < size(); ++member) send(member, order);
  }
  /// Gives its next answer of that kind to `read`. False if it is lost instead, as it is if `read`
  /// throws. Throws only when interrupted.
  template <typename Answer>
  bool await(uint32_t member, const std::function<void(Answer)>& read) {
    return await(member, Answer::kType, [&](const wire::Message& got) { read(got.as<Answer>()); });
  }
  void notice_losses();

 private:
  bool await(uint32_t member, std::string_view type,
             const std::function<void(const wire::Message&)>& read);
  void lose(Member& member, Fault reason);

  std::vector<Member>& members_;
  Progress& progress_;
  const Stop stop_;
  Deadline next_loss_check_ = Deadline::after(0s);
};

}  // namespace rdmascope
