// Latencies to three digits, in constant memory.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <string>
#include <vector>

namespace fanwire::cli::latency {

/// Its buckets are those of an HdrHistogram of three significant digits, from 1 ns to an hour. A
/// value stands for the greatest of its bucket.
class Histogram {
 public:
  void add(std::uint64_t span_ns) noexcept {
    span_ns = std::min(span_ns, ns_max);
    const auto shift = static_cast<unsigned>(std::bit_width(span_ns >> exact_bits));
    ++counts_[shift * half + (span_ns >> shift)];
    ++count_;
  }
  void add(const Histogram& other);

  [[nodiscard]] std::uint64_t count() const noexcept { return count_; }
  /// The least value that `percent` of them do not exceed. 0 if there are none.
  [[nodiscard]] std::uint64_t at(double percent) const;
  [[nodiscard]] double mean() const;
  [[nodiscard]] double deviation() const;

  struct Step {
    double percent;
    std::uint64_t ns;
    std::uint64_t count;  ///< Of values up to `ns`.
  };
  /// Five steps for each halving of the distance to 100%, and then that.
  [[nodiscard]] std::vector<Step> distribution() const;

  /// The text of HdrHistogram's outputPercentileDistribution, in microseconds.
  [[nodiscard]] std::string as_hgrm() const;

 private:
  static constexpr unsigned exact_bits = 11;
  static constexpr std::size_t half = std::size_t{1} << (exact_bits - 1);
  static constexpr unsigned doublings = 32;
  static constexpr std::uint64_t ns_max = (std::uint64_t{1} << (exact_bits + doublings - 1)) - 1;

  [[nodiscard]] static std::uint64_t least_of(std::size_t bucket);
  template <class Term>
  [[nodiscard]] double average(Term term) const;

  std::vector<std::uint64_t> counts_ = std::vector<std::uint64_t>((doublings + 1) * half);
  std::uint64_t count_ = 0;
};

}  // namespace fanwire::cli::latency
