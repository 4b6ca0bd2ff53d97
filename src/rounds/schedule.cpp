#include "rounds/schedule.h"

namespace rdmascope {
namespace {

/// After each rerun of the suspects, as many controls are run, within these bounds.
constexpr size_t kFewestControls = 4;
constexpr size_t kMostControls = 16;

class Reruns {
 public:
  Reruns(const RailRounds& schedule, uint32_t rounds, bool alone, const judge::SpeedJudge& judge,
         const RunAgain& run)
      : schedule_(schedule), rounds_(rounds), alone_(alone), judge_(judge), run_(run) {}

  void take() {
    for (uint32_t rerun = 0; rerun < judge::kMostReruns && find_suspects(); ++rerun) {
      const size_t controls = std::clamp(suspects_.size(), kFewestControls, kMostControls);
      for (const Flow flow : alone_ ? suspects_ : std::set<Flow>()) run_({flow});
      for (uint32_t round = 0; round < rounds_ && !alone_; ++round)
        run_round(round, [&](Flow flow) { return suspects_.contains(flow); });
      run_controls(controls);
    }
  }

 private:
  bool find_suspects() {
    suspects_ = judge_.judgement().suspects;
    return !suspects_.empty();
  }

  void run_controls(size_t wanted) {
    for (size_t done = 0; done < wanted && find_suspects();) {
      std::set<uint32_t> standards;
      for (const Flow flow : suspects_) standards.insert(judge_.standard_of(flow));
      const auto is_wanted = [&](Flow flow) {
        return standards.contains(judge_.standard_of(flow)) && judge_.is_control(flow);
      };
      size_t found = 0;
      for (uint32_t tried = 0; found == 0 && tried < rounds_; ++tried)
        found = run_round(next_control_round_++ % rounds_, is_wanted);
      if (found == 0) return;
      done += found;
    }
  }

  /// Gives how many of its flows were wanted.
  size_t run_round(uint32_t round, const std::function<bool(Flow)>& is_wanted) {
    std::vector<Flow> flows = schedule_.round(round);
    // Where flows share their ends, it takes the whole round to make the same load. But a broken
    // flow would only wait out its timeout again.
    std::erase_if(flows, [&](Flow flow) {
      return schedule_.flows_share_ends() && !alone_ ? !judge_.can_run(flow) : !is_wanted(flow);
    });
    const auto wanted = static_cast<size_t>(std::ranges::count_if(flows, is_wanted));
    if (wanted > 0) run_(flows);
    return wanted;
  }

  const RailRounds& schedule_;
  uint32_t rounds_;
  bool alone_;
  const judge::SpeedJudge& judge_;
  const RunAgain& run_;
  std::set<Flow> suspects_;
  uint32_t next_control_round_ = 0;
};

}  // namespace

void rerun_suspects(const RailRounds& schedule, uint32_t rounds, bool alone,
                    const judge::SpeedJudge& judge, const RunAgain& run) {
  Reruns(schedule, rounds, alone, judge, run).take();
}

}  // namespace rdmascope
