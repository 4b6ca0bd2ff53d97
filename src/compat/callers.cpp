#include "compat/callers.h"

#include "wire/socket.h"

namespace rdmascope::compat {

bool shows(const Descriptor& socket, short events) {
  pollfd watched{socket.get(), events, 0};
  return poll(&watched, 1, 0) > 0;
}

void Callers::take_speakers(std::vector<Descriptor>& spoken, const Stop& stop) {
  constexpr size_t kMostSilent = 64;
  if (stop.wait_for(listener_.get(), Deadline::after(silent_.empty() ? 20ms : 2ms))) {
    if (Descriptor socket = wire::accept_from(listener_)) silent_.push_back(std::move(socket));
  }
  if (silent_.size() > wanted_ + kMostSilent) silent_.erase(silent_.begin());
  std::erase_if(silent_, [&](Descriptor& socket) {
    char first = 0;
    const ssize_t count = recv(socket.get(), &first, 1, MSG_PEEK);
    if (count < 0) return errno != EAGAIN;
    if (count > 0 && may_start_with_(first) && spoken.size() < wanted_)
      spoken.push_back(std::move(socket));
    return true;
  });
}

}  // namespace rdmascope::compat
