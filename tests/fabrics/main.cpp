#include <fmt/format.h>

#include "host_trial.h"
#include "result/document.h"
#include "rounds/inquiry.h"
#include "score.h"

namespace {

constexpr const char* kUsage = R"(usage:
  fabrics simulate FIRST COUNT [--most-ports N]   screens the fabrics of these seeds, and scores them
  fabrics hosts SEED                              how many hosts the lab needs for this seed's
  fabrics script SEED                             the commands that build it there
  fabrics score SEED RESULT [SEED RESULT]...      scores what meshes made of the lab's
  fabrics hosts-script SEED                       the commands that build a pair of hosts, with quirks
  fabrics hosts-score FOLDER FIRST COUNT          scores what examine-in-lab has left there
The score is JSON. Whatever falls short goes to standard error, and makes the exit code 1 if the
score is below the targets.
)";

using namespace fabrics;

uint32_t number_in(const std::string& word) { return static_cast<uint32_t>(std::stoul(word)); }

int conclude(const Score& score, double exact_share, uint64_t most_blamed) {
  fmt::print("{}\n", rdmascope::encode(score).dump());
  const bool holds =
      score.faults_passed == 0 && score.sound_part_blamed <= most_blamed &&
      static_cast<double>(score.exact) >= exact_share * static_cast<double>(score.fabrics) &&
      score.most_rounds <= rdmascope::kMostScreenRounds;
  return holds ? 0 : 1;
}

int score_hosts(const std::string& folder, uint32_t first, uint32_t count) {
  HostScore score;
  for (uint32_t seed = first; seed < first + count; ++seed) {
    const auto result_of = [&](const char* command) {
      return rdmascope::result::read_document(fmt::format("{}/{}.{}.json", folder, seed, command));
    };
    score.add(HostTrial(seed), {result_of("doctor"), result_of("bandwidth")});
  }
  fmt::print("{}\n", rdmascope::encode(score).dump());
  const bool holds = score.wrong_causes + score.sound_failed + score.faults_passed == 0 &&
                     10 * score.true_causes >= 9 * score.with_faults;
  return holds ? 0 : 1;
}

int run(const std::vector<std::string>& words) {
  if (words.at(0) == "hosts-score")
    return score_hosts(words.at(1), number_in(words.at(2)), number_in(words.at(3)));
  if (words[0] == "hosts-script") {
    fmt::print("{}", HostTrial(number_in(words.at(1))).lab_script());
    return 0;
  }
  Score score;
  if (words.at(0) == "simulate") {
    const uint32_t count = number_in(words.at(2));
    for (uint32_t seed = number_in(words[1]); score.fabrics < count; ++seed) {
      const Fabric fabric(seed, words.size() > 3 ? number_in(words.at(4)) : 10'000, false);
      score.add(fabric, simulate(fabric), count == 1);
    }
    return conclude(score, 0.95, count / 100);
  }
  if (words[0] == "score") {
    for (size_t at = 1; at < words.size(); at += 2) {
      const auto document = rdmascope::result::read_document(words.at(at + 1));
      const auto& mesh = document.results.at(0);
      score.add({number_in(words[at]), 0, true},
                {mesh.details.culprits,
                 document.verdict && document.verdict->outcome == rdmascope::result::Outcome::pass,
                 mesh.count(rdmascope::result::kRounds)},
                words.size() == 3);
    }
    return conclude(score, 0.9, score.fabrics / 40);
  }
  const Fabric fabric(number_in(words.at(1)), 0, true);
  fmt::print("{}\n",
             words[0] == "hosts" ? std::to_string(fabric.hosts.size()) : lab_script(fabric));
  return 0;
}

}  // namespace

int main(int count, char** words) {
  try {
    return run({words + 1, words + count});
  } catch (const std::exception& error) {
    fmt::print(stderr, "{}\n{}", error.what(), kUsage);
    return 2;
  }
}
