#pragma once

#include <memory>
#include <thread>
#include <unordered_map>

#include "base/stop.h"

namespace rdmascope::control {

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

}  // namespace rdmascope::control
