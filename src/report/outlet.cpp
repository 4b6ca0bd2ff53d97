#include "report/outlet.h"

#include <utility>

namespace rdmascope::report {

Outlet::Outlet(size_t most_waiting)
    : most_waiting_(most_waiting), thread_([queue = queue_] { work_off(*queue); }) {}

void Outlet::work_off(Queue& queue) {
  std::unique_lock lock(queue.mutex);
  while (true) {
    queue.changed.wait(lock, [&] { return queue.is_closed || !queue.waiting.empty(); });
    if (queue.waiting.empty()) break;
    const Write write = std::move(queue.waiting.front());
    queue.waiting.pop_front();
    lock.unlock();
    write();
    lock.lock();
    ++queue.written;
    queue.changed.notify_all();
  }
  queue.has_ended = true;
  queue.changed.notify_all();
}

void Outlet::push(Write write) {
  const std::lock_guard lock(queue_->mutex);
  if (queue_->waiting.size() == most_waiting_) queue_->waiting.pop_front();
  queue_->waiting.push_back(std::move(write));
  ++queue_->pushed;
  queue_->changed.notify_all();
}

uint64_t Outlet::close() {
  if (!thread_.joinable()) return 0;
  Queue& queue = *queue_;
  std::unique_lock lock(queue.mutex);
  queue.is_closed = true;
  queue.changed.notify_all();
  for (const Deadline deadline = Deadline::after(10s); !queue.has_ended && !deadline.expired();) {
    const uint64_t before = queue.written;
    if (!queue.changed.wait_for(lock, 2s,
                                [&] { return queue.has_ended || queue.written > before; }))
      break;
  }
  queue.waiting.clear();
  queue.has_ended ? thread_.join() : thread_.detach();
  return queue.pushed - queue.written;
}

}  // namespace rdmascope::report
