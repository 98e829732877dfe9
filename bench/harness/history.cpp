#include "harness/history.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <random>

#include "harness/posix.hpp"
#include "harness/samples.hpp"

namespace fanwire::bench {
namespace {

using Kind = Query::Kind;

/// Several even in a shortened round, so that it still varies its queries.
std::uint32_t several(std::uint32_t count) { return std::max(3U, scaled(count)); }

/// The kernel may reclaim a store while other systems have their rounds.
void bring_into_cache(const std::filesystem::path& dir) {
  for (const auto& entry : std::filesystem::recursive_directory_iterator(dir)) {
    if (!entry.is_regular_file()) continue;
    const File file(entry.path(), O_RDONLY);
    const off_t end = lseek(file.descriptor(), 0, SEEK_HOLE);
    if (end <= 0) continue;
    const auto size = static_cast<std::size_t>(end);
    void* const pages = mmap(nullptr, size, PROT_READ, MAP_SHARED, file.descriptor(), 0);
    if (pages == MAP_FAILED) throw_errno("map a store");
    madvise(pages, size, MADV_HUGEPAGE);  // As a replay of everything would read it.
    checked(madvise(pages, size, MADV_POPULATE_READ), "read a store");
    munmap(pages, size);
  }
}

void expect(Query& query, Stamp stamp) {
  query.expected.add(0, stamp);
  ++query.count;
}

Query query_of_everything(const History& history) {
  Query query;
  for (std::uint32_t index = 0; index < history.messages; ++index) {
    expect(query, history.stamp(index));
  }
  return query;
}

/// Of the keys that come nearest to 640 messages.
std::vector<Query> queries_of_keys(const History& history) {
  std::vector<Query> queries;
  queries.reserve(history.keys);
  for (std::uint32_t key = 0; key < history.keys; ++key) queries.push_back({Kind::key, key});
  for (std::uint32_t index = 0; index < history.messages; ++index) {
    expect(queries[history.key_of(index)], history.stamp(index));
  }
  std::ranges::stable_sort(queries, {}, [](const Query& query) {
    return std::abs(static_cast<std::int64_t>(query.count) - 640);
  });
  queries.resize(std::min(several(21), history.keys));
  return queries;
}

std::vector<Query> queries_of_times(const History& history) {
  std::mt19937_64 random(history.messages);
  std::vector<Query> queries(several(200), {Kind::seek});
  for (Query& query : queries) {
    query.value = static_cast<std::uint32_t>(random() % history.messages);
    expect(query, history.stamp(query.value));
  }
  return queries;
}

Query query_of_snapshot(const History& history) {
  std::vector<std::uint32_t> latest(history.keys);
  for (std::uint32_t index = 0; index < history.messages; ++index) {
    latest[history.key_of(index)] = index;
  }
  Query query{Kind::snapshot};
  for (std::uint32_t index = 0; index < history.messages; ++index) {
    if (latest[history.key_of(index)] == index) expect(query, history.stamp(index));
  }
  return query;
}

}  // namespace

const std::filesystem::path& Store::filled() {
  if (!dir_) {
    // More than either system takes, with its indexes and its spare files.
    constexpr std::uint64_t message_bytes = small_payload_bytes + 48;
    constexpr std::uint64_t spare_bytes = std::uint64_t{512} << 20;
    require_room(history_.messages * message_bytes + spare_bytes);
    auto dir = std::make_unique<ScratchDir>(journal_parent());
    fill_(history_, dir->path());
    dir_ = std::move(dir);
  }
  bring_into_cache(dir_->path());
  return dir_->path();
}

std::vector<Query> queries_of(const History& history, Kind kind) {
  if (kind == Kind::key) return queries_of_keys(history);
  if (kind == Kind::seek) return queries_of_times(history);
  if (kind == Kind::snapshot) return {several(5), query_of_snapshot(history)};
  return {query_of_everything(history)};
}

std::string case_of(Kind kind) {
  constexpr std::array names{"rate/replay", "latency/replay-key", "latency/seek", "rate/snapshot"};
  return names.at(static_cast<std::size_t>(kind));
}

void Answer::begin() {
  std::this_thread::sleep_for(std::chrono::milliseconds(1));
  start_ = ticks();
}

Ticks Answer::checked_span() const {
  // What follows a seek's first message is no stray.
  require_count(query_.kind == Kind::seek ? std::min(count_, wanted_) : count_, wanted_);
  digests_.require_equal(query_.expected);
  return end_ - start_;
}

Figures time_queries(const std::vector<Query>& queries,
                     const std::function<void(const Query&, Answer&)>& read) {
  Samples samples(queries.size());
  for (const Query& query : queries) {
    Answer answer(query);
    read(query, answer);
    samples.add(answer.checked_span());
  }
  Figures figures = samples.percentiles();
  figures["messages"] = static_cast<double>(queries.front().count);
  figures["per_second"] = figures["messages"] * 1e9 / figures["p50_ns"];
  return figures;
}

}  // namespace fanwire::bench
