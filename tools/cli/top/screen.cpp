#include "top/screen.hpp"

#include <poll.h>
#include <unistd.h>

#include <clocale>

#define NCURSES_NOMACROS
#include <curses.h>
#include <term.h>

namespace fanwire::cli::top {
namespace {

constexpr short alarm_colours = 1;

attr_t attributes_of(Style style) {
  if (style == Style::plain) return A_NORMAL;
  return style == Style::heading ? A_REVERSE
                                 : A_BOLD | static_cast<attr_t>(COLOR_PAIR(alarm_colours));
}

bool can_move_cursor() {
  int outcome = 0;
  if (setupterm(nullptr, STDOUT_FILENO, &outcome) != OK) return false;
  const bool can = tigetstr("cup") != nullptr;
  del_curterm(cur_term);
  return can;
}

}  // namespace

std::unique_ptr<Screen> Screen::open() {
  if (isatty(STDIN_FILENO) == 0 || isatty(STDOUT_FILENO) == 0 || !can_move_cursor()) return nullptr;
  static_cast<void>(std::setlocale(LC_CTYPE, ""));
  SCREEN* const terminal = newterm(nullptr, stdout, stdin);
  return terminal != nullptr ? std::make_unique<Screen>(terminal) : nullptr;
}

Screen::Screen(::screen* terminal) : terminal_(terminal) {
  cbreak();
  noecho();
  curs_set(0);
  if (start_color() == OK && use_default_colors() == OK) init_pair(alarm_colours, COLOR_RED, -1);
}

Screen::~Screen() {
  endwin();
  delscreen(terminal_);
}

std::size_t Screen::height() const { return static_cast<std::size_t>(getmaxy(stdscr)); }

// What wraps past the edge is wiped by the next row, so curses alone works out how wide text is.
void Screen::show(const std::vector<Line>& frame) {
  int row = 0;
  for (const Line& line : frame) {
    move(row++, 0);
    clrtobot();
    attr_set(attributes_of(line.style), line.style == Style::alarm ? alarm_colours : 0, nullptr);
    addstr(line.text.c_str());
    if (line.style == Style::heading && getcury(stdscr) < row) hline(' ' | A_REVERSE, COLS);
  }
  if (move(row, 0) == OK) clrtobot();
  refresh();
}

Screen::Request Screen::wait(std::chrono::milliseconds timeout) {
  constexpr int control_l = 'L' - '@';
  wtimeout(stdscr, static_cast<int>(timeout.count()));
  const int key = getch();
  if (key == control_l) clearok(curscr, true);
  if (key == control_l || key == KEY_RESIZE) return Request::redraw;
  pollfd input{STDIN_FILENO, 0, 0};
  const bool hung_up = poll(&input, 1, 0) > 0;
  return key == 'q' || key == 'Q' || hung_up ? Request::quit : Request::none;
}

}  // namespace fanwire::cli::top
