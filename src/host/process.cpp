#include "host/process.h"

#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdio>
#include <cstring>
#include <list>
#include <thread>

#include "base/error.h"
#include "base/units.h"

namespace rdmascope::host {
namespace {

/// A datagram that carries one descriptor.
struct DescriptorMessage {
  explicit DescriptorMessage(std::string& text) : data{text.data(), text.size()} {}

  iovec data;
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> control{};
  msghdr header{.msg_iov = &data,
                .msg_iovlen = 1,
                .msg_control = control.data(),
                .msg_controllen = control.size()};
};

// A signal handler takes no argument. Only it reads this: everything else is handed the Interrupt.
std::atomic<Interrupt*> raised_by_signals = nullptr;
// `timeout` and launchers signal the process and its group, so two in a row count as one.
SharedDeadline counts_as_first_signal;

void on_interruption(int signal) {
  const int saved_errno = errno;
  Interrupt& interrupt = *raised_by_signals;
  if (!interrupt.is_raised()) {
    counts_as_first_signal.set(Deadline::after(1s));
    interrupt.raise(signal);
  } else if (counts_as_first_signal.expired() && (signal == SIGINT || signal == SIGTERM)) {
    _exit(128 + signal);
  }
  errno = saved_errno;
}

sigset_t continuation() {
  sigset_t only{};
  sigemptyset(&only);
  sigaddset(&only, SIGCONT);
  return only;
}

void handle_interruptions(void (*handler)(int)) {
  struct sigaction action {};
  action.sa_handler = handler;
  action.sa_flags = SA_RESTART;
  // Batch systems warn of a time limit with the last three.
  for (const int signal : {SIGINT, SIGTERM, SIGUSR1, SIGUSR2, SIGXCPU})
    sigaction(signal, &action, nullptr);
  struct sigaction inherited {};
  sigaction(SIGHUP, nullptr, &inherited);
  if (inherited.sa_handler != SIG_IGN) sigaction(SIGHUP, &action, nullptr);  // or nohup has spoken
  action.sa_handler = SIG_IGN;
  for (const int signal : {SIGPIPE, SIGXFSZ}) sigaction(signal, &action, nullptr);
}

int fork_on_request(const Descriptor& parent, const ForkServer::Work& work) {
  ignore_interruptions();
  std::list<Child> children;
  pollfd request{parent.get(), POLLIN, 0};
  while (true) {
    // It dies with its parent, so it has no need to give up on it.
    if (poll(&request, 1, -1) < 0) continue;
    std::string order;
    Descriptor socket = receive_descriptor(parent, order);
    if (!socket) break;
    children.remove_if([](Child& child) { return child.wait(Deadline::after(0s)).has_value(); });
    children.emplace_back([&] { return work(std::move(socket), order); });
  }
  const Deadline to_leave = Deadline::after(500ms);
  for (Child& child : children) child.wait(to_leave);
  return 0;
}

}  // namespace

std::pair<Descriptor, Descriptor> datagram_pair() {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    throw call_error("could not make a channel to a process", "socketpair");
  }
  return {Descriptor(ends[0]), Descriptor(ends[1])};
}

void send_descriptor(const Descriptor& pair_end, const Descriptor& sent, std::string note) {
  DescriptorMessage message(note);
  const int number = sent.get();
  cmsghdr* carried = CMSG_FIRSTHDR(&message.header);
  carried->cmsg_len = CMSG_LEN(sizeof number);
  carried->cmsg_level = SOL_SOCKET;
  carried->cmsg_type = SCM_RIGHTS;
  std::memcpy(CMSG_DATA(carried), &number, sizeof number);
  if (sendmsg(pair_end.get(), &message.header, MSG_DONTWAIT | MSG_NOSIGNAL) < 0)
    throw call_error("could not hand a connection to another process", "sendmsg");
}

Descriptor receive_descriptor(const Descriptor& pair_end, std::string& note) {
  note.resize(64 * kKiB);
  DescriptorMessage message(note);
  const ssize_t length = recvmsg(pair_end.get(), &message.header, MSG_CMSG_CLOEXEC);
  const cmsghdr* carried = length > 0 ? CMSG_FIRSTHDR(&message.header) : nullptr;
  if (carried == nullptr) return {};
  note.resize(static_cast<size_t>(length));
  int socket = -1;
  std::memcpy(&socket, CMSG_DATA(carried), sizeof socket);
  return Descriptor(socket);
}

Child::Child(const std::function<int()>& work) {
  const pid_t parent = getpid();
  std::fflush(nullptr);
  pid_ = fork();
  if (pid_ < 0) throw call_error("could not start a process", {"fork", CallKind::starts_task});
  if (pid_ > 0) return;
  int exit_code = 1;
  try {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() == parent) exit_code = work();
  } catch (const std::exception& error) {
    std::fprintf(stderr, "error: %s\n", error.what());
  }
  std::fflush(nullptr);
  _exit(exit_code);
}

Child::~Child() {
  signal(SIGKILL);
  wait(Deadline::after(5s));
}

void Child::signal(int number) const {
  if (!status_) kill(pid_, number);
}

std::optional<int> Child::wait(Deadline deadline) {
  for (Duration pause = 200us; !status_; pause = std::min<Duration>(pause * 2, 10ms)) {
    int status = 0;
    if (waitpid(pid_, &status, WNOHANG) != 0) {
      status_ = status;
    } else if (deadline.expired()) {
      break;
    } else {
      std::this_thread::sleep_for(pause);
    }
  }
  return status_;
}

const Interrupt& catch_interruptions() {
  // Never destroyed, since a signal may come while the process exits.
  raised_by_signals = new Interrupt;
  handle_interruptions(on_interruption);
  // Blocked, it still continues the process, interrupts no call, and waits to be counted.
  const sigset_t blocked = continuation();
  pthread_sigmask(SIG_BLOCK, &blocked, nullptr);
  return *raised_by_signals;
}

uint64_t count_stops() {
  static std::atomic<uint64_t> stops = 0;
  const sigset_t wanted = continuation();
  const timespec at_once{};
  return stops += sigtimedwait(&wanted, nullptr, &at_once) == SIGCONT ? 1 : 0;
}

const Interrupt& ignore_interruptions() {
  handle_interruptions(SIG_IGN);
  return Interrupt::never();
}

ForkServer::ForkServer(const Work& work)
    : ends_(datagram_pair()), process_([&] {
        ends_.first.reset();
        return fork_on_request(ends_.second, work);
      }) {
  ends_.second.reset();
}

ForkServer::~ForkServer() {
  // Not a close, since a later child of this process holds a copy.
  shutdown(ends_.first.get(), SHUT_RDWR);
  process_.wait(Deadline::after(1s));
}

}  // namespace rdmascope::host
