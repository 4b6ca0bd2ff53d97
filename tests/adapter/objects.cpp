#include "objects.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <unistd.h>

#include <chrono>
#include <cstdarg>
#include <cstdio>

namespace rdmascope::adapter {

void record(const char* kind, const char* format, ...) {
  char text[200];
  va_list arguments;
  va_start(arguments, format);
  std::vsnprintf(text, sizeof text, format, arguments);
  va_end(arguments);
  dprintf(STDERR_FILENO, "%s %s\n", kind, text);
}

uint64_t now_ns() {
  return static_cast<uint64_t>(std::chrono::steady_clock::now().time_since_epoch().count());
}

EventPipe::~EventPipe() { close(writer_); }

bool EventPipe::has_reader() const {
  pollfd broken{writer_, 0, 0};
  return poll(&broken, 1, 0) == 0;
}

bool EventPipe::send(const void* event, size_t bytes) const {
  return write(writer_, event, bytes) > 0;
}

uint32_t EventPipe::withdraw(uint64_t user_handle, size_t event_bytes) const {
  const std::string path = "/proc/self/fd/" + std::to_string(writer_);
  const int reader = open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC);
  std::vector<std::vector<uint64_t>> unread;
  for (std::vector<uint64_t> event(event_bytes / 8); read(reader, event.data(), event_bytes) > 0;)
    unread.push_back(event);
  const size_t own =
      std::erase_if(unread, [&](const auto& event) { return event.front() == user_handle; });
  for (const auto& event : unread) send(event.data(), event_bytes);
  close(reader);
  return static_cast<uint32_t>(own);
}

void Object::raise(ibv_event_type type) {
  const ib_uverbs_async_event_desc event{user_handle, type, 0};
  if (async_pipe && async_pipe->send(&event, sizeof event)) ++async_events;
}

uint32_t Object::withdraw_async_events() {
  if (async_events == 0) return 0;
  return async_events - async_pipe->withdraw(user_handle, sizeof(ib_uverbs_async_event_desc));
}

Mapping::~Mapping() {
  if (!bytes.empty()) munmap(bytes.data(), bytes.size());
}

bool Mapping::map(int descriptor, size_t length) {
  void* pages = mmap(nullptr, length, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
  if (pages != MAP_FAILED) bytes = {static_cast<uint8_t*>(pages), length};
  return pages != MAP_FAILED;
}

Uar::~Uar() {
  kernel().uars.erase(this);
  close(memfd);
}

Cq::~Cq() {
  if (uar) uar->cqs.erase(this);
}

Qp::~Qp() {
  kernel().busy_qps.erase(this);
  if (uar) uar->qps.erase(this);
}

void Qp::enter_error_state() {
  attributes.qp_state = attributes.cur_qp_state = IBV_QPS_ERR;
  kernel().busy_qps.insert(this);
}

void Kernel::add(const std::shared_ptr<Object>& object) {
  // A QP's number has 24 bits, and the lowest numbers have meanings of their own.
  constexpr uint32_t kFirstId = 0x101;
  constexpr uint32_t kLastId = 0xfffffe;
  do {
    last_id = last_id < kFirstId || last_id == kLastId ? kFirstId : last_id + 1;
  } while (objects.contains(last_id));
  object->id = last_id;
  objects[last_id] = object;
}

void Kernel::close(const Context& context) {
  std::erase_if(objects, [&](const auto& entry) { return entry.second->context == &context; });
}

Kernel& kernel() {
  static Kernel& only = *new Kernel;
  return only;
}

}  // namespace rdmascope::adapter
