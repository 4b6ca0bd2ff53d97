#pragma once

#include <deque>
#include <thread>

#include "control/frame.h"
#include "host/address.h"

namespace rdmascope::control {

/// Messages to and from one peer. A thread of its own reads them and sends heartbeats, so a peer
/// that is busy is waited for, and one that is silent for the timeout is given up.
/// Any thread may send; one at a time may receive.
class Channel {
 public:
  /// `peer_name` goes into errors: "the server at node7:7480".
  Channel(Descriptor socket, std::string peer_name, Duration timeout, MessageLimits limits,
          const Interrupt& interrupt);
  ~Channel();

  /// `body` is an object, or null. Throws if the channel is broken.
  void send(std::string_view type, Json body = {});
  /// The next message, which must be of this type. Waits while the peer lives, and throws when it
  /// does not, or `stop` is requested.
  Json receive(std::string_view type, const Stop& stop);
  /// The same without waiting: nothing if no message has come.
  std::optional<Json> try_receive(std::string_view type);
  /// The next message of any type; nothing if none came by the deadline. Throws likewise.
  std::optional<Json> receive_until(Deadline deadline, const Stop& stop);
  /// The same, but it heeds no Stop and no signal: for collecting results after one.
  std::optional<Json> receive_regardless(Deadline deadline);
  /// Likewise, but it drops messages until one of this type comes.
  std::optional<Json> skip_to(std::string_view type, Deadline deadline);
  /// Returns once both ends have called it with the same name.
  void barrier(std::string_view name, const Stop& stop) {
    send(name);
    receive(name, stop);
  }

  /// Stops the peer's run, at once, whatever it is doing. Never throws.
  void abort_run() { send_quietly("abort", {}); }
  /// Tells the peer why this end hangs up; that becomes the peer's failure(). Never throws.
  void refuse(const Fault& reason);
  /// From now on, `stop` is requested when the peer aborts its run or the channel breaks.
  /// Null ends that.
  void watch(Stop* stop);

  /// At `deadline`, stops whatever run watches this channel, with `reason`. The channel stays
  /// whole, so that the run can still report. A later call replaces an earlier one.
  void stop_run_at(Deadline deadline, Fault reason);

  Duration timeout() const { return timeout_; }
  void set_timeout(Duration timeout) {
    timeout_ = timeout;
    raise_event(wake_reader_.get());
  }
  /// Why the channel is broken, if it is.
  std::optional<Fault> failure() const {
    const std::lock_guard lock(mutex_);
    return failure_;
  }
  /// The fault to report if the peer's host has stopped acknowledging what this end sends.
  std::optional<Fault> outage() const;
  const std::string& peer_name() const { return peer_name_; }
  /// None on a socket pair.
  std::optional<host::Address> local_address() const {
    return host::Address::local_end(socket_.get());
  }
  std::optional<host::Address> peer_address() const { return peer_address_; }

 private:
  struct Unread {
    Json message;
    size_t bytes = 0;
  };
  struct TimeLimit {
    Deadline deadline;
    Fault reason;
  };

  void read_and_send_heartbeats(const std::stop_token& closing);
  Duration enforce_time_limit();
  bool read_available();
  void deliver(Json message, size_t bytes);
  void send_heartbeat();
  void write_all(std::string_view bytes);
  void send_quietly(std::string_view type, Json body);
  std::optional<Json> take();
  void fail(Fault reason);
  void stop_watcher(const Fault& reason) {
    if (watcher_ != nullptr) watcher_->request(reason);
  }
  Fault lost(
      std::string cause,
      const char* remedy = "see that it still runs, and read its output; then run again") const;

  Descriptor socket_;
  std::string peer_name_;
  const Interrupt& interrupt_;
  std::optional<host::Address> peer_address_;
  std::atomic<Duration> timeout_;
  uint64_t most_unread_bytes_;
  FrameDecoder decoder_;
  Descriptor arrived_ = make_event();
  Descriptor wake_reader_ = make_event();
  std::mutex sending_;

  mutable std::mutex mutex_;  // guards the five below
  std::deque<Unread> inbox_;
  uint64_t unread_bytes_ = 0;
  std::optional<TimeLimit> time_limit_;
  std::optional<Fault> failure_;
  Stop* watcher_ = nullptr;

  std::jthread reader_;  // the last, so that it ends before the rest
};

}  // namespace rdmascope::control
