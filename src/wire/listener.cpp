#include "wire/listener.h"

#include <algorithm>
#include <array>

#include "wire/socket.h"

namespace rdmascope::wire {
namespace {

constexpr MessageLimits kHandshakeLimits{.bytes = 4 * kKiB, .depth = 4};
constexpr Duration kAcceptRetryPause = 100ms;

// These few bytes always fit the socket's buffer, since nothing longer went before them.
void send_now(const Descriptor& socket, std::string_view bytes) {
  send(socket.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL | MSG_DONTWAIT);
}

// Closing over unread bytes would send a reset, which may overtake what is sent.
void send_and_close(Descriptor socket, std::string_view bytes) {
  send_now(socket, bytes);
  shutdown(socket.get(), SHUT_WR);
  std::array<char, 16 * kKiB> unread{};
  recv(socket.get(), unread.data(), unread.size(), MSG_DONTWAIT);
}

bool looks_like_http(std::string_view bytes) {
  return std::ranges::any_of(
      std::array{"GET ", "HEAD ", "POST ", "PUT ", "OPTIONS ", "CONNECT ", "DELETE ", "PRI "},
      [&](const char* method) { return bytes.starts_with(method); });
}

Fault handshake_fault(std::string cause) {
  return control_fault(
      {.message = "the server gave up on the handshake",
       .cause = std::move(cause),
       .remedy = "connect with rdmascope; on a slow link, raise serve's --timeout"});
}

}  // namespace

void refuse_client(Descriptor socket, const Fault& reason) {
  send_and_close(std::move(socket), frame_of(Refusal{reason}));
}

Duration Listener::time_to_next_timer() const {
  const Duration handshake =
      pending_.empty() ? Duration::max() : pending_.front().deadline.remaining();
  return std::min(handshake, accepts_again_.expired() ? handshake : kAcceptRetryPause);
}

std::optional<AcceptedClient> Listener::next(Deadline deadline, const Stop& stop) {
  do {
    stop.check();
    const timespec wait = to_timespec(std::min(deadline.remaining(), time_to_next_timer()));
    std::vector<pollfd> watched;
    for (const Pending& connection : pending_)
      watched.push_back({connection.socket.get(), POLLIN, 0});
    for (const pollfd& event : stop.stop_events()) watched.push_back(event);
    watched.push_back({accepts_again_.expired() ? socket_.get() : -1, POLLIN, 0});
    ppoll(watched.data(), watched.size(), &wait, nullptr);

    auto connection = pending_.begin();
    for (size_t index = 0; connection != pending_.end(); ++index) {
      if (watched[index].revents == 0) {
        ++connection;
      } else if (auto client = read_handshake(connection++)) {
        return client;
      }
    }
    while (!pending_.empty() && pending_.front().deadline.expired()) {
      refuse(pending_.begin(),
             handshake_fault("no greeting came within " + format_duration(timeout_)));
    }
    if (watched.back().revents != 0) accept_one();
  } while (!deadline.expired());
  return {};
}

void Listener::accept_one() {
  Descriptor socket = accept_from(socket_);
  const bool is_full =
      socket ? pending_.size() >= most_pending_ : errno == EMFILE || errno == ENFILE;
  if (is_full && !pending_.empty()) {
    refuse(pending_.begin(),
           handshake_fault("too many connections wait, and this one is the oldest"));
  } else if (!socket && errno != EAGAIN && errno != ECONNABORTED) {
    accepts_again_ = Deadline::after(kAcceptRetryPause);  // or it would spin on the same error
  }
  if (!socket) return;
  const auto address = host::Address::remote_end(socket.get());
  pending_.push_back({std::move(socket), address ? address->text() : "an unknown address",
                      Deadline::after(timeout_), ServerHandshake(token_),
                      FrameDecoder(kHandshakeLimits)});
}

std::optional<AcceptedClient> Listener::read_handshake(Position connection) {
  // A header, then its body, and no further: what follows the handshake is the session's.
  for (int reads = 0; reads < 2; ++reads) {
    std::array<char, kHandshakeLimits.bytes> bytes{};
    const ssize_t count =
        recv(connection->socket.get(), bytes.data(), connection->decoder.missing(), 0);
    if (count < 0 && (errno == EAGAIN || errno == EINTR)) return {};
    if (count <= 0) {
      pending_.erase(connection);
      return {};
    }
    try {
      connection->decoder.feed({bytes.data(), static_cast<size_t>(count)});
      const auto message = connection->decoder.next();
      if (!message) continue;
      send_now(connection->socket, connection->handshake.answer(*message));
      if (!connection->handshake.may_welcome()) return {};
    } catch (const std::exception&) {
      refuse(connection, current_fault());
      return {};
    }
    AcceptedClient client{std::move(connection->socket), connection->name,
                          connection->handshake.timeout(), connection->handshake.member_key()};
    pending_.erase(connection);
    return client;
  }
  return {};
}

void Listener::refuse(Position connection, const Fault& reason) {
  if (on_refusal_) on_refusal_(connection->name, reason);
  if (looks_like_http(connection->decoder.pending())) {
    send_and_close(std::move(connection->socket),
                   "HTTP/1.0 400 Bad Request\r\nContent-Type: text/plain\r\n\r\n"
                   "This is the control port of rdmascope serve. It does not speak HTTP.\n");
  } else {
    refuse_client(std::move(connection->socket), reason);
  }
  pending_.erase(connection);
}

}  // namespace rdmascope::wire
