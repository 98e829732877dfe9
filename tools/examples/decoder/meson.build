# A project of its own. See docs/feeds.md for how it finds fanwire.
project('ticks', 'cpp', default_options: ['cpp_std=c++20', 'buildtype=release'])

executable('ticks', 'ticks.cpp', dependencies: dependency('fanwire-feed', fallback: 'fanwire'))
