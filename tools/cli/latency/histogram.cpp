#include "latency/histogram.hpp"

#include <fmt/core.h>

#include <cmath>

namespace fanwire::cli::latency {

std::uint64_t Histogram::least_of(std::size_t bucket) {
  const std::size_t shift = std::max<std::size_t>(bucket / half, 1) - 1;
  return (bucket - shift * half) << shift;
}

void Histogram::add(const Histogram& other) {
  std::ranges::transform(counts_, other.counts_, counts_.begin(), std::plus{});
  count_ += other.count_;
}

std::uint64_t Histogram::at(double percent) const {
  if (count_ == 0) return 0;
  // In millionths, since 99.9 / 100 * 1000 is a little over 999.
  const auto share = static_cast<std::uint64_t>(std::llround(percent * 1e4));
  const std::uint64_t rank = std::max<std::uint64_t>(1, (share * count_ + 999'999) / 1'000'000);
  std::size_t next = 0;
  for (std::uint64_t seen = 0; seen < rank;) seen += counts_[next++];
  return least_of(next) - 1;
}

template <class Term>
double Histogram::average(Term term) const {
  double sum = 0;
  for (std::size_t bucket = 0; bucket < counts_.size(); ++bucket) {
    const std::uint64_t middle = (least_of(bucket) + least_of(bucket + 1)) / 2;
    sum += static_cast<double>(counts_[bucket]) * term(static_cast<double>(middle));
  }
  return count_ == 0 ? 0 : sum / static_cast<double>(count_);
}

double Histogram::mean() const {
  return average([](double value) { return value; });
}

double Histogram::deviation() const {
  return std::sqrt(
      average([centre = mean()](double value) { return std::pow(value - centre, 2); }));
}

std::vector<Histogram::Step> Histogram::distribution() const {
  constexpr double steps_per_halving = 5;
  std::vector<Step> steps;
  double percent = 0;
  std::uint64_t seen = 0;
  for (std::size_t bucket = 0; seen < count_; ++bucket) {
    seen += counts_[bucket];
    const double reached = 100.0 * static_cast<double>(seen) / static_cast<double>(count_);
    while (counts_[bucket] != 0 && percent <= reached) {
      steps.push_back({percent, least_of(bucket + 1) - 1, seen});
      if (seen == count_) break;
      const double halvings = std::floor(std::log(100 / (100 - percent)) / std::log(2.0));
      percent += 100 / (steps_per_halving * std::exp2(halvings + 1));
    }
  }
  if (count_ != 0) steps.push_back({100, steps.back().ns, count_});
  return steps;
}

std::string Histogram::as_hgrm() const {
  constexpr double ns_per_us = 1000;
  std::string text = fmt::format("{:>12} {:>14} {:>10} {:>14}\n\n", "Value", "Percentile",
                                 "TotalCount", "1/(1-Percentile)");
  for (const auto& [percent, ns, count] : distribution()) {
    text += fmt::format("{:12.3f} {:.12f} {:10}", static_cast<double>(ns) / ns_per_us,
                        percent / 100, count);
    text += percent == 100 ? "\n" : fmt::format(" {:14.2f}\n", 1 / (1 - percent / 100));
  }
  return text + fmt::format(
                    "#[Mean    = {:12.3f}, StdDeviation   = {:12.3f}]\n"
                    "#[Max     = {:12.3f}, Total count    = {:12}]\n"
                    "#[Buckets = {:12}, SubBuckets     = {:12}]\n",
                    mean() / ns_per_us, deviation() / ns_per_us,
                    static_cast<double>(at(100)) / ns_per_us, count_, doublings, 2 * half);
}

}  // namespace fanwire::cli::latency
