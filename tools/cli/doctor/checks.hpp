// What `doctor` looks for, and what it advises.
#pragma once

#include "doctor/machine.hpp"

namespace fanwire::cli::doctor {

/// How fanwire is meant to run on the host.
struct Intent {
  Cpus cpus;        ///< Where it will spin. If empty, the isolated ones, or else the likeliest.
  std::string nic;  ///< As `serve --nic` takes it, or an interface's name. Empty for none.
  std::filesystem::path dir;
};

enum class Verdict : std::uint8_t {
  ok,
  note,  ///< It cannot be told from here, or does not apply.
  warn,
};

struct Finding {
  std::string_view check;
  Verdict verdict;
  std::string text;
  std::string fix = {};  ///< Every warning has one.
};

struct Report {
  Cpus cpus;  ///< Those that were checked.
  std::vector<Finding> findings;
};

/// Throws Error if the host lacks a CPU or NIC that `intent` names.
[[nodiscard]] Report examine(const Machine& machine, const Intent& intent);

}  // namespace fanwire::cli::doctor
