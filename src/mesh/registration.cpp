#include "mesh/registration.h"

#include <fmt/format.h>

#include "base/units.h"
#include "host/limits.h"

namespace rdmascope::mesh {
namespace {

/// The connections that may be in their handshake beside the ranks, so that none crowds a rank out.
constexpr size_t kMostStrayConnections = 256;
constexpr Duration kPendingPollInterval = 5ms;

}  // namespace

void check_open_files(size_t members, uint64_t files_each) {
  constexpr uint64_t kFilesBeside = 64;
  if (const uint64_t need = files_each * members + kFilesBeside; need > host::open_file_limit()) {
    throw call_error(fmt::format("the root needs {} for {}", format_count(need, "open file"),
                                 format_count(members, "member")),
                     "getrlimit", EMFILE);
  }
}

RankRegistry::RankRegistry(Descriptor socket, uint32_t ranks, RootSettings settings,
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
void RankRegistry::serve_until(Deadline deadline) {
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

void RankRegistry::accept(control::AcceptedClient client) {
  auto channel = std::make_unique<control::Channel>(
      std::move(client.socket), "its control connection", client.timeout, control::kResultLimits,
      stop_.interrupt(), reader_);
  channel->send("welcome");
  pending_.push_back({.channel = std::move(channel)});
}

// Reads what it has sent. Gives true once it is registered, refused or told to leave.
bool RankRegistry::advance(Member& member) {
  try {
    const auto message = member.channel->try_receive(member.rank ? "offer" : "rank");
    if (!message) return false;
    if (!member.rank) return !identify(member, *message);
    member.read_offers(*message);
    const uint32_t rank = *member.rank;
    if (has_begun_ || is_taken(rank)) {
      member.channel->abort_run();
    } else {
      members_[rank] = std::move(member);
      ++registered_;
    }
  } catch (const std::exception&) {
    member.channel->refuse(current_fault());
  }
  return true;
}

// Gives whether it is in time, and has been asked for its offers.
bool RankRegistry::identify(Member& member, const Json& hello) {
  const uint32_t rank = member.rank.emplace(hello.at("rank").get<uint32_t>());
  if (hello.at("ranks") != ranks_ || rank >= ranks_ || is_taken(rank)) {
    throw Error({.message = fmt::format("the root has no place for rank {}", rank),
                 .cause = fmt::format("that rank is taken, or its job is not of {} ranks", ranks_),
                 .remedy = "give each job its own --port, and each process its own --rank"});
  }
  if (has_begun_) {
    member.channel->send("mesh", {{"is_late", true}});
  } else {
    member.ask_for_offers(settings_);
  }
  return !has_begun_;
}

std::vector<Member> RankRegistry::await_ranks(Progress& progress) {
  progress.begin("waiting for the ranks", ranks_);
  Deadline deadline = Deadline::after(settings_.start_timeout);
  while (registered_ < ranks_ && !deadline.expired() && !stop_.requested()) {
    const uint32_t before = registered_;
    serve_until(deadline);
    if (registered_ > before) deadline.renew();
    progress.advance(registered_ - before);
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

}  // namespace rdmascope::mesh
