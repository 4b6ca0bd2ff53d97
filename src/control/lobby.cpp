#include "control/lobby.h"

#include <fmt/format.h>

#include <array>

#include "base/fault_json.h"
#include "control/socket.h"

namespace rdmascope::control {
namespace {

constexpr MessageLimits kGreetingLimits{.bytes = 4 * kKiB, .depth = 4};
constexpr Duration kStopCheckInterval = 100ms;

// These few bytes always fit the socket's buffer, since nothing longer went before them.
void say(const Descriptor& socket, std::string_view bytes) {
  send(socket.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL | MSG_DONTWAIT);
}

// Closing over unread bytes would send a reset, which may overtake the words.
void say_and_hang_up(Descriptor socket, std::string_view bytes) {
  say(socket, bytes);
  shutdown(socket.get(), SHUT_WR);
  std::array<char, 16 * kKiB> unread{};
  recv(socket.get(), unread.data(), unread.size(), MSG_DONTWAIT);
}

bool looks_like_http(std::string_view bytes) {
  return std::ranges::any_of(
      std::array{"GET ", "HEAD ", "POST ", "PUT ", "OPTIONS ", "CONNECT ", "DELETE ", "PRI "},
      [&](const char* method) { return bytes.starts_with(method); });
}

Fault not_greeted(std::string cause) {
  return {.message = "the server gave up on the handshake",
          .cause = std::move(cause),
          .remedy = "connect with rdmascope; on a slow link, raise serve's --timeout",
          .step = "control"};
}

}  // namespace

void turn_away(Descriptor socket, const Fault& reason) {
  say_and_hang_up(std::move(socket),
                  encode_frame({{"type", "refusal"}, {"reason", fault_to_json(reason)}}));
}

Lobby::Lobby(Descriptor listener, Token token, Duration patience, OnRefusal on_refusal, size_t room)
    : listener_(std::move(listener)),
      token_(std::move(token)),
      patience_(patience),
      on_refusal_(std::move(on_refusal)),
      room_(room) {}

void Lobby::close() {
  listener_.reset();
  visitors_.clear();
}

std::optional<Guest> Lobby::next(Deadline deadline, const Stop& stop) {
  do {
    stop.check();
    std::vector<pollfd> watched;
    for (const Visitor& visitor : visitors_) watched.push_back({visitor.socket.get(), POLLIN, 0});
    watched.push_back({accepts_again_.expired() ? listener_.get() : -1, POLLIN, 0});
    const timespec wait = to_timespec(std::min(deadline.remaining(), kStopCheckInterval));
    ppoll(watched.data(), watched.size(), &wait, nullptr);

    auto next_visitor = visitors_.begin();
    for (size_t index = 0; index + 1 < watched.size(); ++index) {
      if (watched[index].revents == 0) {
        ++next_visitor;
      } else if (auto guest = attend(next_visitor++)) {
        return guest;
      }
    }
    while (!visitors_.empty() && visitors_.front().deadline.expired()) {
      refuse(visitors_.begin(),
             not_greeted("no greeting came within " + format_duration(patience_)));
    }
    if (watched.back().revents != 0) admit_visitor();
  } while (!deadline.expired());
  return {};
}

void Lobby::admit_visitor() {
  Descriptor socket = accept_from(listener_);
  const bool is_full = socket ? visitors_.size() >= room_ : errno == EMFILE || errno == ENFILE;
  if (is_full && !visitors_.empty()) {
    refuse(visitors_.begin(), not_greeted("too many connections wait, and this one is the oldest"));
  } else if (!socket && errno != EAGAIN && errno != ECONNABORTED) {
    accepts_again_ = Deadline::after(kStopCheckInterval);  // or it would spin until there is room
  }
  if (!socket) return;
  const auto address = host::Address::remote_end(socket.get());
  visitors_.push_back({std::move(socket), address ? address->text() : "an unknown address",
                       Deadline::after(patience_), Reception(token_),
                       FrameDecoder(kGreetingLimits)});
}

std::optional<Guest> Lobby::attend(Place visitor) {
  // A header, then its body, and no further: what follows the handshake is the session's.
  for (int reads = 0; reads < 2; ++reads) {
    std::array<char, kGreetingLimits.bytes> bytes{};
    const ssize_t count = recv(visitor->socket.get(), bytes.data(), visitor->decoder.missing(), 0);
    if (count < 0 && (errno == EAGAIN || errno == EINTR)) return {};
    if (count <= 0) {
      visitors_.erase(visitor);
      return {};
    }
    try {
      visitor->decoder.feed({bytes.data(), static_cast<size_t>(count)});
      const auto message = visitor->decoder.next();
      if (!message) continue;
      if (const auto answer = visitor->reception.answer(*message)) {
        say(visitor->socket, encode_frame(*answer));
        return {};
      }
    } catch (const std::exception&) {
      refuse(visitor, current_fault());
      return {};
    }
    Guest guest{std::move(visitor->socket), visitor->name, visitor->reception.timeout()};
    visitors_.erase(visitor);
    return guest;
  }
  return {};
}

void Lobby::refuse(Place visitor, const Fault& reason) {
  if (on_refusal_) on_refusal_(visitor->name, reason);
  if (looks_like_http(visitor->decoder.pending())) {
    say_and_hang_up(std::move(visitor->socket),
                    "HTTP/1.0 400 Bad Request\r\nContent-Type: text/plain\r\n\r\n"
                    "This is the control port of rdmascope serve. It does not speak HTTP.\n");
  } else {
    turn_away(std::move(visitor->socket), reason);
  }
  visitors_.erase(visitor);
}

}  // namespace rdmascope::control
