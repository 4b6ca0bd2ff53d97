// Preloaded into programs. It shows them their host's made-up sysfs, and turns the model's uverbs
// nodes into sockets to the model. Only addresses travel: the model reads the memory itself.

#include <dlfcn.h>
#include <fcntl.h>
#include <linux/netlink.h>
#include <net/if.h>
#include <pthread.h>
#include <rdma/rdma_user_ioctl_cmds.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/stat.h>

#include <array>
#include <cerrno>
#include <cstdarg>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <mutex>

#include "../node_protocol.h"

#define INTERPOSE extern "C" [[gnu::visibility("default")]]

namespace rdmascope::adapter {
namespace {

std::array<char, sizeof(sockaddr_un::sun_path)> model_directory;
unsigned own_host = 0;
std::mutex one_request_at_a_time;

[[noreturn]] void give_up(const std::string& what) {
  std::fprintf(stderr, "adapter model: %s: %s\n", what.c_str(), std::strerror(errno));
  _exit(125);
}

void bind_mount(const std::string& source, const std::string& target) {
  if (mount(source.c_str(), target.c_str(), nullptr, MS_BIND, nullptr) != 0)
    give_up("could not mount " + source);
}

// In a mount namespace of the process's own, so that every way of reading sysfs sees the same.
void mount_sysfs(const std::string& directory, const std::string& host) {
  const std::string tree = directory + "/" + host;
  struct stat wanted {};
  struct stat shown {};
  if (stat((tree + "/class").c_str(), &wanted) != 0) give_up("it has no " + host);
  if (stat("/sys/class", &shown) == 0 && shown.st_dev == wanted.st_dev &&
      shown.st_ino == wanted.st_ino) {
    return;
  }
  if (unshare(CLONE_NEWNS) != 0 || mount(nullptr, "/", nullptr, MS_REC | MS_SLAVE, nullptr) != 0)
    give_up("could not make a mount namespace");
  bind_mount("/sys", directory + "/real-sys");
  for (const std::string part : {"/class", "/bus/pci/devices", "/module"}) {
    if (access((tree + part).c_str(), F_OK) == 0) bind_mount(tree + part, "/sys" + part);
  }
  bind_mount(tree + "/dev", "/dev/infiniband");
}

[[gnu::constructor]] void join_the_model() {
  const char* directory = std::getenv("ADAPTER_MODEL");
  std::array<char, 64> host{};
  gethostname(host.data(), host.size() - 1);
  if (directory == nullptr || std::sscanf(host.data(), "host%u", &own_host) != 1)
    give_up("this runs only under lab/on-model");
  std::snprintf(model_directory.data(), model_directory.size(), "%s", directory);
  mount_sysfs(directory, host.data());
  take_short_turns();
  const auto unlock = [] { one_request_at_a_time.unlock(); };
  pthread_atfork([] { one_request_at_a_time.lock(); }, unlock, unlock);
}

/// Returns 0 or the errno.
int ask(int node, NodeRequest request, int& descriptor) {
  request.pid = getpid();
  ReplyMessage message;
  const std::lock_guard lock(one_request_at_a_time);
  // Raw, so that a sanitizer sees no more of it than of the kernel's own work.
  if (TEMP_FAILURE_RETRY(
          syscall(SYS_sendto, node, &request, sizeof request, MSG_NOSIGNAL, nullptr, 0)) < 0 ||
      TEMP_FAILURE_RETRY(syscall(SYS_recvmsg, node, &message.header, MSG_CMSG_CLOEXEC)) <= 0) {
    return EIO;
  }
  if (message.header.msg_flags & MSG_CTRUNC) return EMFILE;
  descriptor = message.rights.descriptor;
  if (message.reply.descriptor_at != 0)
    *reinterpret_cast<int*>(message.reply.descriptor_at) = descriptor;
  return message.reply.error;
}

bool is_socket(int descriptor) {
  struct stat file {};
  return fstat(descriptor, &file) == 0 && S_ISSOCK(file.st_mode);
}

/// The N of /dev/infiniband/uverbsN, or 0.
unsigned node_number(int descriptor) {
  std::array<char, 256> path{};
  const std::string link = "/proc/self/fd/" + std::to_string(descriptor);
  if (readlink(link.c_str(), path.data(), path.size() - 1) < 0) return 0;
  const char* name = std::strrchr(path.data(), '/');
  unsigned number = 0;
  return name != nullptr && std::sscanf(name, "/uverbs%u", &number) == 1 ? number : 0;
}

// libibverbs wants a character device, so the node is /dev/zero until its first ioctl.
int become_socket(int node, unsigned number) {
  const unsigned interface_index = if_nametoindex("net0");
  const sockaddr_un address = socket_in(model_directory.data());
  const int model = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
  if (model < 0) return errno;
  const bool is_connected =
      connect(model, reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0 &&
      dup3(model, node, O_CLOEXEC) == node;
  close(model);
  int none = -1;
  const NodeRequest open{.host = own_host, .node = number, .interface_index = interface_index};
  return is_connected ? ask(node, open, none) : EIO;
}

}  // namespace

INTERPOSE int ioctl(int node, unsigned long command, ...) noexcept {
  va_list arguments;
  va_start(arguments, command);
  const auto argument = va_arg(arguments, uint64_t);
  va_end(arguments);
  const bool is_open = command == RDMA_VERBS_IOCTL && is_socket(node);
  const unsigned number = command == RDMA_VERBS_IOCTL && !is_open ? node_number(node) : 0;
  if (!is_open && number < kFirstNode)
    return static_cast<int>(syscall(SYS_ioctl, node, command, argument));
  int error = is_open ? 0 : become_socket(node, number);
  int descriptor = -1;
  if (error == 0) error = ask(node, {NodeRequest::Kind::ioctl, 0, argument}, descriptor);
  if (error == 0) return 0;
  errno = error;
  return -1;
}

/// What libmlx5 maps from a node is a UAR, the page of its doorbells.
INTERPOSE void* mmap(void* at, size_t bytes, int protection, int flags, int node,
                     off_t offset) noexcept {
  long pages = syscall(SYS_mmap, at, bytes, protection, flags, node, offset);
  int uar = -1;
  if (pages == -1 && errno == ENODEV && is_socket(node) &&
      ask(node, {NodeRequest::Kind::mmap, 0, static_cast<uint64_t>(offset)}, uar) == 0) {
    pages = syscall(SYS_mmap, at, bytes, protection, flags, uar, 0);
    syscall(SYS_close, uar);
  }
  return reinterpret_cast<void*>(pages);
}

/// The kernel's netlink would list the kernel's devices. Without it, libibverbs reads sysfs.
INTERPOSE int nl_connect(void* socket, int protocol) {
  if (protocol != NETLINK_RDMA)
    return reinterpret_cast<decltype(&nl_connect)>(dlsym(RTLD_NEXT, __func__))(socket, protocol);
  errno = EPROTONOSUPPORT;
  return -1;
}

}  // namespace rdmascope::adapter
