#pragma once

#include <string>
#include <utility>

#include "base/handle.h"

// Handing an open socket to another process.
namespace rdmascope::host {

std::pair<Descriptor, Descriptor> datagram_pair();
/// `note` is not empty, and has at most 64 KiB. It throws rather than wait.
void send_descriptor(const Descriptor& pair_end, const Descriptor& sent, std::string note);
/// Call it once `pair_end` is readable. Empty if the other end has hung up.
Descriptor receive_descriptor(const Descriptor& pair_end, std::string& note);

}  // namespace rdmascope::host
