// rdmascope-adapter DIRECTORY: the kernel's driver and the adapters of a whole cluster.
//
// For each byte on its standard input it reads DIRECTORY/ports again, and answers with a line that
// counts the programs' objects. It ends with that input. Its standard error is the log.

#include <poll.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#include <csignal>
#include <cstdio>

#include "command.h"
#include "node_protocol.h"
#include "requester.h"

namespace rdmascope::adapter {
namespace {

/// By socket.
using Contexts = std::map<int, Context>;

void report_objects() {
  std::map<std::string, int> counts;
  for (const auto& [id, object] : kernel().objects) ++counts[object->kind];
  for (const auto& [kind, count] : counts) std::printf("%s=%d ", kind.c_str(), count);
  std::printf("\n");
  std::fflush(stdout);
}

void carry_out(const NodeRequest& request, Context& context, ReplyMessage& message) {
  if (request.kind == NodeRequest::Kind::open) {
    const auto found = kernel().links.find({request.host, request.node});
    require(found != kernel().links.end(), ENODEV);
    context = {&found->second, request.interface_index};
    return;
  }
  require(context.link != nullptr, ENODEV);
  if (request.kind == NodeRequest::Kind::mmap) {
    const Uar* uar = kernel().find<Uar>(static_cast<uint32_t>(request.argument / kPageBytes));
    require(uar != nullptr && uar->context == &context, EINVAL);
    message.rights.descriptor = dup(uar->memfd);
    return;
  }
  Command command(context, {request.pid}, request.argument);
  dispatch(command);
  message.rights.descriptor = command.descriptor;
  message.reply.descriptor_at = command.descriptor_at;
  command.finish();
}

/// False once the program has closed the node.
bool answer(int socket, Context& context) {
  NodeRequest request;
  if (recv(socket, &request, sizeof request, 0) != sizeof request) return false;
  ReplyMessage message;
  try {
    carry_out(request, context, message);
  } catch (const Refusal& refusal) {
    message.reply.error = refusal.error;
  }
  if (message.rights.descriptor < 0) message.header.msg_controllen = 0;
  sendmsg(socket, &message.header, MSG_DONTWAIT);
  if (message.rights.descriptor >= 0) close(message.rights.descriptor);
  return true;
}

/// No doorbell wakes the model. It looks less often the longer it has found nothing.
timespec pause_after(const Pass& pass, uint64_t last_work) {
  constexpr uint64_t kShortest = 10'000;
  constexpr uint64_t kLongest = 2'000'000;
  if (pass.has_worked) return {};
  if (kernel().uars.empty()) return {.tv_sec = 60};
  const uint64_t now = now_ns();
  const uint64_t pause = std::min(std::clamp((now - last_work) / 4, kShortest, kLongest),
                                  pass.next_arrival - std::min(now, pass.next_arrival));
  return {.tv_nsec = static_cast<long>(pause)};
}

void serve(const std::string& directory, int listener) {
  Contexts contexts;
  std::vector<pollfd> sources;
  for (uint64_t last_work = 0;;) {
    const Pass pass = run_adapters();
    if (pass.has_worked) last_work = now_ns();
    sources = {{STDIN_FILENO, POLLIN, 0}, {listener, POLLIN, 0}};
    for (const auto& [socket, context] : contexts) sources.push_back({socket, POLLIN, 0});
    const timespec pause = pause_after(pass, last_work);
    if (ppoll(sources.data(), sources.size(), &pause, nullptr) <= 0) continue;
    last_work = now_ns();
    for (const pollfd& node : std::span(sources).subspan(2)) {
      if (node.revents == 0 || answer(node.fd, contexts[node.fd])) continue;
      kernel().close(contexts[node.fd]);
      contexts.erase(node.fd);
      close(node.fd);
    }
    if (sources[1].revents != 0) contexts.try_emplace(accept(listener, nullptr, nullptr));
    if (char byte = 0; sources[0].revents != 0) {
      if (read(STDIN_FILENO, &byte, 1) != 1) return;
      for (const Port& port : read_ports(directory))
        kernel().links[{port.host, port.node}].port = port;
      report_objects();
    }
  }
}

}  // namespace
}  // namespace rdmascope::adapter

int main(int argc, char** argv) {
  using namespace rdmascope::adapter;
  if (argc != 2) return 2;
  const sockaddr_un address = socket_in(argv[1]);
  const int listener = socket(AF_UNIX, SOCK_SEQPACKET, 0);
  if (bind(listener, reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0 ||
      listen(listener, SOMAXCONN) != 0) {
    std::perror(address.sun_path);
    return 1;
  }
  rlimit files{};
  getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur = files.rlim_max;
  setrlimit(RLIMIT_NOFILE, &files);
  std::signal(SIGPIPE, SIG_IGN);
  prctl(PR_SET_TIMERSLACK, 1000);
  take_short_turns();
  serve(argv[1], listener);
}
