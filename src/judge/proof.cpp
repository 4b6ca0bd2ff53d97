#include <cmath>

#include "judge/signs.h"
#include "stats/inference.h"

namespace rdmascope::judge {
namespace {

using State = Sign::State;

/// The chance that is allowed, each time the runs are judged, for noise to get anybody named.
constexpr double kChanceOfFalseBlame = 0.001;
/// Flows may share a link that nothing shows. One more beside so many changes little.
constexpr size_t kMostCompany = 4;

class Proof {
 public:
  explicit Proof(const Signs& signs) : signs_(signs) {
    for (const Observation& run : evidence_.runs) {
      company_.resize(std::max<size_t>(company_.size(), run.round + 1));
      company_[run.round] = evidence_.rules.share_links
                                ? std::min(company_[run.round] + (run.failed ? 0 : 1), kMostCompany)
                                : kMostCompany;
    }
  }

  // First runs only raise a suspicion, so it always takes later ones.
  void weigh(std::vector<Charge>& charges) {
    size_t followed = 1;
    for (uint32_t one = 0; const Case& each : cases_.all)
      followed += signs_.tries_of(one++) > 0 && signs_.of_run(each.runs[0]).state >=
                                                    (each.is_later() ? State::unsure : State::bad)
                      ? 1
                      : 0;
    std::set<uint32_t> proven;
    std::vector<Among> tests;
    for (const size_t company : std::set(company_.begin(), company_.end())) {
      for (const bool only_in_leaves : {false, true})
        tests.push_back({.only_in_leaves = only_in_leaves, .company = company});
    }
    for (const Among all : tests) {
      std::vector<Charge> beyond = charges;
      std::erase_if(beyond, [](const Charge& charge) { return !charge.is_whole; });
      // The flows of one that is let off are noise too, which may then let another off.
      for (size_t before = 0; beyond.size() != before && !beyond.empty();) {
        before = beyond.size();
        const std::vector<double> noise = noise_beside(beyond, all);
        std::erase_if(beyond, [&](const Charge& charge) {
          return !is_beyond(charge, noise, all, std::log(3.0 * layout_.endpoints()));
        });
      }
      for (const Charge& charge : beyond) proven.insert(charge.suspect);
      Among later = all;
      later.only_later = true;
      const std::vector<double> noise = noise_beside(charges, later);
      for (const Charge& charge : charges) {
        // A part that only holds a fault gathers whichever flows have stayed bad.
        const auto stayed = static_cast<size_t>(std::ranges::count_if(
            charge.bad, [&](uint32_t one) { return signs_.tries_of(one) > 0; }));
        const double log_of_rivals =
            std::log(followed) +
            (charge.is_whole ? 0 : stats::log_of_choices(std::max(followed - 1, stayed), stayed));
        if (is_beyond(charge, noise, later, log_of_rivals)) proven.insert(charge.suspect);
      }
    }
    for (Charge& charge : charges) {
      charge.is_proven =
          proven.contains(charge.suspect) && has_sound_partners(charge) &&
          !runs_of(charge, {.only_later = true, .with_collided = true}).second.empty();
    }
  }

 private:
  /// Which runs a test goes by.
  struct Among {
    bool only_later = false;
    /// Flows inside a leaf meet no collisions, and so have less noise.
    bool only_in_leaves = false;
    bool with_collided = false;
    /// The suspect's runs had at most so many flows in their rounds, and the controls at least.
    size_t company = kMostCompany;
  };

  size_t company_of(uint32_t run) const { return company_[evidence_.runs[run].round]; }

  bool counts(uint32_t run, Among among) const {
    const Observation& own = evidence_.runs[run];
    const Sign sign = signs_.of_run(run);
    return sign.state != State::none && (!sign.has_collided || among.with_collided) &&
           (own.is_later() || !among.only_later) &&
           (!among.only_in_leaves || map_.distance(own.flow) == fabric::Distance::in_leaf);
  }

  /// The values of the runs that no charge explains, in order.
  std::vector<double> noise_beside(const std::vector<Charge>& charges, Among among) const {
    std::vector<bool> is_charged = signs_.is_explained;
    for (const Charge& charge : charges) {
      for (const uint32_t one : charge.bad) is_charged[one] = true;
    }
    std::vector<double> noise;
    for (uint32_t one = 0; one < cases_.all.size(); ++one) {
      // A flow that is still under suspicion is no control.
      if (is_charged[one] ||
          (among.only_later && signs_[one].is_bad() && !cases_.all[one].is_later()))
        continue;
      for (const uint32_t run : cases_.all[one].runs) {
        if (counts(run, among) && company_of(run) >= among.company)
          noise.push_back(signs_.of_run(run).value);
      }
    }
    std::ranges::sort(noise);
    return noise;
  }

  /// How many runs it has, and the values of the bad ones. None unless those are most.
  std::pair<size_t, std::vector<double>> runs_of(const Charge& charge, Among among) const {
    const bool needs_sure_runs = among.only_later && !signs_.suspect_of(charge).holds_ports();
    size_t runs = 0;
    std::vector<double> bad;
    for (const uint32_t one : charge.is_whole ? cases_.cases_of[charge.suspect] : charge.bad) {
      for (const uint32_t run : cases_.all[one].runs) {
        const Sign sign = signs_.of_run(run);
        if (signs_[one].state == State::none || !counts(run, among) ||
            company_of(run) > among.company ||
            (sign.is_capped && signs_.suspect_of(charge).holds_ports()) ||
            (needs_sure_runs && sign.state == State::unsure))
          continue;
        ++runs;
        if (sign.is_bad()) bad.push_back(sign.value);
      }
    }
    if (bad.size() < 2 || 2 * bad.size() < runs) bad.clear();
    return {runs, bad};
  }

  // It goes by ranks, since the noise of a busy host is nothing like a normal distribution. Each of
  // the `rivals` could have been the one.
  bool is_beyond(const Charge& charge, const std::vector<double>& noise, Among among,
                 double log_of_rivals) const {
    const auto [runs, bad] = runs_of(charge, among);
    return !bad.empty() &&
           log_of_rivals + stats::log_of_choices(runs, bad.size()) +
                   stats::log_chance_of_all_reaching(bad.size(), std::ranges::min(bad), noise) <
               std::log(kChanceOfFalseBlame);
  }

  /// A port whose partners are all bad themselves looks just like a bad one.
  bool has_sound_partners(const Charge& charge) const {
    size_t in_that_role = 0;
    size_t in_any = 0;
    for (const uint32_t one : charge.bad) {
      const auto [from, to] = cases_.all[one].flow;
      const bool is_client = signs_.holds(signs_.suspect_of(charge), from);
      const uint32_t partner = is_client ? to : from;
      in_that_role += signs_.has_good_flow[is_client ? 1 : 0][partner] ? 1 : 0;
      in_any += signs_.has_good_flow[0][partner] || signs_.has_good_flow[1][partner] ? 1 : 0;
    }
    return !signs_.suspect_of(charge).is_an_end() || (in_that_role >= 1 && in_any >= 2);
  }

  const Signs& signs_;
  const Evidence& evidence_ = signs_.evidence;
  const Layout& layout_ = evidence_.layout;
  const fabric::Map& map_ = layout_.map;
  const Cases& cases_ = signs_.cases;
  /// By round, how many flows moved data and so could slow each other.
  std::vector<size_t> company_;
};

}  // namespace

void weigh(const Signs& signs, std::vector<Charge>& charges) { Proof(signs).weigh(charges); }

}  // namespace rdmascope::judge
