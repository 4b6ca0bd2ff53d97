#pragma once

#include <span>

#include "run/port_choice.h"

namespace rdmascope {

/// The client's search for pairs of ports that reach each other. Making one swaps the offers with
/// the server, which then waits for conclude(), unless it has no ports or knows the choice.
class PortSearch {
 public:
  enum class Goal { best_pair, every_port };
  enum class Finding { untried, unprobed, silent, answered };
  using Places = std::vector<size_t>;

  PortSearch(control::Channel& server, const PortSource& source, datapath::PortOffers own,
             const Json& parameters, Goal goal, const Stop& stop);

  const datapath::PortOffers& own() const { return own_; }
  const datapath::PortOffers& peer() const { return peer_; }
  /// The choice that the server remembers from this client's last run; null if there is none.
  const Json& earlier_choice() const { return earlier_choice_; }
  /// Every place below is one in this list.
  const std::vector<datapath::PortCandidate>& ranked() const { return ranked_; }
  Finding finding(size_t place) const { return probes_[place].finding; }
  bool needs_proof(size_t place) const { return needs_proof_.at(ranked_[place].own); }
  /// It has answered, or needs not.
  bool works(size_t place) const {
    return ranked_[place].is_certain || finding(place) == Finding::answered;
  }
  Places places_where(const std::function<bool(size_t)>& holds) const;
  std::pair<bool, double> speed(size_t place) const {
    return speed_of(own_[ranked_[place].own], peer_[ranked_[place].peer]);
  }
  /// "mlx5_0:1 (192.0.2.1) to mlx5_0:1 (192.0.2.2), ... and 5 more"
  std::string list(std::span<const size_t> places) const;

  /// Starts probing these too, and goes on with all until `is_done`, or `longest` has passed.
  void probe(std::span<const size_t> places, Duration longest,
             const std::function<bool()>& is_done);
  /// How long the likeliest pairs get alone; how long others get when one pair is known to work;
  /// and how long they get otherwise.
  Duration first_wait() const { return std::min<Duration>(timeout_ / 8, 250ms); }
  Duration short_wait() const { return std::min(timeout_ / 4, datapath::kConclusiveSilence); }
  Duration long_wait() const {
    return std::clamp<Duration>(timeout_ * 3 / 4, datapath::kConclusiveSilence, 4s);
  }

  /// Sends the choice, with the proof if the pair at `place` has one.
  void conclude(Json choice, std::optional<size_t> place);

 private:
  struct Probe {
    Finding finding = Finding::untried;
    datapath::ProbeSocket* socket = nullptr;
    uint32_t number = 0;
    std::string secret;
    std::string answer;
    Deadline next_send = Deadline::after(0s);
  };

  void start_probes(std::span<const size_t> places);

  control::Channel& server_;
  const Stop& stop_;
  Duration timeout_;
  datapath::PortOffers own_;
  datapath::PortOffers peer_;
  std::vector<bool> needs_proof_;
  Json earlier_choice_;
  std::vector<datapath::PortCandidate> ranked_;
  std::vector<Probe> probes_;
  size_t started_ = 0;
  datapath::ProbeSockets sockets_;
};

}  // namespace rdmascope
