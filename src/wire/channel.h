#pragma once

#include <deque>
#include <functional>
#include <thread>
#include <unordered_map>

#include "host/address.h"
#include "wire/frame.h"

namespace rdmascope::wire {

class Channel;

/// The one thread that reads for any number of channels, sends their heartbeats and notices their
/// silence.
class ChannelReader {
 public:
  enum class Use {
    any,
    /// A single thread receives from all its channels, which then take no descriptor beside their
    /// sockets.
    one_receiver,
    /// Whoever waits for a message reads it, which saves waking this thread for each. An abort or a
    /// hang-up that nobody waits for is then noticed up to kBetweenLateReads later.
    receivers_read
  };
  static constexpr Duration kBetweenLateReads = 100ms;

  explicit ChannelReader(Use use = Use::any);
  ~ChannelReader();

 private:
  friend class Channel;

  /// What a channel raises when a message has come.
  std::shared_ptr<const Descriptor> arrival_event() const;
  void add(Channel& channel);
  /// The thread no longer touches the channel once this returns.
  void remove(Channel& channel);
  /// Has the thread look at the channels' timers no later than this.
  void look_within(Duration wait);

  void run(const std::stop_token& closing);
  void look_at_timers();
  void forget(Channel& channel);

  const Use use_;
  Descriptor sockets_;
  Descriptor wake_ = make_event();
  std::shared_ptr<const Descriptor> shared_arrival_;
  std::mutex mutex_;  // guards the two below, and is held while a channel is served
  std::unordered_map<int, Channel*> channels_;
  Deadline next_look_ = Deadline::after(1h);
  std::jthread thread_;
};

/// Stops the peer's run.
struct Abort {
  MESSAGE("abort")
};

/// Messages to and from one peer. Its reader's thread reads them and sends heartbeats, so a peer
/// that is busy is waited for, and one that is silent for the timeout is given up.
/// Any thread may send; one at a time may receive.
class Channel {
 public:
  /// `peer_name` goes into errors: "the server at node7:7480". Without `reader` it has its own.
  Channel(Descriptor socket, std::string peer_name, Duration timeout, MessageLimits limits,
          const Interrupt& interrupt, std::shared_ptr<ChannelReader> reader = {});
  ~Channel() { reader_->remove(*this); }

  /// Throws if the channel is broken.
  template <typename Kind>
  void send(const Kind& message) {
    send_frame(frame_of(message), 0);
  }
  /// The same for a message that another follows at once, so that both go in one packet.
  template <typename Kind>
  void send_ahead(const Kind& message) {
    send_frame(frame_of(message), MSG_MORE);
  }

  /// The next message, which must be of this kind. Waits while the peer lives, and throws when it
  /// does not, or `stop` is requested.
  template <typename Kind>
  Kind receive(const Stop& stop) {
    return receive(Kind::kType, stop).template as<Kind>();
  }
  /// The same without waiting: nothing if no message has come.
  template <typename Kind>
  std::optional<Kind> try_receive() {
    return as<Kind>(try_receive(Kind::kType));
  }
  /// The next message of any kind; nothing if none came by the deadline. Throws likewise.
  std::optional<Message> receive_until(Deadline deadline, const Stop& stop);
  /// The same, but it heeds no Stop and no signal: for collecting results after one.
  std::optional<Message> receive_regardless(Deadline deadline);
  /// Likewise, but it drops messages until one of this kind comes.
  template <typename Kind>
  std::optional<Kind> skip_to(Deadline deadline) {
    return as<Kind>(skip_to(Kind::kType, deadline));
  }
  /// Sends one, and gives the peer's of the same kind. Without members, that is a barrier.
  template <typename Kind>
  Kind exchange(const Kind& message, const Stop& stop) {
    send(message);
    return receive<Kind>(stop);
  }

  /// Stops the peer's run, at once, whatever it is doing. Never throws.
  void abort_run() { send_quietly(frame_of(Abort())); }
  /// When the peer aborts, it is told at once of the fault that `look` gives, as its outage().
  /// `look` runs on the thread that reads, and must not wait. Null ends that.
  void answer_abort_with(std::function<std::optional<Fault>()> look) {
    const std::lock_guard lock(reading_);
    look_for_outage_ = std::move(look);
  }
  /// Tells the peer why this end hangs up; that becomes the peer's failure(). Never throws.
  void refuse(const Fault& reason) { send_quietly(frame_of(Refusal{reason})); }
  /// From now on, `stop` is requested when the peer aborts its run or the channel breaks.
  /// Null ends that.
  void watch(Stop* stop);

  /// An aside, such as an interval's figures, goes past the messages that are awaited in order.
  /// Sending never throws. The listener runs on the thread that reads, and must not wait; without
  /// one they are dropped.
  template <typename Aside>
  void send_aside(const Aside& aside) {
    send_quietly(frame_of(kAside, encode(aside)));
  }
  void on_aside(std::function<void(const Message&)> listener) {
    const std::lock_guard lock(mutex_);
    aside_listener_ = std::move(listener);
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
  static constexpr std::string_view kAside = "aside";

  struct Unread {
    Message message;
    size_t bytes = 0;
  };
  struct TimeLimit {
    Deadline deadline;
    Fault reason;
  };

  enum class Wakes { nobody, receiver };

  template <typename Kind>
  static std::optional<Kind> as(const std::optional<Message>& message) {
    return message ? std::optional(message->as<Kind>()) : std::nullopt;
  }
  Message receive(std::string_view type, const Stop& stop);
  std::optional<Message> try_receive(std::string_view type);
  std::optional<Message> skip_to(std::string_view type, Deadline deadline);

  // The first gives false, and the second nothing, once it is broken.
  bool read(Wakes wakes);
  /// Does what is due, and gives the time until more is.
  std::optional<Duration> keep_time();

  Duration heartbeat_period() const { return std::min<Duration>(timeout() / 4, 2s); }
  Duration enforce_time_limit();
  bool read_available(Wakes wakes);
  void deliver(Message message, size_t bytes, Wakes wakes);
  /// False if the deadline passed first. Without `stop` it heeds none.
  bool await_arrival(Deadline deadline, const Stop* stop);
  void send_if_free(std::string_view frame);
  void write_all(std::string_view bytes, int flags = 0);
  void send_frame(std::string_view frame, int flags);
  void send_quietly(std::string_view frame);
  std::optional<Message> take();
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
  std::function<void(const Message&)> aside_listener_;
};

}  // namespace rdmascope::wire
