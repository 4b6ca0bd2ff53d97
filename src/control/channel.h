#pragma once

#include <deque>
#include <functional>

#include "control/channel_reader.h"
#include "control/frame.h"
#include "host/address.h"

namespace rdmascope::control {

/// Messages to and from one peer. Its reader's thread reads them and sends heartbeats, so a peer
/// that is busy is waited for, and one that is silent for the timeout is given up.
/// Any thread may send; one at a time may receive.
class Channel {
 public:
  /// `peer_name` goes into errors: "the server at node7:7480". Without `reader` it has its own.
  Channel(Descriptor socket, std::string peer_name, Duration timeout, MessageLimits limits,
          const Interrupt& interrupt, std::shared_ptr<ChannelReader> reader = {});
  ~Channel() { reader_->remove(*this); }

  /// `body` is an object, or null. Throws if the channel is broken.
  void send(std::string_view type, const Json& body = {});
  /// The same for a message that another follows at once, so that both go in one packet.
  void send_ahead(std::string_view type, const Json& body = {});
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
  /// When the peer aborts, it is told at once of the fault that `look` gives, as its outage().
  /// `look` runs on the thread that reads, and must not wait. Null ends that.
  void answer_abort_with(std::function<std::optional<Fault>()> look) {
    const std::lock_guard lock(reading_);
    look_for_outage_ = std::move(look);
  }
  /// Tells the peer why this end hangs up; that becomes the peer's failure(). Never throws.
  void refuse(const Fault& reason);
  /// From now on, `stop` is requested when the peer aborts its run or the channel breaks.
  /// Null ends that.
  void watch(Stop* stop);

  /// An interval's figures go past the messages that are awaited in order. Sending never throws.
  /// The listener runs on the thread that reads, and must not wait; without one they are dropped.
  void send_interval(const Json& figures) { send_quietly("interval", figures); }
  void on_interval(std::function<void(const Json&)> listener) {
    const std::lock_guard lock(mutex_);
    interval_listener_ = std::move(listener);
  }

  /// At `deadline`, stops whatever run watches this channel, with `reason`. The channel stays
  /// whole, so that the run can still report. A later call replaces an earlier one.
  void stop_run_at(Deadline deadline, Fault reason);

  Duration timeout() const { return timeout_; }
  void set_timeout(Duration timeout) {
    timeout_ = timeout;
    reader_->look_within(0ns);
  }
  /// Why the channel is broken, if it is.
  std::optional<Fault> failure() const {
    const std::lock_guard lock(mutex_);
    return failure_;
  }
  /// The fault to report if the peer has told this run of an outage, or its host has stopped
  /// acknowledging what this end sends.
  std::optional<Fault> outage() const;
  const std::string& peer_name() const { return peer_name_; }
  /// None on a socket pair.
  std::optional<host::Address> local_address() const {
    return host::Address::local_end(socket_.get());
  }
  std::optional<host::Address> peer_address() const { return peer_address_; }

 private:
  friend class ChannelReader;

  struct Unread {
    Json message;
    size_t bytes = 0;
  };
  struct TimeLimit {
    Deadline deadline;
    Fault reason;
  };

  enum class Wakes { nobody, receiver };

  // The first gives false, and the second nothing, once it is broken.
  bool read(Wakes wakes);
  /// Does what is due, and gives the time until more is.
  std::optional<Duration> keep_time();

  Duration heartbeat_period() const { return std::min<Duration>(timeout() / 4, 2s); }
  Duration enforce_time_limit();
  bool read_available(Wakes wakes);
  void deliver(Json message, size_t bytes, Wakes wakes);
  /// False if the deadline passed first. Without `stop` it heeds none.
  bool await_arrival(Deadline deadline, const Stop* stop);
  void send_if_free(std::string_view frame);
  void write_all(std::string_view bytes, int flags = 0);
  void send_quietly(std::string_view type, const Json& body);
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
  std::shared_ptr<ChannelReader> reader_;
  std::shared_ptr<const Descriptor> arrived_;
  std::mutex sending_;

  std::mutex reading_;  // guards the four below
  FrameDecoder decoder_;
  Deadline silence_ = Deadline::after(timeout_);
  Deadline heartbeat_ = silence_;
  std::function<std::optional<Fault>()> look_for_outage_;

  mutable std::mutex mutex_;  // guards those below
  std::deque<Unread> inbox_;
  uint64_t unread_bytes_ = 0;
  bool is_awaited_ = false;
  bool has_raised_arrival_ = false;
  std::optional<TimeLimit> time_limit_;
  std::optional<Fault> failure_;
  std::optional<Fault> told_outage_;
  Stop* watcher_ = nullptr;
  std::function<void(const Json&)> interval_listener_;
};

}  // namespace rdmascope::control
