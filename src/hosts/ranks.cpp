#include "hosts/ranks.h"

#include <fmt/format.h>

#include "agent/member.h"
#include "wire/socket.h"

namespace rdmascope {
namespace {

/// The connections that may be in their handshake beside the ranks, so that none crowds a rank out.
constexpr size_t kMostStrayConnections = 256;
constexpr Duration kPendingPollInterval = 5ms;

// From the top of the range, since the root of another job may be about to take the next port.
Descriptor listen_for_flows(uint16_t root_port, uint32_t place) {
  std::vector<uint16_t> ports;
  for (uint32_t offset = wire::kPortRange - 1; offset > 0; --offset) {
    if (offset + place < wire::kPortRange && root_port + offset <= UINT16_MAX)
      ports.push_back(static_cast<uint16_t>(root_port + offset));
  }
  ports.push_back(0);  // On a host with more ranks than that, the kernel chooses.
  return wire::listen_on_first_free(ports, result::kMostAtOnce);
}

// Under Kubernetes the root's name appears only once its pod is ready.
std::vector<host::Address> await_name(const host::HostAndPort& name, Deadline deadline,
                                      const Stop& stop) {
  while (true) {
    try {
      return host::resolve(name, deadline, stop);
    } catch (const Error&) {
      if (deadline.remaining() < 250ms || stop.requested()) throw;
      stop.sleep_until(Deadline::after(250ms));
    }
  }
}

Descriptor dial_root(const JobPlace& place, const host::HostAndPort& root, Duration longest,
                     const Stop& stop) {
  try {
    const Deadline deadline = Deadline::after(longest);
    return wire::Dial(root, await_name(root, deadline, stop), deadline).wait(stop);
  } catch (const Error& error) {
    Fault fault = error.fault();
    if (fault.kind == FaultKind::interrupted) throw;
    fault.message = fmt::format("rank {} on {} could not reach the root at {}", place.rank,
                                host::name(), root.text());
    fault.remedy =
        "give --root HOST[:PORT] as the other hosts reach rank 0, and open that port; if rank 0 "
        "starts late, raise --start-timeout";
    throw Error(fault);
  }
}

}  // namespace

void run_rank(const JobPlace& place, const host::HostAndPort& root, const RootSettings& times,
              agent::MemberSettings settings, const Interrupt& interrupt) {
  std::optional<wire::Listener> listener;
  settings.open_flow_source = [&](uint64_t /*key*/, uint32_t place_on_host) {
    Descriptor socket = listen_for_flows(root.port, place_on_host);
    const uint16_t port = wire::port_of(socket);
    wire::Listener& made = listener.emplace(std::move(socket), settings.token, times.timeout,
                                            nullptr, result::kMostAtOnce);
    return agent::FlowSource{
        port, [&made](Deadline deadline, const Stop& stop) { return made.next(deadline, stop); }};
  };
  const Stop stop(interrupt);
  wire::Channel channel(dial_root(place, root, times.start_timeout, stop),
                        "the root at " + root.text(), times.timeout, wire::kResultLimits,
                        interrupt);
  wire::ClientHandshake(channel, settings.token).finish(stop);
  channel.send(RankArrives{place.rank, place.ranks, place.job});
  const auto request = channel.receive<agent::AskForPorts>(stop);
  if (!request.is_late) agent::serve_root(channel, request, settings, interrupt);
}

RankListener::RankListener(Descriptor socket, uint32_t ranks, RootSettings settings,
                           const Interrupt& interrupt)
    : ranks_(ranks),
      settings_(std::move(settings)),
      listener_(std::move(socket), settings_.token, settings_.timeout, {},
                ranks + kMostStrayConnections),
      stop_(interrupt),
      members_(ranks) {
  check_open_files(ranks, 1);
}

// Returns earlier while a rank is pending. It waits for no single one, so none holds the others up.
void RankListener::serve_until(Deadline deadline) {
  if (!pending_.empty()) deadline = Deadline::after(kPendingPollInterval);
  try {
    while (!deadline.expired()) {
      auto client = listener_.next(deadline, stop_);
      if (client && pending_.empty()) deadline = Deadline::after(kPendingPollInterval);
      if (client) accept(std::move(*client));
    }
    for (auto member = pending_.begin(); member != pending_.end();) {
      member = advance(*member) ? pending_.erase(member) : std::next(member);
    }
  } catch (const std::exception&) {
    return;  // It is stopped, or a rank that could not be given a channel is named as missing.
  }
}

void RankListener::accept(wire::AcceptedClient client) {
  auto channel = std::make_unique<wire::Channel>(std::move(client.socket), "its control connection",
                                                 client.timeout, wire::kResultLimits,
                                                 stop_.interrupt(), reader_);
  channel->send(wire::Welcome());
  pending_.push_back({.channel = std::move(channel)});
}

// Reads what it has sent. Gives true once it has its place, refused or told to leave.
bool RankListener::advance(Member& member) {
  try {
    if (!member.rank) {
      const auto hello = member.channel->try_receive<RankArrives>();
      return hello && !identify(member, *hello);
    }
    const auto offered = member.channel->try_receive<agent::PortsOffered>();
    if (!offered) return false;
    member.take(*offered);
    const uint32_t rank = *member.rank;
    if (has_begun_ || is_taken(rank)) {
      member.channel->abort_run();
    } else {
      members_[rank] = std::move(member);
      ++arrived_;
    }
  } catch (const std::exception&) {
    member.channel->refuse(current_fault());
  }
  return true;
}

// Gives whether it is in time, and has been asked for its offers.
bool RankListener::identify(Member& member, const RankArrives& hello) {
  for (const auto& [variable, own] : settings_.job) {
    if (!hello.job.contains(variable) || hello.job.at(variable) == own) continue;
    throw Error(
        {.message = "the root is of another job",
         .cause = fmt::format("its {} is not this rank's", variable),
         .remedy =
             "give each job its own --port; for one mesh over several jobs, unset that variable"});
  }
  const uint32_t rank = member.rank.emplace(hello.rank);
  if (hello.ranks != ranks_ || rank >= ranks_ || is_taken(rank)) {
    throw Error({.message = fmt::format("the root has no place for rank {}", rank),
                 .cause = fmt::format("that rank is taken, or its job is not of {} ranks", ranks_),
                 .remedy = "give each job its own --port, and each process its own --rank"});
  }
  member.channel->send(has_begun_ ? agent::AskForPorts{.is_late = true} : settings_.request);
  return !has_begun_;
}

std::vector<Member> RankListener::await_ranks(Progress& progress) {
  progress.begin("waiting for the ranks", ranks_);
  Deadline deadline = Deadline::after(settings_.start_timeout);
  while (arrived_ < ranks_ && !deadline.expired() && !stop_.requested()) {
    const uint32_t before = arrived_;
    serve_until(deadline);
    if (arrived_ > before) deadline.renew();
    progress.advance(arrived_ - before);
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
                  "raise --start-timeout if ranks start slowly"};
  }
  late_thread_ = std::jthread([this] {
    while (!stop_.requested()) serve_until(Deadline::after(1h));
    try {
      stop_.check();
    } catch (const Error& reason) {
      for (const Member& member : pending_) member.channel->refuse(reason.fault());
    }
  });
  return std::move(members_);
}

}  // namespace rdmascope
