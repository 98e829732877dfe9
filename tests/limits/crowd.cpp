// crowd KIND: takes subscriptions, pollers or publishers of the stream "s" until one is refused.
// It prints how many it got and why, and holds them until its input ends.
#include <sys/resource.h>

#include <iostream>
#include <list>

#include "fanwire/fanwire.hpp"

int main(int argc, char** argv) {
  using namespace fanwire;
  const std::string_view kind = argc == 2 ? argv[1] : "";
  rlimit descriptors{};
  getrlimit(RLIMIT_NOFILE, &descriptors);
  descriptors.rlim_cur = descriptors.rlim_max;
  setrlimit(RLIMIT_NOFILE, &descriptors);

  Poller poller;
  std::list<Subscriber> subscribers;
  std::list<Publisher> publishers;
  for (unsigned count = 0; count <= subscribers_max; ++count) {
    try {
      if (kind == "subscriptions") poller.subscribe("s");
      if (kind == "pollers") subscribers.emplace_back("s");
      if (kind == "publishers") publishers.emplace_back("s");
    } catch (const Error& error) {
      std::cout << count << ' ' << error.what() << '\n' << std::flush;
      std::cin.get();
      return 0;
    }
  }
  return 1;
}
