#pragma once

#include <random>
#include <unordered_map>

#include "judge/evidence.h"

namespace rdmascope {

using judge::Trial;
using result::Purpose;
using Trials = std::vector<Trial>;

/// What a mesh's rounds are planned from, and how they are carried out.
struct Fieldwork {
  /// The runs so far, and the map.
  const judge::Evidence& evidence;
  result::MeshOptions options;
  /// In the order of the host list.
  std::vector<std::vector<uint32_t>> rails;
  /// By endpoint; empty without --suspects.
  std::vector<bool> is_suspect;
  /// That of every flow, which may be 0. Without it each gets one of its own.
  std::optional<uint32_t> label;
  /// Flows may slow each other wherever they run, so a later one has its round to itself.
  bool runs_alone = false;
  /// Its flows can be run with more QPs, with small packets, and over loopback.
  bool can_experiment = false;

  std::function<bool(Flow)> can_run;
  /// Runs them together, and adds to the evidence.
  std::function<void(const Trials&)> run;
  /// Adds their paths to the map, from the client to the server, where there are routers.
  std::function<void(const Trials&, bool with_first_hop)> trace;
  std::function<void()> end_first_runs;
};

/// Chooses flows and their labels. The choices are the same in each mesh, so that two compare.
class RoundPlanner {
 public:
  enum class Aim {
    spread,  // over links that no flow has had to itself
    cover,   // the same, and those that would meet another are left out
    crowd,   // several flows on a link
  };

  explicit RoundPlanner(const Fieldwork& work);

  /// Finds the leaves and the tiers by traces.
  void map_the_fabric();
  /// Both ways, unless it has been done.
  void trace(const Trials& trials);

  Trial trial_of(Flow flow, Purpose purpose);
  /// Each rail by leaf, with likely neighbours together.
  const std::vector<std::vector<uint32_t>>& rails() const { return rails_; }

  /// Each endpoint and the next on its leaf; two turns give each both roles.
  Trials within_leaves(uint32_t turn);
  /// Half of the ports of each leaf send to other leaves, and in the next turn the other half.
  Trials across_leaves(uint32_t turn, Purpose purpose, const std::function<bool(uint32_t)>& is_free,
                       bool stays_in_pods = false);
  /// Whole leaves against the next of their pod. In an even number of them two turns give each both
  /// roles, and otherwise three.
  Trials leaf_against_leaf(uint32_t turn, Purpose purpose, const std::set<uint32_t>& spared);
  /// As many flows as the smaller leaf has free ports. The data go from the first.
  Trials load_between(uint32_t from, uint32_t to, Purpose purpose,
                      const std::function<bool(uint32_t)>& is_free);
  /// The leaves of each pod that has several.
  std::map<uint32_t, std::vector<uint32_t>> pods() const;

  /// Traces several labels for each, and gives it the best. `beside` run in the same round. Gives
  /// whether it has seen links that no flow will have had to itself.
  bool steer(Trials& trials, Aim aim, const Trials& beside = {},
             const std::set<uint64_t>& wanted = {});

  std::mt19937 random{1};  // NOLINT(cert-msc32-c,cert-msc51-cpp)

 private:
  void sort_rails();
  std::unordered_map<uint64_t, size_t> uses_of_links(Aim aim) const;

  const Fieldwork& work_;
  const judge::Layout& layout_;
  std::vector<std::vector<uint32_t>> rails_;
  std::map<uint32_t, std::vector<uint32_t>> leaves_;
};

}  // namespace rdmascope
