#include "result/point.h"

#include <algorithm>

namespace rdmascope::result {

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

std::string PointSorter::identity_of(const Result& result,
                                     const std::vector<std::string>& also) const {
  const Schema& schema = schema_of_(result);
  nlohmann::json sorted = nlohmann::json::object();
  for (const auto& [key, value] : result.parameters.items()) {
    const options::Option* option = schema.option(key);
    if (option != nullptr && option->value == value) continue;
    if (schema.incidental.contains(key) && std::ranges::count(also, key) == 0) continue;
    // A file that went through another program may say 1000 for 1000.0.
    sorted[key] = value.is_number() ? nlohmann::json(value.get<double>()) : nlohmann::json(value);
  }
  return result.benchmark + sorted.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

void PointSorter::survey(std::span<const Result> run) {
  std::map<std::pair<std::string, uint64_t>, const Result*> first_seen;
  for (const Result& result : run) {
    const std::string identity = identity_of(result, {});
    const Result* first =
        first_seen.try_emplace({identity, result.repetition}, &result).first->second;
    for (const auto& [one, other] : {std::pair{first, &result}, {&result, first}}) {
      for (const auto& [key, value] : one->parameters.items()) {
        if (other->parameters.value(key, Json()) != value) telling_keys_[identity].push_back(key);
      }
    }
  }
}

void PointSorter::sort(std::span<const Result> run, std::vector<Point>& points) const {
  std::map<std::string, size_t> places;
  for (const Point& point : points) places.emplace(point.identity, places.size());
  for (const Result& result : run) {
    std::string identity = identity_of(result, {});
    if (const auto telling = telling_keys_.find(identity); telling != telling_keys_.end()) {
      identity = identity_of(result, telling->second);
    }
    const auto [place, is_new] = places.try_emplace(identity, points.size());
    if (is_new) points.push_back({.identity = identity});
    points[place->second].repetitions.push_back(&result);
  }
}

std::vector<Point> points_of(std::span<const Result> run, SchemaOf schema_of) {
  PointSorter sorter(schema_of);
  sorter.survey(run);
  std::vector<Point> points;
  sorter.sort(run, points);
  return points;
}

}  // namespace rdmascope::result
