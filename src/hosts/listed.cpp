#include "hosts/listed.h"

#include <fmt/format.h>

#include <set>

#include "diagnosis/explain.h"
#include "wire/handshake.h"
#include "wire/socket.h"

namespace rdmascope {
namespace {

constexpr size_t kMostLookUpsAtOnce = 32;

/// One server on its way from a name to a member.
class ServerCall {
 public:
  ServerCall(const host::ListedHost& server, Member& member, const RootSettings& settings)
      : server_(server), member_(member), settings_(settings) {
    member.host = server.address.host;
    member.port = server.address.port;
  }

  /// On another thread than advance(), since it may wait.
  void look_up(Deadline deadline, const Stop& stop) {
    try {
      addresses_ = host::resolve(server_.name_to_dial(deadline, stop), deadline, stop);
      for (size_t index = 0, count = addresses_.size(); server_.port_if_slots && index < count;
           ++index)
        addresses_.push_back(addresses_[index].with_port(*server_.port_if_slots));
    } catch (const std::exception&) {
      give_up(current_fault());
    }
    is_looked_up_ = true;
  }

  /// True once it has offered its ports, or is absent.
  bool advance(const std::shared_ptr<wire::ChannelReader>& reader, const Stop& stop) {
    if (!is_looked_up_) return false;
    if (member_.absence) return true;
    try {
      stop.check();
      if (!member_.channel) dial(reader, stop);
      return member_.channel && converse(stop);
    } catch (const std::exception&) {
      give_up(current_fault());
      return true;
    }
  }

 private:
  void dial(const std::shared_ptr<wire::ChannelReader>& reader, const Stop& stop) {
    if (!dial_)
      dial_.emplace(server_.address, std::move(addresses_), Deadline::after(settings_.timeout));
    Descriptor socket = dial_->advance();
    if (!socket) return;
    if (const auto reached = host::Address::remote_end(socket.get()))
      member_.port = reached->port();
    member_.channel = std::make_unique<wire::Channel>(
        std::move(socket), "the server at " + member_.title(), settings_.timeout,
        wire::kResultLimits, stop.interrupt(), reader);
    handshake_.emplace(*member_.channel, settings_.token);
  }

  bool converse(const Stop& stop) {
    wire::Channel& channel = *member_.channel;
    if (handshake_) {
      if (!handshake_->advance(0s, stop)) return false;
      handshake_.reset();
      channel.send(settings_.request);
    }
    stop.check();
    const auto offer = channel.try_receive<agent::PortsOffered>();
    if (offer) member_.take(*offer);
    return offer.has_value();
  }

  void give_up(Fault fault) {
    fault = diagnosis::explain(std::move(fault));
    // A name that is unknown costs one host, not the run.
    if (fault.kind == FaultKind::usage) fault.kind = FaultKind::failed;
    if (server_.port_if_slots && dial_ && member_.port == server_.address.port) {
      fault.cause += fmt::format(
          "; the {} in the host list may be a port, or a count of slots as "
          "MPICH writes it",
          member_.port);
      fault.remedy = fmt::format(
          "start rdmascope serve there, on that port or on {}; leave a count "
          "of slots out if another service has that port",
          *server_.port_if_slots);
    }
    member_.absence = std::move(fault);
  }

  const host::ListedHost& server_;
  Member& member_;
  const RootSettings& settings_;
  std::vector<host::Address> addresses_;
  std::atomic<bool> is_looked_up_ = false;
  std::optional<wire::Dial> dial_;
  /// While the handshake lasts.
  std::optional<wire::ClientHandshake> handshake_;
};

// All at once, without a thread for each.
std::vector<Member> connect_to_servers(const std::vector<host::ListedHost>& servers,
                                       const RootSettings& settings, Progress& progress,
                                       const Interrupt& interrupt) {
  check_open_files(servers.size(), 1);
  progress.begin("calling the servers", servers.size());
  std::vector<Member> members(servers.size());
  std::deque<ServerCall> calls;
  std::vector<ServerCall*> pending;
  pending.reserve(servers.size());
  for (size_t index = 0; index < servers.size(); ++index)
    pending.push_back(&calls.emplace_back(servers[index], members[index], settings));
  const Stop stop(interrupt);
  const auto reader = std::make_shared<wire::ChannelReader>(wire::ChannelReader::Use::one_receiver);
  std::atomic<size_t> next_name = 0;
  const Deadline names_found = Deadline::after(settings.timeout);
  std::vector<std::jthread> resolvers;
  while (resolvers.size() < std::min(servers.size(), kMostLookUpsAtOnce)) {
    resolvers.emplace_back([&] {
      for (size_t index = next_name++; index < calls.size(); index = next_name++)
        calls[index].look_up(names_found, stop);
    });
  }
  while (!pending.empty()) {
    // A look at a call takes a system call, so many are looked at less often.
    std::this_thread::sleep_for(1ms + 10us * pending.size());
    progress.advance(
        std::erase_if(pending, [&](ServerCall* call) { return call->advance(reader, stop); }));
  }
  resolvers.clear();
  return members;
}

// A list may have a host by its name and by its address.
std::vector<Member> each_server_once(std::vector<Member> members) {
  std::set<std::string> seen;
  std::erase_if(members, [&](const Member& member) {
    if (member.absence || member.server.empty() || seen.insert(member.server).second) return false;
    member.channel->abort_run();
    return true;
  });
  return members;
}

}  // namespace

std::vector<Member> ListedServers::call(RootSettings root, const Json& local_parameters,
                                        Progress& progress, const Interrupt& interrupt) {
  if (launch_.launch.empty())
    return each_server_once(connect_to_servers(hosts_, root, progress, interrupt));
  progress.begin("starting the servers");
  if (!launched_) {
    std::set<std::string> seen;
    std::vector<host::ListedHost> targets;
    for (host::ListedHost host : hosts_) {
      // Nobody chooses a port that only root may open for a server of the moment.
      host.address.port = host.port_if_slots.value_or(host.address.port);
      if (seen.insert(host.address.text()).second) targets.push_back(host);
    }
    check_open_files(targets.size(), 2);
    launched_.emplace(launch_, targets, local_parameters, root.timeout, interrupt);
  }

  std::vector<host::ListedHost> started;
  for (const auto& [server, failure] : launched_->starts()) {
    if (!failure) started.push_back(server);
  }
  root.token = launched_->token();
  std::vector<Member> called = connect_to_servers(started, root, progress, interrupt);
  std::vector<Member> members;
  auto next = called.begin();
  for (const auto& [server, failure] : launched_->starts()) {
    const host::HostAndPort& address = server.address;
    members.push_back(failure
                          ? Member{.host = address.host, .port = address.port, .absence = failure}
                          : std::move(*next++));
  }
  return each_server_once(std::move(members));
}

}  // namespace rdmascope
