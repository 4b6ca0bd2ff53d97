#include "result/point.h"

#include <algorithm>

namespace rdmascope::result {
namespace {

// By identity: the incidental parameters that alone tell two points of one run apart.
using TellingKeys = std::map<std::string, std::set<std::string>>;

// Equal for the same measurement in another run.
std::string identity_of(const Result& result, const Schema& schema,
                        const std::set<std::string>& telling) {
  nlohmann::json sorted = nlohmann::json::object();
  for (const auto& [key, value] : result.parameters.items()) {
    const options::Option* option = schema.option(key);
    const bool is_default = option != nullptr && option->value == value;
    // An earlier release's file does not name an option that came later.
    if (is_default || (schema.incidental.contains(key) && !telling.contains(key))) continue;
    // A file that went through another program may say 1000 for 1000.0.
    sorted[key] = value.is_number() ? nlohmann::json(value.get<double>()) : nlohmann::json(value);
  }
  return result.benchmark + sorted.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

// The name of a run comes before its peer, so that the same plan compares across racks.
void find_telling_keys(std::span<const Result> run, SchemaOf schema_of, TellingKeys& telling) {
  std::map<std::pair<std::string, uint64_t>, std::vector<const Result*>> alike;
  for (const Result& result : run)
    alike[{identity_of(result, schema_of(result), {}), result.repetition}].push_back(&result);
  for (const auto& [place, results] : alike) {
    std::set<std::string> keys;
    std::set<std::string> names;
    for (const Result* result : results) {
      names.insert(decode<Where>(result->parameters).run_name);
      for (const auto& [one, other] : {std::pair{results[0], result}, {result, results[0]}}) {
        for (const auto& [key, value] : one->parameters.items()) {
          if (other->parameters.value(key, Json()) != value) keys.insert(key);
        }
      }
    }
    if (names.size() == results.size()) keys.erase("peer");
    telling[place.first].merge(keys);
  }
}

// Points that a file of release 0.1 has pooled must be pooled on the other side too.
void forget_unrecorded_keys(std::span<const Result> run, SchemaOf schema_of, TellingKeys& telling) {
  const auto says_where = [](const Result& result) {
    return !encode(decode<Where>(result.parameters)).empty();
  };
  if (std::ranges::any_of(run, says_where)) return;
  for (const Result& result : run) {
    for (const char* key : kWhereKeys)
      telling[identity_of(result, schema_of(result), {})].erase(key);
  }
}

}  // namespace

std::vector<const Result*> Point::measured() const {
  std::vector<const Result*> good = repetitions;
  std::erase_if(good, [](const Result* result) { return result->status != Status::ok; });
  return good;
}

const Result& Point::example() const {
  const auto good = std::ranges::find(repetitions, Status::ok, &Result::status);
  return good == repetitions.end() ? *repetitions.front() : **good;
}

stats::Distribution Point::merged(std::string_view step, Side side) const {
  stats::Distribution samples;
  for (const Result* result : measured()) {
    if (const Step* found = result->find_step(step, side)) samples.merge(found->samples);
  }
  return samples;
}

std::array<std::vector<Point>, 2> pair_points(const std::array<Runs, 2>& sides,
                                              SchemaOf schema_of) {
  TellingKeys telling;
  for (const Runs& side : sides) {
    for (const auto run : side) find_telling_keys(run, schema_of, telling);
  }
  for (const Runs& side : sides) {
    for (const auto run : side) forget_unrecorded_keys(run, schema_of, telling);
  }
  std::map<std::string, size_t> places;
  std::array<std::vector<Point>, 2> points;
  for (size_t side = 0; side < sides.size(); ++side) {
    for (const auto run : sides[side]) {
      for (const Result& result : run) {
        const Schema& schema = schema_of(result);
        const auto identity = identity_of(result, schema, telling[identity_of(result, schema, {})]);
        const size_t place = places.emplace(identity, places.size()).first->second;
        for (std::vector<Point>& list : points) list.resize(places.size());
        points[side][place].repetitions.push_back(&result);
      }
    }
  }
  return points;
}

}  // namespace rdmascope::result
