# Builds the examples against an installed fanwire: cmake -B build && cmake --build build
cmake_minimum_required(VERSION 3.18)
project(fanwire_examples C CXX)
find_package(fanwire 0.1 REQUIRED)

foreach(name publish subscribe top_of_book)
  add_executable(${name} ${name}.cpp)
  target_link_libraries(${name} fanwire::fanwire)
endforeach()

add_executable(feed_handler feed_handler.cpp)
target_link_libraries(feed_handler fanwire::feed)

add_executable(epoll_consumer epoll_consumer.c)
target_link_libraries(epoll_consumer fanwire::c)
